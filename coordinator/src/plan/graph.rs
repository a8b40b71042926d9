//! Steps, and the order between them.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use petgraph::{
    Direction::Incoming,
    algo::{has_path_connecting, toposort},
    graph::{DiGraph, NodeIndex},
    visit::{Dfs, Reversed},
};
use stackfleet_schemas::{Address, Fields, Json, KindRef, Object, field::OnDelete, kind::Nature, types::Type};

use super::{
    Refusal, Selection, Step, Turn, Work,
    decide::{Decision, Decisions, Fate},
    records::{self, Needs},
    removal::{Removal, Removals},
    view::{Handle, View},
};
use crate::{
    diagnostic::Diagnostic,
    ledger::Tie,
    model::{Term, Terms},
};

/// Which addresses take part: the targets, and whatever their steps need.
pub fn select<'a>(
    view: &View<'a>,
    decisions: &Decisions<'a>,
    removals: &Removals<'a>,
    needs: &Needs<'a>,
) -> impl Fn(&Address) -> bool + use<'a> {
    let selection = &view.options.selection;
    let mut needed: HashSet<Address> = HashSet::new();
    if let Selection::Under(targets) = selection {
        let known = || decisions.iter().map(|decision| &decision.resource.address).chain(view.ledger.entries.keys());
        for target in targets.iter().filter(|target| !known().any(|address| target.contains(address))) {
            view.fail(Diagnostic::new(None, format!("--target {target} matches nothing in the config or the ledger")));
        }
    }
    if !matches!(selection, Selection::All) {
        // Without merging children into their parent's delete, which would widen a target.
        let graph = Builder::build(view, decisions, removals, needs, &|_| true, false).graph;
        let steps_of = graph
            .node_indices()
            .flat_map(|node| graph[node].owners.iter().map(move |owner| (owner, node)))
            .into_group_map();
        let mut queue = steps_of.keys().copied().filter(|owner| selection.includes(owner)).collect_vec();
        while let Some(owner) = queue.pop() {
            if needed.insert(owner.clone()) {
                let earlier = steps_of[owner].iter().flat_map(|node| graph.neighbors_directed(*node, Incoming));
                queue.extend(earlier.flat_map(|node| &graph[node].owners));
            }
        }
    }
    move |address| selection.includes(address) || needed.contains(address)
}

pub fn steps<'a>(
    view: &View<'a>,
    decisions: &Decisions<'a>,
    removals: &Removals<'a>,
    needs: &Needs<'a>,
    selected: &impl Fn(&Address) -> bool,
) -> Vec<Step> {
    let mut builder = Builder::build(view, decisions, removals, needs, selected, true);
    builder.hold_back_for_blocked();
    let mut graph = builder.graph;
    let order = toposort(&graph, None).unwrap_or_else(|cycle| {
        view.fail(Diagnostic::new(
            None,
            format!("no order of steps can change `{}`; apply it in two parts", graph[cycle.node_id()].owners[0]),
        ));
        Vec::new()
    });
    let positions: HashMap<NodeIndex, usize> =
        order.iter().enumerate().map(|(position, node)| (*node, position)).collect();
    for node in &order {
        graph[*node].after =
            graph.neighbors_directed(*node, Incoming).map(|earlier| positions[&earlier]).sorted().dedup().collect();
    }
    let mut steps = graph.into_nodes_edges().0.into_iter().map(|node| Some(node.weight)).collect_vec();
    order.iter().filter_map(|node| steps[node.index()].take()).collect()
}

struct Builder<'p, 'a> {
    view: &'p View<'a>,
    graph: DiGraph<Step, ()>,
    /// The create or update of each address.
    writes: HashMap<&'p Address, NodeIndex>,
    /// The step that deletes each object, which may be its parent's.
    deletes: HashMap<Handle<'p>, NodeIndex>,
    /// The same, by the address that the ledger knows it under.
    deletes_by_address: HashMap<&'p Address, NodeIndex>,
}

impl<'p, 'a> Builder<'p, 'a> {
    fn build(
        view: &'p View<'a>,
        decisions: &'p Decisions<'a>,
        removals: &'p Removals<'a>,
        needs: &Needs<'a>,
        selected: &impl Fn(&Address) -> bool,
        cascade: bool,
    ) -> Self {
        let mut builder = Self {
            view,
            graph: DiGraph::new(),
            writes: HashMap::new(),
            deletes: HashMap::new(),
            deletes_by_address: HashMap::new(),
        };
        let decisions = decisions.managed().filter(|decision| selected(&decision.resource.address)).collect_vec();
        let removals = removals.list.iter().filter(|removal| selected(&removal.address)).collect_vec();
        decisions.iter().for_each(|decision| builder.add_write(decision, needs));
        let sweeps = builder.add_deletes(&removals, cascade);
        builder.order_deletes(&removals);
        builder.order_writes(&decisions, needs);
        builder.order_by_scarcity(&decisions, &removals);
        decisions.iter().for_each(|decision| builder.move_off_deleted(decision));
        builder.order_sweeps(sweeps);
        builder
    }

    fn add(&mut self, owner: &Address, kind: KindRef, region: &str, work: Work) -> NodeIndex {
        let footing = &self.view.observed.footing;
        let caller = &self.view.cloud.caller;
        let turn = match &work {
            Work::Update { object, .. }
                if kind.nature != Nature::Setting
                    && (object.id == caller.user || Some(&object.id) == caller.project.as_ref()) =>
            {
                Turn::Last
            }
            Work::Delete { .. } if kind.is_regional() => Turn::Any,
            Work::Delete { object, .. } if footing.vital.contains(&object.id) => Turn::Last,
            Work::Delete { object, .. }
                if kind
                    .targets(&object.fields)
                    .map(|target| target.id)
                    .chain([object.id.as_str()])
                    .any(|id| footing.revoking.contains(id)) =>
            {
                Turn::Late
            }
            _ => Turn::Any,
        };
        self.graph.add_node(Step {
            owners: vec![owner.clone()],
            kind,
            region: region.to_owned(),
            work,
            after: Vec::new(),
            turn,
            refusal: None,
        })
    }

    fn order(&mut self, first: NodeIndex, second: NodeIndex) {
        if first != second {
            self.graph.add_edge(first, second, ());
        }
    }

    /// Orders two steps unless they already have the opposite order.
    fn prefer(&mut self, first: NodeIndex, second: NodeIndex) -> bool {
        let possible = !has_path_connecting(&self.graph, second, first, None);
        if possible {
            self.order(first, second);
        }
        possible
    }

    fn add_write(&mut self, decision: &'p Decision<'a>, needs: &Needs<'a>) {
        let entry = || records::converged(self.view, decision, needs);
        let work = match &decision.fate {
            Fate::Create | Fate::Replace(..) => {
                let earlier = decision.entry.filter(|_| matches!(decision.fate, Fate::Create)).and_then(|entry| {
                    match &entry.tie {
                        Tie::Intent(intent) => Some(intent.clone()),
                        Tie::Id(_) => None,
                    }
                });
                Work::Create { terms: decision.terms.clone(), entry: entry(), earlier }
            }
            Fate::Keep(object, differences) if !differences.is_empty() => {
                let terms = differences.iter().map(|each| (each.field.name.to_owned(), each.after.clone())).collect();
                Work::Update { object: (*object).clone(), terms, entry: Some(entry()) }
            }
            _ => return,
        };
        let node = self.add(&decision.resource.address, decision.resource.kind, decision.region, work);
        self.writes.insert(&decision.resource.address, node);
    }

    /// Returns each leftover's step, with its parent's.
    fn add_deletes(&mut self, removals: &[&'p Removal<'a>], cascade: bool) -> Vec<(NodeIndex, NodeIndex)> {
        let by_handle: HashMap<Handle<'p>, &Removal<'a>> =
            removals.iter().map(|removal| (removal.handle(), *removal)).collect();
        let view = self.view;
        let parent_of = |removal: &&'p Removal<'a>| {
            let parents = removal
                .kind
                .targets(&removal.object.fields)
                .filter(|target| cascade && target.reference.on_delete == OnDelete::Cascades);
            parents.filter_map(|target| by_handle.get(&view.handle(&target, removal.region)).copied()).next()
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
            for (kind, region, object) in &removal.leftovers {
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
    fn order_deletes(&mut self, removals: &[&'p Removal<'a>]) {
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

    fn order_writes(&mut self, decisions: &[&'p Decision<'a>], needs: &Needs<'a>) {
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
    fn order_by_scarcity(&mut self, decisions: &[&'p Decision<'a>], removals: &[&'p Removal<'a>]) {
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
            let mut after = known(&decision.terms);
            let mut before = BTreeSet::new();
            if let Fate::Keep(object, _) = decision.fate {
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
    fn move_off_deleted(&mut self, decision: &'p Decision<'a>) {
        let (Fate::Keep(object, differences), Some(&update)) =
            (&decision.fate, self.writes.get(&decision.resource.address))
        else {
            return;
        };
        let kind = decision.resource.kind;
        let mut cleared = Fields::new();
        let mut waiting = Vec::new();
        for target in kind
            .targets(&object.fields)
            .filter(|target| differences.iter().any(|each| each.field.name == target.field.name))
        {
            if let Some(&delete) = self.deletes.get(&self.view.handle(&target, decision.region))
                && !self.prefer(update, delete)
            {
                let value = cleared.entry(target.field.name).or_insert_with(|| object.get(target.field.name).clone());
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
                Work::Update { object: Object::clone(object), terms, entry: None },
            );
            waiting.into_iter().for_each(|delete| self.order(letting_go, delete));
        }
    }

    /// Leftovers go only once the rest has gone, so that a parent which has to stay keeps them.
    fn order_sweeps(&mut self, sweeps: Vec<(NodeIndex, NodeIndex)>) {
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
    fn hold_back_for_blocked(&mut self) {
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
}

fn known(terms: &Terms) -> Fields {
    terms
        .iter()
        .filter(|(_, term)| !term.is_secret())
        .filter_map(|(name, term)| Some((name.clone(), term.known()?.clone())))
        .collect()
}

/// Its identity, and each value that its kind contends for.
fn scarce_values(kind: KindRef, fields: &Fields) -> BTreeSet<String> {
    let identity =
        kind.identity_of(fields).iter().filter_map(|(name, value)| Some(kind.field(name)?.comparable(value))).join(",");
    let contended = kind.contends.iter().flat_map(|path| {
        let (name, inner) = path.split_once('/').map_or((*path, None), |(name, inner)| (name, Some(inner)));
        let values = match (fields.get(name), inner) {
            (Some(Json::Array(records)), Some(inner)) => records.iter().map(|record| &record[inner]).collect(),
            (value, _) => Vec::from_iter(value),
        };
        values.into_iter().filter(|value| !value.is_null()).map(move |value| format!("{path}={value}"))
    });
    contended.chain([identity]).collect()
}

/// For a setting, a null for each value that was declared; for anything else, its options.
fn delete_options(removal: &Removal<'_>) -> Fields {
    let Some(entry) = removal.entry else { return Fields::new() };
    if removal.kind.nature != Nature::Setting {
        return entry.options.clone();
    }
    let declared = removal.kind.fields.iter().filter(|field| entry.declared.contains(field.name));
    let nulls = |field: &stackfleet_schemas::Field| match field.ty {
        Type::Map(_) => entry.declared_keys(field.name).map(|key| (key, Json::Null)).collect(),
        _ => Json::Null,
    };
    declared.map(|field| (field.name.to_owned(), nulls(field))).collect()
}
