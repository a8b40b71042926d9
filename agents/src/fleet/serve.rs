//! An agent process: it answers roll calls and surveys, and works through its queue of tasks.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use anyhow::Context;
use async_nats::{
    Message, Subject,
    jetstream::{self, AckKind, consumer::pull, kv},
};
use futures::{FutureExt, StreamExt};
use serde::Serialize;
use stackfleet_schemas::{
    Agent,
    announcement::Topic,
    json,
    message::{self, Caller, Finding, PROTOCOL, Presence, Report, Survey, SurveyReply, Task},
    subject,
};
use tokio::{sync::mpsc, time::Instant};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;

use super::{HEARTBEAT, Lease, Nats};
use crate::{
    Delivery, Worker,
    openstack::retry::Retry,
    telemetry::{self, Announcer},
};

/// A task with no sign of progress for this long goes to another agent.
const ACK_WAIT: Duration = Duration::from_secs(6);
/// Well under the 1 MiB that NATS allows by default.
const CHUNK_BYTES: usize = 256 * 1024;
/// How long a task's ID is remembered, and how long its reports wait for NATS to return.
const MEMORY: Duration = Duration::from_secs(600);

struct Server {
    agent: Agent,
    worker: Worker,
    /// As of the start: a roll call is answered even while Keystone is down.
    caller: Caller,
    nats: Nats,
    leases: kv::Store,
    running: TaskTracker,
    /// Tasks seen here, with when each finished.
    seen: Mutex<HashMap<String, Option<Instant>>>,
}

/// Serves until `stop`, then finishes the tasks that it has begun.
pub async fn serve(agent: Agent, worker: Worker, nats: Nats, stop: CancellationToken) -> anyhow::Result<()> {
    let caller = worker.client.caller().await?;
    // Agents that start together race to create the same streams, and the losers get an error.
    let mut retry = Retry::new();
    while let Err(error) = nats.provision().await {
        if !retry.within(2 * HEARTBEAT).await {
            return Err(error);
        }
    }
    let place = worker.place.clone();
    let queue = pull::Config {
        durable_name: Some(subject::task_consumer(&place, agent)),
        filter_subject: subject::tasks_of_agent(&place, agent),
        ack_wait: ACK_WAIT,
        // The coordinators bound what is in flight.
        max_ack_pending: -1,
        ..pull::Config::default()
    };
    let queue = nats
        .jetstream
        .create_consumer_on_stream(queue, subject::TASK_STREAM)
        .await
        .context("cannot open the task queue")?;
    let mut tasks = queue.stream().expires(Duration::from_secs(5)).heartbeat(2 * HEARTBEAT).messages().await?.boxed();
    let mut surveys = nats.client.queue_subscribe(subject::survey(&place, agent), agent.to_string()).await?;
    let mut roll_calls = futures::stream::select(
        nats.client.subscribe(subject::ROLL_CALL).await?,
        nats.client.subscribe(subject::presence(&place, agent)).await?,
    );
    let leases = nats.bucket(subject::LEASE_BUCKET).await?;
    let server =
        Arc::new(Server { agent, worker, caller, nats, leases, running: TaskTracker::new(), seen: Mutex::default() });
    let announcer = Announcer::new(Some(&server.nats.client));
    let about =
        json!({"agent": agent, "cloud": place.cloud, "region": place.region, "version": env!("CARGO_PKG_VERSION")});
    announcer.announce(Topic::Agent(&place, agent), "started", about.clone());
    tracing::info!(%agent, %place, "ready");

    let mut forgetting = tokio::time::interval(MEMORY);
    loop {
        tokio::select! {
            Some(call) = roll_calls.next() => drop(tokio::spawn(logged(server.clone().answer_roll_call(call)))),
            Some(request) = surveys.next() => drop(tokio::spawn(logged(server.clone().answer_survey(request)))),
            Some(delivered) = tasks.next() => match delivered {
                Ok(message) => drop(server.running.spawn(logged(server.clone().take_task(message)))),
                Err(error) => tracing::warn!(%error, "the task queue is not answering"),
            },
            _ = forgetting.tick() => server.seen().retain(|_, finished| finished.is_none_or(|at| at.elapsed() < MEMORY)),
            () = stop.cancelled(), if !server.running.is_closed() => {
                // A task left unread would reach the next agent as one that may have been begun.
                while let Some(Some(Ok(message))) = tasks.next().now_or_never() {
                    server.running.spawn(logged(server.clone().take_task(message)));
                }
                tasks = futures::stream::pending().boxed();
                server.running.close();
            }
            () = server.running.wait() => break,
        }
    }
    announcer.announce(Topic::Agent(&place, agent), "stopped", about);
    announcer.close().await;
    Ok(server.nats.client.flush().await?)
}

async fn logged(work: impl Future<Output = anyhow::Result<()>>) {
    if let Err(error) = work.await {
        tracing::error!("{error:#}");
    }
}

/// Runs `work`, and `beat` at intervals until it ends.
async fn with_heartbeat<T, F: Future>(work: impl Future<Output = T>, beat: impl Fn() -> F) -> T {
    let beating = async {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            beat().await;
        }
    };
    tokio::select! { result = work => result, never = beating => never }
}

impl Server {
    fn seen(&self) -> std::sync::MutexGuard<'_, HashMap<String, Option<Instant>>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn reply(&self, to: &Subject, reply: &impl Serialize) -> anyhow::Result<()> {
        Ok(self.nats.client.publish(to.clone(), message::encode(reply)?.into()).await?)
    }

    async fn answer_roll_call(self: Arc<Self>, call: Message) -> anyhow::Result<()> {
        let presence = Presence {
            agent: self.agent,
            place: self.worker.place.clone(),
            caller: self.caller.clone(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            protocol: PROTOCOL,
            running_tasks: self.running.len(),
        };
        self.reply(&call.reply.context("a roll call with nowhere to reply")?, &presence).await
    }

    async fn answer_survey(self: Arc<Self>, request: Message) -> anyhow::Result<()> {
        let span = telemetry::receiving(&request);
        let to = request.reply.context("a survey with nowhere to reply")?;
        let read = async {
            let survey: Survey = message::decode(&request.payload).context("cannot read the survey")?;
            let mut chunks = 0;
            for findings in chunked(self.worker.survey(&survey).await?)? {
                self.reply(&to, &SurveyReply::Chunk { number: chunks, findings }).await?;
                chunks += 1;
            }
            anyhow::Ok(SurveyReply::End { chunks })
        };
        let end = with_heartbeat(read.instrument(span), || self.reply(&to, &SurveyReply::Alive)).await;
        self.reply(&to, &end.unwrap_or_else(|error| SurveyReply::Failed(format!("{error:#}")))).await
    }

    /// An error leaves the task unacknowledged, so that it is delivered again.
    async fn take_task(self: Arc<Self>, message: jetstream::Message) -> anyhow::Result<()> {
        let acknowledge = async |kind| message.ack_with(kind).await.map_err(anyhow::Error::from_boxed);
        let task: Task = match message::decode(&message.payload) {
            Ok(task) => task,
            Err(error) => {
                return acknowledge(AckKind::Term).await.and(Err(error).context("dropped a task that cannot be read"));
            }
        };
        if !self.holds_lease(&task).await? {
            tracing::warn!(stack = task.stack, epoch = task.epoch, "dropped a task of a run that is over");
            // One that is running here is acknowledged when it ends: the next run waits for that.
            return if self.seen().get(&task.id) == Some(&None) { Ok(()) } else { acknowledge(AckKind::Ack).await };
        }
        let earlier = {
            let mut seen = self.seen();
            let earlier = seen.get(&task.id).copied();
            seen.entry(task.id.clone()).or_default();
            earlier
        };
        match earlier {
            Some(None) => return Ok(()),
            Some(Some(_)) => return acknowledge(AckKind::Ack).await,
            None => {}
        }
        let first = message.info().is_ok_and(|info| info.delivered == 1);
        let work = self.perform(&task, if first { Delivery::First } else { Delivery::Repeated });
        let reported =
            with_heartbeat(work.instrument(telemetry::receiving(&message)), || acknowledge(AckKind::Progress)).await;
        match reported {
            Ok(()) => self.seen().insert(task.id, Some(Instant::now())),
            Err(_) => self.seen().remove(&task.id),
        };
        reported?;
        acknowledge(AckKind::Ack).await
    }

    async fn holds_lease(&self, task: &Task) -> anyhow::Result<bool> {
        let lease = self.leases.get(subject::token(&task.stack)).await.context("cannot check the lease")?;
        Ok(lease.and_then(|lease| message::decode::<Lease>(&lease).ok()).is_some_and(|lease| lease.epoch == task.epoch))
    }

    async fn perform(&self, task: &Task, delivery: Delivery) -> anyhow::Result<()> {
        let (sender, mut receiver) = mpsc::unbounded_channel::<Report>();
        let work = async move { self.worker.perform(task, delivery, &move |report| drop(sender.send(report))).await };
        let relay = async {
            let mut reports = Vec::new();
            while receiver.recv_many(&mut reports, 100).await > 0 {
                self.publish(
                    subject::reports(&task.stack, task.epoch),
                    message::encode(&std::mem::take(&mut reports))?,
                )
                .await?;
            }
            Ok(())
        };
        tokio::join!(work, relay).1
    }

    async fn publish(&self, subject: String, payload: Vec<u8>) -> anyhow::Result<()> {
        let mut retry = Retry::new();
        loop {
            match async { self.nats.jetstream.publish(subject.clone(), payload.clone().into()).await?.await }.await {
                Err(_) if retry.within(MEMORY).await => {}
                stored => return stored.map(drop).context("cannot store a report"),
            }
        }
    }
}

fn chunked(findings: Vec<Finding>) -> anyhow::Result<Vec<Vec<Finding>>> {
    let mut chunks: Vec<Vec<Finding>> = Vec::new();
    let mut used = 0;
    for finding in findings {
        let size = message::encode(&finding)?.len();
        match chunks.last_mut() {
            Some(chunk) if used + size <= CHUNK_BYTES => chunk.push(finding),
            _ => {
                used = 0;
                chunks.push(vec![finding]);
            }
        }
        used += size;
    }
    Ok(chunks)
}
