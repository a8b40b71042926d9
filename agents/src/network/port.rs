//! Ports, whose list of security groups several parties may be changing at once.

use std::time::Duration;

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Object, items, json};

use crate::{
    driver::{Driver, Endpoint, member, rest, text},
    openstack::{Request, Result, retry::Retry},
};

/// Edits the list `key` of an object as it is now. Neutron refuses the write if someone else's came between.
pub async fn revise(at: &Endpoint<'_>, id: &str, key: &str, edit: impl Fn(&mut Vec<Json>)) -> Result<()> {
    let mut retry = Retry::new();
    loop {
        let reply = at.service.send(Request::get(at.path_of(id))).await?;
        let current = &reply[at.kind.rest.envelope.0];
        let mut list = items(&current[key]).to_vec();
        edit(&mut list);
        if list == items(&current[key]) {
            return Ok(());
        }
        let request =
            Request::put(at.path_of(id)).header("if-match", format!("revision_number={}", current["revision_number"]));
        match at.service.send(request.json(rest::wrap(at, json!({key: list})))).await {
            Err(error) if error.status() == Some(412) && retry.within(Duration::from_secs(30)).await => {}
            revised => return revised.map(drop),
        }
    }
}

/// Like [`revise`], for taking something out: an object that is gone has lost it already.
pub async fn remove_from(at: &Endpoint<'_>, id: &str, key: &str, unwanted: impl Fn(&Json) -> bool) -> Result<()> {
    match revise(at, id, key, |list| list.retain(|each| !unwanted(each))).await {
        Err(error) if error.is_absence() => Ok(()),
        removed => removed,
    }
}

pub async fn change_security_groups(ports: &Endpoint<'_>, id: &str, added: &[&Json], removed: &[&Json]) -> Result<()> {
    revise(ports, id, "security_groups", |groups| {
        groups.retain(|group| !removed.contains(&group));
        let missing: Vec<Json> = added.iter().copied().filter(|group| !groups.contains(group)).cloned().collect();
        groups.extend(missing);
    })
    .await
}

pub struct Port;

#[async_trait]
impl Driver for Port {
    /// Neutron merges DHCP options, and drops one only when it is sent with no value.
    fn sending(&self, wire: &mut Json, current: Option<&Object>) {
        let (Some(Json::Array(options)), Some(current)) = (wire.get_mut("extra_dhcp_opts"), current) else { return };
        for former in items(current.get("extra_dhcp_options")) {
            let replaces = |each: &Json| {
                each["opt_name"] == former["name"] && former["ip_version"] == each["ip_version"].as_i64().unwrap_or(4)
            };
            if !options.iter().any(replaces) {
                options
                    .push(json!({"opt_name": former["name"], "ip_version": former["ip_version"], "opt_value": null}));
            }
        }
    }

    /// Groups come off first and go on last, since a port without port security can have none.
    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        let (added, removed) = rest::delta(at, "security_groups", current, changes);
        let securing = changes.get("port_security_enabled") == Some(&Json::Bool(true));
        let change_groups = async || {
            if added.len() + removed.len() > 0 {
                change_security_groups(at, &current.id, &added, &removed).await
            } else {
                Ok(())
            }
        };
        if !securing {
            change_groups().await?;
        }
        let mut port = rest::update(at, current, &rest::without(changes, &["security_groups"])).await?;
        if securing {
            change_groups().await?;
        }
        port.fields.extend(changes.get("security_groups").map(|groups| ("security_groups".to_owned(), groups.clone())));
        Ok(port)
    }
}

pub struct PortSecurityGroup;

#[async_trait]
impl Driver for PortSecurityGroup {
    async fn members(&self, _: &Endpoint<'_>, port: &Object) -> Result<Vec<Json>> {
        Ok(items(port.get("security_groups")).iter().map(|group| json!({"security_group_id": group})).collect())
    }

    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        let group = Json::from(text(fields, "security_group"));
        change_security_groups(&member::parents(at)?, text(fields, "port"), &[&group], &[]).await?;
        Ok(member::made(at, fields))
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        remove_from(&member::parents(at)?, object.text("port"), "security_groups", |group| {
            group == object.get("security_group")
        })
        .await
    }
}

/// A setting of a port, so its create and its delete are both updates of that.
pub struct EnforcedGroups;

#[async_trait]
impl Driver for EnforcedGroups {
    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        rest::update(at, &Object::new(text(fields, "port"), Fields::new()), &rest::without(fields, &["port"])).await
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        match rest::update(at, object, &stackfleet_schemas::fields([("security_groups", json!([]))])).await {
            Err(error) if error.is_absence() => Ok(()),
            updated => updated.map(drop),
        }
    }
}
