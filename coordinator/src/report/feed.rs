//! A run as monitoring sees it: the events that drive the progress display, published and counted.

use std::time::Instant;

use opentelemetry::KeyValue;
use stackfleet_agents::telemetry::{Announcer, durations, mark_failed, seconds_gauge};
use stackfleet_schemas::{
    Json,
    announcement::Topic,
    event::{Event, Status},
    json,
};

use super::Outcome;
use crate::{ledger::unix_time, link::Hands, plan::Plan};

pub struct Feed<'a> {
    announcer: Announcer,
    stack: &'a str,
    plan: &'a Plan,
    command: &'static str,
    /// The epoch of the run's lease.
    run: u64,
    began: Instant,
}

impl<'a> Feed<'a> {
    pub fn start(hands: &Hands, stack: &'a str, plan: &'a Plan, command: &'static str, run: u64) -> Self {
        let feed =
            Self { announcer: Announcer::new(hands.agents.nats()), stack, plan, command, run, began: Instant::now() };
        let place = &hands.cloud.place;
        let summary = Outcome::planned(stack, plan).summary();
        let data = json!({"command": command, "cloud": place.cloud, "region": place.region, "summary": summary});
        feed.announce(Topic::Run(stack), "started", data);
        feed
    }

    fn announce(&self, topic: Topic<'_>, what: &str, mut data: Json) {
        data["stack"] = self.stack.into();
        data["run"] = self.run.into();
        self.announcer.announce(topic, what, data);
    }

    pub fn tell(&self, event: &Event) {
        if self.announcer.is_silent() {
            return;
        }
        let (what, address, mut data) = match event {
            Event::Notice(text) => return self.announce(Topic::Run(self.stack), "notice", json!({"text": text})),
            Event::Started(address) => ("started", address, json!({})),
            Event::Finished { address, id, status } => {
                let mut data = json!(status);
                data["id"] = json!(id);
                let what = match status {
                    Status::Done => "done",
                    Status::Failed { .. } => "failed",
                    Status::Unknown { .. } => "unknown",
                    Status::Skipped { .. } => "skipped",
                };
                (what, address, data)
            }
        };
        let change = self.plan.changes.get(address);
        data["address"] = address.to_string().into();
        data["kind"] = json!(change.map(|change| change.kind));
        data["action"] = json!(change.map(|change| change.action));
        self.announce(Topic::Resource(self.stack), what, data);
    }

    /// `error` is what ended the run early.
    pub async fn finish(self, outcome: &Outcome<'_>, error: Option<&anyhow::Error>) {
        let succeeded = error.is_none() && outcome.succeeded();
        let (what, seconds) = (if succeeded { "succeeded" } else { "failed" }, self.began.elapsed().as_secs_f64());
        let error = error.map(|error| format!("{error:#}"));
        let data = json!({"command": self.command, "summary": outcome.summary(), "seconds": seconds, "error": error});
        self.announce(Topic::Run(self.stack), what, data);

        let labels = [KeyValue::new("stack", self.stack.to_owned()), KeyValue::new("command", self.command)];
        durations("stackfleet.run.duration", "Time of a run, from its approval")
            .record(seconds, &[&labels[..], &[KeyValue::new("outcome", what)]].concat());
        if succeeded {
            seconds_gauge("stackfleet.run.last_success", "When a run last succeeded, since 1970")
                .record(unix_time(), &labels);
        } else {
            mark_failed(&tracing::Span::current());
        }
        self.announcer.close().await;
    }
}
