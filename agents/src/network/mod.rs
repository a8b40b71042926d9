//! The network agent's odd kinds.

mod floating_ip;
mod lists;
mod networks;
pub mod port;
mod qos;
mod router;
mod router_interface;
mod routes;
mod security_group;

use stackfleet_schemas::KindRef;

use crate::driver::{Driver, quota::Quota};

pub fn driver(kind: KindRef) -> Option<&'static dyn Driver> {
    match kind.name {
        "network_quota" => Some(&Quota { defaults: "default", usage: "/details", lists: true }),
        "network" => Some(&networks::Network),
        "subnet" => Some(&networks::Subnet),
        "rbac_policy" => Some(&networks::Rbac),
        "subnet_route" => Some(&routes::SubnetRoute),
        "router_route" => Some(&routes::RouterRoute),
        "port" => Some(&port::Port),
        "port_security_group" => Some(&port::PortSecurityGroup),
        "floating_ip_association" => Some(&floating_ip::Association),
        "port_forwarding" => Some(&floating_ip::Forwarding),
        "qos_policy" => Some(&qos::Policy),
        "trunk" => Some(&lists::TRUNK),
        "address_group" => Some(&lists::ADDRESS_GROUP),
        "bandwidth_limit_rule" | "minimum_bandwidth_rule" | "dscp_marking_rule" => Some(&qos::Rule),
        "router" => Some(&router::Router),
        "router_interface" => Some(&router_interface::RouterInterface),
        "security_group" => Some(&security_group::SecurityGroup),
        "security_group_rule" => Some(&security_group::Rule),
        _ => None,
    }
}
