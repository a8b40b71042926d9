//! Networks, routers and security groups.

use stackfleet_schemas::{Json, json, plain};

use super::{
    super::Declaration,
    Converted, Converter,
    item::{Item, Stop},
};

pub fn network(converter: &mut Converter, item: &Item) -> Converted {
    let mut segment = stackfleet_schemas::Fields::new();
    for key in ["network_type", "physical_network", "segmentation_id"] {
        let value = Some(item.get(&format!("provider_{key}"))?).filter(|value| is_set(value));
        segment.extend(value.map(|value| (key.to_owned(), value.clone())));
    }
    let project = converter.named_by(item, "project", "project")?;
    let network = item.copy(&["name", "shared", "external", "mtu", "port_security_enabled", "dns_domain"])?;
    let network = network.with("project", project.clone()).with("segments", (!segment.is_empty()).then_some(segment));
    let network = converter.declare("network", network)?;
    converter.within(item, "subnets", |converter, item| subnet(converter, item, &network, &project));
    Ok(())
}

fn is_set(value: &Json) -> bool {
    !value.is_null() && *value != "" && *value != false
}

fn subnet(converter: &mut Converter, item: &Item, network: &str, project: &Json) -> Converted {
    if item.flag("use_default_subnetpool")? == Some(true) {
        return Err(Stop::Skip("a config names its subnet pool, and cannot ask for the default one".into()));
    }
    if ![project, &Json::Null].contains(&&converter.named_by(item, "project", "project")?) {
        item.skip("project", "a subnet is in its network's project");
    }
    let gateway = Some(item.get("gateway_ip")?).filter(|address| is_set(address));
    // Neutron would choose a gateway, but the playbook asks for none.
    let has_none = item.flag("no_gateway_ip")?.unwrap_or(gateway.is_none());
    let mut pools = item.list("allocation_pools")?.to_vec();
    if is_set(item.get("allocation_pool_start")?) {
        pools.push(json!({"start": item.get("allocation_pool_start")?, "end": item.required("allocation_pool_end")?}));
    }
    let pool_key = if item.get("subnet_pool")?.is_null() { "subnetpool" } else { "subnet_pool" };
    let subnet = item
        .copy(&["name", "cidr", "dns_nameservers", "enable_dhcp", "ip_version", "ipv6_address_mode", "ipv6_ra_mode"])?
        .with("network", network)
        .with("project", project.clone())
        .with("subnetpool", converter.named_by(item, pool_key, "subnet_pool")?)
        .with("gateway_ip", gateway.cloned())
        .with("no_gateway", has_none.then_some(true))
        .with("allocation_pool", (!pools.is_empty()).then_some(pools));
    let subnet = converter.declare("subnet", subnet)?;
    converter.within(item, "host_routes", |converter, item| {
        let route = Declaration::default().with("subnet", subnet.as_str());
        let route = route
            .with("destination_cidr", item.get("destination")?.clone())
            .with("next_hop", item.get("nexthop")?.clone());
        converter.declare("subnet_route", route).map(drop)
    });
    Ok(())
}

pub fn rbac(converter: &mut Converter, item: &Item) -> Converted {
    let network = converter.named_by(item, "network", "network")?;
    for project in item.list("projects")? {
        let project = if project == "*" { project.clone() } else { converter.find("project", project, &[])? };
        converter.declare(
            "rbac_policy",
            item.copy(&["access"])?.with("network", network.clone()).with("project", project),
        )?;
    }
    Ok(())
}

pub fn router(converter: &mut Converter, item: &Item) -> Converted {
    let project = converter.named_by(item, "project", "project")?;
    let external = converter.find("network", item.get("network")?, &[("external", &true.into())])?;
    let mut addresses = Vec::new();
    for address in item.list("external_fixed_ips")? {
        let either = |keys: [&str; 2]| keys.into_iter().find_map(|key| address.get(key)).cloned().unwrap_or_default();
        let subnet = converter.find("subnet", &either(["subnet", "subnet_id"]), &[("network", &external)])?;
        let given = [("subnet", subnet), ("ip_address", either(["ip", "ip_address"]))];
        addresses.push(given.into_iter().filter(|(_, value)| !value.is_null()).collect::<Json>());
    }
    let router = item.copy(&["name"])?.with("project", project.clone()).with("external_network", external);
    let router =
        converter.declare("router", router.with("external_fixed_ips", (!addresses.is_empty()).then_some(addresses)))?;
    let name = plain(item.required("name")?);
    converter.within(item, "interfaces", |converter, item| {
        let (field, id) = attachment(converter, item, &name, &project)?;
        converter
            .declare("router_interface", Declaration::default().with("router", router.as_str()).with(field, id))
            .map(drop)
    });
    Ok(())
}

/// The subnet of an interface, or the port that gives it another address than the gateway's.
fn attachment(converter: &mut Converter, item: &Item, router: &str, project: &Json) -> Converted<(&'static str, Json)> {
    if !item.value.is_object() {
        return Ok(("subnet", converter.find("subnet", &item.value, &[("project", project)])?));
    }
    let network = converter.find("network", item.get("net")?, &[("project", project)])?;
    let subnet = converter.find("subnet", item.required("subnet")?, &[("network", &network), ("project", project)])?;
    let address = item.get("portip")?;
    let is_gateway =
        converter.inventory.of("subnet").any(|each| each.object.id == subnet && each.get("gateway_ip") == address);
    if address.is_null() || is_gateway {
        return Ok(("subnet", subnet));
    }
    let name = format!("{router}-{}", plain(item.required("subnet")?));
    let why = "openstack-config makes such a port without a name; if it exists, give it this one before you plan";
    converter.notes.add(format!("the link from the port `{name}` to the one at {}", plain(address)), why);
    let port = Declaration::default().with("name", name).with("project", project.clone()).with("network", network);
    Ok((
        "port",
        converter.declare("port", port.with("fixed_ips", json!({"subnet": subnet, "ip_address": address})))?.into(),
    ))
}

pub fn security_group(converter: &mut Converter, item: &Item) -> Converted {
    let project = converter.named_by(item, "project", "project")?;
    let group = converter
        .declare("security_group", item.copy(&["name", "description", "stateful"])?.with("project", project.clone()))?;
    converter.rules.push(Rules {
        place: format!("{}.rules", item.place),
        list: item.take("rules").clone(),
        group,
        project,
    });
    Ok(())
}

/// A rule may name a group that comes later, so rules wait until every group is known.
pub struct Rules {
    place: String,
    list: Json,
    group: String,
    project: Json,
}

pub fn rules(converter: &mut Converter) {
    converter.span = converter.variables.span("openstack_security_groups");
    for Rules { place, list, group, project } in std::mem::take(&mut converter.rules) {
        converter.each(&place, &list, |converter, item| {
            if !item.value.is_object() {
                return Err(Stop::Invalid("expected the fields of a rule".into()));
            }
            let remote = converter.find("security_group", item.get("remote_group")?, &[("project", &project)])?;
            let mut rule =
                Declaration::default().with("security_group", group.as_str()).with("project", project.clone());
            for key in ["direction", "ethertype", "protocol", "port_range_min", "port_range_max", "remote_ip_prefix"] {
                rule = rule.with(key, item.get(key)?.clone());
            }
            converter.declare("security_group_rule", rule.with("remote_group", remote)).map(drop)
        });
    }
}
