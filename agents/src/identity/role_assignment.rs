//! A role that a user or a group holds on a project or a domain. Its ID is its path in Keystone.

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
const PARTS: [&str; 5] = ["project", "domain", "group", "user", "role"];
const INHERITED: (&str, &str) = ("OS-INHERIT/", "/inherited_to_projects");

fn assignment(given: &Fields) -> Object {
    let inherited = given.get("inherited") == Some(&Json::Bool(true));
    let (before, after) = if inherited { INHERITED } else { ("", "") };
    let present = PARTS.iter().filter(|name| !text(given, name).is_empty());
    let path = present.map(|name| format!("{name}s/{}", escape(text(given, name)))).join("/");
    let ends = PARTS.map(|name| (name, given.get(name).cloned().unwrap_or_default()));
    Object::new(format!("{before}{path}{after}"), fields(ends.into_iter().chain([("inherited", inherited.into())])))
}

fn from_id(id: &str) -> Object {
    let path = id.trim_start_matches(INHERITED.0);
    let mut given = fields(path.split('/').tuples().map(|(plural, id)| (plural.trim_end_matches('s'), id)));
    given.insert("inherited".into(), (path != id).into());
    assignment(&given)
}

pub fn decode(wire: &Json) -> Option<Object> {
    let scope = &wire["scope"];
    let ends = [&scope["project"], &scope["domain"], &wire["group"], &wire["user"], &wire["role"]];
    let mut given = fields(PARTS.into_iter().zip(ends.map(|end| end["id"].clone())));
    given.insert("inherited".into(), scope["OS-INHERIT:inherited_to"].is_string().into());
    scope["system"].is_null().then(|| assignment(&given))
}

#[async_trait]
impl Driver for RoleAssignment {
    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        let mut queries =
            patterns.iter().map(|pattern| read::filters(at, pattern, &["inherited"]).join("&")).unique().collect_vec();
        if queries.len() > read::FEW {
            queries = vec![String::new()];
        }
        let lists = queries
            .iter()
            .map(async |query| at.fetch_list(&format!("role_assignments?{query}"), "role_assignments").await);
        Ok(try_join_all(lists).await?.iter().flat_map(|list| list.iter().filter_map(decode)).collect())
    }

    /// Those on a project have been looked for in its list already.
    async fn list_ids(&self, at: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
        let domain = |id: &&str| Some(fields([("domain", from_id(id).get("domain").as_str()?)]));
        let domains = ids.iter().filter_map(domain).collect_vec();
        if domains.len() > read::FEW { self.list(at, &domains.iter().collect_vec()).await } else { Ok(Vec::new()) }
    }

    async fn get(&self, at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
        let object = from_id(id);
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
