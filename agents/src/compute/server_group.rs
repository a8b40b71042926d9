//! Server groups, whose list is paged by offset and gives no link to the next page.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Object};

use crate::{
    driver::{Driver, Endpoint, read, values, wire},
    openstack::Result,
};

pub struct ServerGroup;

async fn every_page(at: &Endpoint<'_>) -> Result<Vec<Object>> {
    let mut groups = Vec::new();
    loop {
        let page = read::list_all(at, vec![format!("offset={}", groups.len())]).await?;
        if page.first().is_none_or(|first| groups.contains(first)) {
            return Ok(groups);
        }
        groups.extend(page);
    }
}

#[async_trait]
impl Driver for ServerGroup {
    fn sending(&self, wire: &mut Json, _: Option<&Object>) {
        wire::take(wire, "project_id");
    }

    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        if at.service.client.is_admin().await? {
            return every_page(at).await;
        }
        let lists = values(patterns, "project")
            .into_iter()
            .map(async |project| every_page(&at.scoped_to(project).await?).await);
        Ok(futures::future::try_join_all(lists).await?.concat())
    }
}
