//! Ansible's variables, each evaluated when it is first used.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    path::PathBuf,
    sync::LazyLock,
};

use anyhow::ensure;
use itertools::Itertools;
use minijinja::{
    Environment, ErrorKind,
    value::{Rest, Serde},
};
use stackfleet_schemas::{Fields, Json, items, plain, types::Type};

use crate::{
    diagnostic::{Diagnostic, Sources, Span},
    load::{
        data,
        node::{Node, Value},
        yaml,
    },
    model::expression,
};

/// The longest chain of variables, and the size of the largest one as JSON.
const DEEPEST: usize = 24;
const LARGEST: usize = 16 << 20;

/// A value that only a run of Ansible has. It passes through expressions as text between private characters.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub enum Opaque {
    Vault,
    Environment(String),
    File(String),
    /// It may be in a file that was not given, such as the vault.
    Undefined(String),
    /// A fact, another lookup, or a filter that we lack.
    Other(String),
}

const BRACKETS: (char, char) = ('\u{e000}', '\u{e001}');
const OMIT: &str = "\u{e002}";

impl Opaque {
    fn text(&self) -> String {
        format!("{}{}{}", BRACKETS.0, stackfleet_schemas::json!(self), BRACKETS.1)
    }

    /// The first one at any depth of `value`.
    pub fn within(value: &Json) -> Option<Self> {
        match value {
            Json::String(text) => {
                let inside = text.split_once(BRACKETS.0)?.1.split(BRACKETS.1).next().unwrap_or_default();
                Some(serde_json::from_str(inside).unwrap_or_else(|_| Self::Other("a value from elsewhere".into())))
            }
            Json::Object(entries) => {
                entries.iter().find_map(|(key, each)| Self::within(&key.as_str().into()).or_else(|| Self::within(each)))
            }
            _ => items(value).iter().find_map(Self::within),
        }
    }

    /// The tag that brings the same value into a config, and its argument.
    pub fn tag_of(value: &Json) -> Option<(&'static str, String)> {
        match Self::within(value).filter(|opaque| *value == opaque.text())? {
            Self::Environment(name) => Some(("!env", name)),
            Self::File(path) => Some(("!file", path)),
            Self::Vault | Self::Undefined(_) | Self::Other(_) => None,
        }
    }
}

impl fmt::Display for Opaque {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Vault => f.write_str("is encrypted with Ansible Vault"),
            Self::Environment(name) => write!(f, "comes from the environment's `{name}`"),
            Self::File(path) => write!(f, "comes from the file {path}"),
            Self::Undefined(name) => write!(f, "needs the variable `{name}`, which none of the given files sets"),
            Self::Other(what) => write!(f, "needs {what}"),
        }
    }
}

/// Ours, with the parts of Ansible's that such variables commonly use.
static JINJA: LazyLock<Environment<'static>> = LazyLock::new(|| {
    use minijinja::Value;
    let mut jinja = expression::environment().clone();
    jinja.add_global("omit", OMIT);
    jinja.add_function("lookup", |plugin: &str, Rest(terms): Rest<Value>| {
        let term = terms.iter().exactly_one().ok().and_then(Value::as_str).filter(|term| !term.contains(BRACKETS.0));
        let opaque = match (plugin.trim_start_matches("ansible.builtin."), term) {
            ("env", Some(name)) => Opaque::Environment(name.to_owned()),
            ("file", Some(path)) => Opaque::File(path.to_owned()),
            _ => Opaque::Other(format!("Ansible's `{plugin}` lookup")),
        };
        opaque.text()
    });
    jinja.add_filter("bool", |value: Value| {
        value.to_string() == "1" || Type::Flag.coerce(&value.to_string().into()) == Ok(true.into())
    });
    jinja.add_filter("ternary", |test: Value, yes: Value, no: Value| if test.is_true() { yes } else { no });
    jinja.add_filter("flatten", |list: Value| Value::from(Serde(flatten(&stackfleet_schemas::json!(list)))));
    jinja.add_filter("combine", |Rest(maps): Rest<Value>| {
        let maps = maps.iter().map(|map| serde_json::to_value(map).and_then(serde_json::from_value::<Fields>));
        let merged: Result<Fields, _> = maps.flatten_ok().collect();
        merged
            .map(|merged| Value::from(Serde(merged)))
            .map_err(|_| minijinja::Error::new(ErrorKind::InvalidOperation, "`combine` takes mappings"))
    });
    jinja
});

fn flatten(list: &Json) -> Vec<Json> {
    items(list).iter().flat_map(|each| if each.is_array() { flatten(each) } else { vec![each.clone()] }).collect()
}

#[derive(Default)]
pub struct Variables {
    pub sources: Sources,
    written: BTreeMap<String, (Span, Node)>,
    values: HashMap<String, Json>,
    /// Those being evaluated, outermost first.
    chain: Vec<String>,
    /// What the evaluation has produced so far, in bytes.
    produced: usize,
}

impl Variables {
    pub fn read(files: &[PathBuf]) -> anyhow::Result<Self> {
        let mut variables = Self::default();
        for path in files {
            let text = data::read_text(path)?;
            ensure!(
                !text.starts_with("$ANSIBLE_VAULT"),
                "{} is encrypted with Ansible Vault; convert a decrypted copy, whose passwords are not written out",
                path.display()
            );
            let file = variables.sources.add(path.display().to_string(), text);
            let refuse = |error| variables.sources.render(vec![error]);
            for document in yaml::parse(variables.sources.text(file), file).map_err(refuse)? {
                match document.value {
                    Value::Map(entries) => {
                        variables.written.extend(entries.into_iter().map(|(key, node)| (key.text, (key.span, node))))
                    }
                    Value::Null => {}
                    _ => return Err(refuse(Diagnostic::new(document.span, "expected a mapping of variables")).into()),
                }
            }
        }
        Ok(variables)
    }

    pub fn span(&self, name: &str) -> Option<Span> {
        self.written.get(name).map(|(span, _)| *span)
    }

    pub fn unused(&self) -> impl Iterator<Item = &String> {
        self.written.keys().filter(|name| !self.values.contains_key(*name))
    }

    /// Null if it is not set.
    pub fn value(&mut self, name: &str) -> Result<Json, Diagnostic> {
        if let Some(value) = self.values.get(name) {
            return Ok(value.clone());
        }
        let Some((span, node)) = self.written.get(name).cloned() else { return Ok(Json::Null) };
        if self.chain.iter().any(|each| each == name) || self.chain.len() == DEEPEST {
            let chain = self.chain.iter().map(String::as_str).chain([name]).join(" → ");
            return Err(Diagnostic::new(span, format!("these variables go in a circle, or too deep: {chain}")));
        }
        self.chain.push(name.to_owned());
        let value = self.evaluate(&node);
        self.chain.pop();
        value.inspect(|value| drop(self.values.insert(name.to_owned(), value.clone())))
    }

    fn evaluate(&mut self, node: &Node) -> Result<Json, Diagnostic> {
        match &node.value {
            Value::Scalar(Json::String(source)) => self.template(source, node.span),
            Value::List(elements) => elements.iter().map(|each| self.evaluate(each)).collect(),
            Value::Map(entries) => {
                let entries = entries
                    .iter()
                    .map(|(key, each)| Ok((plain(&self.template(&key.text, key.span)?), self.evaluate(each)?)));
                entries.filter_ok(|(_, value)| value != OMIT).collect()
            }
            Value::Tagged(tag, _) if tag == "!vault" => Ok(Opaque::Vault.text().into()),
            Value::Tagged(tag, _) if tag != "!unsafe" => Ok(Opaque::Other(format!("the tag {tag}")).text().into()),
            _ => Ok(node.to_json()),
        }
    }

    fn template(&mut self, source: &str, span: Span) -> Result<Json, Diagnostic> {
        if !expression::is_template(source) {
            return Ok(source.into());
        }
        // A folded block ends with a newline, and is one expression all the same.
        let source =
            Some(source.trim()).filter(|text| text.starts_with("{{") && text.ends_with("}}")).unwrap_or(source);
        let names = expression::variables(source).map_err(|why| Diagnostic::new(span, why))?;
        let mut scope = Fields::new();
        for name in names.into_iter().sorted().filter(|name| !JINJA.globals().any(|(global, _)| global == name)) {
            if self.written.contains_key(&name) {
                scope.insert(name.as_str().into(), self.value(&name)?);
            } else if is_set_by_ansible(&name) {
                scope.insert(name.as_str().into(), Opaque::Other(format!("Ansible's `{name}`")).text().into());
            } else if !source.contains("default") && !source.contains("defined") {
                scope.insert(name.as_str().into(), Opaque::Undefined(name).text().into());
            }
        }
        let unknown = scope.values().filter(|value| value.is_string()).find_map(Opaque::within);
        let unknown = unknown.or_else(|| source.contains("lookup").then(|| Opaque::Other("a lookup".into())));
        let value = match (expression::render_in(&JINJA, source, Serde(scope).into()), unknown) {
            // Whatever was computed from the stand-in is not what Ansible would compute.
            (Ok(value), Some(unknown)) if Opaque::within(&value).is_none() => unknown.text().into(),
            (Ok(value), _) => value,
            (Err(_), Some(unknown)) => unknown.text().into(),
            (Err(why), None) => Opaque::Other(format!("more of Ansible to be evaluated ({why})")).text().into(),
        };
        self.produced += value.to_string().len();
        if self.produced > LARGEST {
            return Err(Diagnostic::new(span, format!("the variables expand to more than {} MiB", LARGEST >> 20)));
        }
        Ok(value)
    }
}

fn is_set_by_ansible(name: &str) -> bool {
    let others = ["playbook_dir", "role_path", "hostvars", "groups", "vars", "query", "q"];
    name.starts_with("ansible_") || name.starts_with("inventory_") || others.contains(&name)
}
