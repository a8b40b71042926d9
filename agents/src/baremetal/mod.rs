//! The baremetal agent's odd kinds.

mod cleaning;
mod config_drive;
mod deployment;
mod introspection;
mod machine;
mod node;
mod ports;
mod walk;

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, KindRef, Object};

use crate::{
    driver::{Driver, Endpoint, rest, wire},
    openstack::Result,
};

pub fn driver(kind: KindRef) -> Option<&'static dyn Driver> {
    match kind.name {
        "baremetal_node" => Some(&node::Node),
        "baremetal_port" => Some(&ports::Port),
        "baremetal_deployment" => Some(&deployment::Deployment),
        "baremetal_allocation" => Some(&Allocation),
        "baremetal_deploy_template" => Some(&Template),
        _ => None,
    }
}

struct Allocation;

#[async_trait]
impl Driver for Allocation {
    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        let mut body = wire::encode(at, fields, None);
        body["candidate_nodes"] = fields.get("candidate_nodes").cloned().unwrap_or(Json::Array(Vec::new()));
        rest::post(at, at.kind.rest.path, body).await
    }

    /// Ironic has deleted it by the time that it answers.
    async fn delete(&self, at: &Endpoint<'_>, allocation: &Object, _: &Fields) -> Result<()> {
        rest::delete(at, &allocation.id).await
    }
}

struct Template;

impl Driver for Template {
    fn sending(&self, wire: &mut Json, _: Option<&Object>) {
        for step in wire.get_mut("steps").and_then(Json::as_array_mut).into_iter().flatten() {
            step.as_object_mut().map(|step| step.entry("args").or_insert_with(|| Fields::new().into()));
        }
    }
}
