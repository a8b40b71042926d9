//! Writes out what a config abbreviates: `{{ }}`, `for_each` and the tags that bring data in.
//! It makes one pass, so text from a file, a variable or the environment is never evaluated.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
    rc::Rc,
    sync::Arc,
};

use itertools::Itertools;
use minijinja::value::{Serde, ValueKind};
use stackfleet_schemas::{Fields, Json, json, kinds};

use super::{
    csv, data,
    node::{Key, Node, Value},
    vars::mentions,
};
use crate::{
    diagnostic::{Diagnostic, Span},
    model::{
        expression::{self, Spent},
        limits::{self, Tally},
    },
};

/// Of all expressions together.
const MOST_STEPS: u64 = 30_000_000;
/// A `for_each` stops once it has made this many mistakes, since further copies tend to repeat them.
const MOST_MISTAKES: usize = 100;

/// Variables by name. `None` is one whose own error has been reported.
pub type Scope = BTreeMap<String, Option<minijinja::Value>>;

pub struct Expander<'a> {
    /// What paths are relative to.
    folder: &'a Path,
    pub scope: Scope,
    pub errors: &'a mut Vec<Diagnostic>,
    spent: Spent,
    /// The variables of each template, which would otherwise be parsed once more for each copy.
    names: HashMap<String, Rc<[String]>>,
}

pub fn is_section(name: &str) -> bool {
    kinds::sections(None).iter().any(|(_, placement)| placement.section == name)
}

impl<'a> Expander<'a> {
    pub fn new(folder: &'a Path, errors: &'a mut Vec<Diagnostic>) -> Self {
        Self { folder, scope: Scope::new(), errors, spent: Spent::default(), names: HashMap::new() }
    }

    /// None if a limit was passed, since entries would be reported as missing.
    pub fn documents(&mut self, written: Vec<Node>) -> Vec<Node> {
        // Variables had an allowance of their own: they count again where they are used.
        self.refund_to(Tally::default());
        let mut documents = Vec::new();
        written.into_iter().for_each(|document| self.repeat(None, &document, &mut |_, copy| documents.push(copy)));
        if self.is_over_limit() { Vec::new() } else { documents }
    }

    /// It has been reported, and nothing more is expanded.
    fn is_over_limit(&self) -> bool {
        self.spent.values.is_over() || self.spent.steps > MOST_STEPS
    }

    /// False once a limit has been passed.
    fn spend(&mut self, values: usize, steps: usize, span: Span) -> bool {
        if !self.is_over_limit() {
            let outcome = self.spent.values.add(values).and_then(|()| self.take_steps(steps));
            self.errors.extend(outcome.err().map(|message| Diagnostic::new(span, message)));
        }
        !self.is_over_limit()
    }

    fn take_steps(&mut self, steps: usize) -> Result<(), String> {
        self.spent.steps += steps as u64;
        match self.spent.steps > MOST_STEPS {
            true => Err(format!("the config takes more than {MOST_STEPS} steps to evaluate")),
            false => Ok(()),
        }
    }

    fn refund_to(&mut self, values: Tally) {
        if !self.is_over_limit() {
            self.spent.values = values;
        }
    }

    /// A `for_each`'s own value is not kept, so it counts as work and not as values.
    fn collection(&mut self, written: &Node) -> Node {
        let before = self.spent.values;
        let collection = self.node(written);
        let size = self.spent.values.count() - before.count();
        self.refund_to(before);
        self.spend(0, size, written.span);
        collection
    }

    /// Emits a copy of `node` for each element of its `for_each`, each with `key` expanded; or just the one.
    fn repeat(&mut self, key: Option<&Key>, node: &Node, emit: &mut dyn FnMut(Option<Key>, Node)) {
        let Some(collection) = node.get("for_each") else {
            return emit(key.map(|key| self.key(key)), self.node(node));
        };
        let collection = self.collection(collection);
        let Some(count) = length(&collection) else {
            let error = collection.error("`for_each` takes a list or a mapping that is known before the cloud is read");
            return self.errors.extend(error);
        };
        let name = element_name(node);
        let body = Node { span: node.span, value: Value::Map(repeated_entries(node).cloned().collect()) };
        // Loops inside loops are refused from their lengths, not after millions of copies.
        let each = if count > 1 { self.fewest_values(&body, &[name.clone(), "index".to_owned()]) } else { 0 };
        let fewest = count.saturating_mul(each);
        if self.spent.values.clone().add(fewest).is_err() {
            self.spend(fewest, 0, collection.span);
        }

        let outer = [name.as_str(), "index"].map(|name| (name.to_owned(), self.scope.remove(name)));
        let first_mistake = self.errors.len();
        for index in 0..count {
            let mistakes = self.errors.len();
            if self.is_over_limit() || mistakes - first_mistake >= MOST_MISTAKES {
                break;
            }
            let element = match collection.entries().get(index) {
                Some((key, item)) => json!({"key": key.text, "value": item.to_json()}),
                None => collection.items()[index].to_json(),
            };
            self.scope.insert("index".to_owned(), Some(index.into()));
            self.scope.insert(name.clone(), Some(Serde(element).into()));
            emit(key.map(|key| self.key(key)), self.node(&body));
            for error in &mut self.errors[mistakes..] {
                error.help.get_or_insert_with(|| format!("this is for element {} of {count} in `for_each`", index + 1));
            }
        }
        for (name, value) in outer {
            self.scope.remove(&name);
            self.scope.extend(value.map(|value| (name, value)));
        }
    }

    /// The least that `node` expands to, whatever the loop variables `open` turn out to be.
    fn fewest_values(&mut self, node: &Node, open: &[String]) -> usize {
        let (mut copies, mut open) = (1, open.to_vec());
        if let Some(collection) = node.get("for_each") {
            if mentions(collection).iter().any(|name| open.contains(name)) {
                return 0;
            }
            let mistakes = self.errors.len();
            copies = length(&self.collection(collection)).unwrap_or(0);
            if !self.is_over_limit() {
                self.errors.truncate(mistakes);
            }
            open.push(element_name(node));
        }
        let children = match &node.value {
            Value::List(items) => items.iter().collect_vec(),
            _ => repeated_entries(node).map(|(_, item)| item).collect(),
        };
        let own = children.into_iter().map(|child| self.fewest_values(child, &open)).fold(1, usize::saturating_add);
        copies.saturating_mul(own)
    }

    pub fn node(&mut self, node: &Node) -> Node {
        let size = if let Value::Scalar(_) = node.value { node.size() } else { 1 };
        let value = match &node.value {
            _ if self.is_over_limit() => Ok(Value::Invalid),
            Value::Scalar(Json::String(source)) if expression::is_template(source) => self.template(source, node.span),
            _ if !self.spend(size, 0, node.span) => Ok(Value::Invalid),
            Value::List(items) => {
                let mut copies = Vec::with_capacity(items.len());
                items.iter().for_each(|item| self.repeat(None, item, &mut |_, copy| copies.push(copy)));
                Ok(Value::List(copies))
            }
            Value::Map(entries) => {
                let mut copies = Vec::with_capacity(entries.len());
                for (key, item) in entries {
                    self.repeat(Some(key), item, &mut |key, copy| copies.extend(key.map(|key| (key, copy))));
                }
                Ok(Value::Map(copies))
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
            self.spend(limits::text(key.text.len()), 0, key.span);
            return key.clone();
        }
        let node = self.node(&Node { span: key.span, value: Value::Scalar(key.text.as_str().into()) });
        let text = node.text().unwrap_or_else(|| {
            self.errors.extend(node.error(match node.value {
                Value::Null => "this key's value is empty",
                _ => "a key must be text that is known before the cloud is read",
            }));
            // A stand-in that differs from every other, so that it is not reported as declared twice.
            self.spend(1, 0, key.span);
            format!("{} ({})", key.text, self.spent.values.count())
        });
        Key { span: key.span, text }
    }

    fn names_in(&mut self, source: &str) -> Result<Rc<[String]>, String> {
        if let Some(names) = self.names.get(source) {
            return Ok(names.clone());
        }
        let names: Rc<[String]> = expression::variables(source)?.into_iter().sorted().collect();
        self.names.insert(source.to_owned(), names.clone());
        Ok(names)
    }

    fn template(&mut self, source: &str, span: Span) -> Result<Value, Diagnostic> {
        let failed = |message| Diagnostic::new(span, message);
        // Compiling is work too.
        self.take_steps(source.len() / 4).map_err(failed)?;
        let mut used = BTreeMap::new();
        let mut refers_to_resources = false;
        for name in self.names_in(source).map_err(failed)?.iter() {
            match self.scope.get(name) {
                Some(Some(value)) => drop(used.insert(name.clone(), value.clone())),
                Some(None) => return Ok(Value::Invalid),
                None if is_section(name) => refers_to_resources = true,
                None if expression::is_builtin(name) => {}
                None => {
                    let error = failed(format!("there is no variable `{name}`"))
                        .help("declare it under `vars`, or mark literal text with `!raw`");
                    return Err(error.suggest(name, self.scope.keys().map(String::as_str)));
                }
            }
        }
        if refers_to_resources {
            // The rest of a variable may be a secret, such as another column of a user's row.
            let paths = expression::variable_paths(source).map_err(failed)?;
            self.spent.values.add(limits::text(source.len())).map_err(failed)?;
            let mut kept = Fields::new();
            for (name, value) in used {
                let part = used_part(&name, value, &paths);
                expression::measure(&part, 0, &mut self.spent.values).map_err(failed)?;
                kept.insert(name.into(), json!(part));
            }
            return Ok(Value::Later(Arc::new((source.to_owned(), kept))));
        }
        let result = expression::render_counting(expression::environment(), source, used.into(), &mut self.spent);
        let result = result.map_err(|message| failed(self.missing_key(source).unwrap_or(message)))?;
        self.take_steps(0).map_err(failed)?;
        Ok(Node::from_json(result, span).value)
    }

    /// The evaluator says only that something is undefined.
    fn missing_key(&self, source: &str) -> Option<String> {
        expression::variable_paths(source).ok().filter(|_| !self.is_over_limit())?.iter().sorted().find_map(|path| {
            let (name, key) = path.split('.').next_tuple()?;
            let value = json!(self.scope.get(name)?.as_ref()?);
            let keys = value.as_object().filter(|entries| !entries.contains_key(key))?.keys();
            Some(format!("`{name}` has no `{key}`; it has: {}", keys.format(", ")))
        })
    }

    fn tagged(&mut self, tag: &str, argument: &Node) -> Result<Value, Diagnostic> {
        if tag == "!raw" {
            let fits = self.spend(argument.size(), 0, argument.span);
            return Ok(if fits { argument.value.clone() } else { Value::Invalid });
        }
        let span = argument.span;
        let argument = self.node(argument);
        let Some(text) = argument.text() else {
            return argument.error(format!("`{tag}` takes a name or a path")).map_or(Ok(Value::Invalid), Err);
        };
        let failed = |error: anyhow::Error| Diagnostic::new(span, format!("{error:#}"));
        let folder = self.folder;
        let read = || data::read_text(&folder.join(&text)).map_err(failed);
        let content = match tag {
            "!env" => std::env::var(&text).map_err(|error| match error {
                std::env::VarError::NotPresent => Diagnostic::new(span, format!("the environment has no `{text}`")),
                _ => Diagnostic::new(span, format!("the environment's `{text}` is not UTF-8")),
            })?,
            "!file" => read()?,
            "!template" => return self.template(&read()?, span),
            "!csv" => {
                return csv::rows(&read()?, span, &mut self.spent.values).map_err(|error| failed(error.context(text)));
            }
            _ => {
                let error = Diagnostic::new(span, format!("unknown tag `{tag}`"));
                return Err(error.help("the tags are !env, !file, !template, !csv and !raw"));
            }
        };
        self.spend(limits::text(content.len()), 0, span);
        Ok(Value::Scalar(content.into()))
    }
}

fn length(collection: &Node) -> Option<usize> {
    match &collection.value {
        Value::List(items) => Some(items.len()),
        Value::Map(entries) => Some(entries.len()),
        _ => None,
    }
}

fn element_name(node: &Node) -> String {
    node.get("as").and_then(Node::text).unwrap_or_else(|| "item".to_owned())
}

fn repeated_entries(node: &Node) -> impl Iterator<Item = &(Key, Node)> {
    node.entries().iter().filter(|(key, _)| !matches!(key.text.as_str(), "for_each" | "as"))
}

fn used_part(name: &str, value: minijinja::Value, paths: &HashSet<String>) -> minijinja::Value {
    if value.kind() != ValueKind::Map || paths.contains(name) {
        return value;
    }
    let keys = paths.iter().filter_map(|path| path.strip_prefix(name)?.strip_prefix('.')?.split('.').next());
    let entry = |key: &str| Some((key.to_owned(), value.get_attr(key).ok().filter(|each| !each.is_undefined())?));
    keys.filter_map(entry).collect::<BTreeMap<_, _>>().into()
}
