//! Reading many objects with few calls, and a few objects without listing the whole cloud.

use std::collections::HashSet;

use futures::future::try_join_all;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, Name, Object, index::Index, plain};

use super::{Endpoint, wire};
use crate::openstack::{Error, Result, escape};

/// Up to here, a call each beats a list of everything.
pub const FEW: usize = 8;

/// Web servers refuse request lines over 8 KB, and a next-page link adds to ours.
const LONGEST_QUERY: usize = 6000;

/// The objects that exist, of those with these `ids`. One that a list lacks is asked for directly.
pub async fn by_ids(at: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
    let mut missing: HashSet<&str> = ids.iter().copied().collect();
    let mut found = match at.driver.list_ids(at, ids).await {
        Err(error) if error.is_truncation() => Vec::new(),
        listed => listed?,
    };
    found.retain(|object| missing.remove(object.id.as_str()));
    let confirmed = try_join_all(missing.iter().map(|id| at.driver.get(at, id))).await?;
    found.extend(confirmed.into_iter().flatten().filter(|object| missing.contains(object.id.as_str())));
    found.retain(|object| at.driver.exists(object));
    Ok(found)
}

/// The objects that match any of `patterns` exactly; services' own filters are looser.
pub async fn matching(at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    let mut listed = match at.driver.list(at, patterns).await {
        Err(error) if error.is_absence() && at.service.api.traits().has_extensions => {
            return without_extension(at, patterns, error);
        }
        listed => listed?,
    };
    listed.retain(|object| at.driver.exists(object));
    let mut matched: HashSet<String> = {
        let mut index = Index::new(at.kind, listed.iter());
        patterns.iter().flat_map(|pattern| index.matching(pattern)).map(|object| object.id.clone()).collect()
    };
    listed.retain(|object| matched.remove(&object.id));
    Ok(listed)
}

/// Where the cloud has no such kind, none refers to anything, and so none holds up a delete. To look for one by what
/// identifies it is an error, or a plan would go on to create it.
fn without_extension(at: &Endpoint<'_>, patterns: &[&Fields], error: Error) -> Result<Vec<Object>> {
    if patterns.iter().all(|pattern| pattern.len() == 1 && at.kind.targets(pattern).next().is_some()) {
        return Ok(Vec::new());
    }
    Err(Error { message: format!("this cloud's {} lacks the extension for them: {error}", at.service.api), ..error })
}

pub async fn list_ids(at: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
    if at.service.api.traits().repeats_filters {
        list_all(at, any_of("id=", ids)).await
    } else if ids.len() > FEW {
        list_all(at, vec![String::new()]).await
    } else if at.service.api.traits().lists_shallowly && at.kind.lifecycle.is_some() {
        list_all(at, ids.iter().map(|id| format!("id={}", escape(id))).collect()).await
    } else {
        Ok(Vec::new())
    }
}

pub async fn list_matching(at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
    if at.service.api.traits().repeats_filters {
        return list_all(at, merged_filters(at, patterns)).await;
    }
    if at.kind.scoped && !at.service.client.is_admin().await? {
        return list_as_member(at, patterns).await;
    }
    if at.service.api.traits().gets_by_name
        && at.kind.unique
        && patterns.len() <= FEW
        && let Some(names) = patterns.iter().map(|pattern| pattern.get("name")?.as_str()).collect::<Option<Vec<_>>>()
    {
        return Ok(try_join_all(names.iter().map(|name| at.driver.get(at, name)))
            .await?
            .into_iter()
            .flatten()
            .collect());
    }
    let exact = patterns.iter().map(|pattern| filters(at, pattern, &[]).join("&")).unique().collect_vec();
    if exact.len() <= FEW {
        return list_all(at, exact).await;
    }
    let scopes = patterns.iter().map(|pattern| filters(at, pattern, &["name"]).join("&")).unique().collect_vec();
    match list_all(at, if scopes.len() <= FEW { scopes } else { vec![String::new()] }).await {
        Err(error) if error.is_truncation() => list_all(at, exact).await,
        listed => listed,
    }
}

/// Without the admin role, a project can be seen only with a token that is scoped to it.
async fn list_as_member(at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
    let own = at.service.client.caller().await?.project.unwrap_or_default();
    let projects =
        patterns.iter().map(|pattern| pattern.get("project").and_then(Json::as_str).unwrap_or(&own)).unique();
    let lists = projects.map(async |project| -> Result<Vec<Object>> {
        let mut objects = list_all(&at.scoped_to(project).await?, vec![String::new()]).await?;
        // Some lists name no owner to a member. Those that do may hold others' public objects.
        for object in objects.iter_mut().filter(|object| object.text("project").is_empty()) {
            object.fields.insert("project".into(), project.into());
        }
        Ok(objects)
    });
    Ok(try_join_all(lists).await?.concat())
}

/// Queries that together cover `patterns`, for a service that takes a filter several times.
pub fn merged_filters(at: &Endpoint<'_>, patterns: &[&Fields]) -> Vec<String> {
    // A filter that only some patterns have would hide the others' matches.
    let alike = patterns.iter().into_group_map_by(|pattern| given(pattern).map(|(name, _)| name).collect_vec());
    alike.into_values().flat_map(|group| merge(group.into_iter().map(|pattern| filters(at, pattern, &[])))).collect()
}

fn given(pattern: &Fields) -> impl Iterator<Item = (&Name, &Json)> {
    pattern.iter().filter(|(_, value)| !value.is_null())
}

/// `key=value` for each value of `pattern`.
pub fn filters(at: &Endpoint<'_>, pattern: &Fields, except: &[&str]) -> Vec<String> {
    let filter = |(name, value): (&Name, &Json)| {
        let field = at
            .kind
            .field(name)
            .filter(|field| !except.contains(&field.name) && field.filter != Some("") && !at.kind.rest.unfiltered)?;
        let key = field.filter.map_or_else(|| format!("{}=", field.wire), str::to_owned);
        Some(format!("{key}{}", escape(&plain(value))))
    };
    given(pattern).filter_map(filter).collect()
}

/// Queries that together select any of `values`.
pub fn any_of(key: &str, values: &[&str]) -> Vec<String> {
    merge(values.iter().sorted().map(|value| vec![format!("{key}{}", escape(value))]))
}

/// Packs sets of filters into as few queries as fit, keeping each set whole.
fn merge(sets: impl Iterator<Item = Vec<String>>) -> Vec<String> {
    let mut queries: Vec<(Vec<String>, usize)> = Vec::new();
    for set in sets {
        let length = set.iter().map(|filter| filter.len() + 1).sum::<usize>();
        match queries.last_mut() {
            Some((filters, used)) if *used + length <= LONGEST_QUERY => {
                filters.extend(set);
                *used += length;
            }
            _ => queries.push((set, length)),
        }
    }
    queries.into_iter().map(|(filters, _)| filters.iter().unique().join("&")).collect()
}

pub async fn list_all(at: &Endpoint<'_>, queries: Vec<String>) -> Result<Vec<Object>> {
    list_decoding(at, queries, |list| wire::decode_all(at, list)).await
}

/// The kind's list under each of `queries`. Each goes through `decode` as it comes, since it is large as sent.
pub async fn list_decoding(
    at: &Endpoint<'_>,
    queries: Vec<String>,
    decode: impl Fn(Vec<Json>) -> Result<Vec<Object>> + Sync,
) -> Result<Vec<Object>> {
    let rest = &at.kind.rest;
    let target = rest.list_path.unwrap_or(rest.path);
    let (path, fixed) = target.split_once('?').unwrap_or((target, ""));
    let keys = wanted_keys(at);
    let everywhere = if at.service.client.is_admin().await? { rest.all_projects.unwrap_or_default() } else { "" };
    let lists = queries.iter().map(async |query| {
        let query = [fixed, everywhere, query, &keys].into_iter().filter(|part| !part.is_empty()).join("&");
        decode(at.fetch_list(format!("{path}?{query}").trim_end_matches('?'), rest.envelope.1).await?)
    });
    Ok(try_join_all(lists).await?.into_iter().flatten().collect())
}

/// Neutron spends most of a list on checking policy for each key that it returns.
fn wanted_keys(at: &Endpoint<'_>) -> String {
    if !at.service.api.traits().selects_keys {
        return String::new();
    }
    let declared = at.kind.fields.iter().filter_map(|field| field.wire.split('/').next());
    let keys = declared.chain(["id"]).chain(at.driver.extra_keys().iter().copied());
    keys.filter(|key| !key.is_empty()).unique().map(|key| format!("fields={key}")).join("&")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_selections_are_split_and_lose_nothing() {
        let ids = (0..1000).map(|number| format!("{number:036}")).collect_vec();
        let queries = any_of("id=", &ids.iter().map(String::as_str).collect_vec());
        assert_eq!(queries.len(), 7);
        assert!(queries.iter().all(|query| query.len() <= LONGEST_QUERY));
        assert_eq!(queries.join("&").replace("id=", ""), ids.join("&"));
    }
}
