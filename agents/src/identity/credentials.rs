//! Application and EC2 credentials. What Keystone says of their secrets goes no further than here.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Object, items, json};

use super::guarded::is_kept_from_members;
use crate::{
    driver::{Driver, Endpoint, read, rest, wire},
    openstack::{Request, Result, escape},
};

pub struct Application;

/// They live below the caller.
async fn collection(at: &Endpoint<'_>) -> Result<String> {
    Ok(format!("users/{}/{}", escape(&at.service.client.caller().await?.user), at.kind.rest.path))
}

#[async_trait]
impl Driver for Application {
    fn sending(&self, wire: &mut Json, _: Option<&Object>) {
        wire::take(wire, "project_id");
        if let Some(roles) = wire::take(wire, "roles") {
            wire["roles"] = items(&roles).iter().map(|id| json!({"id": id})).collect();
        }
    }

    async fn list(&self, at: &Endpoint<'_>, _: &[&Fields]) -> Result<Vec<Object>> {
        wire::decode_all(at, at.fetch_list(&collection(at).await?, at.kind.rest.envelope.1).await?)
    }

    async fn list_ids(&self, at: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
        if ids.is_empty() { Ok(Vec::new()) } else { self.list(at, &[]).await }
    }

    async fn get(&self, at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
        let reply =
            at.service.send_if_present(Request::get(format!("{}/{}", collection(at).await?, escape(id)))).await?;
        reply.map(|reply| rest::unwrap(at, &reply, "")).transpose()
    }

    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        let request = Request::post(collection(at).await?).json(rest::wrap(at, wire::encode(at, fields, None)));
        // Credentials that share a new access rule race to store it, and Keystone tells the losers that their name is
        // taken. Each rule can be lost once.
        for _ in fields.get("access_rules").map_or(&[][..], items) {
            match at.service.send(request.clone()).await {
                Err(error) if error.status() == Some(409) => {}
                reply => return rest::unwrap(at, &reply?, ""),
            }
        }
        rest::unwrap(at, &at.service.send(request).await?, "")
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        at.service
            .send_if_present(Request::delete(format!("{}/{}", collection(at).await?, escape(&object.id))))
            .await
            .map(drop)
    }
}

/// Keystone keeps the key and its secret as JSON inside a string.
pub struct Ec2;

#[async_trait]
impl Driver for Ec2 {
    /// To a member, one that is gone is forbidden. Their own list settles it.
    async fn get(&self, at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
        match rest::get(at, id).await {
            Err(error) if is_kept_from_members(at, &error).await? => {
                Ok(read::list_all(at, vec![String::new()]).await?.into_iter().find(|own| own.id == id))
            }
            found => found,
        }
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        match rest::delete(at, &object.id).await {
            Err(error) if error.status() == Some(403) && self.get(at, &object.id).await?.is_none() => Ok(()),
            deleted => deleted,
        }
    }

    fn received(&self, wire: &mut Json) {
        let blob = wire["blob"].as_str().and_then(|blob| serde_json::from_str::<Json>(blob).ok());
        wire["access"] = blob.unwrap_or_default()["access"].clone();
    }

    fn sending(&self, wire: &mut Json, current: Option<&Object>) {
        let access = wire::take(wire, "access").or(current.map(|current| current.get("access").clone()));
        wire["blob"] = json!({"access": access, "secret": wire::take(wire, "secret")}).to_string().into();
        wire["type"] = "ec2".into();
    }
}
