//! The resource types of Octavia, Designate, Barbican, Ironic and Platform9's resource manager.

use super::{Row, only_children};

/// Barbican's URLs end in the object's ID.
const ID_IN_URL: &str = "basename(it)";

pub fn rows() -> Vec<Row> {
    [octavia, designate, barbican, ironic, platform9].into_iter().flat_map(|rows| rows()).collect()
}

fn octavia() -> Vec<Row> {
    // What is inside a load balancer is in its project.
    let parts = ["lb_listener", "lb_pool", "lb_member", "lb_monitor", "lb_l7policy", "lb_l7rule"];
    let others = [
        Row::new("lb_members")
            .kind("lb_member")
            .adapt(|draft| only_children(draft, "member", "pool_id", &["address", "protocol_port"])),
        Row::new("loadbalancer_flavor").kind("lb_flavor"),
    ];
    parts.map(|stem| Row::new(stem).inert(&["tenant_id"])).into_iter().chain(others).collect()
}

fn designate() -> Vec<Row> {
    vec![
        Row::new("dns_zone").adapt_search(|draft| draft.take_flag("all_projects").map(drop)),
        Row::new("dns_recordset").inert(&["project_id"]),
        Row::new("dns_zone_share").inert(&["project_id"]),
        // The agent that accepts a request reads its key itself.
        Row::new("dns_transfer_request").inert(&["disable_status_check"]).attribute("key", "null"),
        Row::new("dns_transfer_accept").kind("dns_transfer_acceptance").inert(&["disable_status_check"]),
    ]
}

fn barbican() -> Vec<Row> {
    vec![
        Row::new("keymanager_secret").adapt_search(|draft| draft.rewrite("secret_ref", "id", ID_IN_URL)),
        Row::new("keymanager_order").adapt(|draft| draft.flatten("meta")),
    ]
}

fn ironic() -> Vec<Row> {
    vec![
        Row::new("ironic_node").inert(&["power_state_timeout"]),
        Row::new("ironic_deployment").inert(&["name"]),
        Row::new("ironic_introspection").kind("baremetal_node").adapt_search(|draft| draft.rewrite("uuid", "id", "it")),
    ]
}

fn platform9() -> Vec<Row> {
    let plain = ["cluster", "host", "host_config", "host_config_assignment", "host_cluster_role", "host_role"];
    let blueprint = Row::new("cluster_blueprint").kind("cluster_blueprint").rewrites(
        "storage_backends_json",
        "storage_backends",
        "jsondecode(it)",
    );
    plain.map(|stem| Row::new(stem).kind(stem)).into_iter().chain([blueprint]).collect()
}
