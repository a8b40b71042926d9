//! Cinder's QoS specs, and the volume types that they govern.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Object, json};

use crate::{
    driver::{Driver, Endpoint, member, rest, text, wire},
    openstack::{Request, Result, escape},
};

pub struct QosSpec;

#[async_trait]
impl Driver for QosSpec {
    /// The specs are read from a mapping, and written beside the other fields.
    fn sending(&self, wire: &mut Json, _: Option<&Object>) {
        if let Some(Json::Object(specs)) = wire::take(wire, "specs") {
            specs.into_iter().filter(|(_, value)| !value.is_null()).for_each(|(key, value)| wire[key] = value);
        }
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        let path = at.path_of(&current.id);
        let specs = changes.get("specs").and_then(Json::as_object).cloned().unwrap_or_default();
        let removed: Vec<&String> = specs.iter().filter(|(_, value)| value.is_null()).map(|(key, _)| key).collect();
        if !removed.is_empty() {
            at.service.send(Request::put(format!("{path}/delete_keys")).json(json!({"keys": removed}))).await?;
        }
        let body = wire::encode(at, changes, Some(current));
        if body != json!({}) {
            at.service.send(Request::put(path).json(rest::wrap(at, body))).await?;
        }
        let mut updated = current.clone();
        updated.fields.extend(rest::without(changes, &["specs"]));
        updated.merge("specs", &specs);
        Ok(updated)
    }
}

pub struct Association;

/// Cinder makes these changes on a GET.
fn link(at: &Endpoint<'_>, verb: &str, fields: &Fields) -> Result<Request> {
    let spec = at.of_kind("qos_spec")?.path_of(text(fields, "qos_spec"));
    Ok(Request::get(format!("{spec}/{verb}?vol_type_id={}", escape(text(fields, "volume_type")))))
}

#[async_trait]
impl Driver for Association {
    async fn members(&self, _: &Endpoint<'_>, volume_type: &Object) -> Result<Vec<Json>> {
        Ok(volume_type.get("qos_spec").as_str().map(|spec| json!({"qos_specs_id": spec})).into_iter().collect())
    }

    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        at.service.send(link(at, "associate", fields)?).await.map(|_| member::made(at, fields))
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        at.service.send_if_present(link(at, "disassociate", &object.fields)?).await.map(drop)
    }
}
