//! Which changes lose data and so need consent, and which `protect` refuses outright.

use hashbrown::HashSet;
use std::collections::BTreeMap;

use stackfleet_schemas::{Address, Json, event::Action, kind::Nature};

use super::{
    Change,
    decide::{Decision, Decisions, Fate},
    removal::{Removal, Removals},
    view::View,
};
use crate::{diagnostic::Diagnostic, ledger::Entry, model::Term};

/// From this many entries on, deleting most of a stack needs consent.
const LARGE_STACK: usize = 20;

pub fn apply<'a>(
    view: &View<'a>,
    decisions: &Decisions<'a>,
    removals: &Removals<'_>,
    changes: &mut BTreeMap<Address, Change>,
) {
    let protected: HashSet<&Address> =
        view.desired.resources.iter().filter(|each| each.controls.protect).map(|each| &each.address).collect();
    let mut destroys = |address: &Address, entry: Option<&Entry>, loss: Option<String>| {
        let Some(change) = changes.get_mut(address) else { return };
        change.data_loss = loss;
        if protected.contains(address) || entry.is_some_and(|entry| entry.protect) {
            let span = decisions.get(address).and_then(|decision| decision.resource.span);
            let verb = if matches!(change.action, Action::Delete | Action::Replace) {
                change.action.words().0
            } else {
                "erase"
            };
            let error = Diagnostic::new(span, format!("`{address}` is protected, and this plan would {verb} it"));
            view.fail(error.help("to allow that, first apply the entry as it was, with `protect: false`"));
        }
    };
    for removal in &removals.list {
        destroys(&removal.address, removal.entry, loss_by(removal));
    }
    for old in removals.retiring.iter().filter(|old| !old.is_kept()) {
        destroys(
            old.shown_as(),
            Some(old.entry),
            Some(format!("the old {} is deleted once the new one is there", old.entry.kind)),
        );
    }
    for decision in decisions.managed().filter(|decision| matches!(decision.fate, Fate::Keep(_))) {
        if let Some(erased) = decision.differences().iter().find_map(|each| each.field.erases) {
            destroys(&decision.resource.address, decision.entry, Some(erased.to_owned()));
        }
    }

    for decision in decisions.managed().filter(|decision| matches!(decision.fate, Fate::Create)) {
        let Some((what, victim)) = erased_by_create(view, decisions, decision) else { continue };
        let Some(change) = changes.get_mut(&decision.resource.address) else { continue };
        change.data_loss = Some(what.to_owned());
        if let Some(victim) = victim.filter(|victim| protected.contains(victim)) {
            view.fail(decision.resource.error("", format!("`{victim}` is protected, and {what}")));
        }
    }

    let entries = &view.ledger.entries;
    let deleted = changes
        .iter()
        .filter(|(address, change)| change.action == Action::Delete && entries.contains_key(address))
        .count();
    if entries.len() >= LARGE_STACK && deleted * 2 > entries.len() && !view.options.destroy {
        let why = format!("this plan deletes {deleted} of the stack's {} resources", entries.len());
        for change in changes.values_mut().filter(|change| change.action == Action::Delete) {
            change.data_loss.get_or_insert_with(|| why.clone());
        }
    }
}

/// A new object has no data, but the hardware that it stands for has. With the entry that loses it, if that is another.
fn erased_by_create<'a>(
    view: &View<'a>,
    decisions: &Decisions<'a>,
    decision: &Decision<'a>,
) -> Option<(&'static str, Option<&'a Address>)> {
    let kind = decision.resource.kind;
    if let Some(field) = kind.fields.iter().find(|field| field.erases_new && decision.terms.contains_key(field.name)) {
        return Some((field.erases?, None));
    }
    let (reference, flag, what) = kind.overwrites?;
    let targets = decision.resource.fields.get(reference)?.attributes().into_iter().map(|(address, _)| address);
    let mut targets =
        targets.filter(|each| decisions.get(each).map(|each| each.resource.kind) == kind.target_of(reference));
    let is_ready = |target: &Address| {
        let flag = decisions.attribute(view, target, flag).ok().flatten();
        flag.as_ref().and_then(Term::known) == Some(&Json::Bool(true))
    };
    targets.find(|target| !is_ready(target)).map(|target| (what, Some(target)))
}

fn loss_by(Removal { kind, object, entry, casualties, .. }: &Removal<'_>) -> Option<String> {
    let stillborn = entry.is_some_and(|entry| entry.stillborn) && kind.failure(object).is_some();
    let never_filled = kind.is_pending(object) && kind.fields.iter().any(|field| field.is_content());
    match kind.nature {
        _ if stillborn || never_filled => None,
        Nature::Precious => Some(format!("the config cannot bring back what this {kind} holds")),
        _ if casualties.is_empty() => None,
        _ => Some(format!("it takes along what others added: {}", casualties.join("; "))),
    }
}
