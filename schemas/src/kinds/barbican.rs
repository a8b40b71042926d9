//! Barbican: secrets, the containers that bundle them, and orders for new keys.

use super::name;
use crate::{Api::Barbican, Field, Json, Kind, field::*, json, kind::Shape::*};

pub(super) fn kinds() -> Vec<Kind> {
    vec![secret(), container(), order()]
}

/// Barbican names objects by URLs, which end in their IDs.
pub fn id_in(url: &Json) -> Json {
    url.as_str().and_then(|url| url.rsplit('/').next()).into()
}

/// Even an admin sees into a project only with a role there, so a project's delete cannot check for these.
fn barbican(name: &'static str, collection: &'static str, url: &'static str) -> Kind {
    let project = reference("project", "project", "project_id").create_only().fallback(Fallback::CallerProject);
    Kind::new(name, Barbican)
        .rest(collection, "", collection)
        .unfiltered()
        .fields([project, text(url).computed()])
        .identity(&["project", "name"])
        .scoped()
        .read_singly_in("project")
}

fn acl() -> Field {
    let read = [flag("project_access").wire("project-access").default(true), reference("users", "user", "users").set()];
    let open = || json!({"project_access": true, "users": []});
    record("acl", [record("read", read).whole().default(open())])
        .whole()
        .separate()
        .read_apart()
        .default(json!({"read": open()}))
}

fn secret() -> Kind {
    let types = &["opaque", "symmetric", "public", "private", "passphrase", "certificate"];
    let fixed = [
        name(),
        text("payload").secret().required(),
        text("payload_content_type").write_only(),
        choice("payload_content_encoding", &["base64", "binary"]).write_only(),
        choice("secret_type", types).default("opaque"),
        text("algorithm"),
        integer("bit_length", 1),
        text("mode"),
        text("expiration").write_only(),
    ];
    barbican("secret", "secrets", "secret_ref")
        .section("secrets", Keyed)
        .fields(fixed.map(Field::create_only))
        .fields([text("metadata").map().separate().read_apart(), acl()])
        .complete(|fields| {
            let mut keys = fields.get("metadata").and_then(Json::as_object).into_iter().flat_map(|map| map.keys());
            match keys.find(|key| **key != key.to_lowercase()) {
                Some(key) => Err(("metadata", format!("Barbican keeps keys in lower case; write `{key}` so"))),
                None => Ok(()),
            }
        })
}

fn container() -> Kind {
    let secret = reference("secret", "secret", "secret_ref").aliases(&["secret_ref"]).canonical(id_in).required();
    barbican("secret_container", "containers", "container_ref")
        .section("secret_containers", Keyed)
        .fields([
            name().create_only(),
            choice("type", &["generic", "rsa", "certificate"]).create_only().required(),
            record("secret_refs", [secret, text("name")]).set().create_only(),
            acl(),
        ])
        .recreatable()
}

/// The key that it generates goes with it.
fn order() -> Kind {
    let meta = [
        name().wire("meta/name"),
        text("algorithm").wire("meta/algorithm").required(),
        integer("bit_length", 1).wire("meta/bit_length").required(),
        text("mode").wire("meta/mode"),
        text("expiration").wire("meta/expiration").write_only(),
        text("payload_content_type").wire("meta/payload_content_type").write_only(),
    ];
    barbican("secret_order", "orders", "order_ref")
        .section("secret_orders", Keyed)
        .fields([choice("type", &["key", "asymmetric"]).create_only().required()])
        .fields(meta.map(Field::create_only))
        .fields([text("secret_ref"), text("container_ref"), text("fault").wire("error_reason")].map(Field::computed))
        .lifecycle(&["PENDING"], &["ERROR"], 10)
        .example(json!({"algorithm": "aes", "bit_length": 256}))
}
