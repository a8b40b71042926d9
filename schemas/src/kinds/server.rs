//! Nova: servers, and what attaches to them.

use super::{name, parent, project};
use crate::{
    Api::Nova,
    Field, Fields, Kind,
    field::*,
    items, json,
    kind::{Amount, Shape::*},
};

pub fn kinds() -> Vec<Kind> {
    vec![server(), server_group(), interface_attachment(), volume_attachment()]
}

fn nic() -> [Field; 5] {
    [
        reference("network", "network", "network_id").foreign().aliases(&["name", "uuid"]),
        reference("port", "port", "port_id"),
        ip("fixed_ip_v4").aliases(&["fixed_ip"]),
        ip("fixed_ip_v6"),
        mac("mac").computed(),
    ]
}

fn block_device() -> [Field; 11] {
    [
        reference("volume", "volume", "volume"),
        reference("image", "image", "image").foreign(),
        reference("snapshot", "snapshot", "snapshot"),
        integer("volume_size", 1),
        reference("volume_type", "volume_type", "volume_type"),
        integer("boot_index", -1),
        flag("delete_on_termination"),
        choice("destination_type", &["volume", "local"]),
        text("device_type"),
        text("disk_bus"),
        text("guest_format"),
    ]
}

fn scheduler_hints() -> [Field; 5] {
    [
        reference("group", "server_group", "group"),
        reference("same_host", "server", "same_host").set(),
        reference("different_host", "server", "different_host").set(),
        text("query"),
        any("additional_properties"),
    ]
}

fn server() -> Kind {
    // `BUSY` is the agent's word for a server that has a task.
    let busy = &["BUILD", "BUSY", "REBUILD", "RESIZE", "VERIFY_RESIZE"];
    let per_flavor = |limit, field| (limit, Amount::Of("flavor", field));
    Kind::new("server", Nova)
        .rest("servers", "server", "servers")
        .list_path("servers/detail")
        .all_projects("all_tenants=1")
        // The last to give a flavor's ID.
        .microversion(2, 46)
        .section("servers", Keyed)
        .fields([
            // Nova's filter takes it for a regular expression.
            name().filter(""),
            project().wire("tenant_id").filter("project_id="),
            description(),
            reference("flavor", "flavor", "flavor/id").outlives().required(),
            reference("image", "image", "image/id")
                .foreign()
                .outlives()
                .as_written()
                .erases("the server's disk will be erased"),
            record("block_devices", block_device())
                .list()
                .no_default()
                .as_written()
                .create_only()
                .aliases(&["block_device"]),
            record("networks", nic()).list().members().required().aliases(&["network"]),
            choice("network_mode", &["none", "auto"]).write_only().create_only(),
            reference("security_groups", "security_group", "security_groups").set().no_default().members(),
            reference("key_pair", "keypair", "key_pair").outlives().as_written().create_only().aliases(&["keypair"]),
            text("user_data").secret().create_only(),
            text("admin_pass").secret().create_only(),
            flag("config_drive").write_only().create_only(),
            text("availability_zone").wire("OS-EXT-AZ:availability_zone").as_written().create_only(),
            record("scheduler_hints", scheduler_hints()).as_written().create_only(),
            text("hypervisor_hostname").write_only().create_only(),
            flag("stop_before_destroy").option(),
            text("metadata").map().at("metadata"),
            text("tags").set().at("tags"),
            choice("power_state", &["active", "shutoff", "paused", "shelved_offloaded"]).default("active").separate(),
            reference("port", "port", "").first_of("networks", "port"),
            ip("access_ip_v4").first_of("networks", "fixed_ip_v4"),
            ip("access_ip_v6").first_of("networks", "fixed_ip_v6"),
            reference("own_volumes", "volume", "own_volumes").owns().set().computed(),
            text("fault").wire("fault/message").computed(),
        ])
        .identity(&["project", "name"])
        .scoped()
        .listed_by("project")
        .lifecycle(busy, &["ERROR"], 30)
        .after("networks", &["network", "subnet"])
        .after("networks", &["network", "rbac_policy"])
        .after("flavor", &["flavor", "flavor_access"])
        .after("image", &["image", "image_member"])
        .after("project", &["project", "network_quota"])
        .after("project", &["project", "blockstorage_quota"])
        .after_every("aggregate")
        .after_every("host_cluster_role")
        .consumes(
            &["project", "compute_quota"],
            &[("instances", Amount::One), per_flavor("cores", "vcpus"), per_flavor("ram", "ram")],
        )
        .resends(&["security_groups"])
        .locks(&["port"])
        .contends(&["networks/port", "networks/fixed_ip_v4"])
        .cost(2000)
        .complete(check_server)
        .example(json!({"image": "my-image", "networks": ["my-network"]}))
}

fn check_server(fields: &mut Fields) -> Result<(), (&'static str, String)> {
    if !fields.contains_key("image") && !fields.contains_key("block_devices") {
        return Err(("image", "a server needs `image` or `block_devices`".into()));
    }
    match fields
        .get("networks")
        .map_or(&[][..], items)
        .iter()
        .any(|nic| nic["network"].is_null() && nic["port"].is_null())
    {
        true => Err(("networks", "each of `networks` needs a `network` or a `port`".into())),
        false => Ok(()),
    }
}

fn server_group() -> Kind {
    Kind::new("server_group", Nova)
        .rest("os-server-groups", "server_group", "server_groups")
        .all_projects("all_projects=True")
        .unfiltered()
        .microversion(2, 64)
        .section("server_groups", Keyed)
        .shorthand("policy")
        .fields([
            name().create_only(),
            project(),
            choice("policy", &["affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"])
                .create_only()
                .required(),
            integer("max_server_per_host", 1).wire("rules/max_server_per_host").create_only().nullable(),
            text("members").set().computed(),
        ])
        .identity(&["project", "name"])
        .scoped()
        .listed_by("project")
        .consumes(&["project", "compute_quota"], &[("server_groups", Amount::One)])
}

/// A port on a server that may be someone else's.
fn interface_attachment() -> Kind {
    Kind::new("interface_attachment", Nova)
        .fields([parent("server", "server"), parent("port", "port")])
        .nested("server", "interface_attachments", Listed)
        .shorthand("port")
        .identity(&["server", "port"])
        .unique()
        .recreatable()
        .inside("server", "networks")
        .locks(&["server", "port"])
        .contends(&["port"])
        .cost(800)
}

fn volume_attachment() -> Kind {
    Kind::new("volume_attachment", Nova)
        .microversion(2, 60)
        .fields([
            parent("server", "server_id").cascades(),
            parent("volume", "volume_id"),
            text("device").computed(),
            text("tag").write_only().create_only(),
        ])
        .nested("server", "volume_attachments", Listed)
        .shorthand("volume")
        .identity(&["volume", "server"])
        .unique()
        .recreatable()
        .inside("volume", "attachments")
        .locks(&["server", "volume"])
        .contends(&["volume"])
        .cost(1000)
}
