//! Clusters of hypervisors.

use std::time::Duration;

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Object, json};

use super::{overlay, rewrite};
use crate::{
    driver::{Driver, Endpoint, rest, text, wire},
    openstack::{Request, Result, retry::Retry},
};

/// A new region answers 500 until its Nova is ready.
const NEW_REGION: Duration = Duration::from_mins(8);

pub struct Cluster;

#[async_trait]
impl Driver for Cluster {
    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        // Without any one of these groups the answer is 500 too.
        let mut body = json!({
            "vmHighAvailability": {"enabled": false},
            "autoResourceRebalancing": {"enabled": false},
            "gpu": {"enabled": false, "mode": ""},
            "cpu": {"mode": null, "model": null},
        });
        overlay(&mut body, wire::encode(at, declared, None));
        let mut retry = Retry::patient();
        loop {
            match at.service.send(Request::post(at.kind.rest.path).json(body.clone())).await {
                Err(error) if error.status() == Some(500) && retry.within(NEW_REGION).await => {
                    tracing::info!("the region may not be ready yet");
                    if let Some(made) = rest::get(at, text(declared, "name")).await? {
                        return Ok(made);
                    }
                }
                made => return made.and_then(|_| wire::decode(at, body)),
            }
        }
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        rewrite(at, current, changes, overlay).await
    }
}
