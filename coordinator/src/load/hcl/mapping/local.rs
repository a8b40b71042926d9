//! The resource types of the `local`, `null`, `random` and `time` providers, and `terraform_data`.

use stackfleet_schemas::json;

use super::Row;
use crate::load::hcl::{
    draft::Draft,
    error::{Result, bail, ensure},
    value::Value,
};

/// A `local-exec` block as the fields of a command.
const STEP: &str = r#"{
    command = concat(lookup(it, "interpreter", ["/bin/sh", "-c"]), [it.command])
    environment = lookup(it, "environment", {})
    working_dir = lookup(it, "working_dir", ".")
    may_fail = it.on_failure == "continue"
}"#;

pub fn rows() -> Vec<Row> {
    let file = |stem| Row::new(stem).kind("file").inert(&["directory_permission"]);
    vec![
        file("local_file").adapt(|draft| local_file(draft, false)),
        file("local_sensitive_file").adapt(|draft| local_file(draft, true)),
        Row::new("time_sleep").kind("pause").adapt(|draft| triggers(draft, "triggers")),
        Row::new("null_resource").kind("script").adapt(|draft| script(draft, "triggers")),
        Row::new("terraform_data").kind("script").renames("triggers_replace", "triggers").adapt(|draft| {
            let input = draft.take("input").map_or(Value::NULL, |input| input.value);
            draft.attributes.insert("output".to_owned(), input);
            script(draft, "triggers_replace")
        }),
        // With every default written out, an argument that goes is a change too.
        ["special", "upper", "lower", "numeric"]
            .into_iter()
            .fold(Row::new("random_password"), |row, name| row.default(name, true))
            .kind("password")
            .renames("number", "numeric")
            .default("keepers", json!({})),
    ]
}

fn local_file(draft: &mut Draft, secret: bool) -> Result<()> {
    const SOURCES: [&str; 4] = ["content", "content_base64", "sensitive_content", "source"];
    ensure!(SOURCES.iter().filter_map(|name| draft.get(name)).count() <= 1, "give only one of {}", SOURCES.join(", "));
    draft.rewrite("content_base64", "content", "base64decode(it)")?;
    draft.rewrite("source", "content", "file(it)")?;
    if secret || draft.get("content").is_some_and(|content| content.all_marks().secret) {
        draft.rewrite("content", "sensitive_content", "it")?;
    }
    // The provider's defaults under the usual umask, except that a secret is always its owner's alone.
    let mode = if draft.get("sensitive_content").is_some() { "0700" } else { "0755" };
    draft.set_default("file_permission", Value::of(mode));
    Ok(())
}

/// It is always set, so that losing the last trigger is a change.
fn triggers(draft: &mut Draft, name: &str) -> Result<()> {
    let secret = draft.get(name).is_some_and(|triggers| triggers.all_marks().secret);
    draft.rewrite(name, if secret { "sensitive_triggers" } else { "triggers" }, "it")?;
    draft.set_default("triggers", json!({}).into());
    Ok(())
}

fn script(draft: &mut Draft, trigger: &str) -> Result<()> {
    triggers(draft, trigger)?;
    let (mut on_create, mut on_destroy) = (Vec::new(), Vec::new());
    for (span, block) in draft.take_items("provisioner")? {
        let step = draft.compute(STEP, &block).map_err(|error| error.at(span))?;
        match draft.compute("it.when", &block)?.text().as_deref() {
            Some("destroy") if step.all_marks().secret => {
                bail!(span => "the ledger keeps a command that runs at destroy, so it cannot hold a sensitive value")
            }
            Some("destroy") => on_destroy.push(step),
            _ => on_create.push(step),
        }
    }
    let on_create = Value::list(on_create);
    let field = if on_create.all_marks().secret { "sensitive_commands" } else { "commands" };
    draft.set(field, on_create);
    if !on_destroy.is_empty() {
        draft.set("on_destroy", Value::list(on_destroy));
    }
    // As in Terraform, a changed command does not run again; a changed trigger makes it.
    draft.controls.ignore.extend(["commands", "sensitive_commands"].map(str::to_owned));
    Ok(())
}
