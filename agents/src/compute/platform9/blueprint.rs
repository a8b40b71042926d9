//! A region's one blueprint.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, JsonMap, Object, json};

use super::{overlay, rewrite};
use crate::{
    driver::{Driver, Endpoint, read, wire},
    openstack::{Error, Request, Result},
};

const BACKENDS: &str = "storageBackends";

pub struct Blueprint;

/// `declared` with its storage backends as resmgr needs them. A driver given `"true"` for `true` never starts.
fn with_backends(declared: &Fields) -> Result<Fields> {
    let mut declared = declared.clone();
    let Some(backends) = declared.get_mut("storage_backends") else { return Ok(declared) };
    if let Some(text) = backends.as_str() {
        *backends = text.parse().unwrap_or_default();
    }
    let shape = || Error::other("`storage_backends` must map each backend to its configurations, each with a `driver`");
    for backend in backends.as_object_mut().ok_or_else(shape)?.values_mut() {
        for configuration in backend.as_object_mut().ok_or_else(shape)?.values_mut() {
            configuration["driver"].as_str().ok_or_else(shape)?;
            for value in
                configuration.get_mut("config").and_then(Json::as_object_mut).into_iter().flat_map(JsonMap::values_mut)
            {
                if let Some(flag) = value.as_str().and_then(|text| text.to_lowercase().parse::<bool>().ok()) {
                    *value = flag.into();
                }
            }
        }
    }
    Ok(declared)
}

#[async_trait]
impl Driver for Blueprint {
    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        let mut body = json!({
            "networkingType": "ovn",
            "enableDistributedRouting": true,
            "imageLibrarySharedStorage": false,
            "instanceSharedStorage": false,
            BACKENDS: {},
        });
        overlay(&mut body, wire::encode(at, &with_backends(declared)?, None));
        // resmgr would take a second one, and then never let it change.
        if let Some(other) = read::list_all(at, vec![String::new()]).await?.iter().find(|each| body["name"] != each.id)
        {
            let id = &other.id;
            return Err(Error::other(format!("a region has one blueprint, and this one has `{id}`; use that name")));
        }
        at.service.send(Request::post(at.kind.rest.path).json(body.clone())).await?;
        // Only a PUT stores it.
        wire::take(&mut body, "vncFloatingIp");
        wire::decode(at, body)
    }

    async fn settle(&self, at: &Endpoint<'_>, blueprint: &Object, declared: &Fields) -> Result<Object> {
        let Some(address) = declared.get("vnc_floating_ip").filter(|address| *address != "") else {
            return Ok(blueprint.clone());
        };
        at.accept(&blueprint.id);
        self.update(at, blueprint, &stackfleet_schemas::fields([("vnc_floating_ip", address.clone())])).await
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        rewrite(at, current, &with_backends(changes)?, |blueprint, mut changes| {
            if let Some(backends) = wire::take(&mut changes, BACKENDS) {
                blueprint[BACKENDS] = backends;
            }
            overlay(blueprint, changes);
        })
        .await
    }
}
