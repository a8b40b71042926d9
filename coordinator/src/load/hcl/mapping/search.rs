//! What the arguments of any data source mean. Each is a field to match, unless it is one of these.

use stackfleet_schemas::kind::Nature;

use crate::{
    load::hcl::{draft::Draft, error::Result, later::Later, value::Value},
    model::{ALL_IDS, Pick, Search, Test},
};

const TESTS: [(&str, &str, Test); 5] = [
    ("name_regex", "name", Test::Matches),
    ("min_ram", "ram", Test::AtLeast),
    ("min_disk", "disk", Test::AtLeast),
    ("size_min", "size_bytes", Test::AtLeast),
    ("size_max", "size_bytes", Test::AtMost),
];

pub fn adapt(draft: &mut Draft, stem: &str, lists_ids: bool) -> Result<()> {
    // Such as `network_id` of a network, or `project_id` of that project's quota.
    let is_own_id = |name: &&String| match name.strip_suffix("_id") {
        Some("project") if draft.kind.nature == Nature::Setting => true,
        Some(word) => stem.ends_with(&format!("_{word}")),
        None => false,
    };
    if let Some(name) = draft.arguments.keys().find(is_own_id).cloned() {
        draft.rewrite(&name, "id", "it")?;
    }
    draft.rewrite("tag", "tags", "[it]")?;
    // The newest image is often one that is still being uploaded.
    if draft.kind.name == "image" && draft.get("id").is_none() {
        draft.set_default("status", Value::of("active"));
    }
    let pick = match (lists_ids, draft.take_flag("most_recent")?) {
        (true, _) => Pick::All,
        (_, true) => Pick::Newest,
        _ => Pick::Only,
    };
    if lists_ids {
        draft.attributes.insert(ALL_IDS.to_owned(), Later::attribute(&draft.address, ALL_IDS));
        draft.attributes.insert("id".to_owned(), Value::of(draft.address.to_string()));
    }
    let tests =
        TESTS.into_iter().filter(|(name, field, _)| draft.get(name).is_some() && draft.kind.field(field).is_some());
    let tests = tests.map(|(name, field, test)| (name.to_owned(), (field.to_owned(), test))).collect();
    draft.search = Some(Search { pick, tests });
    Ok(())
}
