//! Flavors.

use async_trait::async_trait;
use futures::future::try_join_all;
use stackfleet_schemas::{Fields, Object};

use crate::{
    driver::{Driver, Endpoint, read, rest},
    openstack::{Request, Result},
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
}
