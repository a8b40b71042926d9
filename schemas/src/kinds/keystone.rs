//! Keystone: who may do what, and where.

use super::name;
use crate::{
    Api::Keystone,
    Field, Kind,
    field::*,
    kind::{Shape::*, Watch},
};

pub fn kinds() -> Vec<Kind> {
    vec![domain(), role(), project(), group(), user(), membership(), role_assignment()]
}

fn in_domain() -> Field {
    reference("domain", "domain", "domain_id").blocks().create_only().fallback(Fallback::CallerDomain)
}

fn domain() -> Kind {
    Kind::new("domain", Keystone).rest("domains", "domain", "domains").fields([name()]).unique()
}

fn role() -> Kind {
    Kind::new("role", Keystone).rest("roles", "role", "roles").fields([name()]).unique()
}

fn project() -> Kind {
    Kind::new("project", Keystone)
        .rest("projects", "project", "projects")
        .section("projects", Keyed)
        .fields([name(), in_domain(), description(), flag("enabled").default(true), text("tags").set()])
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
}

fn role_assignment() -> Kind {
    Kind::new("role_assignment", Keystone)
        .section("role_assignments", Listed)
        .fields([
            reference("role", "role", "role/id").create_only().required().fans_out().aliases(&["roles"]),
            reference("group", "group", "group/id").filter("group.id=").cascades().create_only().nullable(),
            reference("user", "user", "user/id").filter("user.id=").cascades().create_only().nullable(),
            reference("project", "project", "scope/project/id")
                .filter("scope.project.id=")
                .cascades()
                .create_only()
                .required(),
        ])
        .identity(&["role", "group", "user", "project"])
        .grant()
        .listed_by("project")
        .complete(|fields| super::exactly_one(fields, &["group", "user"]))
}
