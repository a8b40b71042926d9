//! Kinds that are read through a parent: from one of its fields, or from a list below its path.
//! Their IDs start with the parent's.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, Object, items, plain};

use super::{Endpoint, read, values, wire};
use crate::openstack::{Error, Result};

pub fn is_member(at: &Endpoint<'_>) -> bool {
    let rest = &at.kind.rest;
    rest.inside.is_some() || rest.path.contains("{}") || (rest.path.is_empty() && at.kind.listed_by.is_some())
}

/// The endpoint of the parent's kind.
pub fn parents<'a>(at: &Endpoint<'a>) -> Result<Endpoint<'a>> {
    let kind = at.kind.listed_by.and_then(|parent| at.kind.target_of(parent));
    at.of_kind(kind.ok_or_else(|| Error::other(format!("a {} has no parent", at.kind)))?.name)
}

pub async fn list(at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
    under(at, &values(patterns, at.kind.listed_by.unwrap_or_default())).await
}

pub async fn list_ids(at: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
    under(at, &ids.iter().filter_map(|id| id.split('/').next()).unique().collect_vec()).await
}

/// The members of all parents, for a kind that is inside them.
pub async fn of_every_parent(at: &Endpoint<'_>) -> Result<Vec<Object>> {
    in_parents(at, read::list_all(&parents(at)?, vec![String::new()]).await?).await
}

async fn under(at: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
    if at.kind.rest.inside.is_none() {
        return in_parents(at, ids.iter().map(|id| Object::new(*id, Fields::new())).collect()).await;
    }
    let mut unread: BTreeSet<&str> = ids.iter().copied().collect();
    let mut holders =
        at.holders.iter().copied().filter(|holder| unread.remove(holder.id.as_str())).cloned().collect_vec();
    if !unread.is_empty() {
        holders.extend(read::by_ids(&parents(at)?, &Vec::from_iter(unread)).await?);
    }
    in_parents(at, holders).await
}

async fn in_parents(at: &Endpoint<'_>, parents: Vec<Object>) -> Result<Vec<Object>> {
    let lists = parents.iter().map(async |parent| -> Result<Vec<Object>> {
        match at.driver.members(at, parent).await {
            Err(error) if error.is_absence() => Ok(Vec::new()),
            members => members?.into_iter().map(|wire| decode(at, &parent.id, wire)).collect(),
        }
    });
    Ok(try_join_all(lists).await?.concat())
}

pub async fn of(at: &Endpoint<'_>, parent: &Object) -> Result<Vec<Json>> {
    match at.kind.rest.inside {
        Some(field) => Ok(items(parent.get(field)).to_vec()),
        None => at.fetch_list(&at.collection(&parent.id), at.kind.rest.envelope.1).await,
    }
}

pub fn decode(at: &Endpoint<'_>, parent: &str, mut wire: Json) -> Result<Object> {
    if let Some((wire, field)) = wire.as_object_mut().zip(at.kind.listed_by.and_then(|parent| at.kind.field(parent))) {
        wire.insert(field.wire.to_owned(), parent.into());
    }
    wire::decode(at, wire)
}

pub fn link_id(at: &Endpoint<'_>, fields: &Fields) -> String {
    at.kind.identity.iter().filter_map(|name| fields.get(name)).map(plain).join("/")
}

/// The link that `fields` describes, for a service that says nothing on making one.
pub fn made(at: &Endpoint<'_>, fields: &Fields) -> Object {
    Object::new(link_id(at, fields), fields.clone())
}
