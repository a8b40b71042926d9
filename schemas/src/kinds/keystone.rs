//! Keystone: who may do what, and where.

use super::{exactly_one, name, owning_user};
use crate::{
    Api::Keystone,
    Field, Kind,
    field::*,
    json,
    kind::{Shape::*, Watch},
};

pub fn kinds() -> Vec<Kind> {
    vec![
        domain(),
        role(),
        project(),
        group(),
        user(),
        membership(),
        role_assignment(),
        application_credential(),
        ec2_credential(),
    ]
}

pub(super) fn in_domain() -> Field {
    reference("domain", "domain", "domain_id").blocks().create_only().fallback(Fallback::CallerDomain)
}

fn domain() -> Kind {
    Kind::new("domain", Keystone)
        .rest("domains", "domain", "domains")
        .section("domains", Keyed)
        .shorthand("description")
        .fields([name(), description(), flag("enabled").default(true)])
        .unique()
}

fn role() -> Kind {
    Kind::new("role", Keystone)
        .rest("roles", "role", "roles")
        .section("roles", Keyed)
        .shorthand("description")
        .fields([name(), in_domain().nullable(), description()])
        .identity(&["domain", "name"])
        .unique()
        .recreatable()
}

fn project() -> Kind {
    Kind::new("project", Keystone)
        .rest("projects", "project", "projects")
        .section("projects", Keyed)
        .fields([
            name(),
            in_domain(),
            reference("parent", "project", "parent_id").blocks().create_only(),
            description(),
            flag("enabled").default(true),
            text("tags").set(),
        ])
        .identity(&["domain", "name"])
        .unique()
}

fn group() -> Kind {
    Kind::new("group", Keystone)
        .rest("groups", "group", "groups")
        .section("groups", Keyed)
        .shorthand("description")
        .fields([name(), in_domain(), description()])
        .identity(&["domain", "name"])
        .unique()
        .recreatable()
        .cost(12)
}

fn user() -> Kind {
    let option = |wire: &'static str| flag(wire.trim_start_matches("options/")).wire(wire).default(false);
    Kind::new("user", Keystone)
        .rest("users", "user", "users")
        .section("users", Keyed)
        .fields([
            name(),
            in_domain(),
            description(),
            text("email").nullable(),
            flag("enabled").default(true),
            text("password").secret(),
            option("options/ignore_change_password_upon_first_use"),
            option("options/ignore_password_expiry"),
            option("options/ignore_lockout_failure_attempts"),
            option("options/multi_factor_auth_enabled"),
            any("multi_factor_auth_rules").wire("options/multi_factor_auth_rules").nullable(),
            reference("default_project", "project", "default_project_id").nullable(),
        ])
        .identity(&["domain", "name"])
        .unique()
        .cost(12)
}

fn membership() -> Kind {
    Kind::new("membership", Keystone)
        .fields([
            reference("group", "group", "group_id").cascades().create_only().required(),
            reference("user", "user", "user_id").cascades().create_only().required(),
        ])
        .nested("user", "groups", Listed)
        .shorthand("group")
        .identity(&["group", "user"])
        .grant()
        .listed_by("group")
        .member_of("group", Watch::Declared)
        .member_of("user", Watch::Exclusive)
        .confers(&["user"], "group", None)
}

fn role_assignment() -> Kind {
    let end = |name, wire, filter| reference(name, name, wire).filter(filter).cascades().create_only().nullable();
    Kind::new("role_assignment", Keystone)
        .section("role_assignments", Listed)
        .fields([
            end("role", "role/id", "role.id=").required().fans_out().aliases(&["roles"]),
            end("group", "group/id", "group.id="),
            end("user", "user/id", "user.id="),
            end("project", "scope/project/id", "scope.project.id="),
            end("domain", "scope/domain/id", "scope.domain.id="),
            flag("inherited").create_only().default(false),
        ])
        .identity(&["role", "group", "user", "project", "domain", "inherited"])
        .grant()
        .listed_by("project")
        .confers(&["user", "group"], "project", Some(("inherited", false)))
        .confers(&["user", "group"], "domain", Some(("inherited", true)))
        .complete(|fields| exactly_one(fields, &["group", "user"]).and(exactly_one(fields, &["project", "domain"])))
        .example(json!({"role": "member", "group": "staff", "project": "physics"}))
}

/// Keystone makes one only for the caller. Its secret is declared, since we would have nowhere to keep a generated one.
fn application_credential() -> Kind {
    let rule = [text("service").required(), text("method").required(), text("path").required()];
    Kind::new("application_credential", Keystone)
        .rest("application_credentials", "application_credential", "application_credentials")
        .section("application_credentials", Keyed)
        .fields([
            name().create_only(),
            reference("project", "project", "project_id").create_only().fallback(Fallback::CallerProject),
            description().create_only(),
            text("secret").secret().create_only().required(),
            reference("roles", "role", "roles").set().no_default().write_only().create_only(),
            record("access_rules", rule).set().no_default().write_only().create_only(),
            text("expires_at").write_only().create_only(),
            flag("unrestricted").create_only().default(false),
        ])
        .unique()
        .scoped()
        .example(json!({"secret": "change-me"}))
}

fn ec2_credential() -> Kind {
    Kind::new("ec2_credential", Keystone)
        .rest("credentials", "credential", "credentials")
        .list_path("credentials?type=ec2")
        .section("ec2_credentials", Keyed)
        .fields([
            owning_user(),
            reference("project", "project", "project_id").create_only().fallback(Fallback::CallerProject),
            text("access").create_only().required(),
            text("secret").secret().required(),
        ])
        .identity(&["user", "access"])
        .unique()
        .recreatable()
        .example(json!({"secret": "change-me"}))
}
