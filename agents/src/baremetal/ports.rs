//! A node's ports: those in its own `ports`, which are there before it is inspected, and those declared apart.

use async_trait::async_trait;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, Name, Object, field::Fallback, fields, json, kinds::ironic::is_inline_port};

use super::walk::Walk;
use crate::{
    driver::{Driver, Endpoint, read, rest, text, values, wire},
    openstack::{Request, Result, escape},
};

/// The key in a port's `extra` that holds our mark.
const MARK: &str = "stackfleet";

pub const MAINTENANCE_REASON: &str = "stackfleet is changing a port";

/// What Ironic changes only while the node is not in service, or is in maintenance.
const WIRING: [&str; 4] = ["port_group", "pxe_enabled", "local_link_connection", "physical_network"];

pub struct Port;

#[async_trait]
impl Driver for Port {
    fn received(&self, wire: &mut Json) {
        wire["mark"] = wire::take(&mut wire["extra"], MARK).into();
    }

    fn sending(&self, wire: &mut Json, _: Option<&Object>) {
        if let Some(mark) = wire::take(wire, "mark") {
            wire["extra"][MARK] = mark;
        }
    }

    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        if patterns.iter().all(|pattern| pattern.contains_key("node")) {
            of_nodes(at, &values(patterns, "node")).await
        } else {
            read::list_matching(at, patterns).await
        }
    }

    /// Inspection may have found the port first.
    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        let twin = match rest::create(at, declared).await {
            Err(error) if error.status() == Some(409) => error,
            made => return made,
        };
        let found =
            read::matching(at, &[&fields(["node", "address"].map(|name| (name, text(declared, name))))]).await?;
        let port = found.into_iter().find(|port| is_inline_port(&port.fields)).ok_or(twin)?;
        self.update(at, &port, &changes_to(at, &port, declared)).await
    }

    async fn update(&self, at: &Endpoint<'_>, port: &Object, changes: &Fields) -> Result<Object> {
        if !WIRING.iter().any(|field| changes.contains_key(field)) {
            return rest::update(at, port, changes).await;
        }
        let walk = Walk::start(at, port.text("node")).await?;
        // A deployed node gets Ironic's refusal: rewiring it is for its operator to allow.
        if walk.state() != "available" || *walk.node.get("maintenance") == true {
            let updated = rest::update(at, port, changes).await;
            return end_maintenance(&walk).await.and(updated);
        }
        let maintenance = walk.path("maintenance");
        at.service.send(Request::put(&maintenance).json(json!({"reason": MAINTENANCE_REASON}))).await?;
        let updated = rest::update(at, port, changes).await;
        at.service.send(Request::delete(maintenance)).await.and(updated)
    }
}

/// Ends a maintenance that an interrupted change of a port began.
pub async fn end_maintenance(walk: &Walk<'_>) -> Result<()> {
    if walk.node.text("maintenance_reason") == MAINTENANCE_REASON {
        walk.nodes.service.send(Request::delete(walk.path("maintenance"))).await?;
    }
    Ok(())
}

fn changes_to(at: &Endpoint<'_>, port: &Object, wanted: &Fields) -> Fields {
    let change =
        |(name, value): (&Name, &Json)| Some((name.clone(), at.kind.field(name)?.difference(value, port.get(name))?));
    wanted.iter().filter_map(change).collect()
}

async fn of_nodes(ports: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
    if ids.len() <= read::FEW {
        match read::list_all(ports, ids.iter().map(|id| format!("node={}", escape(id))).collect()).await {
            // One of the nodes has gone.
            Err(error) if error.is_absence() => {}
            listed => return listed,
        }
    }
    read::list_all(ports, vec![String::new()]).await
}

/// Gives each of `nodes` its field `ports`.
pub async fn add_inline(at: &Endpoint<'_>, nodes: &mut [Object]) -> Result<()> {
    let ids = nodes.iter().map(|node| node.id.as_str()).collect_vec();
    let ports = of_nodes(&at.of_kind("baremetal_port")?, &ids).await?;
    let inline = ports.iter().filter(|port| is_inline_port(&port.fields));
    let by_node = inline.into_group_map_by(|port| port.text("node"));
    for node in nodes {
        let settings =
            |port: &&Object| Json::from(rest::without(&port.fields, &["node", "port_group", "extra", "mark"]));
        node.fields.insert("ports".into(), by_node.get(node.id.as_str()).into_iter().flatten().map(settings).collect());
    }
    Ok(())
}

/// A port that keeps its address is changed in place.
pub async fn update_inline(walk: &Walk<'_>, node: &Object, changes: &Fields) -> Result<()> {
    let ports = walk.nodes.of_kind("baremetal_port")?;
    let (mut added, removed) = rest::delta(&walk.nodes, "ports", node, changes);
    let existing = if removed.is_empty() { Vec::new() } else { of_nodes(&ports, &[&node.id]).await? };
    for port in existing.iter().filter(|port| removed.iter().any(|each| each["address"] == *port.get("address"))) {
        match added.extract_if(.., |each| each["address"] == *port.get("address")).next().and_then(Json::as_object) {
            Some(wanted) => {
                let defaults = ports.kind.fields.iter().filter_map(|field| match &field.default {
                    Fallback::Value(default) => Some((field.name.to_owned(), default.clone())),
                    _ => None,
                });
                Port.update(&ports, port, &changes_to(&ports, port, &defaults.chain(wanted.clone()).collect())).await?;
            }
            None => rest::delete(&ports, &port.id).await?,
        }
    }
    for mut port in added.into_iter().filter_map(Json::as_object).cloned() {
        port.insert("node".into(), node.id.as_str().into());
        Port.create(&ports, &port.into()).await?;
    }
    Ok(())
}
