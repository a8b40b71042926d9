//! `stackfleet graph`.

use clap::Args;
use stackfleet_schemas::Address;

use crate::{
    Exit,
    cli::ConfigArgs,
    report::{self, Atlas, Graph, GraphFormat},
};

#[derive(Args)]
pub struct GraphArgs {
    #[command(flatten)]
    config: ConfigArgs,
    /// The language to print
    #[arg(long, value_enum, default_value = "dot")]
    format: GraphFormat,
    /// Draw which routers, servers and load balancers are on which networks
    #[arg(long)]
    topology: bool,
    /// Draw only this address, what lies under it, and what those need
    #[arg(long, value_name = "ADDRESS")]
    target: Vec<Address>,
}

pub fn graph(args: &GraphArgs) -> anyhow::Result<Exit> {
    let config = super::load_nonempty(&args.config)?;
    if let Some((address, field)) = config.awaits.first() {
        report::notice(&format!("Blocks that a data source repeats, such as by `{address}.{field}`, are not drawn."));
    }
    let atlas = Atlas::of_config(&config.desired);
    let mut graph = if args.topology { Graph::of_networks(&atlas) } else { Graph::of_dependencies(&atlas) };
    if !args.target.is_empty() {
        graph.narrow(&args.target)?;
    }
    report::print(&graph.render(args.format)).map(|()| Exit::Success)
}
