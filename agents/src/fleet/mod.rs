//! The fleet's side of NATS: what is stored there, and the loop that an agent process runs.

mod serve;

use std::{path::PathBuf, time::Duration};

use anyhow::Context;
use async_nats::{
    ConnectOptions, ServerAddr,
    jetstream::{
        self, kv, object_store,
        stream::{Config, DiscardPolicy, RetentionPolicy},
    },
};
use serde::{Deserialize, Serialize};
pub use serve::serve;
use stackfleet_schemas::{announcement, subject};

/// A lease that is not renewed for this long is gone.
pub const LEASE_TIME: Duration = Duration::from_secs(10);

/// How often a busy party shows that it is alive.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

/// The value of a stack's lease.
#[derive(Serialize, Deserialize)]
pub struct Lease {
    pub holder: String,
    /// The revision at which the lease was taken.
    pub epoch: u64,
}

pub struct NatsOptions {
    pub url: String,
    pub credentials_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Nats {
    pub client: async_nats::Client,
    pub jetstream: jetstream::Context,
}

impl Nats {
    pub async fn connect(options: &NatsOptions) -> anyhow::Result<Self> {
        let servers = options.url.split(',').map(|url| url.trim().parse());
        let servers: Vec<ServerAddr> = servers.collect::<Result<_, _>>().context("the NATS address is not a URL")?;
        let mut connect = ConnectOptions::new().name("stackfleet");
        match servers.first().map(|server| (server.username(), server.password())) {
            Some((Some(user), Some(password))) => {
                connect = connect.user_and_password(user.to_owned(), password.to_owned())
            }
            Some((Some(token), None)) => connect = connect.token(token.to_owned()),
            _ => {}
        }
        if let Some(path) = &options.credentials_file {
            connect =
                connect.credentials_file(path).await.with_context(|| format!("cannot read {}", path.display()))?;
        }
        if let Some(path) = &options.ca_file {
            connect = connect.add_root_certificates(path.clone()).require_tls(true);
        }
        // Not the URL itself, which may hold a password.
        let hosts = itertools::join(servers.iter().map(|server| format!("{}:{}", server.host(), server.port())), ", ");
        let client =
            connect.connect(servers).await.map_err(|error| anyhow::anyhow!("cannot reach NATS at {hosts}: {error}"))?;
        Ok(Self { jetstream: jetstream::new(client.clone()), client })
    }

    /// Creates the streams and buckets that are missing. Those that exist are left as they are.
    pub async fn provision(&self) -> anyhow::Result<()> {
        let queue = |name: &str, subjects: &str| Config {
            name: name.to_owned(),
            subjects: vec![subjects.to_owned()],
            retention: RetentionPolicy::WorkQueue,
            max_age: Duration::from_secs(24 * 3600),
            ..Config::default()
        };
        // A bucket, spelled out as its stream: `create_key_value` fails on servers before 2.10.8.
        let bucket = |name: &str, max_age| Config {
            name: format!("KV_{name}"),
            subjects: vec![format!("$KV.{name}.>")],
            max_messages_per_subject: 1,
            discard: DiscardPolicy::New,
            allow_rollup: true,
            deny_delete: true,
            max_age,
            ..Config::default()
        };
        let events = Config {
            name: announcement::STREAM.to_owned(),
            subjects: vec![announcement::SUBJECTS.to_owned()],
            max_age: Duration::from_hours(7 * 24),
            max_bytes: 128 << 20,
            ..Config::default()
        };
        let streams = [
            events,
            queue(subject::TASK_STREAM, subject::TASKS),
            queue(subject::REPORT_STREAM, subject::REPORTS),
            bucket(subject::LEASE_BUCKET, LEASE_TIME),
            bucket(subject::LEDGER_BUCKET, Duration::ZERO),
        ];
        let files = object_store::Config {
            bucket: subject::FILE_BUCKET.to_owned(),
            max_age: Duration::from_hours(24),
            ..Default::default()
        };
        if self.jetstream.get_object_store(subject::FILE_BUCKET).await.is_err() {
            self.jetstream
                .create_object_store(files)
                .await
                .context("cannot create the object store; is JetStream on?")?;
        }
        for config in streams {
            let name = config.name.clone();
            self.jetstream
                .get_or_create_stream(config)
                .await
                .with_context(|| format!("cannot create {name}; is JetStream on?"))?;
        }
        Ok(())
    }

    pub async fn bucket(&self, name: &str) -> anyhow::Result<kv::Store> {
        let context = || format!("cannot open the bucket {name}; an agent creates it at its first start");
        self.jetstream.get_key_value(name).await.with_context(context)
    }
}

#[async_trait::async_trait]
impl crate::Files for Nats {
    async fn open(&self, name: &str) -> anyhow::Result<crate::Reader> {
        Ok(Box::pin(self.jetstream.get_object_store(subject::FILE_BUCKET).await?.get(name).await?))
    }
}
