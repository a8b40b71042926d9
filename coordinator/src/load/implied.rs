//! Fields that follow from others, whichever syntax declared them.

use std::collections::BTreeMap;

use stackfleet_schemas::{Address, Field, Json, field::Fallback, secret::names_a_secret, types::Type};

use crate::model::{Resource, Term};

pub fn add_to_all(resources: &mut BTreeMap<Address, Resource>) {
    let mut flags = Vec::new();
    for (address, resource) in resources.iter() {
        let uses = |kind| resource.needs().filter_map(|need| resources.get(need)).any(|need| need.kind.name == kind);
        let implied = resource.kind.fields.iter().filter(|field| field.implied_by_kind.is_some_and(uses));
        flags.extend(implied.map(|field| (address.clone(), field.name)));
    }
    for (address, flag) in flags {
        if let Some(resource) = resources.get_mut(&address) {
            resource.fields.set_default(flag.into(), Term::Known(true.into()));
        }
    }
    resources.values_mut().filter(|resource| resource.lookup.is_none()).for_each(add);
}

fn add(resource: &mut Resource) {
    for field in &resource.kind.fields {
        if let Some(record) = resource.fields.get_mut(field.name).filter(|_| field.whole) {
            fill_in(field, record);
        }
        if let Some(Term::Attribute(source, _)) = field.implied_by.and_then(|source| resource.fields.get(source)) {
            let implied = Term::Attribute(source.clone(), field.name.to_owned());
            resource.fields.set_default(field.name.into(), implied);
        }
        if let Some(secret_field) = field.secret_keys_in {
            move_secrets(resource, field.name, secret_field);
        }
    }
}

fn fill_in(field: &Field, record: &mut Term) {
    let (Type::Record(parts), true, Some(mut given)) = (&field.ty, field.whole, entries(record)) else { return };
    for part in parts {
        if let Fallback::Value(default) = &part.default {
            fill_in(part, given.entry(part.name.to_owned()).or_insert_with(|| Term::Known(default.clone())));
        }
    }
    *record = Term::map(given).secret_if(record.is_secret());
}

fn entries(map: &Term) -> Option<BTreeMap<String, Term>> {
    match map {
        Term::Known(Json::Object(known)) => {
            Some(known.iter().map(|(key, value)| (key.clone(), Term::Known(value.clone()))).collect())
        }
        Term::Map(entries) => Some(entries.iter().map(|(key, term)| (key.to_string(), term.clone())).collect()),
        Term::Secret(inner) => entries(inner),
        _ => None,
    }
}

/// Where the keys are not known yet, or a secret went into the map, nobody can tell which part is safe to show.
fn move_secrets(resource: &mut Resource, from: &str, to: &str) {
    let Some(map) = resource.fields.remove(from) else { return };
    let Some(given) = entries(&map) else {
        resource.fields.insert(to.into(), map.secret_if(true));
        return;
    };
    let (mut secret, open): (BTreeMap<_, _>, BTreeMap<_, _>) =
        given.into_iter().partition(|(key, _)| map.is_secret() || names_a_secret(key));
    if !map.is_secret() {
        resource.fields.insert(from.into(), Term::map(open));
    }
    if !secret.is_empty() {
        secret.extend(resource.fields.get(to).and_then(entries).unwrap_or_default());
        resource.fields.insert(to.into(), Term::map(secret).secret_if(true));
    }
}
