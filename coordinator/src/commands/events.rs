//! `events`: what the fleet announces, as it happens or from its stream.

use std::{
    io::{ErrorKind, Write},
    time::SystemTime,
};

use anyhow::Context;
use async_nats::{
    Message,
    jetstream::consumer::{DeliverPolicy, pull::OrderedConfig},
};
use futures::{StreamExt, stream::BoxStream};
use itertools::Itertools;
use stackfleet_agents::fleet::Nats;
use stackfleet_schemas::{
    Json,
    announcement::{self, CloudEvent},
    plain,
};

use crate::{Exit, cli::EventsArgs, report, settings::Settings};

type Messages = BoxStream<'static, anyhow::Result<Message>>;

pub async fn events(args: &EventsArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let nats = Nats::connect(&settings.nats().context("events are on NATS: give --nats URL, or set `nats`")?).await?;
    let subjects = args.stack.as_deref().map_or(announcement::SUBJECTS.to_owned(), announcement::subjects_of_stack);
    let mut messages = if args.since.is_some() || args.no_follow {
        replay(&nats, subjects, args).await.with_context(|| {
            format!("cannot read the stream {}; an agent creates it at its start", announcement::STREAM)
        })?
    } else {
        nats.client.subscribe(subjects).await?.map(Ok).boxed()
    };
    let stop = super::stop_signal()?;
    while let Some(message) = stop.run_until_cancelled(messages.next()).await.flatten() {
        let message = match message {
            Err(error) if !args.no_follow => {
                report::notice(&format!("The stream is not answering: {error}"));
                continue;
            }
            message => message?,
        };
        let Ok(event) = serde_json::from_slice::<CloudEvent>(&message.payload) else {
            report::notice(&format!("A message on {} is not a CloudEvent.", message.subject));
            continue;
        };
        let line = if args.json { serde_json::to_string(&event)? } else { report::printable(&line(&event)) };
        match writeln!(std::io::stdout(), "{line}") {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            written => written?,
        }
    }
    Ok(Exit::Success)
}

async fn replay(nats: &Nats, filter_subject: String, args: &EventsArgs) -> anyhow::Result<Messages> {
    let start = args.since.and_then(|since| SystemTime::now().checked_sub(since));
    let deliver_policy = match start.filter(|start| *start > SystemTime::UNIX_EPOCH) {
        Some(start) => DeliverPolicy::ByStartTime { start_time: start.into() },
        None => DeliverPolicy::All,
    };
    let config = OrderedConfig { filter_subject, deliver_policy, ..OrderedConfig::default() };
    let consumer = nats.jetstream.create_consumer_on_stream(config, announcement::STREAM).await?;
    let stored = usize::try_from(consumer.cached_info().num_pending)?;
    let messages = consumer.messages().await?.map(|delivered| Ok(delivered?.message));
    Ok(if args.no_follow { messages.take(stored).boxed() } else { messages.boxed() })
}

fn line(event: &CloudEvent) -> String {
    let is_telling = |value: &Json| !value.is_null() && *value != 0;
    let shown = |value: &Json| match value {
        Json::Object(counts) => counts
            .iter()
            .filter(|(_, count)| is_telling(count))
            .map(|(name, count)| format!("{name}:{count}"))
            .join(","),
        Json::String(text) if text.contains(' ') => value.to_string(),
        _ => plain(value),
    };
    let data = event.data.as_object().into_iter().flatten();
    let (leading, rest): (Vec<_>, Vec<_>) = data.partition(|(name, _)| matches!(name.as_str(), "stack" | "address"));
    let rest = rest.into_iter().filter(|(name, value)| *name != "status" && !value.is_null());
    let leading = leading.into_iter().rev().map(|(_, value)| shown(value));
    let words = leading.chain(rest.map(|(name, value)| format!("{name}={}", shown(value)))).join(" ");
    format!("{} {:<17} {words}", event.time, event.r#type.trim_start_matches("stackfleet."))
}
