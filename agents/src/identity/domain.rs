//! Domains, which Keystone deletes only once they are disabled.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Object, fields};

use crate::{
    driver::{Driver, Endpoint, rest},
    openstack::Result,
};

pub struct Domain;

#[async_trait]
impl Driver for Domain {
    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        match rest::update(at, object, &fields([("enabled", false)])).await {
            Err(error) if error.is_absence() => Ok(()),
            Err(error) => Err(error),
            Ok(_) => rest::delete(at, &object.id).await,
        }
    }
}
