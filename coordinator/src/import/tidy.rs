//! What a kind's declaration does not tell: the values that a service chooses by itself, and what it shows elsewhere.

use std::net::IpAddr;

use ipnet::IpNet;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, JsonMap, items, json, types::parse_cidr};

use super::{
    inventory::Item,
    machinery::{self, Machinery, Part},
};

/// The types of network that Neutron allocates by itself, with the MTU that each gets on plain Ethernet.
const OVERLAYS: &[(&str, u64)] = &[("geneve", 1442), ("gre", 1458), ("local", 1500), ("vxlan", 1450)];
const STOCK_TIMEOUTS: &[(&str, u64)] = &[
    ("timeout_client_data", 50_000),
    ("timeout_member_connect", 5_000),
    ("timeout_member_data", 50_000),
    ("timeout_tcp_inspect", 0),
];
const GENERATED_MAC: &str = "fa:16:3e:";
const DEFAULT_ZONE: &str = "nova";

pub fn is_uuid(text: &str) -> bool {
    text.len() == 36 && uuid::Uuid::try_parse(text).is_ok()
}

pub fn is_empty(value: &Json) -> bool {
    value.is_null() || *value == "" || *value == json!([]) || *value == json!({})
}

pub fn apply<'a>(item: Item<'a>, fields: &mut Fields, machinery: &Machinery<'a>) {
    let is_declared =
        |id: &Json| item.inventory.find("port", id).is_some_and(|port| machinery.part(port) != Some(Part::ByProduct));
    if item.kind.field("name").is_some() {
        fields.insert("name".into(), item.name().into());
    }
    drop_if(fields, "availability_zone", DEFAULT_ZONE);
    match item.kind.name {
        "project" => drop_if(fields, "parent", item.text("domain")),
        "network" => network(item, fields),
        "subnet" => subnet(item, fields),
        "port" => port(item, fields),
        "router" => {
            // The address says which subnet.
            each_record(fields, "external_fixed_ips", |address| drop(address.remove("subnet")));
        }
        "router_interface" => drop(fields.remove(if is_declared(item.get("port")) { "subnet" } else { "port" })),
        "floating_ip" if item.target("port").is_some_and(|port| items(port.get("fixed_ips")).len() == 1) => {
            fields.remove("fixed_ip");
        }
        "security_group" if !has_default_rules(item) => drop(fields.insert("delete_default_rules".into(), true.into())),
        // The prefix says which.
        "security_group_rule" if fields.contains_key("remote_ip_prefix") => drop(fields.remove("ethertype")),
        "server" => server(item, fields, is_declared),
        "aggregate" => drop_keys(fields, "metadata", &["availability_zone"]),
        "volume" => volume(item, fields),
        "image" => drop_keys(fields, "properties", &["os_glance", "owner_specified.openstack."]),
        "load_balancer" => {
            // The port says which address, and the subnet which network.
            let implied: &[&str] = match is_declared(item.get("vip_port")) {
                true => &["vip_subnet", "vip_network", "vip_address"],
                false => &["vip_port", "vip_network"],
            };
            fields.retain(|name, _| !implied.contains(&name.as_str()));
        }
        "listener" => STOCK_TIMEOUTS.iter().for_each(|(name, milliseconds)| drop_if(fields, name, *milliseconds)),
        "baremetal_node" => {
            drop_if(fields, "owner", item.inventory.caller.project.clone());
            // Power comes and goes with deployments, and an available node has been managed and cleaned.
            let is_available = *item.get("available") == true;
            let is_implied = |name: &str| name == "clean" || (name == "manage" && is_available);
            fields.retain(|name, value| {
                name != "target_power_state" && !is_implied(name) && (*value != false || name == "automated_clean")
            });
        }
        "image_member" => drop_if(fields, "status", "pending"),
        _ => {}
    }
}

fn drop_if(fields: &mut Fields, name: &str, chosen: impl Into<Json>) {
    if fields.get(name) == Some(&chosen.into()) {
        fields.remove(name);
    }
}

fn drop_keys(fields: &mut Fields, map: &str, prefixes: &[&str]) {
    if let Some(Json::Object(entries)) = fields.get_mut(map) {
        entries.retain(|key, _| !prefixes.iter().any(|prefix| key.starts_with(prefix)));
    }
    drop_if(fields, map, json!({}));
}

fn each_record(fields: &mut Fields, list: &str, change: impl Fn(&mut JsonMap)) {
    fields
        .get_mut(list)
        .and_then(Json::as_array_mut)
        .into_iter()
        .flatten()
        .filter_map(Json::as_object_mut)
        .for_each(change);
}

fn network(item: Item<'_>, fields: &mut Fields) {
    let declared_apart = item.referrers("segment").filter(|segment| !segment.name().is_empty()).collect_vec();
    let mut segments = items(&fields.remove("segments").unwrap_or_default()).to_vec();
    segments.retain(|each| {
        let is_this = |segment: &Item<'_>| {
            ["network_type", "physical_network", "segmentation_id"].iter().all(|key| *segment.get(key) == each[key])
        };
        !declared_apart.iter().any(is_this)
    });
    let overlay = OVERLAYS.iter().find(|(name, _)| matches!(&segments[..], [only] if only["network_type"] == *name));
    drop_if(fields, "mtu", overlay.map_or(1500, |(_, mtu)| *mtu));
    if overlay.is_none() && !segments.is_empty() {
        fields.insert("segments".into(), segments.into());
    }
}

fn subnet(item: Item<'_>, fields: &mut Fields) {
    fields.remove("prefix_length");
    fields.remove("ip_version");
    let Some(cidr) = parse_cidr(item.text("cidr")) else { return };
    let is_host = |address: &IpAddr| *address != cidr.network();
    let (Some(first), Some(last)) = (cidr.hosts().find(is_host), cidr.hosts().next_back()) else { return };
    // Releases differ in the gateway that they choose for IPv6.
    if let IpNet::V4(_) = cidr {
        drop_if(fields, "gateway_ip", first.to_string());
    }
    let gateway = item.text("gateway_ip").parse::<IpAddr>().ok();
    let start = cidr.hosts().filter(is_host).find(|address| Some(*address) != gateway);
    drop_if(fields, "allocation_pool", json!([{"start": start, "end": last}]));
}

fn port(item: Item<'_>, fields: &mut Fields) {
    let owner = item.text("device_owner");
    if ["compute:", "network:", "trunk:"].iter().any(|service| owner.starts_with(service)) {
        fields.retain(|name, _| !matches!(name.as_str(), "device_owner" | "device_id" | "host_id"));
    }
    if owner.starts_with("compute:") {
        // Nova sets it to the server's host name.
        fields.remove("dns_name");
    }
    if item.text("mac_address").starts_with(GENERATED_MAC) {
        fields.remove("mac_address");
    }
    // Left out, they would be an address and the default group.
    fields.set_default("fixed_ips".into(), json!([]));
    if *item.get("port_security_enabled") == true {
        security_groups(item, fields);
    }
}

fn security_groups(item: Item<'_>, fields: &mut Fields) {
    let Some(groups) = item.object.fields.get("security_groups") else { return };
    match items(groups) {
        [] => drop(fields.insert("security_groups".into(), json!([]))),
        [only] if item.inventory.find("security_group", only).is_some_and(machinery::is_made_on_demand) => {
            drop(fields.remove("security_groups"))
        }
        _ => {}
    }
}

/// Whether a security group still has every rule that Neutron gave it.
pub fn has_default_rules(group: Item<'_>) -> bool {
    let rules = group.referrers("security_group_rule").filter(|rule| rule.text("security_group") == group.object.id);
    let given = if machinery::is_made_on_demand(group) { 4 } else { 2 };
    rules.filter(|rule| rule.kind.is_machinery(&rule.object.fields)).count() == given
}

fn server(item: Item<'_>, fields: &mut Fields, is_declared: impl Fn(&Json) -> bool) {
    each_record(fields, "networks", |nic| match nic.get("port").is_some_and(&is_declared) {
        true => nic.retain(|key, _| key == "port"),
        false => drop(nic.remove("port")),
    });
    security_groups(item, fields);
    drop_if(fields, "description", item.name());

    let is_member = |group: &Item<'_>| items(group.get("members")).iter().any(|id| *id == item.object.id);
    if let Some(group) = item.inventory.of("server_group").find(is_member) {
        fields.insert("scheduler_hints".into(), json!({"group": group.object.id}));
    }
    let devices = block_devices(item).into_iter().map(|volume| {
        if !is_own_volume(item, volume) {
            return json!({"volume": volume.object.id});
        }
        let mut device = stackfleet_schemas::fields([("volume_size", volume.get("size").clone())]);
        let source = ["snapshot", "image"].into_iter().find(|source| volume.get(source).is_string());
        device.extend(source.into_iter().chain(own_type(volume)).map(|key| (key.to_owned(), volume.get(key).clone())));
        device.into()
    });
    fields.insert("block_devices".into(), devices.collect());
    drop_if(fields, "block_devices", json!([]));
}

fn is_own_volume(server: Item<'_>, volume: Item<'_>) -> bool {
    items(server.get("own_volumes")).iter().any(|id| *id == volume.object.id)
}

/// The volume that a server boots from, then those that go when it does.
pub fn block_devices(server: Item<'_>) -> Vec<Item<'_>> {
    let attachments = server.referrers("volume_attachment");
    let in_order = attachments.sorted_by_key(|each| (each.text("device").len(), each.text("device")));
    let volumes = in_order.filter_map(|attachment| attachment.target("volume")).enumerate();
    let boots = |position| position == 0 && server.text("image").is_empty();
    volumes
        .filter(|(position, volume)| boots(*position) || is_own_volume(server, *volume))
        .map(|(_, each)| each)
        .collect()
}

/// The field's name, unless the volume has the type that Cinder starts with.
fn own_type(volume: Item<'_>) -> Option<&'static str> {
    volume.target("volume_type").filter(|found| found.name() != "__DEFAULT__").map(|_| "volume_type")
}

fn volume(item: Item<'_>, fields: &mut Fields) {
    if own_type(item).is_none() {
        fields.remove("volume_type");
    }
    // A copy inherits the image of its original.
    if ["snapshot", "source_volume", "backup"].iter().any(|source| fields.contains_key(source)) {
        fields.remove("image");
    }
    drop_keys(fields, "metadata", &["attached_mode", "readonly", "src_backup_id"]);
}
