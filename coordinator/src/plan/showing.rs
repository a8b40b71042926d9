//! Values as a plan may show them: names for IDs, and words for what is secret or not known yet.

use itertools::Itertools;
use stackfleet_schemas::{
    Field, Json, KindRef, Name, Object,
    field::{Compare, Fallback},
    plain,
    types::Type,
};

use super::{FieldChange, Shown, diff::Difference, view::View};
use crate::model::Term;

const LATER: &str = "(known after apply)";

/// An object in a few words: its name and ID, or for a nameless one the values that identify it.
pub fn summarize(view: &View<'_>, kind: KindRef, region: &str, object: &Object) -> String {
    if kind.field("name").is_some() {
        return format!("{} ({})", object.text("name"), object.id).trim_start().to_owned();
    }
    let show = Showing { view, region };
    let given =
        kind.identity.iter().filter_map(|name| kind.field(name)).filter(|field| !object.get(field.name).is_null());
    format!(
        "{} ({})",
        given.map(|field| format!("{}={}", field.name, plain(&show.named(field, object.get(field.name))))).join(" "),
        object.id
    )
}

impl Shown {
    /// Boxed, since most changes have only one of their two sides.
    pub fn new(value: Json, text: impl Into<Name>) -> Box<Self> {
        Box::new(Self { value, text: text.into() })
    }

    pub fn words(words: &str) -> Box<Self> {
        Self::new(words.into(), words)
    }
}

pub struct Showing<'p, 'a> {
    pub view: &'p View<'a>,
    pub region: &'p str,
}

impl Showing<'_, '_> {
    pub fn named(&self, field: &Field, value: &Json) -> Json {
        field.ty.map_targets(value, &|kind, id| Some(self.view.name(kind, self.region, id)))
    }

    pub fn value(&self, field: &Field, value: &Json) -> Box<Shown> {
        Shown::new(value.clone(), self.named(field, value).to_string())
    }

    pub fn term(&self, field: &Field, term: &Term) -> Box<Shown> {
        match term {
            Term::Secret(_) => Shown::words("(secret)"),
            Term::Known(Json::Null) if field.default == Fallback::Service => Shown::new(Json::Null, "(default)"),
            Term::Known(value) => self.value(field, value),
            Term::Attribute(..) | Term::Call(..) => Shown::new(LATER.into(), plain(&self.outline(term, true))),
            Term::List(_) | Term::Map(_) => {
                Shown::new(self.outline(term, false), self.named(field, &self.outline(term, true)).to_string())
            }
        }
    }

    /// `term` with words for the parts that are not known yet.
    fn outline(&self, term: &Term, with_names: bool) -> Json {
        match term {
            Term::Known(value) => value.clone(),
            Term::List(items) => items.iter().map(|item| self.outline(item, with_names)).collect(),
            Term::Map(entries) => {
                entries.iter().map(|(key, item)| (key.as_str(), self.outline(item, with_names))).collect()
            }
            Term::Attribute(address, attribute) if with_names && attribute == "id" => {
                format!("(the new {address})").into()
            }
            _ => LATER.into(),
        }
    }

    pub fn difference(&self, Difference { field, after, replaces }: &Difference, object: &Object) -> FieldChange {
        let observed = object.get(field.name);
        let before = match (&field.ty, after) {
            _ if field.secret => Shown::words("(secret)"),
            _ if field.compare != Compare::Value && observed.is_null() => Shown::words("(as last applied)"),
            (Type::Map(_), Term::Known(Json::Object(changed))) => {
                self.value(field, &changed.keys().map(|key| (key, observed[key].clone())).collect())
            }
            _ => self.value(field, observed),
        };
        FieldChange {
            name: field.name,
            before: Some(before),
            after: Some(self.term(field, after)),
            forces_replacement: *replaces,
        }
    }
}
