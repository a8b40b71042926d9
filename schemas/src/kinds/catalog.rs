//! Keystone: the catalog, and unified limits.

use super::{exactly_one, name, parent};
use crate::{Api::Keystone, Field, Kind, field::*, json, kind::Shape::*};

pub fn kinds() -> Vec<Kind> {
    vec![service(), endpoint(), registered_limit(), limit()]
}

/// The region that the object describes; it lives in Keystone all the same.
fn described_region() -> Field {
    text("region").wire("region_id").aliases(&["region_id", "endpoint_region"]).create_only().nullable()
}

fn service() -> Kind {
    Kind::new("service", Keystone)
        .rest("services", "service", "services")
        .section("services", Keyed)
        .fields([name(), text("type").required(), description(), flag("enabled").default(true)])
        .identity(&["type", "name"])
        .recreatable()
        .example(json!({"type": "object-store"}))
}

fn endpoint() -> Kind {
    Kind::new("endpoint", Keystone)
        .rest("endpoints", "endpoint", "endpoints")
        .fields([
            parent("service", "service_id").cascades(),
            choice("interface", &["public", "internal", "admin"]).create_only().required(),
            described_region(),
            text("url").required(),
            flag("enabled").default(true),
        ])
        .nested("service", "endpoints", Listed)
        .identity(&["service", "interface", "region"])
        .recreatable()
        .example(json!({"url": "https://swift.example.org/v1"}))
}

fn registered_limit() -> Kind {
    Kind::new("registered_limit", Keystone)
        .rest("registered_limits", "registered_limit", "registered_limits")
        .section("registered_limits", Listed)
        .fields([
            parent("service", "service_id").blocks(),
            described_region(),
            text("resource_name").create_only().required(),
            integer("default_limit", -1).required(),
            description(),
        ])
        .identity(&["service", "region", "resource_name"])
        .unique()
        .recreatable()
}

fn limit() -> Kind {
    Kind::new("limit", Keystone)
        .rest("limits", "limit", "limits")
        .section("limits", Listed)
        .fields([
            parent("service", "service_id"),
            described_region(),
            text("resource_name").create_only().required(),
            reference("project", "project", "project_id").create_only().nullable(),
            reference("domain", "domain", "domain_id").create_only().nullable(),
            integer("resource_limit", -1).required(),
            description(),
        ])
        .identity(&["service", "region", "resource_name", "project", "domain"])
        .unique()
        .recreatable()
        .after("service", &["service", "registered_limit"])
        .complete(|fields| exactly_one(fields, &["project", "domain"]))
        .example(json!({"project": "physics"}))
}
