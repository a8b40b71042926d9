//! How many changes of each sort each kind has.

use itertools::Itertools;

/// The order in which counts are shown.
pub const STATES: [&str; 9] =
    ["create", "update", "replace", "delete", "adopt", "release", "move", "failed", "skipped"];

#[derive(serde::Serialize)]
pub struct ByKind<'a> {
    /// The states that occur.
    pub columns: Vec<&'static str>,
    /// Each kind with a count for each column, the most changed first.
    pub rows: Vec<(&'a str, Vec<usize>)>,
}

impl<'a> ByKind<'a> {
    /// Takes each change's kind and state.
    pub fn new(changes: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let counts = changes.counts();
        let columns = STATES.into_iter().filter(|state| counts.keys().any(|(_, it)| it == state)).collect_vec();
        let row =
            |kind| (kind, columns.iter().map(|state| counts.get(&(kind, *state)).copied().unwrap_or(0)).collect_vec());
        let rows = counts.keys().map(|(kind, _)| *kind).unique().map(row);
        let rows = rows.sorted_by_key(|(kind, counts)| (std::cmp::Reverse(counts.iter().sum::<usize>()), *kind));
        Self { rows: rows.collect(), columns }
    }

    /// The heading and each row as text, with nothing for a zero.
    pub fn cells(&self) -> impl Iterator<Item = (&str, Vec<String>)> {
        let cell = |count: &usize| if *count == 0 { String::new() } else { count.to_string() };
        let rows = self.rows.iter().map(move |(kind, counts)| (*kind, counts.iter().map(cell).collect()));
        std::iter::once(("kind", self.columns.iter().map(ToString::to_string).collect())).chain(rows)
    }
}
