//! Reading and writing JetStream in ways that outlast a change of leader.
//!
//! Reads ask the leader, and need no consumer, so that narrow roles can make them.

use anyhow::{Context, anyhow, ensure};
use async_nats::{
    header::NATS_MESSAGE_ID,
    jetstream::{
        self, ErrorCode,
        context::PublishErrorKind,
        message::{PublishMessage, StreamMessage},
        response::Response,
        stream::RawMessage,
    },
};
use serde::{Deserialize, de::DeserializeOwned};
use stackfleet_schemas::{Json, json};

use super::{CLUSTER_LEASE_TIME, HEARTBEAT, Nats};
use crate::openstack::retry::Retry;

impl Nats {
    /// Tries again for as long as a cluster may need to elect a leader. `attempt` must be safe to repeat.
    pub async fn persist<T, F>(&self, about: &str, attempt: impl Fn() -> F) -> anyhow::Result<T>
    where
        F: Future<Output = anyhow::Result<T>>,
    {
        let patience = || if self.client.server_info().cluster.is_some() { CLUSTER_LEASE_TIME } else { 2 * HEARTBEAT };
        let attempts = async {
            let mut retry = Retry::brisk();
            loop {
                match attempt().await {
                    Err(_) if retry.within(patience()).await => {}
                    result => return result,
                }
            }
        };
        self.unless_refused(about, attempts).await
    }

    /// Calls JetStream's API. `None` means that the server has no such thing as `absent` names.
    pub async fn call<T: DeserializeOwned>(
        &self,
        call: &str,
        request: &Json,
        absent: &[ErrorCode],
    ) -> anyhow::Result<Option<T>> {
        let attempt = || async {
            match self
                .jetstream
                .request(call.to_owned(), request)
                .await
                .context("JetStream is not answering; nats-server must run with --jetstream")?
            {
                Response::Err { error } if error.code() == 503 => Err(error.into()),
                Response::Err { error } => Ok(Err::<T, jetstream::Error>(error)),
                Response::Ok(answer) => Ok(Ok(answer)),
            }
        };
        match self.persist(call, attempt).await? {
            Ok(answer) => Ok(Some(answer)),
            Err(error) if absent.contains(&error.error_code()) => Ok(None),
            Err(error) if error.error_code() == ErrorCode::STREAM_NOT_FOUND => {
                Err(anyhow!("{call}: the stream is missing; an operator creates it with `stackfleet fleet provision`"))
            }
            Err(error) => Err(error).context(call.to_owned()),
        }
    }

    async fn message(&self, stream: &str, request: Json) -> anyhow::Result<Option<StreamMessage>> {
        #[derive(Deserialize)]
        struct Found {
            message: RawMessage,
        }
        let found = self.call(&format!("STREAM.MSG.GET.{stream}"), &request, &[ErrorCode::NO_MESSAGE_FOUND]).await?;
        found.map(|Found { message }| message.try_into().map_err(anyhow::Error::from_boxed)).transpose()
    }

    pub async fn last(&self, stream: &str, subject: &str) -> anyhow::Result<Option<StreamMessage>> {
        self.message(stream, json!({"last_by_subj": subject})).await
    }

    /// The first message that fits `filter`, from the sequence number `from` on.
    pub async fn next(&self, stream: &str, filter: &str, from: u64) -> anyhow::Result<Option<StreamMessage>> {
        self.message(stream, json!({"seq": from.max(1), "next_by_subj": filter})).await
    }

    /// The subjects that fit `filter` and have a message.
    pub async fn subjects(&self, stream: &str, filter: &str) -> anyhow::Result<Vec<String>> {
        let (call, mut subjects) = (format!("STREAM.INFO.{stream}"), Vec::new());
        loop {
            let request = json!({"subjects_filter": filter, "offset": subjects.len()});
            let page: Json = self.call(&call, &request, &[]).await?.unwrap_or_default();
            let before = subjects.len();
            subjects.extend(page["state"]["subjects"].as_object().into_iter().flatten().map(|(name, _)| name.clone()));
            if subjects.len() as u64 >= page["total"].as_u64().unwrap_or_default() {
                return Ok(subjects);
            }
            ensure!(subjects.len() > before, "NATS stopped part of the way through {stream}");
        }
    }

    /// Stores `message` once, however often it has to be sent.
    pub async fn store(&self, subject: &str, message: PublishMessage) -> anyhow::Result<()> {
        self.store_as(subject, message, &new_id()).await.map(drop)
    }

    /// Stores `message` if `subject`'s last one is still number `previous`, or 0 for none. Returns its own number.
    pub async fn store_after(
        &self,
        (stream, subject): (&str, &str),
        previous: u64,
        message: PublishMessage,
    ) -> anyhow::Result<Option<u64>> {
        let id = new_id();
        let stored = self.store_as(subject, message.expected_last_subject_sequence(previous), &id).await?;
        if stored.is_some() || previous == 0 {
            return Ok(stored);
        }
        // A cluster compares a nonzero number before it looks for a repeat, so we may have lost to our own first try.
        let is_ours = |last: &StreamMessage| last.headers.get(NATS_MESSAGE_ID).is_some_and(|it| it.as_str() == id);
        Ok(self.last(stream, subject).await?.filter(is_ours).map(|last| last.sequence))
    }

    async fn store_as(&self, subject: &str, message: PublishMessage, id: &str) -> anyhow::Result<Option<u64>> {
        let message = message.message_id(id);
        let attempt = || async {
            match self.jetstream.send_publish(subject.to_owned(), message.clone()).await?.await {
                Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(None),
                stored => Ok(Some(stored?.sequence)),
            }
        };
        self.persist(subject, attempt).await
    }
}

fn new_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
