//! CloudKitty's fields and prices, which it lists only under what they belong to.

use async_trait::async_trait;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, Object, plain};

use crate::{
    driver::{Driver, Endpoint, read, wire},
    openstack::{Result, escape},
};

pub struct Rating;

#[async_trait]
impl Driver for Rating {
    /// A price that was deleted can still be asked for by its ID.
    fn received(&self, wire: &mut Json) {
        if wire["deleted"].is_string() {
            wire["cost"] = Json::Null;
        }
    }

    fn exists(&self, object: &Object) -> bool {
        object.fields.get("cost") != Some(&Json::Null)
    }

    /// As text, so that 0.1 is not stored as the binary fraction nearest to it.
    fn sending(&self, wire: &mut Json, _: Option<&Object>) {
        for key in ["cost", "level"] {
            if let Some(number) = wire::take(wire, key) {
                wire[key] = plain(&number).into();
            }
        }
    }

    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        let under = |pattern: &&Fields| {
            let parent = |name| Some(format!("{name}_id={}", escape(pattern.get(name)?.as_str()?)));
            ["service", "field", "group"].into_iter().find_map(parent)
        };
        read::list_all(at, patterns.iter().filter_map(under).unique().collect()).await
    }

    async fn list_ids(&self, at: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
        if at.kind.name != "rating_mapping" || ids.len() <= read::FEW {
            return Ok(Vec::new());
        }
        match read::list_all(at, vec!["all=true".to_owned()]).await {
            // Older releases cannot list them all.
            Err(error) if error.status() == Some(400) => Ok(Vec::new()),
            listed => listed,
        }
    }
}
