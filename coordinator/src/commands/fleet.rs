//! The commands that run an agent, and make its key.

use std::{fs, path::Path, sync::Arc};

use anyhow::Context;
use stackfleet_agents::{
    Worker,
    fleet::{self, Nats},
};
use stackfleet_schemas::{Agent, secret::SealKey};

use crate::{
    Exit,
    ledger::{fingerprint::write_new_private, this_process},
    link::in_process::log_in,
    report,
    settings::Settings,
    telemetry::prometheus,
};

pub async fn agent(agent: Agent, settings: &Settings) -> anyhow::Result<Exit> {
    let options = settings.nats().context("an agent needs NATS: give --nats URL, or set `nats`")?;
    let read_key = |path: &Path| anyhow::Ok(SealKey::parse(&fs::read_to_string(path)?)?);
    let seal_key = settings
        .seal_key_file
        .as_deref()
        .map(|path| read_key(path).with_context(|| format!("cannot read {}", path.display())))
        .transpose()?;
    prometheus::serve(settings.metrics_listen).await?;
    let (client, cloud) = log_in(settings, None).await?;
    let nats = Nats::connect(&options).await?;
    let worker = Worker::new(client, cloud.place, seal_key, Arc::new(nats.clone()));
    // On the runtime's own threads, or each task would have to wake this one and then another.
    tokio::spawn(fleet::serve(agent, this_process(), worker, nats, super::stop_signal()?)).await??;
    Ok(Exit::Success)
}

pub fn keygen(file: &Path) -> anyhow::Result<Exit> {
    let key = SealKey::generate();
    write_new_private(file, &key.seed()?).with_context(|| format!("cannot write {}", file.display()))?;
    report::print(&format!("{}\n", key.recipient()))?;
    report::notice(
        "Give the file to the agents as `seal_key_file`, and the public key above to coordinators as `seal_to`.",
    );
    Ok(Exit::Success)
}
