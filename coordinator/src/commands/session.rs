//! What plan, apply and destroy have in common: a config, its ledger, its cloud, and the way to a plan.

use std::sync::Arc;

use anyhow::ensure;
use stackfleet_agents::{fleet::Nats, openstack::Tuning};
use stackfleet_schemas::message::Place;

use super::{loading, provider};
use crate::{
    cli::{ConfigArgs, RunArgs},
    ledger::{
        Header, Ledger, Store, Writer, file::FileStore, fingerprint::FingerprintKey, kv::KvStore, this_process,
        unix_time,
    },
    link::{
        Hands, Link,
        fleet::Fleet,
        in_process::{self, InProcess},
        roll_call::find_cloud,
    },
    load::{self, Config, Origin},
    model::Resource,
    observed::{Cloud, Observed},
    plan::{self, Draft, Inputs, Options, Plan, Selection},
    settings::Settings,
};

/// What the user asked for.
pub struct Job {
    pub config: Config,
    pub options: Options,
}

impl Job {
    pub async fn from_config(args: &RunArgs, destroy: bool, settings: &Settings) -> anyhow::Result<Self> {
        let config = if destroy {
            load::load(&args.config.path, &args.config.variables)?
        } else {
            loading::completed(super::load_nonempty(&args.config)?, &args.config, settings).await?
        };
        let selection = if args.target.is_empty() { Selection::All } else { Selection::Under(args.target.clone()) };
        Ok(Self {
            config,
            options: Options { destroy, skip_refresh: !args.refresh, rekey: args.rekey, as_is: false, selection },
        })
    }

    /// To look at the `wanted` resources, and the outputs, as they are.
    pub async fn as_is(
        args: &ConfigArgs,
        settings: &Settings,
        wanted: impl Fn(&&Resource) -> bool,
    ) -> anyhow::Result<Self> {
        let config = loading::completed(super::load_nonempty(args)?, args, settings).await?;
        let selection = Selection::Exactly(
            config.desired.resources.iter().filter(wanted).map(|each| each.address.clone()).collect(),
        );
        Ok(Self { config, options: Options { as_is: true, selection, ..Options::default() } })
    }
}

/// The one place where the two modes part.
pub enum Backend {
    InProcess(FileStore),
    Fleet(Box<KvStore>),
}

/// What came of looking for the agents of a stack that lives in `usual`.
struct Greeted {
    usual: Place,
    cloud: anyhow::Result<Cloud>,
}

impl Backend {
    pub async fn open(settings: &Settings, origin: &Origin) -> anyhow::Result<Self> {
        let Some(options) = settings.nats() else {
            let store = FileStore { folder: origin.folder.clone() };
            store.refuse_stray_ledger(origin)?;
            return Ok(Self::InProcess(store));
        };
        Ok(Self::Fleet(Box::new(KvStore { nats: Nats::connect(&options).await? })))
    }

    /// If the ledger cannot be reached because no agent has ever run here, that is the thing to say.
    async fn explained<T>(&self, settings: &Settings, reached: anyhow::Result<T>) -> anyhow::Result<T> {
        if let (Err(_), Self::Fleet(store)) = (&reached, self)
            && store.nats.bucket(stackfleet_schemas::subject::LEDGER_BUCKET).await.is_err()
        {
            find_cloud(&store.nats, settings, None).await?;
        }
        reached
    }

    /// Looks for a fleet's agents while the ledger is read, which saves a distant coordinator a round trip.
    async fn greet(&self, settings: &Settings, job: &Job) -> Option<Greeted> {
        let Self::Fleet(store) = self else { return None };
        let settings = provider::settings_for(&job.config.desired.login, settings).ok()?;
        let usual = store.place_of(&job.config.origin.stack).await?;
        Some(Greeted { cloud: find_cloud(&store.nats, &settings, Some(&usual)).await, usual })
    }

    pub fn store(&self) -> &dyn Store {
        match self {
            Self::InProcess(store) => store,
            Self::Fleet(store) => &**store,
        }
    }

    async fn refuse_part_of_folder(&self, origin: &Origin, ledger: &Ledger) -> anyhow::Result<()> {
        ledger.refuse_part_of_folder(origin)?;
        if origin.file.is_some()
            && ledger.binding().is_none()
            && let Some(whole) = load::stack_of_folder(&origin.folder)
        {
            let whole = self.store().read(&whole).await?;
            if whole.header.as_ref().is_some_and(|header| header.file.is_none()) {
                whole.refuse_part_of_folder(origin)?;
            }
        }
        Ok(())
    }
}

/// Does `work` while no other run can change the stack.
pub async fn holding<T>(
    settings: &Settings,
    origin: &Origin,
    work: impl AsyncFnOnce(Backend, Ledger, &mut dyn Writer) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let backend = Backend::open(settings, origin).await?;
    let (ledger, mut writer) =
        backend.explained(settings, backend.store().lock(&origin.stack, this_process()).await).await?;
    let result = work(backend, ledger, &mut *writer).await;
    let released = writer.release().await;
    result.and_then(|value| released.map(|()| value))
}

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
