//! Servers. Their NICs and security groups are read from Neutron: Nova lists no port that lacks an address.

use std::time::SystemTime;

use async_trait::async_trait;
use futures::future::try_join_all;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, Object, fields, items, json};

use super::{boot, server_changes};
use crate::{
    driver::{Driver, Endpoint, read, rest, wait},
    openstack::Result,
};

pub struct Server;

fn exists(server: &Object) -> bool {
    !matches!(server.text("status"), "DELETED" | "SOFT_DELETED")
}

/// The ports of each of `servers`.
pub async fn ports_of(at: &Endpoint<'_>, servers: &[&str]) -> Result<Vec<Object>> {
    let mut ports = read::list_all(&at.of_kind("port")?, read::any_of("device_id=", servers)).await?;
    ports.retain(|port| port.text("device_owner").starts_with("compute:"));
    // Those that Nova made first, oldest first, so that a later NIC on a network is never taken for the original.
    ports.sort_by_cached_key(|port| {
        (!port.text("name").is_empty(), port.text("created_at").to_owned(), port.id.clone())
    });
    Ok(ports)
}

/// Nova leaves the ports that it makes nameless. A port made beforehand keeps its own groups.
pub fn takes_servers_groups(port: &Object) -> bool {
    port.text("name").is_empty() && *port.get("port_security_enabled") == true
}

fn nic(port: &Object) -> Json {
    let addresses = || items(port.get("fixed_ips")).iter().filter_map(|each| each["ip_address"].as_str());
    json!({
        "network": port.get("network"),
        "port": port.id,
        "mac": port.get("mac_address"),
        "fixed_ip_v4": addresses().find(|address| !address.contains(':')),
        "fixed_ip_v6": addresses().find(|address| address.contains(':')),
    })
}

async fn with_ports(at: &Endpoint<'_>, mut servers: Vec<Object>) -> Result<Vec<Object>> {
    servers.retain(exists);
    let ports = ports_of(at, &servers.iter().map(|server| server.id.as_str()).collect_vec()).await?;
    let ports = ports.iter().into_group_map_by(|port| port.text("device_id"));
    for server in &mut servers {
        let own = ports.get(server.id.as_str()).map_or(&[][..], Vec::as_slice);
        server.fields.insert("networks".into(), own.iter().map(|port| nic(port)).collect());
        // A group counts when every such port has it.
        let lists = own
            .iter()
            .filter(|port| takes_servers_groups(port))
            .map(|port| items(port.get("security_groups")).to_vec());
        match lists.reduce(|common, groups| common.into_iter().filter(|group| groups.contains(group)).collect()) {
            Some(groups) => server.fields.insert("security_groups".into(), groups.into()),
            None => server.fields.remove("security_groups"),
        };
    }
    Ok(servers)
}

#[async_trait]
impl Driver for Server {
    fn received(&self, wire: &mut Json) {
        if wire["OS-EXT-STS:task_state"].is_string() && wire["status"] != "DELETED" {
            wire["status"] = "BUSY".into();
        }
        wire["power_state"] = match wire["OS-EXT-STS:vm_state"].as_str() {
            Some("stopped") => "shutoff".into(),
            Some(state @ ("paused" | "suspended" | "shelved" | "shelved_offloaded")) => state.into(),
            _ => "active".into(),
        };
        if let Some((user, name)) = wire["user_id"].as_str().zip(wire["key_name"].as_str()) {
            wire["key_pair"] = format!("{user}/{name}").into();
        }
        let volumes = items(&wire["os-extended-volumes:volumes_attached"]).iter();
        wire["own_volumes"] =
            volumes.filter(|each| each["delete_on_termination"] == true).map(|each| each["id"].clone()).collect();
    }

    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        let mut servers = read::list_matching(at, patterns).await?;
        servers.retain(|server| patterns.iter().any(|pattern| at.kind.matches(pattern, server)));
        let by_project = servers.into_iter().into_group_map_by(|server| server.text("project").to_owned());
        if at.service.client.is_admin().await? {
            return with_ports(at, by_project.into_values().concat()).await;
        }
        let lists = by_project
            .into_iter()
            .map(async |(project, servers)| with_ports(&at.scoped_to(&project).await?, servers).await);
        Ok(try_join_all(lists).await?.concat())
    }

    async fn list_ids(&self, at: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
        let mut servers = read::list_ids(at, ids).await?;
        servers.retain(|server| ids.contains(&server.id.as_str()));
        with_ports(at, servers).await
    }

    async fn get(&self, at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
        Ok(with_ports(at, Vec::from_iter(rest::get(at, id).await?)).await?.pop())
    }

    async fn poll(&self, at: &Endpoint<'_>, ids: &[&str], since: SystemTime) -> Result<Vec<Object>> {
        let servers = wait::recent(at, ids, since, ["changes-since=", "status=BUILD"]).await?;
        let (busy, settled): (Vec<_>, Vec<_>) =
            servers.into_iter().partition(|server| matches!(server.text("status"), "BUILD" | "BUSY"));
        Ok([busy, with_ports(at, settled).await?].concat())
    }

    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        let made = boot::boot(at, declared).await?;
        Ok(Object::new(made, fields([("status", "BUILD")])))
    }

    async fn settle(&self, at: &Endpoint<'_>, server: &Object, _: &Fields) -> Result<Object> {
        at.accept(&server.id);
        server_changes::settle(at, &server.id).await
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        server_changes::apply(at, current, changes).await
    }

    async fn delete(&self, at: &Endpoint<'_>, server: &Object, options: &Fields) -> Result<()> {
        if options.get("stop_before_destroy") == Some(&Json::Bool(true)) && server.text("status") == "ACTIVE" {
            // A server that will not stop is deleted all the same.
            drop(server_changes::apply(at, server, &fields([("power_state", "shutoff")])).await);
        }
        rest::delete(at, &server.id).await?;
        wait::gone(at, &server.id).await?;
        // Its project, or their type, can go only once they have.
        let volumes = at.of_kind("volume")?;
        let own = items(server.get("own_volumes")).iter().filter_map(Json::as_str);
        let deleting =
            |volume: Option<&Object>| volume.is_none_or(|volume| volume.text("status") != "deleting").then_some(Ok(()));
        try_join_all(own.map(|id| wait::until(&volumes, id, deleting))).await.map(drop)
    }
}
