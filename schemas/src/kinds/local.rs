//! Kinds that run in the coordinator.

use crate::{Field, Fields, Json, Kind, field::*, kind::Shape::*};

pub(super) fn kinds() -> Vec<Kind> {
    vec![local_file(), wait(), command()]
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
    action("wait", "waits", [text("host").required(), bounded("port", 1, 65535).required()]).resends(&["host", "port"])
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
