//! Host configs, and their assignment to hosts.

use async_trait::async_trait;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, Object, fields, items, json};

use super::{
    host::{self, Version},
    overlay, rewrite,
};
use crate::{
    driver::{Driver, Endpoint, member, read, rest, text, wire},
    openstack::{Error, Request, Result, escape},
};

pub struct HostConfig;

/// resmgr refuses empty values.
fn without_empty(config: &mut Json) {
    if let Some(labels) = config.get_mut("networkLabels").and_then(Json::as_object_mut) {
        labels.retain(|_, interface| !interface.is_null());
    }
    if let Some(config) = config.as_object_mut() {
        config.retain(|_, value| ![json!(""), json!([]), Json::Null].contains(value));
    }
}

#[async_trait]
impl Driver for HostConfig {
    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        let mut body = wire::encode(at, declared, None);
        without_empty(&mut body);
        rest::post(at, at.kind.rest.path, body).await
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        rewrite(at, current, changes, |config, changes| {
            overlay(config, changes);
            without_empty(config);
        })
        .await
    }

    /// resmgr deletes a config that is still assigned, and its hosts can then never be given another.
    async fn delete(&self, at: &Endpoint<'_>, config: &Object, _: &Fields) -> Result<()> {
        let hosts = read::matching(&at.of_kind("host")?, &[&fields([("host_config", config.id.as_str())])]).await?;
        if !hosts.is_empty() {
            let hosts = hosts.iter().map(|host| format!("{} {}", host.text("name"), host.id)).join(", ");
            return Err(Error::other(format!("it is still assigned, and deleting it would strand for good: {hosts}")));
        }
        rest::delete(at, &config.id).await
    }
}

pub struct Assignment;

fn path(assignment: &Fields) -> String {
    format!("hosts/{}/hostconfig/{}", escape(text(assignment, "host")), escape(text(assignment, "host_config")))
}

#[async_trait]
impl Driver for Assignment {
    async fn list(&self, at: &Endpoint<'_>, _: &[&Fields]) -> Result<Vec<Object>> {
        member::of_every_parent(at).await
    }

    async fn members(&self, _: &Endpoint<'_>, host: &Object) -> Result<Vec<Json>> {
        let config = Some(host.text("host_config")).filter(|config| !config.is_empty());
        Ok(config.map(|config| json!({"hostconfig_id": config})).into_iter().collect())
    }

    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        let id = text(declared, "host");
        match Version::V2.record(at, id).await?["hostconfig_id"].as_str().filter(|config| !config.is_empty()) {
            None => {
                // A second PUT is refused, even for the same config.
                let request = Request::put(path(declared)).json(json!({})).repeatable(false);
                host::write(at, id, &request).await?.ok_or_else(|| host::gone(id))?;
            }
            Some(config) if config == text(declared, "host_config") => {}
            Some(other) => return Err(Error::other(format!("the host has the config {other}; unassign that first"))),
        }
        Ok(member::made(at, declared))
    }

    async fn delete(&self, at: &Endpoint<'_>, assignment: &Object, _: &Fields) -> Result<()> {
        let record = Version::V2.record(at, assignment.text("host")).await?;
        if let roles @ [_, ..] = items(&record["roles"]) {
            let roles = roles.iter().join(", ");
            return Err(Error::other(format!(
                "the host still has the roles {roles}; remove them in an apply of their own"
            )));
        }
        at.accept(&assignment.id);
        let is_assigned = |host: &Json| host["hostconfig_id"] == *assignment.get("host_config");
        host::remove(at, (Version::V2, assignment.text("host")), &path(&assignment.fields), is_assigned).await
    }
}
