//! Cinder: volumes, their types, and block-storage quotas.

use super::{name, parent, private_access, project, quota};
use crate::{
    Api::Cinder,
    Fields, Json, Kind,
    field::*,
    json,
    kind::{Amount, Shape::*},
};

pub(super) fn kinds() -> Vec<Kind> {
    vec![
        blockstorage_quota(),
        volume(),
        snapshot(),
        backup(),
        host_attachment(),
        volume_type(),
        volume_type_access(),
        qos_spec(),
        qos_association(),
    ]
}

fn blockstorage_quota() -> Kind {
    let limits = ["backup_gigabytes", "backups", "gigabytes", "groups", "per_volume_gigabytes", "snapshots", "volumes"];
    quota("blockstorage_quota", Cinder, "blockstorage_quota", &limits)
        .rest("os-quota-sets", "quota_set", "")
        .fields([integer("volume_type_quota", -1).map().fallback(Fallback::Service)])
        .complete(check_volume_type_quota)
        .after_every("volume_type")
}

fn check_volume_type_quota(fields: &mut Fields) -> Result<(), (&'static str, String)> {
    let mut keys = fields.get("volume_type_quota").and_then(Json::as_object).into_iter().flat_map(crate::JsonMap::keys);
    match keys.find(|key| !is_volume_type_limit(key)) {
        Some(key) => Err((
            "volume_type_quota",
            format!("`{key}` must be `volumes_`, `gigabytes_` or `snapshots_` and a type's name"),
        )),
        None => Ok(()),
    }
}

const QUOTA: &[&str; 2] = &["project", "blockstorage_quota"];

fn volume() -> Kind {
    let source = |name, kind, wire| reference(name, kind, wire).outlives().as_written().create_only();
    let busy =
        &["creating", "downloading", "extending", "retyping", "restoring-backup", "reserved", "attaching", "detaching"];
    Kind::new("volume", Cinder)
        .rest("volumes", "volume", "volumes")
        .list_path("volumes/detail")
        .all_projects("all_tenants=1")
        .microversion(3, 63)
        .section("volumes", Keyed)
        .fields([
            name(),
            project().wire("os-vol-tenant-attr:tenant_id").filter("project_id="),
            description(),
            integer("size", 1).only_grows().required(),
            reference("volume_type", "volume_type", "volume_type_id"),
            choice("volume_retype_policy", &["never", "on-demand"]).option(),
            source("image", "image", "imageRef").foreign(),
            source("snapshot", "snapshot", "snapshot_id"),
            source("source_volume", "volume", "source_volid").aliases(&["source_vol_id"]),
            source("backup", "backup", "backup_id"),
            text("availability_zone").as_written().create_only(),
            text("metadata").map().at("metadata"),
            any("attachments").computed(),
        ])
        .identity(&["project", "name"])
        .scoped()
        .listed_by("project")
        .lifecycle(busy, &["error", "error_deleting", "error_extending", "error_restoring"], 60)
        .after("volume_type", &["volume_type", "volume_type_access"])
        .after("image", &["image", "image_member"])
        .after_every("host_cluster_role")
        .consumes(QUOTA, &[("volumes", Amount::One), ("gigabytes", Amount::Field("size"))])
        .locks(&["volume"])
        .cost(400)
}

fn snapshot() -> Kind {
    Kind::new("snapshot", Cinder)
        .rest("snapshots", "snapshot", "snapshots")
        .list_path("snapshots/detail")
        .all_projects("all_tenants=1")
        .section("snapshots", Keyed)
        .fields([
            name(),
            parent("volume", "volume_id").blocks(),
            project().wire("os-extended-snapshot-attributes:project_id").filter("project_id=").inherited_from("volume"),
            description(),
            text("metadata").map().at("metadata"),
            integer("size", 0).computed(),
            text("created_at").computed(),
        ])
        .nested("volume", "snapshots", Keyed)
        .identity(&["project", "volume", "name"])
        .scoped()
        .listed_by("project")
        .lifecycle(&["creating"], &["error", "error_deleting"], 60)
        .consumes(QUOTA, &[("snapshots", Amount::One)])
        .locks(&["volume"])
}

fn backup() -> Kind {
    Kind::new("backup", Cinder)
        .rest("backups", "backup", "backups")
        .list_path("backups/detail")
        .all_projects("all_tenants=1")
        .microversion(3, 18)
        .section("backups", Keyed)
        .fields([
            name(),
            parent("volume", "volume_id").outlives().as_written(),
            project().wire("os-backup-project-attr:project_id").filter("project_id=").inherited_from("volume").blocks(),
            description(),
            text("container").create_only(),
            flag("incremental").write_only().create_only(),
            text("fault").wire("fail_reason").computed(),
        ])
        .identity(&["project", "name"])
        .scoped()
        .listed_by("project")
        .lifecycle(&["creating"], &["error"], 24 * 60)
        .consumes(QUOTA, &[("backups", Amount::One)])
        .locks(&["volume"])
}

/// Marks a volume as used by a host outside Nova. Connecting it is that host's business.
fn host_attachment() -> Kind {
    Kind::new("host_attachment", Cinder)
        .fields([
            parent("volume", "volume_id"),
            text("host_name").create_only().required(),
            text("device").create_only().required(),
            choice("attach_mode", &["rw", "ro"]).write_only().create_only(),
            text("attachment_id").computed(),
        ])
        .nested("volume", "host_attachments", Listed)
        .identity(&["volume", "host_name"])
        .unique()
        .recreatable()
        .inside("volume", "attachments")
        .locks(&["volume"])
        .contends(&["volume"])
        .example(json!({"device": "/dev/sdb"}))
}

fn volume_type() -> Kind {
    Kind::new("volume_type", Cinder)
        .rest("types", "volume_type", "volume_types")
        .list_path("types?is_public=None")
        .unfiltered()
        .section("volume_types", Keyed)
        .fields([
            name(),
            description(),
            flag("is_public").default(true),
            text("extra_specs").map().at("extra_specs"),
            reference("qos_spec", "qos_spec", "qos_specs_id").computed(),
        ])
        .unique()
        .recreatable()
}

fn volume_type_access() -> Kind {
    private_access("volume_type_access", Cinder, parent("volume_type", "volume_type_id"), "project_id")
        .identity(&["volume_type", "project"])
}

fn qos_spec() -> Kind {
    Kind::new("qos_spec", Cinder)
        .rest("qos-specs", "qos_specs", "qos_specs")
        .unfiltered()
        .section("qos_specs", Keyed)
        .fields([
            name().create_only(),
            choice("consumer", &["back-end", "front-end", "both"]).default("back-end"),
            text("specs").map(),
        ])
        .unique()
        .recreatable()
}

fn qos_association() -> Kind {
    Kind::new("qos_association", Cinder)
        .fields([parent("volume_type", "volume_type_id"), parent("qos_spec", "qos_specs_id")])
        .nested("qos_spec", "volume_types", Listed)
        .shorthand("volume_type")
        .identity(&["volume_type", "qos_spec"])
        .grant()
        .inside("volume_type", "qos_spec")
        .contends(&["volume_type"])
}

/// Cinder keeps these beside the plain limits, three for each volume type.
pub fn is_volume_type_limit(key: &str) -> bool {
    ["volumes_", "gigabytes_", "snapshots_"].iter().any(|prefix| key.starts_with(prefix))
}
