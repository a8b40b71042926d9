//! The command line.

use std::{path::PathBuf, time::Duration};

use clap::{ArgAction, Args, Parser, Subcommand};
use stackfleet_schemas::{Address, Agent};

use crate::{
    commands::{graph::GraphArgs, ledger::LedgerCommand, runs::RunsArgs, setup::FleetCommand},
    import::Filter,
    load::Variables,
    report::Document,
    settings::Flags,
};

/// Makes an OpenStack cloud match a config.
#[derive(Parser)]
#[command(name = "stackfleet", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub settings: Flags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Check a config, without reaching the cloud
    Validate(ConfigArgs),
    /// Print a config with its variables, expressions and repetitions written out
    Render(ConfigArgs),
    /// Print a config's dependencies, or its networks, as DOT or Mermaid
    Graph(GraphArgs),
    /// Show a kind's fields, which of them replace its object, and an example
    Explain {
        /// A kind, a section or a Terraform type; without one, list the kinds
        kind: Option<String>,
    },
    /// Print the JSON Schema of a YAML config, for an editor's completion and hover text
    Schema,
    /// Show what an apply would change
    Plan(PlanArgs),
    /// Make the cloud match a config, or a saved plan
    Apply(ApplyArgs),
    /// Delete everything that a stack made
    Destroy(DestroyArgs),
    /// Write a config for what exists, or take over what a config describes; the cloud is only read
    Import(ImportArgs),
    /// Print the config's outputs, from the cloud as it is now
    Output(OutputArgs),
    /// Print the stack's servers as an Ansible inventory
    Inventory(InventoryArgs),
    /// Show, export or move a stack's ledger, or drop entries from it
    #[command(subcommand)]
    Ledger(LedgerCommand),
    /// List a stack's past runs, or show one's report
    Runs(RunsArgs),
    /// Check a stack for drift, on an interval and when monitoring asks
    Watch(WatchArgs),
    /// Follow the fleet's events
    Events(EventsArgs),
    /// Serve one group of services to the fleet
    Agent {
        /// identity, network, compute, storage or baremetal
        service: Agent,
    },
    /// Set up a secured fleet
    #[command(subcommand)]
    Fleet(FleetCommand),
    /// Show each agent's version, load, queue and APIs, and name those that are not running
    Status {
        /// Print one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Make the key that the fleet's secrets are sealed to, and print its public half
    Keygen {
        /// Where to write the private half, for the agents' `seal_key_file`
        file: PathBuf,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command
    ManPages { folder: PathBuf },
}

#[derive(Args)]
pub struct ConfigArgs {
    /// A config file, or a folder of them
    #[arg(default_value = ".")]
    pub path: PathBuf,
    #[command(flatten)]
    pub variables: Variables,
}

/// What plan, apply and destroy share.
#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub config: ConfigArgs,
    /// Limit the run to this address, what lies under it, and what those need
    #[arg(long, value_name = "ADDRESS")]
    pub target: Vec<Address>,
    /// With false, read only the declarations that changed since the last apply
    #[arg(long, default_value_t = true, action = ArgAction::Set, value_name = "BOOL")]
    pub refresh: bool,
    /// Start over with this machine's fingerprint key, sending each password once more
    #[arg(long)]
    pub rekey: bool,
    /// Print one JSON document
    #[arg(long)]
    pub json: bool,
    /// Also write the result as HTML or Markdown, by the file's ending; may be repeated
    #[arg(long, value_name = "FILE")]
    pub report: Vec<Document>,
}

#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pub run: RunArgs,
    /// Plan the deletion of everything that the stack made
    #[arg(long)]
    pub destroy: bool,
    /// Save the plan, for `stackfleet apply FILE`
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Exit with 0 for no changes, 1 for an error and 2 for changes
    #[arg(long)]
    pub detailed_exitcode: bool,
}

#[derive(Args)]
pub struct ApplyArgs {
    #[command(flatten)]
    pub run: RunArgs,
    /// Do not ask first
    #[arg(long)]
    pub auto_approve: bool,
    /// Consent to the steps that lose data: all of them, or those under an address
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, require_equals = true, default_missing_value = "*")]
    pub allow_data_loss: Vec<Address>,
}

#[derive(Args)]
pub struct DestroyArgs {
    #[command(flatten)]
    pub run: RunArgs,
    /// Do not ask first
    #[arg(long)]
    pub auto_approve: bool,
}

#[derive(Args)]
#[command(mut_arg("path", |path| path.help("The folder to write to; with --declared or --tfstate, the config")))]
pub struct ImportArgs {
    #[command(flatten)]
    pub config: ConfigArgs,
    #[command(flatten)]
    pub filter: Filter,
    /// Write no config, and take over the existing objects that the config at PATH describes
    #[arg(long, group = "source", conflicts_with = "Filter")]
    pub declared: bool,
    /// With --declared, take over only what lies under this address
    #[arg(long, value_name = "ADDRESS", requires = "declared")]
    pub target: Vec<Address>,
    /// Write no config, and take over the objects in this Terraform or OpenTofu state, for the .tf files at PATH
    #[arg(long, value_name = "FILE", group = "source", conflicts_with = "Filter")]
    pub tfstate: Option<PathBuf>,
    /// Convert the variables of stackhpc/openstack-config, without reaching the cloud; a later file overrides
    #[arg(long, value_name = "FILE", group = "source", conflicts_with = "Filter")]
    pub openstack_config: Vec<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct OutputArgs {
    #[command(flatten)]
    pub config: ConfigArgs,
    /// Print this output alone, and text without quotes; a secret is shown only this way
    #[arg(long)]
    pub name: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct InventoryArgs {
    #[command(flatten)]
    pub config: ConfigArgs,
    /// Answer as a dynamic inventory does, instead of printing an inventory file
    #[arg(long)]
    pub list: bool,
    /// Print one host's variables, as a dynamic inventory does
    #[arg(long, value_name = "NAME", conflicts_with = "list")]
    pub host: Option<String>,
}

#[derive(Args)]
pub struct WatchArgs {
    #[command(flatten)]
    pub config: ConfigArgs,
    /// The time between full checks
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = interval)]
    pub interval: Duration,
    /// Also mend drift from the last apply; this never adopts, replaces, loses data or runs commands
    #[arg(long)]
    pub repair: bool,
}

fn interval(text: &str) -> anyhow::Result<Duration> {
    let interval = humantime::parse_duration(text)?;
    anyhow::ensure!((1..=366 * 24 * 3600).contains(&interval.as_secs()), "it must be between 1s and 1y");
    Ok(interval)
}

#[derive(Args)]
pub struct EventsArgs {
    /// Show only this stack's events
    #[arg(long, value_name = "NAME")]
    pub stack: Option<String>,
    /// Begin with the stored events of this long, such as 15m or 2d
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub since: Option<Duration>,
    /// Print the stored events, and end
    #[arg(long)]
    pub no_follow: bool,
    /// Print each event as a line of CloudEvents JSON
    #[arg(long)]
    pub json: bool,
}
