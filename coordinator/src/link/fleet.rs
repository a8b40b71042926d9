//! Agents in processes of their own, reached over NATS.

use std::{collections::BTreeSet, path::Path, pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, bail, ensure};
use async_nats::{
    StatusCode,
    jetstream::{
        consumer::{PullConsumer, pull},
        message::PublishMessage,
    },
};
use async_trait::async_trait;
use futures::{
    StreamExt,
    future::{join_all, try_join_all},
};
use itertools::Itertools;
use stackfleet_agents::{
    fleet::{HEARTBEAT, Nats, protocol_of, with_protocol},
    telemetry::trace_headers,
};
use stackfleet_schemas::{
    Agent,
    message::{self, Finding, Outcome, PROTOCOL, Place, Survey, SurveyReply, Task},
    secret::Recipient,
    subject,
};
use tokio::time::{Instant, sleep, timeout};

use super::{
    Arrival, Arrivals, Link,
    awaited::Awaited,
    roll_call::{SILENCE, missing, ping},
};

/// How long an apply waits for a missing agent to come back.
const PATIENCE: Duration = Duration::from_secs(30);
const ROOM_FOR_HEADERS: usize = 512;
/// How long a step goes without a result before NATS is asked whether it still has the task.
const AUDIT_AFTER: Duration = Duration::from_secs(5);

pub struct Fleet {
    nats: Nats,
    seal_to: Option<String>,
    awaited: Arc<Awaited>,
}

impl Fleet {
    pub fn new(nats: Nats, seal_to: Option<String>) -> Self {
        Self { nats, seal_to, awaited: Arc::default() }
    }

    /// `None` if the agent is not there, or falls silent.
    async fn ask(&self, agent: Agent, survey: &Survey) -> anyhow::Result<Option<Vec<Finding>>> {
        let client = &self.nats.client;
        let inbox = client.new_inbox();
        let mut replies = client.subscribe(inbox.clone()).await?;
        let (subject, headers) = (subject::survey(&survey.place, agent), with_protocol(trace_headers()));
        client.publish_with_reply_and_headers(subject, inbox, headers, message::encode(survey)?.into()).await?;
        let (mut found, mut received) = (Vec::new(), 0);
        while let Ok(Some(reply)) = timeout(SILENCE, replies.next()).await
            && reply.status != Some(StatusCode::NO_RESPONDERS)
        {
            let protocol = protocol_of(&reply).unwrap_or(1);
            ensure!(protocol == PROTOCOL, message::mismatch(agent, &survey.place, protocol, PROTOCOL));
            match message::decode(&reply.payload).with_context(|| format!("cannot read the {agent} agent's answer"))? {
                SurveyReply::Alive => {}
                SurveyReply::Chunk { number, findings } if number == received => {
                    found.extend(findings);
                    received += 1;
                }
                SurveyReply::End { chunks } if chunks == received => return Ok(Some(found)),
                SurveyReply::Chunk { .. } | SurveyReply::End { .. } => {
                    bail!("part of the {agent} agent's answer was lost; run again")
                }
                SurveyReply::Failed(error) => bail!(error),
            }
        }
        Ok(None)
    }
}

#[async_trait]
impl Link for Fleet {
    async fn survey(&self, agent: Agent, survey: &Survey) -> anyhow::Result<Vec<Finding>> {
        // Long names can make it more than one message holds. A tenth of that is left for the headers.
        if survey.questions.len() > 1 && message::encode(survey)?.len() > self.nats.client.max_payload() / 10 * 9 {
            let halves = survey.questions.chunks(survey.questions.len().div_ceil(2));
            let halves = halves.map(|half| Survey { questions: half.to_vec(), ..survey.clone() }).collect_vec();
            return Ok(try_join_all(halves.iter().map(|half| self.survey(agent, half)))
                .await?
                .into_iter()
                .flatten()
                .collect());
        }
        let mut found = self.ask(agent, survey).await?;
        // Another replica may be well.
        if found.is_none() && matches!(timeout(HEARTBEAT, ping(&self.nats, &survey.place, agent)).await, Ok(Ok(_))) {
            found = self.ask(agent, survey).await?;
        }
        found.ok_or_else(|| missing(&survey.place, agent))
    }

    async fn begin(
        &self,
        stack: &str,
        epoch: u64,
        needed: BTreeSet<(Place, Agent)>,
        arrivals: Arrivals,
    ) -> anyhow::Result<()> {
        let pings = join_all(needed.iter().map(|(place, agent)| ping(&self.nats, place, *agent))).await;
        let absent =
            pings.into_iter().filter_map(|answer| answer.and_then(|it| it.presence().map(drop)).err()).join("\n");
        ensure!(absent.is_empty(), absent);

        let config = pull::Config {
            durable_name: Some(format!("run-{epoch}")),
            filter_subject: subject::reports(stack, epoch, ">"),
            inactive_threshold: 2 * PATIENCE,
            // A report that was on its way when NATS died comes again after this.
            ack_wait: AUDIT_AFTER,
            max_ack_pending: -1,
            ..pull::Config::default()
        };
        let create = || async {
            Ok(self.nats.jetstream.create_consumer_on_stream(config.clone(), subject::REPORT_STREAM).await?)
        };
        let consumer = self.nats.persist(subject::REPORT_STREAM, create).await.context("cannot listen for reports")?;
        let reports = consumer.stream().expires(Duration::from_secs(5)).heartbeat(2 * HEARTBEAT).messages().await?;
        for (place, agent) in needed {
            let tasks = subject::task(&place, agent, stack);
            let reporter = subject::reports(stack, epoch, &subject::route(&place, agent));
            let (nats, awaited) = (self.nats.clone(), self.awaited.clone());
            tokio::spawn(audit(nats, (tasks, reporter), consumer.clone(), awaited, arrivals.clone()));
            tokio::spawn(watch(self.nats.clone(), place, agent, arrivals.clone()));
        }
        let awaited = self.awaited.clone();
        tokio::spawn(async move {
            // A process that outlives its run must not go on listening.
            let mut reports = pin!(reports.take_until(arrivals.closed()));
            // Errors are missed heartbeats, which the stream recovers from; the lease notices a NATS that stays away.
            while let Some(delivered) = reports.next().await {
                let Ok((delivered, acker)) = delivered.map(|delivered| delivered.split()) else { continue };
                let arrival = match message::decode(&delivered.payload) {
                    Ok(reports) => Arrival::Reports(awaited.admit(&delivered.subject, reports), Some(Box::new(acker))),
                    Err(error) => Arrival::Notice(format!("A report cannot be read: {error}")),
                };
                if arrivals.send(arrival).is_err() {
                    return;
                }
            }
        });
        Ok(())
    }

    async fn send(&self, agent: Agent, task: Task, arrivals: &Arrivals) -> anyhow::Result<()> {
        let (steps, payload) = (task.items.iter().map(|item| item.step).collect_vec(), message::encode(&task)?);
        let (size, most) = (payload.len(), self.nats.client.max_payload());
        if size + ROOM_FOR_HEADERS > most {
            let error = format!("its task has {size} bytes, and NATS takes {most}; raise the server's `max_payload`");
            drop(arrivals.send(Arrival::of_all(steps, &Outcome::Failed(error))));
            return Ok(());
        }
        self.awaited.add(&steps, &subject::reports(&task.stack, task.epoch, &subject::route(&task.place, agent)));
        let message = PublishMessage::build().headers(with_protocol(trace_headers())).payload(payload.into());
        let stored = self.nats.store(&subject::task(&task.place, agent, &task.stack), message).await;
        stored.map(|()| self.awaited.stored(&steps)).context("NATS did not store a task")
    }

    async fn offer_file(&self, name: &str, path: &Path) -> anyhow::Result<()> {
        let store = async {
            let mut file = tokio::fs::File::open(path).await?;
            anyhow::Ok(self.nats.jetstream.get_object_store(subject::FILE_BUCKET).await?.put(name, &mut file).await?)
        };
        store.await.map(drop).with_context(|| format!("cannot put {} in NATS's object store", path.display()))
    }

    /// If this fails, the file expires after a day.
    async fn withdraw_file(&self, name: &str) {
        if let Ok(store) = self.nats.jetstream.get_object_store(subject::FILE_BUCKET).await {
            drop(store.delete(name).await);
        }
    }

    fn nats(&self) -> Option<&async_nats::Client> {
        Some(&self.nats.client)
    }

    fn recipient(&self) -> anyhow::Result<Recipient> {
        let key = self.seal_to.as_deref().context(
            "this plan sends a secret, so set `seal_to` to the agents' public key; `stackfleet keygen` makes the pair",
        )?;
        Recipient::parse(key).context("`seal_to`")
    }
}

/// A NATS that was killed, or ran out of disk, can lose a task or its report. A task leaves its queue only after its
/// reports are in theirs, so a step that is awaited while both are empty will never be heard of.
async fn audit(
    nats: Nats,
    (tasks, reporter): (String, String),
    reports: PullConsumer,
    awaited: Arc<Awaited>,
    arrivals: Arrivals,
) {
    while !arrivals.is_closed() {
        let then = Instant::now();
        sleep(AUDIT_AFTER).await;
        if !awaited.since(&reporter, then).is_empty()
            && matches!(nats.has_open_tasks(&tasks).await, Ok(false))
            && reports.get_info().await.is_ok_and(|queue| queue.num_pending == 0 && queue.num_ack_pending == 0)
        {
            let lost = Outcome::Unknown("NATS lost its task or its report".to_owned());
            drop(arrivals.send(Arrival::of_all(awaited.since(&reporter, then), &lost)));
        }
    }
}

/// Says when an agent goes missing, when it is back, and when it has been away too long.
async fn watch(nats: Nats, place: Place, agent: Agent, arrivals: Arrivals) {
    let mut missing_since = None;
    while !arrivals.is_closed() {
        sleep(HEARTBEAT).await;
        let arrival = match (ping(&nats, &place, agent).await, missing_since) {
            (Ok(_), None) => continue,
            (Ok(_), Some(_)) => {
                missing_since = None;
                Arrival::Notice(format!("The {agent} agent is back."))
            }
            (Err(_), None) => {
                missing_since = Some(Instant::now());
                Arrival::Notice(format!(
                    "The {agent} agent for {place} is not answering; waiting up to {} s for it.",
                    PATIENCE.as_secs()
                ))
            }
            (Err(_), Some(since)) if since.elapsed() < PATIENCE => continue,
            (Err(_), Some(_)) => return drop(arrivals.send(Arrival::Lost(place, agent))),
        };
        drop(arrivals.send(arrival));
    }
}
