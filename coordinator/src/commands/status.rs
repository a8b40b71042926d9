//! `status`: the fleet's agents, their queues, and the APIs behind them.

use std::collections::BTreeSet;

use anyhow::ensure;
use futures::future::try_join_all;
use itertools::Itertools;
use stackfleet_agents::fleet::Nats;
use stackfleet_schemas::{
    Agent, Json, json,
    message::{Place, Presence},
};

use crate::{
    Exit,
    link::{
        in_process::log_in,
        roll_call::{Answer, health_call},
    },
    report::{self, table},
    settings::Settings,
};

/// One replica; or, without an answer, an agent that is missing.
struct Row<'a> {
    place: &'a Place,
    agent: Agent,
    answer: Option<&'a Answer>,
    /// Tasks that wait for the agent's replicas, or run on them.
    queued: Option<u64>,
}

pub async fn status(as_json: bool, settings: &Settings) -> anyhow::Result<Exit> {
    let Some(options) = settings.nats() else { return in_process(as_json, settings).await };
    let nats = Nats::connect(&options).await?;
    let answers = health_call(&nats).await?;
    let places: BTreeSet<_> = answers.iter().map(|answer| &answer.greeting.place).collect();
    let routes = places.into_iter().cartesian_product(Agent::ALL).collect_vec();
    let depths = try_join_all(routes.iter().map(|(place, agent)| nats.queue_depth(place, *agent))).await?;

    let is_wanted = |place: &Place| settings.cloud.as_ref().is_none_or(|cloud| *cloud == place.cloud);
    let mut rows = Vec::new();
    for ((place, agent), queued) in routes.into_iter().zip(depths) {
        let replicas = answers.iter().filter(|it| it.greeting.place == *place && it.greeting.agent == agent);
        let least = usize::from(is_wanted(place));
        rows.extend(replicas.map(Some).pad_using(least, |_| None).map(|answer| Row { place, agent, answer, queued }));
    }
    let nobody = !rows.iter().any(|row| is_wanted(row.place));
    let is_missing = |agent: &Agent| nobody || rows.iter().any(|row| row.agent == *agent && row.answer.is_none());
    let missing = Agent::ALL.into_iter().filter(is_missing).collect_vec();

    report::print(&if as_json {
        let agents: Json = rows.iter().filter_map(Row::document).collect();
        report::json_text(&json!({"mode": "fleet", "agents": agents, "missing": missing}))
    } else {
        table(["AGENT", "CLOUD", "VERSION", "INSTANCE", "TASKS", "QUEUE", "APIS"], rows.iter().map(Row::cells))
    })?;
    for answer in answers.iter().filter(|answer| is_wanted(&answer.greeting.place)) {
        answer.presence()?;
    }
    ensure!(
        missing.is_empty(),
        "not answering: {}; start each with `stackfleet agent NAME`",
        missing.iter().join(", ")
    );
    Ok(Exit::Success)
}

impl Row<'_> {
    fn presence(&self) -> Option<&Presence> {
        self.answer?.presence().ok()
    }

    fn document(&self) -> Option<Json> {
        let (greeting, presence) = (&self.answer?.greeting, self.presence());
        let health = presence.into_iter().flat_map(|presence| &presence.faults);
        Some(json!({
            "agent": self.agent,
            "cloud": self.place.cloud,
            "region": self.place.region,
            "version": greeting.version,
            "protocol": greeting.protocol,
            "instance": presence.map(|presence| &presence.instance),
            "running_tasks": presence.map(|presence| presence.running_tasks),
            "queued_tasks": self.queued,
            "apis": health.map(|(api, fault)| json!({"api": api, "healthy": fault.is_none(), "error": fault})).collect::<Json>(),
        }))
    }

    fn cells(&self) -> [String; 7] {
        let presence = self.presence();
        let health = match (self.answer, presence) {
            (None, _) => "(the agent is not answering)".to_owned(),
            (Some(answer), None) => format!("(the agent speaks protocol {})", answer.greeting.protocol),
            (_, Some(presence)) => {
                let word = |fault: &Option<String>| fault.as_ref().map_or("ok".to_owned(), |it| format!("DOWN ({it})"));
                presence.faults.iter().map(|(api, fault)| format!("{api} {}", word(fault))).join(", ")
            }
        };
        [
            Some(self.agent.to_string()),
            Some(self.place.to_string()),
            self.answer.map(|answer| answer.greeting.version.clone()),
            presence.map(|presence| presence.instance.clone()),
            presence.map(|presence| presence.running_tasks.to_string()),
            self.queued.map(|count| count.to_string()),
            Some(health).filter(|health| !health.is_empty()),
        ]
        .map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
    }
}

async fn in_process(as_json: bool, settings: &Settings) -> anyhow::Result<Exit> {
    let (_, cloud) = log_in(settings, None).await?;
    let Place { cloud: name, region } = &cloud.place;
    let services = cloud.caller.apis.get(region).into_iter().flatten().map(ToString::to_string).collect_vec();
    report::print(&if as_json {
        report::json_text(&json!({"mode": "in process", "cloud": name, "region": region, "services": services}))
    } else {
        let place = report::printable(&cloud.place.to_string());
        format!("The agents run in process. {place} offers {}.\n", services.join(", "))
    })?;
    Ok(Exit::Success)
}
