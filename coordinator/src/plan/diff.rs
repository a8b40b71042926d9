//! What differs between a declaration and its object.

use stackfleet_schemas::{
    Field, Json, Object,
    field::{Fallback, Mode},
    types::Type,
};

use super::{
    decide::{Decision, callers},
    view::View,
};
use crate::{
    ledger::{Entry, fingerprint::Comparison},
    model::Term,
};

pub struct Difference {
    pub field: &'static Field,
    /// For a map, only the keys that change. Null returns to the default.
    pub after: Term,
}

/// The differences, and notes on fields that left the config and have no default to return to.
pub fn differences(view: &View<'_>, decision: &Decision<'_>, object: &Object) -> (Vec<Difference>, Vec<String>) {
    let resource = decision.resource;
    let (mut differences, mut notes) = (Vec::new(), Vec::new());
    let compared = resource.kind.fields.iter().filter(|field| matches!(field.mode, Mode::Updatable | Mode::CreateOnly));
    for field in compared.filter(|field| !resource.controls.ignore.contains(field.name)) {
        let declared = decision.terms.get(field.name).filter(|_| resource.fields.contains_key(field.name));
        let was_declared = decision.entry.is_some_and(|entry| entry.declared.contains(field.name));
        let wanted = match (declared, &field.ty, &field.default) {
            (Some(secret), ..) if field.secret => {
                differences.extend(
                    secret_changed(view, decision.entry, field, secret, object)
                        .then(|| Difference { field, after: secret.clone() }),
                );
                continue;
            }
            (None, ..) if !was_declared => continue,
            (declared, Type::Map(_), _) => with_dropped_keys(field, declared, decision.entry),
            (Some(term), ..) => term.clone(),
            (None, _, Fallback::Value(default)) => Term::Known(default.clone()),
            (None, _, Fallback::Service) => Term::Known(Json::Null),
            (None, _, fallback) => match callers(view, fallback) {
                Some(value) => Term::Known(value),
                None => {
                    notes.push(format!("`{}` left the config and has no default, so it is left as it is", field.name));
                    continue;
                }
            },
        };
        let after = match (wanted.known(), object.fields.get(field.name)) {
            (None, _) => Some(wanted),
            // What cannot be read back is unknown, not different.
            (Some(_), None) if field.mode == Mode::CreateOnly => None,
            (Some(value), observed) => field.difference(value, observed.unwrap_or(&Json::Null)).map(Term::Known),
        };
        differences.extend(after.map(|after| Difference { field, after }));
    }
    (differences, notes)
}

/// The declared map, with a null for each key that used to be in it.
fn with_dropped_keys(field: &Field, declared: Option<&Term>, entry: Option<&Entry>) -> Term {
    let former = entry.into_iter().flat_map(|entry| entry.declared_keys(field.name));
    let dropped = former.map(|key| (key.to_owned(), Term::Known(Json::Null)));
    match declared {
        None => Term::map(dropped),
        Some(Term::Known(Json::Object(now))) => {
            Term::map(dropped.chain(now.iter().map(|(key, value)| (key.clone(), Term::Known(value.clone())))))
        }
        Some(Term::Map(now)) => Term::map(dropped.chain(now.clone())),
        Some(unknown) => unknown.clone(),
    }
}

fn secret_changed(view: &View<'_>, entry: Option<&Entry>, field: &Field, secret: &Term, object: &Object) -> bool {
    // Adoption takes a secret on trust: sending a password revokes its user's tokens.
    let Some(entry) = entry else { return false };
    match (entry.fingerprints.get(field.name), secret.known()) {
        (_, None) => true,
        // The create that an intent stands for carried it; but it may have changed since, and sending it is harmless.
        (None, _) if entry.id().is_none() => field.mode == Mode::Updatable,
        (None, _) => true,
        (Some(recorded), Some(secret)) => match view.key.compare(recorded, &object.id, field.name, secret) {
            Comparison::Same => false,
            Comparison::Different => true,
            Comparison::OtherKey => field.mode == Mode::Updatable && !entry.adopted,
        },
    }
}
