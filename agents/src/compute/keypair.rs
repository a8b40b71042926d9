//! Keypairs, which belong to a user and go by name.

use async_trait::async_trait;
use futures::future::try_join_all;
use stackfleet_schemas::{Fields, Json, Object, json};

use crate::{
    driver::{Driver, Endpoint, rest, text, values, wire},
    openstack::{Request, Result, escape},
};

pub struct Keypair;

/// Only an admin may name a user, even oneself.
async fn owner_query(at: &Endpoint<'_>, user: &str) -> Result<String> {
    Ok(if at.service.client.caller().await?.user == user {
        String::new()
    } else {
        format!("?user_id={}", escape(user))
    })
}

async fn path(at: &Endpoint<'_>, id: &str) -> Result<Option<String>> {
    let Some((user, name)) = id.split_once('/') else { return Ok(None) };
    Ok(Some(format!("{}{}", at.path_of(name), owner_query(at, user).await?)))
}

fn decode(at: &Endpoint<'_>, user: &str, reply: &Json) -> Result<Object> {
    let keypair = &reply["keypair"];
    let id = format!("{user}/{}", keypair["name"].as_str().unwrap_or_default());
    let wire = json!({"id": id, "user_id": user, "name": keypair["name"], "public_key": keypair["public_key"], "fingerprint": keypair["fingerprint"]});
    wire::decode(at, wire)
}

#[async_trait]
impl Driver for Keypair {
    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        let lists = values(patterns, "user").into_iter().map(async |user| -> Result<Vec<Object>> {
            let listed =
                at.fetch_list(&format!("{}{}", at.kind.rest.path, owner_query(at, user).await?), "keypairs").await?;
            listed.iter().map(|each| decode(at, user, each)).collect()
        });
        Ok(try_join_all(lists).await?.concat())
    }

    async fn list_ids(&self, _: &Endpoint<'_>, _: &[&str]) -> Result<Vec<Object>> {
        Ok(Vec::new())
    }

    async fn get(&self, at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
        let Some(path) = path(at, id).await? else { return Ok(None) };
        let user = id.split('/').next().unwrap_or_default();
        at.service.send_if_present(Request::get(path)).await?.map(|reply| decode(at, user, &reply)).transpose()
    }

    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        let request = Request::post(at.kind.rest.path).json(rest::wrap(at, wire::encode(at, fields, None)));
        decode(at, text(fields, "user"), &at.service.send(request).await?)
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        let Some(path) = path(at, &object.id).await? else { return Ok(()) };
        at.service.send_if_present(Request::delete(path)).await.map(drop)
    }
}
