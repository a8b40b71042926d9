//! stackfleet makes an OpenStack cloud match a config: load, observe, plan, execute, report.

mod cli;
mod commands;
mod diagnostic;
mod execute;
mod import;
mod ledger;
mod link;
mod load;
mod model;
mod observed;
mod plan;
mod report;
mod settings;

use std::{io::IsTerminal, process::ExitCode};

use clap::Parser;
use tracing_subscriber::EnvFilter;

use crate::cli::{Cli, Command};

#[derive(Clone, Copy)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    /// Under `--detailed-exitcode`.
    Changes = 2,
}

fn main() -> ExitCode {
    let exit = match Cli::try_parse() {
        Ok(cli) => run(cli).unwrap_or_else(|error| {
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

fn run(cli: Cli) -> anyhow::Result<Exit> {
    let usual = if matches!(cli.command, Command::Agent { .. }) { "warn,stackfleet=info" } else { "error" };
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_from_env("STACKFLEET_LOG").unwrap_or_else(|_| usual.into()))
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .init();
    stackfleet_agents::install_tls_provider();
    // The command stays on this thread, so its prompt and its ledger writes never hold up a task or the lease.
    let runtime = tokio::runtime::Runtime::new()?;
    let exit = runtime.block_on(commands::run(cli));
    runtime.shutdown_background();
    exit
}
