//! `--refresh=false`: which declarations are taken on trust, and which are looked at all the same.

use hashbrown::HashSet;

use stackfleet_schemas::{Address, Field, Name};

use super::{Decision, Decisions, Fate};
use crate::{
    ledger::Entry,
    model::{Resource, Term, Terms},
    plan::{records, view::View},
};

impl<'a> Decisions<'a> {
    /// Under `--refresh=false`: the ID of an object whose declaration, and all that it uses, are as last applied.
    pub(super) fn trusted(&self, view: &View<'a>, decision: &Decision<'a>) -> Option<&'a str> {
        let resource = decision.resource;
        let entry = decision.entry.filter(|_| !view.options.refreshes(&resource.address))?;
        let id = entry
            .id()
            .filter(|_| entry.address == resource.address && entry.digest == records::digest(self, resource))?;
        let same_secret = |(name, term): (&Name, &Term)| {
            term.known().is_some_and(|secret| {
                entry.fingerprints.get(name.as_str()) == Some(&view.key.fingerprint(id, name, secret))
            })
        };
        let stands = |(address, attribute): (&Address, &str)| match self.get(address) {
            Some(need) if need.resource.lookup.is_none() => match need.fate {
                Fate::Keep(object) => {
                    need.entry.and_then(Entry::id) == Some(&object.id)
                        && (attribute == "id" || need.differences().is_empty())
                }
                Fate::Create | Fate::Replace(_) => false,
                Fate::Undecided | Fate::Uses(_) | Fate::Listed | Fate::Postponed | Fate::Trusted(_) => true,
            },
            _ => true,
        };
        let compared =
            resource.fields.iter().filter(|(name, _)| resource.kind.field(name).is_some_and(Field::is_declarable));
        (resource.fields.iter().filter(|(_, term)| term.is_secret()).all(same_secret)
            && compared.flat_map(|(_, term)| term.attributes()).all(stands))
        .then_some(id)
    }

    /// The references of a resource that is not looked at, since others' order may still go by them.
    pub(super) fn references(&self, resource: &Resource) -> Terms {
        let id =
            |address: &Address, name: &str| Some(Term::Known(self.get(address)?.id().filter(|_| name == "id")?.into()));
        let references = resource.fields.iter().filter(|(_, term)| matches!(term, Term::Attribute(..)));
        references.filter_map(|(name, term)| Some((name.clone(), term.resolve(&id).ok()?))).collect()
    }

    /// Even under `--refresh=false`, an entry with `existing: true` is looked up if this plan may take its object away.
    pub(super) fn decide_endangered(&mut self, view: &View<'a>) {
        if !view.options.skip_refresh || view.options.as_is {
            return;
        }
        let departed = view.ledger.entries.values().filter(|entry| !self.claimed.contains(&entry.address));
        let changed =
            self.iter().filter(|each| matches!(each.fate, Fate::Replace(_)) || each.difference("name").is_some());
        let kinds: HashSet<_> =
            departed.map(|entry| entry.kind).chain(changed.map(|each| each.resource.kind)).collect();
        for position in 0..self.list.len() {
            let Resource { kind, lookup, .. } = self.list[position].resource;
            if lookup.as_ref().is_some_and(|lookup| lookup.declared) && kinds.contains(kind) {
                self.decide(view, position);
            }
        }
    }
}
