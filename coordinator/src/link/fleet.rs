//! Agents in processes of their own, reached over NATS.

use std::{collections::BTreeSet, path::Path, pin::pin, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use async_nats::{
    Request, StatusCode,
    jetstream::{consumer::pull, message::PublishMessage},
};
use async_trait::async_trait;
use futures::{StreamExt, future::join_all};
use itertools::Itertools;
use stackfleet_agents::{
    fleet::{HEARTBEAT, Nats},
    telemetry::trace_headers,
};
use stackfleet_schemas::{
    Agent,
    message::{self, Finding, PROTOCOL, Place, Presence, Survey, SurveyReply, Task},
    secret::Recipient,
    subject,
};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{Arrival, Arrivals, Link};
use crate::{observed::Cloud, settings::Settings};

/// An agent that says nothing for this long is named as missing.
const SILENCE: Duration = Duration::from_secs(4);
/// How long an apply waits for a missing agent to come back.
const PATIENCE: Duration = Duration::from_secs(30);
/// After the first answer to a roll call, the others have this long.
const STRAGGLERS: Duration = Duration::from_millis(150);

pub struct Fleet {
    pub nats: Nats,
    pub seal_to: Option<String>,
}

fn missing(place: &Place, agent: Agent) -> anyhow::Error {
    anyhow!("the {agent} agent for {place} is not answering; start it with `stackfleet agent {agent}`")
}

async fn ping(nats: &Nats, place: &Place, agent: Agent) -> anyhow::Result<Presence> {
    let reply = nats.client.send_request(subject::presence(place, agent), Request::new().timeout(Some(SILENCE))).await;
    let presence: Presence = message::decode(&reply.map_err(|_| missing(place, agent))?.payload)?;
    ensure!(
        presence.protocol == PROTOCOL,
        "the {agent} agent speaks protocol {}, and this stackfleet {PROTOCOL}",
        presence.protocol
    );
    Ok(presence)
}

/// Every agent on this NATS, of any cloud.
pub async fn roll_call(nats: &Nats) -> anyhow::Result<Vec<Presence>> {
    let inbox = nats.client.new_inbox();
    let mut replies = nats.client.subscribe(inbox.clone()).await?;
    nats.client.publish_with_reply(subject::ROLL_CALL, inbox, "".into()).await?;
    let mut deadline = Instant::now() + SILENCE;
    let mut present = Vec::new();
    while let Ok(Some(reply)) = timeout_at(deadline, replies.next()).await
        && reply.status != Some(StatusCode::NO_RESPONDERS)
    {
        present.push(
            message::decode::<Presence>(&reply.payload)
                .context("an agent's answer cannot be read; is it another version?")?,
        );
        deadline = Instant::now() + STRAGGLERS;
    }
    Ok(present)
}

/// The cloud that the settings name; else the stack's `usual` one; else the only one that has agents.
pub async fn find_cloud(nats: &Nats, settings: &Settings, usual: Option<&Place>) -> anyhow::Result<Cloud> {
    let cloud = settings.cloud.as_ref().or(usual.map(|place| &place.cloud));
    let region = settings.region.as_ref().or(usual.map(|place| &place.region));
    if let Some((cloud, region)) = cloud.zip(region)
        && let Ok(presence) = ping(nats, &Place { cloud: cloud.clone(), region: region.clone() }, Agent::Identity).await
    {
        return Ok(Cloud { place: presence.place, caller: presence.caller });
    }
    let present = roll_call(nats).await?;
    let places = present.iter().map(|presence| &presence.place).unique().sorted().join(", ");
    let wanted = |place: &Place| {
        cloud.is_none_or(|cloud| *cloud == place.cloud) && region.is_none_or(|region| *region == place.region)
    };
    let mut fitting =
        present.into_iter().filter(|presence| wanted(&presence.place)).sorted_by_key(|presence| presence.agent);
    match fitting.next() {
        Some(first) if fitting.all(|other| other.place == first.place) => {
            Ok(Cloud { place: first.place, caller: first.caller })
        }
        Some(_) => bail!("choose with --os-cloud and --os-region-name; there are agents for {places}"),
        None if places.is_empty() => {
            bail!("no agent is answering; start {} with `stackfleet agent NAME`", Agent::ALL.iter().join(", "))
        }
        None => bail!("no agent serves the cloud and region asked for; there are agents for {places}"),
    }
}

#[async_trait]
impl Link for Fleet {
    async fn survey(&self, agent: Agent, survey: &Survey) -> anyhow::Result<Vec<Finding>> {
        let client = &self.nats.client;
        let inbox = client.new_inbox();
        let mut replies = client.subscribe(inbox.clone()).await?;
        client
            .publish_with_reply_and_headers(
                subject::survey(&survey.place, agent),
                inbox,
                trace_headers(),
                message::encode(survey)?.into(),
            )
            .await?;
        let (mut found, mut received) = (Vec::new(), 0);
        loop {
            let reply = timeout(SILENCE, replies.next())
                .await
                .ok()
                .flatten()
                .filter(|reply| reply.status != Some(StatusCode::NO_RESPONDERS));
            match message::decode(&reply.ok_or_else(|| missing(&survey.place, agent))?.payload)? {
                SurveyReply::Alive => {}
                SurveyReply::Chunk { number, findings } if number == received => {
                    found.extend(findings);
                    received += 1;
                }
                SurveyReply::End { chunks } if chunks == received => return Ok(found),
                SurveyReply::Chunk { .. } | SurveyReply::End { .. } => {
                    bail!("part of the {agent} agent's answer was lost; run again")
                }
                SurveyReply::Failed(error) => bail!(error),
            }
        }
    }

    async fn begin(
        &self,
        stack: &str,
        epoch: u64,
        needed: BTreeSet<(Place, Agent)>,
        arrivals: Arrivals,
    ) -> anyhow::Result<()> {
        let pings = join_all(needed.iter().map(|(place, agent)| ping(&self.nats, place, *agent))).await;
        let absent = pings.into_iter().filter_map(Result::err).join("\n");
        ensure!(absent.is_empty(), absent);

        let config = pull::Config {
            durable_name: Some(format!("run-{epoch}")),
            filter_subject: subject::reports(stack, epoch),
            inactive_threshold: 2 * PATIENCE,
            max_ack_pending: -1,
            ..pull::Config::default()
        };
        let consumer = self
            .nats
            .jetstream
            .create_consumer_on_stream(config, subject::REPORT_STREAM)
            .await
            .context("cannot listen for reports")?;
        let reports = consumer.stream().expires(Duration::from_secs(5)).heartbeat(2 * HEARTBEAT).messages().await?;
        for (place, agent) in needed {
            tokio::spawn(watch(self.nats.clone(), place, agent, arrivals.clone()));
        }
        tokio::spawn(async move {
            // A process that outlives its run must not go on listening.
            let mut reports = pin!(reports.take_until(arrivals.closed()));
            // Errors are missed heartbeats, which the stream recovers from; the lease notices a NATS that stays away.
            while let Some(delivered) = reports.next().await {
                let Ok((delivered, acker)) = delivered.map(|delivered| delivered.split()) else { continue };
                let arrival = match message::decode(&delivered.payload) {
                    Ok(reports) => Arrival::Reports(reports, Some(Box::new(acker))),
                    Err(error) => Arrival::Notice(format!("A report cannot be read: {error}")),
                };
                if arrivals.send(arrival).is_err() {
                    return;
                }
            }
        });
        Ok(())
    }

    async fn send(&self, agent: Agent, task: Task, _: &Arrivals) -> anyhow::Result<()> {
        let publish = PublishMessage::build()
            .headers(trace_headers())
            .message_id(&task.id)
            .payload(message::encode(&task)?.into());
        let stored = self.nats.jetstream.send_publish(subject::task(&task.place, agent, &task.stack), publish).await;
        stored.context("cannot publish a task")?.await.map(drop).context("NATS did not store a task")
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
