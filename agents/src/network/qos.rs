//! QoS policies and their rules.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Object, json};

use crate::{
    driver::{Driver, Endpoint, member, rest},
    openstack::{Request, Result, escape},
};

pub struct Policy;

#[async_trait]
impl Driver for Policy {
    /// Its tags are not below its own path.
    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        let mut policy = rest::update(at, current, &rest::without(changes, &["tags"])).await?;
        if let Some(tags) = changes.get("tags") {
            at.service
                .send(Request::put(format!("policies/{}/tags", escape(&current.id))).json(json!({"tags": tags})))
                .await?;
            policy.fields.insert("tags".into(), tags.clone());
        }
        Ok(policy)
    }
}

pub struct Rule;

#[async_trait]
impl Driver for Rule {
    /// A policy has one list for its rules of every type.
    async fn members(&self, at: &Endpoint<'_>, policy: &Object) -> Result<Vec<Json>> {
        let mut rules = member::of(at, policy).await?;
        rules.retain(|rule| rule["type"] == at.kind.name.trim_end_matches("_rule"));
        Ok(rules)
    }
}
