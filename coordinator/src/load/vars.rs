//! A config's `vars`, and what the command line puts in their place.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use minijinja::value::Serde;
use stackfleet_schemas::Json;

use super::{
    expand::Expander,
    node::{Key, Node, Value},
};
use crate::{diagnostic::Diagnostic, model::expression};

/// A value given from outside the config.
pub enum Override {
    /// `--var`: text, read as a number, a boolean or JSON where the declared value is one.
    Flag(String, String),
    File(Key, Node),
}

/// Evaluates the variables into the expander's scope, each after those that it uses.
pub fn define(expander: &mut Expander<'_>, declared: Vec<(Key, Node)>, overrides: Vec<Override>) {
    let mut pending: BTreeMap<String, (Key, Node)> = BTreeMap::new();
    for (key, node) in declared {
        if let Some((first, _)) = pending.insert(key.text.clone(), (key.clone(), node)) {
            let error = Diagnostic::new(key.span, format!("the variable `{}` is declared twice", key.text));
            expander.errors.push(error.also(first.span, "first declared here"));
        }
    }
    for given in overrides {
        expander.errors.extend(replace(&mut pending, given).err());
    }

    let mut awaited: BTreeMap<String, HashSet<String>> = BTreeMap::new();
    let mut users: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (name, (_, node)) in &pending {
        let used: HashSet<String> = mentions(node).into_iter().filter(|used| pending.contains_key(used)).collect();
        used.iter().for_each(|used| users.entry(used.clone()).or_default().push(name.clone()));
        awaited.insert(name.clone(), used);
    }
    let mut ready = awaited.iter().filter(|(_, used)| used.is_empty()).map(|(name, _)| name.clone()).collect_vec();
    while let Some((key, node)) = ready.pop().and_then(|name| pending.remove(&name)) {
        let is_last =
            |user: &String| awaited.get_mut(user).is_some_and(|used| used.remove(&key.text) && used.is_empty());
        ready.extend(users.remove(&key.text).into_iter().flatten().filter(is_last));
        evaluate(expander, key, &node);
    }
    if let Some((first, _)) = pending.values().next() {
        let names = pending.keys().map(|name| format!("`{name}`")).join(", ");
        expander.errors.push(Diagnostic::new(first.span, format!("these variables are defined in a circle: {names}")));
        expander.scope.extend(pending.into_keys().map(|name| (name, None)));
    }
}

fn evaluate(expander: &mut Expander<'_>, key: Key, node: &Node) {
    let errors_before = expander.errors.len();
    let value = expander.node(node);
    if value.is_null() {
        let error = Diagnostic::new(key.span, format!("the variable `{}` has no value", key.text));
        expander.errors.push(error.help("give it one here, or with --var or --var-file"));
    } else if refers_to_resources(&value) {
        expander.errors.push(Diagnostic::new(key.span, "a variable cannot refer to a resource"));
    }
    let sound = expander.errors.len() == errors_before && !matches!(value.value, Value::Invalid);
    expander.scope.insert(key.text, sound.then(|| Serde(value.to_json()).into()));
}

fn replace(declared: &mut BTreeMap<String, (Key, Node)>, given: Override) -> Result<(), Diagnostic> {
    let (name, span) = match &given {
        Override::Flag(name, _) => (name.clone(), None),
        Override::File(key, _) => (key.text.clone(), Some(key.span)),
    };
    let Some((_, node)) = declared.get_mut(&name) else {
        let error = Diagnostic::new(span, format!("the config declares no variable `{name}` under `vars`"));
        return Err(error.suggest(&name, declared.keys().map(String::as_str)));
    };
    *node = match given {
        Override::File(_, node) => node,
        Override::Flag(_, text) => {
            let value = match node.to_json() {
                Json::Null | Json::String(_) => Json::String(text),
                // As in a file, `24.10` and `007` keep their spelling.
                Json::Number(_) if is_spelled_number(&text) => Json::String(text),
                default => serde_json::from_str(&text)
                    .ok()
                    .filter(|value| std::mem::discriminant(value) == std::mem::discriminant(&default))
                    .ok_or_else(|| {
                        Diagnostic::new(node.span, format!("--var {name} must be JSON of the same type as this"))
                    })?,
            };
            Node {
                span: node.span,
                value: Value::Tagged("!raw".to_owned(), Box::new(Node::from_json(value, node.span))),
            }
        }
    };
    Ok(())
}

fn is_spelled_number(text: &str) -> bool {
    text.parse().is_ok_and(f64::is_finite)
        && !text.parse::<serde_json::Number>().is_ok_and(|number| number.to_string() == text)
}

/// The names that the expressions in `node` take from their surroundings.
pub fn mentions(node: &Node) -> HashSet<String> {
    let in_text = |text: &str| {
        if expression::is_template(text) { expression::variables(text).unwrap_or_default() } else { HashSet::new() }
    };
    match &node.value {
        Value::Scalar(Json::String(text)) => in_text(text),
        Value::List(items) => items.iter().flat_map(mentions).collect(),
        Value::Map(entries) => entries.iter().flat_map(|(key, item)| &in_text(&key.text) | &mentions(item)).collect(),
        Value::Tagged(tag, argument) if tag != "!raw" => mentions(argument),
        _ => HashSet::new(),
    }
}

fn refers_to_resources(node: &Node) -> bool {
    match &node.value {
        Value::Later(_) => true,
        Value::List(items) => items.iter().any(refers_to_resources),
        _ => node.entries().iter().any(|(_, item)| refers_to_resources(item)),
    }
}
