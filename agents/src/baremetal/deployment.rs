//! A deployment, which Ironic knows only as states of its node.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Microversion, Object, fields, items, json, plain};

use super::{
    config_drive,
    machine::{self, Next, Target},
    walk::Walk,
};
use crate::{
    driver::{Driver, Endpoint, patch, read, rest, text, values, wait},
    openstack::{Error, Request, Result},
};

const DEPLOY: &str = "active";

pub struct Deployment;

fn deployed(node: &Object) -> bool {
    machine::is_deployed(node.text("provision_state"))
}

#[async_trait]
impl Driver for Deployment {
    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        if patterns.iter().all(|pattern| pattern.contains_key("node")) {
            return read::by_ids(at, &values(patterns, "node")).await;
        }
        read::list_all(at, vec![String::new()]).await
    }

    async fn get(&self, at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
        Walk::if_present(at, id).await?.map(|walk| walk.seen_as(at)).transpose()
    }

    /// A node in any other state has no deployment.
    fn exists(&self, object: &Object) -> bool {
        deployed(object)
    }

    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        let mut walk = Walk::start(at, text(declared, "node")).await?;
        match (walk.node.get("instance_uuid").is_string(), walk.allocation().await?) {
            (true, None) => return Err(walk.error("is in use by someone else")),
            (_, Some(other)) if declared.get("allocated") != Some(&Json::Bool(true)) => {
                let name = plain(other.get("name").filter(|name| name.is_string()).unwrap_or(&other["uuid"]));
                return Err(Error::other(format!(
                    "the allocation {name} holds the node; if that is yours, give it as `allocation`"
                )));
            }
            _ if !walk.reach(Target::Available).await? => return Err(walk.error("is in use by someone else")),
            _ => {}
        }
        deploy(at, &mut walk, declared).await?;
        walk.node.fields.extend(fields([("provision_state", "deploying".into()), ("last_error", Json::Null)]));
        walk.seen_as(at)
    }

    async fn settle(&self, at: &Endpoint<'_>, deployment: &Object, _: &Fields) -> Result<Object> {
        let nodes = at.of_kind("baremetal_node")?;
        let node = wait::holds(&nodes, &deployment.id, |node| !at.kind.is_pending(node)).await?;
        let deployment = Walk { nodes, node }.seen_as(at)?;
        match at.kind.failure(&deployment) {
            Some(failure) => Err(Error::broken(failure)),
            None if deployed(&deployment) => Ok(deployment),
            None => Err(Error::other(format!("someone undeployed the node {} meanwhile", deployment.id))),
        }
    }

    /// Nothing of it changes in place. This ends a rescue or a servicing that failed, which leaves the disk as it is.
    async fn update(&self, at: &Endpoint<'_>, current: &Object, declared: &Fields) -> Result<Object> {
        if at.kind.failure(current).is_none() || at.kind.is_beyond_repair(current) {
            return Ok(current.clone());
        }
        at.accept(&current.id);
        let mut walk = Walk::start(at, &current.id).await?;
        if let Next::Ask(back) = machine::next(walk.state(), Target::Deployed)
            && walk.state() == current.text("status")
        {
            walk.make(back, walk.request(back.verb, json!({}))).await?;
        }
        self.settle(at, current, declared).await
    }

    /// Ironic deletes the node's allocation along with it. That is not ours to decide here, so it is put back,
    /// unless the plan deletes it next.
    async fn delete(&self, at: &Endpoint<'_>, deployment: &Object, options: &Fields) -> Result<()> {
        let Some(mut walk) = Walk::if_present(at, &deployment.id).await?.filter(|walk| deployed(&walk.node)) else {
            return Ok(());
        };
        at.accept(&deployment.id);
        let allocations = at.of_kind("baremetal_allocation")?;
        let going = options.get("allocation").map_or(&[][..], items);
        let allocation = if going.contains(walk.node.get("instance_uuid")) { None } else { walk.allocation().await? };
        walk.reach(Target::Undeployed).await?;
        let Some(allocation) = allocation else { return Ok(()) };
        let kept = ["uuid", "name", "resource_class", "traits", "extra", "owner"].into_iter();
        let mut body: Json =
            kept.filter(|key| !allocation[key].is_null()).map(|key| (key, allocation[key].clone())).collect();
        body["candidate_nodes"] = json!([deployment.id]);
        let restored = rest::post(&allocations, allocations.kind.rest.path, body).await?;
        wait::holds(&allocations, &restored.id, |each| !allocations.kind.is_pending(each)).await.map(drop)
    }
}

/// Sets a node that is ready for it to deploying.
async fn deploy(at: &Endpoint<'_>, walk: &mut Walk<'_>, declared: &Fields) -> Result<()> {
    let mut arguments = json!({});
    let mut needed = Microversion::default();
    let parts = [
        ("configdrive", config_drive::of(at, declared).await?, Microversion(1, 56)),
        (
            "deploy_steps",
            declared.get("deploy_steps").filter(|steps| **steps != json!([])).cloned(),
            Microversion(1, 69),
        ),
    ];
    for (key, part, since) in parts {
        if let Some(part) = part {
            (arguments[key], needed) = (part, since);
        }
    }
    let patch = patch::entries("/instance_info", &instance_info(declared).into(), &Json::Null);
    if !patch.is_empty() {
        at.service.send(Request::patch(at.path_of(&walk.node.id)).json(patch.into())).await?;
    }
    walk.begin(walk.request(DEPLOY, arguments).at_least(needed)).await
}

/// Capabilities may be written `a:b,c:d`, as they are among a node's properties; here Ironic takes a mapping.
fn instance_info(declared: &Fields) -> Fields {
    let parts = ["instance_info", "instance_secrets"].into_iter().filter_map(|name| declared.get(name)?.as_object());
    let mut info: Fields = parts.flatten().map(|(key, value)| (key.clone(), value.clone())).collect();
    if let Some(capabilities) = info.get_mut("capabilities") {
        let pairs = capabilities
            .as_str()
            .filter(|text| !text.starts_with('{'))
            .and_then(|text| text.split(',').map(|pair| pair.trim().split_once(':')).collect::<Option<Json>>());
        *capabilities = pairs.unwrap_or_else(|| capabilities.take());
    }
    info
}
