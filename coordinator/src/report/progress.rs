//! An apply as it happens: a live bar on a terminal, a line per change elsewhere.

use std::{
    collections::{BTreeMap, HashSet},
    io::IsTerminal,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use stackfleet_schemas::{
    Address,
    event::{Event, Status},
};

use super::{Outcome, RunRecord, Span, causes::gist, notice, printable};
use crate::{model::Terms, plan::Plan};

pub struct Progress<'a> {
    stack: &'a str,
    plan: &'a Plan,
    began: Instant,
    bar: Option<ProgressBar>,
    /// When each began.
    running: BTreeMap<Address, Duration>,
    /// The gists of the failures so far.
    told: HashSet<String>,
    record: RunRecord,
}

impl<'a> Progress<'a> {
    pub fn new(stack: &'a str, plan: &'a Plan) -> Self {
        let live = std::io::stderr().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        let bar = (live && !plan.steps.is_empty()).then(|| {
            let style = ProgressStyle::with_template("{bar:30.cyan/dim} {pos}/{len} {elapsed} {wide_msg}");
            let bar = ProgressBar::new(plan.changes.len() as u64)
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
            bar.enable_steady_tick(Duration::from_millis(200));
            bar
        });
        let (running, told, record) = Default::default();
        Self { stack, plan, began: Instant::now(), bar, running, told, record }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Started(address) => {
                self.running.entry(address).or_insert(self.began.elapsed());
            }
            Event::Notice(notice) => self.say(&notice),
            Event::Finished { address, id, status } => {
                let count = format!("[{}/{}]", self.record.results.len() + 1, self.plan.changes.len());
                match (&status, self.plan.changes.get(&address)) {
                    (Status::Done, Some(change)) if self.bar.is_none() => {
                        self.say(&format!("{count} {} {address}", change.action.words().1))
                    }
                    (Status::Failed { error } | Status::Unknown { error }, _)
                        if self.told.insert(gist(&address, error)) =>
                    {
                        self.say(&format!("{count} failed {address}: {}", error.lines().next().unwrap_or_default()))
                    }
                    _ => {}
                }
                if let Some(start) = self.running.remove(&address) {
                    let span = Span { start, end: self.began.elapsed(), rank: self.record.results.len() };
                    self.record.spans.insert(address.clone(), span);
                }
                self.record.results.insert(address, (status, id));
            }
        }
        if let Some(bar) = &self.bar {
            bar.set_position(self.record.results.len() as u64);
            bar.set_message(printable(&self.running.keys().take(4).join(", ")));
        }
    }

    fn say(&self, line: &str) {
        let write = || notice(line);
        self.bar.as_ref().map_or_else(write, |bar| bar.suspend(write));
    }

    pub fn finish(self, outputs: Terms) -> Outcome<'a> {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
        Outcome {
            stack: self.stack,
            plan: self.plan,
            run: Some(RunRecord { elapsed: self.began.elapsed(), outputs, ..self.record }),
        }
    }
}
