//! The streams, buckets and queues that a fleet needs.

use std::time::Duration;

use anyhow::Context;
use async_nats::jetstream::{
    ErrorCode,
    consumer::{self, PullConsumer, pull},
    stream::{Config, DiscardPolicy, Info, RetentionPolicy},
};
use futures::future::try_join_all;
use stackfleet_schemas::{
    Agent, Json, announcement, json,
    message::{PROTOCOL, Place},
    subject,
};

use super::{CLUSTER_LEASE_TIME, LEASE_TIME, Nats};

/// A task with no sign of progress for this long goes to another agent.
const ACK_WAIT: Duration = Duration::from_secs(6);
const DAY: Duration = Duration::from_hours(24);

fn streams(replicas: usize) -> [Config; 8] {
    let stream = |name: &str, subjects: &str, max_age| Config {
        name: name.to_owned(),
        subjects: vec![subjects.to_owned()],
        num_replicas: replicas,
        max_age,
        ..Config::default()
    };
    let queue = |name, subjects| Config { retention: RetentionPolicy::WorkQueue, ..stream(name, subjects, DAY) };
    // Buckets are spelled out as their streams: `create_key_value` fails on servers before 2.10.8.
    let bucket = |stream| Config { discard: DiscardPolicy::New, allow_rollup: true, ..stream };
    let keys = |name, bucket_name, max_age| Config {
        max_messages_per_subject: 1,
        deny_delete: true,
        ..bucket(stream(name, &format!("$KV.{bucket_name}.>"), max_age))
    };
    [
        queue(subject::TASK_STREAM, subject::TASKS),
        queue(subject::REPORT_STREAM, subject::REPORTS),
        // A claim comes after its task, so it also expires after it.
        stream(subject::CLAIM_STREAM, subject::CLAIMS, DAY),
        keys(subject::LEASE_STREAM, subject::LEASE_BUCKET, if replicas > 1 { CLUSTER_LEASE_TIME } else { LEASE_TIME }),
        keys(subject::LEDGER_STREAM, subject::LEDGER_BUCKET, Duration::ZERO),
        Config {
            subjects: ["C", "M"].map(|part| format!("$O.{}.{part}.>", subject::FILE_BUCKET)).into(),
            allow_direct: true,
            ..bucket(stream(subject::FILE_STREAM, "", DAY))
        },
        Config {
            max_messages_per_subject: subject::RUNS_KEPT as i64,
            ..stream(subject::RUN_STREAM, subject::RUNS, Duration::ZERO)
        },
        // It never answers: narrow roles publish here, and could name any subject to answer on.
        Config { no_ack: true, max_bytes: 128 << 20, ..stream(announcement::STREAM, announcement::SUBJECTS, 7 * DAY) },
    ]
}

fn depth(queue: &consumer::Info) -> u64 {
    queue.num_pending + queue.num_ack_pending as u64
}

fn queue_description() -> Option<String> {
    Some(format!("stackfleet protocol {PROTOCOL}"))
}

impl Nats {
    /// Creates the streams and buckets that are missing. Those that exist are left as they are.
    pub async fn provision(&self) -> anyhow::Result<()> {
        // At once, since on a cluster each waits for an election.
        try_join_all(streams(self.replicas.unwrap_or(1)).map(|config| self.create_if_missing(config))).await.map(drop)
    }

    async fn create_if_missing(&self, config: Config) -> anyhow::Result<()> {
        let name = &config.name;
        let create = async {
            if self.stream_info(name).await?.is_none() {
                self.call::<Info>(&format!("STREAM.CREATE.{name}"), &json!(config), &[]).await?;
            }
            anyhow::Ok(())
        };
        create.await.with_context(|| format!("cannot create {name}"))
    }

    /// Brings existing streams to the number of replicas in the settings, if there is one.
    pub async fn rescale(&self) -> anyhow::Result<()> {
        for wanted in self.replicas.into_iter().flat_map(streams) {
            let name = &wanted.name;
            // As JSON, to keep what a newer server has and this client does not know.
            let mut config = self.stream_info(name).await?.with_context(|| format!("{name} is gone"))?["config"].take();
            if config.is_object() && config["num_replicas"] != wanted.num_replicas {
                config["num_replicas"] = json!(wanted.num_replicas);
                if name == subject::LEASE_STREAM {
                    config["max_age"] = json!(wanted)["max_age"].take();
                    config["duplicate_window"] = config["max_age"].clone();
                }
                self.call::<Info>(&format!("STREAM.UPDATE.{name}"), &config, &[]).await?;
            }
        }
        Ok(())
    }

    async fn stream_info(&self, name: &str) -> anyhow::Result<Option<Json>> {
        self.call(&format!("STREAM.INFO.{name}"), &json!({}), &[ErrorCode::STREAM_NOT_FOUND]).await
    }

    pub async fn create_queue(&self, place: &Place, agent: Agent) -> anyhow::Result<()> {
        let queue = pull::Config {
            durable_name: Some(subject::task_consumer(place, agent)),
            description: queue_description(),
            filter_subject: subject::tasks_of_agent(place, agent),
            ack_wait: ACK_WAIT,
            // The coordinators bound what is in flight.
            max_ack_pending: -1,
            ..pull::Config::default()
        };
        let create =
            || async { Ok(self.jetstream.create_consumer_on_stream(queue.clone(), subject::TASK_STREAM).await?) };
        let created = self.persist("CONSUMER.CREATE", create).await;
        created.map(drop).with_context(|| format!("cannot create the queue of the {agent} agent for {place}"))
    }

    async fn queue_info(&self, consumer: &str) -> anyhow::Result<Option<consumer::Info>> {
        let call = format!("CONSUMER.INFO.{}.{consumer}", subject::TASK_STREAM);
        self.call(&call, &json!({}), &[ErrorCode::STREAM_NOT_FOUND, ErrorCode::CONSUMER_NOT_FOUND]).await
    }

    /// Tasks that wait or run, if the agent has a queue.
    pub async fn queue_depth(&self, place: &Place, agent: Agent) -> anyhow::Result<Option<u64>> {
        Ok(self.queue_info(&subject::task_consumer(place, agent)).await?.as_ref().map(depth))
    }

    /// Whether any task on the subject `tasks` waits or runs. That the stream has one proves nothing: a server that
    /// was killed brings back tasks that were acknowledged, and never delivers or removes them.
    pub async fn has_open_tasks(&self, tasks: &str) -> anyhow::Result<bool> {
        let acknowledged = match self.queue_info(&subject::consumer_of_task(tasks)).await? {
            Some(queue) if depth(&queue) == 0 => return Ok(false),
            queue => queue.map_or(0, |queue| queue.ack_floor.stream_sequence),
        };
        // Not the subject's last message: once that one is gone, nats-server 2.9 denies having the earlier ones.
        Ok(self.next(subject::TASK_STREAM, tasks, acknowledged + 1).await?.is_some())
    }

    /// A queue is made last, so one of our protocol means that everything else is there.
    pub(super) async fn open_queue(&self, place: &Place, agent: Agent) -> anyhow::Result<PullConsumer> {
        let found = self.queue_info(&subject::task_consumer(place, agent)).await;
        let found = found.with_context(|| format!("cannot open the queue of the {agent} agent for {place}"))?;
        if found.is_none_or(|queue| queue.config.description != queue_description()) {
            // Agents that start together race to create the same streams, and the losers get an error.
            let created = async {
                self.persist("STREAM.", || self.provision()).await?;
                self.create_queue(place, agent).await
            };
            created.await.with_context(|| {
                format!(
                    "NATS is not set up for this agent; an operator runs `stackfleet fleet provision --place {place}`"
                )
            })?;
        }
        Ok(self.jetstream.get_consumer_from_stream(subject::task_consumer(place, agent), subject::TASK_STREAM).await?)
    }
}
