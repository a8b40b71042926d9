//! `fleet`: setting up a secured fleet.

use std::path::PathBuf;

use anyhow::Context;
use clap::{Args, Subcommand};
use futures::future::try_join_all;
use itertools::Itertools;
use stackfleet_agents::fleet::Nats;
use stackfleet_schemas::{Agent, message::Place};

use crate::{
    Exit, report,
    secured::{self, Server},
    settings::Settings,
};

#[derive(Subcommand)]
pub enum FleetCommand {
    /// Write a secured fleet's files: NATS configuration, TLS, keys, and a credential for each role
    Generate {
        /// Where to write them; keys that are there are kept
        folder: PathBuf,
        /// A NATS server, as HOST[:PORT[:CLUSTER_PORT]]; give one, or three for a cluster
        #[arg(long, value_name = "ADDRESS", required = true)]
        server: Vec<Server>,
        #[command(flatten)]
        places: Places,
    },
    /// As an operator, create the streams, buckets and queues, and bring them to the setting `replicas`
    Provision(Places),
}

#[derive(Args)]
pub struct Places {
    /// A region that has agents, by the cloud's name in their clouds.yaml; repeat it for each
    #[arg(long, value_name = "CLOUD/REGION", required = true, value_parser = place)]
    place: Vec<Place>,
}

fn place(text: &str) -> Result<Place, &'static str> {
    match text.split_once('/') {
        Some((cloud, region)) if !cloud.is_empty() && !region.is_empty() && !text.contains(char::is_control) => {
            Ok(Place { cloud: cloud.to_owned(), region: region.to_owned() })
        }
        _ => Err("expected a cloud and a region, such as prod/RegionOne"),
    }
}

pub async fn run(command: &FleetCommand, settings: impl Fn() -> anyhow::Result<Settings>) -> anyhow::Result<Exit> {
    match command {
        FleetCommand::Generate { folder, server, places } => {
            secured::generate(folder, server, &places.place)?;
            let (folder, places) = (folder.display(), places.place.iter().join(" --place "));
            report::notice(&format!(
                "Wrote {folder}. Start each NATS server in its nats-N folder, and then, before the agents:"
            ));
            report::notice(&format!(
                "  stackfleet --settings {folder}/operator/settings.toml fleet provision --place {places}"
            ));
        }
        FleetCommand::Provision(places) => {
            let options =
                settings()?.nats().context("this needs NATS: give --nats URL, or an operator's --settings")?;
            let nats = Nats::connect(&options).await?;
            nats.provision().await?;
            nats.rescale().await?;
            let routes = places.place.iter().unique().cartesian_product(Agent::ALL);
            try_join_all(routes.map(|(place, agent)| nats.create_queue(place, agent))).await?;
            report::notice(&format!("NATS is ready for the agents of {}.", places.place.iter().join(", ")));
        }
    }
    Ok(Exit::Success)
}
