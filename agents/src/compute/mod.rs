//! The compute agent's odd kinds.

mod aggregate;
mod attachments;
mod boot;
mod flavor;
mod keypair;
mod server;
mod server_changes;
mod server_group;

use stackfleet_schemas::KindRef;

use crate::driver::{Driver, access::Access, quota::Quota};

pub fn driver(kind: KindRef) -> Option<&'static dyn Driver> {
    match kind.name {
        "compute_quota" => Some(&Quota { defaults: "defaults", usage: "/detail", lists: false }),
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
        _ => None,
    }
}
