//! Kinds that run in the coordinator.

use std::time::Duration;

use crate::{Field, Fields, Json, Kind, field::*, json, kind::Shape::*};

pub(super) fn kinds() -> Vec<Kind> {
    vec![local_file(), wait(), command(), pause(), script(), password()]
}

fn local_file() -> Kind {
    Kind::new("file", None)
        .section("files", Keyed)
        .fields([
            text("filename").aliases(&["path"]).create_only().required(),
            text("content").digest_in("content_digest"),
            text("sensitive_content").secret().digest_in("content_digest"),
            text("content_digest").computed(),
            text("file_permission").canonical(|mode| permission_bits(mode).into()),
        ])
        .identity(&["filename"])
        .unique()
        .recreatable()
        .resends(&["content", "sensitive_content", "file_permission"])
        .cost(1)
        .complete(check_file)
        .example(json!({"content": "Hello"}))
}

/// A step with no object behind it: it runs again when any of its fields changes.
fn action(name: &'static str, section: &'static str, fields: impl IntoIterator<Item = Field>) -> Kind {
    let fields = fields.into_iter().chain([any("triggers")]).map(Field::write_only);
    Kind::new(name, None)
        .section(section, Keyed)
        .fields(fields)
        .fields([integer("timeout", 1).option()])
        .identity(&[])
        .recreatable()
}

fn wait() -> Kind {
    action("wait", "waits", [text("host").required(), bounded("port", 1, 65535).required()])
        .resends(&["host", "port"])
        .example(json!({"host": "192.0.2.10", "port": 22}))
}

fn command() -> Kind {
    let fields = [
        text("command").list().required(),
        text("environment").map(),
        text("sensitive_environment").map().secret(),
        text("working_dir"),
    ];
    action("command", "commands", fields)
        .resends(&["command", "environment", "sensitive_environment", "working_dir"])
        .complete(|fields| match fields.get("command").and_then(Json::as_array).map(Vec::as_slice) {
            Some([]) => Err(("command", "give the program to run".into())),
            Some([Json::String(line)]) if line.contains(' ') && !line.contains('/') => Err((
                "command",
                "give the program and each argument as elements of a list; no shell splits them".into(),
            )),
            _ => Ok(()),
        })
        .example(json!({"command": ["echo", "Hello"]}))
}

/// A step that only HCL declares. It is taken once, and anew when a field changes that only a create carries.
fn once(name: &'static str, fields: impl IntoIterator<Item = Field>) -> Kind {
    // Nothing ever shows the mark, so an interrupted create is not mistaken for another of its kind.
    Kind::new(name, None).fields(fields).fields([text("mark").computed()]).mark("mark").identity(&[]).recreatable()
}

fn triggers() -> [Field; 2] {
    [any("triggers").write_only(), any("sensitive_triggers").secret()].map(Field::create_only)
}

fn pause() -> Kind {
    const DURATIONS: [&str; 2] = ["create_duration", "destroy_duration"];
    once("pause", triggers()).fields(DURATIONS.map(|name| text(name).option())).complete(|fields| {
        let is_wrong = |name: &&str| fields.get(name).is_some_and(|it| !it.is_null() && duration(it).is_none());
        DURATIONS
            .into_iter()
            .find(is_wrong)
            .map_or(Ok(()), |name| Err((name, "expected a time such as 30s or 2m".into())))
    })
}

/// Reads `500ms`, `30s`, `1.5m` or `2h`.
pub fn duration(text: &Json) -> Option<Duration> {
    let (text, units) = (text.as_str()?, [("ms", 0.001), ("s", 1.0), ("m", 60.0), ("h", 3600.0)]);
    let (number, seconds) = units.into_iter().find_map(|(unit, seconds)| Some((text.strip_suffix(unit)?, seconds)))?;
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? * seconds).ok()
}

/// Each element of its lists has a command's fields, and `may_fail`.
fn script() -> Kind {
    let on_create = [any("commands").write_only(), any("sensitive_commands").secret()].map(Field::create_only);
    once("script", triggers()).fields(on_create).fields([any("on_destroy").option()])
}

fn password() -> Kind {
    let recipe = [bounded("length", 1, 4096).required(), text("override_special")]
        .into_iter()
        .chain(["upper", "lower", "numeric", "special"].map(flag))
        .chain(["min_upper", "min_lower", "min_numeric", "min_special"].map(|name| bounded(name, 0, 4096)))
        .map(Field::write_only)
        // Its fingerprint makes a run without the right key stop, where it would otherwise generate anew.
        .chain([any("keepers").secret().required()]);
    once("password", recipe.map(Field::create_only))
        .fields([Field { secret: true, ..text("result").computed() }])
        .complete(|fields| {
            let least: u64 =
                fields.iter().filter(|(name, _)| name.starts_with("min_")).filter_map(|(_, it)| it.as_u64()).sum();
            match fields.get("length").and_then(Json::as_u64) {
                Some(length) if length < least => Err(("length", format!("the `min_` arguments add up to {least}"))),
                _ => Ok(()),
            }
        })
}

/// Reads `0644` or `644`.
pub fn permission_bits(mode: &Json) -> Option<u32> {
    u32::from_str_radix(mode.as_str()?, 8).ok().filter(|bits| *bits <= 0o777)
}

fn check_file(fields: &mut Fields) -> Result<(), (&'static str, String)> {
    if fields.get("file_permission").is_some_and(|mode| !mode.is_null() && permission_bits(mode).is_none()) {
        return Err(("file_permission", "expected octal permissions such as 0644".into()));
    }
    super::exactly_one(fields, &["content", "sensitive_content"])
}
