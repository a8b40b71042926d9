//! Every kind, declared once.

mod addressing;
pub mod barbican;
mod catalog;
pub mod cinder;
mod cloudkitty;
pub mod designate;
mod federation;
pub mod glance;
pub mod ironic;
mod ironic_hardware;
mod keystone;
pub mod local;
mod magnum;
mod manila;
pub mod neutron;
mod nova;
mod octavia;
pub mod platform9;
mod port;
mod qos;
mod router;
mod security_group;
mod server;
mod subnet_layout;

use std::{collections::HashMap, sync::LazyLock};

use itertools::Itertools;

pub use self::subnet_layout::PROVISIONAL_CIDR;
use crate::{
    Api, Field, Fields, Kind, KindRef,
    field::{Fallback, integer, reference, text},
    kind::{Placement, Shape, Watch},
};

static ALL: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    [
        keystone::kinds,
        catalog::kinds,
        federation::kinds,
        neutron::kinds,
        router::kinds,
        port::kinds,
        security_group::kinds,
        addressing::kinds,
        qos::kinds,
        nova::kinds,
        server::kinds,
        cinder::kinds,
        glance::kinds,
        manila::kinds,
        octavia::kinds,
        designate::kinds,
        barbican::kinds,
        magnum::kinds,
        cloudkitty::kinds,
        ironic::kinds,
        platform9::kinds,
        local::kinds,
    ]
    .into_iter()
    .flat_map(|kinds| kinds())
    .collect()
});

pub fn all() -> &'static [Kind] {
    &ALL
}

pub fn named(name: &str) -> Option<KindRef> {
    static BY_NAME: LazyLock<HashMap<&str, KindRef>> =
        LazyLock::new(|| all().iter().map(|kind| (kind.name, kind)).collect());
    BY_NAME.get(name).copied()
}

/// The sections that a config may have inside an entry of `parent`, or at its top level.
pub fn sections(parent: Option<KindRef>) -> &'static [(KindRef, &'static Placement)] {
    type Sections = HashMap<Option<&'static str>, Vec<(KindRef, &'static Placement)>>;
    static BY_PARENT: LazyLock<Sections> = LazyLock::new(|| {
        let placed = all().iter().flat_map(|kind| kind.placements.iter().map(move |placement| (kind, placement)));
        placed.into_group_map_by(|(_, placement)| placement.parent.map(|(kind, _)| kind))
    });
    BY_PARENT.get(&parent.map(|kind| kind.name)).map_or(&[], Vec::as_slice)
}

fn name() -> Field {
    text("name").required()
}

/// The project that owns an object. Keystone deletes a project without looking inside it, so we look.
fn project() -> Field {
    reference("project", "project", "project_id")
        .aliases(&["tenant_id"])
        .blocks()
        .create_only()
        .fallback(Fallback::CallerProject)
}

/// The reference to an object that this one cannot be without.
fn parent(kind: &'static str, wire: &'static str) -> Field {
    child_of(kind, kind, wire)
}

/// The same, where the field is not named after the kind.
fn child_of(name: &'static str, kind: &'static str, wire: &'static str) -> Field {
    reference(name, kind, wire).create_only().required()
}

/// A project's right to use a private flavor or type, which `offer` refers to.
fn private_access(name: &'static str, api: Api, offer: Field, project: &'static str) -> Kind {
    let target = offer.name;
    Kind::new(name, api)
        .fields([offer.cascades(), parent("project", project)])
        .nested(target, "projects", Shape::Listed)
        .shorthand("project")
        .grant()
        .listed_by(target)
        .member_of(target, Watch::Declared)
        .requires(target, "is_public", false)
}

fn owning_user() -> Field {
    reference("user", "user", "user_id").create_only().fallback(Fallback::CallerUser)
}

/// A project's limits in one service; -1 is unlimited.
fn quota(name: &'static str, api: Api, section: &'static str, limits: &[&'static str]) -> Kind {
    Kind::new(name, api)
        .fields([parent("project", "project_id")])
        .fields(limits.iter().map(|limit| integer(limit, -1).fallback(Fallback::Service)))
        .setting(&["project"])
        .nested("project", section, Shape::Single)
        .example(limits.iter().take(2).map(|limit| (*limit, 20)).collect())
}

/// An empty list in `field` leaves the choice to the service, as it does for tofu-openstack-config.
fn drop_if_empty(fields: &mut Fields, field: &str) {
    fields.retain(|name, value| name != field || value.as_array().is_none_or(|items| !items.is_empty()));
}

/// A declaration's fault: the field, and what is wrong with it.
type Checked = Result<(), (&'static str, String)>;

fn at_least_one(fields: &Fields, names: &[&'static str]) -> Checked {
    if names.iter().any(|name| fields.contains_key(name)) {
        return Ok(());
    }
    Err(("", format!("give one of `{}`", names.join("`, `"))))
}

fn exactly_one(fields: &Fields, names: &[&'static str]) -> Checked {
    let given = names.iter().filter(|name| fields.contains_key(name)).collect_vec();
    if given.len() == 1 {
        return Ok(());
    }
    Err((given.last().map_or("", |name| name), format!("give exactly one of `{}`", names.join("`, `"))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::field::Mode;

    #[test]
    fn declarations_name_only_what_exists() {
        assert!(all().iter().map(|kind| kind.name).all_unique());
        for kind in all() {
            let sections = sections(Some(kind)).iter().map(|(_, placement)| placement.section);
            assert!(kind.fields.iter().map(|field| field.name).chain(sections).all_unique(), "{kind}");
            assert!(kind.locks.iter().all(|locked| named(locked).is_some()));
            let mut own = [kind.identity, kind.resends].concat();
            assert!(kind.after_every.iter().all(|earlier| named(earlier).is_some()));
            own.extend(
                kind.fields.iter().flat_map(|each| [each.waits_while, each.secret_keys_in, each.implied_by]).flatten(),
            );
            own.extend(kind.after.iter().map(|(field, _)| *field));
            own.extend(kind.confers.iter().flat_map(|each| each.holders.iter().copied().chain([each.target])));
            own.extend(kind.fields.iter().filter_map(|field| Some(field.first_of?.0)));
            for (parent, child) in kind.after.iter().flat_map(|(_, chain)| chain.iter().tuple_windows()) {
                assert!(
                    named(child)
                        .unwrap()
                        .fields
                        .iter()
                        .flat_map(|field| field.ty.references())
                        .any(|each| each.kind == *parent)
                );
            }
            assert!(kind.consumes.iter().all(|each| named(each.quota).unwrap().field(each.limit).is_some()));
            assert!(
                kind.rest.inside.is_none_or(|field| kind
                    .target_of(kind.listed_by.unwrap())
                    .unwrap()
                    .field(field)
                    .is_some())
            );
            own.extend(
                [kind.listed_by, kind.also_known_by, kind.swept_with, kind.part_of, kind.bulk.1].into_iter().flatten(),
            );
            own.extend(kind.contends.iter().filter_map(|path| path.split('/').next()));
            own.extend(kind.claims.iter().flat_map(|claim| [claim.path.split('/').next(), claim.within]).flatten());
            own.extend(kind.collections.iter().map(|collection| collection.field));
            own.extend(kind.placements.iter().filter_map(|placement| placement.shorthand));
            own.extend(kind.side_effects.iter().flat_map(|effect| [effect.target, effect.when.0]));
            for name in own {
                assert!(kind.field(name).is_some(), "{kind} has no `{name}`");
            }
            for field in &kind.fields {
                if let Mode::Inherited(parent) = field.mode {
                    assert!(kind.target_of(parent).unwrap().field(field.name).is_some());
                }
                for reference in field.ty.references() {
                    let target = named(reference.kind).unwrap();
                    assert!(reference.prefer.is_none_or(|flag| target.field(flag).is_some()));
                }
            }
        }
    }
}
