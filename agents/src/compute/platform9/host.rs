//! Hosts. For minutes after one loses its last role its own path says 404, so only the list is believed.

use std::time::Duration;

use async_trait::async_trait;
use stackfleet_schemas::{Json, Object};

use crate::{
    driver::{Driver, Endpoint, read},
    openstack::{Error, Request, Result, retry::Retry},
};

/// How long a host may refuse writes, while it converges or after it has lost its last role.
pub const BUSY_HOST: Duration = Duration::from_mins(10);

pub struct Host;

#[async_trait]
impl Driver for Host {
    async fn list_ids(&self, at: &Endpoint<'_>, _: &[&str]) -> Result<Vec<Object>> {
        read::list_all(at, vec![String::new()]).await
    }

    async fn get(&self, _: &Endpoint<'_>, _: &str) -> Result<Option<Object>> {
        Ok(None)
    }
}

/// The two versions of the API: only the first knows granular roles, and how far a host has converged.
#[derive(Clone, Copy)]
pub enum Version {
    V1,
    V2,
}

impl Version {
    pub fn hosts(self) -> &'static str {
        match self {
            Self::V1 => "../v1/hosts",
            Self::V2 => "hosts",
        }
    }

    /// Null for a host that is gone.
    pub async fn record(self, at: &Endpoint<'_>, id: &str) -> Result<Json> {
        Ok(at.fetch_list(self.hosts(), "").await?.iter().find(|host| host["id"] == id).cloned().unwrap_or_default())
    }
}

/// Sends a write to a host, once the host will take it. Only for a host that is gone is the result `None`.
pub async fn write(at: &Endpoint<'_>, id: &str, request: &Request) -> Result<Option<()>> {
    let mut retry = Retry::patient();
    loop {
        let Err(error) = at.service.send(request.clone()).await else { return Ok(Some(())) };
        let in_window = error.is_absence() && error.message.contains("HostNotFound");
        if in_window && Version::V2.record(at, id).await?.is_null() {
            return Ok(None);
        }
        let is_busy =
            in_window || ["RoleUpdateConflict", "HostInAuthState"].iter().any(|name| error.message.contains(name));
        if !is_busy || !retry.within(BUSY_HOST).await {
            return Err(error);
        }
    }
}

pub fn gone(id: &str) -> Error {
    Error::other(format!("the host {id} is gone"))
}

/// Sends a delete until the list shows that the host no longer `has` the thing. resmgr's answer proves nothing: it
/// may say 204 and do nothing, and its 404 may be the window.
pub async fn remove(
    at: &Endpoint<'_>,
    (version, id): (Version, &str),
    path: &str,
    has: impl Fn(&Json) -> bool,
) -> Result<()> {
    let mut retry = Retry::patient();
    loop {
        match at.service.send_if_present(Request::delete(path)).await {
            Err(error) if !error.message.contains("RoleUpdateConflict") => return Err(error),
            _ if !has(&version.record(at, id).await?) => return Ok(()),
            _ if retry.within(BUSY_HOST).await => {}
            _ => return Err(Error::other(format!("resmgr still lists this {} on the host {id}", at.kind))),
        }
    }
}
