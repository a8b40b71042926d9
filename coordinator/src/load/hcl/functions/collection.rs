//! Lists and maps.

use std::collections::BTreeMap;

use itertools::Itertools;
use unicode_segmentation::UnicodeSegmentation;

use super::{
    Args, Function, Json, MANY, Result, check_size,
    convert::{text_of, unify},
};

pub const FUNCTIONS: &[Function] = &[
    ("alltrue", 1..=1, |args| Ok((!args.flags(0)?.contains(&false)).into())),
    ("anytrue", 1..=1, |args| Ok(args.flags(0)?.contains(&true).into())),
    ("chunklist", 2..=2, chunks),
    ("coalesce", 1..=MANY, coalesce),
    ("coalescelist", 1..=MANY, coalesce_lists),
    ("compact", 1..=1, compact),
    ("concat", 1..=MANY, |args| Ok(args.rest(0, Args::list)?.concat().into())),
    ("contains", 2..=2, |args| Ok(args.list(0)?.contains(args.get(1)).into())),
    ("distinct", 1..=1, |args| Ok(unify(args.list(0)?.to_vec())?.into_iter().unique().collect())),
    ("element", 2..=2, element),
    ("flatten", 1..=1, |args| Ok(flatten(args.list(0)?).into())),
    ("index", 2..=2, index),
    ("keys", 1..=1, |args| Ok(args.map(0)?.keys().cloned().collect())),
    ("length", 1..=1, length),
    ("lookup", 2..=3, lookup),
    ("matchkeys", 3..=3, match_keys),
    ("merge", 0..=MANY, merge),
    ("one", 1..=1, one),
    ("reverse", 1..=1, |args| Ok(args.list(0)?.iter().rev().cloned().collect())),
    ("slice", 3..=3, slice),
    ("sort", 1..=1, |args| Ok(args.texts(0)?.into_iter().sorted().collect())),
    ("transpose", 1..=1, transpose),
    ("values", 1..=1, |args| Ok(args.map(0)?.values().cloned().collect())),
    ("zipmap", 2..=2, zip),
];

fn chunks(args: &Args) -> Result {
    let items = unify(args.list(0)?.to_vec())?;
    let length = Some(args.count(1)?).filter(|length| *length > 0).unwrap_or(usize::MAX);
    Ok(items.chunks(length).collect())
}

fn coalesce(args: &Args) -> Result {
    let first = unify(args.values.to_vec())?.into_iter().find(|value| !value.is_null() && value != "");
    first.ok_or_else(|| "every argument is null or an empty string".into())
}

fn coalesce_lists(args: &Args) -> Result {
    let first = args.rest(0, Args::list)?.into_iter().find(|list| !list.is_empty());
    first.map(Json::from).ok_or_else(|| "every list is empty".into())
}

fn compact(args: &Args) -> Result {
    let present = args.list(0)?.iter().filter(|item| !item.is_null() && *item != "");
    present.map(text_of).collect::<Option<_>>().ok_or_else(|| "the list must hold strings".into())
}

fn element(args: &Args) -> Result {
    let items = args.list(0)?;
    let at = args.integer(1)?.checked_rem_euclid(items.len() as i128);
    at.and_then(|at| items.get(at as usize)).cloned().ok_or_else(|| "the list is empty".into())
}

fn flatten(items: &[Json]) -> Vec<Json> {
    items.iter().flat_map(|item| item.as_array().map_or_else(|| vec![item.clone()], |inner| flatten(inner))).collect()
}

fn index(args: &Args) -> Result {
    let found = args.list(0)?.iter().position(|item| item == args.get(1));
    found.map(Json::from).ok_or_else(|| "the list does not hold the value".into())
}

fn length(args: &Args) -> Result {
    args.read(0, "a string, a list or a map", |value| match value {
        Json::String(text) => Some(text.graphemes(true).count().into()),
        Json::Array(items) => Some(items.len().into()),
        Json::Object(entries) => Some(entries.len().into()),
        _ => None,
    })
}

fn lookup(args: &Args) -> Result {
    let key = args.text(1)?;
    args.map(0)?.get(&*key).or(args.values.get(2)).cloned().ok_or_else(|| format!("the map has no key `{key}`"))
}

fn match_keys(args: &Args) -> Result {
    let (values, keys) = (unify(args.list(0)?.to_vec())?, args.list(1)?);
    if values.len() != keys.len() {
        return Err(format!("there are {} values but {} keys", values.len(), keys.len()));
    }
    let both = unify([keys, args.list(2)?].concat())?;
    let (keys, wanted) = both.split_at(keys.len());
    Ok(values.into_iter().zip(keys).filter(|(_, key)| wanted.contains(key)).map(|(value, _)| value).collect())
}

fn merge(args: &Args) -> Result {
    let present = (0..args.values.len()).filter(|at| !args.get(*at).is_null());
    let maps: Vec<_> = present.map(|at| args.map(at)).try_collect()?;
    Ok(maps.into_iter().flatten().map(|(key, value)| (key, value.clone())).collect())
}

fn one(args: &Args) -> Result {
    match args.list(0)? {
        [] => Ok(Json::Null),
        [only] => Ok(only.clone()),
        items => Err(format!("the list must have one element or none, but has {}", items.len())),
    }
}

fn slice(args: &Args) -> Result {
    let (items, start, end) = (args.list(0)?, args.count(1)?, args.count(2)?);
    let part = items.get(start..end).map(Json::from);
    part.ok_or_else(|| format!("{start} to {end} is not a part of a list of {}", items.len()))
}

fn transpose(args: &Args) -> Result {
    let mut keys_of = BTreeMap::<_, Vec<&str>>::new();
    let mut total = 0;
    for (key, values) in args.map(0)? {
        let values: Option<Vec<_>> = values.as_array().and_then(|values| values.iter().map(text_of).collect());
        for value in values.ok_or_else(|| format!("`{key}` must be a list of strings"))? {
            keys_of.entry(value).or_default().push(key);
            total += key.len();
        }
    }
    check_size(total)?;
    Ok(keys_of.into_iter().collect())
}

fn zip(args: &Args) -> Result {
    let (keys, values) = (args.texts(0)?, args.list(1)?);
    if keys.len() != values.len() {
        return Err(format!("there are {} keys but {} values", keys.len(), values.len()));
    }
    Ok(keys.into_iter().zip(values.iter().cloned()).collect())
}
