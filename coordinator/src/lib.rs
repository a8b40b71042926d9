//! stackfleet makes an OpenStack cloud match a config: load, observe, plan, execute, report.

mod cli;
mod commands;
mod diagnostic;
mod execute;
pub mod fuzzing;
mod import;
mod ledger;
mod link;
mod load;
mod model;
mod observed;
mod plan;
mod report;
mod secured;
mod settings;
mod telemetry;
mod terminal;
mod watch;

use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches};
use stackfleet_agents::telemetry::mark_failed;
use tracing::{Instrument, Span, debug_span};

use crate::{
    cli::{Cli, Command},
    telemetry::{Role, Telemetry},
};

/// Each takes memory, and a controller has many more cores than waiting for OpenStack can use.
const MOST_THREADS: usize = 4;

#[derive(Clone, Copy)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    /// Under `--detailed-exitcode`.
    Changes = 2,
}

/// Runs the command that this process was given.
pub fn main() -> ExitCode {
    let exit = match Cli::command().try_get_matches() {
        Ok(matches) => run(&matches).unwrap_or_else(|error| {
            report::error(&error);
            Exit::Failure
        }),
        // clap's own code for a usage error is 2, which here means "there are changes".
        Err(usage) => match (usage.print(), usage.use_stderr()) {
            (Ok(()), false) => Exit::Success,
            _ => Exit::Failure,
        },
    };
    ExitCode::from(exit as u8)
}

fn run(matches: &ArgMatches) -> anyhow::Result<Exit> {
    let (cli, name) = (Cli::from_arg_matches(matches)?, matches.subcommand_name().unwrap_or_default());
    let role = match cli.command {
        Command::Agent { .. } | Command::Watch(_) => Role::Daemon(name),
        Command::Validate(_)
        | Command::Render(_)
        | Command::Graph(_)
        | Command::Keygen { .. }
        | Command::Completions { .. }
        | Command::ManPages { .. } => Role::Offline,
        _ => Role::Run,
    };
    stackfleet_agents::install_tls_provider();
    // The command stays on this thread, so its prompt and its ledger writes never hold up a task or the lease.
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let exit = runtime.block_on(async {
        let telemetry = Telemetry::start(role)?;
        // A daemon's traces are those of its pieces of work.
        let span = if role == Role::Run {
            debug_span!("command", otel.name = format!("stackfleet {name}"))
        } else {
            Span::none()
        };
        let exit = commands::run(cli).instrument(span.clone()).await;
        if matches!(exit, Err(_) | Ok(Exit::Failure)) {
            mark_failed(&span);
        }
        drop(span);
        telemetry.finish().await;
        exit
    });
    runtime.shutdown_background();
    exit
}
