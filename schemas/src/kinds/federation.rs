//! Keystone: logging in through another identity provider.

use super::{keystone::in_domain, name, parent};
use crate::{Api::Keystone, Kind, field::*, json, kind::Shape::*};

pub fn kinds() -> Vec<Kind> {
    vec![identity_provider(), mapping(), protocol()]
}

/// It is always given a domain: left to itself, Keystone makes one that outlives the provider.
fn identity_provider() -> Kind {
    Kind::new("identity_provider", Keystone)
        .rest("OS-FEDERATION/identity_providers", "identity_provider", "identity_providers")
        .named_by_path()
        .section("identity_providers", Keyed)
        .fields([
            name().wire("id").create_only(),
            in_domain(),
            description(),
            flag("enabled").default(true),
            text("remote_ids").set(),
            integer("authorization_ttl", 0).nullable(),
        ])
        .contends(&["remote_ids"])
}

fn mapping() -> Kind {
    Kind::new("mapping", Keystone)
        .rest("OS-FEDERATION/mappings", "mapping", "mappings")
        .named_by_path()
        .section("mappings", Keyed)
        .fields([name().wire("id").create_only(), any("rules").required()])
        .recreatable()
        .example(json!({"rules": [{"local": [{"user": {"name": "{0}"}}], "remote": [{"type": "REMOTE_USER"}]}]}))
}

/// Deleting it deletes the users who came through it.
fn protocol() -> Kind {
    Kind::new("protocol", Keystone)
        .rest("OS-FEDERATION/identity_providers/{}/protocols", "protocol", "protocols")
        .named_by_path()
        .fields([
            name().wire("id").create_only(),
            parent("identity_provider", "idp_id").cascades(),
            reference("mapping", "mapping", "mapping_id").outlives().required(),
        ])
        .nested("identity_provider", "protocols", Keyed)
        .shorthand("mapping")
        .identity(&["identity_provider", "name"])
        .listed_by("identity_provider")
}
