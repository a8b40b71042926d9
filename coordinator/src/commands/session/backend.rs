//! Where a stack's ledger is kept, and holding it for a run.

use stackfleet_agents::fleet::Nats;
use stackfleet_schemas::message::Place;

use super::Job;
use crate::{
    commands::provider,
    ledger::{Ledger, Store, Writer, file::FileStore, kv::KvStore, this_process},
    link::roll_call::find_cloud,
    load::{self, Origin},
    observed::Cloud,
    settings::Settings,
};

/// The one place where the two modes part.
pub enum Backend {
    InProcess(FileStore),
    Fleet(Box<KvStore>),
}

/// What came of looking for the agents of a stack that lives in `usual`.
pub(super) struct Greeted {
    pub(super) usual: Place,
    pub(super) cloud: anyhow::Result<Cloud>,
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
    pub(super) async fn explained<T>(&self, settings: &Settings, reached: anyhow::Result<T>) -> anyhow::Result<T> {
        if let (Err(_), Self::Fleet(store)) = (&reached, self)
            && store.nats.bucket(stackfleet_schemas::subject::LEDGER_BUCKET).await.is_err()
        {
            find_cloud(&store.nats, settings, None).await?;
        }
        reached
    }

    /// Looks for a fleet's agents while the ledger is read, which saves a distant coordinator a round trip.
    pub(super) async fn greet(&self, settings: &Settings, job: &Job) -> Option<Greeted> {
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

    pub(super) async fn refuse_part_of_folder(&self, origin: &Origin, ledger: &Ledger) -> anyhow::Result<()> {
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
