//! All that a document is made from. Past runs are stored as this, so it may gain keys but not lose any.

use std::collections::BTreeMap;

use anyhow::Context;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use stackfleet_schemas::{
    Address, Json,
    event::{Action, Status},
    json,
};

use super::{
    Atlas, Outcome,
    critical_path::critical_path,
    printable, text,
    topology::{Diagrams, Topology},
};
use crate::{
    ledger::{Ledger, history::PastRun},
    model::Desired,
    plan::{Change, FieldChange},
};

/// About as many changes as fit in a stored run.
const MOST_IN_HISTORY: usize = 10_000;

/// An account as it is read back, with all of its text safe to print. Earlier releases' lack some keys.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    pub stack: String,
    pub headline: String,
    pub summary: BTreeMap<String, usize>,
    pub changes: Vec<Entry>,
    pub warnings: Vec<String>,
    pub drift: Vec<Remark>,
    pub notes: Vec<Remark>,
    pub outputs: BTreeMap<String, Json>,
    pub critical_path: Vec<String>,
    pub topology: Diagrams,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub address: String,
    pub kind: String,
    pub action: Action,
    pub project: Option<String>,
    pub id: Option<String>,
    pub moved_from: Option<String>,
    /// A line for each field.
    #[serde(default)]
    pub fields: Vec<String>,
    /// The same taken apart, if some field has two values.
    #[serde(default)]
    pub diff: Vec<Difference>,
    pub data_loss: Option<String>,
    #[serde(default)]
    pub blocked_by: Vec<String>,
    pub status: Option<String>,
    pub error: Option<String>,
    pub because: Option<String>,
    /// Its start and its end, in milliseconds from the run's start.
    pub span_ms: Option<(u64, u64)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Difference {
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
    pub replaces: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Remark {
    pub address: String,
    #[serde(alias = "description", alias = "note")]
    pub text: String,
}

impl Outcome<'_> {
    pub fn account(&self, desired: &Desired, ledger: &Ledger) -> Json {
        self.account_of(self.plan.changes.iter(), &Atlas::of_plan(desired, ledger, self.plan))
    }

    /// What the history keeps. Of a run too large for it, only the changes that matter most are even described.
    pub fn past_run(
        &self,
        command: &str,
        started_at: u64,
        succeeded: bool,
        desired: &Desired,
        ledger: &Ledger,
    ) -> PastRun {
        let omitted = self.plan.changes.len().saturating_sub(MOST_IN_HISTORY);
        let account = if omitted == 0 {
            self.account(desired, ledger)
        } else {
            let worst_first = self.plan.changes.iter().sorted_by_cached_key(|(address, change)| {
                let state = self.state(address);
                (state != Some("failed"), change.data_loss.is_none(), state != Some("skipped"))
            });
            self.account_of(worst_first.take(MOST_IN_HISTORY).sorted_by_key(|(address, _)| *address), &Atlas::default())
        };
        let mut run = PastRun::new(command, started_at, succeeded, account);
        run.omitted = omitted;
        run
    }

    fn account_of<'c>(&self, changes: impl Iterator<Item = (&'c Address, &'c Change)>, atlas: &Atlas<'_>) -> Json {
        let describe = |(address, change): (&Address, &Change)| {
            let mut document = self.change(address, change);
            document["symbol"] = json!(text::symbol(change.action).0);
            document["fields"] = change.fields.iter().map(text::field_line).collect::<Json>();
            document["project"] = json!(atlas.project_at(address));
            if change.fields.iter().any(|field| field.before.is_some() && field.after.is_some()) {
                document["diff"] = change.fields.iter().map(|field| json!(Difference::of(field))).collect();
            }
            if let Some(span) = self.run.as_ref().and_then(|run| run.spans.get(address)) {
                document["span_ms"] = json!([span.start, span.end].map(|time| time.as_millis() as u64));
            }
            document
        };
        let mut account = self.json_with(changes.map(describe).collect());
        account["headline"] = self.headline().into();
        if let Some(run) = &self.run {
            account["critical_path"] = critical_path(self.plan, run).iter().map(ToString::to_string).collect();
        }
        account["topology"] = json!(Topology::new(atlas).diagrams(atlas, |address| self.state(address)));
        account
    }

    fn state(&self, address: &Address) -> Option<&'static str> {
        Some(match self.status(address) {
            Some(Status::Failed { .. } | Status::Unknown { .. }) => "failed",
            Some(Status::Skipped { .. }) => "skipped",
            Some(Status::Done) | None => self.plan.changes.get(address)?.action.words().0,
        })
    }
}

impl Difference {
    fn of(field: &FieldChange) -> Self {
        let [before, after] = [&field.before, &field.after].map(|side| side.as_deref().map(text::shortened));
        Self { name: field.name.to_owned(), before, after, replaces: field.forces_replacement }
    }
}

impl Account {
    pub fn read(mut stored: Json) -> anyhow::Result<Self> {
        make_printable(&mut stored);
        serde_json::from_value(stored).context("the run's report cannot be read")
    }

    /// How many changes the history left out, to make the run fit.
    pub fn omitted(&self) -> usize {
        let counts = self.summary.iter().filter(|(name, _)| *name != "unchanged");
        let counted = counts.fold(0, |sum: usize, (_, count)| sum.saturating_add(*count));
        counted.saturating_sub(self.changes.iter().filter(|entry| entry.action != Action::Move).count())
    }
}

fn make_printable(value: &mut Json) {
    match value {
        Json::String(text) => *text = printable(text),
        Json::Array(elements) => elements.iter_mut().for_each(make_printable),
        Json::Object(entries) => entries.iter_mut().for_each(|(key, value)| match value {
            Json::String(text) if key == "error" => *text = itertools::join(text.lines().map(printable), "\n"),
            value => make_printable(value),
        }),
        _ => {}
    }
}

impl Entry {
    /// `failed` or `skipped` if it was not done, and else its action.
    pub fn state(&self) -> &str {
        match self.status.as_deref() {
            Some("failed" | "unknown") => "failed",
            Some("skipped") => "skipped",
            _ => self.action.words().0,
        }
    }

    pub fn title(&self) -> String {
        let status = self.status.as_ref().map(|status| format!(", {status}")).unwrap_or_default();
        let moved = self.moved_from.as_ref().map(|former| format!(", from {former}")).unwrap_or_default();
        format!("{} {} ({}{moved}{status})", text::symbol(self.action).0, self.address, self.action)
    }

    /// What an operator must not overlook, other than a failure.
    pub fn alerts(&self) -> impl Iterator<Item = String> {
        let loss = self.data_loss.iter().map(|why| format!("data loss: {why}"));
        loss.chain(self.blocked_by.iter().map(|blocker| format!("blocked by {blocker}")))
    }
}
