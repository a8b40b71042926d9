//! OpenStack's APIs, and which agent serves each.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Agent {
    Identity,
    Network,
    Compute,
    Storage,
    Baremetal,
}

impl Agent {
    pub const ALL: [Self; 5] = [Self::Identity, Self::Network, Self::Compute, Self::Storage, Self::Baremetal];

    pub fn name(self) -> &'static str {
        match self {
            Self::Identity => "identity",
            Self::Network => "network",
            Self::Compute => "compute",
            Self::Storage => "storage",
            Self::Baremetal => "baremetal",
        }
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Agent {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|agent| agent.name() == name);
        found.ok_or_else(|| format!("the agents are {}", Self::ALL.map(Self::name).join(", ")))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    Keystone,
    Neutron,
    Nova,
    Cinder,
    Glance,
}

pub struct ApiTraits {
    pub agent: Agent,
    /// Catalog types, the official one first.
    pub types: &'static [&'static str],
    /// The path segment to add to an endpoint that names no version.
    pub version: &'static str,
    /// The service's name in the `OpenStack-API-Version` header.
    pub microversion_name: Option<&'static str>,
    /// Whether a list takes one filter several times, meaning "any of these".
    pub repeats_filters: bool,
}

impl Api {
    pub const ALL: [Self; 5] = [Self::Keystone, Self::Neutron, Self::Nova, Self::Cinder, Self::Glance];

    pub fn traits(self) -> ApiTraits {
        let (agent, types, version, microversion_name): (_, &[_], _, _) = match self {
            Self::Keystone => (Agent::Identity, &["identity"], "v3", None),
            Self::Neutron => (Agent::Network, &["network"], "v2.0", None),
            Self::Nova => (Agent::Compute, &["compute"], "v2.1", Some("compute")),
            Self::Cinder => {
                (Agent::Storage, &["block-storage", "volumev3", "block-store", "volume"], "v3", Some("volume"))
            }
            Self::Glance => (Agent::Storage, &["image"], "v2", None),
        };
        ApiTraits { agent, types, version, microversion_name, repeats_filters: self == Self::Neutron }
    }

    pub fn agent(self) -> Agent {
        self.traits().agent
    }

    /// Whether each region has objects of its own.
    pub fn is_regional(self) -> bool {
        self != Self::Keystone
    }
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Microversion(pub u16, pub u16);

impl Microversion {
    pub fn parse(text: &str) -> Option<Self> {
        let (major, minor) = text.split_once('.')?;
        Some(Self(major.parse().ok()?, minor.parse().ok()?))
    }
}

impl fmt::Display for Microversion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}
