//! Neutron's security groups, and the many spellings of one rule.

use super::{
    name,
    neutron::{QUOTA, tags},
    parent, project,
};
use crate::{
    Api::Neutron,
    Fields, Json, Kind,
    field::*,
    json,
    kind::{Amount::One, Shape::*, Watch},
    types::parse_cidr,
};

pub fn kinds() -> Vec<Kind> {
    vec![security_group(), rule()]
}

fn security_group() -> Kind {
    Kind::new("security_group", Neutron)
        .rest("security-groups", "security_group", "security_groups")
        .section("security_groups", Keyed)
        .fields([
            name(),
            project(),
            description(),
            flag("stateful").default(true),
            flag("delete_default_rules").option().separate(),
            tags(),
        ])
        .identity(&["project", "name"])
        .recreatable()
        .machinery(|fields| fields.get("name").is_some_and(|name| name == "default"))
        .swept_with("project")
        .bulk(10, None)
        .cost(45)
        .consumes(QUOTA, &[("security_group", One)])
}

fn rule() -> Kind {
    Kind::new("security_group_rule", Neutron)
        .rest("security-group-rules", "security_group_rule", "security_group_rules")
        .fields([
            parent("security_group", "security_group_id").cascades(),
            project().inherited_from("security_group"),
            choice("direction", &["ingress", "egress"]).create_only().default("ingress"),
            choice("ethertype", &["IPv4", "IPv6"]).create_only().default("IPv4"),
            text("protocol").create_only().nullable().canonical(protocol_number),
            bounded("port_range_min", -1, 65535).create_only().nullable(),
            bounded("port_range_max", -1, 65535).create_only().nullable(),
            cidr("remote_ip_prefix").create_only().nullable().canonical(anywhere_is_null),
            reference("remote_group", "security_group", "remote_group_id").blocks().create_only().nullable(),
            reference("remote_address_group", "address_group", "remote_address_group_id").create_only().nullable(),
            description().create_only(),
            flag("belongs_to_default_sg").computed(),
        ])
        .nested("security_group", "rules", Listed)
        .identity(&[
            "security_group",
            "direction",
            "ethertype",
            "protocol",
            "port_range_min",
            "port_range_max",
            "remote_ip_prefix",
            "remote_group",
            "remote_address_group",
        ])
        .grant()
        .listed_by("security_group")
        .member_of("security_group", Watch::Always)
        .purged_by("delete_default_rules")
        .machinery(is_default_rule)
        .locks(&["security_group"])
        .bulk(50, Some("security_group"))
        .cost(15)
        .consumes(QUOTA, &[("security_group_rule", One)])
        .complete(complete_rule)
        .example(
            json!({"protocol": "tcp", "port_range_min": 22, "port_range_max": 22, "remote_ip_prefix": "10.0.0.0/8"}),
        )
}

/// Neutron lets every new group send anywhere, and the members of a project's default group reach each other.
fn is_default_rule(fields: &Fields) -> bool {
    let get = |name| fields.get(name).unwrap_or(&Json::Null);
    let unrestricted =
        ["protocol", "remote_ip_prefix", "remote_address_group"].into_iter().all(|name| get(name).is_null());
    let among_members = *get("belongs_to_default_sg") == true && get("remote_group") == get("security_group");
    unrestricted && if get("direction") == "egress" { get("remote_group").is_null() } else { among_members }
}

#[rustfmt::skip]
const PROTOCOLS: &[(&str, u8)] = &[
    ("ah", 51), ("dccp", 33), ("egp", 8), ("esp", 50), ("gre", 47), ("hopopt", 0), ("icmp", 1), ("icmpv6", 58),
    ("igmp", 2), ("ip", 0), ("ipip", 4), ("ipv6-encap", 41), ("ipv6-frag", 44), ("ipv6-icmp", 58), ("ipv6-nonxt", 59),
    ("ipv6-opts", 60), ("ipv6-route", 43), ("ospf", 89), ("pgm", 113), ("rsvp", 46), ("sctp", 132), ("tcp", 6),
    ("udp", 17), ("udplite", 136), ("vrrp", 112),
];

/// Both ICMPs share a number here: a rule's ethertype already says which it is.
fn protocol_number(protocol: &Json) -> Json {
    let name = protocol.as_str().unwrap_or_default();
    match PROTOCOLS.iter().find(|(known, _)| *known == name).map(|(_, number)| *number).or(name.parse().ok()) {
        Some(0) => Json::Null,
        Some(58) => 1.into(),
        Some(number) => number.into(),
        None => protocol.clone(),
    }
}

fn anywhere_is_null(prefix: &Json) -> Json {
    let network = prefix.as_str().and_then(parse_cidr).filter(|network| network.prefix_len() > 0);
    network.map(|network| network.trunc().to_string()).into()
}

/// Rewrites a rule as Neutron will store it.
fn complete_rule(fields: &mut Fields) -> Result<(), (&'static str, String)> {
    const MIN: &str = "port_range_min";
    const MAX: &str = "port_range_max";
    if let Some(Json::String(protocol)) = fields.get_mut("protocol") {
        *protocol = protocol.trim().to_ascii_lowercase();
    }
    fields.retain(|name, value| match name.as_str() {
        "protocol" => value != "any" && value != "",
        MIN | MAX => *value != -1,
        _ => true,
    });

    let protocol = fields.get("protocol").map(protocol_number);
    let ports = [MIN, MAX].map(|name| fields.get(name).and_then(Json::as_i64));
    match (protocol, ports) {
        (Some(Json::String(name)), _) => return Err(("protocol", format!("`{name}` is no protocol's name or number"))),
        (None, [Some(_), _] | [_, Some(_)]) => return Err((MIN, "a port range needs a `protocol`".into())),
        // For ICMP they are a type and a code, not a range.
        (Some(icmp), _) if icmp == 1 => {}
        (_, [Some(1), Some(65535)] | [Some(0), Some(0)]) => fields.retain(|name, _| name != MIN && name != MAX),
        (_, [Some(min), Some(max)]) if min > max => {
            return Err((MAX, format!("the range {min} to {max} is backwards")));
        }
        (_, [Some(_), None]) if !fields.contains_key(MAX) => return Err((MIN, format!("give `{MAX}` too"))),
        (_, [None, Some(_)]) if !fields.contains_key(MIN) => return Err((MAX, format!("give `{MIN}` too"))),
        _ => {}
    }

    let remotes = ["remote_ip_prefix", "remote_group", "remote_address_group"].into_iter();
    if let Some(second) = remotes.filter(|name| fields.contains_key(name)).nth(1) {
        return Err((second, "a rule has one remote: a prefix or a group".into()));
    }
    if let Some(prefix) = fields.get("remote_ip_prefix").and_then(Json::as_str).and_then(parse_cidr) {
        let ethertype = if prefix.addr().is_ipv4() { "IPv4" } else { "IPv6" };
        if fields.set_default("ethertype".into(), ethertype.into()).as_str().is_some_and(|given| given != ethertype) {
            return Err(("ethertype", format!("{prefix} is an {ethertype} network")));
        }
    }
    fields.set_default("direction".into(), "ingress".into());
    fields.set_default("ethertype".into(), "IPv4".into());
    Ok(())
}
