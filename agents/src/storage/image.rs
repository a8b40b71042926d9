//! Images' records. Glance keeps their properties beside their other fields, and changes both by JSON patch.

use async_trait::async_trait;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, Object, fields, json};

use super::image_data;
use crate::{
    driver::{Driver, Endpoint, patch, read, rest, wire},
    openstack::{Request, Result, escape},
};

pub struct Image;

#[rustfmt::skip]
const NOT_PROPERTIES: &[&str] = &[
    "id", "name", "owner", "status", "visibility", "disk_format", "container_format", "checksum", "os_hash_algo",
    "os_hash_value", "created_at", "updated_at", "self", "file", "schema", "stores", "direct_url",
];

/// A list shows either the hidden images or the others.
async fn list_hidden_too(at: &Endpoint<'_>, queries: Vec<String>) -> Result<Vec<Object>> {
    read::list_all(at, queries.iter().flat_map(|query| [query.clone(), format!("{query}&os_hidden=true")]).collect())
        .await
}

#[async_trait]
impl Driver for Image {
    fn received(&self, wire: &mut Json) {
        let entries = wire.as_object().into_iter().flatten();
        let properties = entries.filter(|(key, value)| value.is_string() && !NOT_PROPERTIES.contains(&key.as_str()));
        wire["properties"] = properties.map(|(key, value)| (key, value.clone())).collect();
    }

    fn sending(&self, wire: &mut Json, _: Option<&Object>) {
        if let Some(Json::Object(properties)) = wire::take(wire, "properties") {
            properties.into_iter().for_each(|(key, value)| wire[key] = value);
        }
    }

    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        let exact = patterns.iter().map(|pattern| read::filters(at, pattern, &[]).join("&")).unique().collect_vec();
        list_hidden_too(at, if exact.len() <= read::FEW { exact } else { vec![String::new()] }).await
    }

    async fn list_ids(&self, at: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
        let queries = ids
            .chunks(100)
            .filter(|_| ids.len() > 1)
            .map(|ids| format!("id=in:{}", ids.iter().map(|id| escape(id)).join(",")));
        read::list_all(at, queries.collect()).await
    }

    /// Glance's own default is `shared`.
    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        rest::create(at, &fields([("visibility", "private")]).into_iter().chain(declared.clone()).collect()).await
    }

    async fn settle(&self, at: &Endpoint<'_>, image: &Object, declared: &Fields) -> Result<Object> {
        image_data::fill(at, image, declared).await
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        let body = wire::encode(at, changes, Some(current));
        let operation = |(key, value): (&String, &Json)| {
            let path = patch::pointer("", key);
            if value.is_null() {
                json!({"op": "remove", "path": path})
            } else {
                json!({"op": "add", "path": path, "value": value})
            }
        };
        let patch = body.as_object().into_iter().flatten().map(operation).collect_vec();
        if patch.is_empty() {
            return Ok(current.clone());
        }
        let request = Request::patch(at.path_of(&current.id))
            .header("content-type", "application/openstack-images-v2.1-json-patch");
        wire::decode(at, at.service.send(request.json(patch.into())).await?)
    }

    async fn delete(&self, at: &Endpoint<'_>, image: &Object, options: &Fields) -> Result<()> {
        if options.get("retiring") != Some(&Json::Bool(true)) {
            return rest::delete(at, &image.id).await;
        }
        let suffix = format!("-retired-{}", image.id.chars().take(8).collect::<String>());
        let name = format!("{}{suffix}", image.text("name").trim_end_matches(&suffix));
        self.update(at, image, &fields([("name", Json::from(name)), ("hidden", true.into())])).await.map(drop)
    }
}
