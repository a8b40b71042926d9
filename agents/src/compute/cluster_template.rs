//! Magnum's cluster templates, which keep a reference as it was given: a name or an ID.

use async_trait::async_trait;
use futures::future::try_join_all;
use itertools::Itertools;
use stackfleet_schemas::{Json, Object, fields};

use crate::{
    driver::{Driver, Endpoint, read, wire},
    openstack::Result,
};

pub struct ClusterTemplate;

#[async_trait]
impl Driver for ClusterTemplate {
    fn sending(&self, wire: &mut Json, current: Option<&Object>) {
        wire::take(wire, "project_id");
        // A patch takes the labels whole, and as text.
        if let Some((Json::Object(changes), current)) = wire.get("labels").zip(current) {
            wire["labels"] = current.merged("labels", changes).to_string().into();
        }
    }

    /// With IDs in place of names, so that a template that another tool made needs no change.
    async fn detail(&self, at: &Endpoint<'_>, mut templates: Vec<Object>) -> Result<Vec<Object>> {
        let named = templates.iter().flat_map(|template| at.kind.targets(&template.fields));
        let named = named.filter(|target| uuid::Uuid::try_parse(target.id).is_err());
        let wanted = named.map(|target| (target.kind, target.id.to_owned())).unique().collect_vec();
        let found = try_join_all(wanted.iter().map(async |(kind, name)| -> Result<Option<String>> {
            let matches = read::matching(&at.of_kind(kind.name)?, &[&fields([("name", name.as_str())])]).await?;
            Ok(matches.into_iter().exactly_one().ok().map(|object| object.id))
        }));
        let ids: std::collections::HashMap<_, _> = wanted.iter().cloned().zip(found.await?).collect();
        for (name, value) in templates.iter_mut().flat_map(|template| template.fields.iter_mut()) {
            if let Some(field) = at.kind.field(name) {
                *value = field.ty.map_targets(value, &|kind, name| ids.get(&(kind, name.to_owned()))?.clone());
            }
        }
        Ok(templates)
    }
}
