//! For each declaration: which object it is, and whether that must be created, changed or replaced.

mod context;
mod decision;
mod fate;
mod trust;

use hashbrown::{HashMap, HashSet};

use itertools::Itertools;
use stackfleet_schemas::Address;

pub use self::{
    context::callers,
    decision::{Decision, Fate},
};
use super::{
    diff::Comparison,
    view::{Handle, View},
};
use crate::{
    ledger::Entry,
    model::{Resource, Term, Terms},
};

pub struct Decisions<'a> {
    /// In dependency order.
    list: Vec<Decision<'a>>,
    positions: HashMap<&'a Address, usize>,
    /// The address that each object has.
    pub taken: HashMap<Handle<'a>, &'a Address>,
    /// The ledger's entry for each object.
    owners: HashMap<Handle<'a>, &'a Entry>,
    /// Ledger addresses that some declaration has taken up.
    pub claimed: HashSet<&'a Address>,
    attempted: Vec<bool>,
}

pub fn all<'a>(view: &View<'a>) -> Decisions<'a> {
    let resources = if view.options.destroy { &[][..] } else { &view.desired.resources };
    let start = |resource: &'a Resource| Decision {
        resource,
        region: view.cloud.region_of(resource.kind, resource.controls.region.as_deref()),
        terms: Terms::new(),
        entry: None,
        fate: Fate::Undecided,
        comparison: Comparison::default(),
    };
    let mut decisions = Decisions {
        list: resources.iter().map(start).collect(),
        positions: resources.iter().enumerate().map(|(position, resource)| (&resource.address, position)).collect(),
        taken: HashMap::with_capacity(view.ledger.entries.len()),
        owners: HashMap::with_capacity(view.ledger.entries.len()),
        claimed: HashSet::with_capacity(view.ledger.entries.len()),
        attempted: vec![false; resources.len()],
    };
    decisions.claim_entries(view);
    // A lookup is made only when something that is being looked at needs it.
    for (position, resource) in resources.iter().enumerate() {
        let is_wanted = !view.options.as_is || view.options.selection.includes(&resource.address);
        if is_wanted
            && resource
                .lookup
                .as_ref()
                .is_none_or(|lookup| lookup.declared && view.options.refreshes(&resource.address))
        {
            decisions.decide(view, position);
        }
    }
    decisions.decide_endangered(view);
    view.desired.outputs.values().for_each(|output| decisions.decide_needs(view, output));
    decisions
}

impl<'a> Decisions<'a> {
    pub fn iter(&self) -> impl Iterator<Item = &Decision<'a>> {
        self.list.iter()
    }

    pub fn managed(&self) -> impl Iterator<Item = &Decision<'a>> {
        self.iter().filter(|decision| decision.resource.lookup.is_none())
    }

    pub fn get(&self, address: &Address) -> Option<&Decision<'a>> {
        self.list.get(*self.positions.get(address)?)
    }

    /// Gives each declaration its own entry, or failing that the one that it says it moved from.
    fn claim_entries(&mut self, view: &View<'a>) {
        let entries: HashMap<&Address, &Entry> = view.ledger.entries.iter().collect();
        for moving in [true, false] {
            for decision in self.list.iter_mut().filter(|each| each.resource.lookup.is_none() && each.entry.is_none()) {
                let Resource { address, controls, kind, .. } = decision.resource;
                let source = if moving {
                    let mut former = controls.moved_from.iter().chain(&controls.formerly);
                    former.find(|former| entries.contains_key(former)).filter(|_| !entries.contains_key(address))
                } else {
                    Some(address)
                };
                let entry = source.and_then(|source| entries.get(source).copied()).filter(|entry| entry.kind == *kind);
                decision.entry = entry.filter(|entry| self.claimed.insert(&entry.address));
            }
        }
        // A crash in the middle of a move leaves an ID under two addresses; the claimed one wins.
        for entry in view.ledger.entries.values().sorted_by_cached_key(|entry| self.claimed.contains(&entry.address)) {
            let id = entry.id().or_else(|| Some(&view.locate(entry).ok()??.id));
            self.owners.extend(id.map(|id| ((entry.kind, entry.region.as_str(), id), entry)));
        }
    }

    fn decide_needs(&mut self, view: &View<'a>, term: &Term) {
        for (need, _) in term.attributes() {
            if let Some(&position) = self.positions.get(need) {
                self.decide(view, position);
            }
        }
    }

    fn decide(&mut self, view: &View<'a>, position: usize) {
        if std::mem::replace(&mut self.attempted[position], true) {
            return;
        }
        let fate = match self.trusted(view, &self.list[position]) {
            Some(id) => {
                self.list[position].terms = self.references(self.list[position].resource);
                Ok(Fate::Trusted(id))
            }
            None => self.fate(view, position),
        };
        self.list[position].fate = view.attempt(fate).unwrap_or(Fate::Undecided);

        let decision = &self.list[position];
        let Resource { address, kind, lookup: None, .. } = decision.resource else { return };
        self.claimed.extend(decision.entry.map(|entry| &entry.address));
        if let Some(other) = decision.id().and_then(|id| self.taken.insert((kind, decision.region, id), address)) {
            view.fail(decision.resource.error("", format!("`{address}` and `{other}` are the same {kind}")));
        }
    }
}
