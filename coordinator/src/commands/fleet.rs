//! The commands that run and inspect a fleet.

use std::{fs, path::Path, sync::Arc};

use anyhow::{Context, ensure};
use itertools::Itertools;
use stackfleet_agents::{
    Worker,
    fleet::{self, Nats},
};
use stackfleet_schemas::{Agent, json, secret::SealKey};

use crate::{
    Exit,
    ledger::fingerprint::write_new_private,
    link::{fleet::roll_call, in_process::log_in},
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
    fleet::serve(agent, worker, nats, super::stop_signal()?).await?;
    Ok(Exit::Success)
}

pub async fn status(as_json: bool, settings: &Settings) -> anyhow::Result<Exit> {
    let Some(options) = settings.nats() else {
        let (_, cloud) = log_in(settings, None).await?;
        let services =
            cloud.caller.apis.get(&cloud.place.region).into_iter().flatten().map(ToString::to_string).collect_vec();
        let text = format!(
            "The agents run in process. {} offers {}.\n",
            report::printable(&cloud.place.to_string()),
            services.join(", ")
        );
        let document = json!({"mode": "in process", "cloud": cloud.place.cloud, "region": cloud.place.region, "services": services});
        return report::print(&if as_json { format!("{document:#}\n") } else { text }).map(|()| Exit::Success);
    };
    let mut present = roll_call(&Nats::connect(&options).await?).await?;
    present.sort_by_key(|presence| (presence.place.clone(), presence.agent));
    let places = present
        .iter()
        .map(|presence| &presence.place)
        .dedup()
        .filter(|place| settings.cloud.as_ref().is_none_or(|cloud| *cloud == place.cloud))
        .collect_vec();
    let is_missing = |agent: &Agent| {
        places.is_empty()
            || places.iter().any(|place| !present.iter().any(|each| each.agent == *agent && each.place == **place))
    };
    let missing = Agent::ALL.into_iter().filter(is_missing).collect_vec();

    if as_json {
        let agents = present.iter().map(|each| {
            json!({"agent": each.agent, "cloud": each.place.cloud, "region": each.place.region, "version": each.version, "running_tasks": each.running_tasks})
        });
        report::print(&format!(
            "{:#}\n",
            json!({"mode": "fleet", "agents": agents.collect_vec(), "missing": missing})
        ))?;
    } else {
        let rows = present.iter().map(|each| {
            format!(
                "{:<10} {:<8} {:>5}  {}\n",
                each.agent,
                report::printable(&each.version),
                each.running_tasks,
                report::printable(&each.place.to_string())
            )
        });
        report::print(&format!("AGENT      VERSION  TASKS  CLOUD\n{}", rows.collect::<String>()))?;
    }
    ensure!(
        missing.is_empty(),
        "not answering: {}; start each with `stackfleet agent NAME`",
        missing.iter().join(", ")
    );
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
