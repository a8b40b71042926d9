//! A ledger in JetStream: a key per entry.

use hashbrown::{HashMap, HashSet};
use std::collections::BTreeMap;

use anyhow::{Context, bail};
use async_nats::jetstream::message::PublishMessage;
use async_trait::async_trait;
use futures::future::try_join_all;
use stackfleet_agents::fleet::{HEARTBEAT, Nats};
use stackfleet_schemas::{
    Address,
    message::Place,
    subject::{self, LEDGER_BUCKET, LEDGER_STREAM, token},
};
use tokio::time::{Duration, Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{Ledger, Record, Store, Writer, history::PastRun, lease::HeldLease};
use crate::{model::digest, report};

/// Past this, the tasks of an earlier run are taken to have no agent.
const LONGEST_WAIT_FOR_TASKS: Duration = Duration::from_secs(600);
/// Writes at once.
const IN_FLIGHT: usize = 500;

pub struct KvStore {
    pub nats: Nats,
}

/// The subject of one of `stack`'s keys.
fn key_named(stack: &str, name: &str) -> String {
    format!("$KV.{LEDGER_BUCKET}.{}.{name}", token(stack))
}

fn key_of(stack: &str, address: &Address) -> String {
    key_named(stack, &digest(address))
}

fn key(stack: &str, record: &Record) -> String {
    match record {
        Record::Header(_) => key_named(stack, "header"),
        Record::Put(entry) => key_of(stack, &entry.address),
        Record::Remove(address) => key_of(stack, address),
    }
}

impl KvStore {
    /// Where the header says that the stack lives, in one round trip. Faults are left to a full read to report.
    pub async fn place_of(&self, stack: &str) -> Option<Place> {
        let stored = self.nats.last(LEDGER_STREAM, &key_named(stack, "header")).await.ok()??;
        match Record::parse(&stored.payload).ok()? {
            Record::Header(header) => Some(header.place),
            _ => None,
        }
    }

    /// The ledger, and the revision of each of its keys.
    async fn load(&self, stack: &str) -> anyhow::Result<(Ledger, HashMap<String, u64>)> {
        let (mut ledger, mut revisions) = (Ledger::default(), HashMap::new());
        let (mut unreadable, mut removed) = (BTreeMap::new(), HashSet::new());
        let every_key = key_named(stack, "*");
        let read = self.nats.read_keys(LEDGER_STREAM, &every_key, |key| {
            unreadable.remove(key.subject);
            removed.remove(key.subject);
            let was_seen = revisions.insert(key.subject.to_owned(), key.sequence).is_some();
            match key.value {
                // A removed key has an empty value, and so no address. Another run did this while we read.
                [] if was_seen => drop(removed.insert(key.subject.to_owned())),
                [] => {}
                value => match Record::parse(value) {
                    Ok(record) => ledger.apply(record),
                    Err(error) => drop(unreadable.insert(key.subject.to_owned(), error)),
                },
            }
        });
        read.await?;
        // A newer format is the thing to say, and not that its entries cannot be read.
        if let Some(error) = unreadable.remove(&key_named(stack, "header")).or(unreadable.into_values().next()) {
            return Err(error);
        }
        if !removed.is_empty() {
            ledger.entries.retain(|address, _| !removed.contains(&key_of(stack, address)));
        }
        Ok((ledger.packed(), revisions))
    }

    /// Tasks stay in their queue until an agent has finished or dropped them.
    async fn wait_out_earlier_tasks(&self, stack: &str) -> anyhow::Result<()> {
        let began = Instant::now();
        let mut announced = false;
        loop {
            let stored = self.nats.subjects(subject::TASK_STREAM, &subject::tasks_of_stack(stack)).await?;
            let open =
                try_join_all(stored.iter().map(|tasks| self.nats.has_open_tasks(tasks)).collect::<Vec<_>>()).await?;
            let Some((task, _)) = stored.iter().zip(open).find(|(_, is_open)| *is_open) else { return Ok(()) };
            let agent = subject::agent_of_task(task);
            if self.nats.client.request(subject::presence_for_task(task), "".into()).await.is_err()
                || began.elapsed() > LONGEST_WAIT_FOR_TASKS
            {
                bail!(
                    "an earlier run left tasks for the {agent} agent, which is not finishing them; start it with `stackfleet agent {agent}`"
                );
            }
            if !std::mem::replace(&mut announced, true) {
                report::notice("Waiting for an earlier run's tasks to finish.");
            }
            sleep(HEARTBEAT / 4).await;
        }
    }
}

#[async_trait]
impl Store for KvStore {
    async fn read_even_if_moved(&self, stack: &str) -> anyhow::Result<Ledger> {
        Ok(self.load(stack).await.with_context(|| format!("cannot read the ledger of `{stack}`"))?.0)
    }

    async fn runs(&self, stack: &str) -> anyhow::Result<Vec<PastRun>> {
        let (mut runs, mut from) = (Vec::new(), 1);
        while let Some(stored) = self.nats.next(subject::RUN_STREAM, &subject::runs(stack), from).await? {
            let place = || format!("cannot read the run in message {} of {}", stored.sequence, subject::RUN_STREAM);
            runs.push(PastRun::unpack(&stored.payload).with_context(place)?);
            from = stored.sequence + 1;
        }
        Ok(runs)
    }

    async fn lock_even_if_moved(&self, stack: &str, holder: String) -> anyhow::Result<(Ledger, Box<dyn Writer>)> {
        let lease = self.nats.unless_refused(subject::LEASE_BUCKET, HeldLease::take(&self.nats, stack, holder)).await?;
        let loaded = async {
            self.wait_out_earlier_tasks(stack).await?;
            self.load(stack).await.with_context(|| format!("cannot read the ledger of `{stack}`"))
        };
        match loaded.await {
            Ok((ledger, revisions)) => {
                Ok((ledger, Box::new(KvWriter { nats: self.nats.clone(), stack: stack.to_owned(), revisions, lease })))
            }
            Err(error) => lease.release().await.and(Err(error)),
        }
    }
}

struct KvWriter {
    nats: Nats,
    stack: String,
    revisions: HashMap<String, u64>,
    lease: HeldLease,
}

impl KvWriter {
    /// Each key at most once. A write holds only if nobody else has written that key since we read it.
    async fn write(&mut self, records: &[(String, Record)]) -> anyhow::Result<()> {
        self.lease.check()?;
        let write = async |(key, record): &(String, Record)| {
            let message = match record {
                Record::Remove(_) => PublishMessage::build().header("KV-Operation", "DEL"),
                _ => PublishMessage::build().payload(serde_json::to_vec(record)?.into()),
            };
            let previous = self.revisions.get(key).copied().unwrap_or(0);
            let revision = self.nats.store_after((LEDGER_STREAM, key), previous, message).await?;
            anyhow::Ok((key.clone(), revision.context("another run has written to it")?))
        };
        let revisions = try_join_all(records.iter().map(write).collect::<Vec<_>>()).await?;
        self.revisions.extend(revisions);
        Ok(())
    }
}

#[async_trait]
impl Writer for KvWriter {
    fn epoch(&self) -> u64 {
        self.lease.epoch
    }

    fn lost(&self) -> CancellationToken {
        self.lease.lost.clone()
    }

    async fn commit(&mut self, records: Vec<Record>) -> anyhow::Result<()> {
        let mut keyed: Vec<_> = records.into_iter().map(|record| (key(&self.stack, &record), record)).collect();
        // Only a key's last record counts.
        let mut seen = HashSet::new();
        keyed.reverse();
        keyed.retain(|(key, _)| seen.insert(key.clone()));
        keyed.reverse();
        for batch in keyed.chunks(IN_FLIGHT) {
            self.write(batch).await.with_context(|| format!("cannot write the ledger of `{}`", self.stack))?;
        }
        Ok(())
    }

    async fn last_write(&self) -> Option<std::time::SystemTime> {
        let (key, _) = self.revisions.iter().max_by_key(|(_, revision)| **revision)?;
        Some(self.nats.last(LEDGER_STREAM, key).await.ok()??.time.into())
    }

    async fn remember(&mut self, run: PastRun) -> anyhow::Result<()> {
        let message = PublishMessage::build().payload(run.pack(self.lease.epoch)?.into());
        self.nats.store(&subject::runs(&self.stack), message).await
    }

    async fn release(self: Box<Self>) -> anyhow::Result<()> {
        self.lease.release().await
    }
}
