//! Nodes: their settings, and the least state that each must have reached.

use std::time::SystemTime;

use async_trait::async_trait;
use futures::future::try_join_all;
use stackfleet_schemas::{Fields, Json, JsonMap, Name, Object, kinds::ironic::LEFT_IN_MAINTENANCE};

use super::{
    cleaning, introspection,
    machine::{self, Target},
    ports,
    walk::{self, Walk},
};
use crate::{
    driver::{Driver, Endpoint, rest, text, wire},
    openstack::{Error, Result},
};

pub struct Node;

#[async_trait]
impl Driver for Node {
    fn received(&self, wire: &mut Json) {
        let Some(shown) = wire.as_object_mut() else { return };
        let node = &Fields::from(shown.clone());
        let state = text(node, "provision_state").to_owned();
        let available = machine::is_deployed(&state) || state == "available";
        let is_stranded = text(node, "maintenance_reason") == ports::MAINTENANCE_REASON;
        let mut derived = stackfleet_schemas::fields([
            (
                "manage",
                Json::from(
                    available || !(matches!(state.as_str(), "enroll" | "verifying") || machine::has_failed(&state)),
                ),
            ),
            ("inspect", (node.get("inspection_finished_at").is_some_and(Json::is_string)).into()),
            // On its way there, Ironic has cleaned it.
            ("clean", available.into()),
            ("available", available.into()),
            ("in_use", walk::is_in_use(node).into()),
            ("status", if is_stranded { LEFT_IN_MAINTENANCE } else { &state }.into()),
            // Ironic's own field of this name says what the controller reports.
            ("raid_config", Json::Null),
        ]);
        derived.extend(cleaning::applied(node));
        derived.extend(introspection::noted(node).cloned().unwrap_or_default());
        shown.extend(JsonMap::from(derived));
        if let Some(Json::Object(extra)) = shown.get_mut("extra") {
            extra.retain(|key, _| !key.starts_with("stackfleet_"));
        }
        let hints = wire::take(&mut wire["properties"], "root_device");
        wire["root_device"] = hints.unwrap_or_else(|| Fields::new().into());
    }

    /// Hints are one value among the properties, so a change sends them whole.
    fn sending(&self, wire: &mut Json, current: Option<&Object>) {
        if let Some(Json::Object(changes)) = wire::take(wire, "root_device") {
            wire["properties"]["root_device"] = current.unwrap_or(&Object::default()).merged("root_device", &changes);
        }
    }

    async fn detail(&self, at: &Endpoint<'_>, mut nodes: Vec<Object>) -> Result<Vec<Object>> {
        ports::add_inline(at, &mut nodes).await?;
        let unnoted = nodes.iter_mut().filter(|node| *node.get("inspect") == true && node.get("cpu_count").is_null());
        let fill =
            async |node: &mut Object| introspection::fetch(at, &node.id).await.map(|found| node.fields.extend(found));
        try_join_all(unnoted.map(fill)).await?;
        Ok(nodes)
    }

    async fn poll(&self, at: &Endpoint<'_>, ids: &[&str], _: SystemTime) -> Result<Vec<Object>> {
        walk::glance_at(at, ids).await
    }

    /// What is under way is seen to its end in [`update`](Self::update).
    async fn settle(&self, _: &Endpoint<'_>, node: &Object, _: &Fields) -> Result<Object> {
        Ok(node.clone())
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        at.accept(&current.id);
        let mut walk = Walk::start(at, &current.id).await?;
        let before = walk.seen_as(at)?;
        let inspected_at = walk.node.get("inspection_finished_at").clone();
        let finished = if machine::is_deployed(walk.state()) { Ok(()) } else { walk.finish().await };
        if !at.kind.is_pending(&walk.node) {
            cleaning::conclude(&mut walk).await?;
        }
        finished?;
        ports::end_maintenance(&walk).await?;
        let mut updated = rest::update(at, current, changes).await?;
        ports::update_inline(&walk, current, changes).await?;
        if !walk::is_in_use(&walk.node.fields) {
            advance(&mut walk, changes).await?;
        }
        // An inspection rewrites properties and ports. The rest of what a walk does, it has seen.
        let was_inspected = changes.contains_key("inspect") || *walk.node.get("inspection_finished_at") != inspected_at;
        if was_inspected || at.kind.failure(current).is_some() || before.get("status") != current.get("status") {
            return rest::get_in_detail(at, &current.id).await;
        }
        updated.fields.extend(walk.seen_as(at)?.fields.into_iter().filter(|(name, value)| before.get(name) != value));
        if changes.contains_key("ports") {
            ports::add_inline(at, std::slice::from_mut(&mut updated)).await?;
        }
        Ok(updated)
    }

    async fn delete(&self, at: &Endpoint<'_>, node: &Object, _: &Fields) -> Result<()> {
        let Some(mut walk) = Walk::if_present(at, &node.id).await? else { return Ok(()) };
        // Ironic would delete even a deployed node that is in maintenance.
        if walk::is_in_use(&walk.node.fields) {
            return Err(Error::other(format!("the node is in use, in state `{}`; undeploy it first", walk.state())));
        }
        match rest::delete(at, &node.id).await {
            Err(refusal) if refusal.status() == Some(409) => {
                at.accept(&node.id);
                if walk.reach(Target::Manageable).await? { rest::delete(at, &node.id).await } else { Err(refusal) }
            }
            deleted => deleted,
        }
    }
}

/// Takes a node that nobody uses as far as `changes` ask. One that was available ends so again.
async fn advance(walk: &mut Walk<'_>, changes: &Fields) -> Result<()> {
    let asks = |goal: &str| changes.get(goal) == Some(&Json::Bool(true));
    let ends_available = asks("available") || walk.state() == "available";
    if asks("manage") && !ends_available {
        walk.reach(Target::Manageable).await?;
    }
    if asks("inspect") {
        introspection::inspect(walk).await?;
    }
    let applied = cleaning::applied(&walk.node.fields);
    let is_due = |(name, value): &(Name, Json)| {
        // Becoming available is an automated cleaning in itself.
        cleaning::FIELDS.contains(&name.as_str())
            && applied.get(name) != Some(value)
            && !(name == "clean" && ends_available)
    };
    let due: Fields = changes.clone().into_iter().filter(is_due).collect();
    if !due.is_empty() {
        cleaning::clean(walk, &due).await?;
    }
    if ends_available {
        walk.reach(Target::Available).await?;
    } else if !due.is_empty() {
        walk.reach(Target::Manageable).await?;
    }
    match changes.get("target_power_state").and_then(Json::as_str) {
        Some(power) if !walk::is_in_use(&walk.node.fields) => walk.switch(power).await,
        _ => Ok(()),
    }
}
