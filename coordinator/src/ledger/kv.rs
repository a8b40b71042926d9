//! A ledger in JetStream: a key per entry.

use std::collections::HashMap;

use anyhow::{Context, bail};
use async_nats::jetstream::{context::PublishErrorKind, kv::Operation, message::PublishMessage};
use async_trait::async_trait;
use futures::TryStreamExt;
use stackfleet_agents::fleet::{HEARTBEAT, LEASE_TIME, Nats};
use stackfleet_schemas::subject::{self, LEDGER_BUCKET, token};
use tokio::time::{Duration, Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Ledger, Record, Store, Writer, lease::HeldLease};
use crate::{model::digest, report};

/// Past this, the tasks of an earlier run are taken to have no agent.
const LONGEST_WAIT_FOR_TASKS: Duration = Duration::from_secs(600);

pub struct KvStore {
    pub nats: Nats,
}

fn key(stack: &str, record: &Record) -> String {
    match record {
        Record::Header(_) => format!("{}.header", token(stack)),
        Record::Put(entry) => format!("{}.{}", token(stack), digest(&entry.address)),
        Record::Remove(address) => format!("{}.{}", token(stack), digest(address)),
    }
}

impl KvStore {
    /// The ledger, and the revision of each of its keys.
    async fn load(&self, stack: &str) -> anyhow::Result<(Ledger, HashMap<String, u64>)> {
        let (mut ledger, mut revisions) = (Ledger::default(), HashMap::new());
        let bucket = self.nats.bucket(LEDGER_BUCKET).await?;
        // A watch on no keys at all never ends; and a newer format must be refused before its entries are tried.
        let Some(header) = bucket.get(format!("{}.header", token(stack))).await? else {
            return Ok((ledger, revisions));
        };
        Record::parse(&header)?;
        let mut entries = bucket.watch_with_history(format!("{}.*", token(stack))).await?;
        loop {
            let entry = timeout(LEASE_TIME, entries.try_next()).await??.context("NATS stopped part of the way")?;
            if entry.operation == Operation::Put {
                ledger.apply(Record::parse(&entry.value)?);
            }
            revisions.insert(entry.key, entry.revision);
            if entry.delta == 0 {
                return Ok((ledger, revisions));
            }
        }
    }

    /// Tasks stay in their queue until an agent has finished or dropped them.
    async fn wait_out_earlier_tasks(&self, stack: &str) -> anyhow::Result<()> {
        let queue = self.nats.jetstream.get_stream_no_info(subject::TASK_STREAM).await?;
        let began = Instant::now();
        let mut announced = false;
        loop {
            let waiting: Vec<(String, usize)> =
                queue.info_with_subjects(subject::tasks_of_stack(stack)).await?.try_collect().await?;
            let Some((task, _)) = waiting.first() else { return Ok(()) };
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
    async fn read(&self, stack: &str) -> anyhow::Result<Ledger> {
        Ok(self.load(stack).await.with_context(|| format!("cannot read the ledger of `{stack}`"))?.0)
    }

    async fn lock(&self, stack: &str, holder: String) -> anyhow::Result<(Ledger, Box<dyn Writer>)> {
        let lease = HeldLease::take(&self.nats, stack, holder).await?;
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
        let mut acknowledgements = Vec::new();
        for (key, record) in records {
            let message =
                PublishMessage::build().expected_last_subject_sequence(self.revisions.get(key).copied().unwrap_or(0));
            let message = match record {
                Record::Remove(_) => message.header("KV-Operation", "DEL"),
                _ => message.payload(serde_json::to_vec(record)?.into()),
            };
            acknowledgements
                .push(self.nats.jetstream.send_publish(format!("$KV.{LEDGER_BUCKET}.{key}"), message).await?);
        }
        for ((key, _), acknowledgement) in records.iter().zip(acknowledgements) {
            match acknowledgement.await {
                Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => {
                    bail!("another run has written to it")
                }
                stored => self.revisions.insert(key.clone(), stored?.sequence),
            };
        }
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
        const IN_FLIGHT: usize = 1000;
        let mut keyed: Vec<_> = records.into_iter().map(|record| (key(&self.stack, &record), record)).collect();
        // Only a key's last record counts.
        let mut seen = std::collections::HashSet::new();
        keyed.reverse();
        keyed.retain(|(key, _)| seen.insert(key.clone()));
        keyed.reverse();
        for batch in keyed.chunks(IN_FLIGHT) {
            self.write(batch).await.with_context(|| format!("cannot write the ledger of `{}`", self.stack))?;
        }
        Ok(())
    }

    async fn release(self: Box<Self>) -> anyhow::Result<()> {
        self.lease.release().await
    }
}
