//! Secrets, containers and orders. Barbican names each by a URL, and shows only the token's own project.

use async_trait::async_trait;
use futures::future::try_join_all;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, Object, items, json, kinds::barbican::id_in};

use crate::{
    driver::{Driver, Endpoint, read, rest, text, wait, wire},
    openstack::{Request, Result, escape},
};

pub struct Barbican {
    /// The key of an object's own URL.
    pub url: &'static str,
}

/// Barbican does not say whose an object is.
async fn in_scope(at: &Endpoint<'_>, mut object: Object) -> Result<Object> {
    let project = at.service.project.map(str::to_owned).or(at.service.client.caller().await?.project);
    object.fields.insert("project".into(), project.into());
    Ok(object)
}

#[async_trait]
impl Driver for Barbican {
    fn received(&self, wire: &mut Json) {
        wire["id"] = id_in(&wire[self.url]);
        for secret in wire.get_mut("secret_refs").and_then(Json::as_array_mut).into_iter().flatten() {
            secret.get_mut("secret_ref").into_iter().for_each(|url| *url = id_in(url));
        }
    }

    /// Its own filters are lost from the second page on, so it is asked for IDs or for everything.
    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        let by_project = patterns.iter().into_group_map_by(|pattern| text(pattern, "project"));
        let lists = by_project.into_iter().map(async |(project, patterns)| -> Result<Vec<Object>> {
            let at = &at.scoped_to(project).await?;
            let ids = patterns.iter().map(|pattern| pattern.get("uuid")?.as_str()).collect::<Option<Vec<_>>>();
            let found = match ids {
                Some(ids) => read::by_ids(at, &ids).await?,
                None => read::list_all(at, vec![String::new()]).await?,
            };
            try_join_all(found.into_iter().map(|object| in_scope(at, object))).await
        });
        Ok(try_join_all(lists).await?.concat())
    }

    async fn detail(&self, at: &Endpoint<'_>, objects: Vec<Object>) -> Result<Vec<Object>> {
        try_join_all(objects.into_iter().map(async |object| {
            let project = object.text("project").to_owned();
            let at = &at.scoped_to(&project).await?;
            let mut object = in_scope(at, object).await?;
            for field in at.kind.fields.iter().filter(|field| field.read_apart && at.needs(field.name)) {
                match at.service.send(Request::get(format!("{}/{}", at.path_of(&object.id), field.name))).await {
                    // It is another user's, and private.
                    Err(error) if error.status() == Some(403) => {}
                    reply => {
                        let reply = reply?;
                        let value = wire::decode_value(&field.ty, reply.get(field.name).unwrap_or(&reply));
                        object.fields.insert(field.name.into(), value);
                    }
                }
            }
            Ok(object)
        }))
        .await
    }

    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        let mut body = wire::encode(at, &rest::without(declared, &["project"]), None);
        if body.get("payload").is_some() && body.get("payload_content_type").is_none() {
            let is_encoded = body.get("payload_content_encoding").is_some();
            body["payload_content_type"] = if is_encoded { "application/octet-stream" } else { "text/plain" }.into();
        }
        // Barbican takes only URLs that begin with its own idea of its address.
        for secret in body.get_mut("secret_refs").and_then(Json::as_array_mut).into_iter().flatten() {
            let id = id_in(&secret["secret_ref"]);
            let path = format!("secrets/{}", escape(id.as_str().unwrap_or_default()));
            secret["secret_ref"] = at.service.send(Request::get(path)).await?["secret_ref"].clone();
        }
        let reply = at.service.send(Request::post(at.kind.rest.path).json(body.clone())).await?;
        body[self.url] = reply[self.url].clone();
        in_scope(at, wire::decode(at, body)?).await
    }

    async fn settle(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<Object> {
        if at.kind.lifecycle.is_some() {
            in_scope(at, wait::ready(at, &object.id).await?).await
        } else {
            Ok(object.clone())
        }
    }

    /// Both the metadata and the ACL are replaced whole.
    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        let (mut object, path) = (current.clone(), at.path_of(&current.id));
        if let Some(Json::Object(metadata)) = changes.get("metadata") {
            object.merge("metadata", metadata);
            at.service
                .send(Request::put(format!("{path}/metadata")).json(json!({"metadata": object.get("metadata")})))
                .await?;
        }
        if let Some((field, acl)) = at.kind.field("acl").zip(changes.get("acl")) {
            let read = &wire::encode_value(&field.ty, acl)["read"];
            let access = read["project-access"].as_bool().unwrap_or(true);
            let body = json!({"read": {"project-access": access, "users": items(&read["users"])}});
            at.service.send(Request::put(format!("{path}/acl")).json(body)).await?;
            object.fields.insert("acl".into(), acl.clone());
        }
        Ok(object)
    }

    /// What an order generated goes first, since nothing would name it afterwards.
    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        if at.kind.lifecycle.is_some() {
            let (secrets, containers) = (at.of_kind("secret")?, at.of_kind("secret_container")?);
            let generated = |url: &str| id_in(object.get(url)).as_str().map(str::to_owned);
            let pair = match generated("container_ref") {
                Some(id) => rest::get(&containers, &id).await?,
                None => None,
            };
            let halves =
                pair.iter().flat_map(|pair| containers.kind.targets(&pair.fields)).map(|each| each.id.to_owned());
            for id in halves.chain(generated("secret_ref")).collect_vec() {
                rest::delete(&secrets, &id).await?;
            }
            if let Some(pair) = pair {
                rest::delete(&containers, &pair.id).await?;
            }
        }
        rest::delete(at, &object.id).await
    }
}
