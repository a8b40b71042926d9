//! What passes between the coordinator and an agent, in process or over NATS.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Agent, Api, Fields, KindRef, Microversion, Object, field::Fallback, secret::Sealed};

/// Raised when old and new messages stop being interchangeable.
pub const PROTOCOL: u32 = 2;

/// Names the protocol on each task, survey and reply.
pub const PROTOCOL_HEADER: &str = "Stackfleet-Protocol";

/// What either side says when the two differ.
pub fn mismatch(agent: Agent, place: &Place, agents: u32, coordinators: u32) -> String {
    let older = if agents < coordinators { "agent" } else { "coordinator" };
    format!(
        "the {agent} agent for {place} speaks protocol {agents}, and the coordinator {coordinators}; upgrade the {older}"
    )
}

pub fn encode(message: &impl Serialize) -> Result<Vec<u8>, rmp_serde::encode::Error> {
    // Named fields let a message gain a field without breaking its readers.
    rmp_serde::to_vec_named(message)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, rmp_serde::decode::Error> {
    rmp_serde::from_slice(bytes)
}

/// A region of a cloud, by the names that operators use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    pub cloud: String,
    pub region: String,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.cloud, self.region)
    }
}

/// Who the agents are to the cloud, and what it offers them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Caller {
    /// Keystone's own ID in its catalog, which outlives a change of name or address.
    pub cloud_id: String,
    pub user: String,
    pub project: Option<String>,
    /// Where projects, users and groups go unless they name a domain.
    pub domain: String,
    pub apis: BTreeMap<String, BTreeSet<Api>>,
}

impl Caller {
    /// The ID that a field takes from the caller when it is left out.
    pub fn scope(&self, fallback: &Fallback) -> Option<&str> {
        match fallback {
            Fallback::CallerProject => self.project.as_deref(),
            Fallback::CallerDomain => Some(&self.domain),
            Fallback::CallerUser => Some(&self.user),
            Fallback::None | Fallback::Value(_) | Fallback::Service => None,
        }
    }
}

/// A question to every agent.
#[derive(Serialize, Deserialize)]
pub struct RollCall {
    /// Ends the subject of each answer.
    pub id: String,
    /// Whether to try the APIs first.
    pub probe: bool,
}

/// The part of a [`Presence`] that no protocol may change.
#[derive(Deserialize)]
pub struct Greeting {
    pub agent: Agent,
    pub place: Place,
    pub version: String,
    pub protocol: u32,
}

/// An agent's answer to a roll call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Presence {
    pub agent: Agent,
    pub place: Place,
    pub caller: Caller,
    pub version: String,
    pub protocol: u32,
    /// Which of the agent's replicas it is.
    pub instance: String,
    pub running_tasks: usize,
    /// Each API that it tried, with what is wrong there.
    pub faults: BTreeMap<Api, Option<String>>,
}

/// A request to read. It never writes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    pub place: Place,
    pub questions: Vec<Question>,
    /// A kind that the caller may not read, or that the service lacks, gives a [`Finding::Refusal`] and not an error.
    #[serde(default)]
    pub exploring: bool,
    #[serde(default)]
    pub unneeded: Unneeded,
}

/// Fields that are [read apart](crate::Field::read_apart), and that an answer may leave out.
pub type Unneeded = Vec<(KindRef, String)>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Question {
    /// The object with this ID. No answer means that the service confirmed its absence.
    ById(KindRef, String),
    /// Every object with these values.
    Matching(KindRef, Fields),
    NewestMicroversion(Api),
    /// A project's use of each limit of this quota; without a project, the defaults.
    Usage(KindRef, Option<String>),
    Footing,
}

impl Question {
    pub fn kind(&self) -> Option<KindRef> {
        match self {
            Self::ById(kind, _) | Self::Matching(kind, _) => Some(kind),
            Self::NewestMicroversion(_) | Self::Usage(..) | Self::Footing => None,
        }
    }

    pub fn api(&self) -> Option<Api> {
        match self {
            Self::ById(kind, _) | Self::Matching(kind, _) | Self::Usage(kind, _) => kind.api,
            Self::NewestMicroversion(api) => Some(*api),
            Self::Footing => Some(Api::Keystone),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Finding {
    Object(KindRef, Object),
    NewestMicroversion(Api, Microversion),
    Usage(KindRef, Option<String>, Usage),
    Footing(Footing),
    Refusal(KindRef, String),
}

/// By limit: its value, and how much of it is used.
pub type Usage = BTreeMap<String, (i64, i64)>;

/// What the caller's own access rests on, by ID. Changing these comes last.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Footing {
    /// The caller and its groups. Removing one of their grants revokes the token in use.
    pub revoking: BTreeSet<String>,
    /// Without these the caller may be unable to log in again.
    pub vital: BTreeSet<String>,
    /// The projects that the caller has a role in, and the domains whose projects all inherit one.
    pub reachable: BTreeSet<String>,
}

/// One of the replies to a [`Survey`] over NATS.
#[derive(Debug, Serialize, Deserialize)]
pub enum SurveyReply {
    /// Still reading.
    Alive,
    Chunk {
        number: usize,
        findings: Vec<Finding>,
    },
    End {
        chunks: usize,
    },
    Failed(String),
}

/// Work for one agent: one step, or several creates that go in one call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    pub place: Place,
    pub cloud_id: String,
    pub stack: String,
    /// The lease under which it was planned.
    pub epoch: u64,
    pub kind: KindRef,
    pub items: Vec<Item>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Item {
    pub step: usize,
    pub operation: Operation,
    /// What to create the object with, or the fields to change. Null returns a field to its default.
    pub fields: Fields,
    pub secrets: BTreeMap<String, Sealed>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Operation {
    /// `repeated` means that an earlier run may have sent the same create.
    Create {
        mark: Option<String>,
        repeated: bool,
        /// Without a mark: the IDs of objects that look the same, and are known not to be this one.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        namesakes: Vec<String>,
    },
    Update(Object),
    Delete(Object),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub step: usize,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// The object exists under this ID. What follows is mostly waiting.
    Accepted(String),
    /// The object as it now is, or as it was before its delete.
    Done(Object),
    /// It did not happen.
    Failed(String),
    /// The object was made, and went straight to a failed state.
    Stillborn(String),
    /// It may have happened, or may yet.
    Unknown(String),
}
