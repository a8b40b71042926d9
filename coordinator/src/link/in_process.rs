//! Agents inside this process.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, bail};
use async_trait::async_trait;
use itertools::Itertools;
use stackfleet_agents::{
    Delivery, Files, Reader, Worker,
    openstack::{Client, Profile},
};
use stackfleet_schemas::{
    Agent,
    message::{Finding, Place, Survey, Task},
    secret::{Recipient, SealKey},
};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{Arrival, Arrivals, Link};
use crate::{observed::Cloud, settings::Settings};

pub struct InProcess {
    client: Arc<Client>,
    seal_key: SealKey,
    files: Arc<OfferedFiles>,
    /// One for each region, so that its tasks wait together.
    workers: Mutex<HashMap<Place, Arc<Worker>>>,
}

#[derive(Default)]
struct OfferedFiles(Mutex<HashMap<String, PathBuf>>);

#[async_trait]
impl Files for OfferedFiles {
    async fn open(&self, name: &str) -> anyhow::Result<Reader> {
        let path = self.0.lock().await.get(name).cloned().context("no such file was offered")?;
        Ok(Box::pin(tokio::fs::File::open(&path).await.with_context(|| path.display().to_string())?))
    }
}

/// Logs in. `usual` is where the stack was last applied, for whatever the settings leave open.
pub async fn log_in(settings: &Settings, usual: Option<&Place>) -> anyhow::Result<(Arc<Client>, Cloud)> {
    log_in_with(settings, &BTreeMap::new(), usual).await
}

/// The same, with `options` from the config over those of clouds.yaml.
pub async fn log_in_with(
    settings: &Settings,
    options: &BTreeMap<String, String>,
    usual: Option<&Place>,
) -> anyhow::Result<(Arc<Client>, Cloud)> {
    let client = Client::new(Profile::load_with(settings.cloud.as_deref(), options)?, settings.tuning())?;
    let caller = client.caller().await?;
    let named =
        settings.region.as_deref().or(client.profile.get("region_name")).or(usual.map(|place| place.region.as_str()));
    let regions = || caller.apis.keys().join(", ");
    let region = match named {
        Some(region) if caller.apis.contains_key(region) => region,
        Some(region) => bail!("the cloud has no region `{region}`; it has: {}", regions()),
        None => caller
            .apis
            .keys()
            .exactly_one()
            .ok()
            .with_context(|| format!("choose a region with --os-region-name: {}", regions()))?,
    };
    let place = Place { cloud: client.profile.name.clone(), region: region.to_owned() };
    Ok((Arc::new(client), Cloud { place, caller }))
}

impl InProcess {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client, seal_key: SealKey::generate(), files: Arc::default(), workers: Mutex::default() }
    }

    async fn worker(&self, place: &Place) -> Arc<Worker> {
        let start =
            || Worker::new(self.client.clone(), place.clone(), Some(self.seal_key.clone()), self.files.clone()).into();
        self.workers.lock().await.entry(place.clone()).or_insert_with(start).clone()
    }
}

#[async_trait]
impl Link for InProcess {
    async fn survey(&self, _: Agent, survey: &Survey) -> anyhow::Result<Vec<Finding>> {
        let (worker, survey) = (self.worker(&survey.place).await, survey.clone());
        // A task of its own, so that agents decode their lists side by side.
        let reading = tokio::spawn(async move { worker.survey(&survey).await }.in_current_span());
        Ok(AbortOnDropHandle::new(reading).await??)
    }

    async fn send(&self, _: Agent, task: Task, arrivals: &Arrivals) -> anyhow::Result<()> {
        let (worker, arrivals) = (self.worker(&task.place).await, arrivals.clone());
        let work = async move {
            worker
                .perform(&task, Delivery::First, &|report| drop(arrivals.send(Arrival::Reports(vec![report], None))))
                .await;
        };
        tokio::spawn(work.in_current_span());
        Ok(())
    }

    async fn offer_file(&self, name: &str, path: &Path) -> anyhow::Result<()> {
        self.files.0.lock().await.insert(name.to_owned(), path.to_owned());
        Ok(())
    }

    fn recipient(&self) -> anyhow::Result<Recipient> {
        Ok(self.seal_key.recipient())
    }
}
