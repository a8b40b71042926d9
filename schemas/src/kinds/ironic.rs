//! Ironic: bare metal nodes, their ports, and what is deployed on them.

use super::{child_of, ironic_hardware, name};
use crate::{
    Api::Ironic,
    Field, Fields, Json, Kind,
    field::*,
    json,
    kind::{Claim, Shape::*},
};

/// The states in which Ironic is working on a node, or has been told to pause.
#[rustfmt::skip]
pub const IN_TRANSIT: &[&str] = &[
    "verifying", "inspecting", "inspect wait", "cleaning", "clean wait", "clean hold", "adopting",
    "deploying", "wait call-back", "deploy hold", "deleting", "rescuing", "rescue wait", "unrescuing",
    "servicing", "service wait", "service hold",
];

/// The `status` of a node that an interrupted change of a port left in maintenance.
pub const LEFT_IN_MAINTENANCE: &str = "left in maintenance";

const HOURS: u64 = 60;

pub(super) fn kinds() -> Vec<Kind> {
    vec![node(), port(), port_group(), allocation(), deployment(), deploy_template()]
}

fn ironic(name: &'static str, collection: &'static str) -> Kind {
    Kind::new(name, Ironic).rest(collection, "", collection).id_in("uuid").microversion(1, 98).unique()
}

fn node_reference() -> Field {
    child_of("node", "baremetal_node", "node_uuid").aliases(&["node_uuid"]).filter("node=")
}

/// Ironic gives a MAC address to one port and to one port group.
fn mac_claim(what: &'static str, path: &'static str) -> Claim {
    Claim { what, path, within: None, remedy: "correct one of the addresses, or declare it once" }
}

fn node() -> Kind {
    #[rustfmt::skip]
    let interfaces = [
        "bios_interface", "boot_interface", "console_interface", "deploy_interface", "inspect_interface",
        "management_interface", "network_interface", "power_interface", "raid_interface", "rescue_interface",
        "storage_interface", "vendor_interface",
    ];
    let goal = |field: Field| field.separate().waits_while("in_use");
    let cleaning = |field: Field| goal(field).wipes("cleaning erases the node's disks");
    let nic = record("interfaces", [text("name"), mac("mac"), text("ip")]).list().no_default();
    let found = [integer("cpu_count", 0), text("cpu_arch"), integer("memory_mb", 0), nic];
    ironic("baremetal_node", "nodes")
        .list_path("nodes/detail")
        .unfiltered()
        .section("baremetal_nodes", Keyed)
        .fields([
            name(),
            description(),
            text("driver").required(),
            text("driver_info").map().secret_keys_in("driver_secrets"),
            text("driver_secrets").map().secret(),
            text("properties").map(),
            text("root_device").map(),
            any("extra").map(),
            text("resource_class").nullable(),
            text("conductor_group").default("").canonical(lower_case),
            text("owner"),
            text("lessee").nullable().since(1, 65),
            flag("automated_clean").nullable(),
            text("traits").set().members().separate().at("traits"),
            record("ports", port_settings()).set().members().separate(),
        ])
        .fields(interfaces.map(|interface| text(interface).fallback(Fallback::Service)))
        .fields([
            goal(flag("manage")),
            goal(flag("inspect")),
            cleaning(flag("clean")),
            cleaning(any("raid_config")),
            cleaning(any("bios_settings")),
            cleaning(any("clean_steps")),
            cleaning(flag("available")),
            goal(choice("target_power_state", &["power on", "power off"]).wire("power_state")),
            text("provision_state").computed().follows("available"),
            text("power_state").computed().follows("target_power_state"),
            text("last_error").computed(),
            text("instance_uuid").computed(),
            flag("in_use").computed(),
        ])
        .fields(found.map(|field| field.computed().follows("inspect")))
        .lifecycle(IN_TRANSIT, &[LEFT_IN_MAINTENANCE], 12 * HOURS)
        .recreatable()
        .contends(&["ports/address"])
        .complete(ironic_hardware::complete_node)
        .cost(200)
        .claims(mac_claim("MAC address", "ports/address"))
        .example(json!({"driver": "ipmi", "driver_info": {"ipmi_address": "192.0.2.10"}}))
}

fn port_settings() -> [Field; 5] {
    [
        mac("address").required(),
        flag("pxe_enabled").default(true),
        text("physical_network").nullable(),
        text("local_link_connection").map(),
        flag("is_smart_nic").wire("is_smartnic").default(false),
    ]
}

/// A port that is in no group, and that we did not make as an entry of its own, counts among its node's `ports`.
pub fn is_inline_port(port: &Fields) -> bool {
    ["port_group", "mark"].iter().all(|field| port.get(field).is_none_or(Json::is_null))
}

fn port() -> Kind {
    ironic("baremetal_port", "ports")
        .list_path("ports/detail")
        .section("baremetal_ports", Keyed)
        .fields([node_reference().cascades().filter("")])
        .fields(port_settings())
        .fields([
            reference("port_group", "baremetal_port_group", "portgroup_uuid")
                .aliases(&["port_group_uuid"])
                .filter("")
                .nullable()
                .blocks(),
            any("extra").map(),
            text("mark").computed(),
        ])
        .nested("node", "extra_ports", Keyed)
        .identity(&["address"])
        .mark("mark")
        .machinery(is_inline_port)
        .recreatable()
        .locks(&["baremetal_node"])
        .claims(mac_claim("MAC address", "address"))
}

fn port_group() -> Kind {
    ironic("baremetal_port_group", "portgroups")
        .list_path("portgroups/detail")
        .unfiltered()
        .section("baremetal_port_groups", Keyed)
        .fields([
            name(),
            node_reference().cascades(),
            mac("address").nullable(),
            text("mode"),
            flag("standalone_ports_supported").default(true),
            text("properties").map(),
            any("extra").map(),
        ])
        .nested("node", "port_groups", Keyed)
        .recreatable()
        .locks(&["baremetal_node"])
        .claims(mac_claim("MAC address for a port group", "address"))
}

fn allocation() -> Kind {
    ironic("baremetal_allocation", "allocations")
        .unfiltered()
        .section("baremetal_allocations", Keyed)
        .fields([
            name(),
            text("resource_class").create_only().required(),
            text("traits").set().create_only(),
            // A rack that grows must not cost the node that was chosen.
            reference("candidate_nodes", "baremetal_node", "candidate_nodes").set().no_default().option(),
            any("extra").map().since(1, 57),
            reference("node", "baremetal_node", "node_uuid").aliases(&["node_uuid"]).blocks().computed(),
            text("fault").wire("last_error").aliases(&["last_error"]).computed(),
        ])
        .lifecycle(&["allocating"], &["error"], 10)
        .status_in("state")
        .recreatable()
        .after_every("baremetal_node")
        .after_every("baremetal_port")
        .narrowed_by("candidate_nodes")
        .after("candidate_nodes", &["baremetal_node", "baremetal_port"])
}

/// Its ID is its node's: it is there for as long as the node is deployed.
fn deployment() -> Kind {
    let failed = &["deploy failed", "error", "rescue failed", "unrescue failed", "service failed"];
    let contents = [
        any("instance_info").map().secret_keys_in("instance_secrets"),
        text("instance_secrets").map().secret(),
        any("deploy_steps"),
        text("user_data").secret(),
        text("user_data_url").secret(),
        text("user_data_url_ca_cert"),
        text("user_data_url_headers").map().secret(),
        any("network_data"),
        any("metadata"),
    ];
    ironic("baremetal_deployment", "nodes")
        .list_path("nodes?fields=uuid,owner,provision_state,last_error")
        .unfiltered()
        .section("baremetal_deployments", Keyed)
        .fields([
            reference("node", "baremetal_node", "uuid").aliases(&["node_uuid"]).blocks().create_only().required(),
            reference("allocation", "baremetal_allocation", "").short_for("node"),
            flag("allocated").option().implied_by_kind("baremetal_allocation"),
        ])
        .fields(contents.map(|field| field.write_only().create_only()))
        .fields([
            text("provision_state").computed(),
            text("fault").wire("last_error").aliases(&["last_error"]).computed(),
        ])
        .identity(&["node"])
        .lifecycle(IN_TRANSIT, failed, 12 * HOURS)
        .status_in("provision_state")
        .fatal(&["deploy failed", "error"])
        .overwrites("node", "available", "its node is not available yet, and cleaning erases the node's disks")
        .after("node", &["baremetal_node", "baremetal_port"])
        .after_every("baremetal_deploy_template")
        .locks(&["baremetal_node"])
        .complete(|fields| ironic_hardware::parse_json_text(fields, &["deploy_steps", "network_data", "metadata"]))
        .cost(500)
}

fn deploy_template() -> Kind {
    let step = [text("interface").required(), text("step").required(), any("args"), integer("priority", 0).required()];
    ironic("baremetal_deploy_template", "deploy_templates")
        .list_path("deploy_templates?detail=true")
        .unfiltered()
        .system_wide()
        .section("baremetal_deploy_templates", Keyed)
        .fields([name().since(1, 55), record("steps", step).list().required(), any("extra").map()])
        .recreatable().example(json!({"name": "CUSTOM_BIOS", "steps": [{"interface": "bios", "step": "factory_reset", "args": {}, "priority": 150}]}))
}
