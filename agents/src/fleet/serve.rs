//! An agent process: it answers roll calls and surveys, and works through its queue of tasks.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use async_nats::{HeaderMap, Message, Subject};
use futures::{FutureExt, StreamExt, future::join_all, stream};
use serde::Serialize;
use stackfleet_schemas::{
    Agent, Api,
    announcement::Topic,
    json,
    message::{self, Caller, PROTOCOL, Presence, RollCall, Survey, SurveyReply},
    subject,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;

use super::{
    HEARTBEAT, Nats, logged, protocol_of, supervised,
    tasks::{MEMORY, Tasks},
    with_heartbeat, with_protocol,
};
use crate::{
    Worker,
    openstack::Service,
    telemetry::{self, Announcer},
};

struct Server {
    agent: Agent,
    instance: String,
    worker: Arc<Worker>,
    /// As of the start: a roll call is answered even while Keystone is down.
    caller: Caller,
    nats: Nats,
    running: TaskTracker,
}

/// Serves until `stop`, then finishes the tasks and surveys that it has begun. `instance` tells replicas apart.
pub async fn serve(
    agent: Agent,
    instance: String,
    worker: Worker,
    nats: Nats,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let (caller, place, worker) = (worker.client.caller().await?, worker.place.clone(), Arc::new(worker));
    let queue = nats.open_queue(&place, agent).await?;
    let mut queue = queue.stream().expires(Duration::from_secs(5)).heartbeat(2 * HEARTBEAT).messages().await?.boxed();
    let mut surveys = nats.client.queue_subscribe(subject::survey(&place, agent), agent.to_string()).await?;
    let mut roll_calls = stream::select(
        nats.client.subscribe(subject::ROLL_CALL).await?,
        nats.client.subscribe(subject::presence(&place, agent)).await?,
    );
    // Whoever is told that we are ready must find us listening.
    nats.client.flush().await?;
    let tasks = Arc::new(Tasks::new(agent, worker.clone(), nats.clone()));
    let (running, reading) = (TaskTracker::new(), TaskTracker::new());
    let server = Arc::new(Server { agent, instance, worker, caller, nats, running: running.clone() });
    let announcer = Announcer::new(Some(&server.nats.client));
    let about =
        json!({"agent": agent, "cloud": place.cloud, "region": place.region, "version": env!("CARGO_PKG_VERSION")});
    announcer.announce(Topic::Agent(&place, agent), "started", about.clone());
    tracing::info!(%agent, %place, "ready");

    let work = async {
        let mut forgetting = tokio::time::interval(MEMORY);
        loop {
            tokio::select! {
                Some(call) = roll_calls.next() => drop(tokio::spawn(logged(server.clone().answer_roll_call(call)))),
                Some(request) = surveys.next() => drop(reading.spawn(logged(server.clone().answer_survey(request)))),
                Some(delivered) = queue.next() => match delivered {
                    Ok(message) => drop(running.spawn(logged(tasks.clone().take(message)))),
                    Err(error) => tracing::warn!(%error, "the task queue is not answering"),
                },
                _ = forgetting.tick() => tasks.forget_old(),
                () = stop.cancelled(), if !running.is_closed() => {
                    // A task left unread would wait for its next delivery.
                    while let Some(Some(Ok(message))) = queue.next().now_or_never() {
                        running.spawn(logged(tasks.clone().take(message)));
                    }
                    queue = stream::pending().boxed();
                    running.close();
                }
                () = running.wait() => break,
            }
        }
        drop((surveys, roll_calls));
        reading.close();
        reading.wait().await;
    };
    supervised(&stop, work).await;
    announcer.announce(Topic::Agent(&place, agent), "stopped", about);
    announcer.close().await;
    // With NATS gone, a flush would wait for its return.
    drop(tokio::time::timeout(2 * HEARTBEAT, server.nats.client.flush()).await);
    Ok(())
}

impl Server {
    async fn reply(&self, to: &Subject, reply: &impl Serialize) -> anyhow::Result<()> {
        let (headers, payload) = (with_protocol(HeaderMap::new()), message::encode(reply)?);
        Ok(self.nats.client.publish_with_headers(to.clone(), headers, payload.into()).await?)
    }

    async fn answer_roll_call(self: Arc<Self>, request: Message) -> anyhow::Result<()> {
        // Without one, we alone were asked, or by a coordinator of protocol 1.
        let call = message::decode::<RollCall>(&request.payload).ok();
        let to = match &call {
            Some(call) => {
                subject::roll_answer(&subject::route(&self.worker.place, self.agent), &subject::token(&call.id)).into()
            }
            None => inbox_of(&request)?,
        };
        let faults = if call.is_some_and(|call| call.probe) { self.faults().await } else { BTreeMap::new() };
        let presence = Presence {
            agent: self.agent,
            place: self.worker.place.clone(),
            caller: self.caller.clone(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            protocol: PROTOCOL,
            instance: self.instance.clone(),
            running_tasks: self.running.len(),
            faults,
        };
        self.reply(&to, &presence).await
    }

    async fn faults(&self) -> BTreeMap<Api, Option<String>> {
        let region = &self.worker.place.region;
        let own = self.caller.apis.get(region).into_iter().flatten().copied().filter(|api| api.agent() == self.agent);
        let probe = |api| async move { (api, Service::new(&self.worker.client, api, region).fault().await) };
        join_all(own.map(probe).collect::<Vec<_>>()).await.into_iter().collect()
    }

    async fn answer_survey(self: Arc<Self>, request: Message) -> anyhow::Result<()> {
        let (span, protocol) = (telemetry::receiving(&request), protocol_of(&request).unwrap_or(1));
        let to = inbox_of(&request)?;
        let read = async {
            ensure!(protocol == PROTOCOL, message::mismatch(self.agent, &self.worker.place, PROTOCOL, protocol));
            let survey: Survey = message::decode(&request.payload).context("cannot read the survey")?;
            let mut chunks = 0;
            for findings in chunked(self.worker.survey(&survey).await?, self.nats.client.max_payload())? {
                self.reply(&to, &SurveyReply::Chunk { number: chunks, findings }).await?;
                chunks += 1;
            }
            anyhow::Ok(SurveyReply::End { chunks })
        };
        let end = with_heartbeat(read.instrument(span), || self.reply(&to, &SurveyReply::Alive)).await;
        self.reply(&to, &end.unwrap_or_else(|error| SurveyReply::Failed(format!("{error:#}")))).await
    }
}

/// Only an inbox, or a reader could have us publish on a subject that is ours alone.
fn inbox_of(request: &Message) -> anyhow::Result<Subject> {
    let is_inbox = |reply: &Subject| reply.starts_with("_INBOX.") || reply.starts_with("_R_.");
    request.reply.clone().filter(is_inbox).with_context(|| format!("a request on {} names no inbox", request.subject))
}

/// `items` in order, in chunks that each fit well into a message of `max_payload` bytes.
pub(super) fn chunked<T: Serialize>(items: Vec<T>, max_payload: usize) -> anyhow::Result<Vec<Vec<T>>> {
    let mut chunks: Vec<Vec<T>> = Vec::new();
    let mut used = 0;
    for item in items {
        let size = message::encode(&item)?.len();
        match chunks.last_mut() {
            Some(chunk) if used + size <= max_payload / 4 => chunk.push(item),
            _ => {
                used = 0;
                chunks.push(vec![item]);
            }
        }
        used += size;
    }
    Ok(chunks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_fit_and_lose_nothing() {
        let texts: Vec<String> = (0..200).map(|length| "x".repeat(length)).collect();
        let chunks = chunked(texts.clone(), 1024).unwrap();
        assert!(chunks.len() < texts.len() && chunks.iter().all(|chunk| message::encode(chunk).unwrap().len() < 512));
        assert_eq!(chunks.concat(), texts);
    }
}
