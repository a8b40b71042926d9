//! The steps that create and update.

use hashbrown::{HashMap, HashSet};
use std::collections::BTreeSet;

use itertools::Itertools;
use petgraph::graph::NodeIndex;
use stackfleet_schemas::{
    Address, Field, Fields, Json, KindRef, Object,
    field::{Compare, Mode, OnDelete},
    types::Type,
};

use super::Builder;
use crate::{
    ledger::Entry,
    model::{Term, Terms},
    plan::{
        Work,
        decide::{Decision, Fate},
        needs::Needs,
        records::Recorder,
        removal::Removal,
    },
};

impl<'p, 'a> Builder<'p, 'a> {
    pub(super) fn add_write(&mut self, decision: &'p Decision<'a>, recorder: &Recorder<'_, 'a>) {
        let kind = decision.resource.kind;
        let work = match decision.fate {
            Fate::Create | Fate::Replace(_) => Work::Create {
                terms: decision.terms.clone(),
                entry: recorder.converged(decision),
                repeated: matches!(decision.fate, Fate::Create) && decision.entry.and_then(Entry::intent).is_some(),
                namesakes: self.namesakes(decision),
            },
            Fate::Keep(object) if !decision.differences().is_empty() => {
                let lists = kind.fields.iter().filter(|field| {
                    field.compare == Compare::Members
                        || kind.fields.iter().any(|other| other.first_of.is_some_and(|(list, _)| list == field.name))
                });
                Work::Update {
                    object: object.clone(),
                    terms: decision
                        .differences()
                        .iter()
                        .map(|each| (each.field.name.to_owned(), each.after.clone()))
                        .collect(),
                    context: context(decision, object),
                    members: lists
                        .filter_map(|field| Some((field.name.to_owned(), decision.terms.get(field.name)?.clone())))
                        .collect(),
                    entry: Some(recorder.converged(decision)),
                }
            }
            _ => return,
        };
        let node = self.add(&decision.resource.address, kind, decision.region, work);
        self.writes.insert(&decision.resource.address, node);
    }

    /// The objects that look like the one to be made, such as the one that it replaces.
    fn namesakes(&self, decision: &Decision<'a>) -> Vec<String> {
        let (kind, known) = (decision.resource.kind, decision.known());
        let is_known = |name: &&str| known.contains_key(name) || !decision.terms.contains_key(name);
        if !kind.is_mistakable(&known) || !kind.identity.iter().all(is_known) {
            return Vec::new();
        }
        let alike = self.view.seen_matching(kind, decision.region, &kind.identity_of(&known));
        alike.into_iter().map(|object| object.id.clone()).collect()
    }

    pub(super) fn order_writes(&mut self, decisions: &[&'p Decision<'a>], needs: &Needs<'a>) {
        let writing = decisions
            .iter()
            .filter_map(|decision| Some((decision, *self.writes.get(&decision.resource.address)?)))
            .collect_vec();
        for (decision, node) in &writing {
            let awaited = decision.terms.values().flat_map(Term::attributes).map(|(address, _)| address);
            let old_half = decision.entry.and_then(|entry| self.deletes_by_address.get(&entry.address));
            let earlier =
                decision.resource.needs().chain(awaited).filter_map(|need| self.writes.get(need)).chain(old_half);
            earlier.copied().unique().collect_vec().into_iter().for_each(|earlier| self.order(earlier, *node));
        }
        for (decision, node) in &writing {
            let declared: HashSet<&Address> = decision.resource.needs().collect();
            let hidden = needs[&decision.resource.address].iter().filter(|need| !declared.contains(need));
            for earlier in hidden.filter_map(|need| self.writes.get(need).copied()).collect_vec() {
                self.prefer(earlier, *node);
            }
        }
    }

    /// Whatever frees a name or a CIDR comes before whatever takes it.
    pub(super) fn order_by_scarcity(&mut self, decisions: &[&'p Decision<'a>], removals: &[&'p Removal<'a>]) {
        let mut freed: HashMap<_, Vec<NodeIndex>> = HashMap::new();
        let mut taken = Vec::new();
        for removal in removals {
            for value in scarce_values(removal.kind, &removal.object.fields) {
                freed.entry((removal.kind, removal.region, value)).or_default().push(self.deletes[&removal.handle()]);
            }
        }
        for decision in decisions {
            let (kind, Some(&node)) = (decision.resource.kind, self.writes.get(&decision.resource.address)) else {
                continue;
            };
            let mut after = decision.known();
            let mut before = BTreeSet::new();
            if let Fate::Keep(object) = decision.fate {
                before = scarce_values(kind, &object.fields);
                after = object.fields.clone().into_iter().chain(after).collect();
            }
            let after = scarce_values(kind, &after);
            before
                .difference(&after)
                .for_each(|value| freed.entry((kind, decision.region, value.clone())).or_default().push(node));
            taken.extend(after.difference(&before).map(|value| ((kind, decision.region, value.clone()), node)));
        }
        for (value, taker) in taken {
            for freer in freed.get(&value).into_iter().flatten() {
                self.prefer(*freer, taker);
            }
        }
    }

    /// An update that stops using an object precedes that object's delete. Where it cannot, because it waits for
    /// the replacement, a step of its own lets go first.
    pub(super) fn move_off_deleted(&mut self, decision: &'p Decision<'a>) {
        let (Fate::Keep(object), Some(&update)) = (decision.fate, self.writes.get(&decision.resource.address)) else {
            return;
        };
        let kind = decision.resource.kind;
        let mut cleared = Fields::new();
        let mut waiting = Vec::new();
        for target in kind.targets(&object.fields).filter(|target| decision.difference(target.field.name).is_some()) {
            if let Some(&delete) = self.deletes.get(&self.view.handle(&target, decision.region))
                && !self.prefer(update, delete)
                && target.reference.on_delete != OnDelete::Outlives
            {
                let value = cleared.set_default(target.field.name.into(), object.get(target.field.name).clone());
                match (&target.field.ty, value) {
                    (Type::List(item) | Type::Set(item), Json::Array(items)) => {
                        items.retain(|each| item.targets(each).iter().all(|(_, id)| *id != target.id))
                    }
                    (_, value) => *value = Json::Null,
                }
                waiting.push(delete);
            }
        }
        let former_needs = decision.entry.into_iter().flat_map(|entry| &entry.needs);
        for delete in former_needs.filter_map(|need| self.deletes_by_address.get(need).copied()).collect_vec() {
            if !self.prefer(update, delete) && !cleared.is_empty() {
                waiting.push(delete);
            }
        }
        if !cleared.is_empty() {
            let terms = cleared.into_iter().map(|(name, value)| (name, Term::Known(value))).collect();
            let letting_go = self.add(
                &decision.resource.address,
                kind,
                decision.region,
                Work::Update {
                    object: object.clone(),
                    terms,
                    context: Terms::new(),
                    members: Terms::new(),
                    entry: None,
                },
            );
            waiting.into_iter().for_each(|delete| self.order(letting_go, delete));
        }
    }
}

/// Unchanged fields that an update must carry all the same.
fn context(decision: &Decision<'_>, object: &Object) -> Terms {
    let kind = decision.resource.kind;
    let resuming = decision.difference("status").is_some();
    let goes_along = |field: &&Field| {
        (field.mode == Mode::Option && !field.separate)
            || (resuming && field.is_content())
            || kind.resends.contains(&field.name)
            || decision.differences().iter().any(|each| each.field.travels_with(field))
    };
    let value = |field: &Field| match object.fields.get(field.name) {
        // With what others added, which is to stay.
        Some(found) if field.compare == Compare::Members => Some(Term::Known(found.clone())),
        _ => decision.terms.get(field.name).cloned(),
    };
    let declared = kind.fields.iter().filter(|field| decision.resource.fields.contains_key(field.name));
    declared.filter(goes_along).filter_map(|field| Some((field.name.to_owned(), value(field)?))).collect()
}

/// Its identity, and each value that its kind contends for.
fn scarce_values(kind: KindRef, fields: &Fields) -> BTreeSet<String> {
    let identity =
        kind.identity_of(fields).iter().filter_map(|(name, value)| Some(kind.field(name)?.comparable(value))).join(",");
    let contended = kind.contends.iter().flat_map(|path| {
        let (name, inner) = path.split_once('/').map_or((*path, None), |(name, inner)| (name, Some(inner)));
        let values = match (fields.get(name), inner) {
            (Some(Json::Array(records)), Some(inner)) => records.iter().map(|record| &record[inner]).collect(),
            (Some(Json::Array(values)), None) => values.iter().collect(),
            (value, _) => Vec::from_iter(value),
        };
        values.into_iter().filter(|value| !value.is_null()).map(move |value| format!("{path}={value}"))
    });
    contended.chain([identity]).filter(|value| !value.is_empty()).collect()
}
