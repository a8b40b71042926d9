//! What a stack's resources are called, which project each is in, and what refers to what.

use std::collections::HashMap;

use itertools::Itertools;
use stackfleet_schemas::{Address, Field, KindRef, plain};

use crate::{
    ledger::{Entry, Ledger},
    model::{Desired, Resource},
    plan::{Change, Plan},
};

/// No entry nests this deep in its project. It ends the search in a ledger whose needs go round.
const DEEPEST: usize = 8;

#[derive(Default)]
pub struct Atlas<'a> {
    pub(super) items: Vec<Item<'a>>,
    positions: HashMap<&'a Address, usize>,
}

/// Its lists hold positions in the atlas.
pub(super) struct Item<'a> {
    pub address: &'a Address,
    pub kind: KindRef,
    pub name: String,
    pub cidr: Option<String>,
    pub origin: Origin,
    /// All that must come first.
    pub needs: Vec<usize>,
    /// The needs that are references.
    pub refers: Vec<usize>,
    /// The needs that it is in the same project as.
    within: Vec<usize>,
    /// Its project, where no item tells.
    named_project: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Managed,
    /// An entry that is used, and not owned.
    Existing,
    /// A reference to something outside the config. Its address means nothing to people.
    Implied,
}

impl<'a> Atlas<'a> {
    pub fn of_config(desired: &'a Desired) -> Self {
        let (mut atlas, mut shared) = (Self::default(), HashMap::new());
        for resource in &desired.resources {
            let item = atlas.declared(resource);
            let mut position = atlas.items.len();
            // Each project looks its external network up by itself, and all find the same one.
            if item.origin == Origin::Implied && resource.lookup.as_ref().is_some_and(|it| it.prefer.is_some()) {
                position = *shared.entry((item.kind, item.name.clone())).or_insert(position);
            }
            atlas.positions.insert(&resource.address, position);
            if position == atlas.items.len() {
                atlas.items.push(item);
            }
        }
        atlas
    }

    /// The config, and what the plan removes because the config no longer has it.
    pub fn of_plan(desired: &'a Desired, ledger: &'a Ledger, plan: &'a Plan) -> Self {
        let mut atlas = Self::of_config(desired);
        let undeclared = plan.changes.iter().filter(|(address, _)| !atlas.positions.contains_key(address));
        let gone =
            undeclared.filter_map(|(address, change)| Some((ledger.entries.get(address)?, change))).collect_vec();
        atlas.positions.extend(gone.iter().map(|(entry, _)| &entry.address).zip(atlas.items.len()..));
        for (entry, change) in gone {
            atlas.items.push(atlas.removed(entry, change, ledger));
        }
        atlas
    }

    fn declared(&self, resource: &'a Resource) -> Item<'a> {
        let kind = resource.kind;
        let text = |name: &str| resource.fields.get(name).filter(|term| !term.is_secret())?.known().map(plain);
        let targets = |wanted: &dyn Fn(&Field) -> bool| {
            let terms = kind.fields.iter().filter(|it| wanted(it)).filter_map(|it| resource.fields.get(it.name));
            self.find(terms.flat_map(|term| term.attributes()).map(|(address, _)| address))
        };
        let origin = match &resource.lookup {
            None => Origin::Managed,
            Some(lookup) if lookup.declared => Origin::Existing,
            Some(_) => Origin::Implied,
        };
        let unnamed = || if origin == Origin::Implied { format!("a {kind}") } else { key(&resource.address) };
        Item {
            address: &resource.address,
            kind,
            name: text("name").unwrap_or_else(unnamed),
            cidr: text("cidr"),
            origin,
            needs: self.find(resource.needs()),
            refers: targets(&|field| !field.ty.references().is_empty()),
            within: targets(&|field| field.name == "project" || parents(kind).any(|(_, name)| name == field.name)),
            named_project: text("project"),
        }
    }

    fn removed(&self, entry: &'a Entry, change: &Change, ledger: &Ledger) -> Item<'a> {
        let text = |name: &str| {
            let shown = change.fields.iter().find(|field| field.name == name)?.before.as_ref()?;
            serde_json::from_str::<String>(&shown.text).ok()
        };
        let holds = |other: &Entry| {
            entry.kind.target_of("project") == Some(other.kind)
                || parents(entry.kind).any(|(parent, _)| parent == other.kind.name)
        };
        let needs = self.find(entry.needs.iter());
        Item {
            address: &entry.address,
            kind: entry.kind,
            name: text("name").unwrap_or_else(|| key(&entry.address)),
            cidr: text("cidr"),
            origin: Origin::Managed,
            refers: needs.clone(),
            needs,
            within: self.find(entry.needs.iter().filter(|need| ledger.entries.get(need).is_some_and(holds))),
            named_project: text("project"),
        }
    }

    fn find<'b>(&self, addresses: impl Iterator<Item = &'b Address>) -> Vec<usize> {
        addresses.filter_map(|address| self.positions.get(address).copied()).unique().collect()
    }

    /// What is neither declared nor in the ledger, such as a stranger's rule, is in the project of what it lies under.
    pub(super) fn project_at(&self, address: &Address) -> Option<&str> {
        let parts = address.parts();
        let prefix = |length: usize| self.positions.get(&parts[..length].iter().cloned().collect::<Address>());
        let position = self.positions.get(address).or_else(|| (1..parts.len()).rev().find_map(prefix))?;
        self.project(&self.items[*position])
    }

    pub(super) fn project<'s>(&'s self, item: &'s Item<'a>) -> Option<&'s str> {
        self.project_within(item, DEEPEST)
    }

    fn project_within<'s>(&'s self, item: &'s Item<'a>, depth: usize) -> Option<&'s str> {
        if item.kind.name == "project" {
            return Some(&item.name);
        }
        let depth = depth.checked_sub(1)?;
        let inherited = item.within.iter().find_map(|other| self.project_within(&self.items[*other], depth));
        inherited.or(item.named_project.as_deref())
    }
}

/// The kinds that it nests in, each with its field that refers there.
fn parents(kind: KindRef) -> impl Iterator<Item = (&'static str, &'static str)> {
    kind.placements.iter().filter_map(|placement| placement.parent)
}

fn key(address: &Address) -> String {
    address.parts().last().map(ToString::to_string).unwrap_or_default()
}
