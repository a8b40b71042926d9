//! The steps that take things away.

use hashbrown::{HashMap, HashSet};

use itertools::Itertools;
use petgraph::{
    Direction::Incoming,
    graph::NodeIndex,
    visit::{Dfs, Reversed},
};
use stackfleet_schemas::{
    Fields, Json,
    field::{Mode, OnDelete},
    fields,
    kind::Nature,
    types::Type,
};

use super::Builder;
use crate::plan::{
    Refusal, Step, Work,
    removal::{Removal, Retirement},
    view::Handle,
};

impl<'p, 'a> Builder<'p, 'a> {
    /// Returns each leftover's step, with its parent's.
    pub(super) fn add_deletes(&mut self, removals: &[&'p Removal<'a>], cascade: bool) -> Vec<(NodeIndex, NodeIndex)> {
        let by_handle: HashMap<Handle<'p>, &Removal<'a>> =
            removals.iter().map(|removal| (removal.handle(), *removal)).collect();
        let view = self.view;
        let parent_of = |removal: &&'p Removal<'a>| {
            let parents = removal
                .kind
                .targets(&removal.object.fields)
                .filter(|target| cascade && target.reference.on_delete == OnDelete::Cascades);
            let parent =
                parents.filter_map(|target| by_handle.get(&view.handle(&target, removal.region)).copied()).next()?;
            // What it uses must go after it. If that must also go before the parent, it needs a step of its own.
            let is_between = |used: &Removal<'a>| {
                used.kind.targets(&used.object.fields).any(|it| {
                    it.reference.on_delete != OnDelete::Cascades && it.kind == parent.kind && it.id == parent.object.id
                })
            };
            let mut used = removal
                .kind
                .targets(&removal.object.fields)
                .filter_map(|target| by_handle.get(&view.handle(&target, removal.region)).copied());
            (!used.any(|each| each.handle() != parent.handle() && is_between(each))).then_some(parent)
        };
        let mut sweeps = Vec::new();
        // Those with leftovers first: a declared setting goes with the sweep that wipes it.
        for removal in removals.iter().sorted_by_key(|removal| removal.leftovers.is_empty()) {
            let root = std::iter::successors(Some(*removal), parent_of).take(removals.len()).last().unwrap_or(removal);
            let node = self.deletes.get(&root.handle()).copied().unwrap_or_else(|| {
                self.add(
                    &root.address,
                    root.kind,
                    root.region,
                    Work::Delete { object: root.object.clone(), options: delete_options(root), forget: Vec::new() },
                )
            });
            self.deletes.extend([(root.handle(), node), (removal.handle(), node)]);
            self.deletes_by_address.extend(removal.entry.map(|entry| (&entry.address, node)));

            let step = &mut self.graph[node];
            if step.owners[0] != removal.address {
                step.owners.push(removal.address.clone());
            }
            if let Work::Delete { forget, .. } = &mut step.work {
                forget.extend(removal.entry.map(|_| removal.address.clone()));
            }
            if !removal.blockers.is_empty() && step.refusal.is_none() {
                step.refusal = Some(Refusal::Blocked(format!(
                    "it is still used by objects that are not this stack's to delete: {}",
                    removal.blockers.join("; ")
                )));
            }
            for (kind, region, object) in removal.leftovers.iter().filter(|_| cascade) {
                let sweep = self.add(
                    &removal.address,
                    kind,
                    region,
                    Work::Delete { object: object.clone(), options: Fields::new(), forget: Vec::new() },
                );
                self.deletes.insert((kind, region, &object.id), sweep);
                self.order(sweep, node);
                sweeps.push((sweep, node));
            }
        }
        sweeps
    }

    /// An object goes before what it refers to, and before what the ledger says it needs.
    pub(super) fn order_deletes(&mut self, removals: &[&'p Removal<'a>]) {
        let is_carried = |builder: &Self, removal: &Removal<'a>| {
            builder.graph[builder.deletes[&removal.handle()]].owners[0] != removal.address
        };
        for removal in removals {
            let carried = is_carried(self, removal);
            for target in removal
                .kind
                .targets(&removal.object.fields)
                .filter(|target| !(carried && target.reference.on_delete == OnDelete::Cascades))
            {
                if let Some(&referred) = self.deletes.get(&self.view.handle(&target, removal.region)) {
                    self.prefer(self.deletes[&removal.handle()], referred);
                }
            }
        }
        for removal in removals {
            let needs = removal.entry.filter(|_| !is_carried(self, removal)).into_iter().flat_map(|entry| &entry.needs);
            for needed in needs.filter_map(|need| self.deletes_by_address.get(need).copied()).collect_vec() {
                self.prefer(self.deletes[&removal.handle()], needed);
            }
        }
    }

    /// A reference that is short for another leaves no trace on the object, so its delete is told which such targets go
    /// next. An agent then need not preserve them.
    pub(super) fn name_what_follows(&mut self, removals: &[&'p Removal<'a>]) {
        for removal in removals {
            for field in removal.kind.fields.iter().filter(|field| matches!(field.mode, Mode::ShortFor(_))) {
                let needs = removal.entry.into_iter().flat_map(|entry| &entry.needs);
                let steps = needs.filter_map(|need| Some(&self.graph[*self.deletes_by_address.get(need)?]));
                let ids = steps.filter_map(|step| match &step.work {
                    Work::Delete { object, .. } if removal.kind.target_of(field.name) == Some(step.kind) => {
                        Some(object.id.clone())
                    }
                    _ => None,
                });
                let ids = ids.collect_vec();
                if let Work::Delete { options, .. } = &mut self.graph[self.deletes[&removal.handle()]].work
                    && !ids.is_empty()
                {
                    options.insert(field.name.into(), ids.into());
                }
            }
        }
    }

    /// Leftovers go only once the rest has gone, so that a parent which has to stay keeps them.
    pub(super) fn order_sweeps(&mut self, sweeps: Vec<(NodeIndex, NodeIndex)>) {
        let all: HashSet<NodeIndex> = sweeps.iter().map(|(sweep, _)| *sweep).collect();
        for (sweep, parent) in sweeps {
            for earlier in self
                .graph
                .neighbors_directed(parent, Incoming)
                .filter(|node| !all.contains(node))
                .unique()
                .collect_vec()
            {
                self.prefer(earlier, sweep);
            }
        }
    }

    /// What a blocked object contains or is attached to stays with it, for the sake of whoever still uses it.
    pub(super) fn hold_back_for_blocked(&mut self) {
        let blocked = self.graph.node_indices().filter(|node| self.graph[*node].refusal.is_some()).collect_vec();
        for node in blocked {
            let owner = self.graph[node].owners[0].clone();
            let mut earlier = Dfs::new(Reversed(&self.graph), node);
            while let Some(found) = earlier.next(Reversed(&self.graph)) {
                let step = &mut self.graph[found];
                if matches!(step.work, Work::Delete { .. } | Work::Update { entry: None, .. }) {
                    step.refusal.get_or_insert_with(|| Refusal::HeldFor(owner.clone()));
                }
            }
        }
    }

    pub(super) fn add_retirement(&mut self, retirement: &Retirement<'a>) {
        let Retirement { owner, address, entry, object, .. } = retirement;
        let work = Work::Delete {
            object: (*object).clone(),
            options: fields([("retiring", retirement.is_kept())]),
            forget: vec![address.clone()],
        };
        let node = self.add(retirement.shown_as(), entry.kind, &entry.region, work);
        if let Some(&successor) = self.writes.get(owner) {
            self.order(successor, node);
        }
        let moves_off = |step: &Step| match &step.work {
            Work::Update { object: user, .. } | Work::Delete { object: user, .. } => step
                .kind
                .targets(&user.fields)
                .any(|it| it.kind == entry.kind && it.id == object.id && it.reference.on_delete != OnDelete::Outlives),
            Work::Create { .. } => false,
        };
        for user in self.graph.node_indices().filter(|each| moves_off(&self.graph[*each])).collect_vec() {
            self.prefer(user, node);
        }
    }
}

/// For a setting, a null for each value that was declared; for anything else, its options.
fn delete_options(removal: &Removal<'_>) -> Fields {
    let Some(entry) = removal.entry else { return Fields::new() };
    if removal.kind.nature != Nature::Setting {
        return entry.options.clone();
    }
    let declared = removal.kind.fields.iter().filter(|field| entry.declares(field.name));
    let nulls = |field: &stackfleet_schemas::Field| match field.ty {
        Type::Map(_) => entry.declared_keys(field.name).map(|key| (key, Json::Null)).collect(),
        _ => Json::Null,
    };
    declared.map(|field| (field.name.to_owned(), nulls(field))).collect()
}
