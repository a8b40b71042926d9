//! docs/kinds.md is written from the declarations. `UPDATE_DOCS=1 cargo test --workspace` rewrites it.

use itertools::Itertools;
use stackfleet_schemas::{
    Kind, kinds,
    reference::{self, FieldText},
};

const INTRODUCTION: &str = "# Kinds

Generated from the declarations in `schemas/src/kinds`. Every entry also takes the [controls](config.md#controls).
A reference also answers to its name with `_id` or `_name`. The default is what a field returns to when it leaves the
config; a field without one is then left as it is. `id` and every field can be used in
[expressions](config.md#expressions). `stackfleet explain KIND` prints the same, with an example.
";

fn section(kind: &Kind) -> String {
    let row = |FieldText { name, holds, default, notes }| format!("| `{name}` | {holds} | {default} | {notes} |\n");
    let rows: String = kind.fields.iter().filter_map(reference::field).map(row).collect();
    let (summary, columns) = (reference::summary(kind), reference::COLUMNS.join(" | "));
    format!("\n### {}\n\n{summary}\n\n| {columns} |\n|---|---|---|---|\n{rows}", kind.name)
}

#[test]
fn the_reference_page_is_current() {
    let declarable = kinds::all().iter().filter(|kind| !kind.placements.is_empty());
    let mut page = INTRODUCTION.to_owned();
    for (home, kinds) in &declarable.chunk_by(|kind| reference::home(kind)) {
        page += &format!("\n## {home}\n");
        page.extend(kinds.map(section));
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/kinds.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "docs/kinds.md is stale; run with UPDATE_DOCS=1");
}
