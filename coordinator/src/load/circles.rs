//! Naming a circle of dependencies whole.

use std::collections::{HashMap, HashSet, VecDeque};

use itertools::Itertools;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::{diagnostic::Diagnostic, model::Resource};

/// `names` in order, each needing the next and the last the first.
pub fn error(names: &[String]) -> Diagnostic {
    let round = names.iter().chain(names.first()).map(|name| format!("`{name}`")).join(" needs ");
    Diagnostic::new(None, format!("these depend on each other in a circle: {round}"))
        .help("remove one of these references, or write its value out")
}

/// The error for a strongly connected `group`, if it is a circle: the shortest way round from its first entry.
pub fn among(graph: &DiGraph<&Resource, ()>, group: &[NodeIndex]) -> Option<Diagnostic> {
    let start = *group.iter().min().filter(|start| group.len() > 1 || graph.contains_edge(**start, **start))?;
    let members: HashSet<NodeIndex> = group.iter().copied().collect();
    let (mut reached_from, mut queue) = (HashMap::new(), VecDeque::from([start]));
    while let Some(node) = queue.pop_front() {
        for next in graph.neighbors(node).filter(|next| members.contains(next)) {
            reached_from.entry(next).or_insert_with(|| {
                queue.push_back(next);
                node
            });
        }
    }
    let back = std::iter::successors(reached_from.get(&start), |node| reached_from.get(*node));
    let mut way = back.copied().take_while_inclusive(|node| *node != start).collect_vec();
    way.reverse();

    let mut error = error(&way.iter().map(|node| graph[*node].address.to_string()).collect_vec());
    let on_the_way: HashSet<NodeIndex> = way.iter().copied().collect();
    let others = members.difference(&on_the_way).sorted().map(|node| format!("`{}`", graph[*node].address)).join(", ");
    if !others.is_empty() {
        error.message += &format!("; further circles join them to {others}");
    }
    let second = &graph[*way.get(1).unwrap_or(&start)].address;
    let first = graph[start];
    let refers = first.fields.iter().find(|(_, term)| term.attributes().iter().any(|(address, _)| *address == second));
    Some(Diagnostic { span: first.error(refers.map_or("", |(name, _)| name), "").span, ..error })
}
