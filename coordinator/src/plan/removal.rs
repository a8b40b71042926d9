//! What goes: entries that left the config, the old halves of replacements, and strangers in exclusive collections.

use hashbrown::{HashMap, HashSet};
use std::collections::BTreeSet;

use itertools::Itertools;
use stackfleet_schemas::{
    Address, Fields, Json, KindRef, Name, Object,
    field::Mode,
    fields,
    kind::{Collection, Nature, Watch},
    kinds,
    message::Question,
};

use super::{
    Halt,
    decide::{Decision, Decisions, Fate},
    view::{Handle, View},
};
use crate::{diagnostic::Diagnostic, ledger::Entry, model::Term};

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

/// A superseded object, which goes, or is set aside, once its successor is there.
pub struct Retirement<'a> {
    /// The successor's address.
    pub owner: Address,
    /// Where the ledger keeps it meanwhile.
    pub address: Address,
    pub entry: &'a Entry,
    pub object: &'a Object,
    /// The successor's options, which say what becomes of it.
    pub options: Fields,
}

impl<'a> Retirement<'a> {
    fn new(decisions: &Decisions<'a>, owner: Address, address: Address, entry: &'a Entry, object: &'a Object) -> Self {
        let is_option =
            |(name, _): &(Name, Json)| entry.kind.field(name).is_some_and(|field| field.mode == Mode::Option);
        let options = decisions.get(&owner).map(|successor| successor.known().into_iter().filter(is_option).collect());
        Self { owner, address, entry, object, options: options.unwrap_or_else(|| entry.options.clone()) }
    }

    /// It is part of its successor's change, unless an earlier run left it over.
    pub fn shown_as(&self) -> &Address {
        if self.entry.retiring { &self.address } else { &self.owner }
    }

    pub fn is_kept(&self) -> bool {
        self.entry
            .kind
            .retires
            .is_some_and(|(option, value)| self.options.get(option).is_some_and(|given| given == value))
    }
}

#[derive(Default)]
pub struct Removals<'a> {
    pub list: Vec<Removal<'a>>,
    pub positions: HashMap<Handle<'a>, usize>,
    /// Entries whose objects stay in the cloud.
    pub released: Vec<(&'a Entry, &'a Object)>,
    /// The same objects, by kind and ID.
    staying: HashSet<(KindRef, &'a str)>,
    pub retiring: Vec<Retirement<'a>>,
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
        let owner = &decision.resource.address;
        if let (Fate::Replace(object), Some(entry), true) = (decision.fate, decision.entry, decision.supersedes()) {
            removals.retiring.push(Retirement::new(
                decisions,
                owner.clone(),
                owner.join(object.id.as_str()),
                entry,
                object,
            ));
        } else if let Fate::Replace(object) = decision.fate {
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
    let collections =
        kinds::all().iter().flat_map(|kind| kind.collections.iter().map(move |collection| (kind, collection)));
    let collections = collections.into_group_map_by(|(kind, collection)| kind.target_of(collection.field));
    for decision in decisions.iter() {
        for collection in collections.get(&Some(decision.resource.kind)).into_iter().flatten() {
            view.attempt(add_strangers(view, decisions, decision, *collection, &mut removals));
        }
        view.attempt(add_overridden(view, decisions, decision, &mut removals));
    }
    for decision in decisions.iter() {
        if let Fate::Uses(object) = decision.fate
            && let Some(&position) =
                removals.positions.get(&(decision.resource.kind, decision.region, object.id.as_str()))
        {
            let message = format!("this is `{}`, which this plan deletes", removals.list[position].address);
            view.fail(
                decision
                    .resource
                    .error("", message)
                    .help("drop this reference, or keep the object: declare it, with `existing: true` to give it up"),
            );
        } else if let Some(renamed) = renamed_away(decisions, decision) {
            let error = decision.resource.error("", format!("this is `{renamed}`, which this plan renames"));
            view.fail(error.help("refer to it by its key"));
        }
    }
    removals
}

/// The entry whose object `lookup` found by a name that the next plan would not find.
fn renamed_away<'a>(decisions: &Decisions<'a>, lookup: &Decision<'a>) -> Option<&'a Address> {
    let (Fate::Uses(object), None) = (lookup.fate, &lookup.resource.lookup.as_ref()?.search) else { return None };
    let owner = *decisions.taken.get(&(lookup.resource.kind, lookup.region, object.id.as_str()))?;
    let is_by_name = lookup.terms.get("name")?.known()? != object.id.as_str();
    decisions.get(owner)?.difference("name").filter(|_| is_by_name).map(|_| owner)
}

/// Ledger entries that no declaration has taken up.
fn add_departures<'a>(view: &View<'a>, decisions: &Decisions<'a>, removals: &mut Removals<'a>) {
    let departed = view.ledger.entries.values().filter(|entry| !decisions.claimed.contains(&entry.address));
    // Settings last: they follow their parent.
    let (settings, others): (Vec<_>, Vec<_>) = departed.partition(|entry| entry.kind.nature == Nature::Setting);
    let existing: BTreeSet<&Address> =
        view.desired.resources.iter().filter(|each| each.lookup.is_some()).map(|each| &each.address).collect();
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
        if entry.retiring {
            let owner = entry
                .address
                .parts()
                .split_last()
                .map(|(_, owner)| owner.iter().cloned().collect())
                .unwrap_or_default();
            removals.retiring.push(Retirement::new(decisions, owner, entry.address.clone(), entry, removal.object));
            continue;
        }
        let stays = match entry.kind.nature {
            Nature::Grant => false,
            Nature::Setting => released_ids.contains(&removal.object.id) || entry.declared.is_empty(),
            Nature::Precious | Nature::Recreatable => entry.adopted || existing.contains(&entry.address),
        };
        if stays {
            released_ids.insert(&removal.object.id);
            removals.staying.insert((entry.kind, &removal.object.id));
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
        Fate::Keep(object) => object.id.as_str(),
        Fate::Uses(object) if exclusive => &object.id,
        // Asked along with the parent, so that the two can share a call.
        Fate::Undecided if let Some(id) = parent.entry.and_then(Entry::id) => id,
        _ => return Ok(()),
    };
    let sections = kinds::sections(Some(resource.kind)).iter().filter(|(nested, _)| *nested == kind);
    let section = sections.map(|(_, placement)| placement.section).next().unwrap_or(kind.name);
    let pattern = fields([(collection.field, id)]);
    let watched = match collection.watch {
        Watch::Always => true,
        Watch::Declared => view.observed.has_answered(parent.region, &Question::Matching(kind, pattern.clone())),
        Watch::Exclusive => false,
    };
    if !(watched || exclusive) || resource.controls.ignore.contains(section) {
        return Ok(());
    }

    let members = view.matching(kind, parent.region, &pattern)?;
    parent.id().ok_or(Halt::Open)?;
    let purges = collection.purged_by.and_then(|option| parent.terms.get(option)?.known()) == Some(&Json::Bool(true));
    for object in members {
        let handle = (kind, parent.region, object.id.as_str());
        if decisions.taken.contains_key(&handle)
            || removals.contains(&handle)
            || removals.staying.contains(&(kind, handle.2))
        {
            continue;
        }
        match (kind.is_machinery(&object.fields), exclusive) {
            (true, _) if !purges => {}
            (false, false) => removals.drift.push((&resource.address, kind, object)),
            _ => removals.add(Removal::new(
                resource.address.join(section).join(handle.2),
                (kind, parent.region),
                object,
                None,
            )),
        }
    }
    Ok(())
}

/// A grant that sets a flag on its target keeps the flag from being turned off directly. So where the config does turn
/// it off, the service's own grant to everyone, which is what the flag stood for, has to go.
fn add_overridden<'a>(
    view: &View<'a>,
    decisions: &Decisions<'a>,
    grant: &Decision<'a>,
    removals: &mut Removals<'a>,
) -> Result<(), Halt> {
    let kind = grant.resource.kind;
    for effect in kind.side_effects.iter().filter(|effect| {
        grant.terms.get(effect.when.0).and_then(Term::known).is_some_and(|value| value == effect.when.1)
    }) {
        let Some(Term::Attribute(address, _)) = grant.resource.fields.get(effect.target) else { continue };
        let Some((target, id)) = decisions.get(address).and_then(|target| Some((target, target.id()?))) else {
            continue;
        };
        let turned_off = match target.resource.fields.get(effect.flag) {
            Some(flag) => flag.known() == Some(&Json::Bool(false)),
            None => target.entry.is_some_and(|entry| entry.declares(effect.flag)),
        };
        if !turned_off {
            continue;
        }
        for object in view.matching(kind, grant.region, &fields([(effect.target, id), effect.when]))? {
            let removal =
                Removal::new(address.join(kind.name).join(object.id.as_str()), (kind, grant.region), object, None);
            if kind.is_machinery(&object.fields)
                && !decisions.taken.contains_key(&removal.handle())
                && !removals.contains(&removal.handle())
            {
                removals.add(removal);
            }
        }
    }
    Ok(())
}
