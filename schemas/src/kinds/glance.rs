//! Glance: images, and who may use them.

use super::{exactly_one, name, parent, project};
use crate::{
    Api::Glance,
    Field, Fields, Json, Kind,
    field::*,
    json,
    kind::{Shape::*, Watch},
};

pub(super) fn kinds() -> Vec<Kind> {
    vec![image(), member(), acceptance()]
}

fn image() -> Kind {
    let source = |field: Field| field.write_only().create_only().separate();
    Kind::new("image", Glance)
        .rest("images", "", "images")
        .list_path("images?visibility=all&limit=1000")
        .section("images", Keyed)
        .fields([
            name().filter("name=eq:"),
            project().wire("owner").aliases(&["owner"]),
            text("image_id").wire("id").create_only(),
            text("disk_format").create_only().required(),
            text("container_format").create_only().required(),
            source(file("local_file_path")),
            source(text("image_source_url")),
            flag("web_download").option(),
            source(text("checksum")),
            choice("on_replace", &["delete", "retire"]).option(),
            choice("visibility", &["private", "shared", "community", "public"]).default("private"),
            integer("min_disk_gb", 0).wire("min_disk").default(0),
            integer("min_ram_mb", 0).wire("min_ram").default(0),
            flag("protected").default(false),
            flag("hidden").wire("os_hidden").default(false),
            text("properties").map(),
            text("tags").set(),
            text("created_at").computed(),
            integer("size_bytes", 0).wire("size").computed(),
        ])
        .identity(&["project", "name"])
        .mark("image_id")
        .lifecycle(&["queued", "saving", "uploading", "importing"], &["killed"], 6 * 60)
        .after_every("host_cluster_role")
        .retires("on_replace", "retire")
        .cost(3000)
        .complete(check_image).example(json!({"disk_format": "qcow2", "container_format": "bare", "image_source_url": "https://example.org/disk.qcow2"}))
}

/// The algorithm and the digits of `sha256:…`.
pub fn parse_checksum(text: &str) -> Option<(&'static str, String)> {
    let (name, digits) = text.trim().split_once(':')?;
    let mut known = [("md5", 32), ("sha256", 64), ("sha512", 128)].into_iter();
    let (algorithm, _) = known.find(|(each, length)| each.eq_ignore_ascii_case(name) && digits.len() == *length)?;
    digits.chars().all(|digit| digit.is_ascii_hexdigit()).then(|| (algorithm, digits.to_ascii_lowercase()))
}

fn check_image(fields: &mut Fields) -> Result<(), (&'static str, String)> {
    exactly_one(fields, &["local_file_path", "image_source_url"])?;
    let text = |name| fields.get(name).and_then(Json::as_str);
    if text("image_source_url").is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://")) {
        return Err(("image_source_url", "expected an http or https URL; a file is `local_file_path`".into()));
    }
    if text("image_source_url").and_then(|url| url.split('/').nth(2)).is_some_and(|authority| authority.contains('@')) {
        return Err((
            "image_source_url",
            "a URL is shown in plans, so it cannot hold a password; download the file first".into(),
        ));
    }
    let by_glance = fields.get("web_download") == Some(&Json::Bool(true));
    match text("checksum").map(parse_checksum) {
        Some(None) => return Err(("checksum", "expected `sha256:`, `sha512:` or `md5:` and the digits".into())),
        Some(Some(("sha256", _))) if by_glance => {
            return Err(("checksum", "Glance computes only sha512 and md5 for a web download".into()));
        }
        _ if by_glance && !fields.contains_key("image_source_url") => {
            return Err(("web_download", "it needs `image_source_url`".into()));
        }
        _ => {}
    }
    if fields.contains_key("image_id") && text("on_replace") == Some("retire") {
        return Err(("on_replace", "a retired image keeps its ID, so `image_id` cannot be fixed".into()));
    }
    Ok(())
}

fn member() -> Kind {
    Kind::new("image_member", Glance)
        .rest("images/{}/members", "", "members")
        .fields([
            parent("image", "image_id").cascades(),
            parent("project", "member_id"),
            choice("status", &["pending", "accepted", "rejected"]).separate(),
        ])
        .nested("image", "members", Listed)
        .shorthand("project")
        .identity(&["image", "project"])
        .grant()
        .listed_by("image")
        .member_of("image", Watch::Declared)
        .requires("image", "visibility", "shared")
}

/// A project's answer to an image that someone else shares with it.
fn acceptance() -> Kind {
    Kind::new("image_acceptance", Glance)
        .rest("images/{}/members", "", "members")
        .section("image_acceptances", Listed)
        .fields([
            parent("image", "image_id").foreign(),
            reference("project", "project", "member_id").create_only().fallback(Fallback::CallerProject),
            choice("status", &["accepted", "rejected"]).required(),
        ])
        .identity(&["image", "project"])
        .grant()
        .listed_by("image")
        .after("image", &["image", "image_member"])
}
