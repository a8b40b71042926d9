//! The calls that most kinds share, one object at a time.

use stackfleet_schemas::{
    Api, Fields, Json, JsonMap, Object, items, json,
    service::{Absence, Update},
};

use super::{Endpoint, member, patch, read, text, wait, wire};
use crate::openstack::{Error, Request, Result, escape};

pub fn wrap(at: &Endpoint<'_>, body: Json) -> Json {
    match at.kind.rest.envelope.0 {
        "" => body,
        key => json!({key: body}),
    }
}

/// `parent` matters only to a kind that is read through one.
pub fn unwrap(at: &Endpoint<'_>, reply: &Json, parent: &str) -> Result<Object> {
    let wire = match at.kind.rest.envelope.0 {
        "" => reply,
        key => &reply[key],
    };
    if member::is_member(at) { member::decode(at, parent, wire.clone()) } else { wire::decode(at, wire.clone()) }
}

pub async fn get(at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
    // A name from a config is tried as an ID too, and must not reach another path.
    if id.contains('/') || matches!(id, "" | "." | ".." | "detail") {
        return Ok(None);
    }
    match (at.service.api.traits().absence, at.service.send_if_present(Request::get(at.path_of(id))).await) {
        (Some(Absence::Null), Ok(Some(Json::Null))) => Ok(None),
        (Some(Absence::BadRequest), Err(error)) if error.status() == Some(400) => Ok(None),
        (_, reply) => reply?.map(|reply| unwrap(at, &reply, "")).transpose(),
    }
}

/// All that a survey would say of an object that must be there.
pub async fn get_in_detail(at: &Endpoint<'_>, id: &str) -> Result<Object> {
    let found = at.driver.detail(at, read::by_ids(at, &[id]).await?).await?.pop();
    found.ok_or_else(|| Error::other(format!("the {} is gone", at.kind)))
}

pub async fn post(at: &Endpoint<'_>, path: &str, body: Json) -> Result<Object> {
    unwrap(at, &at.service.send(Request::post(path).json(wrap(at, body))).await?, "")
}

/// The request that makes the changes in `body`, if there are any.
pub fn updating(at: &Endpoint<'_>, current: &Object, body: Json) -> Option<Request> {
    let (path, changes) = (at.path_of(&current.id), body.as_object().filter(|changes| !changes.is_empty())?);
    match at.kind.rest.update.unwrap_or(at.service.api.traits().update) {
        Update::Put => Some(Request::put(path).json(wrap(at, body))),
        Update::Patch => Some(Request::patch(path).json(wrap(at, body))),
        Update::JsonPatch => Some(patch::of(at, changes, current))
            .filter(|patch| !patch.is_empty())
            .map(|patch| Request::patch(path).json(patch.into())),
    }
}

pub async fn create(at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
    let parent = text(fields, at.kind.listed_by.unwrap_or_default());
    let mut body = wire::encode(at, fields, None);
    let request = if at.kind.rest.named_by_path {
        wire::take(&mut body, "id");
        Request::put(format!("{}/{}", at.collection(parent), escape(text(fields, "name")))).repeatable(false)
    } else {
        Request::post(at.collection(parent))
    };
    unwrap(at, &at.service.send(request.json(wrap(at, body))).await?, parent)
}

/// Makes all of them or none. The service answers in the order asked.
pub async fn create_in_bulk(at: &Endpoint<'_>, batch: &[Fields]) -> Result<Vec<Object>> {
    let key = at.kind.rest.envelope.1;
    let bodies: Json = batch.iter().map(|fields| wire::encode(at, fields, None)).collect();
    let mut reply = at.service.send(Request::post(at.kind.rest.path).json(json!({key: bodies}))).await?;
    let made = wire::decode_all(at, wire::take_items(&mut reply, key))?;
    let in_order = made.len() == batch.len()
        && made.iter().zip(batch).all(|(object, fields)| at.kind.matches(&at.kind.identity_of(fields), object));
    if in_order {
        Ok(made)
    } else {
        Err(Error::unreadable(format!("{} did not list the {key} that it made", at.service.api)))
    }
}

pub async fn update(at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
    let subpath = |name: &str| at.kind.field(name)?.subpath;
    let (apart, direct): (Fields, Fields) = changes.clone().into_iter().partition(|(name, _)| subpath(name).is_some());
    let path = at.path_of(&current.id);
    let mut updated = current.clone();
    if let Some(request) = updating(at, current, wire::encode(at, &direct, Some(current))) {
        let reply = at.service.send(request).await?;
        // Some replies are partial, and their gaps must not pass for defaults.
        let said = unwrap(at, &reply, current.text(at.kind.listed_by.unwrap_or_default()))?;
        updated.fields.extend(
            said.fields.into_iter().filter(|(name, _)| at.service.api == Api::Neutron || direct.contains_key(name)),
        );
    }
    for (name, value) in &apart {
        let path = format!("{path}/{}", subpath(name).unwrap_or_default());
        match value {
            Json::Object(entries) => {
                update_map(at, &path, name, entries).await?;
                updated.merge(name, entries);
            }
            whole => {
                at.service.send(Request::put(path).json(json!({name.as_str(): whole}))).await?;
                updated.fields.insert(name.clone(), whole.clone());
            }
        }
    }
    Ok(updated)
}

async fn update_map(at: &Endpoint<'_>, path: &str, envelope: &str, entries: &JsonMap) -> Result<()> {
    let (removed, set): (Fields, Fields) = entries.clone().into_iter().partition(|(_, value)| value.is_null());
    for key in removed.keys() {
        at.service.send_if_present(Request::delete(format!("{path}/{}", escape(key)))).await?;
    }
    if !set.is_empty() {
        at.service.send(Request::post(path).json(json!({envelope: set})).repeatable(true)).await?;
    }
    Ok(())
}

/// `changes` without the fields that a driver has dealt with itself.
pub fn without(changes: &Fields, names: &[&str]) -> Fields {
    changes
        .iter()
        .filter(|(name, _)| !names.contains(&name.as_str()))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

/// What must be added to the list `name` of `current`, and what removed, if `changes` has it.
pub fn delta<'v>(
    at: &Endpoint<'_>,
    name: &str,
    current: &'v Object,
    changes: &'v Fields,
) -> (Vec<&'v Json>, Vec<&'v Json>) {
    let changed = at.kind.field(name).zip(changes.get(name));
    changed
        .map(|(field, wanted)| field.ty.element().unpaired(items(wanted), items(current.get(name))))
        .unwrap_or_default()
}

pub async fn delete(at: &Endpoint<'_>, id: &str) -> Result<()> {
    at.service.send_if_present(Request::delete(at.path_of(id))).await.map(drop)
}

pub async fn delete_and_wait(at: &Endpoint<'_>, id: &str) -> Result<()> {
    if at.kind.lifecycle.is_none() {
        return delete(at, id).await;
    }
    match delete(at, id).await {
        // It may only be busy.
        Err(error) if matches!(error.status(), Some(400 | 409)) => {
            wait::until(at, id, |object| object.is_none_or(|object| !at.kind.is_pending(object)).then_some(Ok(())))
                .await?;
            delete(at, id).await?;
        }
        deleted => deleted?,
    }
    wait::gone(at, id).await
}
