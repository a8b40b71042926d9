//! What the ledger should say.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use stackfleet_schemas::{
    Address, Json, Object,
    field::{Mode, Reference},
    types::Type,
};

use super::{
    decide::{Decision, Decisions, Fate},
    removal::Removals,
    view::View,
};
use crate::{
    ledger::{Entry, Record, Tie},
    model::{self, Resource, Term},
};

/// The managed resources that each one comes after.
pub type Needs<'a> = HashMap<&'a Address, BTreeSet<Address>>;

/// Declared needs, and the hidden ones that kinds infer: a router's gateway waits for that network's subnets.
pub fn needs<'a>(decisions: &Decisions<'a>) -> Needs<'a> {
    let mut referrers: HashMap<_, Vec<&Address>> = HashMap::new();
    for decision in decisions.managed() {
        for (field, _, target) in pointees(decision) {
            referrers
                .entry((decision.resource.kind.name, field, decision.region, target))
                .or_default()
                .push(&decision.resource.address);
        }
    }
    let of = |decision: &Decision<'a>| {
        let hidden = pointees(decision).into_iter().flat_map(|(_, reference, target)| {
            reference.after.iter().map(move |(kind, field)| (*kind, *field, decision.region, target.clone()))
        });
        let hidden = hidden.flat_map(|key| referrers.get(&key).cloned().unwrap_or_default());
        let is_managed = |need: &&Address| decisions.get(need).is_some_and(|need| need.resource.lookup.is_none());
        let all = decision.resource.needs().filter(is_managed).chain(hidden);
        (&decision.resource.address, all.filter(|need| **need != decision.resource.address).cloned().collect())
    };
    decisions.managed().map(of).collect()
}

/// An object that exists, or the entry that will make it.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Pointee<'d> {
    Id(&'d str),
    Pending(&'d Address),
}

fn pointees<'d>(decision: &'d Decision<'_>) -> Vec<(&'static str, &'static Reference, Pointee<'d>)> {
    fn walk<'d>(ty: &'static Type, term: &'d Term) -> Vec<(&'static Reference, Pointee<'d>)> {
        match (ty, term) {
            (_, Term::Known(value)) => {
                ty.targets(value).into_iter().map(|(reference, id)| (reference, Pointee::Id(id))).collect()
            }
            (Type::Reference(reference), Term::Attribute(address, _)) => vec![(reference, Pointee::Pending(address))],
            (Type::List(item) | Type::Set(item), Term::List(items)) => {
                items.iter().flat_map(|each| walk(item, each)).collect()
            }
            (Type::Record(fields), Term::Map(entries)) => {
                fields.iter().filter_map(|field| Some(walk(&field.ty, entries.get(field.name)?))).flatten().collect()
            }
            _ => Vec::new(),
        }
    }
    let given = decision.resource.kind.fields.iter().filter_map(|field| Some((field, decision.terms.get(field.name)?)));
    given
        .flat_map(|(field, term)| {
            walk(&field.ty, term).into_iter().map(|(reference, target)| (field.name, reference, target))
        })
        .collect()
}

/// Secrets stay out of it: the ledger may be public, and a plain hash can be guessed against.
pub fn digest(resource: &Resource) -> String {
    let fields: Vec<_> =
        resource.fields.iter().map(|(name, term)| (name, Some(term).filter(|term| !term.is_secret()))).collect();
    model::digest(&(fields, &resource.controls))
}

/// The entry for `decision` once it has converged. A new object's ID and fingerprints are the executor's to add.
pub fn converged(view: &View<'_>, decision: &Decision<'_>, needs: &Needs<'_>) -> Entry {
    let resource = decision.resource;
    let kept = if let Fate::Keep(object, _) = decision.fate { Some(object) } else { None };
    let given = || {
        resource
            .kind
            .fields
            .iter()
            .filter(|field| resource.fields.contains_key(field.name))
            .filter_map(|field| Some((field, decision.terms.get(field.name)?)))
    };

    // A required field can never leave the config.
    let tracked =
        given().filter(|(field, _)| matches!(field.mode, Mode::Updatable | Mode::CreateOnly) && !field.required);
    let declared = tracked.flat_map(|(field, term)| {
        let keys: Vec<&String> = match (&field.ty, term) {
            (Type::Map(_), Term::Known(Json::Object(entries))) => entries.keys().collect(),
            (Type::Map(_), Term::Map(entries)) => entries.keys().collect(),
            _ => Vec::new(),
        };
        keys.into_iter().map(|key| format!("{}.{key}", field.name)).chain([field.name.to_owned()])
    });
    let fingerprint = |object: &Object, name: &str, secret: &Term| {
        let unsent = decision.differences().iter().any(|each| each.field.name == name)
            || resource.controls.ignore.contains(name);
        let recorded = decision.entry.and_then(|entry| entry.fingerprints.get(name).cloned());
        if unsent { recorded } else { secret.known().map(|secret| view.key.fingerprint(&object.id, name, secret)) }
    };
    let secrets = given().filter(|(field, _)| field.secret);
    Entry {
        address: resource.address.clone(),
        kind: resource.kind,
        cloud_id: view.cloud.caller.cloud_id.clone(),
        region: decision.region.to_owned(),
        tie: Tie::Id(kept.map(|object| object.id.clone()).unwrap_or_default()),
        adopted: kept.is_some() && decision.entry.is_none_or(|entry| entry.adopted),
        within: kept
            .zip(resource.kind.listed_by)
            .and_then(|(object, parent)| object.get(parent).as_str().map(str::to_owned)),
        needs: needs.get(&resource.address).cloned().unwrap_or_default(),
        declared: declared.collect(),
        options: given()
            .filter(|(field, _)| field.mode == Mode::Option)
            .filter_map(|(field, term)| Some((field.name.to_owned(), term.known()?.clone())))
            .collect(),
        fingerprints: secrets
            .filter_map(|(field, term)| Some((field.name.to_owned(), fingerprint(kept?, field.name, term)?)))
            .collect(),
        protect: resource.controls.protect,
        digest: digest(resource),
    }
}

/// Adoptions, moves, releases and the like: all that can be written before any call is made.
pub fn bookkeeping(
    view: &View<'_>,
    decisions: &Decisions<'_>,
    removals: &Removals<'_>,
    needs: &Needs<'_>,
    selected: &impl Fn(&Address) -> bool,
) -> BTreeMap<Address, Vec<Record>> {
    let mut records: BTreeMap<Address, Vec<Record>> = BTreeMap::new();
    let dropped = removals.released.iter().map(|(entry, _)| *entry).chain(removals.forgotten.iter().copied());
    let unsettled = view.unsettled();
    for entry in dropped.filter(|entry| selected(&entry.address) && !unsettled.contains(&entry.address)) {
        records.entry(entry.address.clone()).or_default().push(Record::Remove(entry.address.clone()));
    }

    for decision in decisions.managed().filter(|decision| selected(&decision.resource.address)) {
        let address = &decision.resource.address;
        let now = match (&decision.fate, decision.entry) {
            (Fate::Keep(_, differences), _) if differences.is_empty() => converged(view, decision, needs),
            (Fate::Keep(..), before) => {
                // Until the update succeeds, what was declared before is still ours to take back.
                let mut pending = Entry { digest: String::new(), ..converged(view, decision, needs) };
                pending.declared.extend(before.into_iter().flat_map(|before| before.declared.iter().cloned()));
                pending.needs.extend(before.into_iter().flat_map(|before| before.needs.iter().cloned()));
                pending
            }
            (Fate::Replace(..) | Fate::Create, Some(before)) => Entry { address: address.clone(), ..before.clone() },
            _ => continue,
        };
        if view.ledger.entries.get(address) != Some(&now) {
            let former = decision.entry.map(|entry| &entry.address).filter(|former| *former != address);
            records
                .entry(address.clone())
                .or_default()
                .extend([Record::Put(now)].into_iter().chain(former.cloned().map(Record::Remove)));
        }
    }
    records
}
