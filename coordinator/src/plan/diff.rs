//! What differs between a declaration and its object.

use hashbrown::HashSet;

use itertools::Itertools;
use stackfleet_schemas::{
    Field, Json, Name, Object,
    field::{Compare, Fallback, Mode},
    items,
    types::Type,
};

use super::{
    decide::{Decision, callers},
    view::View,
};
use crate::{
    diagnostic::Diagnostic,
    ledger::{Entry, fingerprint},
    model::{Resource, Term},
};

#[derive(Default)]
pub struct Comparison {
    pub differences: Vec<Difference>,
    pub notes: Vec<String>,
    /// Elements that others added to a list, and that stay.
    pub strangers: Vec<(&'static Field, Json)>,
}

pub struct Difference {
    pub field: &'static Field,
    /// For a map, only the keys that change. Null returns to the default.
    pub after: Term,
    pub replaces: bool,
}

pub fn compare(view: &View<'_>, decision: &Decision<'_>, object: &Object) -> Result<Comparison, Diagnostic> {
    let resource = decision.resource;
    let mut comparison = Comparison::default();
    let compared = resource.kind.fields.iter().filter(|field| matches!(field.mode, Mode::Updatable | Mode::CreateOnly));
    for field in compared.filter(|field| !resource.controls.ignore.contains(field.name)) {
        let Some(wanted) = wanted(view, decision, field, &mut comparison.notes) else { continue };
        let after = match (field.compare, wanted.known(), object.fields.get(field.name)) {
            (Compare::Fingerprint | Compare::AsWritten, ..) => {
                has_changed(view, decision.entry, field, &wanted, object).then_some(wanted)
            }
            // What the cloud does not show is unknown, not different.
            (Compare::Members, _, None) => None,
            (Compare::Value, _, None) if field.mode == Mode::CreateOnly => None,
            (Compare::Members, _, Some(found)) => {
                members(view, decision, (field, wanted), (object, items(found)), &mut comparison)
            }
            (Compare::Value, None, _) => Some(wanted),
            (Compare::Value, Some(value), found) => {
                field.difference(value, found.unwrap_or(&Json::Null)).map(Term::Known)
            }
        };
        let now = object.get(field.name);
        if field.only_grows
            && after
                .as_ref()
                .and_then(Term::known)
                .and_then(Json::as_i64)
                .is_some_and(|after| Some(after) < now.as_i64())
        {
            return Err(
                resource.error(field.name, format!("`{}` is {now} in the cloud, and cannot shrink", field.name))
            );
        }
        match (after, field.waits_while.filter(|flag| *object.get(flag) == true)) {
            (None, _) => {}
            (Some(_), Some(flag)) => {
                comparison.notes.push(format!("`{}` waits while it is {}", field.name, flag.replace('_', " ")))
            }
            (Some(after), None) => {
                let replaces = field.is_replaced_by(after.known(), now);
                comparison.differences.push(Difference { field, after, replaces });
            }
        }
    }
    add_readiness(decision, object, &mut comparison);
    Ok(comparison)
}

/// The value that `field` should have, if the config has a say in it.
fn wanted(view: &View<'_>, decision: &Decision<'_>, field: &Field, notes: &mut Vec<String>) -> Option<Term> {
    let is_declared = decision.resource.fields.contains_key(field.name);
    let declared = decision.terms.get(field.name).filter(|_| is_declared);
    if declared.is_none() && (is_declared || !decision.entry.is_some_and(|entry| entry.declares(field.name))) {
        return None;
    }
    let wanted = match (declared, &field.ty, &field.default) {
        (declared, ..) if !matches!(field.compare, Compare::Value | Compare::Members) => declared.cloned(),
        (declared, Type::Map(_), _) => Some(with_dropped_keys(field, declared, decision.entry)),
        (Some(term), ..) => Some(term.clone()),
        (None, _, Fallback::Value(default)) => Some(Term::Known(default.clone())),
        (None, _, Fallback::Service) => Some(Term::Known(Json::Null)),
        (None, _, fallback) => callers(view, fallback).map(Term::Known),
    };
    if wanted.is_none() {
        notes.push(format!("`{}` left the config and has no default, so it is left as it is", field.name));
    }
    wanted
}

/// The declared map, with a null for each key that used to be in it.
fn with_dropped_keys(field: &Field, declared: Option<&Term>, entry: Option<&Entry>) -> Term {
    let former = entry.into_iter().flat_map(|entry| entry.declared_keys(field.name));
    let dropped = former.map(|key| (Name::from(key), Term::Known(Json::Null)));
    match declared {
        None => Term::map(dropped),
        Some(Term::Known(Json::Object(now))) => {
            Term::map(dropped.chain(now.iter().map(|(key, value)| (key.into(), Term::Known(value.clone())))))
        }
        Some(Term::Map(now)) => Term::map(dropped.chain(now.clone())),
        Some(unknown) => unknown.clone(),
    }
}

/// The whole list as it should be, if it is not: what is declared, then what others added.
fn members(
    view: &View<'_>,
    decision: &Decision<'_>,
    (field, wanted): (&'static Field, Term),
    (object, found): (&Object, &[Json]),
    comparison: &mut Comparison,
) -> Option<Term> {
    let declared = match wanted {
        Term::Known(list) => items(&list).iter().cloned().map(Term::Known).collect(),
        Term::List(terms) => terms,
        unknown => return Some(unknown),
    };
    let element = field.ty.element();
    let positions = |list: &[Json]| element.pair(list, found).into_iter().flatten().collect::<HashSet<_>>();
    let wanted = positions(&declared.iter().filter_map(Term::known).cloned().collect_vec());
    let former = decision.entry.and_then(|entry| entry.options.get(field.name));
    let ours = positions(former.map_or(&[], items));
    // On an object that we made, what it refers to when the list is first declared is the service's default.
    let is_first =
        matches!(element, Type::Reference(_)) && former.is_none() && decision.entry.is_some_and(|entry| !entry.adopted);
    let exact = field.mode == Mode::Updatable && (decision.resource.controls.exclusive || is_first);

    let mut kept = Vec::new();
    for (_, extra) in found.iter().enumerate().filter(|(at, _)| !wanted.contains(at) && !ours.contains(at)) {
        let ends = decision.resource.kind.targets(&object.fields).map(|target| target.id).chain([object.id.as_str()]);
        let linked =
            ends.cartesian_product(element.targets(extra)).any(|(end, (_, target))| view.is_linked(end, target));
        if !linked && !exact && field.mode == Mode::Updatable {
            comparison.strangers.push((field, extra.clone()));
        }
        kept.extend((linked || !exact).then(|| Term::Known(extra.clone())));
    }
    (wanted.len() != declared.len() || wanted.len() + kept.len() != found.len())
        .then(|| Term::list(declared.into_iter().chain(kept)))
}

/// Where the ledger keeps the digest of a field's text.
pub fn written_key(field: &Field) -> String {
    format!("{} as written", field.name)
}

pub fn is_rewritten(resource: &Resource, entry: Option<&Entry>, field: &Field) -> bool {
    let watched = field.compare == Compare::AsWritten && !resource.controls.ignore.contains(field.name);
    watched
        && entry.is_some_and(|entry| entry.fingerprints.get(&written_key(field)) != resource.written.get(field.name))
}

/// For a field that is not compared by its value in the cloud.
fn has_changed(view: &View<'_>, entry: Option<&Entry>, field: &Field, wanted: &Term, object: &Object) -> bool {
    let Some(value) = wanted.known() else { return entry.is_some() || field.digest_in.is_some() };
    if let Some(digest) = field.digest_in {
        return object.text(digest) != blake3::hash(value.as_str().unwrap_or_default().as_bytes()).to_hex().as_str();
    }
    // Adoption takes it on trust: sending a password revokes its user's tokens.
    let Some(entry) = entry else { return field.sent_on_adoption };
    let resendable = field.secret && field.mode == Mode::Updatable;
    match entry.fingerprints.get(field.name) {
        _ if object.fields.get(field.name).is_some_and(|found| field.satisfied_by(value, found)) => false,
        // A secret's fingerprint needs the ID. The intent's create carried it, but it may have changed since.
        None if entry.id().is_none() && field.secret => resendable,
        // Leaving a flag out is the same as sending false.
        None => *value != false,
        Some(recorded) if !view.key.made(recorded) => resendable && !entry.adopted,
        Some(recorded) => *recorded != fingerprint::of(view.key, &object.id, field, value),
    }
}

/// An object that has failed, or that we have not seen become ready, has not converged.
fn add_readiness(decision: &Decision<'_>, object: &Object, comparison: &mut Comparison) {
    let kind = decision.resource.kind;
    let failure = kind.failure(object);
    // Data that the service went on fetching after we left has not been checked.
    let unchecked = kind.fields.iter().any(Field::is_content) && decision.entry.is_some_and(|entry| !entry.adopted);
    let unfinished =
        (kind.is_pending(object) || unchecked) && decision.entry.is_none_or(|entry| entry.digest.is_empty());
    if let Some(field) = kind.field("status").filter(|_| failure.is_some() || unfinished) {
        let is_lost = |entry: &Entry| entry.stillborn || (!entry.adopted && kind.is_beyond_repair(object));
        let replaces = failure.is_some() && decision.entry.is_some_and(is_lost);
        comparison.differences.push(Difference { field, after: Term::Known("ready".into()), replaces });
        comparison.notes.extend(failure);
    }
}
