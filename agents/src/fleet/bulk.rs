//! Reading many keys of a bucket in few round trips.

use anyhow::Context;
use async_nats::jetstream::{
    self,
    consumer::{self, AckPolicy, DeliverPolicy, push},
    response::Response,
};
use futures::{StreamExt, TryStreamExt, stream};
use stackfleet_schemas::json;
use tokio::time::timeout;

use super::{HEARTBEAT, Nats};

/// Requests at once. Newer servers drop what they have queued at 10,000.
const IN_FLIGHT: usize = 5000;

/// A key's value, and the number of the message that holds it.
pub struct Revision<'m> {
    pub subject: &'m str,
    pub sequence: u64,
    pub value: &'m [u8],
}

impl<'m> From<&'m jetstream::message::StreamMessage> for Revision<'m> {
    fn from(message: &'m jetstream::message::StreamMessage) -> Self {
        Self { subject: &message.subject, sequence: message.sequence, value: &message.payload }
    }
}

impl Nats {
    /// Shows `each` the latest value of every key that fits `filter`. Earlier values of a key may come before it.
    pub async fn read_keys(
        &self,
        stream: &str,
        filter: &str,
        mut each: impl FnMut(Revision<'_>) + Send,
    ) -> anyhow::Result<()> {
        let mut from = 1;
        while let Ok(reached) = self.replay(stream, filter, from, &mut each).await {
            // A replay can stop short, or come from a replica that lags. Only the leader can say that this was all.
            let Some(missed) = self.next(stream, filter, reached).await? else { return Ok(()) };
            each((&missed).into());
            from = missed.sequence + 1;
        }
        // No narrow role may create a consumer, since it could have one deliver to any subject.
        let read = |key: String| async move { self.last(stream, &key).await };
        let mut values = stream::iter(self.subjects(stream, filter).await?).map(read).buffer_unordered(IN_FLIGHT);
        while let Some(found) = values.try_next().await? {
            each((&found.context("a key went missing while it was read")?).into());
        }
        Ok(())
    }

    /// Has a passing consumer send the messages from number `from` on, and returns the number to go on from.
    ///
    /// The client's own ordered consumer subscribes only once it exists, which costs another round trip.
    async fn replay(
        &self,
        stream: &str,
        filter: &str,
        mut from: u64,
        each: &mut (impl FnMut(Revision<'_>) + Send),
    ) -> anyhow::Result<u64> {
        let config = push::Config {
            deliver_subject: self.client.new_inbox(),
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: from },
            filter_subject: filter.to_owned(),
            ack_policy: AckPolicy::None,
            flow_control: true,
            idle_heartbeat: HEARTBEAT,
            num_replicas: 1,
            memory_storage: true,
            ..push::Config::default()
        };
        let mut messages = self.client.subscribe(config.deliver_subject.clone()).await?;
        let call = format!("CONSUMER.CREATE.{stream}");
        let create = async {
            match self.jetstream.request(call.clone(), &json!({"stream_name": stream, "config": config})).await? {
                Response::<consumer::Info>::Ok(created) => Ok(created),
                Response::Err { error } => Err(error.into()),
            }
        };
        let created = self.unless_refused(&call, create).await?;
        let (mut pending, mut received) = (created.num_pending + created.delivered.consumer_sequence, 0);
        while pending > 0
            && let Ok(Some(message)) = timeout(2 * HEARTBEAT, messages.next()).await
        {
            if message.status.is_some() {
                // Flow control wants an answer. A heartbeat means that no more is coming.
                let Some(reply) = message.reply else { break };
                self.client.publish(reply, "".into()).await?;
                continue;
            }
            let message = jetstream::Message { message, context: self.jetstream.clone() };
            received += 1;
            let Some(info) = message.info().ok().filter(|info| info.consumer_sequence == received) else { break };
            each(Revision { subject: &message.subject, sequence: info.stream_sequence, value: &message.payload });
            (from, pending) = (info.stream_sequence + 1, info.pending);
        }
        Ok(from)
    }
}
