//! Neutron: networks, their subnets, and sharing.

use super::{drop_if_empty, exactly_one, name, parent, project, quota, subnet_layout};
use crate::{
    Api::Neutron,
    Field, Fields, Json, Kind,
    field::*,
    json,
    kind::{Amount::One, Claim, Shape::*, Watch},
    types::parse_cidr,
};

pub(super) fn kinds() -> Vec<Kind> {
    vec![network_quota(), network(), subnet(), subnet_route(), segment(), rbac_policy()]
}

pub(super) const QUOTA: &[&str; 2] = &["project", "network_quota"];

pub(super) fn qos_policy() -> Field {
    reference("qos_policy", "qos_policy", "qos_policy_id").foreign().nullable()
}

pub(super) fn zone_hints() -> Field {
    text("availability_zone_hints").set().create_only().no_default()
}

pub(super) fn tags() -> Field {
    text("tags").set().separate().at("tags")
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
            dns_name("dns_domain").default(""),
            qos_policy(),
            zone_hints(),
            flag("transparent_vlan").wire("vlan_transparent").create_only(),
            record("segments", segment).set().members().create_only().no_default(),
            tags(),
        ])
        .identity(&["project", "name"])
        .recreatable()
        .contends(&["segments/physical_network", "segments/segmentation_id"])
        .consumes(QUOTA, &[("network", One)])
        .after("qos_policy", &["qos_policy", "rbac_policy"])
        .bulk(10, None)
        .cost(60)
        .complete(|fields| {
            drop_if_empty(fields, "segments");
            Ok(())
        })
}

fn subnet() -> Kind {
    const IPV6_MODES: &[&str] = &["slaac", "dhcpv6-stateful", "dhcpv6-stateless"];
    let pool = record("allocation_pool", [ip("start").required(), ip("end").required()]);
    Kind::new("subnet", Neutron)
        .rest("subnets", "subnet", "subnets")
        .fields([
            name(),
            parent("network", "network_id").cascades(),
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
            pool.set().wire("allocation_pools").aliases(&["allocation_pools"]).no_default(),
            choice("ipv6_address_mode", IPV6_MODES).create_only(),
            choice("ipv6_ra_mode", IPV6_MODES).create_only(),
            text("service_types").set(),
            reference("segment", "segment", "segment_id").blocks().create_only(),
            any("host_routes").computed(),
            tags(),
        ])
        .nested("network", "subnets", Keyed)
        .identity(&["network", "name"])
        .recreatable()
        .locks(&["network"])
        .contends(&["network", "subnetpool"])
        .bulk(10, None)
        .cost(70)
        .consumes(QUOTA, &[("subnet", One)])
        .after("subnetpool", &["subnet_pool", "rbac_policy"])
        .complete(complete_subnet)
        .inspect(subnet_layout::inspect)
        .claims(Claim {
            what: "addresses in one network",
            path: "cidr",
            within: Some("network"),
            remedy: "give one of them another `cidr`, or a network of its own",
        })
        .example(json!({"cidr": "10.0.0.0/24"}))
}

fn complete_subnet(fields: &mut Fields) -> Result<(), (&'static str, String)> {
    drop_if_empty(fields, "allocation_pool");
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
    Ok(())
}

fn subnet_route() -> Kind {
    static_route("subnet_route", parent("subnet", "subnet_id"))
        .identity(&["subnet", "destination_cidr", "next_hop"])
        .inside("subnet", "host_routes")
        .locks(&["subnet"])
}

/// One of the routes of the object that `holder` refers to.
pub(super) fn static_route(name: &'static str, holder: Field) -> Kind {
    let holder_name = holder.name;
    Kind::new(name, Neutron)
        .fields([
            holder,
            cidr("destination_cidr").wire("destination").aliases(&["destination"]).create_only().required(),
            ip("next_hop").wire("nexthop").aliases(&["nexthop"]).create_only().required(),
        ])
        .nested(holder_name, "routes", Listed)
        .unique()
        .recreatable()
        .member_of(holder_name, Watch::Always)
        .bulk(30, Some(holder_name))
}

fn segment() -> Kind {
    Kind::new("segment", Neutron)
        .rest("segments", "segment", "segments")
        .section("segments", Keyed)
        .fields([
            name(),
            parent("network", "network_id").foreign(),
            description(),
            text("network_type").create_only().required(),
            text("physical_network").create_only(),
            integer("segmentation_id", 0).create_only(),
        ])
        .identity(&["network", "name"])
        .recreatable()
        .locks(&["network"])
        .contends(&["physical_network"])
        .example(json!({"network_type": "vxlan"}))
}

/// What can be shared, by our name for its kind and by Neutron's.
pub const SHAREABLE: [(&str, &str); 6] = [
    ("network", "network"),
    ("qos_policy", "qos_policy"),
    ("security_group", "security_group"),
    ("address_scope", "address_scope"),
    ("subnet_pool", "subnetpool"),
    ("address_group", "address_group"),
];

fn rbac_policy() -> Kind {
    let object =
        |(kind, wire)| reference(kind, kind, wire).filter("object_id=").foreign().cascades().create_only().nullable();
    let target = reference("project", "project", "target_tenant").or_literal("*");
    let policy = Kind::new("rbac_policy", Neutron)
        .rest("rbac-policies", "rbac_policy", "rbac_policies")
        .section("rbac_policies", Listed)
        .section("network_rbac", Listed)
        .fields(SHAREABLE.map(object))
        .fields([
            choice("access", &["access_as_shared", "access_as_external"])
                .wire("action")
                .aliases(&["action"])
                .create_only()
                .required(),
            target.create_only().required().fans_out().aliases(&["projects", "target_tenant"]),
        ])
        .identity(&[
            "network",
            "qos_policy",
            "security_group",
            "address_scope",
            "subnet_pool",
            "address_group",
            "access",
            "project",
        ])
        .grant()
        // Neutron keeps the `shared` and `external` flags as policies for every project.
        .machinery(|fields| fields.get("project").is_some_and(|target| target == "*"))
        .sets("network", "external", ("access", "access_as_external"))
        .locks(&["network"])
        .complete(|fields| exactly_one(fields, &SHAREABLE.map(|(kind, _)| kind)));
    SHAREABLE
        .iter()
        .fold(policy, |policy, (kind, _)| policy.sets(kind, "shared", ("access", "access_as_shared")))
        .example(json!({"network": "my-network"}))
}
