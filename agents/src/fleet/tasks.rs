//! Taking tasks from the queue, so that each is begun afresh only once, whichever replica gets it and how often.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, bail};
use async_nats::jetstream::{self, AckKind, message::PublishMessage};
use serde::Deserialize;
use stackfleet_schemas::{
    Agent,
    message::{self, Outcome, PROTOCOL, Report, Task},
    subject,
};
use tokio::{
    sync::{OnceCell, mpsc},
    time::Instant,
};
use tracing::Instrument;

use super::{HEARTBEAT, Lease, Nats, protocol_of, serve::chunked, together::Together, with_heartbeat};
use crate::{Delivery, Worker, openstack::retry::Retry, telemetry};

/// How long a task's ID is remembered, and how long its reports wait for NATS to return.
pub const MEMORY: Duration = Duration::from_secs(600);

pub struct Tasks {
    agent: Agent,
    worker: Arc<Worker>,
    nats: Nats,
    /// Tasks seen here, with when each finished.
    seen: Mutex<HashMap<String, Option<Instant>>>,
    /// By stack: the epoch of its lease.
    leases: Together<String, (), Option<u64>>,
    reports: Together<(String, Option<String>), Vec<Report>, ()>,
}

/// What a task has in every protocol.
#[derive(Deserialize)]
struct Label {
    stack: String,
    epoch: u64,
}

impl Tasks {
    pub fn new(agent: Agent, worker: Arc<Worker>, nats: Nats) -> Self {
        Self { agent, worker, nats, seen: Mutex::default(), leases: Together::new(), reports: Together::new() }
    }

    fn seen(&self) -> MutexGuard<'_, HashMap<String, Option<Instant>>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn forget_old(&self) {
        self.seen().retain(|_, finished| finished.is_none_or(|at| at.elapsed() < MEMORY));
    }

    /// An error leaves the task unacknowledged, so that it is delivered again.
    pub async fn take(self: Arc<Self>, message: jetstream::Message) -> anyhow::Result<()> {
        let acknowledge = async |kind| message.ack_with(kind).await.map_err(anyhow::Error::from_boxed);
        let foreign = protocol_of(&message).filter(|protocol| *protocol != PROTOCOL);
        if let (Some(protocol), Ok(Label { stack, epoch, .. })) = (foreign, message::decode(&message.payload))
            && self.holds_lease(&stack, epoch).await?
        {
            acknowledge(AckKind::Nak(Some(HEARTBEAT))).await?;
            let mismatch = message::mismatch(self.agent, &self.worker.place, PROTOCOL, protocol);
            bail!("left a task for another replica: {mismatch}");
        }
        let task: Task = match message::decode(&message.payload) {
            Ok(task) => task,
            Err(error) => {
                return acknowledge(AckKind::Term).await.and(Err(error).context("dropped a task that cannot be read"));
            }
        };
        let earlier = {
            let mut seen = self.seen();
            let earlier = seen.get(&task.id).copied();
            seen.entry(task.id.clone()).or_default();
            earlier
        };
        match earlier {
            // It is acknowledged when it ends: the next run waits for that.
            Some(None) => return Ok(()),
            Some(Some(_)) => return acknowledge(AckKind::Ack).await,
            None => {}
        }
        let work = self.begin(&task).instrument(telemetry::receiving(&message));
        let reported = with_heartbeat(work, || acknowledge(AckKind::Progress)).await;
        match reported {
            Ok(()) => self.seen().insert(task.id, Some(Instant::now())),
            Err(_) => self.seen().remove(&task.id),
        };
        reported?;
        acknowledge(AckKind::Ack).await
    }

    async fn begin(&self, task: &Task) -> anyhow::Result<()> {
        // NATS's count of deliveries cannot tell: one may have gone to a dead replica, and a new leader may count anew.
        let (is_first, is_current) = tokio::try_join!(self.claim(&task.id), self.holds_lease(&task.stack, task.epoch))?;
        if !is_current {
            tracing::warn!(stack = task.stack, epoch = task.epoch, "dropped a task of a run that is over");
            return Ok(());
        }
        let delivery = match is_first {
            true => Delivery::First,
            false if self.claim_last_word(task).await? => Delivery::Repeated,
            false => Delivery::Spent,
        };
        self.perform(task, delivery).await
    }

    /// True for the first to ask.
    async fn claim(&self, name: &str) -> anyhow::Result<bool> {
        let claim = subject::claim(&self.worker.place, self.agent, name);
        let stored = self.nats.store_after((subject::CLAIM_STREAM, &claim), 0, PublishMessage::build()).await;
        Ok(stored.context("cannot claim a task")?.is_some())
    }

    /// A report of failure ends a create's intent, so no later delivery may send it. Of saying that it failed and
    /// sending it again, only one may happen.
    async fn claim_last_word(&self, task: &Task) -> anyhow::Result<bool> {
        self.claim(&format!("{}-last", task.id)).await
    }

    async fn holds_lease(&self, stack: &str, epoch: u64) -> anyhow::Result<bool> {
        let (nats, key) = (self.nats.clone(), subject::lease(stack));
        let read = move |_| current_epoch(nats.clone(), key.clone());
        Ok(self.leases.join(stack.to_owned(), (), read).await? == Some(epoch))
    }

    async fn perform(&self, task: &Task, delivery: Delivery) -> anyhow::Result<()> {
        let (sender, mut receiver) = mpsc::unbounded_channel::<Report>();
        let work = async move { self.worker.perform(task, delivery, &move |report| drop(sender.send(report))).await };
        let relay = async {
            let subject = subject::reports(&task.stack, task.epoch, &subject::route(&self.worker.place, self.agent));
            let (mut reports, has_last_word) = (Vec::<Report>::new(), OnceCell::new());
            while receiver.recv_many(&mut reports, 100).await > 0 {
                for Report { outcome, .. } in reports.iter_mut().filter(|_| delivery == Delivery::First) {
                    if let Outcome::Failed(error) = outcome
                        && !*has_last_word.get_or_try_init(|| self.claim_last_word(task)).await?
                    {
                        *outcome = Outcome::Unknown(std::mem::take(error));
                    }
                }
                // One that NATS may refuse for its size must not hold up other tasks' reports.
                let is_large = message::encode(&reports)?.len() > self.nats.client.max_payload() / 4;
                let (nats, to) = (self.nats.clone(), subject.clone());
                let store = move |reports| store_reports(nats.clone(), to.clone(), reports);
                self.reports
                    .join((subject.clone(), is_large.then(|| task.id.clone())), std::mem::take(&mut reports), store)
                    .await?;
            }
            Ok(())
        };
        tokio::join!(work, relay).1
    }
}

async fn current_epoch(nats: Nats, key: String) -> anyhow::Result<Option<u64>> {
    let lease = nats.last(subject::LEASE_STREAM, &key).await.context("cannot check the lease")?;
    Ok(lease.and_then(|lease| message::decode::<Lease>(&lease.payload).ok()).map(|lease| lease.epoch))
}

async fn store_reports(nats: Nats, subject: String, reports: Vec<Vec<Report>>) -> anyhow::Result<()> {
    for chunk in chunked(reports.into_iter().flatten().collect(), nats.client.max_payload())? {
        let message = PublishMessage::build().payload(message::encode(&chunk)?.into());
        let mut retry = Retry::new();
        while let Err(error) = nats.store(&subject, message.clone()).await {
            if !retry.within(MEMORY).await {
                return Err(error.context("cannot store a report"));
            }
        }
    }
    Ok(())
}
