//! A user's place in a group.

use async_trait::async_trait;
use futures::future::try_join_all;
use stackfleet_schemas::{Fields, Object};

use crate::{
    driver::{Driver, Endpoint, link, text},
    openstack::{Request, Result, escape},
};

pub struct Membership;

pub fn membership(group: &str, user: &str) -> Object {
    link(&[("group", group), ("user", user)])
}

fn path(group: &str, user: &str) -> String {
    format!("groups/{}/users/{}", escape(group), escape(user))
}

/// The IDs in a group's `users`, or in a user's `groups`.
pub async fn related(at: &Endpoint<'_>, owners: &str, id: &str, others: &str) -> Result<Vec<String>> {
    match at.fetch_list(&format!("{owners}/{}/{others}", escape(id)), others).await {
        Err(error) if error.is_absence() => Ok(Vec::new()),
        listed => Ok(listed?.iter().filter_map(|other| other["id"].as_str().map(str::to_owned)).collect()),
    }
}

#[async_trait]
impl Driver for Membership {
    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        let lists = patterns.iter().map(async |pattern| -> Result<Vec<Object>> {
            Ok(match (text(pattern, "group"), text(pattern, "user")) {
                ("", user) => {
                    related(at, "users", user, "groups").await?.iter().map(|group| membership(group, user)).collect()
                }
                (group, _) => {
                    related(at, "groups", group, "users").await?.iter().map(|user| membership(group, user)).collect()
                }
            })
        });
        Ok(try_join_all(lists).await?.concat())
    }

    async fn list_ids(&self, _: &Endpoint<'_>, _: &[&str]) -> Result<Vec<Object>> {
        Ok(Vec::new())
    }

    async fn get(&self, at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
        let Some((group, user)) = id.split_once('/') else { return Ok(None) };
        Ok(super::grant_exists(at, &path(group, user)).await?.then(|| membership(group, user)))
    }

    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        let (group, user) = (text(fields, "group"), text(fields, "user"));
        at.service.send(Request::put(path(group, user))).await?;
        Ok(membership(group, user))
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        at.service.send_if_present(Request::delete(path(object.text("group"), object.text("user")))).await.map(drop)
    }
}
