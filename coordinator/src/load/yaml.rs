//! YAML text to a syntax tree.

use std::{collections::HashMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};
use serde_saphyr::{
    DuplicateKeyPolicy, Error as YamlError, Location, NonFiniteFloatPolicy, Spanned, Tagged, UserMessageFormatter,
    budget,
    budget::BudgetBreach,
    granit_parser::{Event, Parser},
    options,
};
use stackfleet_schemas::Json;

use super::node::{Key, Node, Value};
use crate::{
    diagnostic::{Diagnostic, Span},
    model::limits::{LARGEST_FILE, MOST_VALUES},
};

const DEEPEST: usize = 32;
/// The parser keeps a second copy of whatever is under an anchor.
const MOST_ANCHORED: usize = 500_000;

/// The documents of `text`, which is source number `file`.
pub fn parse(text: &str, file: usize) -> Result<Vec<Node>, Diagnostic> {
    if let Some(start) = where_too_large(text) {
        return Err(Diagnostic::new(Span { file, start, end: start + 1 }, too_many_values()));
    }
    let mut options = options! {
        budget: budget! {
            max_nodes: MOST_VALUES,
            max_events: 4 * MOST_VALUES,
            max_documents: MOST_VALUES,
            max_aliases: MOST_VALUES,
            max_merge_keys: MOST_VALUES,
            max_anchors: MOST_ANCHORED,
            max_recorded_anchor_events: MOST_ANCHORED,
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
    // What aliases stand for counts among the nodes.
    options.alias_limits.max_total_replayed_events = usize::MAX;
    match serde_saphyr::from_str_multiple_with_options::<Parsed, Vec<_>>(text, options) {
        Ok(documents) => {
            let mut documents: Vec<Node> = documents.into_iter().map(|document| document.0).collect();
            documents.iter_mut().for_each(|document| tie_to_source(document, text, file));
            Ok(documents)
        }
        Err(error) => {
            // Not every error knows its place in bytes.
            let characters = error.location().map_or(0, |location| location.span().offset() as usize);
            let start = text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at);
            Err(Diagnostic::new(Span { file, start, end: start + 1 }, cause(&error)))
        }
    }
}

/// Counts values without making them or writing out aliases, which refuses a vast file several times sooner.
fn where_too_large(text: &str) -> Option<usize> {
    // Each entry and element needs one of these marks, so most files are plainly too small to count.
    let marks = text.bytes().filter(|byte| b":,-[{?".contains(byte)).count();
    if (2 * marks).saturating_mul(1 + text.matches('*').count()) <= MOST_VALUES {
        return None;
    }
    let mut count: usize = 0;
    let mut open: Vec<(usize, usize)> = Vec::new();
    let mut anchored: HashMap<usize, usize> = HashMap::new();
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        match event {
            Event::Scalar { .. } => count += 1,
            Event::Alias { anchor_id, .. } => count += anchored.get(&anchor_id).copied().unwrap_or(1),
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                open.push((anchor_id, count));
                count += 1;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                anchored.extend(open.pop().map(|(anchor, before)| (anchor, count - before)));
            }
            _ => {}
        }
        if count > MOST_VALUES {
            return Some(span.start.byte_offset().unwrap_or(0));
        }
    }
    None
}

fn too_many_values() -> String {
    format!("the file has more than {MOST_VALUES} values, with aliases written out")
}

fn cause(error: &YamlError) -> String {
    let too_deep = || format!("this is nested more than {DEEPEST} levels deep");
    match error {
        YamlError::AliasError { error, .. } => cause(error),
        YamlError::Budget { breach, .. } => match breach {
            BudgetBreach::Depth { .. } => too_deep(),
            BudgetBreach::Anchors { .. } | BudgetBreach::RecordedAnchorEvents { .. } => {
                format!("the file's anchors hold more than {MOST_ANCHORED} values, with aliases written out")
            }
            BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. } => {
                format!("the file is larger than {} MiB, with aliases written out", LARGEST_FILE >> 20)
            }
            _ => too_many_values(),
        },
        // Only a key is asked to be of one type.
        YamlError::Unexpected { expected, .. } if expected.contains("string") => NOT_A_KEY.to_owned(),
        YamlError::NullIntoString { .. } => NOT_A_KEY.to_owned(),
        // The scanner looks ahead through brackets, and so meets its own limit first. That error has no kind.
        _ if error.to_string().contains("recursion limit") => too_deep(),
        _ => {
            let message = error.render_with_formatter(&UserMessageFormatter);
            format!("not valid YAML: {}", message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause))
        }
    }
}

const NOT_A_KEY: &str = "not valid YAML: a key must be text; quote a key or value that starts with `{{`";

/// Adds what parsing cannot see: the file's number, and how each number and boolean was spelled.
fn tie_to_source(node: &mut Node, text: &str, file: usize) {
    node.span.file = file;
    match (&mut node.value, text.get(node.span.start..node.span.end)) {
        (Value::Scalar(Json::Bool(flag)), Some(spelling)) if spelling != flag.to_string() => {
            node.value = Value::Spelled(*flag, spelling.to_owned());
        }
        (Value::Scalar(Json::Number(number)), Some(spelling)) if spelling != number.to_string() => {
            node.value = Value::Scalar(spelling.into());
        }
        (Value::List(items), _) => items.iter_mut().for_each(|item| tie_to_source(item, text, file)),
        (Value::Map(entries), _) => {
            for (key, item) in entries {
                key.span.file = file;
                tie_to_source(item, text, file);
            }
        }
        (Value::Tagged(_, inner), _) => tie_to_source(inner, text, file),
        _ => {}
    }
}

fn span(location: Location) -> Span {
    let start = location.span().byte_offset().unwrap_or(0) as usize;
    Span { file: 0, start, end: start + location.span().byte_len().unwrap_or(1) as usize }
}

/// Each node takes its final form as it is read, since the parser's own is twice the size.
struct Parsed(Node);

struct Raw(Value);

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parsed = Spanned::<Tagged<Raw>>::deserialize(deserializer)?;
        let (span, Tagged(Raw(value), tag)) = (span(parsed.defined), parsed.value);
        Ok(Self(match tag.filter(|tag| tag.starts_with('!') && tag.len() > 1) {
            Some(tag) => Node { span, value: Value::Tagged(tag, Box::new(Node { span, value })) },
            None => Node { span, value },
        }))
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
            Ok(Raw(Value::Scalar(value.into())))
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
        Ok(Raw(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Raw, A::Error> {
        let mut items = Vec::new();
        while let Some(Parsed(item)) = access.next_element()? {
            items.push(item);
        }
        items.shrink_to_fit();
        Ok(Raw(Value::List(items)))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Raw, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, Parsed(item))) = access.next_entry::<Spanned<String>, _>()? {
            entries.push((Key { span: span(key.defined), text: key.value }, item));
        }
        entries.shrink_to_fit();
        Ok(Raw(Value::Map(entries)))
    }
}
