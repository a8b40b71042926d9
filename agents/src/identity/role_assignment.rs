//! A role that a user or a group holds on a project. Its ID is its path in Keystone.

use async_trait::async_trait;
use futures::future::try_join_all;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, Object, fields};

use crate::{
    driver::{Driver, Endpoint, read, text},
    openstack::{Request, Result, escape},
};

pub struct RoleAssignment;

/// Each part of the path is one of these fields, in this order.
const PARTS: [&str; 4] = ["project", "group", "user", "role"];

fn assignment(given: &Fields) -> Object {
    let present = PARTS.iter().filter(|name| !text(given, name).is_empty());
    let path = present.map(|name| format!("{name}s/{}", escape(text(given, name)))).join("/");
    Object::new(path, fields(PARTS.map(|name| (name, given.get(name).cloned().unwrap_or_default()))))
}

fn decode(wire: &Json) -> Option<Object> {
    let scope = &wire["scope"];
    // Grants on a domain, on the system or for a project's children are other things.
    if scope["project"].is_null() || !scope["OS-INHERIT:inherited_to"].is_null() {
        return None;
    }
    let ends = [&scope["project"], &wire["group"], &wire["user"], &wire["role"]];
    Some(assignment(&fields(PARTS.into_iter().zip(ends.map(|end| end["id"].clone())))))
}

#[async_trait]
impl Driver for RoleAssignment {
    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        let mut queries =
            patterns.iter().map(|pattern| read::filters(at, pattern, &["role"]).join("&")).unique().collect_vec();
        if queries.len() > read::FEW {
            queries = vec![String::new()];
        }
        let lists = queries
            .iter()
            .map(async |query| at.fetch_list(&format!("role_assignments?{query}"), "role_assignments").await);
        Ok(try_join_all(lists).await?.iter().flat_map(|list| list.iter().filter_map(decode)).collect())
    }

    async fn list_ids(&self, _: &Endpoint<'_>, _: &[&str]) -> Result<Vec<Object>> {
        Ok(Vec::new())
    }

    async fn get(&self, at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
        let object = assignment(&fields(id.split('/').tuples().map(|(plural, id)| (plural.trim_end_matches('s'), id))));
        Ok(super::grant_exists(at, &object.id).await?.then_some(object))
    }

    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        let object = assignment(fields);
        at.service.send(Request::put(&object.id)).await?;
        Ok(object)
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        at.service.send_if_present(Request::delete(assignment(&object.fields).id)).await.map(drop)
    }
}
