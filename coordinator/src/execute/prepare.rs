//! A step whose dependencies are done, made into a task's item and the ledger records that go with it.

use hashbrown::HashMap;
use std::collections::BTreeMap;

use itertools::Itertools;
use stackfleet_schemas::{
    Address, Field, Fields, Json, KindRef, Name, Object,
    field::{Compare, Mode},
    items,
    message::{Item, Operation},
    secret::{Recipient, Secret},
};

use super::schedule::Claim;
use crate::{
    ledger::{
        Entry, Intent, Record, Tie,
        fingerprint::{self, FingerprintKey},
    },
    model::{Term, Terms},
    plan::{Plan, Step, Work},
};

/// The objects that this run has made or changed so far.
pub type Results = HashMap<Address, Object>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Accepted,
    Ready,
    Stillborn,
}

pub struct Prepared<'p> {
    step: &'p Step,
    fields: Fields,
    secrets: BTreeMap<String, Secret>,
    /// Declared lists, for the ledger to remember and to derive fields from.
    members: Fields,
    mark: Option<String>,
}

pub fn attribute(results: &Results, address: &Address, name: &str) -> Option<Term> {
    let object = results.get(address)?;
    Some(Term::Known(if name == "id" { object.id.as_str().into() } else { object.get(name).clone() }))
}

/// Each of `terms` with its field and its value.
fn resolve(kind: KindRef, terms: &Terms, results: &Results) -> Result<Vec<(&'static Field, Json)>, String> {
    let given = kind.fields.iter().filter_map(|field| Some((field, terms.get(field.name)?)));
    let value = |(field, term): (&'static Field, &Term)| {
        let resolved = term.resolve_as(field, &|address, name| attribute(results, address, name))?;
        Ok((field, resolved.known().ok_or_else(|| format!("`{}` is still not known", field.name))?.clone()))
    };
    given.map(value).collect()
}

impl<'p> Prepared<'p> {
    /// Evaluates what was unknown at plan time. That can drop a field from an update, and never adds one.
    pub fn new(step: &'p Step, results: &Results, key: &FingerprintKey) -> Result<Self, String> {
        let kind = step.kind;
        let mut prepared =
            Self { step, fields: Fields::new(), secrets: BTreeMap::new(), members: Fields::new(), mark: None };
        match &step.work {
            Work::Create { terms, .. } => {
                prepared.extend(resolve(kind, terms, results)?.into_iter().filter(|(_, value)| !value.is_null()));
                prepared.members = prepared.fields.clone().into_iter().filter(|(_, value)| value.is_array()).collect();
                prepared.mark = kind.takes_mark(&prepared.fields).then(|| uuid::Uuid::new_v4().to_string());
            }
            Work::Update { object, terms, context, members, entry } => {
                let recorded = |field: &Field| entry.as_ref().and_then(|entry| entry.fingerprints.get(field.name));
                let still_differs = |(field, value): (&'static Field, Json)| match field.compare {
                    _ if terms[field.name].known().is_some() || field.digest_in.is_some() => Some((field, value)),
                    Compare::Members => (!field.ty.element().is_same_set(items(&value), items(object.get(field.name))))
                        .then_some((field, value)),
                    Compare::Value => Some((field, field.difference(&value, object.get(field.name))?)),
                    _ => (recorded(field) != Some(&fingerprint::of(key, &object.id, field, &value)))
                        .then_some((field, value)),
                };
                let changes = resolve(kind, terms, results)?.into_iter().filter_map(still_differs).collect_vec();
                if !changes.is_empty() {
                    prepared.extend(resolve(kind, context, results)?.into_iter().chain(changes));
                }
                prepared.members = resolve(kind, members, results)?
                    .into_iter()
                    .map(|(field, value)| (field.name.to_owned(), value))
                    .collect();
            }
            Work::Delete { options, .. } => prepared.fields = options.clone(),
        }
        Ok(prepared)
    }

    fn extend(&mut self, values: impl Iterator<Item = (&'static Field, Json)>) {
        for (field, value) in values {
            if field.secret {
                self.secrets.insert(field.name.to_owned(), Secret::new(value));
            } else {
                self.fields.insert(field.name.into(), value);
            }
        }
    }

    /// `object` as dependents see it.
    pub fn result(&self, object: Object) -> Object {
        self.step.kind.derived(object, &self.members)
    }

    /// `entry`, with what was not known at plan time. A secret's fingerprint needs the object's `id`.
    fn completed(&self, entry: &Entry, id: Option<&str>, key: &FingerprintKey) -> Entry {
        let mut entry = entry.clone();
        for field in &self.step.kind.fields {
            let sent = self.fields.get(field.name).or(id.and(self.secrets.get(field.name).map(Secret::expose)));
            match (field.compare, sent, self.members.get(field.name)) {
                (Compare::Members, _, Some(ours)) => drop(entry.options.insert(field.name.into(), ours.clone())),
                (_, Some(sent), _) if field.mode == Mode::Option && !field.secret => {
                    entry.options.insert(field.name.into(), sent.clone());
                }
                (Compare::Fingerprint | Compare::AsWritten, Some(sent), _) => {
                    entry
                        .fingerprints
                        .insert(field.name.to_owned(), fingerprint::of(key, id.unwrap_or_default(), field, sent));
                }
                _ => {}
            }
        }
        entry
    }

    /// The object of an update that turned out to change nothing.
    pub fn needless(&self) -> Option<&'p Object> {
        match &self.step.work {
            Work::Update { object, .. } if self.fields.is_empty() && self.secrets.is_empty() => Some(object),
            _ => None,
        }
    }

    pub fn claim(&self) -> Claim {
        let kind = self.step.kind;
        let object = match &self.step.work {
            Work::Create { .. } => None,
            Work::Update { object, .. } | Work::Delete { object, .. } => Some(object),
        };
        let values = [Some(&self.fields), object.map(|object| &object.fields)];
        let targets = values
            .into_iter()
            .flatten()
            .flat_map(|fields| kind.targets(fields))
            .filter(|target| kind.locks.contains(&target.kind.name));
        let locked =
            targets.map(|target| (target.kind, target.id)).chain(object.map(|object| (kind, object.id.as_str())));
        let shared = || kind.bulk.1.and_then(|field| self.fields.get(field)).map(Json::to_string).unwrap_or_default();
        Claim {
            batch: (object.is_none() && kind.bulk.0 > 1).then(shared),
            locks: locked.unique().map(|(kind, id)| format!("{}/{id}", kind.name)).chain(self.likeness()).collect(),
        }
    }

    /// What a create shares with those whose objects cannot be told from its own. They take turns, so that each
    /// knows what the others made.
    pub fn likeness(&self) -> Option<String> {
        let kind = self.step.kind;
        (matches!(self.step.work, Work::Create { .. }) && kind.is_mistakable(&self.fields))
            .then(|| format!("{}/{}", kind.name, Json::from(kind.identity_of(&self.fields))))
    }

    pub fn has_secrets(&self) -> bool {
        !self.secrets.is_empty()
    }

    pub fn item<'s>(
        &'s self,
        step: usize,
        recipient: Option<&Recipient>,
        siblings: impl Iterator<Item = &'s String>,
    ) -> anyhow::Result<Item> {
        let operation = match &self.step.work {
            Work::Create { repeated, namesakes, .. } => Operation::Create {
                mark: self.mark.clone(),
                repeated: *repeated,
                namesakes: namesakes.iter().chain(siblings).cloned().collect(),
            },
            Work::Update { object, .. } => Operation::Update(object.clone()),
            Work::Delete { object, .. } => Operation::Delete(object.clone()),
        };
        let sealed = recipient.into_iter().flat_map(|recipient| {
            self.secrets.iter().map(|(name, secret)| anyhow::Ok((name.clone(), recipient.seal(secret)?)))
        });
        Ok(Item { step, operation, fields: self.fields.clone(), secrets: sealed.collect::<anyhow::Result<_>>()? })
    }

    /// What must be in the ledger before a create is sent.
    pub fn intent(&self, now: u64, key: &FingerprintKey) -> Option<Record> {
        let Work::Create { entry, .. } = &self.step.work else { return None };
        let intent = Intent { identity: entry.kind.identity_of(&self.fields), mark: self.mark.clone(), sent_at: now };
        Some(Record::Put(Entry {
            tie: Tie::Intent(intent),
            digest: Name::default(),
            ..self.completed(entry, None, key)
        }))
    }

    /// What to record once the object has an ID.
    pub fn outcome(&self, id: &str, stage: Stage, key: &FingerprintKey) -> Vec<Record> {
        let mut entry = match (&self.step.work, stage) {
            (Work::Create { entry, .. }, _) | (Work::Update { entry: Some(entry), .. }, Stage::Ready) => {
                self.completed(entry, Some(id), key)
            }
            (Work::Delete { forget, .. }, Stage::Ready) => return forget.iter().cloned().map(Record::Remove).collect(),
            _ => return Vec::new(),
        };
        entry.tie = Tie::Id(id.to_owned());
        entry.within = entry.within.or_else(|| Some(self.fields.get(entry.kind.listed_by?)?.as_str()?.to_owned()));
        entry.stillborn = stage == Stage::Stillborn;
        if stage != Stage::Ready {
            entry.digest.clear();
        }
        vec![Record::Put(entry)]
    }

    /// What to record when a create is known not to have happened.
    pub fn refused(&self, plan: &Plan) -> Option<Record> {
        match &self.step.work {
            Work::Create { entry, .. } => Some(
                plan.restored
                    .get(&entry.address)
                    .cloned()
                    .map_or_else(|| Record::Remove(entry.address.clone()), Record::Put),
            ),
            Work::Update { .. } | Work::Delete { .. } => None,
        }
    }
}
