//! Failures that have one cause, so that it is told once.

use std::{collections::HashMap, sync::LazyLock};

use itertools::Itertools;
use regex::Regex;
use stackfleet_schemas::Address;

use super::account::{Account, Entry};

static ID: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new("[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}").ok());

/// An error without what differs from one victim to the next: IDs, and the keys in its own address.
pub fn gist(address: &Address, error: &str) -> String {
    let error = ID.as_ref().map_or(error.into(), |id| id.replace_all(error, "*"));
    let keys = address.parts().iter().skip(1).map(ToString::to_string).collect_vec();
    let is_word = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.' | '@');
    let words = error.split(|c| !is_word(c)).map(|word| word.trim_end_matches('.'));
    words.map(|word| if keys.iter().any(|key| key == word) { "*" } else { word }).join(" ")
}

#[derive(serde::Serialize)]
pub struct Cause<'a> {
    /// The first one's error stands for all.
    pub failed: Vec<&'a Entry>,
    pub skipped: Vec<&'a Entry>,
}

impl Account {
    /// The widest first.
    pub fn causes(&self) -> Vec<Cause<'_>> {
        let (mut causes, mut by_gist, mut by_address) = (Vec::new(), HashMap::new(), HashMap::new());
        for (entry, error) in self.changes.iter().filter_map(|entry| Some((entry, entry.error.as_ref()?))) {
            let gist = gist(&entry.address.parse().unwrap_or_default(), error);
            let position = *by_gist.entry((&entry.status, gist)).or_insert(causes.len());
            if position == causes.len() {
                causes.push(Cause { failed: Vec::new(), skipped: Vec::new() });
            }
            causes[position].failed.push(entry);
            by_address.insert(&entry.address, position);
        }
        for entry in &self.changes {
            if let Some(position) = entry.because.as_ref().and_then(|because| by_address.get(because)) {
                causes[*position].skipped.push(entry);
            }
        }
        causes.sort_by_key(|cause| std::cmp::Reverse(cause.failed.len() + cause.skipped.len()));
        causes
    }
}

impl Cause<'_> {
    pub fn heading(&self) -> String {
        let first = self.failed[0];
        let verdict = match first.status.as_deref() {
            Some("unknown") => "Outcome unknown, until the next run looks",
            _ => "Failed",
        };
        let others = match self.failed.len() - 1 {
            0 => String::new(),
            count => format!(", and {count} more in the same way"),
        };
        format!("{verdict}: {} {}{others}", first.action, first.address)
    }

    pub fn error(&self) -> impl Iterator<Item = &str> {
        self.failed[0].error.iter().flat_map(|error| error.lines())
    }

    /// A line for each of the first few that it also failed, and that it made us skip.
    pub fn victims(&self) -> Vec<String> {
        const NAMED: usize = 5;
        let lines = |verb: &str, entries: &[&Entry]| {
            let named = if entries.len() > NAMED + 1 { NAMED } else { entries.len() };
            let rest = (entries.len() > named).then(|| format!("{verb} {} more", entries.len() - named));
            entries[..named].iter().map(|entry| format!("{verb} {}", entry.address)).chain(rest).collect_vec()
        };
        [lines("also", &self.failed[1..]), lines("skipped", &self.skipped)].concat()
    }
}
