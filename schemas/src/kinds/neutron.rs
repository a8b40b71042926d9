//! Neutron: networks, subnets and routers.

use std::net::IpAddr;

use super::{exactly_one, name, quota};
use crate::{
    Api::Neutron,
    Field, Fields, Json, Kind,
    field::*,
    kind::{Shape::*, Watch},
    types::parse_cidr,
};

pub fn kinds() -> Vec<Kind> {
    vec![
        network_quota(),
        network(),
        subnet(),
        network_rbac(),
        router(),
        router_interface(),
        subnet_pool(),
        port(),
        floating_ip(),
    ]
}

pub(super) fn project() -> Field {
    super::project().after(&[("network_quota", "project")])
}

pub(super) fn tags() -> Field {
    text("tags").set().separate()
}

fn network_quota() -> Kind {
    let limits = [
        "floatingip",
        "network",
        "port",
        "rbac_policy",
        "router",
        "security_group",
        "security_group_rule",
        "subnet",
        "subnetpool",
    ];
    quota("network_quota", Neutron, "network_quota", &limits).rest("quotas", "quota", "quotas")
}

fn network() -> Kind {
    let segment = [
        text("network_type").wire("provider:network_type"),
        text("physical_network").wire("provider:physical_network"),
        integer("segmentation_id", 0).wire("provider:segmentation_id"),
    ];
    Kind::new("network", Neutron)
        .rest("networks", "network", "networks")
        .section("networks", Keyed)
        .fields([
            name(),
            project(),
            description(),
            flag("admin_state_up").default(true),
            flag("shared").default(false),
            flag("external").wire("router:external").default(false),
            flag("port_security_enabled").default(true),
            integer("mtu", 0),
            text("dns_domain").default(""),
            record("segments", segment).set().create_only().fallback(Fallback::None),
            tags(),
        ])
        .identity(&["project", "name"])
        .recreatable()
        .contends(&["segments/physical_network", "segments/segmentation_id"])
        .bulk(10, None)
        .cost(60)
}

fn subnet() -> Kind {
    const IPV6_MODES: &[&str] = &["slaac", "dhcpv6-stateful", "dhcpv6-stateless"];
    let pool = record("allocation_pool", [ip("start").required(), ip("end").required()]);
    Kind::new("subnet", Neutron)
        .rest("subnets", "subnet", "subnets")
        .fields([
            name(),
            reference("network", "network", "network_id").cascades().create_only().required(),
            project().inherited_from("network"),
            description(),
            cidr("cidr").create_only(),
            reference("subnetpool", "subnet_pool", "subnetpool_id").foreign().blocks().create_only(),
            bounded("prefix_length", 0, 128).wire("prefixlen").create_only(),
            bounded("ip_version", 4, 6).create_only(),
            ip("gateway_ip"),
            flag("no_gateway").default(false),
            flag("enable_dhcp").default(true),
            ip("dns_nameservers").list(),
            flag("dns_publish_fixed_ip").default(false),
            pool.set().wire("allocation_pools").aliases(&["allocation_pools"]).fallback(Fallback::None),
            choice("ipv6_address_mode", IPV6_MODES).create_only(),
            choice("ipv6_ra_mode", IPV6_MODES).create_only(),
            text("service_types").set(),
            tags(),
        ])
        .nested("network", "subnets", Keyed)
        .identity(&["network", "name"])
        .recreatable()
        .locks(&["network"])
        .contends(&["network", "subnetpool"])
        .bulk(10, None)
        .cost(70)
        .complete(complete_subnet)
}

fn complete_subnet(fields: &mut Fields) -> Result<(), (&'static str, String)> {
    if !fields.contains_key("cidr") && !fields.contains_key("subnetpool") {
        return Err(("cidr", "a subnet needs `cidr` or `subnetpool`".into()));
    }
    if fields.contains_key("cidr") && fields.contains_key("prefix_length") {
        return Err(("prefix_length", "`cidr` already gives the prefix length".into()));
    }
    if fields.contains_key("gateway_ip") && fields.get("no_gateway") == Some(&Json::Bool(true)) {
        return Err(("no_gateway", "`no_gateway` contradicts `gateway_ip`".into()));
    }
    let Some(cidr) = fields.get("cidr").and_then(Json::as_str).and_then(parse_cidr) else { return Ok(()) };
    let version = if cidr.addr().is_ipv4() { 4 } else { 6 };
    if fields.get("ip_version").is_some_and(|given| !given.is_null() && given != version) {
        return Err(("ip_version", format!("{cidr} is an IPv{version} network")));
    }
    let pools = fields.get("allocation_pool").and_then(Json::as_array).into_iter().flatten();
    let mut ends = pools.flat_map(|pool| [&pool["start"], &pool["end"]]).filter_map(|end| end.as_str()?.parse().ok());
    match ends.find(|end: &IpAddr| !cidr.contains(end)) {
        Some(end) => Err(("allocation_pool", format!("{end} is outside {cidr}"))),
        None => Ok(()),
    }
}

fn network_rbac() -> Kind {
    let target = reference("project", "project", "target_tenant").or_literal("*");
    Kind::new("network_rbac", Neutron)
        .rest("rbac-policies", "rbac_policy", "rbac_policies")
        .section("network_rbac", Listed)
        .fields([
            reference("network", "network", "object_id").foreign().cascades().create_only().required(),
            choice("access", &["access_as_shared", "access_as_external"]).wire("action").create_only().required(),
            target.create_only().required().fans_out().aliases(&["projects"]),
        ])
        .identity(&["network", "access", "project"])
        .grant()
        .listed_by("network")
        // Neutron keeps a network's `shared` and `external` flags as policies for every project.
        .machinery(|fields| fields.get("project").is_some_and(|target| target == "*"))
        .sets("network", "external", ("access", "access_as_external"))
        .sets("network", "shared", ("access", "access_as_shared"))
        .locks(&["network"])
}

fn router() -> Kind {
    let fixed_ip = [reference("subnet", "subnet", "subnet_id").foreign(), ip("ip_address")];
    Kind::new("router", Neutron)
        .rest("routers", "router", "routers")
        .section("routers", Keyed)
        .fields([
            name(),
            project(),
            description(),
            flag("admin_state_up").default(true),
            reference("external_network", "network", "external_gateway_info/network_id")
                .foreign()
                .prefer("external")
                .after(&[("subnet", "network"), ("network_rbac", "network")])
                .nullable(),
            flag("enable_snat").wire("external_gateway_info/enable_snat").default(true),
            record("external_fixed_ips", fixed_ip)
                .set()
                .wire("external_gateway_info/external_fixed_ips")
                .aliases(&["external_fixed_ip"])
                .fallback(Fallback::None),
            tags(),
        ])
        .identity(&["project", "name"])
        .recreatable()
        .contends(&["external_fixed_ips/ip_address"])
        .cost(470)
        .complete(complete_router)
}

fn complete_router(fields: &mut Fields) -> Result<(), (&'static str, String)> {
    // No fixed IPs means that Neutron chooses them, as it does for tofu-openstack-config.
    fields.retain(|name, value| name != "external_fixed_ips" || value.as_array().is_none_or(|ips| !ips.is_empty()));
    match ["enable_snat", "external_fixed_ips"].into_iter().find(|name| fields.contains_key(*name)) {
        Some(name) if !fields.contains_key("external_network") => {
            Err((name, format!("`{name}` needs `external_network`")))
        }
        _ => Ok(()),
    }
}

fn router_interface() -> Kind {
    Kind::new("router_interface", Neutron)
        .fields([
            reference("router", "router", "device_id").blocks().create_only().required(),
            reference("subnet", "subnet", "subnet_id").create_only(),
            reference("port", "port", "port_id").create_only(),
            project().inherited_from("router"),
            flag("force_destroy").option(),
        ])
        .nested("router", "interfaces", Listed)
        .shorthand("subnet")
        .identity(&["router", "subnet", "port"])
        .unique()
        .recreatable()
        .listed_by("router")
        .member_of("router", Watch::Always)
        .locks(&["router"])
        .contends(&["router", "subnet"])
        .cost(650)
        .complete(|fields| exactly_one(fields, &["subnet", "port"]))
}

fn subnet_pool() -> Kind {
    Kind::new("subnet_pool", Neutron)
        .rest("subnetpools", "subnetpool", "subnetpools")
        .fields([name(), project()])
        .identity(&["project", "name"])
}

fn port() -> Kind {
    let fixed_ip = [reference("subnet", "subnet", "subnet_id").blocks(), ip("ip_address")];
    Kind::new("port", Neutron)
        .rest("ports", "port", "ports")
        .fields([
            name(),
            project(),
            reference("network", "network", "network_id").blocks(),
            record("fixed_ips", fixed_ip).set().filter("fixed_ips=subnet_id="),
            reference("security_groups", "security_group", "security_groups").blocks().set(),
            text("device_owner"),
            text("device_id"),
        ])
        .identity(&["project", "name"])
        .machinery(|fields| {
            let owner = fields.get("device_owner").and_then(Json::as_str);
            matches!(owner, Some("network:dhcp" | "network:distributed" | "network:floatingip_agent_gateway"))
        })
        .part_of("device_id")
}

fn floating_ip() -> Kind {
    Kind::new("floating_ip", Neutron)
        .rest("floatingips", "floatingip", "floatingips")
        .fields([project(), ip("address").wire("floating_ip_address")])
        .identity(&["address"])
}
