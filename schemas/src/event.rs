//! What happens during an apply. Progress, the final report and monitoring are all built from these.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Address;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Create,
    Update,
    Replace,
    Delete,
    /// An existing object comes under the config.
    Adopt,
    /// An adopted object leaves the config, and stays in the cloud.
    Release,
    /// The same object under a new address.
    Move,
}

impl Action {
    /// The verb, and its past tense.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Create => ("create", "created"),
            Self::Update => ("update", "updated"),
            Self::Replace => ("replace", "replaced"),
            Self::Delete => ("delete", "deleted"),
            Self::Adopt => ("adopt", "adopted"),
            Self::Release => ("release", "released"),
            Self::Move => ("move", "moved"),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.words().0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Status {
    Done,
    Failed {
        error: String,
    },
    /// The request may have taken effect. The next run finds out.
    Unknown {
        error: String,
    },
    /// `because` failed; without one, the run was stopped first.
    Skipped {
        #[serde(serialize_with = "as_text")]
        because: Option<Address>,
    },
}

fn as_text<S: serde::Serializer>(address: &Option<Address>, serializer: S) -> Result<S::Ok, S::Error> {
    address.as_ref().map(Address::to_string).serialize(serializer)
}

#[derive(Clone, Debug)]
pub enum Event {
    Started(Address),
    Finished { address: Address, id: Option<String>, status: Status },
    Notice(String),
}
