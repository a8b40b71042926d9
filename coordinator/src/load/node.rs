//! A config's syntax tree, with the position of everything in it.

use std::sync::Arc;

use stackfleet_schemas::{Json, json, plain};

use crate::{
    diagnostic::{Diagnostic, Span},
    model::{Term, limits},
};

#[derive(Clone)]
pub struct Node {
    pub span: Span,
    pub value: Value,
}

#[derive(Clone)]
pub enum Value {
    Null,
    /// A number whose spelling matters, such as `24.10` or `007`, is text.
    Scalar(Json),
    /// A boolean that is not written in lower case, as in an extra spec's `True`.
    Spelled(bool, String),
    List(Vec<Node>),
    Map(Vec<(Key, Node)>),
    /// `!env NAME` and the like, until expansion.
    Tagged(String, Box<Node>),
    /// A template that refers to resources, with the variables that it uses.
    Later(Arc<(String, stackfleet_schemas::Fields)>),
    /// From HCL: a value that awaits other resources.
    Term(Term),
    /// From HCL: the name of an object to look up, once it is known.
    NamedLater(Term),
    /// Already reported as wrong.
    Invalid,
}

#[derive(Clone)]
pub struct Key {
    pub span: Span,
    pub text: String,
}

impl Node {
    pub fn from_json(value: Json, span: Span) -> Self {
        let value = match value {
            Json::Null => Value::Null,
            Json::Array(items) => Value::List(items.into_iter().map(|item| Self::from_json(item, span)).collect()),
            Json::Object(entries) => Value::Map(
                entries.into_iter().map(|(text, item)| (Key { span, text }, Self::from_json(item, span))).collect(),
            ),
            scalar => Value::Scalar(scalar),
        };
        Self { span, value }
    }

    pub fn to_json(&self) -> Json {
        match &self.value {
            Value::Null | Value::Invalid => Json::Null,
            Value::Scalar(scalar) => scalar.clone(),
            Value::Spelled(flag, _) => (*flag).into(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(entries) => entries.iter().map(|(key, item)| (&key.text, item.to_json())).collect(),
            Value::Tagged(_, inner) => inner.to_json(),
            Value::Later(later) => later.0.as_str().into(),
            Value::Term(term) | Value::NamedLater(term) => json!(term),
        }
    }

    /// What it counts as against the limit on values.
    pub fn size(&self) -> usize {
        match &self.value {
            Value::Scalar(Json::String(text)) => limits::text(text.len()),
            Value::List(items) => 1 + items.iter().map(Self::size).sum::<usize>(),
            _ => 1 + self.entries().iter().map(|(key, item)| limits::text(key.text.len()) + item.size()).sum::<usize>(),
        }
    }

    /// A scalar as it was written.
    pub fn text(&self) -> Option<String> {
        match &self.value {
            Value::Scalar(scalar) => Some(plain(scalar)),
            Value::Spelled(_, spelling) => Some(spelling.clone()),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|(each, _)| each.text == key).map(|(_, node)| node)
    }

    /// Anything but a mapping has none.
    pub fn entries(&self) -> &[(Key, Self)] {
        match &self.value {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    /// A lone value counts as a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::Null => &[],
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    /// `None` when something else has been said about this node already.
    pub fn error(&self, message: impl Into<String>) -> Option<Diagnostic> {
        (!matches!(self.value, Value::Invalid)).then(|| Diagnostic::new(self.span, message))
    }
}
