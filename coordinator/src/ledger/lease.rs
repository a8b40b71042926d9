//! One apply per stack in the fleet: a key that expires unless its holder keeps renewing it.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use async_nats::jetstream::kv::{self, CreateErrorKind, Operation, UpdateErrorKind};
use stackfleet_agents::fleet::{HEARTBEAT, Lease, Nats};
use stackfleet_schemas::{message, subject};
use tokio::{
    sync::watch,
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::held_by;
use crate::report;

pub struct HeldLease {
    pub epoch: u64,
    pub lost: CancellationToken,
    /// How long the key lasts, which is longer on a cluster.
    time: Duration,
    renewed: watch::Receiver<Instant>,
    stop: CancellationToken,
    keeper: JoinHandle<()>,
}

impl HeldLease {
    pub async fn take(nats: &Nats, stack: &str, holder: String) -> anyhow::Result<Self> {
        let (bucket, key) = (nats.bucket(subject::LEASE_BUCKET).await?, subject::token(stack));
        let time = bucket.stream.cached_info().config.max_age;
        let epoch = acquire(&bucket, &key, stack, &holder, time).await?;
        let value = message::encode(&Lease { holder, epoch })?;
        let (renewal, renewed) = watch::channel(Instant::now());
        let revision = match bucket.update(&key, value.clone().into(), epoch).await {
            Err(error) if error.kind() == UpdateErrorKind::WrongLastRevision => bail!(
                "NATS has lost the lease that it stored a moment ago; run again in {} s, and if that fails too, restart nats-server",
                time.as_secs()
            ),
            updated => updated.context("cannot take the lease")?,
        };

        let (lost, stop) = (CancellationToken::new(), CancellationToken::new());
        let keeper =
            tokio::spawn(Keeper { bucket, key, value, revision, time, renewal }.keep(stop.clone(), lost.clone()));
        Ok(Self { epoch, lost, time, renewed, stop, keeper })
    }

    /// Goes by the clock, since a process that was paused has not yet noticed.
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(
            !self.lost.is_cancelled() && self.renewed.borrow().elapsed() < self.time,
            "this run's lease has expired"
        );
        Ok(())
    }

    pub async fn release(self) -> anyhow::Result<()> {
        self.stop.cancel();
        Ok(self.keeper.await?)
    }
}

/// The revision at which the key became ours. A holder that is alive is an error; a dead one is waited out.
async fn acquire(bucket: &kv::Store, key: &str, stack: &str, holder: &str, time: Duration) -> anyhow::Result<u64> {
    let value = message::encode(&Lease { holder: holder.to_owned(), epoch: 0 })?;
    let mut first_seen: Option<(u64, Instant)> = None;
    let mut announced = false;
    loop {
        match bucket.create(key, value.clone().into()).await {
            Err(error) if error.kind() == CreateErrorKind::AlreadyExists => {}
            created => return created.context("cannot take the lease"),
        }
        if let Some(entry) = bucket.entry(key).await?.filter(|entry| entry.operation == Operation::Put) {
            let other = message::decode::<Lease>(&entry.value)?.holder;
            let (revision, since) = *first_seen.get_or_insert((entry.revision, Instant::now()));
            if revision != entry.revision || since.elapsed() > 2 * time {
                return Err(held_by(stack, &other));
            }
            if since.elapsed() > 2 * HEARTBEAT && !std::mem::replace(&mut announced, true) {
                report::notice(&format!("Waiting for the lease of {other} to expire; that run has gone quiet."));
            }
        }
        sleep(HEARTBEAT / 5).await;
    }
}

struct Keeper {
    bucket: kv::Store,
    key: String,
    value: Vec<u8>,
    revision: u64,
    time: Duration,
    renewal: watch::Sender<Instant>,
}

impl Keeper {
    async fn keep(mut self, stop: CancellationToken, lost: CancellationToken) {
        while stop.run_until_cancelled(sleep(HEARTBEAT)).await.is_some() {
            let asked = Instant::now();
            match timeout(2 * HEARTBEAT, self.bucket.update(&self.key, self.value.clone().into(), self.revision)).await
            {
                Ok(Ok(revision)) => {
                    self.revision = revision;
                    self.renewal.send_replace(asked);
                }
                // Either a renewal of ours landed after we stopped waiting for it, or the lease is someone else's.
                Ok(Err(error)) if error.kind() == UpdateErrorKind::WrongLastRevision => {
                    match self.bucket.entry(&self.key).await {
                        Ok(Some(entry)) if entry.value == self.value => self.revision = entry.revision,
                        Ok(_) => return lost.cancel(),
                        Err(_) => {}
                    }
                }
                _ => {}
            }
            if self.renewal.borrow().elapsed() >= self.time {
                return lost.cancel();
            }
        }
        // Otherwise it expires by itself.
        let _ = timeout(2 * HEARTBEAT, self.bucket.delete_expect_revision(&self.key, Some(self.revision))).await;
    }
}
