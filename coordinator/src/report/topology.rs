//! Which routers, servers and load balancers are on which networks.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use stackfleet_schemas::Address;

use super::atlas::{Atlas, Origin};

/// A report draws this many projects, and this many nodes in a column, those that change first.
const MOST_DIAGRAMS: usize = 100;
const MOST_IN_COLUMN: usize = 12;

/// From the outside in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Column {
    External,
    Router,
    Network,
    Device,
}

/// Its numbers are positions in the atlas.
#[derive(Default)]
pub struct Topology {
    pub nodes: BTreeMap<usize, Column>,
    /// Each leads from the outside in.
    pub links: BTreeSet<(usize, usize)>,
    /// What is drawn as a piece of a node: its subnets, interfaces and floating IPs.
    parts: BTreeMap<usize, Vec<usize>>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Diagrams {
    pub shown: Vec<Diagram>,
    pub left_out: usize,
}

/// One project's nodes, and their neighbours on the way out.
#[derive(Serialize, Deserialize)]
pub struct Diagram {
    pub project: Option<String>,
    pub nodes: Vec<Node>,
    /// Positions in `nodes`.
    pub links: Vec<(usize, usize)>,
    pub left_out: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Node {
    pub column: Column,
    pub name: String,
    pub detail: String,
    /// An action, or a status other than done.
    pub state: Option<String>,
    /// It is another project's, or not the stack's.
    pub foreign: bool,
}

impl Topology {
    pub fn new(atlas: &Atlas<'_>) -> Self {
        let mut topology = Self::default();
        for (position, item) in atlas.items.iter().enumerate() {
            let referred = |kind| item.refers.iter().copied().find(|other| atlas.items[*other].kind.name == kind);
            let networks = || networks_under(atlas, position, 3).into_iter();
            let (whole, links) = match item.kind.name {
                "network" if item.origin != Origin::Implied => {
                    topology.nodes.entry(position).or_insert(Column::Network);
                    continue;
                }
                "router" => {
                    topology.nodes.insert(position, Column::Router);
                    topology.nodes.extend(referred("network").map(|gateway| (gateway, Column::External)));
                    topology.links.extend(referred("network").map(|gateway| (gateway, position)));
                    continue;
                }
                "server" | "load_balancer" => (Some((position, Column::Device)), networks().collect()),
                "router_interface" => (referred("router").map(|it| (it, Column::Router)), networks().collect()),
                "interface_attachment" => (referred("server").map(|it| (it, Column::Device)), networks().collect()),
                "floating_ip" => (referred("server").map(|it| (it, Column::Device)), Vec::new()),
                "subnet" => (referred("network").map(|it| (it, Column::Network)), Vec::new()),
                _ => continue,
            };
            let Some((whole, column)) = whole else { continue };
            topology.nodes.entry(whole).or_insert(column);
            topology.parts.entry(whole).or_default().push(position);
            for network in links {
                topology.nodes.entry(network).or_insert(Column::Network);
                topology.links.insert(if column == Column::Router { (whole, network) } else { (network, whole) });
            }
        }
        topology
    }

    fn parts_of(&self, node: usize) -> impl Iterator<Item = usize> {
        self.parts.get(&node).into_iter().flatten().copied()
    }

    /// A network's CIDRs, or else the node's kind.
    pub fn detail(&self, atlas: &Atlas<'_>, node: usize) -> String {
        let parts = || self.parts_of(node).map(|part| &atlas.items[part]);
        match parts().filter_map(|part| part.cidr.as_ref()).join(", ") {
            cidrs if !cidrs.is_empty() => cidrs,
            _ if self.nodes.get(&node) == Some(&Column::External) => "external network".to_owned(),
            _ if parts().any(|part| part.kind.name == "floating_ip") => "server, floating IP".to_owned(),
            _ => atlas.items[node].kind.to_string(),
        }
    }

    pub fn diagrams(&self, atlas: &Atlas<'_>, state_of: impl Fn(&Address) -> Option<&'static str>) -> Diagrams {
        let state = |node: usize| {
            let own = |position: usize| state_of(atlas.items[position].address);
            let parts = self.parts_of(node).filter_map(own).collect_vec();
            parts.iter().copied().find(|state| *state == "failed").or(own(node)).or(parts.first().map(|_| "update"))
        };
        let outwards = self.links.iter().map(|(outer, inner)| (*inner, *outer)).into_group_map();
        let outer = |node: &usize| outwards.get(node).into_iter().flatten().copied();
        // What is merely referred to appears beside whatever refers to it.
        let is_ours = |node: &usize| atlas.items[*node].origin == Origin::Managed || self.parts.contains_key(node);
        let projects =
            self.nodes.keys().copied().filter(is_ours).into_group_map_by(|it| atlas.project(&atlas.items[*it]));
        let left_out = projects.len().saturating_sub(MOST_DIAGRAMS);
        let projects = projects
            .into_iter()
            .sorted_by_cached_key(|(project, nodes)| (nodes.iter().all(|node| state(*node).is_none()), *project));

        let draw = |(project, own): (Option<&str>, Vec<usize>)| {
            let all: BTreeSet<usize> = own.iter().flat_map(outer).chain(own.iter().copied()).collect();
            let columns = all.iter().copied().into_group_map_by(|node| self.nodes[node]);
            let foremost = |(_, nodes): (Column, Vec<usize>)| {
                nodes.into_iter().sorted_by_cached_key(|node| state(*node).is_none()).take(MOST_IN_COLUMN)
            };
            let kept = columns.into_iter().flat_map(foremost).sorted_by_key(|it| (&atlas.items[*it].name, *it));
            let kept = kept.collect_vec();
            let at = |node: usize| kept.iter().position(|each| *each == node);
            let links = kept.iter().flat_map(|inner| outer(inner).filter_map(|outer| at(outer).zip(at(*inner))));
            let node = |node: &usize| Node {
                column: self.nodes[node],
                name: atlas.items[*node].name.clone(),
                detail: self.detail(atlas, *node),
                state: state(*node).map(str::to_owned),
                foreign: atlas.items[*node].origin != Origin::Managed || !own.contains(node),
            };
            Diagram {
                project: project.map(str::to_owned),
                nodes: kept.iter().map(node).collect(),
                links: links.collect(),
                left_out: all.len() - kept.len(),
            }
        };
        Diagrams { shown: projects.take(MOST_DIAGRAMS).map(draw).collect(), left_out }
    }
}

/// The networks that an item reaches through ports and subnets. A subnet whose network is not known stands for it.
fn networks_under(atlas: &Atlas<'_>, position: usize, depth: usize) -> Vec<usize> {
    let reached = |other: &usize| match atlas.items[*other].kind.name {
        "network" => vec![*other],
        kind @ ("port" | "subnet") if depth > 0 => match networks_under(atlas, *other, depth - 1) {
            none if none.is_empty() && kind == "subnet" => vec![*other],
            networks => networks,
        },
        _ => Vec::new(),
    };
    atlas.items[position].refers.iter().flat_map(reached).collect()
}
