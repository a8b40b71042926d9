//! The plan as people read it.

use std::collections::BTreeMap;

use itertools::Itertools;
use stackfleet_schemas::{Address, Field, Json, KindRef, Name, Object, event::Action, json, kind::Nature, plain};

use super::{
    Change, Drift, FieldChange, Shown,
    decide::{Decision, Decisions, Fate},
    removal::{Removal, Removals},
    showing::{Showing, summarize},
    view::View,
};
use crate::model::digest;

pub fn describe<'a>(
    view: &View<'a>,
    decisions: &Decisions<'a>,
    removals: &Removals<'a>,
    selected: &impl Fn(&Address) -> bool,
) -> BTreeMap<Address, Change> {
    let mut changes = BTreeMap::new();
    for (entry, object) in removals.released.iter().filter(|(entry, _)| selected(&entry.address)) {
        changes.insert(entry.address.clone(), Change::new(entry.kind, Action::Release, Some(object)));
    }
    for decision in decisions.managed().filter(|decision| selected(&decision.resource.address)) {
        changes.extend(of_decision(view, decision).map(|change| (decision.resource.address.clone(), change)));
    }

    for removal in removals.list.iter().filter(|removal| selected(&removal.address)) {
        let change = changes.entry(removal.address.clone()).or_insert_with(|| of_removal(view, removal));
        change.blockers.clone_from(&removal.blockers);
    }
    for old in removals.retiring.iter().filter(|each| selected(&each.owner)) {
        let action = if old.is_kept() { Action::Release } else { Action::Delete };
        let change = changes
            .entry(old.shown_as().clone())
            .or_insert_with(|| Change::new(old.entry.kind, action, Some(old.object)));
        if old.is_kept() {
            let after = Some(Shown::words("is retired, not deleted"));
            change.fields.push(FieldChange { name: "the old one", before: None, after, forces_replacement: false });
        }
    }
    changes
}

impl Change {
    fn new(kind: KindRef, action: Action, object: Option<&Object>) -> Self {
        let declarable = |(name, _): &(&Name, &Json)| kind.field(name).is_some_and(Field::is_declarable);
        let seen = object.map(|object| (&object.id, object.fields.iter().filter(declarable).collect_vec()));
        let id = object.map(|object| object.id.clone());
        Self {
            kind,
            action,
            id,
            fields: Vec::new(),
            moved_from: None,
            drifted_from: None,
            data_loss: None,
            blockers: Vec::new(),
            digest: digest(&(action, seen)).into(),
        }
    }
}

fn of_decision(view: &View<'_>, decision: &Decision<'_>) -> Option<Change> {
    let resource = decision.resource;
    let kind = resource.kind;
    let moved_from = decision.entry.map(|entry| entry.address.clone()).filter(|former| *former != resource.address);
    let (action, object) = match decision.fate {
        Fate::Create => (Action::Create, None),
        Fate::Replace(object) => (Action::Replace, Some(object)),
        Fate::Keep(object) => match (decision.entry, decision.differences().is_empty()) {
            (None, unchanged) if unchanged || kind.nature != Nature::Setting => (Action::Adopt, Some(object)),
            (_, false) => (Action::Update, Some(object)),
            (_, true) => (moved_from.as_ref().map(|_| Action::Move)?, Some(object)),
        },
        Fate::Undecided | Fate::Uses(_) | Fate::Listed | Fate::Postponed | Fate::Trusted(_) => return None,
    };

    let show = Showing { view, region: decision.region };
    let mut fields = match object {
        Some(object) => {
            decision.differences().iter().map(|difference| show.difference(difference, object)).collect_vec()
        }
        None => {
            let declared =
                kind.fields.iter().filter(|field| field.is_declarable() && resource.fields.contains_key(field.name));
            let set = |field: &'static Field| FieldChange {
                name: field.name,
                before: None,
                after: decision.terms.get(field.name).map(|term| show.term(field, term)),
                forces_replacement: false,
            };
            declared.map(set).collect()
        }
    };
    if let Some(entry) = decision.entry.filter(|entry| action == Action::Replace && entry.region != decision.region) {
        fields.push(FieldChange {
            name: "region",
            before: Some(Shown::words(&entry.region)),
            after: Some(Shown::words(decision.region)),
            forces_replacement: true,
        });
    }
    fields.shrink_to_fit();
    let change = Change::new(kind, action, object);
    let inputs = decision.terms.iter().filter(|(_, term)| !term.is_secret()).collect_vec();
    let digest = digest(&(&change.digest, inputs, fields.iter().map(|field| field.name).collect_vec()));
    Some(Change { fields, moved_from, digest: digest.into(), ..change })
}

fn of_removal(view: &View<'_>, removal: &Removal<'_>) -> Change {
    let show = Showing { view, region: removal.region };
    let telling = |field: &&Field| {
        removal.kind.identity.contains(&field.name) || removal.entry.is_some_and(|entry| entry.declares(field.name))
    };
    let fields =
        removal.kind.fields.iter().filter(telling).filter(|field| !removal.object.get(field.name).is_null()).map(
            |field| FieldChange {
                name: field.name,
                before: Some(show.value(field, removal.object.get(field.name))),
                after: None,
                forces_replacement: false,
            },
        );
    Change { fields: fields.collect(), ..Change::new(removal.kind, Action::Delete, Some(removal.object)) }
}

pub fn drift(view: &View<'_>, decisions: &Decisions<'_>, removals: &Removals<'_>) -> Vec<Drift> {
    let describe = |(parent, kind, object): &(&Address, KindRef, &Object)| {
        let description = summarize(view, kind, decisions.get(parent)?.region, object);
        Some(Drift { parent: (*parent).clone(), kind, id: object.id.clone(), description })
    };
    let elements = decisions.managed().flat_map(|decision| {
        decision.comparison.strangers.iter().map(|(field, element)| Drift {
            parent: decision.resource.address.clone(),
            kind: decision.resource.kind,
            id: field.ty.element().targets(element).last().map_or_else(|| plain(element), |(_, id)| (*id).to_owned()),
            description: format!(
                "has {} in `{}`",
                Showing { view, region: decision.region }.named(field, &json!([element]))[0],
                field.name
            ),
        })
    });
    removals
        .drift
        .iter()
        .filter_map(describe)
        .chain(elements)
        .filter(|drift| view.options.selection.includes(&drift.parent))
        .collect()
}
