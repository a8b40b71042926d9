//! YAML text to a syntax tree.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::{
    DuplicateKeyPolicy, Location, NonFiniteFloatPolicy, Spanned, Tagged, UserMessageFormatter, budget, options,
};
use stackfleet_schemas::Json;

use super::node::{Key, Node, Value};
use crate::diagnostic::{Diagnostic, Span};

/// Values in one file, with aliases written out.
const MOST_NODES: usize = 3_000_000;
const DEEPEST: usize = 32;

/// The documents of `text`, which is source number `file`.
pub fn parse(text: &str, file: usize) -> Result<Vec<Node>, Diagnostic> {
    let options = options! {
        budget: budget! {
            max_nodes: MOST_NODES,
            max_events: 2 * MOST_NODES,
            max_aliases: MOST_NODES,
            max_merge_keys: MOST_NODES,
            max_depth: DEEPEST,
            enforce_alias_anchor_ratio: false,
        },
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        // Reported later, with every other mistake.
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        with_snippet: false,
    };
    let source = Source { text, file };
    match serde_saphyr::from_str_multiple_with_options::<Parsed, Vec<_>>(text, options) {
        Ok(documents) => Ok(documents.into_iter().map(|document| source.node(document)).collect()),
        Err(error) => {
            let span = error.location().map_or(Span { file, start: 0, end: 0 }, |location| source.span(location));
            let message = error.render_with_formatter(&UserMessageFormatter);
            let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
            Err(Diagnostic::new(span, format!("not valid YAML: {message}")))
        }
    }
}

type Parsed = Spanned<Tagged<Raw>>;

enum Raw {
    Scalar(Json),
    List(Vec<Parsed>),
    Map(Vec<(Spanned<KeyText>, Parsed)>),
}

struct Source<'a> {
    text: &'a str,
    file: usize,
}

impl Source<'_> {
    fn span(&self, location: Location) -> Span {
        let span = location.span();
        let start = span.byte_offset().unwrap_or_else(|| {
            self.text.char_indices().nth(span.offset() as usize).map_or(self.text.len(), |(at, _)| at) as u64
        }) as usize;
        Span { file: self.file, start, end: start + span.byte_len().unwrap_or(1) as usize }
    }

    fn node(&self, parsed: Parsed) -> Node {
        let span = self.span(parsed.defined);
        let Tagged(raw, tag) = parsed.value;
        let value = match raw {
            Raw::Scalar(Json::Null) => Value::Null,
            Raw::Scalar(text @ Json::String(_)) => Value::Scalar(text),
            Raw::Scalar(typed) => match (self.text.get(span.start..span.end), typed) {
                (Some(spelling), Json::Bool(flag)) if spelling != flag.to_string() => {
                    Value::Spelled(flag, spelling.to_owned())
                }
                (Some(spelling), Json::Number(number)) if spelling != number.to_string() => {
                    Value::Scalar(spelling.into())
                }
                (_, typed) => Value::Scalar(typed),
            },
            Raw::List(items) => Value::List(items.into_iter().map(|item| self.node(item)).collect()),
            Raw::Map(entries) => Value::Map(
                entries
                    .into_iter()
                    .map(|(key, item)| (Key { span: self.span(key.defined), text: key.value.0 }, self.node(item)))
                    .collect(),
            ),
        };
        match tag.filter(|tag| tag.starts_with('!') && tag.len() > 1) {
            Some(tag) => Node { span, value: Value::Tagged(tag, Box::new(Node { span, value })) },
            None => Node { span, value },
        }
    }
}

struct KeyText(String);

impl<'de> Deserialize<'de> for KeyText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let hint = "a key must be text; quote a key or value that starts with `{{`";
        String::deserialize(deserializer).map(Self).map_err(|_| D::Error::custom(hint))
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

macro_rules! visit_scalars {
    ($($method:ident($type:ty)),*) => {
        $(fn $method<E: Error>(self, value: $type) -> Result<Raw, E> {
            Ok(Raw::Scalar(value.into()))
        })*
    };
}

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    visit_scalars!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str),
        visit_string(String)
    );

    fn visit_i128<E: Error>(self, value: i128) -> Result<Raw, E> {
        self.visit_f64(value as f64)
    }

    fn visit_u128<E: Error>(self, value: u128) -> Result<Raw, E> {
        self.visit_f64(value as f64)
    }

    fn visit_unit<E: Error>(self) -> Result<Raw, E> {
        Ok(Raw::Scalar(Json::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Raw::Map)
    }
}
