//! What plan, apply and destroy have in common: a config, its ledger, its cloud, and the way to a plan.

mod backend;
mod job;

use std::sync::Arc;

use anyhow::ensure;
use stackfleet_agents::openstack::Tuning;

use self::backend::Greeted;
pub use self::{
    backend::{Backend, holding},
    job::Job,
};
use super::provider;
use crate::{
    ledger::{Header, Ledger, fingerprint::FingerprintKey, unix_time},
    link::{
        Hands, Link,
        fleet::Fleet,
        in_process::{self, InProcess},
        roll_call::find_cloud,
    },
    load::Origin,
    model::Resource,
    observed::Observed,
    plan::{self, Draft, Inputs, Plan},
    settings::Settings,
};

pub struct Session {
    pub tuning: Tuning,
    pub ledger: Ledger,
    pub hands: Hands,
    pub key: FingerprintKey,
    pub is_fleet: bool,
}

impl Session {
    /// For a command that only reads.
    pub async fn look(settings: &Settings, job: &Job, keeps_key: bool) -> anyhow::Result<Self> {
        let backend = Backend::open(settings, &job.config.origin).await?;
        let (ledger, greeted) =
            tokio::join!(backend.store().read(&job.config.origin.stack), backend.greet(settings, job));
        let ledger = backend.explained(settings, ledger).await?;
        Self::start_greeted(settings, (backend, greeted), job, ledger, keeps_key).await
    }

    /// With `keeps_key`, a fingerprint key is stored if the config needs one and there is none.
    pub async fn start(
        settings: &Settings,
        backend: Backend,
        job: &Job,
        ledger: Ledger,
        keeps_key: bool,
    ) -> anyhow::Result<Self> {
        Self::start_greeted(settings, (backend, None), job, ledger, keeps_key).await
    }

    async fn start_greeted(
        settings: &Settings,
        (backend, greeted): (Backend, Option<Greeted>),
        job: &Job,
        ledger: Ledger,
        keeps_key: bool,
    ) -> anyhow::Result<Self> {
        let origin = &job.config.origin;
        backend.refuse_part_of_folder(origin, &ledger).await?;
        provider::refuse_foreign_state(&job.config, &ledger)?;
        let login = &job.config.desired.login;
        let (settings, is_fleet) = (&provider::settings_for(login, settings)?, matches!(backend, Backend::Fleet(_)));
        let key = Self::fingerprint_key(settings, job, &ledger, keeps_key)?;
        let usual = ledger.binding().map(|header| &header.place);
        let (agents, cloud): (Arc<dyn Link>, _) = match backend {
            Backend::InProcess(_) => {
                let (client, cloud) = in_process::log_in_with(settings, &login.options, usual).await?;
                (Arc::new(InProcess::new(client)), cloud)
            }
            Backend::Fleet(store) => {
                let nats = store.nats;
                let cloud = match greeted {
                    Some(greeted) if usual == Some(&greeted.usual) => greeted.cloud?,
                    _ => find_cloud(&nats, settings, usual).await?,
                };
                (Arc::new(Fleet::new(nats, settings.seal_to.clone())), cloud)
            }
        };
        ledger.refuse_other_cloud(&cloud.caller.cloud_id, &cloud.place)?;
        if let Some(usual) = usual {
            ensure!(
                usual.region == cloud.place.region,
                "the stack `{}` lives in region {}, and this run is for {}; use that region, or another stack name",
                origin.stack,
                usual.region,
                cloud.place.region
            );
        }
        let hands = Hands::new(agents, cloud, origin.folder.clone()).sealing_passwords_with(key.seal_key());
        if is_fleet {
            provider::refuse_other_folder(&job.config, &ledger)?;
            provider::refuse_other_project(login, &hands).await?;
        }
        Ok(Self { tuning: settings.tuning(), hands, ledger, key, is_fleet })
    }

    /// What a run of `origin` puts at the head of the ledger.
    pub fn header(&self, origin: &Origin) -> Header {
        let first = self.ledger.binding().and_then(|header| header.folder.clone());
        let folder = first.or_else(|| origin.is_hcl.then(|| origin.folder.display().to_string()));
        let cloud = &self.hands.cloud;
        Header { folder: folder.filter(|_| self.is_fleet), ..Header::new(origin, &cloud.caller.cloud_id, &cloud.place) }
    }

    fn fingerprint_key(
        settings: &Settings,
        job: &Job,
        ledger: &Ledger,
        keeps_key: bool,
    ) -> anyhow::Result<FingerprintKey> {
        let path = &settings.fingerprint_key_file;
        if !job.config.desired.needs_sealing() {
            // Only to recognise the fingerprints of secrets that have left the config, and may come back.
            return Ok(FingerprintKey::load(path, false).unwrap_or_else(|_| FingerprintKey::from_text("")));
        }
        let compares_secrets = job.config.desired.resources.iter().any(Resource::has_secrets);
        if compares_secrets && !(job.options.rekey || job.options.destroy || job.options.as_is) {
            FingerprintKey::load(path, false)?.refuse_other_key(ledger, path)?;
        }
        FingerprintKey::load(path, keeps_key)
    }

    /// Observes and plans in turn, until the planner has nothing left to ask.
    pub async fn plan(&self, job: &Job) -> anyhow::Result<Plan> {
        self.plan_from(job, &mut Observed::default()).await
    }

    /// Asks only for what `observed` lacks.
    pub async fn plan_from(&self, job: &Job, observed: &mut Observed) -> anyhow::Result<Plan> {
        // A plan would delete the blocks that such a config has left out.
        ensure!(
            job.config.awaits.is_empty() || job.options.destroy,
            "this command cannot repeat blocks by a data source"
        );
        observed.unneeded = plan::unneeded(&job.config.desired, &self.ledger);
        loop {
            let (desired, cloud) = (&job.config.desired, &self.hands.cloud);
            match plan::draft(Inputs {
                desired,
                ledger: &self.ledger,
                observed,
                cloud,
                key: &self.key,
                options: &job.options,
                now: unix_time(),
            }) {
                Draft::Asks(questions) => self.hands.observe(questions, observed).await?,
                Draft::Invalid(errors) => return Err(job.config.sources.render(errors).into()),
                Draft::Ready(plan) => return Ok(*plan),
            }
        }
    }
}
