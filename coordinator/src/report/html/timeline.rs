//! A run's changes as bars, in a lane for each agent.

use itertools::Itertools;
use serde::Serialize;
use stackfleet_schemas::{Agent, kinds};

use crate::report::account::{Account, Entry};

/// The page's width, in the units of a bar's place. Like changes that cover the same units share a bar.
const UNITS: u64 = 1000;
/// In pixels. Where more ran at once than fit, the rows get thinner.
const TALLEST_LANE: f64 = 180.0;
const TALLEST_ROW: f64 = 14.0;

#[derive(Serialize)]
pub struct Timeline<'a> {
    /// The labels at each fifth of the axis.
    ticks: Vec<String>,
    lanes: Vec<Lane<'a>>,
    /// Each change, with when it began and how long it took.
    path: Vec<(&'a Entry, String, String)>,
}

#[derive(Serialize)]
struct Lane<'a> {
    agent: &'static str,
    changes: usize,
    rows: usize,
    height: f64,
    bars: Vec<Bar<'a>>,
}

#[derive(Serialize)]
struct Bar<'a> {
    x: u64,
    width: u64,
    row: usize,
    state: &'a str,
    critical: bool,
    title: String,
}

type Timed<'a> = (&'a Entry, u64, u64);

impl<'a> Timeline<'a> {
    /// A plan has none, nor has a run that an earlier release stored.
    pub fn new(account: &'a Account) -> Option<Self> {
        let timed = |entry: &'a Entry| entry.span_ms.map(|(start, end)| (entry, start.min(end), end));
        let timed = account.changes.iter().filter_map(timed).collect_vec();
        let length = timed.iter().map(|(.., end)| *end).max()?.max(1);
        let find = |address: &String| timed.iter().find(|(entry, ..)| entry.address == *address).copied();
        let path = account.critical_path.iter().filter_map(find);

        let agent =
            |(entry, ..): &Timed<'_>| kinds::named(&entry.kind).and_then(|kind| kind.api).map(|api| api.agent());
        let lanes =
            timed.iter().copied().into_group_map_by(agent).into_iter().sorted_by_key(|(it, _)| (it.is_none(), *it));
        Some(Self {
            ticks: (0..=5).map(|fifth| seconds(length / 5 * fifth)).collect(),
            lanes: lanes.map(|(agent, timed)| Lane::new(agent, &timed, length, &account.critical_path)).collect(),
            path: path.map(|(entry, start, end)| (entry, seconds(start), seconds(end - start))).collect(),
        })
    }
}

impl<'a> Lane<'a> {
    fn new(agent: Option<Agent>, timed: &[Timed<'a>], length: u64, path: &[String]) -> Self {
        let unit = |time: u64| (time.saturating_mul(UNITS) / length).min(UNITS - 2);
        let alike = timed.iter().into_group_map_by(|(entry, start, end)| {
            (unit(*start), !path.contains(&entry.address), unit(*end), &entry.kind, entry.state())
        });
        // Where each row is free from.
        let mut rows: Vec<u64> = Vec::new();
        let mut bars = Vec::new();
        for ((x, is_slack, end, _, state), group) in alike.into_iter().sorted_by_key(|(key, _)| *key) {
            let width = (end - x).max(2);
            let row = rows.iter().position(|free| *free <= x).unwrap_or(rows.len());
            rows.resize(rows.len().max(row + 1), 0);
            rows[row] = x + width;
            let (first, start, end) = group[0];
            let others = if group.len() > 1 { format!(" and {} more", group.len() - 1) } else { String::new() };
            let title = format!("{} {}{others}: {}", first.action, first.address, seconds(end - start));
            bars.push(Bar { x, width, row, state, critical: !is_slack, title });
        }
        // Drawn last, the critical path lies on top.
        bars.sort_by_key(|bar| bar.critical);
        let height = TALLEST_LANE.min(rows.len() as f64 * TALLEST_ROW);
        Self { agent: agent.map_or("coordinator", Agent::name), changes: timed.len(), rows: rows.len(), height, bars }
    }
}

fn seconds(milliseconds: u64) -> String {
    let decimals = if milliseconds < 10_000 { 2 } else { 1 };
    format!("{:.decimals$} s", milliseconds as f64 / 1000.0)
}
