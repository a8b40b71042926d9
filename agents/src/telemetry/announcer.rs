//! Publishing events. Nothing waits for an answer, so a NATS that refuses them fails and slows nothing.

use std::time::{Duration, SystemTime};

use async_nats::{Client, HeaderMap};
use stackfleet_schemas::{
    Json,
    announcement::{CONTENT_TYPE, CloudEvent, Topic},
};
use tokio::{sync::mpsc, task::JoinHandle, time::timeout};

/// While NATS is away, events past this many are dropped.
const BACKLOG: usize = 50_000;
/// How long the last events may take to leave.
const PARTING: Duration = Duration::from_secs(1);

type Queue = mpsc::Sender<(String, CloudEvent)>;

pub struct Announcer(Option<(Queue, JoinHandle<()>)>);

impl Announcer {
    /// Without a client it says nothing.
    pub fn new(client: Option<&Client>) -> Self {
        Self(client.cloned().map(|client| {
            let (queue, events) = mpsc::channel(BACKLOG);
            (queue, tokio::spawn(relay(client, events)))
        }))
    }

    pub fn is_silent(&self) -> bool {
        self.0.is_none()
    }

    pub fn announce(&self, topic: Topic<'_>, what: &str, data: Json) {
        let Some((queue, _)) = &self.0 else { return };
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let mut event = CloudEvent::new(topic, what, uuid::Uuid::new_v4().to_string(), time, data);
        event.traceparent = super::trace_context().remove("traceparent");
        if queue.try_send((topic.subject(what), event)).is_err() {
            tracing::debug!(what, "dropped an event");
        }
    }

    pub async fn close(self) {
        let Some((queue, relay)) = self.0 else { return };
        drop(queue);
        drop(timeout(PARTING, relay).await);
    }
}

async fn relay(client: Client, mut events: mpsc::Receiver<(String, CloudEvent)>) {
    let mut headers = HeaderMap::new();
    headers.insert("content-type", CONTENT_TYPE);
    while let Some((subject, event)) = events.recv().await {
        let Ok(payload) = serde_json::to_vec(&event) else { continue };
        if let Err(error) = client.publish_with_headers(subject, headers.clone(), payload.into()).await {
            tracing::warn!(%error, event = event.r#type, "cannot publish an event");
        }
    }
    drop(client.flush().await);
}
