//! Step three: desired, ledger and observed to a graph of steps. No I/O, and no kind is named here.
//!
//! The planner also decides what is read: where it lacks a fact it asks for it, and is run again with the answers.

mod applied;
mod changes;
mod decide;
mod diff;
mod graph;
mod guards;
mod intents;
mod lookup;
mod needs;
mod occupants;
mod quota;
mod records;
mod removal;
mod resolve;
mod search;
mod showing;
mod unneeded;
mod view;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use stackfleet_schemas::{Address, Fields, KindRef, Name, Object, event::Action};

use self::{
    decide::{Decisions, Fate},
    records::Recorder,
    removal::Removals,
    view::View,
};
pub use self::{search::Postponed, unneeded::unneeded};
use crate::{
    diagnostic::Diagnostic,
    ledger::{Entry, Ledger, Record, fingerprint::FingerprintKey},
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
    /// In seconds since 1970.
    pub now: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Options {
    pub destroy: bool,
    /// Take unchanged declarations on trust.
    pub skip_refresh: bool,
    pub rekey: bool,
    /// Find the objects of the selection and of the outputs, and plan no change.
    pub as_is: bool,
    pub selection: Selection,
}

impl Options {
    /// Whether an object is read even if its declaration is unchanged.
    fn refreshes(&self, address: &Address) -> bool {
        !self.skip_refresh || (matches!(self.selection, Selection::Suspected(_)) && self.selection.includes(address))
    }
}

/// The part of the work to do, along with whatever that part needs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Selection {
    #[default]
    All,
    Under(Vec<Address>),
    Exactly(BTreeSet<Address>),
    /// As `Under`, and what lies there is read even under `skip_refresh`.
    Suspected(Vec<Address>),
}

impl Selection {
    pub fn includes(&self, address: &Address) -> bool {
        match self {
            Self::All => true,
            Self::Under(targets) | Self::Suspected(targets) => targets.iter().any(|target| target.contains(address)),
            Self::Exactly(addresses) => addresses.contains(address),
        }
    }
}

pub enum Draft {
    Asks(Questions),
    Invalid(Vec<Diagnostic>),
    Ready(Box<Plan>),
}

#[derive(Default)]
pub struct Plan {
    pub changes: BTreeMap<Address, Change>,
    pub steps: Vec<Step>,
    /// Ledger writes that need no call, by the address that they are for. They come before any step.
    pub records: BTreeMap<Address, Vec<Record>>,
    /// Entries to put back if their create is refused. Any other such entry is removed.
    pub restored: BTreeMap<Address, Entry>,
    pub unchanged: usize,
    /// Members that others added to our collections, and that stay.
    pub drift: Vec<Drift>,
    pub notes: Vec<(Address, String)>,
    pub warnings: Vec<String>,
    pub outputs: Terms,
    pub searches: BTreeMap<Address, Postponed>,
    /// Under `as_is`: the object of each entry that has one, with its kind and region.
    pub objects: Vec<(KindRef, String, Object)>,
    /// Creates of an earlier run that have not shown up. The plan holds only once they have had their time.
    pub unsettled: Vec<Address>,
    /// The ledger writes that give up on those. Whoever has waited for them makes these first, whatever its selection.
    pub abandonment: Vec<Record>,
    /// A read that lagged behind the last run would make this plan duplicate something, or leave it behind.
    pub needs_fresh_reads: bool,
}

/// What happens to one address, for people to read.
pub struct Change {
    pub kind: KindRef,
    pub action: Action,
    pub id: Option<String>,
    pub fields: Vec<FieldChange>,
    pub moved_from: Option<Address>,
    /// Set when the cloud has changed and not the config: the declaration, as last applied, that it leads back to.
    pub drifted_from: Option<Address>,
    /// Why it needs consent.
    pub data_loss: Option<String>,
    /// Objects that are not ours and that the delete would take or strand.
    pub blockers: Vec<String>,
    /// Of everything that it was planned from, to tell whether a saved plan still holds.
    pub digest: Name,
}

pub struct FieldChange {
    pub name: &'static str,
    pub before: Option<Box<Shown>>,
    pub after: Option<Box<Shown>>,
    pub forces_replacement: bool,
}

/// A value that is safe to print.
pub struct Shown {
    pub value: stackfleet_schemas::Json,
    /// With names in place of IDs.
    pub text: Name,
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
        /// An earlier run may have sent the same create.
        repeated: bool,
        /// The IDs of objects that a lost reply must not make it mistake for its own.
        namesakes: Vec<String>,
    },
    /// Without an `entry` it only moves the object off something that is about to go.
    /// `context` goes along if any of `terms` does, and `members` are the lists for the entry to remember.
    Update {
        object: Object,
        terms: Terms,
        context: Terms,
        members: Terms,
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
    let outputs = outputs(&view, &decisions);
    let plan = if view.options.as_is { Some(as_is(&decisions)) } else { with_changes(&view, &decisions) };
    match plan.filter(|_| view.is_settled()) {
        Some(plan) => Draft::Ready(Box::new(Plan { outputs, searches: search::postponed(&decisions), ..plan })),
        None => view.into_draft(),
    }
}

fn outputs<'a>(view: &View<'a>, decisions: &Decisions<'a>) -> Terms {
    let resolve = |(name, term): (&Name, _)| {
        let resolved = view.attempt(decisions.resolve_with(view, term, None))?;
        Some((
            name.clone(),
            resolved.map_err(|error| view.fail(Diagnostic::new(None, format!("output `{name}`: {error}")))).ok()?,
        ))
    };
    view.desired.outputs.iter().filter(|_| !view.options.destroy).filter_map(resolve).collect()
}

fn as_is(decisions: &Decisions<'_>) -> Plan {
    let declared =
        decisions.iter().filter(|decision| decision.resource.lookup.as_ref().is_none_or(|lookup| lookup.declared));
    let objects = declared.filter_map(|decision| match decision.fate {
        Fate::Keep(object) | Fate::Uses(object) => {
            Some((decision.resource.kind, decision.region.to_owned(), resolve::derived(decision, object)))
        }
        _ => None,
    });
    Plan { objects: objects.collect(), ..Plan::default() }
}

/// `None` while an earlier stage has questions or errors: each stage's own depend on its being certain.
fn with_changes<'a>(view: &View<'a>, decisions: &Decisions<'a>) -> Option<Plan> {
    let mut removals: Removals<'a> = removal::all(view, decisions);
    view.is_settled().then_some(())?;
    occupants::inspect(view, decisions, &mut removals);
    let needs = needs::all(view, decisions);
    let recorder = Recorder { view, decisions, needs: &needs };
    let selected = graph::select(&recorder, &removals);
    let warnings = quota::warnings(view, decisions, &removals, &selected);
    view.is_settled().then_some(())?;

    let mut changes = changes::describe(view, decisions, &removals, &selected);
    guards::apply(view, decisions, &removals, &mut changes);
    applied::mark_drift(view, decisions, &mut changes);
    let taking_part = || decisions.managed().filter(|each| selected(&each.resource.address));
    let is_unchanged = |address| changes.get(address).is_none_or(|change| change.action == Action::Move);
    Some(Plan {
        steps: graph::steps(&recorder, &removals, &selected),
        records: recorder.bookkeeping(&removals, &selected),
        unchanged: taking_part().filter(|each| is_unchanged(&each.resource.address)).count(),
        drift: changes::drift(view, decisions, &removals),
        notes: taking_part()
            .flat_map(|each| each.comparison.notes.iter().map(|note| (each.resource.address.clone(), note.clone())))
            .chain(intents::notes(&removals).filter(|(address, _)| selected(address)))
            .collect(),
        unsettled: intents::unsettled(view).map(|entry| entry.address.clone()).collect(),
        abandonment: intents::unsettled(view).flat_map(intents::abandon).collect(),
        needs_fresh_reads: !removals.list.is_empty()
            || !removals.forgotten.iter().all(|entry| entry.is_abandoned())
            || taking_part().any(|each| each.entry.is_some() && matches!(each.fate, Fate::Create)),
        warnings,
        changes,
        ..Plan::default()
    })
}
