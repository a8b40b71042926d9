//! Reading a whole cloud: every list at once, then what can be read only through its parent.

use hashbrown::HashSet;
use std::collections::BTreeSet;

use anyhow::Context;
use itertools::Itertools;
use stackfleet_schemas::{Field, Fields, Json, KindRef, fields, items, kind::Nature, kinds, message::Question};

use super::{
    Filter, Notes,
    inventory::{Inventory, Item},
};
use crate::{link::Hands, observed::Observed};

pub async fn read(
    hands: &Hands,
    filter: &Filter,
    observed: &mut Observed,
    notes: &mut Notes,
) -> anyhow::Result<Inventory> {
    let (cloud, region) = (&hands.cloud, hands.cloud.place.region.as_str());
    let kinds = needed_kinds(filter).into_iter().filter(|kind| cloud.offers(kind, region)).collect_vec();
    let mut inventory = Inventory::new(cloud.caller.clone());
    observed.refusals = Some(Default::default());
    // The first round tells whether the caller is an admin, and so what the others ask for.
    let mut questions: HashSet<_> = kinds
        .iter()
        .filter(|kind| !kind.is_regional() && parent_fields(kind).is_empty())
        .map(|kind| all_of(kind))
        .collect();
    while !questions.is_empty() {
        let read = hands.observe([(region.to_owned(), questions)].into(), observed).await;
        read.context("cannot read the cloud; --kind leaves out the services that the given kinds do not need")?;
        let is_refused = |kind: KindRef| observed.refusals.as_ref().is_some_and(|refused| refused.contains_key(kind));
        inventory.is_admin = !kinds::named("user").is_some_and(is_refused);
        inventory.footing.clone_from(&observed.footing);
        for kind in &kinds {
            let new = observed.objects(kind, region).filter(|object| inventory.get((kind, &object.id)).is_none());
            new.cloned().collect_vec().into_iter().for_each(|object| inventory.insert(kind, object));
        }
        let readable = kinds.iter().copied().filter(|kind| !is_refused(kind)).collect_vec();
        let is_new = |question: &Question| !observed.has_answered(region, question);
        questions = lists(&inventory, filter, &readable)?.into_iter().filter(is_new).collect();
        if questions.is_empty() {
            questions = unlisted(&inventory, &readable).filter(is_new).collect();
        }
    }

    for quota in kinds.iter().filter(|kind| kind.nature == Nature::Setting) {
        let limits = observed.limits(region, quota, None).map(|(name, limit)| (name.to_owned(), limit.into()));
        inventory.default_limits.insert(quota, limits.collect());
    }
    for (kind, why) in observed.refusals.take().into_iter().flatten() {
        if filter.wants_kind(kind) && (inventory.is_admin || kind.is_owned()) {
            notes.add(format!("every {kind}"), format!("the cloud refuses ({why})"));
        }
    }
    let is_closed = |project: Item<'_>| !inventory.footing.reachable.contains(&project.object.id);
    if inventory.is_admin && inventory.of("project").any(is_closed) {
        for kind in kinds.iter().filter(|kind| shows_only_the_tokens_project(kind) && filter.wants_kind(kind)) {
            notes.add(format!("any {kind} of a project where the caller has no role"), "it cannot be seen");
        }
    }
    Ok(inventory)
}

/// The wanted kinds, and the lists of each service that those lead to: they name references and reveal machinery.
fn needed_kinds(filter: &Filter) -> Vec<KindRef> {
    let readable = || kinds::all().iter().filter(|kind| kind.api.is_some() && !restates_a_field(kind));
    let wanted = readable().filter(|kind| filter.wants_kind(kind));
    let mut reached: BTreeSet<KindRef> = wanted.chain(kinds::named("user")).collect();
    let mut pending = reached.iter().copied().collect_vec();
    while let Some(kind) = pending.pop() {
        let targets = kind.fields.iter().flat_map(|field| field.ty.references());
        pending.extend(targets.filter_map(|target| kinds::named(target.kind)).filter(|target| reached.insert(target)));
    }
    let shares_a_service =
        |kind: KindRef| parent_fields(kind).is_empty() && reached.iter().any(|each| each.api == kind.api);
    readable().filter(|kind| reached.contains(kind) || shares_a_service(kind)).collect()
}

/// Such kinds exist to change an object that is someone else's. Ours say the same in a field of their own.
fn restates_a_field(kind: KindRef) -> bool {
    let holder = kind.listed_by.and_then(|parent| kind.target_of(parent)).zip(kind.rest.inside);
    // A host's granular roles come with its cluster roles.
    matches!(kind.name, "image_acceptance" | "enforced_security_groups" | "host_role")
        || holder.and_then(|(parent, field)| parent.field(field)).is_some_and(Field::is_declarable)
}

/// The references by which a kind has to be asked for, a parent at a time. With none, one list has it all.
fn parent_fields(kind: KindRef) -> Vec<&'static str> {
    let nests = kind.placements.iter().filter_map(|placement| placement.parent).map(|(_, link)| link).collect_vec();
    match (kind.nature, kind.listed_by) {
        (Nature::Setting, _) if !kind.rest.envelope.1.is_empty() => Vec::new(),
        (Nature::Setting, _) => kind.identity.to_vec(),
        (_, Some("project")) if !shows_only_the_tokens_project(kind) => Vec::new(),
        (_, Some(parent)) => vec![parent],
        (_, None) if nests.len() > 1 => nests,
        (_, None) => Vec::new(),
    }
}

/// Even to an admin, who can then see only where it has a role.
fn shows_only_the_tokens_project(kind: KindRef) -> bool {
    kind.scoped && kind.read_singly && kind.rest.all_projects.is_none()
}

fn all_of(kind: KindRef) -> Question {
    Question::Matching(kind, Fields::new())
}

/// Every question that the objects known so far lead to.
fn lists(inventory: &Inventory, filter: &Filter, kinds: &[KindRef]) -> anyhow::Result<Vec<Question>> {
    let scope = filter.on(inventory)?;
    let mut questions = Vec::from_iter(inventory.is_admin.then_some(Question::Footing));
    // Only an admin can manage a quota.
    for &kind in kinds.iter().filter(|kind| inventory.is_admin || kind.nature != Nature::Setting) {
        let by = |field: &str, id: &str| Question::Matching(kind, fields([(field, id)]));
        let links = parent_fields(kind);
        if links.is_empty() {
            let own = inventory.caller.project.as_deref().filter(|_| !inventory.is_admin && kind.scoped);
            questions.push(own.map_or_else(|| all_of(kind), |project| by("project", project)));
        }
        for link in links.into_iter().filter_map(|link| kind.field(link)) {
            let parents = link.reference().into_iter().flat_map(|parent| inventory.of(parent.kind));
            let parents = parents.filter(|parent| may_hold(*parent, kind) && scope.may_reach(*parent));
            let ids = parents.map(|parent| parent.object.id.as_str());
            let ids =
                ids.filter(|id| !shows_only_the_tokens_project(kind) || inventory.footing.reachable.contains(*id));
            questions.extend(ids.chain(inventory.caller.scope(&link.default)).map(|id| by(link.name, id)));
        }
        questions.extend((kind.nature == Nature::Setting).then_some(Question::Usage(kind, None)));
    }
    Ok(questions)
}

/// Spares a call for each parent that shows that it has no such members.
fn may_hold(parent: Item<'_>, kind: KindRef) -> bool {
    let shown = kind.rest.inside.map(|field| parent.get(field));
    !kind.is_ruled_out_by(parent.kind, parent.object)
        && shown.is_none_or(|shown| !(shown.is_null() || (matches!(shown, Json::Array(_)) && items(shown).is_empty())))
}

/// What is referred to and was in no list: it may be gone, or merely not listed, like a user in LDAP.
fn unlisted<'a>(inventory: &'a Inventory, kinds: &'a [KindRef]) -> impl Iterator<Item = Question> {
    let targets = inventory.all().flat_map(|item| item.kind.targets(&item.object.fields));
    let real = targets.filter(|target| !target.id.is_empty() && target.reference.literal != Some(target.id));
    real.filter(|target| inventory.get((target.kind, target.id)).is_none() && kinds.contains(&target.kind))
        // A project at the top has its domain as its parent.
        .filter(|target| inventory.find("domain", &target.id.into()).is_none())
        .filter(|target| inventory.is_admin || target.kind.is_regional())
        .map(|target| Question::ById(target.kind, target.id.to_owned()))
}
