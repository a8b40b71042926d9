//! Terraform's functions, over JSON values. A set is a sorted array without duplicates.
//!
//! An error never quotes an argument other than a path or a key, since the argument may be a secret.

mod args;
mod cidr;
mod collection;
mod convert;
mod encoding;
mod file;
mod format;
mod hash;
mod numeric;
mod pattern;
mod set;
mod string;
#[cfg(test)]
mod tests;
mod time;
mod yaml;

use std::{ops::RangeInclusive, path::Path};

use serde_json::Value as Json;

use self::args::Args;
pub use self::{
    convert::{number, text_of},
    set::set_of,
};

type Result<T = Json> = std::result::Result<T, String>;

/// A name, how many arguments it takes, and what it does with them.
type Function = (&'static str, RangeInclusive<usize>, fn(&Args) -> Result);

/// No limit on the number of arguments.
const MANY: usize = usize::MAX;

/// The size of the largest result, in bytes. Without it, a few nested calls could fill the memory.
const LARGEST: usize = 64 << 20;

const FAMILIES: &[&[Function]] = &[
    cidr::FUNCTIONS,
    collection::FUNCTIONS,
    convert::FUNCTIONS,
    encoding::FUNCTIONS,
    file::FUNCTIONS,
    format::FUNCTIONS,
    hash::FUNCTIONS,
    numeric::FUNCTIONS,
    pattern::FUNCTIONS,
    set::FUNCTIONS,
    string::FUNCTIONS,
    time::FUNCTIONS,
    yaml::FUNCTIONS,
];

pub fn exists(name: &str) -> bool {
    find(name).is_some()
}

/// `None` if there is no such function. Relative paths start at `base`.
pub fn call(name: &str, args: &[Json], base: &Path) -> Option<Result> {
    let (_, arity, function) = find(name)?;
    let result = check_arity(arity, args.len()).and_then(|()| function(&Args { values: args, base }));
    Some(result.and_then(|value| check_size(size(&value)).map(|()| value)))
}

fn find(name: &str) -> Option<&'static Function> {
    FAMILIES.iter().copied().flatten().find(|(each, ..)| *each == name)
}

fn check_arity(arity: &RangeInclusive<usize>, given: usize) -> Result<()> {
    let wanted = match (*arity.start(), *arity.end()) {
        _ if arity.contains(&given) => return Ok(()),
        (1, 1) => "1 argument".to_owned(),
        (1, MANY) => "at least 1 argument".to_owned(),
        (least, MANY) => format!("at least {least} arguments"),
        (least, most) if least == most => format!("{least} arguments"),
        (least, most) => format!("{least} to {most} arguments"),
    };
    Err(format!("takes {wanted}, not {given}"))
}

/// A function whose result can be a multiple of its arguments calls this before it builds the result.
fn check_size(bytes: usize) -> Result<()> {
    if bytes > LARGEST { Err(format!("the result would be over {} MiB", LARGEST >> 20)) } else { Ok(()) }
}

/// Roughly the memory that `value` takes.
fn size(value: &Json) -> usize {
    size_of::<Json>()
        + match value {
            Json::String(text) => text.len(),
            Json::Array(items) => items.iter().map(size).sum(),
            Json::Object(entries) => entries.iter().map(|(key, item)| key.len() + size(item)).sum(),
            _ => 0,
        }
}
