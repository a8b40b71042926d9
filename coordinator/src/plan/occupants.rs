//! Before a delete: who else uses the object, and what the service would leave behind.

use std::collections::BTreeSet;
use std::collections::{HashMap, HashSet};

use stackfleet_schemas::{Field, KindRef, Object, field::OnDelete, fields, kind::Nature, kinds, message::Question};

use super::{
    decide::Decisions,
    removal::{Removal, Removals},
    showing::summarize,
    view::{Handle, View},
};

pub fn inspect<'a>(view: &View<'a>, decisions: &Decisions<'a>, removals: &mut Removals<'a>) {
    let in_ledger = view.ledger.entries.values().map(|entry| entry.region.as_str());
    let regions: BTreeSet<&str> = in_ledger.chain([view.cloud.place.region.as_str()]).collect();
    // Where objects of `kind` that refer to a removal can be.
    let places = |kind: KindRef, removal: &Removal<'a>| -> Vec<&'a str> {
        let everywhere = kind.is_regional() && !removal.kind.is_regional();
        let candidates = if everywhere {
            regions.iter().copied().collect()
        } else {
            vec![view.cloud.region_of(kind, Some(removal.region))]
        };
        candidates.into_iter().filter(|region| view.cloud.offers(kind, region)).collect()
    };

    for removal in &mut removals.list {
        if removal.kind.api == Question::Footing.api() {
            view.attempt(view.ask(&view.cloud.place.region, Question::Footing));
        }
        for (kind, field) in kinds::all().iter().filter_map(|kind| Some((kind, kind.swept_with?))) {
            if kind.target_of(field) == Some(removal.kind) {
                for region in places(kind, removal) {
                    removal.leftovers.extend(
                        leftovers(view, (kind, field), region, removal.object).map(|object| (kind, region, object)),
                    );
                }
            }
        }
    }

    let clearing = Clearing::new(view, decisions, removals);
    let released = removals
        .released
        .iter()
        .map(|(entry, object)| ((entry.kind, entry.region.as_str(), object.id.as_str()), &entry.address));
    let kept = decisions.iter().filter(|each| each.resource.lookup.as_ref().is_none_or(|lookup| lookup.declared));
    let declared: HashMap<Handle<'a>, _> = kept
        .filter_map(|each| Some(((each.resource.kind, each.region, each.id()?), &each.resource.address)))
        .chain(released)
        .collect();
    let mut findings = Vec::new();
    for removal in &removals.list {
        let (mut blockers, mut casualties) = (BTreeSet::new(), BTreeSet::new());
        for (kind, field, on_delete) in referrers(removal.kind) {
            let goes_quietly = kind.nature == Nature::Grant && on_delete == OnDelete::Cascades;
            // Its delete needs consent anyway, so there is no need to count what goes with it.
            if goes_quietly && removal.kind.nature == Nature::Precious {
                continue;
            }
            if kind.is_ruled_out_by(removal.kind, removal.object) {
                continue;
            }
            for region in places(kind, removal) {
                let found =
                    view.attempt(view.matching(kind, region, &fields([(field.name, removal.object.id.as_str())])));
                for object in found
                    .into_iter()
                    .flatten()
                    .filter(|object| !clearing.excuses(kind, region, object, field, on_delete))
                {
                    if goes_quietly { &mut casualties } else { &mut blockers }
                        .insert(format!("{kind} {}", summarize(view, kind, region, object)));
                }
            }
        }
        let taken_along = removal
            .kind
            .targets(&removal.object.fields)
            .filter(|each| each.reference.on_delete == OnDelete::Owns && each.kind.nature == Nature::Precious);
        let staying = taken_along.filter_map(|each| declared.get(&view.handle(&each, removal.region)));
        blockers.extend(staying.map(|address| format!("{address}, which would be deleted with it")));
        findings.push((blockers, casualties));
    }
    for (removal, (blockers, casualties)) in removals.list.iter_mut().zip(findings) {
        (removal.blockers, removal.casualties) = (Vec::from_iter(blockers), Vec::from_iter(casualties));
    }
}

fn leftovers<'a>(
    view: &View<'a>,
    (kind, field): (KindRef, &str),
    region: &'a str,
    parent: &Object,
) -> impl Iterator<Item = Object> {
    let pattern = fields([(field, parent.id.as_str())]);
    if kind.nature == Nature::Setting {
        return vec![Object::new(&parent.id, pattern)].into_iter();
    }
    let found = view.attempt(view.matching(kind, region, &pattern)).unwrap_or_default();
    found.into_iter().filter(|object| kind.is_machinery(&object.fields)).cloned().collect::<Vec<_>>().into_iter()
}

/// The fields, of any kind, whose target's delete affects the referrer.
fn referrers(target: KindRef) -> impl Iterator<Item = (KindRef, &'static Field, OnDelete)> {
    let fields = kinds::all().iter().flat_map(|kind| kind.fields.iter().map(move |field| (kind, field)));
    fields.filter_map(move |(kind, field)| {
        let affected =
            field.ty.references().into_iter().find(|each| {
                each.kind == target.name && matches!(each.on_delete, OnDelete::Blocks | OnDelete::Cascades)
            })?;
        Some((kind, field, affected.on_delete))
    })
}

/// What the plan itself moves out of the way.
struct Clearing<'p, 'a> {
    view: &'p View<'a>,
    decisions: &'p Decisions<'a>,
    /// Objects that are deleted, leftovers included.
    going: HashSet<Handle<'p>>,
    /// IDs of objects that are deleted or changed, and so answer for their pieces.
    active: HashSet<&'p str>,
    /// Objects that a deleted one takes along.
    owned: HashSet<Handle<'p>>,
}

impl<'p, 'a> Clearing<'p, 'a> {
    fn new(view: &'p View<'a>, decisions: &'p Decisions<'a>, removals: &'p Removals<'a>) -> Self {
        let leftovers = removals
            .list
            .iter()
            .flat_map(|removal| &removal.leftovers)
            .map(|(kind, region, object)| (*kind, *region, object.id.as_str()));
        let going: HashSet<Handle<'p>> = removals.list.iter().map(Removal::handle).chain(leftovers).collect();
        let changed = decisions
            .managed()
            .filter(|decision| !decision.differences().is_empty())
            .filter_map(|decision| decision.id());
        let active = going.iter().map(|(_, _, id)| *id).chain(changed).collect();
        let targets = |removal: &'p Removal<'a>| {
            removal
                .kind
                .targets(&removal.object.fields)
                .filter(|target| target.reference.on_delete == OnDelete::Owns)
                .map(|target| view.handle(&target, removal.region))
        };
        Self { view, decisions, going, active, owned: removals.list.iter().flat_map(targets).collect() }
    }

    fn excuses(&self, kind: KindRef, region: &'a str, object: &'a Object, field: &Field, on_delete: OnDelete) -> bool {
        let handle = (kind, region, object.id.as_str());
        let moves_off = || {
            let decision = self.decisions.taken.get(&handle).and_then(|address| self.decisions.get(address));
            decision.is_some_and(|decision| decision.difference(field.name).is_some())
        };
        let owner = kind.part_of.and_then(|field| Some(kind.field(field)?.comparable(object.get(field))));
        // It is counted against the parent that takes it along.
        let goes_with_parent = || {
            let mut parents =
                kind.targets(&object.fields).filter(|target| target.reference.on_delete == OnDelete::Cascades);
            on_delete == OnDelete::Blocks
                && parents.any(|parent| self.going.contains(&self.view.handle(&parent, region)))
        };
        self.going.contains(&handle)
            || kind.is_machinery(&object.fields)
            || self.owned.contains(&handle)
            || owner.is_some_and(|owner| owner.as_str().is_some_and(|owner| self.active.contains(owner)))
            || moves_off()
            || goes_with_parent()
    }
}
