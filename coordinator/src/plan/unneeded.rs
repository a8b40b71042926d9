//! The costly fields that a stack has no use for.

use stackfleet_schemas::{Field, KindRef, kinds, message::Unneeded};

use crate::{
    ledger::Ledger,
    model::{Desired, Resource, Term},
};

/// Those that no entry of their kind declares, did declare or is searched by, and that nothing refers to.
pub fn unneeded(desired: &Desired, ledger: &Ledger) -> Unneeded {
    let costly = kinds::all().iter().flat_map(|kind| kind.fields.iter().map(move |field| (kind, field)));
    let costly = costly.filter(|(_, field)| field.read_apart);
    let is_unneeded = |&(kind, field): &(KindRef, &Field)| {
        let mut resources = desired.resources.iter().filter(|resource| resource.kind == kind).peekable();
        let means_it = |name: &str| {
            name == field.name || kind.field(name).and_then(|other| other.first_of).is_some_and(|it| it.0 == field.name)
        };
        let is_used = resources.peek().is_some()
            && (resources.flat_map(names).any(means_it) || attributes(desired).any(means_it));
        !is_used && !ledger.entries.values().any(|entry| entry.kind == kind && entry.declares(field.name))
    };
    costly.filter(is_unneeded).map(|(kind, field)| (kind, field.name.to_owned())).collect()
}

fn names(resource: &Resource) -> impl Iterator<Item = &str> {
    let tests = resource.lookup.iter().flat_map(|lookup| &lookup.search).flat_map(|search| search.tests.values());
    resource.fields.keys().map(|name| name.as_str()).chain(tests.map(|(field, _)| field.as_str()))
}

/// Of any kind, which at worst costs a needless read.
fn attributes(desired: &Desired) -> impl Iterator<Item = &str> {
    let terms = desired.resources.iter().flat_map(|resource| resource.fields.values()).chain(desired.outputs.values());
    terms.flat_map(Term::attributes).map(|(_, name)| name)
}
