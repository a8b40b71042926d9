//! The drift that stands, and each change to it as an event, a metric and a log line.

use std::time::Duration;

use opentelemetry::KeyValue;
use stackfleet_agents::telemetry::{Announcer, counter, mark_failed, meter, seconds_gauge};
use stackfleet_schemas::{Address, Json, announcement::Topic, json, plain};

use super::findings::{Finding, Findings, State};
use crate::{ledger::unix_time, plan::Selection, report::printable};

const STATES: [State; 3] = [State::Drifted, State::Unapplied, State::Foreign];

pub struct DriftLog {
    announcer: Announcer,
    stack: String,
    standing: Findings,
}

impl DriftLog {
    pub fn new(announcer: Announcer, stack: &str, interval: Duration) -> Self {
        let log = Self { announcer, stack: stack.to_owned(), standing: Findings::new() };
        seconds_gauge("stackfleet.watch.interval", "Time between full checks")
            .record(interval.as_secs(), &[log.label()]);
        // So that there are series to alert on before the first of each.
        log.note_success(0);
        log.count_repairs(0);
        log
    }

    fn label(&self) -> KeyValue {
        KeyValue::new("stack", self.stack.clone())
    }

    fn announce(&self, what: &str, mut data: Json) {
        data["stack"] = self.stack.as_str().into();
        self.announcer.announce(Topic::Drift(&self.stack), what, data);
    }

    fn tell(&self, what: &str, address: &Address, finding: &Finding) {
        let mut data = json!(finding);
        data["address"] = address.to_string().into();
        let (state, held) = (data["state"].as_str(), data["held"].as_str());
        tracing::info!(address = %printable(&address.to_string()), kind = finding.kind, state, held, "drift {what}");
        self.announce(what, data);
    }

    /// `found` is all that there is within `checked`.
    pub fn checked(&mut self, checked: &Selection, found: Findings) {
        let gone = self.standing.extract_if(.., |address, _| checked.includes(address) && !found.contains_key(address));
        for (address, finding) in gone.collect::<Vec<_>>() {
            self.tell("cleared", &address, &finding);
        }
        for (address, finding) in found {
            if self.standing.get(&address) != Some(&finding) {
                self.tell("found", &address, &finding);
                self.standing.insert(address, finding);
            }
        }
        let is_whole = matches!(checked, Selection::All);
        if is_whole {
            self.note_success(unix_time());
        }
        self.count_pass("succeeded");
        let counts = self.measure();
        self.announce("checked", json!({"whole": is_whole, "standing": counts}));
    }

    pub fn mended(&mut self, address: &Address) {
        if let Some(finding) = self.standing.remove(address) {
            self.tell("mended", address, &finding);
        }
    }

    pub fn count_repairs(&self, repairs: u64) {
        counter("stackfleet.watch.repairs", "Passes that set out to mend drift").add(repairs, &[self.label()]);
    }

    /// Records how much drift stands, and returns that by state.
    pub fn measure(&self) -> Json {
        let gauge =
            meter().u64_gauge("stackfleet.drift").with_description("Resources that differ from the config").build();
        let measure = |state: State| {
            let (name, count) =
                (plain(&json!(state)), self.standing.values().filter(|each| each.state == state).count());
            gauge.record(count as u64, &[self.label(), KeyValue::new("state", name.clone())]);
            (name, count)
        };
        STATES.into_iter().map(measure).collect()
    }

    pub fn failed(&self, error: &anyhow::Error) {
        let error = anstream::adapter::strip_str(&format!("{error:#}")).to_string();
        tracing::error!(error, "the pass failed");
        mark_failed(&tracing::Span::current());
        self.count_pass("failed");
        // The rest may quote the config.
        self.announce("failed", json!({"error": error.lines().next()}));
    }

    fn count_pass(&self, outcome: &'static str) {
        counter("stackfleet.watch.checks", "Checks that succeeded, and passes that failed")
            .add(1, &[self.label(), KeyValue::new("outcome", outcome)]);
    }

    fn note_success(&self, time: u64) {
        seconds_gauge("stackfleet.watch.last_success", "When a full check last succeeded, since 1970")
            .record(time, &[self.label()]);
    }

    pub async fn close(self) {
        self.announcer.close().await;
    }
}
