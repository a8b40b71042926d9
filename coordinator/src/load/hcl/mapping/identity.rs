//! Keystone's resource types.

use stackfleet_schemas::json;

use super::Row;
use crate::load::hcl::{
    draft::Draft,
    error::{Result, bail},
    later::Later,
    value::Value,
};

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("identity_project").adapt(project_or_domain).adapt_search(project_or_domain),
        Row::new("identity_user")
            .rewrites("multi_factor_auth_rule", "multi_factor_auth_rules", "it[*].rule")
            .attribute("extra", "{email = self.email}")
            .adapt(user),
        Row::new("identity_user_membership").kind("membership"),
        Row::new("identity_group_membership").kind("membership"),
        Row::new("identity_inherit_role_assignment").kind("role_assignment").default("inherited", true),
        Row::new("identity_endpoint").inert(&["name"]).default("interface", "public"),
        Row::new("identity_application_credential").adapt(|draft| generate(draft, "secret", true)),
        Row::new("identity_ec2_credential")
            .adapt(|draft| generate(draft, "access", false).and_then(|()| generate(draft, "secret", true))),
    ]
}

fn project_or_domain(draft: &mut Draft) -> Result<()> {
    if draft.take_flag("is_domain")? {
        draft.become_a("domain")?;
    }
    Ok(())
}

fn user(draft: &mut Draft) -> Result<()> {
    let Some(extra) = draft.take("extra") else { return Ok(()) };
    for (name, value) in extra.value.entries().map_err(|error| error.at(extra.span))? {
        match name.as_str() {
            "email" => draft.set_at(extra.span, "email", value),
            _ => bail!(extra.span => "of a user's `extra`, only `email` is supported"),
        }
    }
    Ok(())
}

/// Keystone would make the value up, and show it once. We make it up ourselves, and keep it sealed.
fn generate(draft: &mut Draft, name: &str, secret: bool) -> Result<()> {
    if draft.get(name).is_some() {
        return Ok(());
    }
    let recipe = Value::from(json!({"length": 40, "special": false, "keepers": {}, "of": name})).entries()?;
    let password = draft.add_part("password", draft.span, recipe, &["of"])?;
    password.take("of");
    let value = Later::attribute(&password.address, "result").secret_if(secret);
    draft.attributes.insert(name.to_owned(), value.clone());
    draft.set(name, value);
    // One that was taken over keeps what it has.
    draft.controls.ignore.insert(name.to_owned());
    Ok(())
}
