//! What an expression evaluates to. Any part of a value may be secret, or known only after the apply.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use itertools::Itertools;
use stackfleet_schemas::{Address, Json};

use super::{
    error::{Error, Result},
    functions,
    later::Later,
};
use crate::model::limits::{self, Tally};

pub type Entries = BTreeMap<String, Value>;

/// It has no `Debug`, so that a secret cannot reach a log.
#[derive(Clone)]
pub enum Value {
    Scalar(Json),
    List(Rc<[Value]>),
    Set(Rc<[Value]>),
    Map(Rc<Entries>),
    Later(Rc<Later>),
    Object(Rc<dyn Object>),
    /// Never directly inside another.
    Marked(Rc<(Value, Marks)>),
}

/// A mapping whose entries are worked out on demand: a resource, a module, or a name such as `var`.
pub trait Object {
    fn get(&self, name: &str) -> Result<Value>;

    fn names(&self) -> Result<Vec<String>>;

    /// The resources that `depends_on` means by it.
    fn addresses(&self) -> Result<Vec<Address>> {
        Ok(Vec::new())
    }
}

/// What a value passes on to everything that is made from it.
#[derive(Clone, Default)]
pub struct Marks {
    pub secret: bool,
    /// The resources that it was read from. They come first even where the value is known without them.
    pub needs: BTreeSet<Address>,
}

impl Marks {
    pub fn add(&mut self, other: &Self) {
        self.secret |= other.secret;
        self.needs.extend(other.needs.iter().cloned());
    }
}

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        match json {
            Json::Array(items) => Self::list(items.into_iter().map(Self::from)),
            Json::Object(entries) => Self::map(entries.into_iter().map(|(key, item)| (key, item.into()))),
            // HCL has one kind of number, so 2.0 must equal 2 and print as it.
            Json::Number(number) if number.is_f64() => {
                Self::Scalar(functions::number(number.as_f64().unwrap_or_default()).unwrap_or_default())
            }
            scalar => Self::Scalar(scalar),
        }
    }
}

impl Value {
    pub const NULL: Self = Self::Scalar(Json::Null);

    pub fn of(json: impl Into<Json>) -> Self {
        json.into().into()
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::List(items.into_iter().collect())
    }

    pub fn map<K: Into<String>>(entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Map(Rc::new(entries.into_iter().map(|(key, item)| (key.into(), item)).collect()))
    }

    pub fn marked(self, mut marks: Marks) -> Self {
        if !marks.secret && marks.needs.is_empty() {
            return self;
        }
        let inner = self.open(&mut marks).clone();
        Self::Marked(Rc::new((inner, marks)))
    }

    pub fn secret_if(self, secret: bool) -> Self {
        self.marked(Marks { secret, ..Marks::default() })
    }

    /// The value without its own marks, which are added to `marks`.
    pub fn open(&self, marks: &mut Marks) -> &Self {
        if let Self::Marked(marked) = self {
            marks.add(&marked.1);
        }
        self.bare()
    }

    /// Only for looking at: what is made from it would lose its marks.
    pub fn bare(&self) -> &Self {
        if let Self::Marked(marked) = self { &marked.0 } else { self }
    }

    /// Its marks and those of everything in it.
    pub fn all_marks(&self) -> Marks {
        let mut marks = Marks::default();
        let mut pending = vec![self];
        while let Some(value) = pending.pop() {
            pending.extend(value.open(&mut marks).children());
        }
        marks
    }

    /// What a list, a set or a map holds directly.
    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::List(items) | Self::Set(items) => items.iter().collect(),
            Self::Map(entries) => entries.values().collect(),
            _ => Vec::new(),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.bare(), Self::Scalar(Json::Null))
    }

    pub fn is_later(&self) -> bool {
        matches!(self.bare(), Self::Later(_))
    }

    /// A known string, number or boolean, as text.
    pub fn text(&self) -> Option<String> {
        match self.bare() {
            Self::Scalar(scalar) => functions::text_of(scalar).map(Into::into),
            _ => None,
        }
    }

    pub fn flag(&self) -> Result<bool> {
        self.text().and_then(|text| text.parse().ok()).ok_or_else(|| self.mismatch("true or false").into())
    }

    /// The elements of a list or a set, each with the marks of the whole.
    pub fn items(&self) -> Option<Vec<Self>> {
        let mut marks = Marks::default();
        let (Self::List(items) | Self::Set(items)) = self.open(&mut marks) else { return None };
        Some(items.iter().map(|item| item.clone().marked(marks.clone())).collect())
    }

    /// The entries of a map or an object, each with the marks of the whole.
    pub fn entries(&self) -> Result<Entries> {
        let mut marks = Marks::default();
        let entries = match self.open(&mut marks) {
            Self::Map(entries) => Entries::clone(entries),
            Self::Object(object) => {
                object.names()?.into_iter().map(|name| object.get(&name).map(|item| (name, item))).try_collect()?
            }
            other => return Err(other.mismatch("a map").into()),
        };
        Ok(entries.into_iter().map(|(key, item)| (key, item.marked(marks.clone()))).collect())
    }

    /// The value, if all of it is known.
    pub fn known(&self) -> Option<Json> {
        match self.bare() {
            Self::Scalar(scalar) => Some(scalar.clone()),
            Self::List(items) | Self::Set(items) => items.iter().map(Self::known).collect(),
            Self::Map(entries) => entries.iter().map(|(key, item)| Some((key, item.known()?))).collect(),
            _ => None,
        }
    }

    /// It names the type and never the value, which may be a secret.
    pub fn mismatch(&self, expected: &str) -> String {
        let found = match self.bare() {
            Self::Scalar(Json::Null) => "null",
            Self::Scalar(Json::Bool(_)) => "a boolean",
            Self::Scalar(Json::Number(_)) => "a number",
            Self::Scalar(_) => "a string",
            Self::List(_) => "a list",
            Self::Set(_) => "a set",
            Self::Map(_) => "a map",
            Self::Object(_) | Self::Marked(_) => "an object",
            Self::Later(_) => "known only once the cloud has been read or changed",
        };
        format!("expected {expected}, and this is {found}")
    }

    /// Values share their parts, and so can double at each step. Each is measured before anything walks it whole.
    pub fn within_limits(self) -> Result<Self> {
        self.counted(&mut Tally::default())
    }

    /// The same, for one of several values that are kept together.
    pub fn counted(self, tally: &mut Tally) -> Result<Self> {
        self.measure(0, tally).map_err(|message| Error::from(message).fatal())?;
        Ok(self)
    }

    fn measure(&self, depth: usize, tally: &mut Tally) -> Result<(), String> {
        limits::check_depth(depth)?;
        match self.bare() {
            Self::Scalar(Json::String(text)) => tally.add(limits::text(text.len())),
            Self::Later(later) => tally.add(limits::text(later.length())),
            Self::List(items) | Self::Set(items) => {
                tally.add(1)?;
                items.iter().try_for_each(|item| item.measure(depth + 1, tally))
            }
            Self::Map(entries) => {
                tally.add(limits::MAPPING + entries.keys().map(|key| limits::text(key.len()) - 1).sum::<usize>())?;
                entries.values().try_for_each(|item| item.measure(depth + 1, tally))
            }
            _ => tally.add(1),
        }
    }
}

/// Stops as soon as `values` are too many together, so that a loop does not first make them all.
pub fn gathered(values: impl IntoIterator<Item = Result<Value>>) -> Result<Vec<Value>> {
    let mut tally = Tally::default();
    values.into_iter().map(|value| value?.counted(&mut tally)).collect()
}
