//! Pointing a floating IP, which may be someone else's, at a port, whole or one port number at a time.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Object, fields, json};

use crate::{
    driver::{Driver, Endpoint, member, rest, text},
    openstack::{Error, Result},
};

pub struct Association;

#[async_trait]
impl Driver for Association {
    async fn members(&self, _: &Endpoint<'_>, address: &Object) -> Result<Vec<Json>> {
        let port = Some(address.get("port")).filter(|port| port.is_string());
        Ok(port.map(|port| json!({"port_id": port, "fixed_ip_address": address.get("fixed_ip")})).into_iter().collect())
    }

    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        let (addresses, id) = (member::parents(at)?, text(fields, "floating_ip"));
        let address =
            rest::get(&addresses, id).await?.ok_or_else(|| Error::other(format!("the floating IP {id} is gone")))?;
        // Neutron would move it without a word, and cut off whoever has it.
        if !["", text(fields, "port")].contains(&address.text("port")) {
            return Err(Error::other(format!(
                "{} is in use on port {}",
                address.text("address"),
                address.text("port")
            )));
        }
        rest::update(&addresses, &address, &rest::without(fields, &["floating_ip"]))
            .await
            .map(|_| member::made(at, fields))
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        let addresses = member::parents(at)?;
        match rest::get(&addresses, object.text("floating_ip"))
            .await?
            .filter(|address| address.get("port") == object.get("port"))
        {
            Some(address) => rest::update(&addresses, &address, &fields([("port", Json::Null)])).await.map(drop),
            None => Ok(()),
        }
    }
}

pub struct Forwarding;

#[async_trait]
impl Driver for Forwarding {
    /// A floating IP's own list lacks some fields, but tells which have anything to read.
    async fn members(&self, at: &Endpoint<'_>, address: &Object) -> Result<Vec<Json>> {
        if member::of(at, address).await?.is_empty() {
            return Ok(Vec::new());
        }
        at.fetch_list(&at.collection(&address.id), at.kind.rest.envelope.1).await
    }
}
