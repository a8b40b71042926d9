//! Neutron: routers, and what passes through them.

use super::{
    drop_if_empty, exactly_one, name,
    neutron::{QUOTA, qos_policy, static_route, tags, zone_hints},
    parent, project,
};
use crate::{
    Api::Neutron,
    Fields, Kind,
    field::*,
    json,
    kind::{Amount::One, Claim, Shape::*, Watch},
};

pub fn kinds() -> Vec<Kind> {
    vec![router(), router_interface(), router_route(), floating_ip(), floating_ip_association(), port_forwarding()]
}

/// A floating IP reaches a port through the router that its subnet is attached to.
const ROUTED: &[&str] = &["network", "subnet", "router_interface"];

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
                .nullable(),
            flag("enable_snat").wire("external_gateway_info/enable_snat").default(true),
            record("external_fixed_ips", fixed_ip)
                .set()
                .wire("external_gateway_info/external_fixed_ips")
                .aliases(&["external_fixed_ip"])
                .no_default(),
            reference("external_qos_policy", "qos_policy", "external_gateway_info/qos_policy_id").foreign().nullable(),
            flag("distributed").create_only(),
            text("flavor_id").create_only(),
            zone_hints(),
            tags(),
            any("static_routes").wire("routes").computed(),
        ])
        .identity(&["project", "name"])
        .recreatable()
        .after("external_network", &["network", "subnet"])
        .after("external_network", &["network", "rbac_policy"])
        .consumes(QUOTA, &[("router", One)])
        .contends(&["external_fixed_ips/ip_address"])
        .cost(470)
        .complete(complete_router)
        .example(json!({"external_network": "public"}))
}

fn complete_router(fields: &mut Fields) -> Result<(), (&'static str, String)> {
    drop_if_empty(fields, "external_fixed_ips");
    match ["enable_snat", "external_fixed_ips", "external_qos_policy"]
        .into_iter()
        .find(|name| fields.contains_key(name))
    {
        Some(name) if !fields.contains_key("external_network") => {
            Err((name, format!("`{name}` needs `external_network`")))
        }
        _ => Ok(()),
    }
}

fn router_interface() -> Kind {
    Kind::new("router_interface", Neutron)
        .fields([
            parent("router", "device_id").blocks(),
            reference("subnet", "subnet", "subnet_id").create_only(),
            reference("port", "port", "port_id").owns().create_only(),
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
        .claims(Claim {
            what: "addresses behind one router",
            path: "subnet/cidr",
            within: Some("router"),
            remedy: "give one of the subnets another `cidr`, or a router of its own",
        })
        .example(json!({"subnet": "my-subnet"}))
}

fn router_route() -> Kind {
    static_route("router_route", parent("router", "router_id"))
        .identity(&["router", "destination_cidr", "next_hop"])
        .inside("router", "static_routes")
        .after("router", &["router", "router_interface"])
        .locks(&["router"])
}

/// Neutron gives it no name, so its description serves as one.
fn floating_ip() -> Kind {
    Kind::new("floating_ip", Neutron)
        .rest("floatingips", "floatingip", "floatingips")
        .section("floating_ips", Keyed)
        .fields([
            name().wire("description").aliases(&["description"]),
            project(),
            reference("pool", "network", "floating_network_id").foreign().prefer("external").create_only().required(),
            ip("address").wire("floating_ip_address").create_only(),
            reference("subnet", "subnet", "subnet_id").foreign().as_written().create_only(),
            reference("port", "port", "port_id").nullable(),
            reference("server", "server", "").short_for("port"),
            ip("fixed_ip").wire("fixed_ip_address").follows("port"),
            dns_name("dns_name").create_only(),
            dns_name("dns_domain").create_only(),
            qos_policy(),
            tags(),
            any("forwardings").wire("port_forwardings").computed(),
        ])
        .identity(&["project", "name"])
        .also_known_by("address")
        .resends(&["port", "fixed_ip"])
        .after("pool", &["network", "subnet"])
        .after("pool", &["network", "rbac_policy"])
        .after("port", ROUTED)
        .consumes(QUOTA, &[("floatingip", One)])
        .contends(&["port"])
        .cost(300)
        .example(json!({"pool": "public"}))
}

fn floating_ip_association() -> Kind {
    Kind::new("floating_ip_association", Neutron)
        .section("floating_ip_associations", Listed)
        .fields([
            parent("floating_ip", "floatingip_id"),
            parent("port", "port_id"),
            reference("server", "server", "").short_for("port"),
            ip("fixed_ip").wire("fixed_ip_address").create_only(),
        ])
        .identity(&["floating_ip", "port"])
        .unique()
        .recreatable()
        .inside("floating_ip", "port")
        .after("port", ROUTED)
        .locks(&["floating_ip"])
        .contends(&["floating_ip", "port"])
        .cost(200)
}

fn port_forwarding() -> Kind {
    Kind::new("port_forwarding", Neutron)
        .rest("floatingips/{}/port_forwardings", "port_forwarding", "port_forwardings")
        .fields([
            parent("floating_ip", "floatingip_id").cascades(),
            choice("protocol", &["tcp", "udp", "sctp", "dccp"]).create_only().required(),
            bounded("external_port", 1, 65535).create_only().required(),
            reference("port", "port", "internal_port_id").aliases(&["internal_port_id"]).create_only().required(),
            ip("internal_ip_address").required(),
            bounded("internal_port", 1, 65535).required(),
            description(),
        ])
        .nested("floating_ip", "port_forwardings", Listed)
        .identity(&["floating_ip", "protocol", "external_port"])
        .grant()
        .inside("floating_ip", "forwardings")
        .member_of("floating_ip", Watch::Always)
        .after("port", ROUTED)
        .locks(&["floating_ip"])
        .example(json!({"external_port": 2222, "internal_port": 22}))
}
