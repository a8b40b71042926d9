//! Neutron: ports and trunks.

use super::{
    name,
    neutron::{QUOTA, qos_policy, tags},
    parent, project,
};
use crate::{
    Api::Neutron,
    Json, Kind,
    field::*,
    kind::{Amount::One, Claim, Shape::*},
};

pub fn kinds() -> Vec<Kind> {
    vec![port(), port_security_group(), enforced_groups(), trunk()]
}

/// One address or a range of them, which Neutron spells in its own way.
fn same_addresses(text: &crate::Json) -> crate::Json {
    text.as_str().and_then(crate::types::parse_cidr).map_or_else(|| text.clone(), |range| range.to_string().into())
}

fn port() -> Kind {
    let fixed_ip = [reference("subnet", "subnet", "subnet_id").foreign().blocks(), ip("ip_address")];
    let pair = [text("ip_address").required().canonical(same_addresses), mac("mac_address")];
    let option = [
        text("name").wire("opt_name").required(),
        text("value").wire("opt_value").required(),
        bounded("ip_version", 4, 6),
    ];
    let remedy = "change one of them, or leave it out for Neutron to choose";
    let on_network = |what, path| Claim { what, path, within: Some("network"), remedy };
    Kind::new("port", Neutron)
        .rest("ports", "port", "ports")
        .section("ports", Keyed)
        .fields([
            name(),
            project(),
            parent("network", "network_id").foreign().blocks(),
            description(),
            flag("admin_state_up").default(true),
            record("fixed_ips", fixed_ip).set().no_default().aliases(&["fixed_ip"]).filter("fixed_ips=subnet_id="),
            mac("mac_address"),
            flag("port_security_enabled").default(true),
            reference("security_groups", "security_group", "security_groups")
                .blocks()
                .set()
                .members()
                .aliases(&["security_group_ids"]),
            record("allowed_address_pairs", pair).set(),
            record("extra_dhcp_options", option).set().wire("extra_dhcp_opts").aliases(&["extra_dhcp_option"]),
            dns_name("dns_name").default(""),
            qos_policy(),
            text("device_owner"),
            // Octavia puts a prefix before its load balancer's ID.
            text("device_id").canonical(|id| id.as_str().unwrap_or_default().trim_start_matches("lb-").into()),
            text("vnic_type").wire("binding:vnic_type").default("normal"),
            text("host_id").wire("binding:host_id"),
            any("binding_profile").wire("binding:profile").write_only().create_only(),
            any("profile").wire("binding:profile").computed(),
            tags(),
            text("created_at").computed(),
            ip("ip_address").first_of("fixed_ips", "ip_address"),
        ])
        .identity(&["project", "network", "name"])
        .recreatable()
        .machinery(|fields| {
            let owner = fields.get("device_owner").and_then(Json::as_str);
            // They come and go with a load balancer, whose own port answers for them.
            let name = fields.get("name").and_then(Json::as_str).unwrap_or_default();
            ["octavia-lb-vrrp-", "octavia-lb-member-", "ovn-lb-hm-"].iter().any(|prefix| name.starts_with(prefix))
                || matches!(owner, Some("network:dhcp" | "network:distributed" | "network:floatingip_agent_gateway"))
        })
        .part_of("device_id")
        .after("network", &["network", "subnet"])
        .after("network", &["network", "rbac_policy"])
        .consumes(QUOTA, &[("port", One)])
        .contends(&["mac_address", "fixed_ips/ip_address"])
        .bulk(10, None)
        .cost(180)
        .claims(on_network("MAC address in one network", "mac_address"))
        .claims(on_network("IP address in one network", "fixed_ips/ip_address"))
}

/// One security group on a port that may be someone else's.
fn port_security_group() -> Kind {
    Kind::new("port_security_group", Neutron)
        .section("port_security_groups", Listed)
        .fields([
            parent("port", "port_id"),
            reference("server", "server", "").short_for("port"),
            parent("security_group", "security_group_id").fans_out().aliases(&["security_groups"]),
        ])
        .identity(&["port", "security_group"])
        .grant()
        .inside("port", "security_groups")
        .locks(&["port"])
        .cost(150)
}

/// All the security groups of a port that may be someone else's. Only HCL declares it.
fn enforced_groups() -> Kind {
    let kind = Kind::new("enforced_security_groups", Neutron).rest("ports", "port", "ports").fields([
        parent("port", "id"),
        reference("security_groups", "security_group", "security_groups").set().aliases(&["security_group_ids"]),
    ]);
    // They go with the port by themselves.
    Kind { swept_with: None, ..kind.setting(&["port"]).locks(&["port"]) }
}

fn trunk() -> Kind {
    let sub_port = [
        reference("port", "port", "port_id").required(),
        choice("segmentation_type", &["vlan", "inherit"]).required(),
        bounded("segmentation_id", 1, 4094),
    ];
    Kind::new("trunk", Neutron)
        .rest("trunks", "trunk", "trunks")
        .section("trunks", Keyed)
        .fields([
            name(),
            project(),
            parent("port", "port_id").blocks(),
            description(),
            flag("admin_state_up").default(true),
            record("sub_ports", sub_port).set().members().aliases(&["sub_port"]),
            tags(),
        ])
        .identity(&["project", "name"])
        .recreatable()
        .locks(&["port"])
        .contends(&["port", "sub_ports/port"])
}
