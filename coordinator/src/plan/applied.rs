//! Telling drift from an edit: which changes only lead back to what the last apply left.

use hashbrown::HashSet;
use std::collections::BTreeMap;

use stackfleet_schemas::{Address, Name};

use super::{
    Change,
    decide::{Decision, Decisions, Fate},
    records,
    view::View,
};
use crate::model::Term;

pub fn mark_drift(view: &View<'_>, decisions: &Decisions<'_>, changes: &mut BTreeMap<Address, Change>) {
    if changes.is_empty() || view.ledger.entries.is_empty() {
        return;
    }
    let mut applied = HashSet::new();
    for decision in decisions.iter() {
        let stands = |(address, attribute): (&Address, &str)| {
            decisions.get(address).is_some_and(|need| is_reliable(view, need, attribute, applied.contains(address)))
        };
        let resource = decision.resource;
        if (resource.lookup.is_some() || is_as_recorded(view, decisions, decision))
            && resource.fields.values().flat_map(Term::attributes).all(stands)
        {
            applied.insert(&resource.address);
        }
    }
    for (address, change) in changes {
        // What is neither declared nor in the ledger was added by others, to the nearest declaration above it.
        let declaration = match decisions.get(address) {
            None if !view.ledger.entries.contains_key(address) => {
                let parts = address.parts();
                (1..parts.len()).rev().find_map(|length| decisions.get(&parts[..length].iter().cloned().collect()))
            }
            own => own,
        };
        // The ledger has no record of an entry with `existing: true`.
        let managed = declaration.map(|each| each.resource).filter(|resource| resource.lookup.is_none());
        change.drifted_from = managed.map(|each| &each.address).filter(|each| applied.contains(each)).cloned();
    }
}

/// Whether the declaration, with its secrets, is the one that its object last converged to.
fn is_as_recorded(view: &View<'_>, decisions: &Decisions<'_>, decision: &Decision<'_>) -> bool {
    let resource = decision.resource;
    let Some((entry, id)) = view.ledger.entries.get(&resource.address).and_then(|entry| Some((entry, entry.id()?)))
    else {
        return false;
    };
    let same_secret = |(name, term): (&Name, &Term)| {
        let is_unused = resource.controls.ignore.contains(name.as_str()) && matches!(decision.fate, Fate::Keep(_));
        let secret = decision.terms.get(name).unwrap_or(term).known();
        is_unused
            || secret.is_some_and(|secret| {
                entry.fingerprints.get(name.as_str()) == Some(&view.key.fingerprint(id, name, secret))
            })
    };
    entry.kind == resource.kind
        && entry.digest == records::digest(decisions, resource)
        && resource.fields.iter().filter(|(_, term)| term.is_secret()).all(same_secret)
}

/// Whether `need`'s attribute still means what it did at the last apply.
fn is_reliable(view: &View<'_>, need: &Decision<'_>, attribute: &str, is_applied: bool) -> bool {
    let recorded = view.ledger.entries.get(&need.resource.address).and_then(|entry| entry.id());
    match need.id().filter(|_| need.resource.lookup.is_none()) {
        // Someone else's object has taken its place.
        Some(id) if Some(id) != recorded => false,
        Some(_) => attribute == "id" || is_applied,
        None => is_applied,
    }
}
