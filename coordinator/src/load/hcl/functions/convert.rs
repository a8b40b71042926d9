//! Conversion between types: the `to…` functions, and the rules by which every function reads its arguments.

use std::borrow::Cow;

use super::{Args, Function, Json, Result, set::set_of};

pub const FUNCTIONS: &[Function] = &[
    ("tobool", 1..=1, |args| unless_null(args, || Ok(args.read(0, "true or false", flag_of)?.into()))),
    ("tolist", 1..=1, |args| unless_null(args, || Ok(unify(args.list(0)?.to_vec())?.into()))),
    ("tomap", 1..=1, |args| unless_null(args, || to_map(args))),
    ("tonumber", 1..=1, |args| unless_null(args, || to_number(args))),
    ("toset", 1..=1, |args| unless_null(args, || Ok(set_of(args.list(0)?.to_vec())?.into()))),
    ("tostring", 1..=1, |args| unless_null(args, || Ok(args.text(0)?.into()))),
];

fn unless_null(args: &Args, convert: impl Fn() -> Result) -> Result {
    if args.get(0).is_null() { Ok(Json::Null) } else { convert() }
}

fn to_map(args: &Args) -> Result {
    let entries = args.map(0)?;
    Ok(entries.keys().zip(unify(entries.values().cloned().collect())?).collect())
}

fn to_number(args: &Args) -> Result {
    // A long ID has more digits than a float keeps.
    match args.integer(0).ok().and_then(serde_json::Number::from_i128) {
        Some(exact) => Ok(exact.into()),
        None => number(args.number(0)?),
    }
}

pub fn text_of(value: &Json) -> Option<Cow<'_, str>> {
    match value {
        Json::String(text) => Some(text.into()),
        Json::Bool(flag) => Some(flag.to_string().into()),
        // JSON would use an exponent.
        Json::Number(number) if number.is_f64() => number.as_f64().map(|float| float.to_string().into()),
        Json::Number(number) => Some(number.to_string().into()),
        _ => None,
    }
}

pub fn number_of(value: &Json) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number| number.is_finite())
}

pub fn flag_of(value: &Json) -> Option<bool> {
    match value.as_str() {
        Some("true" | "1") => Some(true),
        Some("false" | "0") => Some(false),
        _ => value.as_bool(),
    }
}

/// A whole number becomes an integer, so that equal numbers are equal values.
pub fn number(value: f64) -> Result {
    if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
        return Ok((value as i64).into());
    }
    serde_json::Number::from_f64(value).map(Json::Number).ok_or_else(|| "the result is not a finite number".to_owned())
}

pub fn type_of(value: &Json) -> &'static str {
    match value {
        Json::Null => "null",
        Json::Bool(_) => "a boolean",
        Json::Number(_) => "a number",
        Json::String(_) => "a string",
        Json::Array(_) => "a list",
        Json::Object(_) => "a map",
    }
}

/// Gives the items one type: beside a string, numbers and booleans become strings.
pub fn unify(mut items: Vec<Json>) -> Result<Vec<Json>> {
    if items.iter().any(Json::is_string) {
        for item in items.iter_mut().filter(|item| item.is_number() || item.is_boolean()) {
            *item = text_of(item).into();
        }
    }
    let mut types = items.iter().filter(|item| !item.is_null()).map(type_of);
    match types.next().and_then(|first| Some((first, types.find(|other| *other != first)?))) {
        Some((first, other)) => Err(format!("the elements must have one type, but there is {first} and {other}")),
        None => Ok(items),
    }
}
