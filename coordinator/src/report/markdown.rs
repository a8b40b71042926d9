//! A report that fits in a merge request's comment. Names appear only as code, so that they stay text.

use itertools::Itertools;
use stackfleet_schemas::event::Action;

use super::{
    account::{Account, Entry, Remark},
    by_kind::ByKind,
    counted, printable,
};

/// In bytes. GitHub takes 65,536 characters, and a pipeline may want to add a few lines.
const LARGEST: usize = 64_000;
/// For a section's heading, its fence, and its count of what was cut.
const FRAME: usize = 300;
const LONGEST_LINE: usize = 1000;
const MOST_ERROR_LINES: usize = 20;
/// A longer list of changes starts folded.
const OPEN_CHANGES: usize = 25;

struct Section {
    title: &'static str,
    items: Vec<Item>,
}

struct Item {
    brief: String,
    detail: String,
    shown: Shown,
    /// Lower ones are the last of their section to be cut.
    rank: u8,
}

#[derive(Clone, Copy, PartialEq)]
enum Shown {
    Not,
    Brief,
    Whole,
}

pub fn render(account: &Account) -> String {
    let is_alarming = |entry: &&Entry| entry.alerts().next().is_some();
    let (alarming, ordinary): (Vec<_>, Vec<_>) = account.changes.iter().partition(is_alarming);
    let (losses, blocked): (Vec<_>, Vec<_>) = alarming.into_iter().partition(|entry| entry.data_loss.is_some());
    let remark = |each: &Remark| Item::new([format!("# {}: {}", each.address, each.text)], []);
    let failure = |cause: super::causes::Cause<'_>| {
        let error = cause.error().take(MOST_ERROR_LINES).map(|line| format!("!   {line}"));
        let victims = cause.victims().into_iter().map(|line| format!("#   {line}"));
        Item::new(std::iter::once(format!("- {}", cause.heading())).chain(error), victims)
    };
    let output = |(name, value)| Item::new([format!("# {name} = {value}")], []);

    let mut urgent = [
        Section::new("Data loss", losses.into_iter().map(Item::of_change)),
        Section::new("Failures", account.causes().into_iter().map(failure)),
        Section::new("Blocked", blocked.into_iter().map(Item::of_change)),
        Section::new("Warnings", account.warnings.iter().map(|warning| Item::new([format!("! {warning}")], []))),
    ];
    let title = if ordinary.len() == account.changes.len() { "Changes" } else { "Other changes" };
    let mut others = [
        Section::new(title, ordinary.into_iter().map(Item::of_change)),
        Section::new("Drift", account.drift.iter().map(remark)),
        Section::new("Notes", account.notes.iter().map(remark)),
        Section::new("Outputs", account.outputs.iter().map(output)),
    ];

    let (headline, table) = (headline(account), table(account));
    let mut room = LARGEST.saturating_sub(headline.len() + table.len() + FRAME * (urgent.len() + others.len()));
    if fill(&mut urgent, Shown::Brief, &mut room) {
        // Fields of what is at stake come before the names of the rest, but may not crowd all of those out.
        let reserve = room / 2;
        room -= reserve;
        fill(&mut urgent, Shown::Whole, &mut room);
        room += reserve;
        if fill(&mut others, Shown::Brief, &mut room) {
            fill(&mut urgent, Shown::Whole, &mut room);
            fill(&mut others, Shown::Whole, &mut room);
        }
    }
    let urgent = urgent.iter().map(|section| section.render(false));
    let others = others.iter().map(|section| section.render(section.items.len() > OPEN_CHANGES));
    [headline].into_iter().chain(urgent).chain([table]).chain(others).filter(|part| !part.is_empty()).join("\n")
}

/// Shows more of each item, taking the sections in turn so that none starves another. Returns whether all fitted.
fn fill(sections: &mut [Section], wanted: Shown, room: &mut usize) -> bool {
    let ranked = sections.iter_mut().flat_map(|it| it.items.iter_mut().sorted_by_key(|item| item.rank).enumerate());
    for (_, item) in ranked.filter(|(_, item)| item.shown != Shown::Whole).sorted_by_key(|(turn, _)| *turn) {
        let cost = if wanted == Shown::Brief { item.brief.len() } else { item.detail.len() };
        let Some(left) = room.checked_sub(cost) else { return false };
        *room = left;
        item.shown = if item.detail.is_empty() { Shown::Whole } else { wanted };
    }
    true
}

fn headline(account: &Account) -> String {
    let ticks = "`".repeat(account.stack.matches('`').count() + 1);
    let name =
        if ticks.len() > 1 { format!("{ticks} {} {ticks}", account.stack) } else { format!("`{}`", account.stack) };
    let omitted = match account.omitted() {
        0 => String::new(),
        count => format!("\nThe run was too large to keep whole, and lacks {}.\n", counted(count, "change")),
    };
    format!("### {}\n{omitted}", account.headline.replacen(&format!("`{}`", account.stack), &name, 1))
}

fn table(account: &Account) -> String {
    let kinds = ByKind::new(account.changes.iter().map(|entry| (entry.kind.as_str(), entry.state())));
    let mut lines = kinds.cells().map(|(kind, cells)| format!("| {kind} | {} |\n", cells.join(" | "))).collect_vec();
    lines.insert(1, format!("|---|{}\n", "--:|".repeat(kinds.columns.len())));
    if account.changes.len() > 1 { lines.concat() } else { String::new() }
}

impl Item {
    /// No line starts with a name or holds a line break, so none can close the fence.
    fn new(brief: impl IntoIterator<Item = String>, detail: impl IntoIterator<Item = String>) -> Self {
        let line = |line: String| super::cut(&printable(&line), LONGEST_LINE) + "\n";
        let (brief, detail) = (brief.into_iter().map(line).collect(), detail.into_iter().map(line).collect());
        Self { brief, detail, shown: Shown::Not, rank: 0 }
    }

    fn of_change(entry: &Entry) -> Self {
        let alerts = entry.alerts().map(|alert| format!("!   {alert}"));
        let fields = entry.fields.iter().map(|field| format!("    {field}"));
        let rank = match entry.action {
            _ if entry.error.is_some() => 0,
            Action::Delete | Action::Replace => 1,
            Action::Update => 2,
            Action::Create | Action::Adopt | Action::Release | Action::Move => 3,
        };
        Self { rank, ..Self::new([entry.title()], alerts.chain(fields)) }
    }
}

impl Section {
    fn new(title: &'static str, items: impl Iterator<Item = Item>) -> Self {
        Self { title, items: items.collect() }
    }

    fn render(&self, folded: bool) -> String {
        let text = |item: &Item| match item.shown {
            Shown::Not => String::new(),
            Shown::Brief => item.brief.clone(),
            Shown::Whole => format!("{}{}", item.brief, item.detail),
        };
        let (title, lines) = (format!("{} ({})", self.title, self.items.len()), self.items.iter().map(text).join(""));
        let count = |shown| Some(self.items.iter().filter(|item| item.shown == shown).count()).filter(|it| *it > 0);
        let cuts = [
            count(Shown::Not).map(|count| format!("{count} of these {}", self.items.len())),
            count(Shown::Brief).map(|count| format!("the details of {count}")),
        ];
        let cuts = match cuts.into_iter().flatten().join(", and ") {
            none if none.is_empty() => none,
            cuts => format!("\n_Cut to fit a comment: {cuts}. An HTML report has them all._\n"),
        };
        match (self.items.is_empty(), lines.is_empty(), folded) {
            (true, ..) => String::new(),
            (_, true, _) => format!("#### {title}\n{cuts}"),
            (_, _, true) => format!("<details><summary>{title}</summary>\n\n```diff\n{lines}```\n\n</details>\n{cuts}"),
            (_, _, false) => format!("#### {title}\n\n```diff\n{lines}```\n{cuts}"),
        }
    }
}
