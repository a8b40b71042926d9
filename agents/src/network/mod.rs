//! The network agent's odd kinds.

mod dns;
mod floating_ip;
mod lists;
mod load_balancer;
mod networks;
pub mod port;
mod qos;
mod router;
mod router_interface;
mod routes;
mod security_group;

use stackfleet_schemas::KindRef;

use crate::driver::{
    Driver,
    quota::{Many, Quota},
};

pub fn driver(kind: KindRef) -> Option<&'static dyn Driver> {
    match kind.name {
        "network_quota" => Some(&Quota { defaults: Some("default"), usage: Some("/details"), many: Many::Listed }),
        "network" => Some(&networks::Network),
        "subnet" => Some(&networks::Subnet),
        "rbac_policy" => Some(&networks::Rbac),
        "subnet_route" => Some(&routes::SubnetRoute),
        "router_route" => Some(&routes::RouterRoute),
        "port" => Some(&port::Port),
        "port_security_group" => Some(&port::PortSecurityGroup),
        "enforced_security_groups" => Some(&port::EnforcedGroups),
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
        // Each read of a quota keeps one of Octavia's database connections for a while, and fifty can take them all.
        "load_balancer_quota" => Some(&Quota { defaults: Some("default"), usage: None, many: Many::Listed }),
        "load_balancer" => Some(&load_balancer::LoadBalancer),
        "listener" | "lb_pool" | "lb_member" | "lb_monitor" | "l7_policy" | "l7_rule" => Some(&load_balancer::Part),
        "lb_flavor_profile" => Some(&load_balancer::Profile),
        "dns_quota" => Some(&Quota { defaults: None, usage: None, many: Many::Singly }),
        "dns_zone" | "dns_record_set" | "dns_zone_share" => Some(&dns::Dns),
        "dns_transfer_request" => Some(&dns::TransferRequest),
        "dns_transfer_acceptance" => Some(&dns::Acceptance),
        _ => None,
    }
}
