//! Step five: telling people and programs. Data goes to stdout, and all else to stderr.

mod account;
mod atlas;
mod by_kind;
mod causes;
mod critical_path;
mod document;
mod feed;
mod graph;
mod html;
mod json;
mod markdown;
mod progress;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod topology;

use std::{
    collections::{BTreeMap, HashMap},
    io::{ErrorKind, Write},
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

pub use atlas::Atlas;
pub use document::Document;
pub use feed::Feed;
pub use graph::{Graph, GraphFormat};
pub use progress::Progress;
use serde::Serialize;
use stackfleet_schemas::{
    Address, Json,
    event::{Action, Status},
};
pub use table::table;

pub use crate::terminal::printable;
use crate::{
    diagnostic::Rendered,
    model::{Term, Terms},
    plan::Plan,
    terminal::steers,
};

/// A plan, and what became of it if it was applied.
pub struct Outcome<'a> {
    stack: &'a str,
    plan: &'a Plan,
    run: Option<RunRecord>,
}

#[derive(Default)]
struct RunRecord {
    /// Each change's status, and its object's ID.
    results: BTreeMap<Address, (Status, Option<String>)>,
    spans: HashMap<Address, Span>,
    elapsed: Duration,
    outputs: Terms,
}

/// From a change's first task to its last result, measured from the run's start.
struct Span {
    start: Duration,
    end: Duration,
    /// How many changes had ended before it.
    rank: usize,
}

#[derive(Default, Serialize)]
struct Summary {
    create: usize,
    update: usize,
    replace: usize,
    delete: usize,
    adopt: usize,
    release: usize,
    unchanged: usize,
    failed: usize,
    skipped: usize,
}

impl<'a> Outcome<'a> {
    pub fn planned(stack: &'a str, plan: &'a Plan) -> Self {
        Self { stack, plan, run: None }
    }

    fn outputs(&self) -> stackfleet_schemas::Fields {
        shown_outputs(self.run.as_ref().map_or(&self.plan.outputs, |run| &run.outputs))
    }

    fn status(&self, address: &Address) -> Option<&Status> {
        self.run.as_ref()?.results.get(address).map(|(status, _)| status)
    }

    fn summary(&self) -> Summary {
        let mut summary = Summary { unchanged: self.plan.unchanged, ..Summary::default() };
        for (address, change) in &self.plan.changes {
            *match (self.status(address), change.action) {
                (Some(Status::Failed { .. } | Status::Unknown { .. }), _) => &mut summary.failed,
                (Some(Status::Skipped { .. }), _) => &mut summary.skipped,
                (_, Action::Create) => &mut summary.create,
                (_, Action::Update) => &mut summary.update,
                (_, Action::Replace) => &mut summary.replace,
                (_, Action::Delete) => &mut summary.delete,
                (_, Action::Adopt) => &mut summary.adopt,
                (_, Action::Release) => &mut summary.release,
                // The object is as it was, and is counted as unchanged.
                (_, Action::Move) => continue,
            } += 1;
        }
        summary
    }

    pub fn has_begun(&self) -> bool {
        self.run.as_ref().is_some_and(|run| !run.results.is_empty())
    }

    /// The changes that were made.
    pub fn done(&self) -> impl Iterator<Item = &Address> {
        self.plan.changes.keys().filter(|address| self.status(address) == Some(&Status::Done))
    }

    pub fn succeeded(&self) -> bool {
        self.done().count() == self.plan.changes.len()
    }

    pub fn publish(&self, as_json: bool) -> anyhow::Result<()> {
        print(&if as_json { json_text(&self.json()) } else { self.text() })
    }
}

pub fn json_text(value: &Json) -> String {
    escaped(format!("{value:#}\n"))
}

/// JSON with the same meaning, and none of the characters that JSON allows and a terminal obeys.
pub fn escaped(text: String) -> String {
    let is_raw = |c: char| c != '\n' && steers(c);
    if !text.contains(is_raw) {
        return text;
    }
    text.chars().map(|c| if is_raw(c) { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() }).collect()
}

/// The outputs as they may be shown.
pub fn shown_outputs(outputs: &Terms) -> stackfleet_schemas::Fields {
    let shown = |term: &Term| match term.known() {
        _ if term.is_secret() => "(secret)".into(),
        known => known.cloned().unwrap_or_else(|| Json::from("(known after apply)")),
    };
    outputs.iter().map(|(name, term)| (name.clone(), shown(term))).collect()
}

/// Writes to stdout, with colour only on a terminal. A reader that has gone away is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// A closed stderr must not end an apply.
fn to_stderr(line: &str) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

static NOTICES_ARE_LOGGED: AtomicBool = AtomicBool::new(false);

/// A daemon's stderr is a log, and must keep that log's format.
pub fn log_notices() {
    NOTICES_ARE_LOGGED.store(true, Ordering::Relaxed);
}

pub fn notice(text: &str) {
    if NOTICES_ARE_LOGGED.load(Ordering::Relaxed) {
        tracing::info!("{}", printable(text));
    } else {
        to_stderr(&printable(text));
    }
}

pub fn error(error: &anyhow::Error) {
    match error.downcast_ref::<Rendered>() {
        Some(diagnostics) => to_stderr(&diagnostics.to_string()),
        None => format!("{error:#}")
            .lines()
            .for_each(|line| to_stderr(&format!("{0}error{0:#}: {1}", text::RED.bold(), printable(line)))),
    }
}

/// At most `longest` characters, and a mark if there were more.
fn cut(text: &str, longest: usize) -> String {
    text.char_indices().nth(longest).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
