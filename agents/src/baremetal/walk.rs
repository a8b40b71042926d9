//! Taking one node through Ironic's states. All nodes that are waited for share one read per tick.

use stackfleet_schemas::{Fields, Json, Object, json};

use super::machine::{self, Move, Next, Target};
use crate::{
    driver::{Endpoint, patch, read, text, wait, wire},
    openstack::{Error, Request, Result},
};

/// What a walk goes by. Without `owner`, Ironic hides `last_error` from the project that owns the node.
const KEYS: &str = "uuid,name,owner,provision_state,provision_updated_at,power_state,\
    target_power_state,last_error,instance_uuid,maintenance,maintenance_reason,fault,extra,\
    inspection_finished_at";

/// Those keys of each node, under Ironic's own names. The whole node costs Ironic several times as much.
pub async fn glance_at(nodes: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
    let wires = if ids.len() > read::FEW {
        nodes.fetch_list(&format!("nodes?fields={KEYS}"), "nodes").await?
    } else {
        let get = |id| nodes.service.send_if_present(Request::get(format!("{}?fields={KEYS}", nodes.path_of(id))));
        futures::future::try_join_all(ids.iter().copied().map(get)).await?.into_iter().flatten().collect()
    };
    let object = |mut wire: Json| {
        let state = wire["provision_state"].clone();
        wire.as_object_mut()?.insert("status".into(), state);
        Some(Object::new(wire["uuid"].as_str()?, wire.as_object()?.clone().into()))
    };
    Ok(wires.into_iter().filter_map(object).collect())
}

/// Deployed, or reserved for it.
pub fn is_in_use(node: &Fields) -> bool {
    machine::is_deployed(text(node, "provision_state")) || node.get("instance_uuid").is_some_and(Json::is_string)
}

pub struct Walk<'a> {
    pub nodes: Endpoint<'a>,
    /// As last seen; see [`glance_at`].
    pub node: Object,
}

impl<'a> Walk<'a> {
    pub async fn start(at: &Endpoint<'a>, id: &str) -> Result<Self> {
        Self::if_present(at, id).await?.ok_or_else(|| Error::other(format!("the node {id} is gone")))
    }

    pub async fn if_present(at: &Endpoint<'a>, id: &str) -> Result<Option<Self>> {
        let nodes = at.of_kind("baremetal_node")?;
        Ok(glance_at(&nodes, &[id]).await?.pop().map(|node| Self { nodes, node }))
    }

    /// The node as an object of `at`'s kind. Fields that a glance does not show have their defaults.
    pub fn seen_as(&self, at: &Endpoint<'_>) -> Result<Object> {
        wire::decode(at, self.node.fields.clone().into())
    }

    pub fn state(&self) -> &str {
        self.node.text("provision_state")
    }

    pub fn path(&self, below: &str) -> String {
        format!("{}/{below}", self.nodes.path_of(&self.node.id))
    }

    /// The allocation that holds the node, as Ironic sends it. It takes the place of an instance.
    pub async fn allocation(&self) -> Result<Option<Json>> {
        let Some(id) = self.node.get("instance_uuid").as_str() else { return Ok(None) };
        self.nodes.service.send_if_present(Request::get(self.nodes.of_kind("baremetal_allocation")?.path_of(id))).await
    }

    pub fn error(&self, what: &str) -> Error {
        let name = Some(self.node.text("name")).filter(|name| !name.is_empty()).unwrap_or(&self.node.id);
        let reason = self.node.get("last_error").as_str().map(|reason| format!(": {reason}"));
        Error::other(format!(
            "the node {name} {what}, and is in state `{}`{}",
            self.state(),
            reason.unwrap_or_default()
        ))
    }

    async fn until(&mut self, condition: impl Fn(&Object) -> bool) -> Result<()> {
        self.node = wait::holds(&self.nodes, &self.node.id, condition).await?;
        Ok(())
    }

    /// Sees work that is under way to its end. Its failure is an error, where an earlier one is just a state.
    pub async fn finish(&mut self) -> Result<()> {
        let kind = self.nodes.kind;
        if !kind.is_pending(&self.node) {
            return Ok(());
        }
        let work = format!("did not get through `{}`", self.state());
        self.until(|node| !kind.is_pending(node)).await?;
        if machine::has_failed(self.state()) { Err(self.error(&work)) } else { Ok(()) }
    }

    /// Walks until it has arrived. False for a node in use that must be left alone.
    pub async fn reach(&mut self, target: Target) -> Result<bool> {
        loop {
            let is_minimum = matches!(target, Target::Manageable | Target::Available);
            match machine::next(self.state(), target) {
                Next::Arrived => return Ok(true),
                Next::InUse => return Ok(false),
                Next::Ask(_) if is_minimum && is_in_use(&self.node.fields) => return Ok(false),
                Next::Ask(next) => self.make(next, self.request(next.verb, json!({}))).await?,
                Next::Wait => {
                    let before = self.node.get("provision_state").clone();
                    self.until(|node| *node.get("provision_state") != before).await?;
                    if machine::has_failed(self.state()) && target != Target::Undeployed {
                        return Err(self.error(&format!("did not get through {before}")));
                    }
                }
                Next::Lost => return Err(self.error("cannot be moved on by this release")),
            }
        }
    }

    pub fn request(&self, verb: &str, mut arguments: Json) -> Request {
        arguments["target"] = verb.into();
        Request::put(self.path("states/provision")).json(arguments).repeatable(false)
    }

    pub async fn make(&mut self, next: &Move, request: Request) -> Result<()> {
        self.begin(request).await?;
        self.arrive(next).await
    }

    pub async fn begin(&mut self, request: Request) -> Result<()> {
        // A failed cleaning puts the node in maintenance, where it cannot be cleaned again.
        if self.node.text("fault") == "clean failure" {
            self.nodes.service.send(Request::delete(self.path("maintenance"))).await?;
        }
        self.nodes.service.send(request).await.map(drop)
    }

    pub async fn arrive(&mut self, next: &Move) -> Result<()> {
        let kind = self.nodes.kind;
        self.until(|node| !kind.is_pending(node)).await?;
        if self.state() == next.to { Ok(()) } else { Err(self.error(&format!("failed at `{}`", next.verb))) }
    }

    pub async fn switch(&mut self, power: &str) -> Result<()> {
        if self.node.text("power_state") != power {
            self.nodes.service.send(Request::put(self.path("states/power")).json(json!({"target": power}))).await?;
            self.until(|node| node.get("target_power_state").is_null()).await?;
        }
        if self.node.text("power_state") == power { Ok(()) } else { Err(self.error(&format!("did not {power}"))) }
    }

    /// Sets or, for a null, removes keys of the node's `extra`, where we keep what Ironic does not.
    pub async fn note(&mut self, notes: &Fields) -> Result<()> {
        let notes = &notes.clone().into();
        let patch = patch::entries("/extra", notes, self.node.get("extra"));
        if !patch.is_empty() {
            self.nodes.service.send(Request::patch(self.nodes.path_of(&self.node.id)).json(patch.into())).await?;
            self.node.merge("extra", notes);
        }
        Ok(())
    }
}
