//! Plans and final reports for a terminal.

use anstyle::{AnsiColor, Style};
use itertools::Itertools;
use stackfleet_schemas::{
    Address,
    event::{Action, Status},
};

use super::{Outcome, RunRecord, account::Account, by_kind::ByKind, counted, cut, printable};
use crate::plan::{Change, FieldChange, Refusal, Shown};

pub const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();
const PLAIN: Style = Style::new();

/// Longer values are cut; `--json` has them whole.
const LONGEST_VALUE: usize = 400;
/// With more changes than this, a plan opens with a summary.
const LARGE_PLAN: usize = 20;

#[derive(Default)]
struct Page(String);

impl Page {
    fn line(&mut self, style: Style, text: impl AsRef<str>) {
        self.0 += &format!("{style}{}{style:#}\n", printable(text.as_ref()));
    }

    fn gap(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
    }
}

impl Outcome<'_> {
    pub fn text(&self) -> String {
        let mut page = Page::default();
        match &self.run {
            Some(run) if !self.plan.changes.is_empty() => self.results(&mut page, run),
            _ => self.changes(&mut page),
        }
        page.gap();
        if self.run.is_some() {
            self.outputs().iter().for_each(|(name, value)| page.line(PLAIN, format!("{name} = {value}")));
            page.gap();
        }
        page.line(PLAIN.bold(), self.headline());
        page.0
    }

    pub(super) fn headline(&self) -> String {
        let summary = self.summary();
        if self.plan.changes.is_empty() {
            return format!("No changes. `{}` has {} as declared.", self.stack, counted(summary.unchanged, "resource"));
        }
        let moved = self.plan.changes.values().filter(|change| change.action == Action::Move).count();
        let actions = [
            (summary.create, Action::Create),
            (summary.update, Action::Update),
            (summary.replace, Action::Replace),
            (summary.delete, Action::Delete),
            (summary.adopt, Action::Adopt),
            (summary.release, Action::Release),
            (moved, Action::Move),
        ];
        let words =
            |action: Action| if self.run.is_some() { action.words().1.to_owned() } else { format!("to {action}") };
        let others =
            [(summary.failed, "failed"), (summary.skipped, "skipped"), (summary.unchanged - moved, "unchanged")];
        let counts = actions
            .into_iter()
            .map(|(count, action)| (count, words(action)))
            .chain(others.map(|(count, word)| (count, word.to_owned())));
        let counts = counts.filter(|(count, _)| *count > 0).map(|(count, words)| format!("{count} {words}")).join(", ");
        match &self.run {
            None => format!("Plan for `{}`: {counts}.", self.stack),
            Some(run) if self.succeeded() => {
                format!("Applied `{}` in {:.1} s: {counts}.", self.stack, run.elapsed.as_secs_f64())
            }
            Some(run) => format!(
                "`{}` is incomplete after {:.1} s: {counts}. Run again to go on.",
                self.stack,
                run.elapsed.as_secs_f64()
            ),
        }
    }

    fn overview(&self, page: &mut Page) {
        let kinds = ByKind::new(self.plan.changes.values().map(|change| (change.kind.name, change.action.words().0)));
        let width = kinds.cells().map(|(kind, _)| kind.len()).max().unwrap_or_default();
        for (row, (kind, cells)) in kinds.cells().enumerate() {
            let line = format!("{kind:width$}{}", cells.iter().map(|cell| format!("{cell:>9}")).join(""));
            page.line(if row == 0 { PLAIN.bold() } else { PLAIN }, line.trim_end());
        }
        page.gap();
        self.losses(page);
        page.gap();
    }

    fn losses(&self, page: &mut Page) {
        let losses = self.plan.changes.iter().filter(|(_, change)| change.data_loss.is_some());
        let losses = losses.map(|(address, _)| address).collect_vec();
        if !losses.is_empty() {
            page.line(RED.bold(), format!("Data loss in {}: {}.", counted(losses.len(), "change"), some_of(&losses)));
        }
    }

    fn changes(&self, page: &mut Page) {
        let is_large = self.plan.changes.len() > LARGE_PLAN;
        if is_large {
            self.overview(page);
        }
        let held = self.plan.steps.iter().filter_map(|step| match &step.refusal {
            Some(Refusal::HeldFor(blocked)) => Some(step.owners.iter().map(move |owner| (owner, blocked))),
            _ => None,
        });
        let held: std::collections::HashMap<_, _> =
            held.flatten().filter(|(owner, blocked)| owner != blocked).collect();
        for (address, change) in &self.plan.changes {
            write_change(page, address, change);
            held.get(address)
                .into_iter()
                .for_each(|blocked| page.line(YELLOW, format!("      held back, because {blocked} is blocked")));
        }
        if !self.plan.drift.is_empty() {
            page.gap();
            page.line(YELLOW, "Drift: added by others, and removed only under `exclusive: true`.");
            self.plan.drift.iter().for_each(|drift| {
                page.line(PLAIN, format!("  ! {}: {} {}", drift.parent, drift.kind, drift.description))
            });
        }
        page.gap();
        self.plan.warnings.iter().for_each(|warning| page.line(YELLOW, format!("Warning: {warning}.")));
        let unsettled = "an earlier run's create may still be running; an apply waits for it first";
        let notes = self.plan.notes.iter().map(|(address, note)| (note.as_str(), address));
        let notes = notes.chain(self.plan.unsettled.iter().map(|address| (unsettled, address))).into_group_map();
        for (note, addresses) in notes.into_iter().sorted() {
            page.line(PLAIN, format!("Note: {}: {note}.", some_of(&addresses)));
        }
        // The opening has scrolled away by the time that the question is asked.
        if is_large {
            self.losses(page);
        }
    }

    /// Each cause once, with what it failed and what that made us skip.
    fn results(&self, page: &mut Page, run: &RunRecord) {
        if self.succeeded() {
            return;
        }
        let undone = self.plan.changes.iter().filter(|(address, _)| self.status(address) != Some(&Status::Done));
        let undone = self.json_with(undone.map(|(address, change)| self.change(address, change)).collect());
        for cause in Account::read(undone).iter().flat_map(Account::causes) {
            page.gap();
            page.line(RED.bold(), cause.heading());
            cause
                .error()
                .map(str::to_owned)
                .chain(cause.victims())
                .for_each(|line| page.line(PLAIN, format!("  {line}")));
        }
        let unstarted = run.results.values().filter(|(status, _)| *status == Status::Skipped { because: None }).count();
        if unstarted > 0 {
            page.gap();
            page.line(YELLOW, format!("Stopped before {} began.", counted(unstarted, "change")));
        }
    }
}

fn some_of(addresses: &[&Address]) -> String {
    match addresses.split_at_checked(3) {
        Some((named, rest)) if rest.len() > 1 => format!("{} and {} more", named.iter().join(", "), rest.len()),
        _ => addresses.iter().join(", "),
    }
}

pub(super) fn symbol(action: Action) -> (&'static str, Style) {
    match action {
        Action::Create => ("+", GREEN),
        Action::Update => ("~", YELLOW),
        Action::Replace => ("-/+", RED),
        Action::Delete => ("-", RED),
        Action::Adopt => ("<", CYAN),
        Action::Release => (">", CYAN),
        Action::Move => ("=", CYAN),
    }
}

fn write_change(page: &mut Page, address: &Address, change: &Change) {
    let (symbol, style) = symbol(change.action);
    let id = change.id.as_deref().unwrap_or_default();
    let remark = match change.action {
        Action::Adopt => format!("  (adopts the existing {} {id})", change.kind),
        Action::Release => format!("  (releases {id}, which stays in the cloud)"),
        Action::Replace => "  (replace)".to_owned(),
        Action::Create | Action::Update | Action::Delete | Action::Move => String::new(),
    };
    let moved = change.moved_from.as_ref().map(|former| format!("  (moved from {former})")).unwrap_or_default();
    page.line(style, format!("{symbol:>3} {address}{remark}{moved}"));
    change.fields.iter().for_each(|field| page.line(PLAIN, format!("      {}", field_line(field))));
    change.data_loss.iter().for_each(|why| page.line(RED.bold(), format!("      data loss: {why}")));
    change.blockers.iter().for_each(|blocker| page.line(RED.bold(), format!("      blocked by {blocker}")));
}

pub(super) fn shortened(shown: &Shown) -> String {
    cut(&shown.text, LONGEST_VALUE)
}

pub(super) fn field_line(field: &FieldChange) -> String {
    let values = field.before.iter().chain(&field.after).map(|side| shortened(side)).join(" -> ");
    format!("{}: {values}{}", field.name, if field.forces_replacement { "  (cannot change in place)" } else { "" })
}
