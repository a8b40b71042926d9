//! The calls that most kinds share, one object at a time.

use stackfleet_schemas::{Api, Fields, Json, Object, json};

use super::{Endpoint, wire};
use crate::openstack::{Error, Request, Result};

pub fn wrap(at: &Endpoint<'_>, body: Json) -> Json {
    match at.kind.rest.envelope.0 {
        "" => body,
        key => json!({key: body}),
    }
}

pub fn unwrap(at: &Endpoint<'_>, reply: &Json) -> Result<Object> {
    match at.kind.rest.envelope.0 {
        "" => wire::decode(at, reply),
        key => wire::decode(at, &reply[key]),
    }
}

pub async fn get(at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
    // A name from a config is tried as an ID too, and must not reach another path.
    if id.contains('/') || matches!(id, "" | "." | ".." | "detail") {
        return Ok(None);
    }
    at.service.send_if_present(Request::get(at.path_of(id))).await?.map(|reply| unwrap(at, &reply)).transpose()
}

pub async fn create(at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
    let body = wrap(at, wire::encode(at, fields, None));
    unwrap(at, &at.service.send(Request::post(at.kind.rest.path).json(body)).await?)
}

/// Makes all of them or none. The service answers in the order asked.
pub async fn create_in_bulk(at: &Endpoint<'_>, batch: &[Fields]) -> Result<Vec<Object>> {
    let key = at.kind.rest.envelope.1;
    let bodies: Json = batch.iter().map(|fields| wire::encode(at, fields, None)).collect();
    let reply = at.service.send(Request::post(at.kind.rest.path).json(json!({key: bodies}))).await?;
    let made = wire::decode_all(at, wire::items(&reply[key]))?;
    let in_order = made.len() == batch.len()
        && made.iter().zip(batch).all(|(object, fields)| at.kind.matches(&at.kind.identity_of(fields), object));
    if in_order {
        Ok(made)
    } else {
        Err(Error::unreadable(format!("{} did not list the {key} that it made", at.service.api)))
    }
}

pub async fn update(at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
    let body = wire::encode(at, changes, Some(current));
    let path = at.path_of(&current.id);
    let mut updated = if body.as_object().is_some_and(Fields::is_empty) {
        current.clone()
    } else {
        let request = if at.service.api == Api::Keystone { Request::patch(&path) } else { Request::put(&path) };
        unwrap(at, &at.service.send(request.json(wrap(at, body))).await?)?
    };
    if let Some(tags) = changes.get("tags").filter(|_| at.kind.field("tags").is_some_and(|field| field.separate)) {
        at.service.send(Request::put(format!("{path}/tags")).json(json!({"tags": tags}))).await?;
        updated.fields.insert("tags".into(), tags.clone());
    }
    Ok(updated)
}

pub async fn delete(at: &Endpoint<'_>, id: &str) -> Result<()> {
    at.service.send_if_present(Request::delete(at.path_of(id))).await.map(drop)
}
