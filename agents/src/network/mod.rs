//! The network agent's odd kinds.

mod networks;
mod router;
mod router_interface;
mod security_group;

use stackfleet_schemas::KindRef;

use crate::driver::{Driver, quota::Quota};

pub fn driver(kind: KindRef) -> Option<&'static dyn Driver> {
    match kind.name {
        "network_quota" => Some(&Quota { defaults: "default", lists: true }),
        "network" => Some(&networks::Network),
        "subnet" => Some(&networks::Subnet),
        "network_rbac" => Some(&networks::Rbac),
        "router" => Some(&router::Router),
        "router_interface" => Some(&router_interface::RouterInterface),
        "security_group" => Some(&security_group::SecurityGroup),
        "security_group_rule" => Some(&security_group::Rule),
        _ => None,
    }
}
