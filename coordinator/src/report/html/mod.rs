//! A report as one page that needs nothing else. It reads without its script, which only searches and filters.

mod diagram;
mod timeline;

use base64::{Engine, prelude::BASE64_STANDARD};
use itertools::Itertools;
use minijinja::{Environment, value::Serde};
use serde::Serialize;
use sha2::{Digest, Sha256};
use stackfleet_schemas::event::Action;

use self::{diagram::Drawing, timeline::Timeline};
use super::{
    account::{Account, Difference, Entry},
    by_kind::{ByKind, STATES},
    causes::Cause,
};

const SCRIPT: &str = include_str!("page.js");

#[derive(Serialize)]
struct Page<'a> {
    account: &'a Account,
    headline: String,
    omitted: usize,
    counts: Vec<Count>,
    kinds: ByKind<'a>,
    losses: Vec<&'a Entry>,
    blocked: Vec<&'a Entry>,
    causes: Vec<(String, Cause<'a>)>,
    projects: Vec<Project<'a>>,
    drawings: Vec<Drawing<'a>>,
    timeline: Option<Timeline<'a>>,
    outputs: Vec<(String, String)>,
    style: &'static str,
    script: &'static str,
    script_digest: String,
}

#[derive(Serialize)]
struct Count {
    state: &'static str,
    count: usize,
}

#[derive(Serialize)]
struct Project<'a> {
    name: Option<&'a str>,
    counts: Vec<Count>,
    losses: usize,
    /// Each change with its state and its fields.
    rows: Vec<(&'a Entry, &'a str, Vec<Difference>)>,
}

pub fn render(account: &Account) -> anyhow::Result<String> {
    let changes = || account.changes.iter();
    let projects = changes().into_group_map_by(|entry| entry.project.as_deref()).into_iter();
    let projects = projects.sorted_by_cached_key(|(name, entries)| (entries.iter().map(|it| urgency(it)).min(), *name));
    let page = Page {
        account,
        headline: account.headline.replacen(&format!("`{}`", account.stack), &account.stack, 1),
        omitted: account.omitted(),
        counts: counts(changes()),
        kinds: ByKind::new(changes().map(|entry| (entry.kind.as_str(), entry.state()))),
        losses: changes().filter(|entry| entry.data_loss.is_some()).collect(),
        blocked: changes().filter(|entry| !entry.blocked_by.is_empty() && entry.error.is_none()).collect(),
        causes: account.causes().into_iter().map(|cause| (cause.heading(), cause)).collect(),
        projects: projects.map(|(name, entries)| project(name, entries)).collect(),
        drawings: account.topology.shown.iter().map(Drawing::new).collect(),
        timeline: Timeline::new(account),
        outputs: account.outputs.iter().map(|(name, value)| (super::printable(name), value.to_string())).collect(),
        style: include_str!("page.css"),
        script: SCRIPT,
        script_digest: BASE64_STANDARD.encode(Sha256::digest(SCRIPT)),
    };
    // The name's ending turns escaping on.
    Ok(Environment::new().render_named_str("page.html", include_str!("page.html"), Serde(&page))? + "\n")
}

/// What loses data comes first, then what went wrong.
fn urgency(entry: &Entry) -> (bool, bool) {
    (entry.data_loss.is_none(), entry.error.is_none() && entry.blocked_by.is_empty())
}

fn counts<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<Count> {
    let counts = entries.map(Entry::state).counts();
    STATES.into_iter().filter_map(|state| Some(Count { state, count: *counts.get(state)? })).collect()
}

fn project<'a>(name: Option<&'a str>, mut entries: Vec<&'a Entry>) -> Project<'a> {
    entries.sort_by_key(|entry| urgency(entry));
    Project {
        name,
        counts: counts(entries.iter().copied()),
        losses: entries.iter().filter(|entry| entry.data_loss.is_some()).count(),
        rows: entries.into_iter().map(|entry| (entry, entry.state(), differences(entry))).collect(),
    }
}

fn differences(entry: &Entry) -> Vec<Difference> {
    let one_sided = |line: &String| {
        let (name, value) = line.split_once(": ").unwrap_or((line, ""));
        let value = Some(value.to_owned());
        let (before, after) = if entry.action == Action::Delete { (value, None) } else { (None, value) };
        Difference { name: name.to_owned(), before, after, replaces: false }
    };
    if entry.diff.is_empty() { entry.fields.iter().map(one_sided).collect() } else { entry.diff.clone() }
}
