//! docs/kinds.md is written from the declarations. `UPDATE_DOCS=1 cargo test --workspace` rewrites it.

use itertools::Itertools;
use stackfleet_schemas::{
    Field, Kind,
    field::{Compare, Fallback, Mode},
    kind::{Nature, Placement, Shape},
    kinds,
    types::Type,
};

const INTRODUCTION: &str = "# Kinds

Generated from the declarations in `schemas/src/kinds`. Every entry also takes the [controls](config.md#controls).
A reference also answers to its name with `_id` or `_name`. The default is what a field returns to when it leaves the
config; a field without one is then left as it is. `id` and every field can be used in
[expressions](config.md#expressions).
";

fn holds(ty: &Type) -> String {
    match ty {
        Type::Reference(reference) => format!("`{}` reference", reference.kind),
        Type::List(item) => format!("ordered list of {}", holds(item)),
        Type::Set(item) => format!("list of {}", holds(item)),
        Type::Map(item) => format!("mapping to {}", holds(item)),
        Type::Record(fields) => {
            format!(
                "{{{}}}",
                fields.iter().filter(|field| field.is_declarable()).map(|field| format!("`{}`", field.name)).join(", ")
            )
        }
        other => other.describe().trim_start_matches("a ").trim_start_matches("an ").to_owned(),
    }
}

fn row(field: &Field) -> Option<String> {
    let mode = match field.mode {
        Mode::Updatable => "",
        Mode::CreateOnly => "a change replaces",
        Mode::Computed | Mode::Inherited(_) => "read only",
        Mode::Option => "option",
        Mode::ShortFor(field) => &format!("short for its `{field}`"),
        Mode::Retired(_) => return None,
    };
    let default = match &field.default {
        _ if !field.is_declarable() => String::new(),
        _ if field.name == "name" => "the key".to_owned(),
        _ if field.required => "required".to_owned(),
        Fallback::None => String::new(),
        Fallback::Value(value) => format!("`{value}`"),
        Fallback::Service => "the service's".to_owned(),
        Fallback::CallerProject | Fallback::CallerDomain | Fallback::CallerUser => "the caller's".to_owned(),
    };
    let notes = [
        mode.to_owned(),
        if field.secret { "secret" } else { "" }.to_owned(),
        match field.compare {
            Compare::Value => "",
            Compare::Members => "others may add to it",
            Compare::Fingerprint => "not read back",
            Compare::AsWritten => "compared as written",
        }
        .to_owned(),
        field.waits_while.map(|flag| format!("waits while `{flag}`")).unwrap_or_default(),
        field.secret_keys_in.map(|other| format!("passwords move to `{other}`")).unwrap_or_default(),
        if field.fixed_entries { "another value for a key replaces" } else { "" }.to_owned(),
        field.erases.unwrap_or_default().to_owned(),
        if field.fans_out { "a list declares one each" } else { "" }.to_owned(),
        field.since.map(|since| format!("microversion {since}")).unwrap_or_default(),
        field.aliases.iter().map(|alias| format!("also `{alias}`")).join("; "),
    ];
    Some(format!(
        "| `{}` | {} | {default} | {} |\n",
        field.name,
        holds(&field.ty),
        notes.iter().filter(|note| !note.is_empty()).join("; ")
    ))
}

fn place(placement: &Placement) -> String {
    let shape = match placement.shape {
        Shape::Keyed => "a mapping by key",
        Shape::Listed => "a list",
        Shape::Single => "one mapping",
    };
    let parent = placement.parent.map(|(kind, _)| format!(" in a `{kind}`")).unwrap_or_default();
    let shorthand = placement.shorthand.map(|field| format!("; a lone value is `{field}`")).unwrap_or_default();
    format!("`{}`{parent} ({shape}{shorthand})", placement.section)
}

fn section(kind: &Kind) -> String {
    let leaving = match kind.nature {
        Nature::Precious => "Deleting or replacing it is data loss.",
        Nature::Recreatable => "The config can recreate it.",
        Nature::Grant => "It is revoked when it leaves the config, even if adopted.",
        Nature::Setting => "Declared values return to their defaults when it leaves the config.",
    };
    let places = kind.placements.iter().map(place).join(" or ");
    let rows: String = kind.fields.iter().filter_map(row).collect();
    format!(
        "\n### {}\n\nDeclared under {places}. {leaving}\n\n| Field | Holds | Default | Notes |\n|---|---|---|---|\n{rows}",
        kind.name
    )
}

#[test]
fn the_reference_page_is_current() {
    let declarable = kinds::all().iter().filter(|kind| !kind.placements.is_empty());
    let mut page = INTRODUCTION.to_owned();
    for (api, kinds) in &declarable.chunk_by(|kind| kind.api) {
        page += &format!("\n## {}\n", api.map_or("In the coordinator".to_owned(), |api| api.to_string()));
        page.extend(kinds.map(section));
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/kinds.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "docs/kinds.md is stale; run with UPDATE_DOCS=1");
}
