//! The plan as people read it, and the guards that go by it: protection and data loss.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use stackfleet_schemas::{
    Address, Field, Json, KindRef, Object,
    event::Action,
    field::{Compare, Fallback},
    json,
    kind::Nature,
    plain,
    types::Type,
};

use super::{
    Change, Drift, FieldChange, Shown,
    decide::{Decision, Decisions, Fate},
    diff::Difference,
    removal::{Removal, Removals},
    view::View,
};
use crate::{
    diagnostic::Diagnostic,
    ledger::Entry,
    model::{Term, digest},
};

/// From this many entries on, deleting most of a stack needs consent.
const LARGE_STACK: usize = 20;
const LATER: &str = "(known after apply)";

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

    let protected: HashSet<&Address> =
        view.desired.resources.iter().filter(|each| each.controls.protect).map(|each| &each.address).collect();
    let guard = |address: &Address, entry: Option<&Entry>, action: Action| {
        if protected.contains(address) || entry.is_some_and(|entry| entry.protect) {
            let span = decisions.get(address).and_then(|decision| decision.resource.span);
            let error = Diagnostic::new(span, format!("`{address}` is protected, and this plan would {action} it"));
            view.fail(error.help("to allow that, first apply the entry as it was, with `protect: false`"));
        }
    };
    for removal in removals.list.iter().filter(|removal| selected(&removal.address)) {
        let change = changes.entry(removal.address.clone()).or_insert_with(|| of_removal(view, removal));
        change.blockers.clone_from(&removal.blockers);
        change.data_loss = match (removal.kind.nature, removal.casualties.as_slice()) {
            _ if removal.entry.is_some_and(|entry| entry.stillborn)
                && removal.kind.failure(removal.object).is_some() =>
            {
                None
            }
            // An upload that never finished holds nothing.
            _ if removal.kind.retires.is_some() && removal.kind.is_pending(removal.object) => None,
            (Nature::Precious, _) => Some(format!("the config cannot bring back what this {} holds", removal.kind)),
            (_, []) => None,
            (_, casualties) => Some(format!("it takes along what others added: {}", casualties.join("; "))),
        };
        guard(&removal.address, removal.entry, change.action);
    }
    for old in removals.retiring.iter().filter(|each| selected(&each.owner)) {
        let action = if old.is_kept() { Action::Release } else { Action::Delete };
        let address = if old.entry.retiring { &old.address } else { &old.owner };
        let change =
            changes.entry(address.clone()).or_insert_with(|| Change::new(old.entry.kind, action, Some(old.object)));
        if old.is_kept() {
            let after = Some(Shown::words("is retired, not deleted"));
            change.fields.push(FieldChange { name: "the old one", before: None, after, forces_replacement: false });
        } else {
            change.data_loss = Some(format!("the old {} is deleted once the new one is there", old.entry.kind));
            guard(address, Some(old.entry), change.action);
        }
    }

    let (entries, deleted) = (
        view.ledger.entries.len(),
        changes
            .iter()
            .filter(|(address, change)| change.action == Action::Delete && view.ledger.entries.contains_key(address))
            .count(),
    );
    if entries >= LARGE_STACK && deleted * 2 > entries && !view.options.destroy {
        for change in changes.values_mut().filter(|change| change.action == Action::Delete) {
            change
                .data_loss
                .get_or_insert_with(|| format!("this plan deletes {deleted} of the stack's {entries} resources"));
        }
    }
    changes
}

impl Change {
    fn new(kind: KindRef, action: Action, object: Option<&Object>) -> Self {
        let declarable = |(name, _): &(&String, &Json)| kind.field(name).is_some_and(Field::is_declarable);
        let seen = object.map(|object| (&object.id, object.fields.iter().filter(declarable).collect_vec()));
        let id = object.map(|object| object.id.clone());
        Self {
            kind,
            action,
            id,
            fields: Vec::new(),
            moved_from: None,
            data_loss: None,
            blockers: Vec::new(),
            digest: digest(&(action, seen)),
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
        Fate::Undecided | Fate::Uses(_) | Fate::Trusted(_) => return None,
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
    let change = Change::new(kind, action, object);
    let inputs = decision.terms.iter().filter(|(_, term)| !term.is_secret()).collect_vec();
    let digest = digest(&(&change.digest, inputs, fields.iter().map(|field| field.name).collect_vec()));
    let erased = decision.differences().iter().find_map(|each| each.field.erases).filter(|_| action != Action::Replace);
    if erased.is_some() && (resource.controls.protect || decision.entry.is_some_and(|entry| entry.protect)) {
        view.fail(
            resource.error("", format!("`{}` is protected, and {}", resource.address, erased.unwrap_or_default())),
        );
    }
    Some(Change { fields, moved_from, digest, data_loss: erased.map(str::to_owned), ..change })
}

fn of_removal(view: &View<'_>, removal: &Removal<'_>) -> Change {
    let show = Showing { view, region: removal.region };
    let telling = |field: &&Field| {
        removal.kind.identity.contains(&field.name)
            || removal.entry.is_some_and(|entry| entry.declared.contains(field.name))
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

/// An object in a few words: its name and ID, or for a nameless one the values that identify it.
pub fn summarize(view: &View<'_>, kind: KindRef, region: &str, object: &Object) -> String {
    if kind.field("name").is_some() {
        return format!("{} ({})", object.text("name"), object.id).trim_start().to_owned();
    }
    let show = Showing { view, region };
    let given =
        kind.identity.iter().filter_map(|name| kind.field(name)).filter(|field| !object.get(field.name).is_null());
    format!(
        "{} ({})",
        given.map(|field| format!("{}={}", field.name, plain(&show.named(field, object.get(field.name))))).join(" "),
        object.id
    )
}

impl Shown {
    fn words(words: &str) -> Self {
        Self { value: words.into(), text: words.to_owned() }
    }
}

struct Showing<'p, 'a> {
    view: &'p View<'a>,
    region: &'p str,
}

impl Showing<'_, '_> {
    fn named(&self, field: &Field, value: &Json) -> Json {
        field.ty.map_targets(value, &|kind, id| Some(self.view.name(kind, self.region, id)))
    }

    fn value(&self, field: &Field, value: &Json) -> Shown {
        Shown { value: value.clone(), text: self.named(field, value).to_string() }
    }

    fn term(&self, field: &Field, term: &Term) -> Shown {
        match term {
            Term::Secret(_) => Shown::words("(secret)"),
            Term::Known(Json::Null) if field.default == Fallback::Service => {
                Shown { value: Json::Null, text: "(default)".to_owned() }
            }
            Term::Known(value) => self.value(field, value),
            Term::Attribute(..) | Term::Call(..) => {
                Shown { value: LATER.into(), text: plain(&self.outline(term, true)) }
            }
            Term::List(_) | Term::Map(_) => Shown {
                value: self.outline(term, false),
                text: self.named(field, &self.outline(term, true)).to_string(),
            },
        }
    }

    /// `term` with words for the parts that are not known yet.
    fn outline(&self, term: &Term, with_names: bool) -> Json {
        match term {
            Term::Known(value) => value.clone(),
            Term::List(items) => items.iter().map(|item| self.outline(item, with_names)).collect(),
            Term::Map(entries) => entries.iter().map(|(key, item)| (key, self.outline(item, with_names))).collect(),
            Term::Attribute(address, attribute) if with_names && attribute == "id" => {
                format!("(the new {address})").into()
            }
            _ => LATER.into(),
        }
    }

    fn difference(&self, Difference { field, after, replaces }: &Difference, object: &Object) -> FieldChange {
        let observed = object.get(field.name);
        let before = match (&field.ty, after) {
            _ if field.secret => Shown::words("(secret)"),
            _ if field.compare != Compare::Value && observed.is_null() => Shown::words("(as last applied)"),
            (Type::Map(_), Term::Known(Json::Object(changed))) => {
                self.value(field, &changed.keys().map(|key| (key, observed[key].clone())).collect())
            }
            _ => self.value(field, observed),
        };
        FieldChange {
            name: field.name,
            before: Some(before),
            after: Some(self.term(field, after)),
            forces_replacement: *replaces,
        }
    }
}
