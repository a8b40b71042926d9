//! Nova: flavors, keypairs, aggregates and compute quotas.

use super::{name, owning_user, parent, private_access, quota};
use crate::{Api::Nova, Kind, field::*, json, kind::Shape::*};

pub fn kinds() -> Vec<Kind> {
    vec![compute_quota(), flavor(), flavor_access(), keypair(), aggregate()]
}

fn compute_quota() -> Kind {
    let limits = ["cores", "instances", "key_pairs", "metadata_items", "ram", "server_group_members", "server_groups"];
    let networking = ["fixed_ips", "floating_ips", "security_group_rules", "security_groups"];
    let injection = ["injected_files", "injected_file_content_bytes", "injected_file_path_bytes"];
    quota("compute_quota", Nova, "compute_quota", &limits)
        .rest("os-quota-sets", "quota_set", "")
        .fields(
            networking
                .map(|name| integer(name, -1).retired("Nova dropped it after microversion 2.35; use `network_quota`")),
        )
        .fields(injection.map(|name| integer(name, -1).retired("Nova dropped it after microversion 2.56")))
}

fn flavor() -> Kind {
    Kind::new("flavor", Nova)
        .rest("flavors", "flavor", "flavors")
        .list_path("flavors/detail?is_public=None")
        .microversion(2, 61)
        .section("flavors", Keyed)
        .fields([
            name().create_only(),
            text("flavor_id").wire("id").create_only(),
            integer("ram", 1).create_only().required(),
            integer("vcpus", 1).create_only().required(),
            integer("disk", 0).create_only().required(),
            integer("ephemeral", 0).wire("OS-FLV-EXT-DATA:ephemeral").create_only().default(0),
            integer("swap", 0).create_only().default(0),
            number("rx_tx_factor").wire("rxtx_factor").create_only().default(1.0),
            flag("is_public").wire("os-flavor-access:is_public").create_only().default(true),
            description().since(2, 55),
            text("extra_specs").map().separate().at("os-extra_specs"),
        ])
        .unique()
        .recreatable()
        .mark("flavor_id")
        .contends(&["flavor_id"])
        .cost(25)
        .example(json!({"ram": 2048, "vcpus": 2}))
}

fn flavor_access() -> Kind {
    private_access("flavor_access", Nova, parent("flavor", "flavor_id"), "tenant_id").identity(&["flavor", "project"])
}

/// Its ID is its user's and its name, joined. Nova no longer generates keys.
fn keypair() -> Kind {
    Kind::new("keypair", Nova)
        .rest("os-keypairs", "keypair", "keypairs")
        .microversion(2, 35)
        .section("keypairs", Keyed)
        .shorthand("public_key")
        .fields([
            name().create_only(),
            owning_user(),
            text("public_key").create_only().required().canonical(|key| key.as_str().map(str::trim).into()),
            text("fingerprint").computed(),
        ])
        .identity(&["user", "name"])
        .unique()
        .recreatable()
        .listed_by("user")
        .example(json!({"public_key": "ssh-ed25519 AAAA..."}))
}

fn aggregate() -> Kind {
    Kind::new("aggregate", Nova)
        .rest("os-aggregates", "aggregate", "aggregates")
        .unfiltered()
        .section("aggregates", Keyed)
        .fields([
            name(),
            text("zone").wire("availability_zone").aliases(&["availability_zone"]).nullable(),
            text("metadata").map().separate(),
            text("hosts").set().members().separate(),
        ])
        .unique()
        .recreatable()
        .contends(&["hosts"])
}
