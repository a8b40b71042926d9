//! A call's arguments, converted to the types that the function takes.

use std::{borrow::Cow, path::Path};

use serde_json::Map;

use super::{
    Json, Result,
    convert::{flag_of, number_of, text_of, type_of},
};

pub struct Args<'a> {
    pub values: &'a [Json],
    /// Where relative paths start.
    pub base: &'a Path,
}

impl<'a> Args<'a> {
    pub fn get(&self, at: usize) -> &'a Json {
        self.values.get(at).unwrap_or(&Json::Null)
    }

    pub fn text(&self, at: usize) -> Result<Cow<'a, str>> {
        self.read(at, "a string", text_of)
    }

    pub fn number(&self, at: usize) -> Result<f64> {
        self.read(at, "a number", number_of)
    }

    pub fn integer(&self, at: usize) -> Result<i128> {
        self.read(at, "a whole number", integer_of)
    }

    /// A whole number that is not negative.
    pub fn count(&self, at: usize) -> Result<usize> {
        self.read(at, "a whole number, 0 or more", |value| integer_of(value)?.try_into().ok())
    }

    pub fn list(&self, at: usize) -> Result<&'a [Json]> {
        self.read(at, "a list", |value| value.as_array().map(Vec::as_slice))
    }

    pub fn map(&self, at: usize) -> Result<&'a Map<String, Json>> {
        self.read(at, "a map", Json::as_object)
    }

    pub fn texts(&self, at: usize) -> Result<Vec<Cow<'a, str>>> {
        self.items(at, "strings", text_of)
    }

    pub fn numbers(&self, at: usize) -> Result<Vec<f64>> {
        self.items(at, "numbers", number_of)
    }

    /// Null counts as false.
    pub fn flags(&self, at: usize) -> Result<Vec<bool>> {
        self.items(at, "booleans", |item| if item.is_null() { Some(false) } else { flag_of(item) })
    }

    /// Every argument from `first` on, each read by `read`.
    pub fn rest<T>(&self, first: usize, read: impl Fn(&Self, usize) -> Result<T>) -> Result<Vec<T>> {
        (first..self.values.len()).map(|at| read(self, at)).collect()
    }

    pub fn read<T>(&self, at: usize, wanted: &str, read: impl Fn(&'a Json) -> Option<T>) -> Result<T> {
        let value = self.get(at);
        read(value).ok_or_else(|| format!("argument {} must be {wanted}, not {}", at + 1, type_of(value)))
    }

    fn items<T>(&self, at: usize, wanted: &str, read: impl Fn(&'a Json) -> Option<T>) -> Result<Vec<T>> {
        let refuse = |item| format!("argument {} must be a list of {wanted}, but holds {}", at + 1, type_of(item));
        self.list(at)?.iter().map(|item| read(item).ok_or_else(|| refuse(item))).collect()
    }
}

pub fn integer_of(value: &Json) -> Option<i128> {
    let exact = value.as_number().and_then(|number| number.as_i128()).or_else(|| value.as_str()?.parse().ok());
    exact.or_else(|| number_of(value).filter(|n| n.fract() == 0.0 && n.abs() < i128::MAX as f64).map(|n| n as i128))
}
