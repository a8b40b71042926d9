//! The fleet's side of NATS: what is stored there, and the loop that an agent process runs.

mod bulk;
mod connect;
mod files;
mod provision;
mod serve;
mod streams;
mod supervisor;
mod tasks;
mod together;

use std::time::Duration;

use anyhow::Context;
use async_nats::{
    HeaderMap, Message,
    jetstream::{self, kv},
};
pub use connect::{NatsOptions, is_loopback};
use serde::{Deserialize, Serialize};
pub use serve::serve;
use stackfleet_schemas::message::{PROTOCOL, PROTOCOL_HEADER};
pub use supervisor::supervised;
use tokio::sync::broadcast;

/// A lease that is not renewed for this long is gone.
const LEASE_TIME: Duration = Duration::from_secs(10);
/// Nothing is renewed while a cluster elects a leader, which can take two rounds of 9 s.
const CLUSTER_LEASE_TIME: Duration = Duration::from_secs(30);

/// How often a busy party shows that it is alive.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

/// The value of a stack's lease.
#[derive(Serialize, Deserialize)]
pub struct Lease {
    pub holder: String,
    /// The revision at which the lease was taken.
    pub epoch: u64,
}

#[derive(Clone)]
pub struct Nats {
    pub client: async_nats::Client,
    pub jetstream: jetstream::Context,
    replicas: Option<usize>,
    /// What the server has said that our credential does not allow.
    refusals: broadcast::Sender<String>,
}

impl Nats {
    pub async fn bucket(&self, name: &str) -> anyhow::Result<kv::Store> {
        let context = || format!("cannot open the bucket {name}; an agent or `stackfleet fleet provision` creates it");
        self.unless_refused(name, async { Ok(self.jetstream.get_key_value(name).await?) }).await.with_context(context)
    }
}

/// `headers`, and the one that names our protocol.
pub fn with_protocol(mut headers: HeaderMap) -> HeaderMap {
    headers.insert(PROTOCOL_HEADER, PROTOCOL.to_string());
    headers
}

/// Protocol 1 did not name itself.
pub fn protocol_of(message: &Message) -> Option<u32> {
    message.headers.as_ref()?.get(PROTOCOL_HEADER)?.as_str().parse().ok()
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
