//! The compute agent's odd kinds.

mod aggregate;
mod attachments;
mod boot;
mod cluster_template;
mod flavor;
mod keypair;
mod platform9;
mod server;
mod server_changes;
mod server_group;

use stackfleet_schemas::KindRef;

use crate::driver::{
    Driver,
    access::Access,
    quota::{Many, Quota},
};

/// Each limit of a quota set, and its name among the absolute limits.
const ABSOLUTE_LIMITS: &[(&str, &str)] = &[
    ("cores", "maxTotalCores"),
    ("instances", "maxTotalInstances"),
    ("key_pairs", "maxTotalKeypairs"),
    ("metadata_items", "maxServerMeta"),
    ("ram", "maxTotalRAMSize"),
    ("server_group_members", "maxServerGroupMembers"),
    ("server_groups", "maxServerGroups"),
];

pub fn driver(kind: KindRef) -> Option<&'static dyn Driver> {
    match kind.name {
        "compute_quota" => {
            Some(&Quota { defaults: Some("defaults"), usage: Some("/detail"), many: Many::Absolute(ABSOLUTE_LIMITS) })
        }
        "flavor" => Some(&flavor::Flavor),
        "flavor_access" => Some(&Access {
            list: ("os-flavor-access", "flavor_access"),
            actions: ["addTenantAccess", "removeTenantAccess"],
            argument: "tenant",
        }),
        "keypair" => Some(&keypair::Keypair),
        "aggregate" => Some(&aggregate::Aggregate),
        "server" => Some(&server::Server),
        "server_group" => Some(&server_group::ServerGroup),
        "interface_attachment" => Some(&attachments::Interface),
        "volume_attachment" => Some(&attachments::Volume),
        "cluster_template" => Some(&cluster_template::ClusterTemplate),
        "cluster_blueprint" => Some(&platform9::blueprint::Blueprint),
        "cluster" => Some(&platform9::cluster::Cluster),
        "host" => Some(&platform9::host::Host),
        "host_config" => Some(&platform9::host_config::HostConfig),
        "host_config_assignment" => Some(&platform9::host_config::Assignment),
        "host_cluster_role" => Some(&platform9::role::ClusterRole),
        "host_role" => Some(&platform9::role::Granular),
        _ => None,
    }
}
