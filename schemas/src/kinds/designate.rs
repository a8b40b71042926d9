//! Designate: DNS zones and their records.

use std::net::Ipv6Addr;

use super::{Checked, child_of, project, quota};
use crate::{
    Api::Designate,
    Field, Fields, Json, Kind,
    field::*,
    json,
    kind::{Shape::*, Watch},
    plain,
    service::Update,
};

pub(super) fn kinds() -> Vec<Kind> {
    let limits = ["zones", "zone_recordsets", "zone_records", "recordset_records", "api_export_size"];
    let limits = quota("dns_quota", Designate, "dns_quota", &limits).rest("quotas", "", "");
    vec![limits, zone(), record_set(), share(), transfer_request(), acceptance(), blacklist()]
}

/// In lower case, and with the final dot that people leave out.
pub fn absolute(name: &Json) -> Json {
    name.as_str().map(|name| format!("{}.", name.trim_end_matches('.').to_lowercase())).into()
}

fn zone_reference() -> Field {
    child_of("zone", "dns_zone", "zone_id").foreign()
}

fn zone_owner() -> Field {
    project().inherited_from("zone")
}

/// Something that is pending until the name servers have it.
fn served(name: &'static str, path: &'static str, many: &'static str) -> Kind {
    Kind::new(name, Designate)
        .rest(path, "", many)
        .fields([
            text("name").create_only().required().canonical(absolute),
            description(),
            flag("disable_status_check").option(),
        ])
        .lifecycle(&["PENDING"], &["ERROR"], 10)
        .unique()
}

fn zone() -> Kind {
    served("dns_zone", "zones", "zones")
        .section("dns_zones", Keyed)
        .fields([
            // A transfer changes it, and must not cost the zone.
            project().filter("").as_written(),
            choice("type", &["PRIMARY", "SECONDARY"]).create_only().default("PRIMARY"),
            text("email"),
            integer("ttl", 0),
            text("masters").set(),
            text("attributes").map().create_only(),
        ])
        .identity(&["project", "name"])
        .after("project", &["project", "dns_quota"])
        .after_every("host_cluster_role")
        .complete(check_zone)
        .example(json!({"name": "example.org", "email": "hostmaster@example.org"}))
}

fn check_zone(fields: &mut Fields) -> Checked {
    let needed = if fields.get("type").is_some_and(|kind| kind == "SECONDARY") { "masters" } else { "email" };
    if !fields.contains_key(needed) && fields.get("type") != Some(&Json::Null) {
        return Err(("", format!("this zone needs `{needed}`")));
    }
    Ok(())
}

fn record_set() -> Kind {
    let types = &[
        "A", "AAAA", "CAA", "CERT", "CNAME", "HTTPS", "MX", "NAPTR", "NS", "PTR", "SOA", "SPF", "SRV", "SSHFP", "SVCB",
        "TXT",
    ];
    served("dns_record_set", "zones/{}/recordsets", "recordsets")
        .updated_by(Update::Put)
        .section("dns_record_sets", Listed)
        .fields([
            zone_reference().cascades(),
            zone_owner(),
            choice("type", types).create_only().required(),
            text("records").set().required().canonical(same_records),
            integer("ttl", 0).nullable(),
            text("zone_name").computed(),
        ])
        .nested("zone", "record_sets", Listed)
        .identity(&["zone", "name", "type"])
        .recreatable()
        .listed_by("zone")
        .member_of("zone", Watch::Declared)
        .machinery(|fields| {
            let at_apex = fields.get("name") == fields.get("zone_name");
            at_apex && matches!(fields.get("type").and_then(Json::as_str), Some("SOA" | "NS"))
        })
        // A CNAME excludes every other type.
        .contends(&["name"])
        .complete(|fields| match fields.get("name").and_then(Json::as_str) {
            Some(name) if !name.contains('.') => {
                Err(("name", format!("give the full name, as in `{name}.example.org`")))
            }
            _ => Ok(()),
        })
        .example(json!({"zone": "example.org", "name": "www.example.org", "records": ["192.0.2.10"]}))
}

/// Designate keeps no order, and writes IPv6 addresses its own way.
fn same_records(records: &Json) -> Json {
    let spelled = |record: String| record.parse::<Ipv6Addr>().map_or(record, |address| address.to_string());
    let records: std::collections::BTreeSet<String> = crate::items(records).iter().map(plain).map(spelled).collect();
    records.into_iter().collect()
}

fn share() -> Kind {
    Kind::new("dns_zone_share", Designate)
        .rest("zones/{}/shares", "", "shared_zones")
        .section("dns_zone_shares", Listed)
        .fields([zone_reference().blocks(), zone_owner(), child_of("target_project", "project", "target_project_id")])
        .nested("zone", "shared_with", Listed)
        .shorthand("target_project")
        .identity(&["zone", "target_project"])
        .grant()
        .listed_by("zone")
        .member_of("zone", Watch::Declared)
}

/// Its key lets the bearer take the zone, so it never leaves the agent: an acceptance reads it there.
fn transfer_request() -> Kind {
    Kind::new("dns_transfer_request", Designate)
        .rest("zones/tasks/transfer_requests", "", "transfer_requests")
        .unfiltered()
        .section("dns_transfer_requests", Keyed)
        .fields([
            zone_reference(),
            zone_owner(),
            reference("target_project", "project", "target_project_id").nullable(),
            description(),
            text("state").wire("status").computed(),
        ])
        .identity(&["zone", "target_project"])
        .recreatable()
}

/// Designate cannot undo it, and forgets it along with its request.
fn acceptance() -> Kind {
    Kind::new("dns_transfer_acceptance", Designate)
        .rest("zones/tasks/transfer_accepts", "", "transfer_accepts")
        .unfiltered()
        .section("dns_transfer_acceptances", Listed)
        .fields([
            child_of("request", "dns_transfer_request", "zone_transfer_request_id")
                .aliases(&["zone_transfer_request_id"]),
            reference("project", "project", "project_id").create_only(),
            text("key").secret().create_only(),
            reference("zone", "dns_zone", "zone_id").computed(),
        ])
        .identity(&["request"])
        .unique()
        .recreatable()
}

/// A regular expression for the names of zones that only an admin may create.
fn blacklist() -> Kind {
    Kind::new("dns_blacklist", Designate)
        .rest("blacklists", "", "blacklists")
        // Its filter takes `*` for a wildcard.
        .unfiltered()
        .section("dns_blacklists", Keyed)
        .fields([text("pattern").required(), description()])
        .identity(&["pattern"])
        .unique()
        .recreatable()
}
