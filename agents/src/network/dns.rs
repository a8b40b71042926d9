//! Designate. What is written belongs to the project that the request acts for, whoever owns the zone.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Object, json, kinds::designate::absolute, plain};

use crate::{
    driver::{Driver, Endpoint, member, read, rest, text, wait, wire},
    openstack::{Error, Request, Result, escape},
};

/// An admin writes inside a zone as its owner. Anyone else can only do so as themselves, through a share.
async fn as_owner<'a>(at: &Endpoint<'a>, declared: &'a Fields) -> Result<Endpoint<'a>> {
    if at.kind.name == "dns_zone" || at.service.client.is_admin().await? {
        at.scoped_to(text(declared, "project")).await
    } else {
        Ok(*at)
    }
}

/// Designate says 400 to anything but a UUID.
async fn get(at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
    if uuid::Uuid::try_parse(id).is_ok() { rest::get(at, id).await } else { Ok(None) }
}

fn is_awaited(options: &Fields) -> bool {
    options.get("disable_status_check") != Some(&Json::Bool(true))
}

/// A zone, or a record set or a share in one.
pub struct Dns;

#[async_trait]
impl Driver for Dns {
    fn sending(&self, wire: &mut Json, _: Option<&Object>) {
        wire::take(wire, "project_id");
        if let Some(name) = wire.get_mut("name") {
            *name = absolute(name);
        }
    }

    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        if at.kind.listed_by.is_some() {
            return member::list(at, patterns).await;
        }
        let by_name =
            patterns.iter().map(|pattern| Some(format!("name={}", escape(&plain(&absolute(pattern.get("name")?))))));
        let queries = by_name.collect::<Option<Vec<_>>>().filter(|queries| queries.len() <= read::FEW);
        read::list_all(at, queries.unwrap_or_else(|| vec![String::new()])).await
    }

    async fn get(&self, at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
        get(at, id).await
    }

    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        rest::create(&as_owner(at, declared).await?, declared).await
    }

    async fn settle(&self, at: &Endpoint<'_>, object: &Object, options: &Fields) -> Result<Object> {
        if at.kind.is_pending(object) && is_awaited(options) {
            wait::ready(at, &object.id).await
        } else {
            Ok(object.clone())
        }
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        let updated = rest::update(at, current, changes).await?;
        if is_awaited(changes) { wait::ready(at, &current.id).await } else { Ok(updated) }
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, options: &Fields) -> Result<()> {
        if is_awaited(options) {
            rest::delete_and_wait(at, &object.id).await
        } else {
            rest::delete(at, &object.id).await
        }
    }
}

pub struct TransferRequest;

#[async_trait]
impl Driver for TransferRequest {
    async fn get(&self, at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
        get(at, id).await
    }

    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        let path = format!("zones/{}/tasks/transfer_requests", escape(text(declared, "zone")));
        let body = wire::encode(at, &rest::without(declared, &["zone", "project"]), None);
        rest::post(&as_owner(at, declared).await?, &path, body).await
    }
}

pub struct Acceptance;

#[async_trait]
impl Driver for Acceptance {
    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        let id = text(declared, "request");
        let request = at.service.send(Request::get(at.of_kind("dns_transfer_request")?.path_of(id))).await?;
        let key = declared.get("key").unwrap_or(&request["key"]);
        if !key.is_string() {
            return Err(Error::other("give the request's `key`, which only the zone's owner can read"));
        }
        let project = declared.get("project").unwrap_or(&request["target_project_id"]).as_str().unwrap_or_default();
        rest::post(
            &at.scoped_to(project).await?,
            at.kind.rest.path,
            json!({"zone_transfer_request_id": id, "key": key}),
        )
        .await
    }

    /// The zone stays where it went.
    async fn delete(&self, _: &Endpoint<'_>, _: &Object, _: &Fields) -> Result<()> {
        Ok(())
    }
}
