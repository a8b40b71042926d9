//! Manila: shares, who may mount them, and their networks.

use async_trait::async_trait;
use futures::future::try_join_all;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, Object, json};

use crate::{
    driver::{Driver, Endpoint, member, rest, text, wait, wire},
    openstack::{Error, Request, Result, escape},
};

/// Manila takes the project from the token.
fn without_project(wire: &mut Json) {
    wire::take(wire, "project_id");
}

pub struct Share;

#[async_trait]
impl Driver for Share {
    fn sending(&self, wire: &mut Json, current: Option<&Object>) {
        without_project(wire);
        if current.is_some() {
            wire::rename(wire, "name", "display_name");
            wire::rename(wire, "description", "display_description");
        }
    }

    /// The preferred location first, and none that only an admin's network reaches.
    async fn detail(&self, at: &Endpoint<'_>, shares: Vec<Object>) -> Result<Vec<Object>> {
        if !at.needs("export_locations") {
            return Ok(shares);
        }
        try_join_all(shares.into_iter().map(async |mut share| {
            let project = share.text("project").to_owned();
            let path = format!("{}/export_locations", at.path_of(&share.id));
            let reply =
                at.seeing(&project).await?.service.send_if_present(Request::get(path)).await?.unwrap_or_default();
            let listed = stackfleet_schemas::items(&reply["export_locations"]).iter();
            let usable =
                listed.filter(|each| each["is_admin_only"] != true).sorted_by_key(|each| each["preferred"] != true);
            let locations = usable.map(|each| json!({"path": each["path"], "preferred": each["preferred"]}));
            share.fields.insert("export_locations".into(), locations.collect());
            Ok(share)
        }))
        .await
    }

    async fn settle(&self, at: &Endpoint<'_>, share: &Object, _: &Fields) -> Result<Object> {
        let share = wait::explained(at, ("resource_id", &share.id), wait::ready(at, &share.id).await).await?;
        Ok(self.detail(at, vec![share]).await?.pop().unwrap_or_default())
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        let share = rest::update(at, current, &rest::without(changes, &["size"])).await?;
        let Some(size) = changes.get("size") else { return Ok(share) };
        at.action(&share.id, "extend", json!({"new_size": size})).await?;
        let share = self.settle(at, &share, changes).await?;
        if share.get("size") == size { Ok(share) } else { Err(Error::other("Manila did not change `size`")) }
    }
}

pub struct AccessRule;

#[async_trait]
impl Driver for AccessRule {
    async fn members(&self, at: &Endpoint<'_>, share: &Object) -> Result<Vec<Json>> {
        match member::of(at, share).await {
            // Manila calls a share that is gone a bad request.
            Err(error) if error.status() == Some(400) && error.message.contains("not found") => Ok(Vec::new()),
            rules => rules,
        }
    }

    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        let share = text(declared, "share");
        let reply = member::parents(at)?.action(share, "allow_access", wire::encode(at, declared, None)).await?;
        rest::unwrap(at, &reply, share)
    }

    async fn delete(&self, at: &Endpoint<'_>, rule: &Object, _: &Fields) -> Result<()> {
        let arguments = json!({"access_id": rule.id.rsplit('/').next()});
        match member::parents(at)?.action(rule.text("share"), "deny_access", arguments).await {
            Err(error) if error.is_absence() => Ok(()),
            denied => denied.and(wait::gone(at, &rule.id).await),
        }
    }
}

pub struct Network;

#[async_trait]
impl Driver for Network {
    fn sending(&self, wire: &mut Json, _: Option<&Object>) {
        without_project(wire);
    }

    async fn detail(&self, at: &Endpoint<'_>, networks: Vec<Object>) -> Result<Vec<Object>> {
        try_join_all(networks.into_iter().map(async |mut network| {
            let project = network.text("project").to_owned();
            let target = format!("security-services?share_network_id={}", escape(&network.id));
            let services = at.seeing(&project).await?.fetch_list(&target, "security_services").await?;
            network.fields.insert("security_services".into(), services.iter().map(|each| each["id"].clone()).collect());
            Ok(network)
        }))
        .await
    }

    /// A network has one service of each type, so the old go before the new come.
    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        let (added, removed) = rest::delta(at, "security_services", current, changes);
        for (action, services) in [("remove_security_service", removed), ("add_security_service", added)] {
            for service in services {
                at.action(&current.id, action, json!({"security_service_id": service})).await?;
            }
        }
        let mut network = rest::update(at, current, changes).await?;
        network.fields.extend(changes.get("security_services").map(|ids| ("security_services", ids.clone())));
        Ok(network)
    }
}

pub struct SecurityService;

impl Driver for SecurityService {
    fn sending(&self, wire: &mut Json, _: Option<&Object>) {
        without_project(wire);
    }
}
