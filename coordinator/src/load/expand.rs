//! Writes out what a config abbreviates: `{{ }}`, `for_each` and the tags that bring data in.
//! It makes one pass, so text from a file, a variable or the environment is never evaluated.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
    sync::Arc,
};

use itertools::Itertools;
use minijinja::value::Serde;
use stackfleet_schemas::{Fields, Json, json, kinds};

use super::{
    data,
    node::{Key, Node, Value},
};
use crate::{
    diagnostic::{Diagnostic, Span},
    model::expression,
};

/// Values that a whole config may expand to.
const MOST_NODES: usize = 5_000_000;

/// Variables by name. `None` is one whose own error has been reported.
pub type Scope = BTreeMap<String, Option<minijinja::Value>>;

pub struct Expander<'a> {
    /// What paths are relative to.
    pub folder: &'a Path,
    pub scope: Scope,
    pub errors: &'a mut Vec<Diagnostic>,
    pub nodes: usize,
}

pub fn is_section(name: &str) -> bool {
    kinds::sections(None).iter().any(|(_, placement)| placement.section == name)
}

impl Expander<'_> {
    /// One copy of `node` for each element of its `for_each`, each with `key` expanded; or just the one.
    pub fn repeated(&mut self, key: Option<&Key>, node: &Node) -> Vec<(Option<Key>, Node)> {
        let Some(collection) = node.get("for_each") else {
            return vec![(key.map(|key| self.key(key)), self.node(node))];
        };
        let collection = self.node(collection);
        let elements = match &collection.value {
            Value::List(items) => items.iter().map(Node::to_json).collect(),
            Value::Map(entries) => {
                entries.iter().map(|(key, item)| json!({"key": key.text, "value": item.to_json()})).collect()
            }
            _ => {
                self.errors.extend(
                    collection.error("`for_each` takes a list or a mapping that is known before the cloud is read"),
                );
                Vec::new()
            }
        };
        let name = node.get("as").and_then(Node::text).unwrap_or_else(|| "item".to_owned());
        let body = node.entries().iter().filter(|(key, _)| !matches!(key.text.as_str(), "for_each" | "as"));
        let body = Node { span: node.span, value: Value::Map(body.cloned().collect()) };

        let outer = [name.as_str(), "index"].map(|name| (name.to_owned(), self.scope.remove(name)));
        let mut copies = Vec::new();
        for (index, element) in elements.iter().enumerate() {
            if self.nodes > MOST_NODES {
                break;
            }
            self.scope.insert("index".to_owned(), Some(index.into()));
            self.scope.insert(name.clone(), Some(Serde(element).into()));
            copies.push((key.map(|key| self.key(key)), self.node(&body)));
        }
        for (name, value) in outer {
            self.scope.remove(&name);
            self.scope.extend(value.map(|value| (name, value)));
        }
        copies
    }

    pub fn node(&mut self, node: &Node) -> Node {
        self.nodes += 1;
        if self.nodes == MOST_NODES {
            self.errors
                .push(Diagnostic::new(node.span, format!("the config expands to more than {MOST_NODES} values")));
        }
        let value = match &node.value {
            Value::Scalar(Json::String(source)) if expression::is_template(source) => self.template(source, node.span),
            Value::List(items) => {
                Ok(Value::List(items.iter().flat_map(|item| self.repeated(None, item)).map(|(_, item)| item).collect()))
            }
            Value::Map(entries) => {
                let copies = entries.iter().flat_map(|(key, item)| self.repeated(Some(key), item));
                Ok(Value::Map(copies.filter_map(|(key, item)| Some((key?, item))).collect()))
            }
            Value::Tagged(tag, argument) => self.tagged(tag, argument),
            other => Ok(other.clone()),
        };
        let value = value.unwrap_or_else(|error| {
            self.errors.push(error);
            Value::Invalid
        });
        Node { span: node.span, value }
    }

    fn key(&mut self, key: &Key) -> Key {
        if !expression::is_template(&key.text) {
            return key.clone();
        }
        let node = self.node(&Node { span: key.span, value: Value::Scalar(key.text.as_str().into()) });
        let text = node.text().unwrap_or_else(|| {
            self.errors.extend(node.error("a key must be text that is known before the cloud is read"));
            format!("{} ({})", key.text, self.nodes)
        });
        Key { span: key.span, text }
    }

    fn template(&mut self, source: &str, span: Span) -> Result<Value, Diagnostic> {
        let failed = |message| Diagnostic::new(span, message);
        let mut used = BTreeMap::new();
        let mut refers_to_resources = false;
        for name in expression::variables(source).map_err(failed)?.into_iter().sorted() {
            match self.scope.get(&name) {
                Some(Some(value)) => drop(used.insert(name, value.clone())),
                Some(None) => return Ok(Value::Invalid),
                None if is_section(&name) => refers_to_resources = true,
                None if expression::is_builtin(&name) => {}
                None => {
                    let error = failed(format!("there is no variable `{name}`"))
                        .help("declare it under `vars`, or mark literal text with `!raw`");
                    return Err(error.suggest(&name, self.scope.keys().map(String::as_str)));
                }
            }
        }
        if refers_to_resources {
            // The rest of a variable may be a secret, such as another column of a user's row.
            let paths = expression::variable_paths(source).map_err(failed)?;
            let used: Fields =
                used.into_iter().map(|(name, value)| (name.clone(), used_part(&name, json!(value), &paths))).collect();
            return Ok(Value::Later(Arc::new((source.to_owned(), used))));
        }
        let result = expression::render(source, used.into())
            .map_err(|message| failed(self.missing_key(source).unwrap_or(message)))?;
        self.nodes += result.as_array().map_or(0, Vec::len).min((MOST_NODES - 1).saturating_sub(self.nodes));
        Ok(Node::from_json(result, span).value)
    }

    /// The evaluator says only that something is undefined.
    fn missing_key(&self, source: &str) -> Option<String> {
        expression::variable_paths(source).ok()?.iter().sorted().find_map(|path| {
            let (name, key) = path.split('.').next_tuple()?;
            let value = json!(self.scope.get(name)?.as_ref()?);
            let keys = value.as_object().filter(|entries| !entries.contains_key(key))?.keys();
            Some(format!("`{name}` has no `{key}`; it has: {}", keys.format(", ")))
        })
    }

    fn tagged(&mut self, tag: &str, argument: &Node) -> Result<Value, Diagnostic> {
        if tag == "!raw" {
            return Ok(argument.value.clone());
        }
        let span = argument.span;
        let argument = self.node(argument);
        let Some(text) = argument.text() else {
            return argument.error(format!("`{tag}` takes a name or a path")).map_or(Ok(Value::Invalid), Err);
        };
        let failed = |error: anyhow::Error| Diagnostic::new(span, format!("{error:#}"));
        let read = || data::read_text(&self.folder.join(&text)).map_err(failed);
        match tag {
            "!env" => match std::env::var(&text) {
                Ok(value) => Ok(Value::Scalar(value.into())),
                Err(std::env::VarError::NotPresent) => {
                    Err(Diagnostic::new(span, format!("the environment has no `{text}`")))
                }
                Err(_) => Err(Diagnostic::new(span, format!("the environment's `{text}` is not UTF-8"))),
            },
            "!file" => Ok(Value::Scalar(read()?.into())),
            "!template" => self.template(&read()?, span),
            "!csv" => {
                Ok(Node::from_json(data::rows(&read()?).map_err(|error| failed(error.context(text.clone())))?, span)
                    .value)
            }
            _ => Err(Diagnostic::new(span, format!("unknown tag `{tag}`"))
                .help("the tags are !env, !file, !template, !csv and !raw")),
        }
    }
}

fn used_part(name: &str, mut value: Json, paths: &HashSet<String>) -> Json {
    let keys: Vec<&str> =
        paths.iter().filter_map(|path| path.strip_prefix(name)?.strip_prefix('.')?.split('.').next()).collect();
    if let (Json::Object(entries), false) = (&mut value, paths.contains(name)) {
        entries.retain(|key, _| keys.contains(&key.as_str()));
    }
    value
}
