//! Host aggregates, whose hosts and metadata change through actions.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Object, fields, items, json};

use crate::{
    driver::{Driver, Endpoint, rest},
    openstack::Result,
};

pub struct Aggregate;

#[async_trait]
impl Driver for Aggregate {
    /// Its IDs are numbers, and Nova says 400 to anything else.
    async fn get(&self, at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
        if id.parse::<u64>().is_ok() { rest::get(at, id).await } else { Ok(None) }
    }

    /// Hosts leave before the zone changes and join after, since a host can be in only one zone.
    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        let (added, removed) = rest::delta(at, "hosts", current, changes);
        for host in removed {
            at.action(&current.id, "remove_host", json!({"host": host})).await?;
        }
        let mut aggregate = rest::update(at, current, changes).await?;
        if let Some(Json::Object(metadata)) = changes.get("metadata") {
            at.action(&current.id, "set_metadata", json!({"metadata": metadata})).await?;
            aggregate.merge("metadata", metadata);
        }
        for host in added {
            at.action(&current.id, "add_host", json!({"host": host})).await?;
        }
        aggregate.fields.extend(changes.get("hosts").map(|hosts| ("hosts".to_owned(), hosts.clone())));
        Ok(aggregate)
    }

    /// Nova keeps an aggregate that has hosts.
    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        if !items(object.get("hosts")).is_empty()
            && let Some(now) = rest::get(at, &object.id).await?
        {
            self.update(at, &now, &fields([("hosts", json!([]))])).await?;
        }
        rest::delete(at, &object.id).await
    }
}
