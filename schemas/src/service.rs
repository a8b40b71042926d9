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
    Barbican,
    CloudKitty,
    Octavia,
    Designate,
    Magnum,
    Resmgr,
    Manila,
    Ironic,
    Inspector,
}

/// How an API takes a change to an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    Put,
    Patch,
    JsonPatch,
}

/// How a list goes on past its first reply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Paging {
    /// By a link to the next page. This query asks for long pages, or for links at all.
    Linked(&'static str),
    /// By `offset`, and no reply says whether there is more.
    Offset,
    /// It does not: it ends at this many items without a word.
    CutAt(usize),
}

/// How an API answers a GET of an object that is not there, besides with a 404.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Absence {
    Null,
    /// For text that could be neither an ID nor a name.
    BadRequest,
}

pub struct ApiTraits {
    pub agent: Agent,
    /// Catalog types, the official one first.
    pub types: &'static [&'static str],
    /// The path segment to add to an endpoint that names no version.
    pub version: &'static str,
    /// The header that asks for a microversion, and what precedes the number in it.
    pub microversion_header: Option<(&'static str, &'static str)>,
    /// Whether a list takes one filter several times, meaning "any of these".
    pub repeats_filters: bool,
    /// Whether a name does in an ID's place, where lists have no filter for it.
    pub gets_by_name: bool,
    /// Whether a GET loads the whole tree around an object, which a list filtered by `id` does not.
    pub lists_shallowly: bool,
    pub absence: Option<Absence>,
    /// Whether a list takes `fields`, and is much cheaper for it.
    pub selects_keys: bool,
    /// Whether an operator may leave out whole collections, whose paths are then not found.
    pub has_extensions: bool,
    /// For an API with no microversions: whether its root lists every version that it has, as `v2.27`.
    pub lists_versions: bool,
    /// The kinds whose names it stores without the spaces at their ends.
    pub trims_names_of: &'static [&'static str],
    pub paging: Paging,
    /// The paths of lists that are paged in another way.
    pub odd_lists: &'static [(&'static str, Paging)],
    pub update: Update,
    /// Words in a 400 or 409 which mean that the object is only busy.
    pub busy: &'static [&'static str],
}

impl ApiTraits {
    pub fn paging(&self, path: &str) -> Paging {
        self.odd_lists.iter().find(|(odd, _)| *odd == path).map_or(self.paging, |(_, paging)| *paging)
    }
}

/// Since 2025.1 these lists end at `max_db_limit`, and say so only to a request that names a limit.
const KEYSTONES_LISTS: &[(&str, Paging)] = {
    let asked = Paging::Linked("limit=1000");
    &[("users", asked), ("groups", asked), ("projects", asked), ("domains", asked)]
};

impl Api {
    #[rustfmt::skip]
    pub const ALL: [Self; 14] = [
        Self::Keystone, Self::Neutron, Self::Nova, Self::Cinder, Self::Glance, Self::Barbican, Self::CloudKitty,
        Self::Octavia, Self::Designate, Self::Magnum, Self::Resmgr, Self::Manila, Self::Ironic, Self::Inspector,
    ];

    pub fn traits(self) -> ApiTraits {
        use Agent::*;
        let plain = |agent, types, version| ApiTraits {
            agent,
            types,
            version,
            microversion_header: None,
            repeats_filters: false,
            gets_by_name: false,
            lists_shallowly: false,
            absence: None,
            selects_keys: false,
            has_extensions: false,
            lists_versions: false,
            trims_names_of: &[],
            paging: Paging::Linked(""),
            odd_lists: &[],
            update: Update::Put,
            busy: &[],
        };
        match self {
            Self::Keystone => ApiTraits {
                update: Update::Patch,
                odd_lists: KEYSTONES_LISTS,
                trims_names_of: &["domain", "project", "user", "group"],
                ..plain(Identity, &["identity"], "v3")
            },
            Self::Barbican => ApiTraits {
                paging: Paging::Linked("limit=100"),
                trims_names_of: &["secret"],
                ..plain(Identity, &["key-manager"], "v1")
            },
            // Two prices made at once can deadlock in its database, which it reports as a bad type.
            Self::CloudKitty => ApiTraits { busy: &["No mapping type"], ..plain(Identity, &["rating"], "v1") },
            Self::Neutron => ApiTraits {
                repeats_filters: true,
                selects_keys: true,
                has_extensions: true,
                ..plain(Network, &["network"], "v2.0")
            },
            Self::Octavia => {
                ApiTraits { lists_versions: true, lists_shallowly: true, ..plain(Network, &["load-balancer"], "v2") }
            }
            Self::Designate => ApiTraits {
                paging: Paging::Linked("limit=max"),
                update: Update::Patch,
                ..plain(Network, &["dns"], "v2")
            },
            Self::Nova => ApiTraits {
                microversion_header: Some(("openstack-api-version", "compute ")),
                odd_lists: &[("os-server-groups", Paging::Offset)],
                ..plain(Compute, &["compute"], "v2.1")
            },
            Self::Magnum => ApiTraits {
                update: Update::JsonPatch,
                ..plain(Compute, &["container-infrastructure-management", "container-infra"], "v1")
            },
            Self::Resmgr => {
                ApiTraits { gets_by_name: true, absence: Some(Absence::Null), ..plain(Compute, &["resmgr"], "v2") }
            }
            Self::Cinder => ApiTraits {
                microversion_header: Some(("openstack-api-version", "volume ")),
                trims_names_of: &["volume", "snapshot", "backup", "qos_spec"],
                ..plain(Storage, &["block-storage", "volumev3", "block-store", "volume"], "v3")
            },
            Self::Glance => plain(Storage, &["image"], "v2"),
            Self::Manila => ApiTraits {
                microversion_header: Some(("x-openstack-manila-api-version", "")),
                // For an admin, the second takes `offset` for a filter that nothing matches.
                odd_lists: &[
                    ("share-networks/detail", Paging::Offset),
                    ("security-services/detail", Paging::CutAt(1000)),
                ],
                ..plain(Storage, &["shared-file-system", "sharev2"], "v2")
            },
            Self::Ironic => ApiTraits {
                microversion_header: Some(("x-openstack-ironic-api-version", "")),
                gets_by_name: true,
                absence: Some(Absence::BadRequest),
                update: Update::JsonPatch,
                busy: &["is locked by host", "state transition is in progress"],
                ..plain(Baremetal, &["baremetal"], "v1")
            },
            Self::Inspector => plain(Baremetal, &["baremetal-introspection"], "v1"),
        }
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
