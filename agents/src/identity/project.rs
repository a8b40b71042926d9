//! Projects, which only an admin may list.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Object};

use crate::{
    driver::{Driver, Endpoint, read, wire},
    openstack::Result,
};

pub struct Project;

#[async_trait]
impl Driver for Project {
    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        match read::list_matching(at, patterns).await {
            // Anyone may list the projects that they have a role in.
            Err(error) if error.status() == Some(403) && !at.service.client.is_admin().await? => {
                wire::decode_all(at, &*at.fetch_list("auth/projects", "projects").await?)
            }
            listed => listed,
        }
    }
}
