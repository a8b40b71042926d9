//! Sets, which are sorted lists without duplicates.

use std::{cmp::Ordering, collections::HashSet};

use itertools::Itertools;

use super::{Args, Function, Json, MANY, Result, check_size, convert::unify, size};

pub const FUNCTIONS: &[Function] = &[
    ("setintersection", 1..=MANY, |args| select(args, |sets, item| sets.iter().all(|set| set.contains(item)))),
    ("setproduct", 2..=MANY, product),
    ("setsubtract", 2..=2, |args| select(args, |sets, item| sets.last().is_some_and(|set| !set.contains(item)))),
    ("setunion", 1..=MANY, |args| select(args, |_, _| true)),
];

pub fn set_of(items: Vec<Json>) -> Result<Vec<Json>> {
    Ok(unify(items)?.into_iter().sorted_by(order).dedup().collect())
}

/// For values of one type. Null comes last.
fn order(one: &Json, other: &Json) -> Ordering {
    match (one, other) {
        (Json::Null, _) | (_, Json::Null) => one.is_null().cmp(&other.is_null()),
        (Json::String(one), Json::String(other)) => one.cmp(other),
        (Json::Number(one), Json::Number(other)) => {
            let [one, other] = [one, other].map(|number| number.as_f64().unwrap_or_default());
            one.total_cmp(&other)
        }
        _ => one.to_string().cmp(&other.to_string()),
    }
}

/// The members of any of the sets for which `keep` holds.
fn select(args: &Args, keep: fn(&[HashSet<&Json>], &Json) -> bool) -> Result {
    let lists = args.rest(0, Args::list)?;
    let all = unify(lists.concat())?;
    let mut unified = all.iter();
    let sets = lists.iter().map(|list| unified.by_ref().take(list.len()).collect()).collect_vec();
    Ok(set_of(all.iter().filter(|item| keep(&sets, item)).cloned().collect())?.into())
}

fn product(args: &Args) -> Result {
    let lists = args.rest(0, |args, at| unify(args.list(at)?.to_vec()))?;
    let rows = lists.iter().map(Vec::len).fold(1, usize::saturating_mul);
    let widest_row = lists.iter().filter_map(|list| list.iter().map(size).max()).sum();
    check_size(rows.saturating_mul(widest_row))?;
    Ok(lists.into_iter().multi_cartesian_product().collect())
}
