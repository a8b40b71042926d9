//! `stackfleet render`: a config as one YAML document, with everything written out and its secrets hidden.

use std::collections::HashMap;

use itertools::Itertools;
use stackfleet_schemas::{Address, Field, Json, KindRef, json, kind::Shape, kinds, secret::names_a_secret};

use super::{
    Config,
    node::{Node, Value},
};
use crate::{
    model::{Term, Terms},
    terminal::printable,
};

/// What each lookup that a reference implies is looking for.
type Names<'a> = HashMap<&'a Address, &'a Term>;

impl Config {
    pub fn render(&self) -> anyhow::Result<String> {
        let mut whole = json!({"stack": self.origin.stack});
        if self.documents.is_empty() {
            let (written, implied): (Vec<_>, Vec<_>) =
                self.desired.resources.iter().partition(|each| each.lookup.as_ref().is_none_or(|it| it.declared));
            let names: Names<'_> =
                implied.into_iter().filter_map(|each| Some((&each.address, each.fields.values().next()?))).collect();
            for resource in written {
                whole[resource.address.to_string()] = shown_terms(&resource.fields, &names);
            }
            whole["outputs"] = shown_terms(&self.desired.outputs, &names);
        }
        for document in &self.documents {
            for (section, more) in entry(None, document).as_object_mut().into_iter().flatten() {
                match (&mut whole[section], more.take()) {
                    (Json::Object(entries), Json::Object(more)) => entries.extend(more),
                    (Json::Array(elements), Json::Array(more)) => elements.extend(more),
                    (_, Json::Null) => {}
                    (slot, more) => *slot = more,
                }
            }
        }
        let yaml = serde_saphyr::to_string(&whole)?;
        // YAML allows characters that reorder a terminal's line.
        Ok(yaml.split('\n').map(|line| line.split('\t').map(printable).join("\t")).join("\n"))
    }
}

/// HCL has no YAML to write out, so it is shown as what it lowers to.
fn shown_terms(terms: &Terms, names: &Names<'_>) -> Json {
    terms.iter().map(|(name, term)| (name.as_str(), shown_term(term, names))).collect()
}

fn shown_term(term: &Term, names: &Names<'_>) -> Json {
    match term {
        Term::Secret(_) => "(secret)".into(),
        Term::Known(value) => value.clone(),
        Term::List(items) => items.iter().map(|item| shown_term(item, names)).collect(),
        Term::Map(entries) => shown_terms(entries, names),
        Term::Attribute(address, _) if let Some(name) = names.get(address) => shown_term(name, names),
        Term::Attribute(address, field) => format!("${{{address}.{field}}}").into(),
        Term::Call(..) => "(known after apply)".into(),
    }
}

/// An entry of `kind`, or without one a document.
fn entry(kind: Option<KindRef>, node: &Node) -> Json {
    let Value::Map(entries) = &node.value else { return value(node) };
    let shown = |key: &str, node: &Node| match kinds::sections(kind)
        .iter()
        .find(|(_, placement)| placement.section == key)
    {
        Some((kind, placement)) => match placement.shape {
            Shape::Keyed => node.entries().iter().map(|(key, each)| (&key.text, entry(Some(kind), each))).collect(),
            Shape::Listed => node.items().iter().map(|each| entry(Some(kind), each)).collect(),
            Shape::Single => entry(Some(kind), node),
        },
        None if kind.and_then(|kind| Field::named(&kind.fields, key)).is_some_and(|field| field.secret) => {
            "(secret)".into()
        }
        None if kind.and_then(|kind| Field::named(&kind.fields, key)).is_some_and(|it| it.secret_keys_in.is_some()) => {
            let shown = |key: &str, node| if names_a_secret(key) { "(secret)".into() } else { value(node) };
            match &node.value {
                Value::Map(entries) => entries.iter().map(|(key, node)| (&key.text, shown(&key.text, node))).collect(),
                _ => "(secret)".into(),
            }
        }
        None => value(node),
    };
    entries.iter().map(|(key, node)| (&key.text, shown(&key.text, node))).collect()
}

/// An expression that needs the cloud stays one, after the variables that it uses.
pub fn value(node: &Node) -> Json {
    match &node.value {
        Value::Later(later) => format!(
            "{}{}",
            later.1.iter().map(|(name, value)| format!("{{% set {name} = {value} %}}")).join(""),
            later.0
        )
        .into(),
        Value::List(items) => items.iter().map(value).collect(),
        Value::Map(entries) => entries.iter().map(|(key, each)| (&key.text, value(each))).collect(),
        Value::Spelled(_, spelling) => spelling.as_str().into(),
        _ => node.to_json(),
    }
}
