//! YAML as a person lays it out, from which the loader reads back exactly the text that went in.

use std::cmp::Ordering;

use itertools::Itertools;
use stackfleet_schemas::Json;

use crate::model::expression::is_template;

/// A list or a mapping goes on one line if that stays within this column.
const WIDTH: usize = 110;

/// What some reader of YAML takes for something other than text.
const KEYWORDS: [&str; 11] = ["true", "false", "yes", "no", "y", "n", "on", "off", "null", "inf", "nan"];

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Yaml {
    Scalar(Json),
    List(Vec<Yaml>),
    Map(Vec<(String, Yaml)>),
    /// Such as `!env NAME`.
    Tagged(&'static str, String),
    /// What goes between `{{` and `}}`.
    Expression(String),
}

impl From<Json> for Yaml {
    fn from(value: Json) -> Self {
        match value {
            Json::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Json::Object(entries) => Self::map(entries.into_iter().map(|(key, item)| (key, item.into()))),
            scalar => Self::Scalar(scalar),
        }
    }
}

impl From<&str> for Yaml {
    fn from(text: &str) -> Self {
        Self::Scalar(text.into())
    }
}

impl Yaml {
    pub fn map<K: Into<String>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Map(entries.into_iter().map(|(key, item)| (key.into(), item)).collect())
    }

    /// Alphabetical, with `node2` before `node10`.
    pub fn order(&self, other: &Self) -> Ordering {
        let runs = |text: &str| {
            let runs = text.trim_start_matches('"').chars().chunk_by(char::is_ascii_digit);
            let runs = runs.into_iter().map(|(is_number, run)| (is_number, run.collect::<String>()));
            runs.map(|(is_number, run)| (!is_number, if is_number { run.len() } else { 0 }, run)).collect_vec()
        };
        let (one, other) = (self.inline(false), other.inline(false));
        runs(&one).cmp(&runs(&other)).then_with(|| one.cmp(&other))
    }

    pub fn document(&self) -> String {
        self.block(0).join("\n") + "\n"
    }

    /// Whether the loader would evaluate it, were it not marked `!raw`.
    fn needs_raw(&self) -> bool {
        match self {
            Self::Scalar(scalar) => scalar.as_str().is_some_and(is_template),
            Self::Map(entries) => entries.iter().any(|(key, _)| is_template(key) || key == "for_each"),
            Self::List(_) | Self::Tagged(..) | Self::Expression(_) => false,
        }
    }

    /// On one line. `is_raw` says that it is inside a `!raw` already.
    fn inline(&self, is_raw: bool) -> String {
        if !is_raw && self.needs_raw() {
            return format!("!raw {}", self.inline(true));
        }
        match self {
            Self::Scalar(Json::String(text)) => quoted(text),
            Self::Scalar(other) => other.to_string(),
            Self::Tagged(tag, text) => format!("{tag} {}", quoted(text)),
            Self::Expression(source) => quoted(&format!("{{{{ {source} }}}}")),
            Self::List(items) => format!("[{}]", items.iter().map(|item| item.inline(is_raw)).join(", ")),
            Self::Map(entries) => {
                let entry = |(key, item): &(String, Self)| format!("{}: {}", quoted(key), item.inline(is_raw));
                format!("{{{}}}", entries.iter().map(entry).join(", "))
            }
        }
    }

    fn children(&self) -> Vec<&Self> {
        match self {
            Self::List(items) => items.iter().collect(),
            Self::Map(entries) => entries.iter().map(|(_, item)| item).collect(),
            Self::Scalar(_) | Self::Tagged(..) | Self::Expression(_) => Vec::new(),
        }
    }

    /// The one line that it takes after `column`, unless it reads better spread out.
    fn line(&self, column: usize) -> Option<String> {
        let is_leaf = |value: &&Self| value.children().is_empty();
        let is_shallow =
            |child: &&Self| is_leaf(child) || (matches!(child, Self::List(_)) && child.children().iter().all(is_leaf));
        if is_leaf(&self) || self.needs_raw() {
            return Some(self.inline(false));
        }
        let line = self.children().iter().all(is_shallow).then(|| self.inline(false));
        line.filter(|line| column + line.chars().count() <= WIDTH)
    }

    /// Its lines, less the `indent` that they will get.
    fn block(&self, indent: usize) -> Vec<String> {
        let nested = |item: &Self| item.block(indent + 2).into_iter().map(|line| format!("  {line}")).collect_vec();
        let element = |item: &Self| match item.line(indent + 2) {
            Some(line) => vec![format!("- {line}")],
            None => {
                let mut lines = nested(item);
                lines.iter_mut().take(1).for_each(|first| first.replace_range(..1, "-"));
                lines
            }
        };
        let entry = |(key, item): &(String, Self)| match item.line(indent + key.len() + 2).filter(|_| indent > 0) {
            Some(line) => vec![format!("{}: {line}", quoted(key))],
            None => [vec![format!("{}:", quoted(key))], nested(item)].concat(),
        };
        match self {
            Self::List(items) => items.iter().flat_map(element).collect(),
            Self::Map(entries) => entries.iter().flat_map(entry).collect(),
            Self::Scalar(_) | Self::Tagged(..) | Self::Expression(_) => vec![self.inline(false)],
        }
    }
}

/// In quotes, unless it is plainly a word, a phrase or an IPv4 address.
fn quoted(text: &str) -> String {
    let starts_as_text = text.starts_with(char::is_alphabetic)
        || text.split('.').take_while(|part| part.starts_with(|c: char| c.is_ascii_digit())).count() >= 4;
    let is_plain = text.chars().all(|c| c.is_alphanumeric() || " _-./@".contains(c)) && !text.ends_with(' ');
    if starts_as_text && is_plain && !KEYWORDS.contains(&text.to_lowercase().as_str()) && text.parse::<f64>().is_err() {
        return text.to_owned();
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' | '\n' | '\t' => c.escape_default().to_string(),
        '\0'..='\u{1f}'
        | '\u{7f}'..='\u{9f}'
        | '\u{2028}'..='\u{202e}'
        | '\u{2066}'..='\u{2069}'
        | '\u{feff}'
        | '\u{fffe}'
        | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(c))
        }
        _ => c.to_string(),
    });
    format!("\"{}\"", escaped.format(""))
}
