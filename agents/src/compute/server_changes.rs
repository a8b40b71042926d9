//! Changing a server in place, one action at a time.

use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, Object, items, json};

use super::{
    boot::nic_request,
    server::{ports_of, takes_servers_groups},
};
use crate::{
    driver::{Endpoint, rest, wait, wire},
    network::port::change_security_groups,
    openstack::{Error, Request, Result, escape},
};

pub async fn apply(at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
    let id = current.id.as_str();
    let plain = rest::without(changes, &["flavor", "image", "networks", "security_groups", "power_state"]);
    let mut server = rest::update(at, current, &plain).await?;

    let wanted_power =
        changes.get("power_state").and_then(Json::as_str).filter(|state| *state != current.text("power_state"));
    // Every way leads through `active`, and the other changes are made there.
    if let Some(action) = wanted_power.and(waking(current.text("power_state"))) {
        server = act(at, id, action, Json::Null).await?;
    }
    if let Some(image) = changes.get("image") {
        server = act(at, id, "rebuild", json!({"imageRef": image})).await?;
    }
    if let Some(flavor) = changes.get("flavor") {
        server = act(at, id, "resize", json!({"flavorRef": flavor})).await?;
        if server.get("flavor") != flavor {
            return Err(Error::other(format!("Nova did not resize it; `openstack server event list {id}` says why")));
        }
    }

    let (added, removed) = rest::delta(at, "networks", current, changes);
    for nic in &removed {
        server = detach(at, id, nic["port"].as_str().unwrap_or_default()).await?;
    }
    let mut attached = Vec::new();
    for nic in &added {
        attached.push(attach(at, id, nic).await?);
    }
    let regrouped = regroup(at, current, changes, &attached).await?;
    if regrouped || !attached.is_empty() {
        server = at.driver.get(at, id).await?.unwrap_or(server);
    }

    for action in wanted_power.map_or(&[][..], resting) {
        if wanted_power != Some(server.text("power_state")) {
            server = act(at, id, action, Json::Null).await?;
        }
    }
    Ok(server)
}

fn waking(state: &str) -> Option<&'static str> {
    match state {
        "shutoff" => Some("os-start"),
        "paused" => Some("unpause"),
        "suspended" => Some("resume"),
        "shelved" | "shelved_offloaded" => Some("unshelve"),
        _ => None,
    }
}

fn resting(state: &str) -> &'static [&'static str] {
    match state {
        "shutoff" => &["os-stop"],
        "paused" => &["pause"],
        // Most clouds offload a shelved server by themselves.
        "shelved_offloaded" => &["shelve", "shelveOffload"],
        _ => &[],
    }
}

async fn act(at: &Endpoint<'_>, id: &str, action: &str, arguments: Json) -> Result<Object> {
    at.action(id, action, arguments).await?;
    at.accept(id);
    settle(at, id).await
}

/// Waits until the server has no task, confirming a resize on the way.
pub async fn settle(at: &Endpoint<'_>, id: &str) -> Result<Object> {
    const UNCONFIRMED: &str = "VERIFY_RESIZE";
    let server =
        wait::holds(at, id, |server| server.text("status") == UNCONFIRMED || !at.kind.is_pending(server)).await?;
    if server.text("status") != UNCONFIRMED {
        return Ok(server);
    }
    match at.action(id, "confirmResize", Json::Null).await {
        // A cloud may confirm by itself.
        Err(error) if !matches!(error.status(), Some(400 | 409)) => Err(error),
        _ => wait::ready(at, id).await,
    }
}

/// Returns the port's ID.
pub async fn attach(servers: &Endpoint<'_>, id: &str, nic: &Json) -> Result<String> {
    let mut attachment = nic_request(nic, ["net_id", "port_id"]);
    if let Some(address) = wire::take(&mut attachment, "fixed_ip") {
        attachment["fixed_ips"] = json!([{"ip_address": address}]);
    }
    let request =
        Request::post(format!("{}/os-interface", servers.path_of(id))).json(json!({"interfaceAttachment": attachment}));
    Ok(servers.service.send(request).await?["interfaceAttachment"]["port_id"].as_str().unwrap_or_default().to_owned())
}

pub async fn detach(servers: &Endpoint<'_>, id: &str, port: &str) -> Result<Object> {
    servers
        .service
        .send_if_present(Request::delete(format!("{}/os-interface/{}", servers.path_of(id), escape(port))))
        .await?;
    let lacks_port = |server: &Object| {
        !servers.kind.is_pending(server) && items(server.get("networks")).iter().all(|nic| nic["port"] != port)
    };
    wait::until(servers, id, |server| server.is_none_or(lacks_port).then(|| Ok(server.cloned().unwrap_or_default())))
        .await
}

/// Brings the groups of the server's own ports in line, and says whether it had to. A `new` port has the project's
/// default group, which nobody asked for.
async fn regroup(at: &Endpoint<'_>, current: &Object, changes: &Fields, new: &[String]) -> Result<bool> {
    let Some(wanted) = changes.get("security_groups").map(|groups| items(groups).iter().collect_vec()) else {
        return Ok(false);
    };
    let (added, removed) = rest::delta(at, "security_groups", current, changes);
    if added.is_empty() && removed.is_empty() && new.is_empty() {
        return Ok(false);
    }
    let ports = at.of_kind("port")?;
    for port in ports_of(at, &[&current.id]).await?.iter().filter(|port| takes_servers_groups(port)) {
        let unasked = items(port.get("security_groups")).iter().filter(|group| !wanted.contains(group)).collect_vec();
        let (added, removed) = if new.contains(&port.id) { (&wanted, &unasked) } else { (&added, &removed) };
        change_security_groups(&ports, &port.id, added, removed).await?;
    }
    Ok(true)
}
