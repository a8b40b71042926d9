//! A host's roles: the cluster roles that resmgr expands, and the granular ones that they stand for.

use std::{sync::Mutex, time::Instant};

use async_trait::async_trait;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, JsonMap, Object, items, json, kinds::platform9::is_secret_setting, plain};

use super::{
    host::{self, Version},
    overlay,
};
use crate::{
    driver::{Driver, Endpoint, member, text, wait},
    openstack::{Error, Request, Result, escape},
};

/// Each cluster role, and the granular role that shows when it is ready.
const MARKERS: [(&str, &str); 4] = [
    ("hypervisor", "pf9-ostackhost-neutron"),
    ("image-library", "pf9-glance-role"),
    ("persistent-storage", "pf9-cindervolume-base"),
    ("dns", DESIGNATE),
];
const DESIGNATE: &str = "pf9-designate";

/// A host that has said `failed` for this many times `settle_time` means it.
const LASTING_FAILURE: u32 = 4;

fn path(version: Version, host: &str, role: &str) -> String {
    format!("{}/{}/roles/{}", version.hosts(), escape(host), escape(role))
}

async fn assign(at: &Endpoint<'_>, version: Version, role: &Fields, body: Json) -> Result<Object> {
    let id = text(role, "host");
    let request = Request::put(path(version, id, text(role, "role"))).json(body);
    host::write(at, id, &request).await?.ok_or_else(|| host::gone(id))?;
    member::decode(at, id, json!({"role": role.get("role"), "status": "converging"}))
}

async fn unassign(at: &Endpoint<'_>, version: Version, role: &Object) -> Result<()> {
    at.accept(&role.id);
    let (id, name) = (role.text("host"), role.get("role"));
    host::remove(at, (version, id), &path(version, id, &plain(name)), |host| items(&host["roles"]).contains(name)).await
}

pub struct Granular;

#[async_trait]
impl Driver for Granular {
    async fn members(&self, at: &Endpoint<'_>, host: &Object) -> Result<Vec<Json>> {
        Ok(items(&Version::V1.record(at, &host.id).await?["roles"]).iter().map(|role| json!({"role": role})).collect())
    }

    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        assign(at, Version::V1, declared, json!({})).await
    }

    async fn delete(&self, at: &Endpoint<'_>, role: &Object, _: &Fields) -> Result<()> {
        unassign(at, Version::V1, role).await
    }
}

pub struct ClusterRole;

/// The host's own status turns `ok` before the role is there.
fn status(record: &Json, role: &Json) -> &'static str {
    let marker =
        MARKERS.iter().find(|(name, _)| role == name).map(|(_, marker)| &record["roles_status_details"][marker]);
    match (record["role_status"].as_str(), marker.and_then(Json::as_str)) {
        (Some("ok"), Some("applied" | "ok")) => "ok",
        (Some("failed"), _) => "failed",
        _ => "converging",
    }
}

async fn options(at: &Endpoint<'_>, role: &Fields) -> Result<Json> {
    if let Some(cluster) = role.get("host_cluster") {
        return Ok(json!({"hostcluster": cluster}));
    }
    let Some(backends) = role.get("backends") else { return Ok(json!({})) };
    // With a name that the blueprint lacks, the host would never converge.
    let blueprints = at.fetch_list("blueprint", "").await?;
    let groups =
        blueprints.iter().filter_map(|blueprint| blueprint["storageBackends"].as_object()).flat_map(JsonMap::values);
    let known = groups.filter_map(Json::as_object).flat_map(JsonMap::keys).collect_vec();
    match items(backends).iter().find(|backend| !known.iter().any(|name| *backend == *name)) {
        Some(unknown) => Err(Error::other(format!(
            "the blueprint's `storage_backends` has no configuration {unknown}; it has: {}",
            known.iter().join(", ")
        ))),
        None => Ok(json!({"backends": backends})),
    }
}

async fn converged(at: &Endpoint<'_>, id: &str) -> Result<Object> {
    at.accept(id);
    let patience = at.service.client.tuning.settle_time * LASTING_FAILURE;
    let failing_since = Mutex::new(None);
    wait::until(at, id, |role| {
        let Some(role) = role else { return Some(Err(Error::other("the host no longer has the role"))) };
        let mut since = failing_since.lock().ok()?;
        *since = (role.text("status") == "failed").then(|| since.unwrap_or_else(Instant::now));
        if since.is_some_and(|since: Instant| since.elapsed() > patience) {
            let hint = "resmgr gives no reason; see /var/log/pf9/hostagent.log on the host";
            return Some(Err(Error::other(format!("the host has the role, and fails to converge; {hint}"))));
        }
        (!at.kind.is_pending(role)).then(|| Ok(role.clone()))
    })
    .await
}

#[async_trait]
impl Driver for ClusterRole {
    async fn members(&self, at: &Endpoint<'_>, host: &Object) -> Result<Vec<Json>> {
        let roles = items(host.get("roles"));
        let record = if roles.is_empty() { Json::Null } else { Version::V1.record(at, &host.id).await? };
        Ok(roles.iter().map(|role| json!({"role": role, "status": status(&record, role)})).collect())
    }

    async fn detail(&self, at: &Endpoint<'_>, mut roles: Vec<Object>) -> Result<Vec<Object>> {
        for role in roles.iter_mut().filter(|role| role.text("role") == "dns") {
            let settings =
                at.service.send_if_present(Request::get(path(Version::V1, role.text("host"), DESIGNATE))).await?;
            let settings = settings.as_ref().and_then(Json::as_object).into_iter().flatten();
            let open = settings.filter(|(key, _)| !is_secret_setting(key));
            role.fields.insert("settings".into(), open.map(|(key, value)| (key, plain(value))).collect());
        }
        Ok(roles)
    }

    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        assign(at, Version::V2, declared, options(at, declared).await?).await
    }

    async fn settle(&self, at: &Endpoint<'_>, role: &Object, declared: &Fields) -> Result<Object> {
        if declared.get("wait_until_converged") == Some(&Json::Bool(false)) {
            return Ok(role.clone());
        }
        converged(at, &role.id).await
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        let mut role = current.clone();
        if changes.contains_key("host_cluster") || changes.contains_key("backends") {
            role = assign(at, Version::V2, &current.fields, options(at, changes).await?).await?;
            role = self.settle(at, &role, changes).await?;
        }
        if let Some(Json::Object(settings)) = changes.get("settings") {
            // Any earlier, stale values would be read, and the write would assign the bare granular role.
            role = converged(at, &role.id).await?;
            let (id, path) = (current.text("host"), path(Version::V1, current.text("host"), DESIGNATE));
            let mut whole = at.service.send(Request::get(&path)).await?;
            overlay(&mut whole, settings.clone().into_iter().filter(|(_, value)| !value.is_null()).collect());
            host::write(at, id, &Request::put(path).json(whole)).await?.ok_or_else(|| host::gone(id))?;
            role.merge("settings", settings);
        }
        Ok(role)
    }

    async fn delete(&self, at: &Endpoint<'_>, role: &Object, _: &Fields) -> Result<()> {
        unassign(at, Version::V2, role).await
    }
}
