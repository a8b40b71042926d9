//! What goes: entries that left the config, the old halves of replacements, and strangers in exclusive collections.

use std::collections::{BTreeSet, HashMap};

use stackfleet_schemas::{
    Address, Json, KindRef, Object, fields,
    kind::{Collection, Nature, Watch},
    kinds,
    message::Question,
};

use super::{
    Halt,
    decide::{Decision, Decisions, Fate},
    view::{Handle, View},
};
use crate::{diagnostic::Diagnostic, ledger::Entry};

pub struct Removal<'a> {
    pub address: Address,
    pub kind: KindRef,
    pub region: &'a str,
    pub object: &'a Object,
    /// A stranger has none.
    pub entry: Option<&'a Entry>,
    /// What the service would leave behind, to delete first.
    pub leftovers: Vec<(KindRef, &'a str, Object)>,
    pub blockers: Vec<String>,
    /// Grants of others that go with it.
    pub casualties: Vec<String>,
}

impl<'a> Removal<'a> {
    fn new(address: Address, (kind, region): (KindRef, &'a str), object: &'a Object, entry: Option<&'a Entry>) -> Self {
        Self {
            address,
            kind,
            region,
            object,
            entry,
            leftovers: Vec::new(),
            blockers: Vec::new(),
            casualties: Vec::new(),
        }
    }

    pub fn handle(&self) -> Handle<'a> {
        (self.kind, self.region, &self.object.id)
    }
}

#[derive(Default)]
pub struct Removals<'a> {
    pub list: Vec<Removal<'a>>,
    pub positions: HashMap<Handle<'a>, usize>,
    /// Entries whose objects stay in the cloud.
    pub released: Vec<(&'a Entry, &'a Object)>,
    /// Entries with no object of their own any more.
    pub forgotten: Vec<&'a Entry>,
    /// Strangers that stay, with their parent.
    pub drift: Vec<(&'a Address, KindRef, &'a Object)>,
}

impl<'a> Removals<'a> {
    fn add(&mut self, removal: Removal<'a>) {
        self.positions.insert(removal.handle(), self.list.len());
        self.list.push(removal);
    }

    pub fn contains(&self, handle: &Handle<'a>) -> bool {
        self.positions.contains_key(handle)
    }
}

pub fn all<'a>(view: &View<'a>, decisions: &Decisions<'a>) -> Removals<'a> {
    let mut removals = Removals::default();
    for decision in decisions.managed() {
        if let Fate::Replace(object, _) = decision.fate {
            let region = decision.entry.map_or(decision.region, |entry| &entry.region);
            removals.add(Removal::new(
                decision.resource.address.clone(),
                (decision.resource.kind, region),
                object,
                decision.entry,
            ));
        }
    }
    add_departures(view, decisions, &mut removals);
    for decision in decisions.iter() {
        for kind in kinds::all() {
            for collection in
                kind.collections.iter().filter(|each| kind.target_of(each.field) == Some(decision.resource.kind))
            {
                view.attempt(add_strangers(view, decisions, decision, (kind, collection), &mut removals));
            }
        }
    }
    for decision in decisions.iter() {
        if let Fate::Uses(object) = decision.fate
            && let Some(&position) =
                removals.positions.get(&(decision.resource.kind, decision.region, object.id.as_str()))
        {
            let message = format!("this is `{}`, which this plan deletes", removals.list[position].address);
            view.fail(
                decision.resource.error("", message).help("refer to it by its key, or keep it with `existing: true`"),
            );
        }
    }
    removals
}

/// Ledger entries that no declaration has taken up.
fn add_departures<'a>(view: &View<'a>, decisions: &Decisions<'a>, removals: &mut Removals<'a>) {
    let departed = view.ledger.entries.values().filter(|entry| !decisions.claimed.contains(&entry.address));
    // Settings last: they follow their parent.
    let (settings, others): (Vec<_>, Vec<_>) = departed.partition(|entry| entry.kind.nature == Nature::Setting);
    let mut released_ids = BTreeSet::new();
    for entry in others.into_iter().chain(settings) {
        if !view.cloud.offers(entry.kind, &entry.region) {
            view.fail(Diagnostic::new(
                None,
                format!(
                    "`{}` is in region {}, where the catalog no longer lists its service",
                    entry.address, entry.region
                ),
            ));
            continue;
        }
        let Some(located) = view.attempt(view.locate(entry)) else { continue };
        let removal =
            located.map(|object| Removal::new(entry.address.clone(), (entry.kind, &entry.region), object, Some(entry)));
        let Some(removal) =
            removal.filter(|each| !decisions.taken.contains_key(&each.handle()) && !removals.contains(&each.handle()))
        else {
            removals.forgotten.push(entry);
            continue;
        };
        let now_existing = decisions.get(&entry.address).is_some_and(|decision| decision.resource.lookup.is_some());
        let stays = match entry.kind.nature {
            Nature::Grant => false,
            Nature::Setting => released_ids.contains(&removal.object.id) || entry.declared.is_empty(),
            Nature::Precious | Nature::Recreatable => entry.adopted || now_existing,
        };
        if stays {
            released_ids.insert(&removal.object.id);
            removals.released.push((entry, removal.object));
        } else {
            removals.add(removal);
        }
    }
}

/// Members of one of `parent`'s collections that are neither declared nor in the ledger.
fn add_strangers<'a>(
    view: &View<'a>,
    decisions: &Decisions<'a>,
    parent: &Decision<'a>,
    (kind, collection): (KindRef, &Collection),
    removals: &mut Removals<'a>,
) -> Result<(), Halt> {
    let resource = parent.resource;
    let exclusive = resource.controls.exclusive;
    let id = match parent.fate {
        Fate::Keep(object, _) => &object.id,
        Fate::Uses(object) if exclusive => &object.id,
        _ => return Ok(()),
    };
    let sections = kinds::sections(Some(resource.kind)).iter().filter(|(nested, _)| *nested == kind);
    let section = sections.map(|(_, placement)| placement.section).next().unwrap_or(kind.name);
    let pattern = fields([(collection.field, id.as_str())]);
    let watched = match collection.watch {
        Watch::Always => true,
        Watch::Declared => view.observed.has_answered(parent.region, &Question::Matching(kind, pattern.clone())),
        Watch::Exclusive => false,
    };
    if !(watched || exclusive) || resource.controls.ignore.contains(section) {
        return Ok(());
    }

    let purges = collection.purged_by.and_then(|option| parent.terms.get(option)?.known()) == Some(&Json::Bool(true));
    for object in view.matching(kind, parent.region, &pattern)? {
        let removal =
            Removal::new(resource.address.join(section).join(object.id.as_str()), (kind, parent.region), object, None);
        let released = || removals.released.iter().any(|(entry, each)| entry.kind == kind && each.id == object.id);
        if decisions.taken.contains_key(&removal.handle()) || removals.contains(&removal.handle()) || released() {
            continue;
        }
        match (kind.is_machinery(&object.fields), exclusive) {
            (true, _) if !purges => {}
            (false, false) => removals.drift.push((&resource.address, kind, object)),
            _ => removals.add(removal),
        }
    }
    Ok(())
}
