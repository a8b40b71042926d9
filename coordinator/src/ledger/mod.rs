//! The ledger says which objects are ours. It holds no copy of the cloud and no secret.

pub mod file;
pub mod fingerprint;
pub mod history;
pub mod kv;
mod lease;
pub mod moving;

use std::{collections::BTreeMap, time::SystemTime};

use anyhow::{bail, ensure};
use async_trait::async_trait;
use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use stackfleet_schemas::{Address, Fields, Json, KindRef, Name, message::Place};
use tokio_util::sync::CancellationToken;

use self::history::PastRun;
use crate::load::Origin;

const FORMAT: u32 = 1;
/// Format 1 with `moved_to`. Releases that would overlook that field refuse this number.
const FORMAT_OF_MOVED: u32 = 2;

#[derive(Default, Clone)]
pub struct Ledger {
    pub header: Option<Header>,
    pub entries: BTreeMap<Address, Entry>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub stack: String,
    pub cloud_id: String,
    /// Where the last apply ran; the region of entries that name none.
    pub place: Place,
    /// The config's file, or none for the whole folder.
    pub file: Option<String>,
    /// In the fleet, the folder that an HCL config was first applied from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// The ledger is no longer here, but there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub address: Address,
    pub kind: KindRef,
    pub cloud_id: String,
    pub region: Name,
    #[serde(flatten)]
    pub tie: Tie,
    pub adopted: bool,
    /// The parent through which it is read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<String>,
    /// In order.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub needs: Box<[Address]>,
    /// Field names, and `field.key` for each key of a map, in order.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub declared: Box<[Name]>,
    /// Options, and our own elements of the lists that others may add to.
    #[serde(default, skip_serializing_if = "Fields::is_empty")]
    pub options: Fields,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fingerprints: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub protect: bool,
    /// Its create ended in a failed state, so replacing it loses nothing. Of an intent: a run has given up on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stillborn: bool,
    /// It has been superseded, and is yet to be set aside.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retiring: bool,
    /// Of the declaration that the object last converged to; empty while it has not.
    pub digest: Name,
}

/// How an entry finds its object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tie {
    Id(String),
    /// A create was about to be sent, and nothing is known of its outcome.
    Intent(Intent),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub identity: Fields,
    pub mark: Option<String>,
    /// Seconds since 1970.
    pub sent_at: u64,
}

impl Entry {
    pub fn declares(&self, field: &str) -> bool {
        self.declared.iter().any(|name| name == field)
    }

    /// The keys of the map `field` that were declared.
    pub fn declared_keys<'e>(&'e self, field: &'e str) -> impl Iterator<Item = &'e str> {
        self.declared.iter().filter_map(move |name| name.strip_prefix(field)?.strip_prefix('.'))
    }

    pub fn id(&self) -> Option<&str> {
        match &self.tie {
            Tie::Id(id) => Some(id),
            Tie::Intent(_) => None,
        }
    }

    pub fn intent(&self) -> Option<&Intent> {
        match &self.tie {
            Tie::Id(_) => None,
            Tie::Intent(intent) => Some(intent),
        }
    }

    /// Whether it only stands for a create that was given up on, and that could still make a twin.
    pub fn is_abandoned(&self) -> bool {
        self.stillborn && self.intent().is_some()
    }
}

/// One write.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Header(Header),
    Put(Entry),
    Remove(Address),
}

impl Record {
    /// Both stores keep records as JSON, so that people and other programs can read them.
    fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        let record = serde_json::from_slice(bytes);
        if !matches!(record, Ok(Self::Put(_) | Self::Remove(_))) {
            Self::refuse_newer_header(bytes)?;
        }
        Ok(record?)
    }

    /// Of a newer header, nothing is known but its number.
    fn refuse_newer_header(bytes: &[u8]) -> anyhow::Result<()> {
        let record: Json = serde_json::from_slice(bytes).unwrap_or_default();
        let format = record["header"]["format"].as_u64().unwrap_or_default();
        ensure!(
            format <= FORMAT_OF_MOVED.into(),
            "it has format {format}, and this release reads up to {FORMAT_OF_MOVED}; upgrade stackfleet"
        );
        Ok(())
    }
}

impl Header {
    pub fn new(origin: &Origin, cloud_id: &str, place: &Place) -> Self {
        Self {
            format: FORMAT,
            stack: origin.stack.clone(),
            cloud_id: cloud_id.to_owned(),
            place: place.clone(),
            file: origin.file.clone(),
            folder: None,
            moved_to: None,
        }
    }
}

impl Ledger {
    pub fn apply(&mut self, record: Record) {
        match record {
            Record::Header(header) => self.header = Some(header),
            Record::Put(entry) => drop(self.entries.insert(entry.address.clone(), entry)),
            Record::Remove(address) => drop(self.entries.remove(&address)),
        }
    }

    /// The same in less memory: with full tree nodes, and one copy of each address.
    fn packed(self) -> Self {
        let addresses: HashSet<Address> = self.entries.keys().cloned().collect();
        let shared = |need: Address| addresses.get(&need).cloned().unwrap_or(need);
        let entry = |(address, entry): (Address, Entry)| {
            (address, Entry { needs: entry.needs.into_iter().map(shared).collect(), ..entry })
        };
        Self { entries: self.entries.into_iter().map(entry).collect(), ..self }
    }

    /// The header, if there is anything under it, here or where it moved to. An empty ledger binds its stack to nothing.
    pub fn binding(&self) -> Option<&Header> {
        self.header.as_ref().filter(|header| !self.entries.is_empty() || header.moved_to.is_some())
    }

    fn refuse_moved(&self) -> anyhow::Result<()> {
        match &self.header {
            Some(Header { stack, moved_to: Some(place), .. }) => bail!(
                "the ledger of `{stack}` has moved to {place}; set or unset `nats` to run against it there, \
                 or bring it back with `stackfleet ledger move`"
            ),
            _ => Ok(()),
        }
    }

    /// One file of a folder would plan to delete, or adopt a second time, what the other files declare.
    pub fn refuse_part_of_folder(&self, origin: &Origin) -> anyhow::Result<()> {
        match (self.binding(), &origin.file) {
            (Some(header @ Header { file: None, .. }), Some(file)) => bail!(
                "{file} is one file of the stack `{}`, which is its whole folder; give the folder, with --target for a part of it",
                header.stack
            ),
            (Some(Header { file: Some(other), stack, .. }), Some(file))
                if other != file && origin.folder.join(other).exists() =>
            {
                bail!(
                    "the stack `{stack}` is {other}, and applying {file} would delete what that declares; give their folder, or another stack name"
                )
            }
            _ => Ok(()),
        }
    }

    pub fn refuse_other_cloud(&self, cloud_id: &str, place: &Place) -> anyhow::Result<()> {
        match self.binding() {
            Some(header) if header.cloud_id != cloud_id => bail!(
                "the ledger of `{}` belongs to another cloud: `{}` (Keystone {}), not `{}` (Keystone {cloud_id}); \
                 use that cloud, or give this config a stack name of its own",
                header.stack,
                header.place.cloud,
                header.cloud_id,
                place.cloud
            ),
            _ => Ok(()),
        }
    }
}

/// Where a stack's ledger lives.
#[async_trait]
pub trait Store: Sync {
    async fn read_even_if_moved(&self, stack: &str) -> anyhow::Result<Ledger>;

    async fn lock_even_if_moved(&self, stack: &str, holder: String) -> anyhow::Result<(Ledger, Box<dyn Writer>)>;

    /// Oldest first.
    async fn runs(&self, stack: &str) -> anyhow::Result<Vec<PastRun>>;

    /// Writes nothing, and takes no lock.
    async fn read(&self, stack: &str) -> anyhow::Result<Ledger> {
        let ledger = self.read_even_if_moved(stack).await?;
        ledger.refuse_moved().map(|()| ledger)
    }

    /// Takes the stack for one run, once no task of an earlier run is still at work.
    async fn lock(&self, stack: &str, holder: String) -> anyhow::Result<(Ledger, Box<dyn Writer>)> {
        let (ledger, writer) = self.lock_even_if_moved(stack, holder).await?;
        match ledger.refuse_moved() {
            Ok(()) => Ok((ledger, writer)),
            Err(error) => writer.release().await.and(Err(error)),
        }
    }
}

/// The right to change a stack.
#[async_trait]
pub trait Writer: Send + Sync {
    fn epoch(&self) -> u64;

    /// Fires when another run may have taken over.
    fn lost(&self) -> CancellationToken;

    /// Returns once `records` would survive a crash. A crash before that keeps a prefix of them.
    async fn commit(&mut self, records: Vec<Record>) -> anyhow::Result<()>;

    /// When the ledger was last written, if that can be told.
    async fn last_write(&self) -> Option<SystemTime> {
        None
    }

    /// Adds this run to the stack's history.
    async fn remember(&mut self, run: PastRun) -> anyhow::Result<()>;

    async fn release(self: Box<Self>) -> anyhow::Result<()>;
}

/// The clock that intents go by.
pub fn unix_time() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// How a lock's holder, a past run and an agent name themselves.
pub fn this_process() -> String {
    let host = whoami::fallible::hostname().unwrap_or_default();
    format!("{}@{host} (process {})", whoami::username(), std::process::id())
}

fn held_by(stack: &str, holder: &str) -> anyhow::Error {
    anyhow::anyhow!("the stack `{stack}` is held by {holder}; it is free again when that run ends or dies")
}

#[cfg(test)]
mod released_formats;
