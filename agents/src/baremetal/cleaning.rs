//! Cleaning a node once. Ironic does not remember that it did, so the node's `extra` says so.

use stackfleet_schemas::{Fields, Json, fields, items, json};

use super::{
    machine::{self, Target},
    walk::Walk,
};
use crate::{
    driver::text,
    openstack::{Effect, Request, Result},
};

/// The fields that a cleaning has applied, with their values.
const DONE: &str = "stackfleet_cleaned";
/// The same, written before the request, with the time of the node's last change of state.
const BEGUN: &str = "stackfleet_cleaning";

pub const FIELDS: [&str; 4] = ["clean", "raid_config", "bios_settings", "clean_steps"];

/// What cleanings have applied to `node`, counting one that ended well while nobody watched.
pub fn applied(node: &Fields) -> Fields {
    let (extra, state) = (node.get("extra").unwrap_or(&Json::Null), text(node, "provision_state"));
    let moved = Some(&extra[BEGUN]["since"]) != node.get("provision_updated_at");
    let begun = extra[BEGUN]["fields"].as_object().filter(|_| moved && !state.starts_with("clean"));
    extra[DONE]
        .as_object()
        .into_iter()
        .chain(begun)
        .flatten()
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

/// Decides a cleaning that was begun, before the node moves on and hides how it ended.
pub async fn conclude(walk: &mut Walk<'_>) -> Result<()> {
    if walk.node.get("extra")[BEGUN].is_null() {
        return Ok(());
    }
    walk.note(&fields([(BEGUN, Json::Null), (DONE, applied(&walk.node.fields).into())])).await
}

fn steps(wanted: &Fields) -> Vec<Json> {
    let raid = wanted.get("raid_config").into_iter().flat_map(|_| ["delete_configuration", "create_configuration"]);
    let bios = wanted.get("bios_settings").and_then(Json::as_object).filter(|settings| !settings.is_empty());
    let bios = bios.map(|settings| {
        let settings: Json = settings.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        json!({"interface": "bios", "step": "apply_configuration", "args": {"settings": settings}})
    });
    let own = wanted.get("clean_steps").map_or(&[][..], items);
    raid.map(|step| json!({"interface": "raid", "step": step})).chain(bios).chain(own.iter().cloned()).collect()
}

/// Applies `wanted`, some of [`FIELDS`]. With no steps it is Ironic's automated cleaning, which ends in `available`.
pub async fn clean(walk: &mut Walk<'_>, wanted: &Fields) -> Result<()> {
    if !walk.reach(Target::Manageable).await? {
        return Ok(());
    }
    let service = walk.nodes.service;
    if let Some(raid) = wanted.get("raid_config") {
        service.send(Request::put(walk.path("states/raid")).json(raid.clone())).await?;
    }
    let (next, arguments) = match steps(wanted) {
        steps if steps.is_empty() => (&machine::PROVIDE, json!({})),
        steps => (&machine::CLEAN, json!({"clean_steps": steps})),
    };
    let mut applying = wanted.clone();
    applying.insert("clean".into(), true.into());
    let since = walk.node.get("provision_updated_at").clone();
    walk.note(&fields([(BEGUN, json!({"since": since, "fields": applying}))])).await?;
    if let Err(error) = walk.begin(walk.request(next.verb, arguments)).await {
        if error.effect == Effect::None {
            conclude(walk).await?;
        }
        return Err(error);
    }
    if let Err(error) = walk.arrive(next).await {
        return if machine::has_failed(walk.state()) { conclude(walk).await.and(Err(error)) } else { Err(error) };
    }
    let done: Fields = applied(&walk.node.fields).into_iter().chain(applying).collect();
    walk.note(&fields([(BEGUN, Json::Null), (DONE, done.into())])).await
}
