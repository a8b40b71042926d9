//! Finds which resources' attributes a template uses, by running it against stand-ins that take notes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use itertools::Itertools;
use minijinja::{
    Value,
    value::{Enumerator, Object, ObjectRepr, Serde},
};
use stackfleet_schemas::{Address, Fields, KindRef, kinds};

use super::{expand::is_section, keys::Keys};
use crate::model::{
    Term,
    expression::{self, Expression},
};

/// The term for `source`, in the entry at `owner`, with `variables` as they were where it stood.
pub fn term(source: &str, variables: &Fields, keys: &Arc<Keys>, owner: &Address) -> Result<Term, String> {
    let sections =
        expression::variables(source)?.into_iter().filter(|name| is_section(name) && !variables.contains_key(name));
    let sections = sections.map(|name| Address::from_iter([name.as_str()])).collect_vec();
    let notes = Arc::<Mutex<Notes>>::default();
    let stand_ins = sections.iter().map(|at| {
        (at.to_string(), Value::from_object(Probe { at: at.clone(), keys: keys.clone(), notes: notes.clone() }))
    });
    let scope: BTreeMap<String, Value> =
        variables.iter().map(|(name, value)| (name.to_string(), Serde(value).into())).chain(stand_ins).collect();
    let trial = expression::render(source, scope.into());

    let Notes { mut used, missed } = std::mem::take(&mut *lock(&notes));
    if let (Err(_), Some(missed)) = (&trial, missed) {
        return Err(missed);
    }
    // The trial stopped early, or may have passed a branch by: take every attribute that the text could mean.
    let words: BTreeSet<&str> = source.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    if trial.is_err() || ["if", "and", "or"].iter().any(|word| words.contains(word)) {
        let entries =
            sections.iter().flat_map(|section| keys.under(section)).filter(|(address, _)| !owner.contains(address));
        for (address, kind) in entries {
            used.extend(
                words.iter().filter(|word| has_attribute(kind, word)).map(|word| (address.clone(), (*word).to_owned())),
            );
        }
    }

    let mut inputs = Tree::default();
    for section in &sections {
        inputs.at(section);
    }
    for (address, attribute) in used {
        let secret =
            keys.entries.get(&address).and_then(|(kind, _)| kind.field(&attribute)).is_some_and(|field| field.secret);
        inputs.at(&address).leaves.push((attribute.clone(), Term::Attribute(address, attribute).secret_if(secret)));
    }
    inputs.leaves.extend(variables.iter().map(|(name, value)| (name.to_string(), Term::Known(value.clone()))));
    Term::call(Expression::Template(source.to_owned()), inputs.into_term())
}

fn has_attribute(kind: KindRef, name: &str) -> bool {
    name == "id" || kind.field(name).is_some()
}

#[derive(Default)]
struct Notes {
    used: BTreeSet<(Address, String)>,
    missed: Option<String>,
}

fn lock(notes: &Mutex<Notes>) -> MutexGuard<'_, Notes> {
    notes.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stands for a section, or for an entry in one.
struct Probe {
    at: Address,
    keys: Arc<Keys>,
    notes: Arc<Mutex<Notes>>,
}

impl std::fmt::Debug for Probe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.at.fmt(f)
    }
}

impl Object for Probe {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let name = key.to_string();
        let inner = self.at.join(name.as_str());
        let kind = self.keys.entries.get(&self.at).map(|(kind, _)| *kind);
        let mut notes = lock(&self.notes);
        match kind {
            Some(kind) if has_attribute(kind, &name) => {
                notes.used.insert((self.at.clone(), name));
                return Some(Value::from_object(Unknown));
            }
            Some(kind) if kinds::sections(Some(kind)).iter().any(|(_, placement)| placement.section == name) => {}
            None if self.keys.entries.contains_key(&inner) => drop(notes.used.insert((inner.clone(), "id".to_owned()))),
            _ => {
                notes.missed.get_or_insert(format!("`{}` has no `{name}`", self.at));
                return None;
            }
        }
        Some(Value::from_object(Self { at: inner, keys: self.keys.clone(), notes: self.notes.clone() }))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let children = self
            .keys
            .under(&self.at)
            .map(|(address, _)| address)
            .filter(|each| each.parts().len() == self.at.parts().len() + 1);
        let children = children.collect_vec();
        lock(&self.notes).used.extend(children.iter().map(|child| ((*child).clone(), "id".to_owned())));
        Enumerator::Values(
            children.iter().filter_map(|child| child.parts().last()).map(|key| key.to_string().into()).collect(),
        )
    }
}

/// Stands for an attribute's value, and for anything inside it.
#[derive(Debug)]
struct Unknown;

impl Object for Unknown {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, _: &Value) -> Option<Value> {
        Some(Value::from_object(Self))
    }
}

/// Attributes, nested as their addresses are.
#[derive(Default)]
struct Tree {
    branches: BTreeMap<String, Tree>,
    leaves: Vec<(String, Term)>,
}

impl Tree {
    fn at(&mut self, address: &Address) -> &mut Self {
        address.parts().iter().fold(self, |tree, part| tree.branches.entry(part.to_string()).or_default())
    }

    fn into_term(self) -> Term {
        Term::map(self.branches.into_iter().map(|(name, tree)| (name, tree.into_term())).chain(self.leaves))
    }
}
