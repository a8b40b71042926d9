//! Manila: shared file systems.

use super::{child_of, name, private_access, project, quota};
use crate::{
    Api::Manila,
    Json, Kind,
    field::*,
    json,
    kind::{Amount, Shape::*, Watch},
};

pub(super) fn kinds() -> Vec<Kind> {
    vec![limits(), share_type(), share_type_access(), share(), access_rule(), share_network(), security_service()]
}

fn limits() -> Kind {
    #[rustfmt::skip]
    let limits = [
        "shares", "gigabytes", "snapshots", "snapshot_gigabytes", "share_networks", "share_groups",
        "share_group_snapshots", "share_replicas", "replica_gigabytes", "per_share_gigabytes",
    ];
    quota("share_quota", Manila, "share_quota", &limits).rest("quota-sets", "quota_set", "").microversion(2, 62)
}

const QUOTA: &[&str; 2] = &["project", "share_quota"];

/// From 2.51 on, a share network's subnets are objects of their own.
fn manila(name: &'static str, path: &'static str, many: &'static str) -> Kind {
    Kind::new(name, Manila).rest(path, name, many).microversion(2, 50)
}

fn in_project(kind: Kind, list_path: &'static str) -> Kind {
    kind.list_path(list_path)
        .all_projects("all_tenants=1")
        .fields([name().filter(""), project(), description()])
        .identity(&["project", "name"])
        .scoped()
}

fn share_type() -> Kind {
    manila("share_type", "types", "share_types")
        .list_path("types?is_public=all")
        .unfiltered()
        .section("share_types", Keyed)
        .section("sharetypes", Keyed)
        .fields([
            name(),
            description(),
            flag("is_public").wire("share_type_access:is_public").default(true),
            text("extra_specs").map().at("extra_specs").required(),
        ])
        .unique()
        .recreatable()
        .complete(|fields| match fields.get("extra_specs").and_then(Json::as_object) {
            Some(specs) if !specs.contains_key("driver_handles_share_servers") => {
                Err(("extra_specs", "Manila needs `driver_handles_share_servers` here".to_owned()))
            }
            _ => Ok(()),
        })
        .example(json!({"extra_specs": {"driver_handles_share_servers": "false"}}))
}

fn share_type_access() -> Kind {
    let share_type = child_of("share_type", "share_type", "share_type_id").aliases(&["sharetype_name"]);
    private_access("share_type_access", Manila, share_type, "project_id")
        .identity(&["share_type", "project"])
        .section("sharetypes_access", Keyed)
        .microversion(2, 50)
}

fn share() -> Kind {
    let busy = &["creating", "creating_from_snapshot", "extending", "shrinking", "migrating"];
    let protocols = &["NFS", "CIFS", "CEPHFS", "GLUSTERFS", "HDFS", "MAPRFS"];
    let location = record("export_locations", [text("path"), flag("preferred")]);
    in_project(manila("share", "shares", "shares"), "shares/detail")
        .section("shares", Keyed)
        .fields([
            choice("share_proto", protocols).create_only().required(),
            integer("size", 1).only_grows().required(),
            reference("share_type", "share_type", "share_type").create_only(),
            reference("share_network", "share_network", "share_network_id").create_only(),
            text("snapshot_id").create_only(),
            text("availability_zone").as_written().create_only(),
            flag("is_public").default(false),
            text("metadata").map().at("metadata"),
            location.list().computed().read_apart(),
            text("export_location").first_of("export_locations", "path"),
        ])
        .read_singly_in("project")
        .lifecycle(busy, &["error", "error_deleting", "extending_error"], 60)
        .after("share_type", &["share_type", "share_type_access"])
        .consumes(QUOTA, &[("shares", Amount::One), ("gigabytes", Amount::Field("size"))])
        .cost(400)
}

/// The key that CephFS makes for a rule is a secret, so it is not read.
fn access_rule() -> Kind {
    Kind::new("share_access", Manila)
        .rest("share-access-rules?share_id={}", "access", "access_list")
        .microversion(2, 50)
        .section("share_access_rules", Listed)
        .fields([
            child_of("share", "share", "share_id").cascades(),
            choice("access_type", &["ip", "user", "cert", "cephx"]).create_only().required(),
            text("access_to").create_only().required(),
            choice("access_level", &["rw", "ro"]).create_only().default("rw"),
        ])
        .nested("share", "access_rules", Listed)
        .identity(&["share", "access_type", "access_to"])
        .grant()
        .listed_by("share")
        .member_of("share", Watch::Declared)
        .lifecycle(&["new", "queued_to_apply", "applying", "queued_to_deny", "denying"], &["error"], 10)
        .status_in("state")
        .example(json!({"access_to": "10.0.0.0/24"}))
}

fn share_network() -> Kind {
    in_project(manila("share_network", "share-networks", "share_networks"), "share-networks/detail")
        .section("share_networks", Keyed)
        .fields([
            reference("neutron_net", "network", "neutron_net_id").foreign().create_only(),
            reference("neutron_subnet", "subnet", "neutron_subnet_id").foreign().create_only(),
            reference("security_services", "security_service", "security_services")
                .aliases(&["security_service_ids"])
                .set()
                .separate(),
        ])
        .read_singly_in("project")
        .recreatable()
        .consumes(QUOTA, &[("share_networks", Amount::One)])
}

fn security_service() -> Kind {
    in_project(manila("security_service", "security-services", "security_services"), "security-services/detail")
        .section("security_services", Keyed)
        .fields([choice("type", &["ldap", "kerberos", "active_directory"]).create_only().required()])
        .fields(["dns_ip", "ou", "user", "domain", "server"].map(|name| text(name).default("")))
        .fields([text("password").secret()])
        .listed_by("project")
        .recreatable()
}
