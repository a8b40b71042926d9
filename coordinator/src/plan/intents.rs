//! Creates whose outcome no run has learned: which object each made, and what becomes of one that made none so far.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use stackfleet_schemas::{Address, KindRef, Object};

use super::{
    Halt,
    removal::Removals,
    view::{Handle, View},
};
use crate::{
    diagnostic::Diagnostic,
    ledger::{Entry, Intent, Ledger, Record},
    model::digest,
};

/// For this many seconds, each run looks for what an abandoned create may have made after all.
const LOOKOUT: u64 = 24 * 60 * 60;

/// Who else could lay claim to an intent's object.
pub struct Rivals<'a> {
    tied: HashSet<Handle<'a>>,
    /// Intents that nothing tells apart.
    alike: HashMap<(KindRef, &'a str, String), Vec<&'a Address>>,
}

fn likeness<'a>(entry: &'a Entry, intent: &Intent) -> (KindRef, &'a str, String) {
    (entry.kind, &entry.region, digest(&(&intent.identity, &intent.mark)))
}

impl<'a> Rivals<'a> {
    pub fn of(ledger: &'a Ledger) -> Self {
        let entries = || ledger.entries.values();
        Self {
            tied: entries().filter_map(|entry| Some((entry.kind, entry.region.as_str(), entry.id()?))).collect(),
            alike: entries()
                .filter_map(|entry| Some((likeness(entry, entry.intent()?), &entry.address)))
                .into_group_map(),
        }
    }
}

pub fn locate<'a>(view: &View<'a>, entry: &'a Entry, intent: &Intent) -> Result<Option<&'a Object>, Halt> {
    let (kind, region, rivals) = (entry.kind, entry.region.as_str(), view.rivals());
    let mut found = view.matching(kind, region, &intent.identity)?;
    found.retain(|object| {
        (intent.mark.is_none() || object.mark == intent.mark) && !rivals.tied.contains(&(kind, region, &object.id))
    });
    let alike = rivals.alike.get(&likeness(entry, intent)).map_or(&[][..], Vec::as_slice);
    if found.len() > alike.len() {
        let ids = found.iter().map(|object| &object.id).join(", ");
        let message =
            format!("an interrupted run was creating `{}`, and several objects could be it: {ids}", entry.address);
        return Err(Diagnostic::new(None, message).help("delete or rename all but one").into());
    }
    Ok(alike.iter().zip(found).find(|(address, _)| ***address == entry.address).map(|(_, object)| object))
}

/// Whether `entry` is of a create that has not shown up, and that no run has waited for.
pub fn is_unsettled<'a>(view: &View<'a>, entry: &'a Entry) -> bool {
    entry.intent().is_some()
        && entry.kind.api.is_some()
        && !entry.is_abandoned()
        && matches!(view.locate(entry), Ok(None))
}

pub fn unsettled<'a>(view: &View<'a>) -> impl Iterator<Item = &'a Entry> {
    view.ledger.entries.values().filter(|entry| is_unsettled(view, entry))
}

/// Frees the address. A mark stays on record under an address that nothing declares, so a late object is deleted.
pub fn abandon(entry: &Entry) -> impl Iterator<Item = Record> {
    let mark = entry.intent().and_then(|intent| intent.mark.as_deref());
    let aside =
        mark.map(|mark| Entry { address: entry.address.join(mark), stillborn: true, protect: false, ..entry.clone() });
    aside.map(Record::Put).into_iter().chain([Record::Remove(entry.address.clone())])
}

pub fn is_looked_out_for(view: &View<'_>, entry: &Entry) -> bool {
    entry.is_abandoned() && entry.intent().is_some_and(|intent| view.now.saturating_sub(intent.sent_at) < LOOKOUT)
}

pub fn notes(removals: &Removals<'_>) -> impl Iterator<Item = (Address, String)> {
    let late = removals.list.iter().filter(|removal| removal.entry.is_some_and(Entry::is_abandoned));
    late.map(|removal| {
        (removal.address.clone(), "a create that an earlier run gave up on made it after all".to_owned())
    })
}
