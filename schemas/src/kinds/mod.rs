//! Every kind, declared once.

pub mod cinder;
mod glance;
mod keystone;
pub mod local;
mod neutron;
mod nova;
mod security_group;

use std::{collections::HashMap, sync::LazyLock};

use itertools::Itertools;

use crate::{
    Api, Field, Fields, Kind, KindRef,
    field::{Fallback, integer, reference, text},
    kind::{Placement, Shape},
};

static ALL: LazyLock<Vec<Kind>> = LazyLock::new(|| {
    [keystone::kinds, neutron::kinds, security_group::kinds, nova::kinds, cinder::kinds, glance::kinds, local::kinds]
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

/// A project's limits in one service; -1 is unlimited.
fn quota(name: &'static str, api: Api, section: &'static str, limits: &[&'static str]) -> Kind {
    Kind::new(name, api)
        .fields([reference("project", "project", "project_id").create_only().required()])
        .fields(limits.iter().map(|limit| integer(limit, -1).fallback(Fallback::Service)))
        .setting(&["project"])
        .nested("project", section, Shape::Single)
}

fn exactly_one(fields: &Fields, names: &[&'static str]) -> Result<(), (&'static str, String)> {
    let given = names.iter().filter(|name| fields.contains_key(**name)).collect_vec();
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
            let mut own = [kind.identity, kind.locks].concat();
            own.extend([kind.listed_by, kind.swept_with, kind.part_of, kind.bulk.1].into_iter().flatten());
            own.extend(kind.contends.iter().filter_map(|path| path.split('/').next()));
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
                    for (referrer, through) in reference.after {
                        assert_eq!(named(referrer).unwrap().target_of(through), Some(target));
                    }
                }
            }
        }
    }
}
