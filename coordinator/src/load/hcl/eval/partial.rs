//! Functions that only move elements about, and so work on collections whose elements are open or secret.

use std::collections::HashMap;

use itertools::Itertools;
use stackfleet_schemas::Json;

use super::{operators::number, traversal::index};
use crate::load::hcl::{
    error::{Error, Result},
    functions,
    value::{Marks, Value},
};

/// Leads the text that stands in for an element. No config has it.
const STAND_IN: &str = "\0element ";

/// These are called once for each element of what they are given, so they must not walk it.
pub const CONSTANT_TIME: [&str; 3] = ["length", "element", "lookup"];

/// `None` leaves the call to wait for all of its arguments, or to be made as any other.
pub fn call(
    name: &str,
    arguments: &[Value],
    compute: impl Fn(&[Json]) -> Result<Json, String>,
) -> Option<Result<Value>> {
    let mut marks = Marks::default();
    let result = match (name, arguments.iter().map(|argument| argument.open(&mut marks)).collect_vec().as_slice()) {
        ("length", [Value::List(items) | Value::Set(items)]) => Ok(Value::of(items.len())),
        ("length", [Value::Map(entries)]) => Ok(Value::of(entries.len())),
        ("element", [Value::List(items), position]) => {
            let position = number(position).ok().filter(|at| *at >= 0.0 && at.fract() == 0.0)?;
            Ok(items[(position as usize).checked_rem(items.len())?].clone())
        }
        ("lookup", [map @ (Value::Map(_) | Value::Object(_)), Value::Scalar(_), default @ ..]) if default.len() < 2 => {
            let mut own = Marks::default();
            arguments[..2].iter().for_each(|argument| _ = argument.open(&mut own));
            marks = own;
            index(map, &arguments[1]).or_else(|error| arguments.get(2).filter(|_| !error.fatal).cloned().ok_or(error))
        }
        _ if arguments.iter().all(is_plain) => return None,
        ("toset", [Value::List(items) | Value::Set(items)]) => set_of(items.to_vec()),
        ("tolist", [Value::List(items) | Value::Set(items)]) => Ok(Value::List(items.clone())),
        ("tomap", [map @ Value::Map(_)]) => Ok((*map).clone()),
        ("flatten", [Value::List(items) | Value::Set(items)]) => flatten(items).map(Ok)?,
        ("compact" | "distinct", [list]) if list.children().iter().all(|item| is_settled(item)) => {
            moved(&[(*list).clone()], compute)?
        }
        ("merge" | "concat" | "coalescelist" | "keys" | "values" | "reverse" | "one" | "slice" | "chunklist", _) => {
            moved(arguments, compute)?
        }
        ("zipmap", [keys, _]) if keys.known().is_some() => {
            marks.add(&keys.all_marks());
            moved(&[keys.known()?.into(), arguments[1].clone()], compute)?
        }
        _ => return None,
    };
    Some(result.map_err(|error| error.hidden_if(marks.secret)).map(|value| value.marked(marks)))
}

/// Whether JSON can say all of it.
fn is_plain(value: &Value) -> bool {
    matches!(value, Value::Scalar(_) | Value::List(_) | Value::Map(_)) && value.children().into_iter().all(is_plain)
}

/// Whether it is already clear that it is not empty, and what it equals.
fn is_settled(value: &Value) -> bool {
    match value.bare() {
        Value::Later(later) => later.as_attribute().is_some_and(|(_, field)| field == "id"),
        _ => value.text().is_some(),
    }
}

/// What tells a settled element from the others.
fn identity(value: &Value) -> Option<String> {
    match value.bare() {
        Value::Later(later) => later.as_attribute().map(|(address, field)| format!("{STAND_IN}{address}.{field}")),
        _ => value.known().map(|known| known.to_string()),
    }
}

/// Sorted and without repeats, as far as its elements are known.
pub fn set_of(items: Vec<Value>) -> Result<Value> {
    let whole = Value::list(items.iter().cloned());
    if let Some(Json::Array(known)) = whole.known().filter(|_| items.iter().all(is_plain)) {
        return Ok(Value::Set(functions::set_of(known)?.into_iter().map(Value::from).collect()));
    }
    let keyed = items.into_iter().map(|item| (identity(&item), item)).sorted_by(|a, b| a.0.cmp(&b.0));
    Ok(Value::Set(keyed.dedup_by(|a, b| a.0.is_some() && a.0 == b.0).map(|(_, item)| item).collect()))
}

/// An open element might be a list itself, unless it is an ID.
fn flatten(items: &[Value]) -> Option<Value> {
    let parts = items.iter().map(|item| match item.items() {
        Some(inner) => flatten(&inner)?.items(),
        None => (!item.is_later() || is_settled(item)).then(|| vec![item.clone()]),
    });
    Some(Value::list(parts.collect::<Option<Vec<_>>>()?.concat()))
}

/// Calls the library with stand-ins for the elements of `arguments`.
fn moved(arguments: &[Value], compute: impl Fn(&[Json]) -> Result<Json, String>) -> Option<Result<Value>> {
    let mut originals = HashMap::new();
    let mut stand_in = |element: &Value| match element.bare() {
        Value::Scalar(empty) if empty.is_null() || empty == "" => empty.clone(),
        _ => {
            let is_secret = element.all_marks().secret;
            let own = identity(element).filter(|_| is_settled(element) && !is_secret);
            let name = format!("{STAND_IN}{}", own.unwrap_or_else(|| format!("#{}", originals.len())));
            let mut marks = Marks::default();
            originals.get(&name).map(|earlier: &Value| earlier.open(&mut marks));
            originals.insert(name.clone(), element.clone().marked(marks));
            Json::from(name)
        }
    };
    let mut disguised = Vec::new();
    for argument in arguments {
        disguised.push(match argument.bare() {
            Value::List(items) | Value::Set(items) if !is_plain(argument.bare()) => {
                items.iter().map(&mut stand_in).collect()
            }
            mapping @ (Value::Map(_) | Value::Object(_)) if !is_plain(mapping) => match mapping.entries() {
                Ok(entries) => entries.iter().map(|(key, item)| (key, stand_in(item))).collect(),
                Err(error) => return Some(Err(error)),
            },
            other => other.known()?,
        });
    }
    fn restore(json: Json, originals: &HashMap<String, Value>) -> Value {
        match json {
            Json::String(name) if let Some(original) = originals.get(&name) => original.clone(),
            Json::Array(items) => Value::list(items.into_iter().map(|item| restore(item, originals))),
            Json::Object(entries) => Value::map(entries.into_iter().map(|(key, item)| (key, restore(item, originals)))),
            scalar => scalar.into(),
        }
    }
    Some(compute(&disguised).map(|result| restore(result, &originals)).map_err(Error::from))
}
