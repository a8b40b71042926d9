//! IP address arithmetic.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::{Args, Function, Json, MANY, Result};

pub const FUNCTIONS: &[Function] = &[
    ("cidrcontains", 2..=2, contains),
    ("cidrhost", 2..=2, host),
    ("cidrnetmask", 1..=1, netmask),
    ("cidrsubnet", 3..=3, subnet),
    ("cidrsubnets", 1..=MANY, subnets),
];

fn network(args: &Args) -> Result<IpNet> {
    let parsed = args.text(0)?.parse::<IpNet>();
    Ok(parsed.map_err(|_| "argument 1 must be a CIDR, such as 10.0.0.0/16")?.trunc())
}

/// The highest number that `bits` bits hold.
fn highest(bits: u8) -> u128 {
    u128::MAX.checked_shr(128 - u32::from(bits)).unwrap_or(0)
}

fn host_bits(network: IpNet) -> u8 {
    network.max_prefix_len() - network.prefix_len()
}

/// `None` past the network's end.
fn address(network: IpNet, offset: u128) -> Option<IpAddr> {
    (offset <= highest(host_bits(network))).then(|| match network.network() {
        IpAddr::V4(first) => Ipv4Addr::from_bits(first.to_bits() | offset as u32).into(),
        IpAddr::V6(first) => Ipv6Addr::from_bits(first.to_bits() | offset).into(),
    })
}

/// The host bits that are left once the prefix has grown by argument `at`.
fn bits_left(args: &Args, at: usize, network: IpNet) -> Result<u8> {
    let more = args.count(at)?;
    let left = u8::try_from(more).ok().and_then(|more| host_bits(network).checked_sub(more));
    left.ok_or_else(|| format!("a /{} prefix cannot grow by {more} bits", network.prefix_len()))
}

fn block(network: IpNet, offset: u128, bits: u8) -> Option<Json> {
    Some(format!("{}/{}", address(network, offset)?, network.max_prefix_len() - bits).into())
}

fn contains(args: &Args) -> Result {
    let (outer, inner) = (network(args)?, args.text(1)?);
    let inner = inner.parse::<IpNet>().ok().or_else(|| inner.parse::<IpAddr>().ok().map(IpNet::from));
    let inner = inner.ok_or("argument 2 must be an IP address or a CIDR")?;
    if inner.max_prefix_len() != outer.max_prefix_len() {
        return Err("one argument is IPv4 and the other IPv6".into());
    }
    Ok(outer.contains(&inner).into())
}

fn host(args: &Args) -> Result {
    let (network, number) = (network(args)?, args.integer(1)?);
    // -1 is the last address.
    let offset = u128::try_from(number).ok().or_else(|| highest(host_bits(network)).checked_sub(!number as u128));
    let found = offset.and_then(|offset| address(network, offset));
    Ok(found.ok_or_else(|| format!("a /{} prefix has no host {number}", network.prefix_len()))?.to_string().into())
}

fn netmask(args: &Args) -> Result {
    match network(args)? {
        IpNet::V4(network) => Ok(network.netmask().to_string().into()),
        IpNet::V6(_) => Err("IPv6 has no netmasks".into()),
    }
}

fn subnet(args: &Args) -> Result {
    let (network, number) = (network(args)?, args.integer(2)?);
    let bits = bits_left(args, 1, network)?;
    let added = host_bits(network) - bits;
    let valid = u128::try_from(number).ok().filter(|number| *number <= highest(added));
    let found = valid.and_then(|number| block(network, number.unbounded_shl(bits.into()), bits));
    found.ok_or_else(|| format!("{added} new bits cannot hold subnet number {number}"))
}

fn subnets(args: &Args) -> Result {
    let network = network(args)?;
    let mut free = Some(0u128);
    let blocks = args.rest(1, |args, at| bits_left(args, at, network))?.into_iter().map(|bits| {
        if bits == host_bits(network) {
            return Err("each prefix must grow by at least one bit".to_owned());
        }
        let length = 1 << bits;
        let start = free.and_then(|free| free.checked_next_multiple_of(length));
        free = start.and_then(|start| start.checked_add(length));
        let found = start.and_then(|start| block(network, start, bits));
        found.ok_or_else(|| format!("no room is left for a /{}", network.max_prefix_len() - bits))
    });
    blocks.collect()
}
