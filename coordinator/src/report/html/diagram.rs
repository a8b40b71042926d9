//! Where each node of a project's network goes in its picture.

use itertools::Itertools;
use serde::Serialize;

use crate::report::{
    cut,
    topology::{Diagram, Node},
};

const WIDTH: usize = 190;
const HEIGHT: usize = 42;
const COLUMN: usize = WIDTH + 56;
const ROW: usize = HEIGHT + 10;
/// The characters that fit in a node.
const LONGEST_LABEL: usize = 22;

#[derive(Serialize)]
pub struct Drawing<'a> {
    project: Option<&'a str>,
    left_out: usize,
    changed: usize,
    size: (usize, usize),
    node_size: (usize, usize),
    nodes: Vec<Placed<'a>>,
    /// SVG path data.
    links: String,
}

#[derive(Serialize)]
struct Placed<'a> {
    node: &'a Node,
    name: String,
    detail: String,
    x: usize,
    y: usize,
}

impl<'a> Drawing<'a> {
    pub fn new(diagram: &'a Diagram) -> Self {
        let columns = (0..diagram.nodes.len()).into_group_map_by(|node| diagram.nodes[*node].column);
        let rows = columns.values().map(Vec::len).max().unwrap_or_default();
        let mut places = vec![(0, 0); diagram.nodes.len()];
        for (column, (_, nodes)) in columns.iter().sorted().enumerate() {
            // Each goes beside what it hangs from, so that few links cross.
            let outer = |node: usize| diagram.links.iter().filter(move |(_, inner)| *inner == node);
            let height = |node: &&usize| outer(**node).filter_map(|(it, _)| places.get(*it)).map(|(_, y)| *y).min();
            for (row, node) in nodes.iter().sorted_by_cached_key(height).enumerate() {
                places[*node] = (1 + column * COLUMN, 1 + row * ROW + (rows - nodes.len()) * ROW / 2);
            }
        }
        let curve = |(outer, inner): &(usize, usize)| {
            let ((left, from), (right, to)) = (places.get(*outer)?, places.get(*inner)?);
            let (left, from, to) = (left + WIDTH, from + HEIGHT / 2, to + HEIGHT / 2);
            Some(format!("M{left} {from}C{0} {from} {0} {to} {right} {to}", left.midpoint(*right)))
        };
        let place = |(node, (x, y)): (&'a Node, &(usize, usize))| {
            let [name, detail] = [&node.name, &node.detail].map(|text| cut(text, LONGEST_LABEL));
            Placed { node, name, detail, x: *x, y: *y }
        };
        Self {
            project: diagram.project.as_deref(),
            left_out: diagram.left_out,
            changed: diagram.nodes.iter().filter(|node| node.state.is_some()).count(),
            size: (columns.len().saturating_sub(1) * COLUMN + WIDTH + 2, rows * ROW),
            node_size: (WIDTH, HEIGHT),
            nodes: diagram.nodes.iter().zip(&places).map(place).collect(),
            links: diagram.links.iter().filter_map(curve).collect(),
        }
    }
}
