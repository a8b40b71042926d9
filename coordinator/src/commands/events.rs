//! `events`: what the fleet announces, as it happens or from its stream.

use std::{
    io::{ErrorKind, Write},
    ops::ControlFlow,
    time::{Duration, SystemTime},
};

use anyhow::Context;
use futures::StreamExt;
use itertools::Itertools;
use stackfleet_agents::fleet::Nats;
use stackfleet_schemas::{
    Json,
    announcement::{self, CloudEvent, STREAM},
    json, plain,
};

use crate::{Exit, cli::EventsArgs, report, settings::Settings};

/// How often the stream is asked for more, once all that it has is shown.
const POLL: Duration = Duration::from_millis(250);

pub async fn events(args: &EventsArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let nats = Nats::connect(&settings.nats().context("events are on NATS: give --nats URL, or set `nats`")?).await?;
    let subjects = args.stack.as_deref().map_or(announcement::SUBJECTS.to_owned(), announcement::subjects_of_stack);
    let work = async {
        if args.since.is_some() || args.no_follow {
            replay(&nats, &subjects, args).await
        } else {
            nats.unless_refused(&subjects, follow(&nats, &subjects, args.json)).await
        }
    };
    super::stop_signal()?.run_until_cancelled(work).await.transpose()?;
    Ok(Exit::Success)
}

async fn follow(nats: &Nats, subjects: &str, as_json: bool) -> anyhow::Result<()> {
    let mut messages = nats.client.subscribe(subjects.to_owned()).await?;
    while let Some(message) = messages.next().await
        && show(&message.subject, &message.payload, as_json)?.is_continue()
    {}
    Ok(())
}

/// By number, since a monitor may not create a consumer.
async fn replay(nats: &Nats, subjects: &str, args: &EventsArgs) -> anyhow::Result<()> {
    let info: Json = nats.call(&format!("STREAM.INFO.{STREAM}"), &json!({}), &[]).await?.unwrap_or_default();
    let last = info["state"]["last_seq"].as_u64().context("NATS does not say how many events it has")?;
    let mut number = match args.since.and_then(|since| SystemTime::now().checked_sub(since)) {
        Some(start) => first_since(nats, start, last).await?,
        None => 1,
    };
    loop {
        match nats.next(STREAM, subjects, number).await? {
            Some(message) if !args.no_follow || message.sequence <= last => {
                if show(&message.subject, &message.payload, args.json)?.is_break() {
                    return Ok(());
                }
                number = message.sequence.saturating_add(1);
            }
            _ if args.no_follow => return Ok(()),
            _ => tokio::time::sleep(POLL).await,
        }
    }
}

/// Bisects the stream for the number of the first event that was stored from `start` on.
async fn first_since(nats: &Nats, start: SystemTime, last: u64) -> anyhow::Result<u64> {
    let (mut low, mut high) = (1, last.saturating_add(1));
    while low < high {
        let middle = low.midpoint(high);
        match nats.next(STREAM, announcement::SUBJECTS, middle).await? {
            Some(message) if message.time < start => low = middle + 1,
            _ => high = middle,
        }
    }
    Ok(low)
}

/// Breaks once the reader has gone away.
fn show(subject: &str, payload: &[u8], as_json: bool) -> anyhow::Result<ControlFlow<()>> {
    let Ok(event) = serde_json::from_slice::<CloudEvent>(payload) else {
        report::notice(&format!("A message on {subject} is not a CloudEvent."));
        return Ok(ControlFlow::Continue(()));
    };
    let line = if as_json { report::escaped(serde_json::to_string(&event)?) } else { report::printable(&line(&event)) };
    match writeln!(std::io::stdout(), "{line}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
        written => Ok(ControlFlow::Continue(written?)),
    }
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
