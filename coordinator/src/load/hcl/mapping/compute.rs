//! Nova's and Magnum's resource types, with those that proxied Neutron until provider 3.0.

use stackfleet_schemas::json;

use super::{Row, add_child, off_unless_set};
use crate::load::hcl::{
    draft::{Argument, Draft},
    error::{Result, bail, ensure},
    later::Later,
    value::{Entries, Value},
};

const NICS: &str = r#"[for at, nic in try(given.network, [for each in self.networks[*] : {}]) : merge({
    uuid = self.networks[at].network
    port = at == 0 ? self.port : self.networks[at].port
    mac = self.networks[at].mac
    fixed_ip_v4 = try(coalesce(self.networks[at].fixed_ip_v4), "")
    fixed_ip_v6 = try(coalesce(self.networks[at].fixed_ip_v6), "")
}, nic)]"#;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("compute_instance")
            .kind("server")
            .inert(&["force_delete", "vendor_options"])
            .only_unset(&["personality"])
            .renames("availability_zone_hints", "availability_zone")
            // The provider sends as it is what is in base64 already.
            .rewrites("user_data", "user_data", "try(base64decode(it), it)")
            .attribute("network", NICS)
            .adapt(server),
        Row::new("compute_quotaset").kind("compute_quota"),
        Row::new("compute_flavor").attribute("flavor_id", "self.id").adapt(|draft| off_unless_set(draft, "is_public")),
        Row::new("compute_flavor_access").renames("tenant_id", "project_id"),
        Row::new("compute_keypair").attribute("id", "try(given.name, self.name)").adapt(keypair),
        Row::new("compute_servergroup")
            .rewrites("policies", "policy", "one(it)")
            .attribute("policies", "[self.policy]")
            .adapt(|draft| draft.flatten("rules")),
        Row::new("compute_interface_attach")
            .kind("interface_attachment")
            .renames("instance_id", "server_id")
            .adapt(interface_attachment),
        Row::new("compute_volume_attach")
            .kind("volume_attachment")
            .renames("instance_id", "server_id")
            .inert(&["device", "multiattach", "vendor_options"])
            .attribute("device", "self.device"),
        Row::new("containerinfra_clustertemplate").adapt(|draft| off_unless_set(draft, "floating_ip_enabled")),
        Row::new("compute_secgroup").kind("security_group").adapt(security_group),
        Row::new("compute_floatingip").kind("floating_ip"),
        Row::new("compute_floatingip_associate")
            .kind("floating_ip_association")
            .renames("instance_id", "server_id")
            .inert(&["wait_until_associated"])
            .adapt(floating_ip_association),
    ]
}

fn server(draft: &mut Draft) -> Result<()> {
    for (id, name) in [("image_id", "image_name"), ("flavor_id", "flavor_name")] {
        if draft.get(id).is_some() {
            draft.without_effect(name);
        }
    }
    // Platform9 keeps it in the metadata.
    if let Some(priority) = draft.take("migration_priority") {
        let both = Value::list([draft.get("metadata").cloned().unwrap_or(Value::NULL), priority.value]);
        draft.set("metadata", draft.compute(r#"merge(it[0], {"migration-priority" = it[1]})"#, &both)?);
    }
    ensure!(
        !draft.get("user_data").and_then(Value::text).is_some_and(|data| data.starts_with("H4sI")),
        "compressed `user_data` is not supported; give it as text"
    );
    let accessed = r#"index([for nic in it : tostring(lookup(nic, "access_network", false))], "true")"#;
    if let Some(at) = draft.get("network").and_then(|nics| draft.compute(accessed, nics).ok()) {
        for version in ["v4", "v6"] {
            let nic = draft
                .compute("it[0][it[1]]", &Value::list([Later::attribute(&draft.address, "networks"), at.clone()]))?;
            let address = draft.compute(&format!(r#"try(coalesce(it.fixed_ip_{version}), "")"#), &nic)?;
            draft.attributes.insert(format!("access_ip_{version}"), address);
        }
    }
    each_block(draft, "network", nic)?;
    if draft.get("network").is_none() {
        draft.set("network", json!([]).into());
        draft.set_default("network_mode", Value::of("auto"));
        draft.controls.ignore.extend(["networks", "network_mode"].map(str::to_owned));
    }
    each_block(draft, "block_device", block_device)?;
    // As for the provider, the image counts only if some device puts it on a local disk.
    let on_local_disk =
        r#"anytrue([for each in it : contains(keys(each), "image_id") && each.destination_type == "local"])"#;
    if let Some(devices) = draft.get("block_device")
        && draft.compute(on_local_disk, devices)?.text().as_deref() == Some("false")
    {
        ["image_id", "image_name"].into_iter().for_each(|name| draft.without_effect(name));
    }
    draft.rewrite("scheduler_hints", "scheduler_hints", QUERY_AS_TEXT)
}

const QUERY_AS_TEXT: &str =
    r#"[for hints in it : {for name, hint in hints : name => name == "query" ? jsonencode(hint) : hint}]"#;

fn each_block(draft: &mut Draft, name: &str, change: fn(&mut Entries) -> Result<()>) -> Result<()> {
    let (mut blocks, mut changed) = (Vec::new(), Vec::new());
    for (span, block) in draft.take_items(name)? {
        let mut entries = block.entries().map_err(|error| error.at(span))?;
        entries.retain(|_, value| !value.is_null() && value.text().as_deref() != Some(""));
        change(&mut entries).map_err(|error| error.at(span))?;
        blocks.push(span);
        changed.push(Value::map(entries));
    }
    if let Some(&span) = blocks.first() {
        draft.arguments.insert(name.to_owned(), Argument { span, blocks, value: Value::list(changed) });
    }
    Ok(())
}

fn nic(nic: &mut Entries) -> Result<()> {
    if nic.contains_key("uuid") {
        nic.remove("name");
    }
    nic.remove("access_network");
    Ok(())
}

fn block_device(device: &mut Entries) -> Result<()> {
    let source = device.remove("source_type").and_then(|source| source.text());
    match (source.as_deref(), device.remove("uuid")) {
        (Some("blank"), None) => {}
        (Some(source @ ("image" | "volume" | "snapshot")), Some(id)) => drop(device.insert(format!("{source}_id"), id)),
        _ => bail!("a `block_device` needs `source_type`: `blank`, or `image`, `volume` or `snapshot` with a `uuid`"),
    }
    // Nova tells by the volume's type.
    device.remove("multiattach");
    let destination =
        if device.contains_key("volume_id") || device.contains_key("snapshot_id") { "volume" } else { "local" };
    for (name, default) in
        [("boot_index", json!(0)), ("delete_on_termination", json!(false)), ("destination_type", json!(destination))]
    {
        device.entry(name.to_owned()).or_insert(default.into());
    }
    Ok(())
}

fn keypair(draft: &mut Draft) -> Result<()> {
    ensure!(draft.get("public_key").is_some(), "a keypair needs `public_key`: Nova no longer generates keys");
    Ok(())
}

/// Nova would make a port on the network; we make it ourselves, so that it has an address of its own.
fn interface_attachment(draft: &mut Draft) -> Result<()> {
    let Some(network) = draft.take("network_id") else { return Ok(()) };
    let mut arguments = Entries::from([("network_id".to_owned(), network.value)]);
    let address = draft.take("fixed_ip").map(|ip| Value::list([Value::map([("ip_address", ip.value)])]));
    arguments.extend(address.map(|address| ("fixed_ip".to_owned(), address)));
    let port = draft.add_part("port", network.span, arguments, &[])?.address.clone();
    draft.set("port_id", Later::attribute(&port, "id"));
    for (name, field) in [("fixed_ip", "ip_address"), ("mac", "mac_address")] {
        draft.attributes.insert(name.to_owned(), Later::attribute(&port, field));
    }
    Ok(())
}

fn security_group(draft: &mut Draft) -> Result<()> {
    const NAMES: [(&str, &str); 5] = [
        ("ip_protocol", "protocol"),
        ("from_port", "port_range_min"),
        ("to_port", "port_range_max"),
        ("cidr", "remote_ip_prefix"),
        ("from_group_id", "remote_group_id"),
    ];
    let group = draft.id();
    for (span, rule) in draft.take_items("rule")? {
        let mut rule = rule.entries()?;
        if rule.remove("self").map_or(Ok(false), |flag| flag.flag()).map_err(|error| error.at(span))? {
            rule.insert("from_group_id".to_owned(), group.clone());
        }
        let ours = |name: String| {
            NAMES.iter().find(|(theirs, _)| *theirs == name).map_or(name, |(_, ours)| (*ours).to_owned())
        };
        let rule = Value::map(rule.into_iter().map(|(name, value)| (ours(name), value)));
        add_child(
            draft,
            "security_group_rule",
            (span, rule),
            ("security_group_id", &group),
            &NAMES.map(|(_, ours)| ours),
        )?;
    }
    Ok(())
}

/// With `fixed_ip` it goes to the NIC that has that address, and not to the first.
fn floating_ip_association(draft: &mut Draft) -> Result<()> {
    if let (Some(address), Some(Value::Later(server))) =
        (draft.get("fixed_ip"), draft.get("instance_id").map(Value::bare))
        && let Some((server, _)) = server.as_attribute()
    {
        let both = Value::list([Later::attribute(server, "networks"), address.clone()]);
        let port =
            draft.compute(r#"[for nic in it[0] : nic.port if lookup(nic, "fixed_ip_v4", "") == it[1]][0]"#, &both)?;
        draft.take("instance_id");
        draft.set("port_id", port);
    }
    Ok(())
}
