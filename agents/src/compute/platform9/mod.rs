//! Platform9's resource manager. Its writes answer nothing that we rely on, but for a new host config's ID.

pub mod blueprint;
pub mod cluster;
pub mod host;
pub mod host_config;
pub mod role;

use stackfleet_schemas::{Fields, Json, Object};

use crate::{
    driver::{Endpoint, wire},
    openstack::{Error, Request, Result},
};

/// `changes` on top of `whole`, down into mappings.
fn overlay(whole: &mut Json, changes: Json) {
    match (whole, changes) {
        (Json::Object(whole), Json::Object(changes)) => {
            changes.into_iter().for_each(|(key, change)| overlay(whole.entry(key).or_insert(Json::Null), change));
        }
        (whole, changes) => *whole = changes,
    }
}

/// A PUT replaces the whole object, so this reads it, lets `revise` have `changes`, and writes back what differs.
async fn rewrite(
    at: &Endpoint<'_>,
    current: &Object,
    changes: &Fields,
    revise: impl FnOnce(&mut Json, Json),
) -> Result<Object> {
    let path = at.path_of(&current.id);
    let before = at.service.send(Request::get(&path)).await?;
    if !before.is_object() {
        return Err(Error::other(format!("the {} is gone", at.kind)));
    }
    let mut after = before.clone();
    revise(&mut after, wire::encode(at, changes, Some(current)));
    let object = wire::decode(at, after.clone())?;
    if after != before {
        wire::take(&mut after, "id");
        at.service.send(Request::put(path).json(after)).await?;
    }
    Ok(object)
}
