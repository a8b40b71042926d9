//! Kinds that run in the coordinator.

use crate::{Fields, Json, Kind, field::*, kind::Shape::*};

pub(super) fn kinds() -> Vec<Kind> {
    vec![file()]
}

fn file() -> Kind {
    Kind::new("file", None)
        .section("files", Keyed)
        .fields([
            text("filename").aliases(&["path"]).create_only().required(),
            text("content"),
            text("sensitive_content").secret(),
            text("file_permission").canonical(|mode| permission_bits(mode).into()),
        ])
        .identity(&["filename"])
        .unique()
        .recreatable()
        .cost(1)
        .complete(check_file)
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
