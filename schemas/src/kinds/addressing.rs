//! Neutron: where addresses come from, and named sets of them.

use ipnet::IpNet;

use super::{
    name,
    neutron::{QUOTA, tags},
    project,
};
use crate::{
    Api::Neutron,
    Json, Kind,
    field::*,
    items, json,
    kind::{Amount::One, Shape::*},
    types::parse_cidr,
};

pub fn kinds() -> Vec<Kind> {
    vec![address_scope(), subnet_pool(), address_group()]
}

fn address_scope() -> Kind {
    Kind::new("address_scope", Neutron)
        .rest("address-scopes", "address_scope", "address_scopes")
        .section("address_scopes", Keyed)
        .fields([
            name(),
            project(),
            bounded("ip_version", 4, 6).create_only().required(),
            flag("shared").default(false),
        ])
        .identity(&["project", "name"])
        .recreatable()
        .example(json!({"ip_version": 4}))
}

fn subnet_pool() -> Kind {
    Kind::new("subnet_pool", Neutron)
        .rest("subnetpools", "subnetpool", "subnetpools")
        .section("subnet_pools", Keyed)
        .fields([
            name(),
            project(),
            description(),
            cidr("prefixes").set().required().canonical(merged),
            bounded("default_prefixlen", 0, 128),
            bounded("min_prefixlen", 0, 128),
            bounded("max_prefixlen", 0, 128),
            integer("default_quota", 0),
            reference("address_scope", "address_scope", "address_scope_id").foreign().blocks().nullable(),
            flag("shared").create_only().default(false),
            flag("is_default").default(false),
            tags(),
        ])
        .identity(&["project", "name"])
        .recreatable()
        .after("address_scope", &["address_scope", "rbac_policy"])
        .consumes(QUOTA, &[("subnetpool", One)])
        .contends(&["address_scope"])
}

/// Neutron joins neighbouring prefixes.
fn merged(prefixes: &Json) -> Json {
    let networks = items(prefixes).iter().filter_map(|prefix| parse_cidr(prefix.as_str()?)).collect();
    IpNet::aggregate(&networks).iter().map(IpNet::to_string).collect()
}

fn address_group() -> Kind {
    Kind::new("address_group", Neutron)
        .rest("address-groups", "address_group", "address_groups")
        .section("address_groups", Keyed)
        .fields([name(), project(), description(), cidr("addresses").set()])
        .identity(&["project", "name"])
        .recreatable()
}
