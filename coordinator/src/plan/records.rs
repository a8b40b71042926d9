//! What the ledger should say.

use std::collections::BTreeMap;

use itertools::Itertools;
use stackfleet_schemas::{
    Address, Field, Json, Name,
    field::{Compare, Mode},
    items,
    types::Type,
};

use super::{
    decide::{Decision, Decisions, Fate},
    diff::written_key,
    intents,
    needs::Needs,
    removal::Removals,
    view::View,
};
use crate::{
    ledger::{Entry, Record, Tie, fingerprint},
    model::{self, Resource, Term},
};

/// Secrets stay out of it: the ledger may be public, and a plain hash can be guessed against.
pub fn digest(decisions: &Decisions<'_>, resource: &Resource) -> String {
    let fields = resource.fields.iter().map(|(name, term)| (name, Some(term).filter(|term| !term.is_secret())));
    // An entry with `existing: true` keeps its address when it comes to mean another object.
    let lookup = |need: &Address| Some(decisions.get(need)?.resource).filter(|need| need.lookup.is_some());
    let mut existing = resource.needs().filter_map(lookup).collect_vec();
    let mut position = 0;
    while let Some(&each) = existing.get(position) {
        for further in each.fields.values().flat_map(Term::attributes).filter_map(|(need, _)| lookup(need)) {
            if existing.iter().all(|known| known.address != further.address) {
                existing.push(further);
            }
        }
        position += 1;
    }
    let searches = existing.iter().filter_map(|each| each.lookup.as_ref()?.search.as_ref()).collect_vec();
    let declared = (fields.collect_vec(), &resource.controls, existing.iter().map(|each| &each.fields).collect_vec());
    // Left out when there are none, so that the digests in older ledgers still hold.
    if searches.is_empty() { model::digest(&declared) } else { model::digest(&(declared, searches)) }
}

/// What entries are made from.
pub struct Recorder<'p, 'a> {
    pub view: &'p View<'a>,
    pub decisions: &'p Decisions<'a>,
    pub needs: &'p Needs<'a>,
}

impl<'a> Recorder<'_, 'a> {
    /// The entry for `decision` once it has converged. What is known only then is the executor's to add.
    pub fn converged(&self, decision: &Decision<'_>) -> Entry {
        let resource = decision.resource;
        let kept = if let Fate::Keep(object) = decision.fate { Some(object) } else { None };
        let given = || resource.kind.fields.iter().filter(|field| resource.fields.contains_key(field.name));
        // A required field can never leave the config.
        let tracked =
            given().filter(|field| matches!(field.mode, Mode::Updatable | Mode::CreateOnly) && !field.required);
        let remembered = given().filter(|field| field.mode == Mode::Option || field.compare == Compare::Members);
        Entry {
            address: resource.address.clone(),
            kind: resource.kind,
            cloud_id: self.view.cloud.caller.cloud_id.clone(),
            region: decision.region.into(),
            tie: Tie::Id(kept.map(|object| object.id.clone()).unwrap_or_default()),
            adopted: kept.is_some()
                && resource.controls.import.is_none()
                && decision.entry.is_none_or(|entry| entry.adopted),
            within: kept
                .zip(resource.kind.listed_by)
                .and_then(|(object, parent)| object.get(parent).as_str().map(str::to_owned)),
            needs: self.needs.get(&resource.address).cloned().unwrap_or_default(),
            declared: tracked.flat_map(|field| names_of(field, decision.terms.get(field.name))).sorted().collect(),
            options: remembered
                .filter_map(|field| Some((field.name.to_owned(), decision.terms.get(field.name)?.known()?.clone())))
                .collect(),
            // Also of fields that have left the config, so that putting one back as it was changes nothing.
            fingerprints: resource
                .kind
                .fields
                .iter()
                .flat_map(|field| self.fingerprints(decision, field))
                .flatten()
                .collect(),
            protect: resource.controls.protect,
            stillborn: false,
            retiring: false,
            digest: digest(self.decisions, resource).into(),
        }
    }

    fn fingerprints(&self, decision: &Decision<'_>, field: &Field) -> [Option<(String, String)>; 2] {
        let resource = decision.resource;
        let ignored = resource.controls.ignore.contains(field.name);
        let recorded =
            |key: &str| decision.entry?.fingerprints.get(key).filter(|each| self.view.key.made(each)).cloned();
        let of_value = match (field.compare, decision.fate, decision.terms.get(field.name).and_then(Term::known)) {
            (Compare::Value | Compare::Members, ..) | (_, Fate::Create | Fate::Replace(_), _) => None,
            (_, Fate::Keep(object), Some(value)) if !ignored && decision.difference(field.name).is_none() => {
                Some(fingerprint::of(self.view.key, &object.id, field, value))
            }
            _ => recorded(field.name),
        };
        let of_text = match (field.compare, decision.fate) {
            (Compare::AsWritten, Fate::Keep(_)) if ignored => recorded(&written_key(field)),
            (Compare::AsWritten, _) => resource.written.get(field.name).cloned(),
            _ => None,
        };
        [of_value.map(|value| (field.name.to_owned(), value)), of_text.map(|text| (written_key(field), text))]
    }

    /// Until an update succeeds, what was declared before is still ours to take back.
    fn pending(&self, decision: &Decision<'_>) -> Entry {
        let mut pending = Entry { digest: Name::default(), ..self.converged(decision) };
        let Some(before) = decision.entry else { return pending };
        pending.declared = pending.declared.iter().chain(&before.declared).sorted().dedup().cloned().collect();
        pending.stillborn = before.stillborn && !before.is_abandoned();
        for field in decision.differences().iter().map(|each| each.field) {
            pending.fingerprints.remove(&written_key(field));
            if field.compare == Compare::Members {
                pending.options.remove(field.name);
                pending
                    .options
                    .extend(before.options.get(field.name).map(|former| (field.name.to_owned(), items(former).into())));
            }
        }
        pending
    }

    /// Adoptions, moves, releases and the like: all that can be written before any call is made.
    pub fn bookkeeping(
        &self,
        removals: &Removals<'a>,
        selected: &impl Fn(&Address) -> bool,
    ) -> BTreeMap<Address, Vec<Record>> {
        let mut records: BTreeMap<Address, Vec<Record>> = BTreeMap::new();
        let dropped = removals.released.iter().map(|(entry, _)| *entry).chain(removals.forgotten.iter().copied());
        let stays =
            |entry: &'a Entry| intents::is_unsettled(self.view, entry) || intents::is_looked_out_for(self.view, entry);
        for entry in dropped.filter(|entry| selected(&entry.address) && !stays(entry)) {
            records.entry(entry.address.clone()).or_default().push(Record::Remove(entry.address.clone()));
        }
        for each in removals.retiring.iter().filter(|each| selected(&each.owner) && !each.entry.retiring) {
            let set_aside = Entry {
                address: each.address.clone(),
                tie: Tie::Id(each.object.id.clone()),
                retiring: true,
                options: each.options.clone(),
                ..each.entry.clone()
            };
            records
                .entry(each.owner.clone())
                .or_default()
                .extend([Record::Put(set_aside), Record::Remove(each.entry.address.clone())]);
        }

        for decision in
            self.decisions.managed().filter(|decision| selected(&decision.resource.address) && !decision.supersedes())
        {
            let address = &decision.resource.address;
            let now = match (decision.fate, decision.entry) {
                (Fate::Keep(_), _) if decision.differences().is_empty() => self.converged(decision),
                (Fate::Keep(_), _) => self.pending(decision),
                (Fate::Create, Some(before)) if intents::is_unsettled(self.view, before) => continue,
                (Fate::Replace(_) | Fate::Create, Some(before)) => Entry { address: address.clone(), ..before.clone() },
                _ => continue,
            };
            let own = decision.entry.filter(|entry| entry.address == *address);
            if own.or_else(|| self.view.ledger.entries.get(address)) != Some(&now) {
                let former = decision.entry.map(|entry| &entry.address).filter(|former| *former != address);
                records
                    .entry(address.clone())
                    .or_default()
                    .extend([Record::Put(now)].into_iter().chain(former.cloned().map(Record::Remove)));
            }
        }
        records
    }
}

/// The field's name, and for a map `field.key` for each key.
fn names_of(field: &Field, term: Option<&Term>) -> Vec<Name> {
    let keys: Vec<&str> = match (&field.ty, term) {
        (Type::Map(_), Some(Term::Known(Json::Object(entries)))) => entries.keys().map(String::as_str).collect(),
        (Type::Map(_), Some(Term::Map(entries))) => entries.keys().map(Name::as_str).collect(),
        _ => Vec::new(),
    };
    keys.into_iter().map(|key| format!("{}.{key}", field.name).into()).chain([field.name.into()]).collect()
}
