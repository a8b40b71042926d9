//! Steps with no object behind them: waiting, and running commands.

use std::{path::Path, process::Stdio, time::Duration};

use anyhow::{Context, bail, ensure};
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, items, kinds::local::duration, plain};
use tokio::{
    net::TcpStream,
    process::Command,
    time::{Instant, sleep, timeout},
};

const LINES_SHOWN: usize = 20;

fn time_limit(given: &Fields, usual_seconds: u64) -> Duration {
    Duration::from_secs(given.get("timeout").and_then(Json::as_u64).unwrap_or(usual_seconds))
}

pub async fn wait_for_port(given: &Fields) -> anyhow::Result<()> {
    let host = given.get("host").and_then(Json::as_str).context("there is no host to wait for")?;
    let port = given
        .get("port")
        .and_then(Json::as_u64)
        .and_then(|port| u16::try_from(port).ok())
        .context("there is no port to wait for")?;
    let (limit, began) = (time_limit(given, 300), Instant::now());
    loop {
        let reason = match timeout(Duration::from_secs(3), TcpStream::connect((host, port))).await {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err(error)) => error.to_string(),
            Err(_) => "no answer".to_owned(),
        };
        if began.elapsed() > limit {
            bail!("port {port} of {host} did not open within {} s: {reason}", limit.as_secs());
        }
        sleep(Duration::from_millis(250)).await;
    }
}

pub async fn pause(length: Option<&Json>) {
    if let Some(length) = length.and_then(duration) {
        sleep(length).await;
    }
}

/// What a `secret` command prints is never shown: it could hold the secret in any form.
pub async fn run_all(folder: &Path, commands: Option<&Json>, secret: bool) -> anyhow::Result<()> {
    for (position, command) in commands.map_or(&[][..], items).iter().filter_map(Json::as_object).enumerate() {
        match run(folder, &command.clone().into()).await {
            Err(_) if command.get("may_fail") == Some(&Json::Bool(true)) => {}
            Err(_) if secret => {
                bail!("command {} failed; its output is hidden, since it has a sensitive value", position + 1)
            }
            outcome => outcome?,
        }
    }
    Ok(())
}

/// No shell is involved: each value is one argument or one variable.
pub async fn run(folder: &Path, given: &Fields) -> anyhow::Result<()> {
    let words = items(given.get("command").unwrap_or(&Json::Null)).iter().map(plain).collect_vec();
    let (program, arguments) = words.split_first().context("there is no program to run")?;
    let folder = folder.join(given.get("working_dir").and_then(Json::as_str).unwrap_or_default());
    let variables =
        ["environment", "sensitive_environment"].into_iter().filter_map(|name| given.get(name)?.as_object()).flatten();

    let mut command = Command::new(if program.contains('/') { folder.join(program) } else { program.into() });
    command
        .args(arguments)
        .current_dir(&folder)
        .envs(variables.map(|(name, value)| (name, plain(value))))
        .stdin(Stdio::null());
    // In a group of its own, a Ctrl-C lets it finish as it does any other task.
    command.process_group(0).kill_on_drop(true);
    let limit = time_limit(given, 3600);
    let finished = timeout(limit, command.output())
        .await
        .ok()
        .with_context(|| format!("`{program}` was stopped after {} s", limit.as_secs()))?;
    let output = finished.with_context(|| format!("cannot run `{program}`"))?;
    let said = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let last_lines = said.iter().flat_map(|text| text.lines().tail(LINES_SHOWN)).join("\n");
    ensure!(output.status.success(), "`{program}` ended with {}\n{last_lines}", output.status);
    Ok(())
}
