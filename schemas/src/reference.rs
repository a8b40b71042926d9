//! Kinds and fields in words, for the reference page, for `explain` and for an editor's hover text.

use itertools::Itertools;

use crate::{
    Field, Kind,
    field::{Compare, Fallback, Mode},
    kind::{Nature, Placement, Shape},
    types::Type,
};

pub const COLUMNS: [&str; 4] = ["Field", "Holds", "Default", "Notes"];

pub struct FieldText {
    pub name: &'static str,
    pub holds: String,
    pub default: String,
    pub notes: String,
}

/// Its service, or where else it runs.
pub fn home(kind: &Kind) -> String {
    kind.api.map_or("In the coordinator".to_owned(), |api| api.to_string())
}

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

/// `None` for a field that is retired.
pub fn field(field: &Field) -> Option<FieldText> {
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
    let notes = notes.iter().filter(|note| !note.is_empty()).join("; ");
    Some(FieldText { name: field.name, holds: holds(&field.ty), default, notes })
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

/// Where it is declared, and what becomes of it when it leaves the config.
pub fn summary(kind: &Kind) -> String {
    let leaving = match kind.nature {
        Nature::Precious => "Deleting or replacing it is data loss.",
        Nature::Recreatable => "The config can recreate it.",
        Nature::Grant => "It is revoked when it leaves the config, even if adopted.",
        Nature::Setting => "Declared values return to their defaults when it leaves the config.",
    };
    match kind.placements.iter().map(place).join(" or ").as_str() {
        "" => "YAML has no section for it.".to_owned(),
        places => format!("Declared under {places}. {leaving}"),
    }
}
