//! Whether a subnet's CIDR, gateway and pools fit together. A certain flaw is one that Neutron's own checks refuse.

use std::{net::IpAddr, ops::RangeInclusive};

use ipnet::IpNet;
use itertools::Itertools;

use crate::{Fields, Json, items, kind::Flaw, types::parse_cidr};

/// It stands in for a prefix that is yet to be delegated, so any number of subnets may have it.
pub const PROVISIONAL_CIDR: &str = "::/64";

type Pool = RangeInclusive<IpAddr>;

pub(super) fn inspect(fields: &Fields) -> Vec<Flaw> {
    let get = |name| fields.get(name).unwrap_or(&Json::Null);
    let address = |value: &Json| value.as_str()?.parse::<IpAddr>().ok();
    let Some(cidr) = get("cidr").as_str().filter(|cidr| *cidr != PROVISIONAL_CIDR).and_then(parse_cidr) else {
        return Vec::new();
    };
    let pool = |pool: &Json| Some(address(&pool["start"])?..=address(&pool["end"])?);
    let pools = items(get("allocation_pool")).iter().filter_map(pool).sorted_by_key(|pool| *pool.start()).collect_vec();

    let gateway = match address(get("gateway_ip")) {
        Some(gateway) => of_gateway(cidr, gateway, &pools),
        None if fields.contains_key("gateway_ip") || fields.get("no_gateway").is_some_and(|it| it != false) => None,
        None => of_default_gateway(cidr, &pools),
    };
    [of_size(cidr, fields.get("enable_dhcp")), gateway, of_pools(cidr, &pools)].into_iter().flatten().collect()
}

fn of_size(cidr: IpNet, enable_dhcp: Option<&Json>) -> Option<Flaw> {
    if cidr.prefix_len() == 0 {
        return Some(Flaw::certain("cidr", format!("{cidr} is every address"), "give a longer prefix, such as /24"));
    }
    let longest = cidr.max_prefix_len() - 2;
    let flaw = match enable_dhcp {
        _ if cidr.prefix_len() <= longest => return None,
        // A subnet that exists may have it off already.
        None => Flaw::likely,
        Some(Json::Bool(true)) => Flaw::certain,
        Some(_) => return None,
    };
    let remedy = format!("give a prefix of /{longest} or shorter, or set `enable_dhcp` to false");
    Some(flaw("cidr", format!("{cidr} is too small for DHCP"), remedy))
}

/// The addresses that a pool may have.
fn usable(cidr: IpNet) -> Option<Pool> {
    let mut hosts = cidr.hosts();
    let first = hosts.nth(usize::from(cidr.addr().is_ipv6()))?;
    Some(first..=hosts.next_back().unwrap_or(first))
}

fn spelled(pool: &Pool) -> String {
    format!("{} to {}", pool.start(), pool.end())
}

fn choose_within(cidr: IpNet) -> String {
    usable(cidr).map_or("widen `cidr`".to_owned(), |usable| format!("choose from {}", spelled(&usable)))
}

fn of_gateway(cidr: IpNet, gateway: IpAddr, pools: &[Pool]) -> Option<Flaw> {
    let certain =
        |why: String, remedy: String| Some(Flaw::certain("gateway_ip", format!("the gateway {gateway} {why}"), remedy));
    if gateway.is_ipv4() != cidr.addr().is_ipv4() {
        certain(format!("is of another IP version than {cidr}"), choose_within(cidr))
    } else if gateway.is_ipv4() && [cidr.network(), cidr.broadcast()].contains(&gateway) {
        certain(format!("is the network or broadcast address of {cidr}"), "choose an address between those two".into())
    } else if let Some(pool) = pools.iter().find(|pool| pool.contains(&gateway)) {
        certain(format!("is inside the pool {}", spelled(pool)), "move the gateway, or split the pool around it".into())
    } else {
        // Neutron takes it, and a link-local gateway is usual in IPv6.
        let is_link_local = matches!(gateway, IpAddr::V6(gateway) if gateway.is_unicast_link_local());
        let remedy = format!("unless hosts reach it on their link, {}", choose_within(cidr));
        (!cidr.contains(&gateway) && !is_link_local)
            .then(|| Flaw::likely("gateway_ip", format!("the gateway {gateway} is outside {cidr}"), remedy))
    }
}

/// Only likely, since a subnet that exists may have another gateway.
fn of_default_gateway(cidr: IpNet, pools: &[Pool]) -> Option<Flaw> {
    let gateway = *usable(cidr).filter(|_| cidr.addr().is_ipv4())?.start();
    let pool = pools.iter().find(|pool| pool.contains(&gateway))?;
    let message = format!("the pool {} has {gateway}, which a new subnet takes as its gateway", spelled(pool));
    Some(Flaw::likely("allocation_pool", message, "start the pool after it, or give `gateway_ip` or `no_gateway`"))
}

/// `pools` are in order.
fn of_pools(cidr: IpNet, pools: &[Pool]) -> Option<Flaw> {
    let flaw = |message, remedy: String| Some(Flaw::certain("allocation_pool", message, remedy));
    let usable = usable(cidr);
    let mut ends = pools.iter().flat_map(|pool| [pool.start(), pool.end()]);
    if let Some(end) = ends.find(|end| !usable.as_ref().is_some_and(|usable| usable.contains(*end))) {
        let why = if cidr.contains(end) { "is no host's address in" } else { "is outside" };
        return flaw(format!("{end} {why} {cidr}"), choose_within(cidr));
    }
    if let Some(pool) = pools.iter().find(|pool| pool.is_empty()) {
        return flaw(format!("the pool {} is backwards", spelled(pool)), "swap `start` and `end`".into());
    }
    let (one, other) = pools.iter().tuple_windows().find(|(one, other)| other.start() <= one.end())?;
    flaw(format!("the pools {} and {} overlap", spelled(one), spelled(other)), "join them into one".into())
}
