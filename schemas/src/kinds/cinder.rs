//! Cinder: block-storage quotas.

use super::{name, project, quota};
use crate::{Api::Cinder, Fields, Json, Kind, field::*};

pub(super) fn kinds() -> Vec<Kind> {
    vec![blockstorage_quota(), volume(), snapshot()]
}

fn blockstorage_quota() -> Kind {
    let limits = ["backup_gigabytes", "backups", "gigabytes", "groups", "per_volume_gigabytes", "snapshots", "volumes"];
    quota("blockstorage_quota", Cinder, "blockstorage_quota", &limits)
        .rest("os-quota-sets", "quota_set", "")
        .fields([integer("volume_type_quota", -1).map().fallback(Fallback::Service)])
        .complete(check_volume_type_quota)
}

fn check_volume_type_quota(fields: &mut Fields) -> Result<(), (&'static str, String)> {
    let mut keys = fields.get("volume_type_quota").and_then(Json::as_object).into_iter().flat_map(Fields::keys);
    match keys.find(|key| !is_volume_type_limit(key)) {
        Some(key) => Err((
            "volume_type_quota",
            format!("`{key}` must be `volumes_`, `gigabytes_` or `snapshots_` and a type's name"),
        )),
        None => Ok(()),
    }
}

fn volume() -> Kind {
    Kind::new("volume", Cinder)
        .rest("volumes", "volume", "volumes")
        .list_path("volumes/detail?all_tenants=1")
        .fields([name(), project().wire("os-vol-tenant-attr:tenant_id").filter("project_id=")])
        .identity(&["project", "name"])
}

fn snapshot() -> Kind {
    Kind::new("snapshot", Cinder)
        .rest("snapshots", "snapshot", "snapshots")
        .list_path("snapshots/detail?all_tenants=1")
        .fields([name(), project().wire("os-extended-snapshot-attributes:project_id").filter("project_id=")])
        .identity(&["project", "name"])
}

/// Cinder keeps these beside the plain limits, three for each volume type.
pub fn is_volume_type_limit(key: &str) -> bool {
    ["volumes_", "gigabytes_", "snapshots_"].iter().any(|prefix| key.starts_with(prefix))
}
