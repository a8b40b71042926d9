//! Step three: desired, ledger and observed to a graph of steps. No I/O, and no kind is named here.
//!
//! The planner also decides what is read: where it lacks a fact it asks for it, and is run again with the answers.

mod changes;
mod decide;
mod diff;
mod graph;
mod lookup;
mod occupants;
mod records;
mod removal;
mod view;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use stackfleet_schemas::{Address, Fields, KindRef, Object, event::Action};

use self::view::View;
use crate::{
    diagnostic::Diagnostic,
    ledger::{Entry, Intent, Ledger, Record, fingerprint::FingerprintKey},
    model::{Desired, Terms},
    observed::{Cloud, Observed, Questions},
};

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub desired: &'a Desired,
    pub ledger: &'a Ledger,
    pub observed: &'a Observed,
    pub cloud: &'a Cloud,
    pub key: &'a FingerprintKey,
    pub options: &'a Options,
    /// An intent older than this, in seconds since 1970, will not take effect any more.
    pub settled_before: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Options {
    pub destroy: bool,
    /// Take unchanged declarations on trust.
    pub skip_refresh: bool,
    pub rekey: bool,
    pub selection: Selection,
}

/// The part of the work to do, along with whatever that part needs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Selection {
    #[default]
    All,
    Under(Vec<Address>),
    Exactly(BTreeSet<Address>),
}

impl Selection {
    fn includes(&self, address: &Address) -> bool {
        match self {
            Self::All => true,
            Self::Under(targets) => targets.iter().any(|target| target.contains(address)),
            Self::Exactly(addresses) => addresses.contains(address),
        }
    }
}

pub enum Draft {
    Asks(Questions),
    Invalid(Vec<Diagnostic>),
    Ready(Plan),
}

pub struct Plan {
    pub changes: BTreeMap<Address, Change>,
    pub steps: Vec<Step>,
    /// Ledger writes that need no call, by the address that they are for. They come before any step.
    pub records: BTreeMap<Address, Vec<Record>>,
    pub unchanged: usize,
    /// Members that others added to our collections, and that stay.
    pub drift: Vec<Drift>,
    pub notes: Vec<(Address, String)>,
    /// Creates of an earlier run that may still take effect.
    pub unsettled: Vec<Address>,
}

/// What happens to one address, for people to read.
pub struct Change {
    pub kind: KindRef,
    pub action: Action,
    pub id: Option<String>,
    pub fields: Vec<FieldChange>,
    pub moved_from: Option<Address>,
    /// Why it needs consent.
    pub data_loss: Option<String>,
    /// Objects that are not ours and that the delete would take or strand.
    pub blockers: Vec<String>,
    /// Of everything that it was planned from, to tell whether a saved plan still holds.
    pub digest: String,
}

pub struct FieldChange {
    pub name: &'static str,
    pub before: Option<Shown>,
    pub after: Option<Shown>,
    pub forces_replacement: bool,
}

/// A value that is safe to print.
pub struct Shown {
    pub value: stackfleet_schemas::Json,
    /// With names in place of IDs.
    pub text: String,
}

pub struct Drift {
    pub parent: Address,
    pub kind: KindRef,
    pub id: String,
    pub description: String,
}

pub struct Step {
    /// The changes that it serves. A delete stands for those of the children that go with it.
    pub owners: Vec<Address>,
    pub kind: KindRef,
    pub region: String,
    pub work: Work,
    /// Positions of the steps that must succeed first, all lower than its own.
    pub after: Vec<usize>,
    pub turn: Turn,
    pub refusal: Option<Refusal>,
}

pub enum Work {
    /// `entry` is what the ledger gets once the object has an ID.
    Create {
        terms: Terms,
        entry: Entry,
        earlier: Option<Intent>,
    },
    /// Without an `entry` it only moves the object off something that is about to go.
    Update {
        object: Object,
        terms: Terms,
        entry: Option<Entry>,
    },
    Delete {
        object: Object,
        options: Fields,
        forget: Vec<Address>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    Any,
    /// It revokes the caller's token, so it waits until nothing else can run.
    Late,
    /// It may end the caller's access, so it runs alone, after the late ones.
    Last,
}

#[derive(Clone)]
pub enum Refusal {
    Blocked(String),
    /// It would only clear the way for a delete that is blocked.
    HeldFor(Address),
}

/// Why planning one resource stopped.
enum Halt {
    /// It waits for an answer, or for a resource that failed.
    Open,
    Invalid(Diagnostic),
}

impl From<Diagnostic> for Halt {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Invalid(diagnostic)
    }
}

pub fn draft(inputs: Inputs<'_>) -> Draft {
    let view = View::new(inputs);
    let decisions = decide::all(&view);
    let mut removals = removal::all(&view, &decisions);
    // Who is in the way matters only once it is certain what goes.
    if view.is_settled() {
        occupants::inspect(&view, &decisions, &mut removals);
    }
    if view.is_settled() {
        let plan = assemble(&view, &decisions, &removals);
        if view.is_settled() {
            return Draft::Ready(plan);
        }
    }
    view.into_draft()
}

fn assemble<'a>(view: &View<'a>, decisions: &decide::Decisions<'a>, removals: &removal::Removals<'a>) -> Plan {
    let needs = records::needs(decisions);
    let selected = graph::select(view, decisions, removals, &needs);
    let changes = changes::describe(view, decisions, removals, &selected);
    Plan {
        steps: graph::steps(view, decisions, removals, &needs, &selected),
        records: records::bookkeeping(view, decisions, removals, &needs, &selected),
        unchanged: decisions
            .managed()
            .filter(|each| selected(&each.resource.address))
            .filter(|each| changes.get(&each.resource.address).is_none_or(|change| change.action == Action::Move))
            .count(),
        drift: changes::drift(view, decisions, removals),
        notes: decisions
            .managed()
            .flat_map(|each| each.notes.iter().map(|note| (each.resource.address.clone(), note.clone())))
            .collect(),
        unsettled: view.unsettled(),
        changes,
    }
}
