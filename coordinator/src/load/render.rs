//! `stackfleet render`: a config as one YAML document, with everything written out and its secrets hidden.

use itertools::Itertools;
use stackfleet_schemas::{Field, Json, KindRef, json, kind::Shape, kinds};

use super::{
    Config,
    node::{Node, Value},
};

impl Config {
    pub fn render(&self) -> anyhow::Result<String> {
        let mut whole = json!({"stack": self.origin.stack});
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
        Ok(serde_saphyr::to_string(&whole)?)
    }
}

/// An entry of `kind`, or without one a document.
fn entry(kind: Option<KindRef>, node: &Node) -> Json {
    let Value::Map(entries) = &node.value else { return value(node) };
    let shown =
        |key: &str, node: &Node| match kinds::sections(kind).iter().find(|(_, placement)| placement.section == key) {
            Some((kind, placement)) => match placement.shape {
                Shape::Keyed => node.entries().iter().map(|(key, each)| (&key.text, entry(Some(kind), each))).collect(),
                Shape::Listed => node.items().iter().map(|each| entry(Some(kind), each)).collect(),
                Shape::Single => entry(Some(kind), node),
            },
            None if kind.and_then(|kind| Field::named(&kind.fields, key)).is_some_and(|field| field.secret) => {
                "(secret)".into()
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
