//! Steps, and the order between them.

mod deletes;
mod writes;

use hashbrown::{HashMap, HashSet};

use itertools::Itertools;
use petgraph::{
    Direction::Incoming,
    algo::toposort,
    graph::{DiGraph, NodeIndex},
};
use stackfleet_schemas::{Address, KindRef, kind::Nature};

use super::{
    Selection, Step, Turn, Work,
    records::Recorder,
    removal::Removals,
    view::{Handle, View},
};
use crate::diagnostic::Diagnostic;

/// Which addresses take part: the targets, and whatever their steps need.
pub fn select<'a>(recorder: &Recorder<'_, 'a>, removals: &Removals<'a>) -> impl Fn(&Address) -> bool + use<'a> {
    let Recorder { view, decisions, .. } = *recorder;
    let selection = &view.options.selection;
    let mut needed: HashSet<Address> = HashSet::new();
    if let Selection::Under(targets) = selection {
        let known = || decisions.iter().map(|decision| &decision.resource.address).chain(view.ledger.entries.keys());
        for target in targets.iter().filter(|target| !known().any(|address| target.contains(address))) {
            view.fail(Diagnostic::new(None, format!("--target {target} matches nothing in the config or the ledger")));
        }
    }
    if !matches!(selection, Selection::All) {
        // Without merging children and leftovers into their parent's delete, which would widen a target.
        let graph = Builder::build(recorder, removals, &|_| true, false).graph;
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
    recorder: &Recorder<'_, 'a>,
    removals: &Removals<'a>,
    selected: &impl Fn(&Address) -> bool,
) -> Vec<Step> {
    let mut builder = Builder::build(recorder, removals, selected, true);
    builder.hold_back_for_blocked();
    let mut graph = builder.graph;
    let order = match toposort(&graph, None) {
        Ok(order) => order,
        Err(cycle) => {
            let message =
                format!("no order of steps can change `{}`; apply it in two parts", graph[cycle.node_id()].owners[0]);
            recorder.view.fail(Diagnostic::new(None, message));
            return Vec::new();
        }
    };
    let mut positions = vec![0; order.len()];
    order.iter().enumerate().for_each(|(position, node)| positions[node.index()] = position);
    for node in order {
        graph[node].after = graph
            .neighbors_directed(node, Incoming)
            .map(|earlier| positions[earlier.index()])
            .sorted()
            .dedup()
            .collect();
    }
    // In place: the steps are a large part of a run's memory.
    let mut steps = graph.into_nodes_edges().0.into_iter().map(|node| node.weight).collect_vec();
    for at in 0..steps.len() {
        while let target = positions[at]
            && target != at
        {
            steps.swap(at, target);
            positions.swap(at, target);
        }
    }
    steps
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
        recorder: &Recorder<'p, 'a>,
        removals: &'p Removals<'a>,
        selected: &impl Fn(&Address) -> bool,
        cascade: bool,
    ) -> Self {
        let Recorder { view, decisions, needs } = *recorder;
        let retiring = removals.retiring.iter().filter(|each| selected(&each.owner));
        let mut builder = Self {
            view,
            graph: DiGraph::new(),
            writes: HashMap::new(),
            deletes: HashMap::new(),
            deletes_by_address: HashMap::new(),
        };
        let decisions = decisions.managed().filter(|decision| selected(&decision.resource.address)).collect_vec();
        let removals = removals.list.iter().filter(|removal| selected(&removal.address)).collect_vec();
        builder.graph.reserve_exact_nodes(decisions.len() + removals.len());
        decisions.iter().for_each(|decision| builder.add_write(decision, recorder));
        let sweeps = builder.add_deletes(&removals, cascade);
        builder.order_deletes(&removals);
        builder.name_what_follows(&removals);
        builder.order_writes(&decisions, needs);
        // Creates alone free nothing.
        if builder.graph.node_weights().any(|step| !matches!(step.work, Work::Create { .. })) {
            builder.order_by_scarcity(&decisions, &removals);
        }
        decisions.iter().for_each(|decision| builder.move_off_deleted(decision));
        builder.order_sweeps(sweeps);
        retiring.for_each(|each| builder.add_retirement(each));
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
        // petgraph's own search clears a flag for every step first, and this is asked for nearly every step.
        let (mut reached, mut pending) = (HashSet::<_>::from([second]), vec![second]);
        while let Some(node) = pending.pop().filter(|_| !reached.contains(&first)) {
            pending.extend(self.graph.neighbors(node).filter(|later| reached.insert(*later)));
        }
        let possible = !reached.contains(&first);
        if possible {
            self.order(first, second);
        }
        possible
    }
}
