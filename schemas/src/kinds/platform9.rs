//! Platform9's resource manager: a region's blueprint, its clusters, and its hosts' networks and roles.

use itertools::Itertools;

use super::{Checked, child_of, name};
use crate::{
    Api::Resmgr,
    Field, Fields, Json, Kind,
    field::*,
    items, json,
    kind::{Shape::*, Watch},
    secret::names_a_secret,
};

pub(super) fn kinds() -> Vec<Kind> {
    vec![blueprint(), cluster(), host(), host_config(), assignment(), cluster_role(), granular_role()]
}

/// Lists are bare arrays, and take no filters.
fn resmgr(name: &'static str, path: &'static str) -> Kind {
    Kind::new(name, Resmgr).rest(path, "", "").unfiltered()
}

fn blueprint() -> Kind {
    let networking =
        [flag("enabled"), text("underlay_type").wire("underlayType"), text("vnid_range").wire("vnidRange")];
    resmgr("cluster_blueprint", "blueprint")
        .id_in("name")
        .section("cluster_blueprints", Keyed)
        .fields([
            name().create_only(),
            text("dns_domain_name").wire("dnsDomainName"),
            record("virtual_networking", networking).wire("virtualNetworking"),
            text("image_library_storage").wire("imageLibraryStorage"),
            flag("image_library_shared_storage").wire("imageLibrarySharedStorage").default(false),
            flag("instance_shared_storage").wire("instanceSharedStorage").default(false),
            text("vm_storage").wire("vmStorage"),
            text("vnc_floating_ip").wire("vncFloatingIp").default(""),
            any("storage_backends")
                .wire("storageBackends")
                .aliases(&["storage_backends_json"])
                .secret()
                .sent_on_adoption(),
            text("networking_type").wire("networkingType").computed(),
            flag("enable_distributed_routing").wire("enableDistributedRouting").computed(),
        ])
        .one_per_region()
        .after_every("volume_type")
}

fn cluster() -> Kind {
    let strategies = &["vm_workload_consolidation", "node_resource_consolidation"];
    let rebalancing = [
        flag("enabled"),
        choice("rebalancing_strategy", strategies).wire("rebalancingStrategy"),
        integer("rebalancing_frequency_mins", 1).wire("rebalancingFrequencyMins"),
    ];
    let off = || json!({"enabled": false});
    resmgr("cluster", "clusters")
        .id_in("name")
        .section("clusters", Keyed)
        .fields([
            name().create_only(),
            record("vm_high_availability", [flag("enabled")]).wire("vmHighAvailability").default(off()),
            record("auto_resource_rebalancing", rebalancing).wire("autoResourceRebalancing").default(off()),
            record("gpu", [flag("enabled"), text("mode")]).default(off()),
            record("cpu", [text("mode"), text("model")]).default(json!({"mode": null, "model": null})),
        ])
        .unique()
        .recreatable()
        .after_every("cluster_blueprint")
}

/// Hosts register themselves, so a config only refers to them.
fn host() -> Kind {
    resmgr("host", "hosts").fields([
        name().wire("info/hostname"),
        text("roles").set().computed(),
        text("host_config").wire("hostconfig_id").computed(),
    ])
}

fn host_config() -> Kind {
    let interfaces = [
        ("mgmt_interface", "mgmtInterface"),
        ("vm_console_interface", "vmConsoleInterface"),
        ("host_liveness_interface", "hostLivenessInterface"),
        ("tunneling_interface", "tunnelingInterface"),
        ("imagelib_interface", "imagelibInterface"),
    ];
    resmgr("host_config", "hostconfigs")
        .section("host_configs", Keyed)
        .fields([
            name().create_only(),
            child_of("blueprint", "cluster_blueprint", "clusterName").aliases(&["cluster_name"]).blocks(),
        ])
        .fields(interfaces.map(|(name, wire)| text(name).wire(wire).required()))
        .fields([
            text("live_migration_interface").wire("liveMigrationInterface").default(""),
            text("network_labels").map().wire("networkLabels").fixed_entries().required(),
            text("gpu_pci").set().wire("gpuPci"),
        ])
        .nested("blueprint", "host_configs", Keyed)
        .recreatable()
        .complete(check_host_config)
        .example(json!({"network_labels": {"physnet1": "my-tunneling-interface"}}))
}

/// What resmgr would refuse, often without saying which value it means.
fn check_host_config(fields: &mut Fields) -> Checked {
    if fields.get("gpu_pci").is_some_and(|devices| items(devices).iter().any(|device| device == "")) {
        return Err(("gpu_pci", "a device is empty".to_owned()));
    }
    let Some(labels) = fields.get("network_labels").and_then(Json::as_object) else { return Ok(()) };
    if let Some(interface) = labels.values().duplicates().next() {
        return Err(("network_labels", format!("two labels are on the interface {interface}")));
    }
    match fields.get("tunneling_interface").filter(|interface| !interface.is_null()) {
        Some(tunnel) if !labels.values().contains(tunnel) => {
            Err(("network_labels", format!("give the tunneling interface {tunnel} a label")))
        }
        _ => Ok(()),
    }
}

/// Something that a host has, read from the list of hosts.
fn of_host(name: &'static str, inside: &'static str) -> Kind {
    Kind::new(name, Resmgr)
        .fields([child_of("host", "host", "host_id")])
        .unique()
        .inside("host", inside)
        .locks(&["host"])
}

fn assignment() -> Kind {
    of_host("host_config_assignment", "host_config")
        .section("host_config_assignments", Listed)
        .fields([child_of("host_config", "host_config", "hostconfig_id").blocks()])
        .nested("host_config", "hosts", Listed)
        .shorthand("host")
        .identity(&["host", "host_config"])
        .recreatable()
        .contends(&["host"])
        .member_of("host_config", Watch::Declared)
}

fn role(name: &'static str, role: Field) -> Kind {
    of_host(name, "roles")
        .fields([role.create_only().required()])
        .identity(&["host", "role"])
        .after("host", &["host", "host_config_assignment"])
}

fn cluster_role() -> Kind {
    role("host_cluster_role", choice("role", &["hypervisor", "image-library", "persistent-storage", "dns"]))
        .section("host_cluster_roles", Listed)
        .fields([
            reference("host_cluster", "cluster", "hostcluster").write_only(),
            text("backends").set().no_default().write_only(),
            text("settings").map().separate(),
            flag("wait_until_converged").default(true).option(),
        ])
        .resends(&["host_cluster", "backends"])
        // A host reports `failed` now and then on its way, so the agent decides when to believe it.
        .lifecycle(&["converging", "failed"], &[], 30)
        .after_every("cluster_blueprint")
        .complete(check_cluster_role)
        .example(json!({"host_cluster": "my-cluster"}))
}

/// A role's settings hold the passwords, and the URLs with passwords, that its service connects with.
pub fn is_secret_setting(key: &str) -> bool {
    names_a_secret(key) || key.ends_with("_url")
}

/// resmgr ignores an option that is meant for another role.
fn check_cluster_role(fields: &mut Fields) -> Checked {
    let mut settings = fields.get("settings").and_then(Json::as_object).into_iter().flat_map(crate::JsonMap::keys);
    if let Some(key) = settings.find(|key| is_secret_setting(key)) {
        return Err(("settings", format!("`{key}` may hold a password, so it is left to resmgr")));
    }
    let Some(role) = fields.get("role").and_then(Json::as_str) else { return Ok(()) };
    for (option, owner, needed) in
        [("host_cluster", "hypervisor", true), ("backends", "persistent-storage", true), ("settings", "dns", false)]
    {
        match (fields.contains_key(option), role == owner) {
            (true, false) => return Err((option, format!("only the role `{owner}` takes `{option}`"))),
            (false, true) if needed => return Err(("role", format!("the role `{owner}` needs `{option}`"))),
            _ => {}
        }
    }
    Ok(())
}

fn granular_role() -> Kind {
    role("host_role", text("role").aliases(&["role_name"])).section("host_roles", Listed).complete(check_granular_role)
}

fn check_granular_role(fields: &mut Fields) -> Checked {
    if fields.get("role").is_some_and(|role| role == "pf9-cindervolume-config") {
        let why = "with its default settings this role keeps the whole host from converging";
        return Err(("role", format!("{why}; use the cluster role `persistent-storage`")));
    }
    Ok(())
}
