//! A step whose dependencies are done, made into a task's item and the ledger records that go with it.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use stackfleet_schemas::{
    Address, Fields, Json, Object,
    message::{Item, Operation},
    secret::{Recipient, Secret},
};

use super::schedule::Claim;
use crate::{
    ledger::{Entry, Intent, Record, Tie, fingerprint::FingerprintKey},
    model::{Term, Terms},
    plan::{Step, Work},
};

/// The objects that this run has made or changed so far.
pub type Results = HashMap<Address, Object>;

pub struct Prepared<'p> {
    step: &'p Step,
    pub fields: Fields,
    secrets: BTreeMap<String, Secret>,
    mark: Option<String>,
}

impl<'p> Prepared<'p> {
    /// Evaluates what was unknown at plan time. That can drop a field from an update, and never adds one.
    pub fn new(step: &'p Step, results: &Results, key: &FingerprintKey) -> Result<Self, String> {
        let mut prepared = Self { step, fields: Fields::new(), secrets: BTreeMap::new(), mark: None };
        match &step.work {
            Work::Create { terms, earlier, .. } => {
                prepared.resolve(terms, results)?;
                prepared.fields.retain(|_, value| !value.is_null());
                let fresh = || uuid::Uuid::new_v4().to_string();
                // The same mark again, so that a late first request would still be recognised.
                prepared.mark = step
                    .kind
                    .takes_mark(&prepared.fields)
                    .then(|| earlier.as_ref().and_then(|intent| intent.mark.clone()).unwrap_or_else(fresh));
            }
            Work::Update { object, terms, entry } => {
                prepared.resolve(terms, results)?;
                let still_differs = |(name, value): (String, Json)| {
                    let difference = if terms[&name].known().is_some() {
                        Some(value)
                    } else {
                        step.kind.field(&name)?.difference(&value, object.get(&name))
                    };
                    Some((name, difference?))
                };
                prepared.fields = std::mem::take(&mut prepared.fields).into_iter().filter_map(still_differs).collect();
                let recorded = |name: &str| entry.as_ref().and_then(|entry| entry.fingerprints.get(name));
                prepared
                    .secrets
                    .retain(|name, secret| recorded(name) != Some(&key.fingerprint(&object.id, name, secret.expose())));
            }
            Work::Delete { options, .. } => prepared.fields = options.clone(),
        }
        Ok(prepared)
    }

    fn resolve(&mut self, terms: &Terms, results: &Results) -> Result<(), String> {
        let attribute = |address: &Address, name: &str| {
            let object = results.get(address)?;
            Some(Term::Known(if name == "id" { object.id.as_str().into() } else { object.get(name).clone() }))
        };
        for (field, term) in self.step.kind.fields.iter().filter_map(|field| Some((field, terms.get(field.name)?))) {
            let resolved = term.resolve_as(field, &attribute)?;
            let value = resolved.known().ok_or_else(|| format!("`{}` is still not known", field.name))?.clone();
            if resolved.is_secret() {
                self.secrets.insert(field.name.to_owned(), Secret::new(value));
            } else {
                self.fields.insert(field.name.to_owned(), value);
            }
        }
        Ok(())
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
            .filter(|target| kind.locks.contains(&target.field.name));
        let locked =
            targets.map(|target| (target.kind, target.id)).chain(object.map(|object| (kind, object.id.as_str())));
        let shared = || kind.bulk.1.and_then(|field| self.fields.get(field)).map(Json::to_string).unwrap_or_default();
        Claim {
            locks: locked.unique().map(|(kind, id)| format!("{}/{id}", kind.name)).collect(),
            batch: (object.is_none() && kind.bulk.0 > 1).then(shared),
        }
    }

    pub fn has_secrets(&self) -> bool {
        !self.secrets.is_empty()
    }

    pub fn item(&self, step: usize, recipient: Option<&Recipient>) -> anyhow::Result<Item> {
        let operation = match &self.step.work {
            Work::Create { earlier, .. } => Operation::Create { mark: self.mark.clone(), repeated: earlier.is_some() },
            Work::Update { object, .. } => Operation::Update(object.clone()),
            Work::Delete { object, .. } => Operation::Delete(object.clone()),
        };
        let sealed = recipient.into_iter().flat_map(|recipient| {
            self.secrets.iter().map(|(name, secret)| anyhow::Ok((name.clone(), recipient.seal(secret)?)))
        });
        Ok(Item { step, operation, fields: self.fields.clone(), secrets: sealed.collect::<anyhow::Result<_>>()? })
    }

    /// What must be in the ledger before a create is sent.
    pub fn intent(&self, now: u64) -> Option<Record> {
        let Work::Create { entry, .. } = &self.step.work else { return None };
        let intent = Intent { identity: entry.kind.identity_of(&self.fields), mark: self.mark.clone(), sent_at: now };
        Some(Record::Put(Entry { tie: Tie::Intent(intent), digest: String::new(), ..entry.clone() }))
    }

    /// What to record once the object has an ID. Until it is `ready`, it has not converged.
    pub fn outcome(&self, id: &str, ready: bool, key: &FingerprintKey) -> Vec<Record> {
        let mut entry = match &self.step.work {
            Work::Create { entry, .. } => entry.clone(),
            Work::Update { entry: Some(entry), .. } if ready => entry.clone(),
            Work::Delete { forget, .. } if ready => return forget.iter().cloned().map(Record::Remove).collect(),
            Work::Update { .. } | Work::Delete { .. } => return Vec::new(),
        };
        entry.tie = Tie::Id(id.to_owned());
        entry.within = entry.within.or_else(|| Some(self.fields.get(entry.kind.listed_by?)?.as_str()?.to_owned()));
        entry.fingerprints.extend(
            self.secrets.iter().map(|(name, secret)| (name.clone(), key.fingerprint(id, name, secret.expose()))),
        );
        if !ready {
            entry.digest.clear();
        }
        vec![Record::Put(entry)]
    }

    /// What to record when a create is known not to have happened.
    pub fn refused(&self) -> Option<Record> {
        match &self.step.work {
            Work::Create { entry, .. } => Some(Record::Remove(entry.address.clone())),
            Work::Update { .. } | Work::Delete { .. } => None,
        }
    }
}
