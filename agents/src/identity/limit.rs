//! Unified limits, which Keystone creates only in bulk.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Object};

use crate::{
    driver::{Driver, Endpoint, rest},
    openstack::Result,
};

pub struct Limit;

#[async_trait]
impl Driver for Limit {
    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        Ok(rest::create_in_bulk(at, std::slice::from_ref(fields)).await?.pop().unwrap_or_default())
    }
}
