//! `graph`: a config's dependencies or its networks, for Graphviz or Mermaid.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use stackfleet_schemas::Address;

use super::{
    atlas::{Atlas, Item, Origin},
    printable,
    topology::Topology,
};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum GraphFormat {
    Dot,
    Mermaid,
}

/// Its numbers are positions in the atlas.
pub struct Graph<'a> {
    atlas: &'a Atlas<'a>,
    /// Two lines for each node.
    labels: BTreeMap<usize, [String; 2]>,
    /// Each leads from what comes first.
    edges: BTreeSet<(usize, usize)>,
}

impl<'a> Graph<'a> {
    /// An edge is left out where two others lead the same way.
    pub fn of_dependencies(atlas: &'a Atlas<'a>) -> Self {
        let label = |item: &Item<'_>| match item.origin {
            Origin::Implied => [item.name.clone(), format!("existing {}", item.kind)],
            Origin::Existing => [item.address.to_string(), format!("existing {}", item.kind)],
            Origin::Managed => [item.address.to_string(), item.kind.to_string()],
        };
        let mut edges = BTreeSet::new();
        // Where a name is looked for is not something that the object found depends on.
        let needs = |item: &'a Item<'a>| item.needs.iter().filter(|_| item.origin != Origin::Implied);
        for (position, item) in atlas.items.iter().enumerate() {
            let indirect: BTreeSet<_> = needs(item).flat_map(|need| needs(&atlas.items[*need])).collect();
            edges.extend(needs(item).filter(|need| !indirect.contains(need)).map(|need| (*need, position)));
        }
        Self { atlas, labels: atlas.items.iter().map(label).enumerate().collect(), edges }
    }

    pub fn of_networks(atlas: &'a Atlas<'a>) -> Self {
        let topology = Topology::new(atlas);
        let label = |node: &usize| (*node, [atlas.items[*node].name.clone(), topology.detail(atlas, *node)]);
        Self { atlas, labels: topology.nodes.keys().map(label).collect(), edges: topology.links }
    }

    /// Keeps what lies under `targets`, and all that leads to it.
    pub fn narrow(&mut self, targets: &[Address]) -> anyhow::Result<()> {
        let mut queue = Vec::new();
        for target in targets {
            let under =
                self.labels.keys().filter(|node| target.contains(self.atlas.items[**node].address)).collect_vec();
            anyhow::ensure!(!under.is_empty(), "--target {target} matches nothing in this graph");
            queue.extend(under);
        }
        let earlier = self.edges.iter().map(|(from, to)| (*to, *from)).into_group_map();
        let mut kept = BTreeSet::new();
        while let Some(node) = queue.pop() {
            if kept.insert(node) {
                queue.extend(earlier.get(&node).into_iter().flatten());
            }
        }
        self.labels.retain(|node, _| kept.contains(node));
        self.edges.retain(|(_, to)| kept.contains(to));
        Ok(())
    }

    pub fn render(&self, format: GraphFormat) -> String {
        let items = &self.atlas.items;
        let mut lines = vec![format.head().to_owned()];
        let projects = self.labels.iter().into_group_map_by(|(node, _)| self.atlas.project(&items[**node]));
        for (number, (project, nodes)) in projects.into_iter().sorted().enumerate() {
            let (opening, closing) = project.map(|project| format.group(number, project)).unzip();
            let indent = if project.is_some() { "    " } else { "  " };
            lines.extend(opening);
            for (node, label) in nodes {
                lines.push(format!("{indent}{}", format.node(*node, label, items[*node].origin != Origin::Managed)));
            }
            lines.extend(closing.map(str::to_owned));
        }
        let (arrow, end) = match format {
            GraphFormat::Dot => ("->", "}\n"),
            GraphFormat::Mermaid => ("-->", ""),
        };
        lines.extend(self.edges.iter().map(|(from, to)| format!("  n{from} {arrow} n{to}")));
        lines.join("\n") + "\n" + end
    }
}

impl GraphFormat {
    fn head(self) -> &'static str {
        match self {
            Self::Dot => {
                "digraph {\n  graph [rankdir=LR, fontname=sans, color=gray]\n  node [shape=box, style=rounded, fontname=sans]"
            }
            Self::Mermaid => "flowchart LR\n  classDef existing stroke-dasharray: 4 3",
        }
    }

    fn group(self, number: usize, project: &str) -> (String, &'static str) {
        let label = self.escape(project);
        match self {
            Self::Dot => (format!("  subgraph cluster_{number} {{\n    label=\"project {label}\""), "  }"),
            Self::Mermaid => (format!("  subgraph p{number}[\"project {label}\"]"), "  end"),
        }
    }

    fn node(self, number: usize, label: &[String; 2], existing: bool) -> String {
        let [name, detail] = label.each_ref().map(|line| self.escape(line));
        let dashed = |words| if existing { words } else { "" };
        match self {
            Self::Dot => format!("n{number} [label=\"{name}\\n{detail}\"{}]", dashed(", style=\"rounded,dashed\"")),
            Self::Mermaid => format!("n{number}(\"{name}<br>{detail}\"){}", dashed(":::existing")),
        }
    }

    fn escape(self, text: &str) -> String {
        let text = printable(text);
        match self {
            Self::Dot => text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"),
            // A label is read as HTML, Markdown and TeX.
            Self::Mermaid => {
                let is_plain = |c: char| !c.is_ascii_punctuation() || ".,-/=".contains(c);
                text.chars().map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
            }
        }
    }
}
