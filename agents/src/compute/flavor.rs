//! Flavors, their extra specs, and the projects that may use a private one.

use async_trait::async_trait;
use futures::future::try_join_all;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, Object, json};

use crate::{
    driver::{Driver, Endpoint, link, read, rest, text, values, wire},
    openstack::{Request, Result, escape},
};

pub struct Flavor;

/// Before microversion 2.61 a flavor comes without its extra specs.
async fn with_extra_specs(at: &Endpoint<'_>, mut flavor: Object) -> Result<Object> {
    if !flavor.fields.contains_key("extra_specs") {
        let reply = at.service.send(Request::get(format!("{}/os-extra_specs", at.path_of(&flavor.id)))).await?;
        flavor.fields.insert("extra_specs".into(), reply["extra_specs"].clone());
    }
    Ok(flavor)
}

async fn list_flavors(at: &Endpoint<'_>, wanted: impl Fn(&Object) -> bool) -> Result<Vec<Object>> {
    let flavors = read::list_all(at, vec![String::new()]).await?;
    try_join_all(flavors.into_iter().filter(wanted).map(|flavor| with_extra_specs(at, flavor))).await
}

#[async_trait]
impl Driver for Flavor {
    /// Nova has no filter for a flavor's name.
    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        list_flavors(at, |flavor| patterns.iter().any(|pattern| at.kind.matches(pattern, flavor))).await
    }

    async fn list_ids(&self, at: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
        if ids.len() > read::FEW {
            list_flavors(at, |flavor| ids.contains(&flavor.id.as_str())).await
        } else {
            Ok(Vec::new())
        }
    }

    async fn get(&self, at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
        match rest::get(at, id).await? {
            Some(flavor) => with_extra_specs(at, flavor).await.map(Some),
            None => Ok(None),
        }
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        let mut flavor = rest::update(at, current, changes).await?;
        let Some(Json::Object(specs)) = changes.get("extra_specs") else { return Ok(flavor) };
        let path = format!("{}/os-extra_specs", at.path_of(&flavor.id));
        let (removed, set): (Fields, Fields) = specs.clone().into_iter().partition(|(_, value)| value.is_null());
        for key in removed.keys() {
            at.service.send_if_present(Request::delete(format!("{path}/{}", escape(key)))).await?;
        }
        if !set.is_empty() {
            at.service.send(Request::post(path).json(json!({"extra_specs": set})).repeatable(true)).await?;
        }
        flavor.merge("extra_specs", specs);
        Ok(flavor)
    }
}

pub struct Access;

async fn access_to(at: &Endpoint<'_>, flavors: &[&str]) -> Result<Vec<Object>> {
    let lists = flavors.iter().map(async |flavor| -> Result<Vec<Object>> {
        // A public flavor has no access list, and Nova says 404.
        let request = Request::get(format!("flavors/{}/os-flavor-access", escape(flavor)));
        let reply = at.service.send_if_present(request).await?.unwrap_or_default();
        let projects = wire::items(&reply["flavor_access"]).iter().filter_map(|entry| entry["tenant_id"].as_str());
        Ok(projects.map(|project| link(&[("flavor", flavor), ("project", project)])).collect())
    });
    Ok(try_join_all(lists).await?.concat())
}

fn action(name: &str, fields: &Fields) -> Request {
    let body = json!({name: {"tenant": text(fields, "project")}});
    Request::post(format!("flavors/{}/action", escape(text(fields, "flavor")))).json(body).repeatable(true)
}

#[async_trait]
impl Driver for Access {
    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        access_to(at, &values(patterns, "flavor")).await
    }

    async fn list_ids(&self, at: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
        access_to(at, &ids.iter().filter_map(|id| id.split('/').next()).unique().collect_vec()).await
    }

    /// There is nothing more direct to ask than the list.
    async fn get(&self, _: &Endpoint<'_>, _: &str) -> Result<Option<Object>> {
        Ok(None)
    }

    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        at.service.send(action("addTenantAccess", fields)).await?;
        Ok(link(&[("flavor", text(fields, "flavor")), ("project", text(fields, "project"))]))
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        at.service.send_if_present(action("removeTenantAccess", &object.fields)).await.map(drop)
    }
}
