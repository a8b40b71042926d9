//! What inspection found on a node, from Ironic's inventory or from Inspector.

use stackfleet_schemas::{Api, Fields, Json, JsonMap, Microversion, fields, items, json};

use super::{
    machine::{self, Target},
    walk::Walk,
};
use crate::{
    driver::Endpoint,
    openstack::{Request, Result, Service, escape},
};

/// Our summary in the node's `extra`, with the time of the inspection. It saves each plan a call per node.
const NOTE: &str = "stackfleet_inspected";

/// The summary on `node`, unless the node has been inspected since.
pub fn noted(node: &Fields) -> Option<&JsonMap> {
    let note = &node.get("extra")?[NOTE];
    note["found"].as_object().filter(|_| Some(&note["at"]) == node.get("inspection_finished_at"))
}

/// Empty where neither service has data that the caller may read.
pub async fn fetch(nodes: &Endpoint<'_>, id: &str) -> Result<Fields> {
    let mut sources = Vec::new();
    let inventory = Microversion(1, 81);
    if nodes.service.advertised_microversion().await? >= inventory {
        sources.push((nodes.service, Request::get(format!("{}/inventory", nodes.path_of(id))).at_least(inventory)));
    }
    if nodes.service.offers(Api::Inspector).await? {
        let inspector = Service::new(nodes.service.client, Api::Inspector, nodes.service.region);
        sources.push((inspector, Request::get(format!("introspection/{}/data", escape(id)))));
    }
    for (service, request) in sources {
        match service.send(request).await {
            Err(error) if error.is_absence() || error.status() == Some(403) => {}
            data => return Ok(summary(&data?["inventory"])),
        }
    }
    Ok(Fields::new())
}

fn summary(inventory: &Json) -> Fields {
    let interface = |each: &Json| json!({"name": each["name"], "mac": each["mac_address"], "ip": each["ipv4_address"]});
    fields([
        ("cpu_count", inventory["cpu"]["count"].clone()),
        ("cpu_arch", inventory["cpu"]["architecture"].clone()),
        ("memory_mb", inventory["memory"]["physical_mb"].clone()),
        ("interfaces", items(&inventory["interfaces"]).iter().map(interface).collect()),
    ])
}

pub async fn inspect(walk: &mut Walk<'_>) -> Result<()> {
    if walk.node.get("inspection_finished_at").is_null() && walk.reach(Target::Manageable).await? {
        walk.make(&machine::INSPECT, walk.request(machine::INSPECT.verb, json!({}))).await?;
    }
    let at = walk.node.get("inspection_finished_at").clone();
    if at.is_null() || noted(&walk.node.fields).is_some() {
        return Ok(());
    }
    let found = fetch(&walk.nodes, &walk.node.id).await?;
    if found.is_empty() { Ok(()) } else { walk.note(&fields([(NOTE, json!({"at": at, "found": found}))])).await }
}
