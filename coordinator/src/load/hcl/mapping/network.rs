//! Neutron's resource types.

use stackfleet_schemas::kinds::neutron::SHAREABLE;

use super::{Row, only_children};
use crate::load::hcl::{
    draft::Draft,
    error::{Result, bail},
};

/// The providers send no port for 0.
const UNLESS_ZERO: &str = r#"tostring(it) == "0" ? null : it"#;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("networking_subnet").renames("dhcp_enabled", "enable_dhcp"),
        Row::new("networking_addressscope").default("ip_version", 4),
        // The prefixes say it.
        Row::new("networking_subnetpool").inert(&["ip_version"]),
        Row::new("networking_router")
            .renames("external_gateway", "external_network_id")
            .inert(&["vendor_options"])
            .only_unset(&["external_subnet_ids"]),
        Row::new("networking_router_routes")
            .kind("router_route")
            .adapt(|draft| only_children(draft, "routes", "router_id", &["destination_cidr", "next_hop"])),
        Row::new("networking_floatingip").renames("floating_network_id", "pool").only_unset(&["subnet_ids"]),
        Row::new("networking_floatingip_associate").kind("floating_ip_association"),
        Row::new("networking_portforwarding").renames("floatingip_id", "floating_ip_id"),
        Row::new("networking_port")
            .rewrites("no_security_groups", "security_group_ids", "it ? [] : null")
            .rewrites("no_fixed_ip", "fixed_ip", "it ? [] : null")
            .rewrites("profile", "binding_profile", "jsondecode(it)")
            .attribute("all_fixed_ips", "self.fixed_ips[*].ip_address")
            .attribute("binding", "[{host_id = self.host_id, vnic_type = self.vnic_type}]")
            .adapt(|draft| draft.flatten("binding"))
            .adapt_search(|draft| draft.rewrite("fixed_ip", "fixed_ips", "[{ip_address = it}]")),
        Row::new("networking_port_secgroup_associate").kind("port_security_group").adapt(port_groups),
        Row::new("networking_secgroup").kind("security_group"),
        Row::new("networking_secgroup_rule").kind("security_group_rule").adapt(rule),
        Row::new("networking_qos_bandwidth_limit_rule").kind("bandwidth_limit_rule"),
        Row::new("networking_qos_dscp_marking_rule").kind("dscp_marking_rule"),
        Row::new("networking_qos_minimum_bandwidth_rule").kind("minimum_bandwidth_rule"),
        Row::new("networking_rbac_policy").adapt(rbac_policy),
    ]
}

fn port_groups(draft: &mut Draft) -> Result<()> {
    if draft.take_flag("enforce")? {
        return draft.become_a("enforced_security_groups");
    }
    draft.rewrite("security_group_ids", "groups", "[for id in it : {security_group_id = id}]")?;
    only_children(draft, "groups", "port_id", &["security_group_id"])
}

fn rule(draft: &mut Draft) -> Result<()> {
    ["port_range_min", "port_range_max"].into_iter().try_for_each(|name| draft.rewrite(name, name, UNLESS_ZERO))
}

fn rbac_policy(draft: &mut Draft) -> Result<()> {
    let object_type = draft.take("object_type").and_then(|argument| argument.value.text());
    match SHAREABLE.iter().find(|(_, theirs)| Some(*theirs) == object_type.as_deref()) {
        Some((kind, _)) => draft.rewrite("object_id", &format!("{kind}_id"), "it"),
        None => bail!("`object_type` takes one of {}", SHAREABLE.map(|(_, theirs)| theirs).join(", ")),
    }
}
