//! Man pages and shell completions, both made from the command line's definition.

use std::{fs, path::Path};

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Exit, cli::Cli, report};

pub fn completions(shell: Shell) -> anyhow::Result<Exit> {
    // Not straight to stdout, where a closed pipe would make the generator panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "stackfleet", &mut script);
    report::print(&String::from_utf8(script)?).map(|()| Exit::Success)
}

pub fn man_pages(folder: &Path) -> anyhow::Result<Exit> {
    let written = fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    written.with_context(|| format!("cannot write man pages to {}", folder.display())).map(|()| Exit::Success)
}
