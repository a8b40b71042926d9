//! The request that creates a server, which has little in common with how one is read.

use base64::prelude::{BASE64_STANDARD, Engine};
use stackfleet_schemas::{Fields, Json, items, json};

use crate::{
    driver::{Endpoint, text},
    openstack::{Error, Request, Result},
};

/// Returns the server's ID.
pub async fn boot(at: &Endpoint<'_>, declared: &Fields) -> Result<String> {
    let get = |name: &str| declared.get(name).unwrap_or(&Json::Null);
    let networks: Vec<Json> = items(get("networks")).iter().map(|nic| nic_request(nic, ["uuid", "port"])).collect();
    let devices = items(get("block_devices"))
        .iter()
        .enumerate()
        .map(|(position, device)| block_device(position, device, get("image")));
    let server = json!({
        "name": get("name"),
        "description": get("description"),
        "flavorRef": get("flavor"),
        "imageRef": get("image"),
        "block_device_mapping_v2": non_empty(devices.collect()),
        "networks": if networks.is_empty() { get("network_mode").as_str().unwrap_or("none").into() } else { Json::from(networks) },
        "security_groups": non_empty(items(get("security_groups")).iter().map(|id| json!({"name": id})).collect()),
        "key_name": key_name(at, text(declared, "key_pair")).await?,
        "user_data": get("user_data").as_str().map(|data| BASE64_STANDARD.encode(data)),
        "adminPass": get("admin_pass"),
        "config_drive": get("config_drive"),
        "availability_zone": get("availability_zone"),
        "hypervisor_hostname": get("hypervisor_hostname"),
        "metadata": get("metadata"),
        "tags": non_empty(items(get("tags")).to_vec()),
    });
    let mut hints = get("scheduler_hints").as_object().cloned().unwrap_or_default();
    let additional = hints.remove("additional_properties");
    hints.extend(additional.as_ref().and_then(Json::as_object).cloned().unwrap_or_default());

    let body = json!({"server": without_nulls(server), "os:scheduler_hints": hints});
    // The first to take a hypervisor's name.
    let reply = at.at_microversion(2, 74).service.send(Request::post(at.kind.rest.path).json(body)).await?;
    reply["server"]["id"].as_str().map(str::to_owned).ok_or_else(|| Error::unreadable("Nova sent a server with no ID"))
}

/// A port says everything; `keys` are the request's names for a network and a port.
pub fn nic_request(nic: &Json, keys: [&str; 2]) -> Json {
    match &nic["port"] {
        Json::Null => without_nulls(
            json!({keys[0]: nic["network"], "fixed_ip": nic["fixed_ip_v4"].as_str().or(nic["fixed_ip_v6"].as_str())}),
        ),
        port => json!({keys[1]: port}),
    }
}

/// The first device is the one to boot from, unless the server has an image for that.
fn block_device(position: usize, device: &Json, image: &Json) -> Json {
    let mut mapping = device.as_object().cloned().unwrap_or_default();
    let sources = ["volume", "image", "snapshot"].map(|source| Some((source, mapping.remove(source)?)));
    let (source, id) = sources.into_iter().flatten().next().unwrap_or(("blank", Json::Null));
    mapping.entry("destination_type").or_insert("volume".into());
    // A volume that Nova makes is in no ledger, so nothing else would ever delete it.
    mapping.entry("delete_on_termination").or_insert((source != "volume").into());
    mapping.entry("boot_index").or_insert(if position == 0 && image.is_null() { 0 } else { -1 }.into());
    mapping.extend([("source_type".to_owned(), source.into()), ("uuid".to_owned(), id)]);
    without_nulls(mapping.into())
}

async fn key_name<'k>(at: &Endpoint<'_>, keypair: &'k str) -> Result<Option<&'k str>> {
    let Some((user, name)) = keypair.split_once('/') else { return Ok(None) };
    if at.service.client.caller().await?.user != user {
        return Err(Error::other(format!(
            "the keypair `{name}` is another user's, and Nova boots only with the caller's; put the key in `user_data`"
        )));
    }
    Ok(Some(name))
}

fn non_empty(list: Vec<Json>) -> Json {
    if list.is_empty() { Json::Null } else { list.into() }
}

fn without_nulls(mut body: Json) -> Json {
    if let Json::Object(entries) = &mut body {
        entries.retain(|_, value| !value.is_null());
    }
    body
}
