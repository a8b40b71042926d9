//! Where Neutron's JSON for networks, subnets and their sharing differs from our fields.

use std::time::Duration;

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Object, items, json, kinds::neutron::SHAREABLE, plain, types::parse_cidr};

use crate::{
    driver::{Driver, Endpoint, rest, wire},
    openstack::{Result, retry::Retry},
};

const PORT_LAG: Duration = Duration::from_secs(30);

const PROVIDER: &[&str] = &["provider:network_type", "provider:physical_network", "provider:segmentation_id"];

/// A network with one segment has that segment's keys as its own.
pub struct Network;

#[async_trait]
impl Driver for Network {
    async fn delete(&self, at: &Endpoint<'_>, network: &Object, _: &Fields) -> Result<()> {
        delete_once_free(at, &network.id).await
    }

    fn extra_keys(&self) -> &'static [&'static str] {
        PROVIDER
    }

    fn received(&self, wire: &mut Json) {
        if wire["provider:network_type"].is_string() {
            wire["segments"] = json!([PROVIDER.iter().map(|key| (*key, wire[*key].clone())).collect::<Json>()]);
        }
    }

    fn sending(&self, wire: &mut Json, _: Option<&Object>) {
        let Some(segments) = wire::take(wire, "segments") else { return };
        match items(&segments) {
            [] => {}
            [Json::Object(only)] => only.iter().for_each(|(key, value)| wire[key] = value.clone()),
            _ => wire["segments"] = segments,
        }
    }
}

/// On Platform9 a server's ports hold their addresses for a moment after the server has gone.
async fn delete_once_free(at: &Endpoint<'_>, id: &str) -> Result<()> {
    let mut retry = Retry::new();
    loop {
        match rest::delete(at, id).await {
            Err(error)
                if error.status() == Some(409) && at.service.is_platform9().await? && retry.within(PORT_LAG).await => {}
            deleted => return deleted,
        }
    }
}

pub struct Subnet;

#[async_trait]
impl Driver for Subnet {
    async fn delete(&self, at: &Endpoint<'_>, subnet: &Object, _: &Fields) -> Result<()> {
        delete_once_free(at, &subnet.id).await
    }

    fn received(&self, wire: &mut Json) {
        wire["no_gateway"] = wire["gateway_ip"].is_null().into();
        wire["prefixlen"] = wire["cidr"].as_str().and_then(parse_cidr).map(|cidr| cidr.prefix_len()).into();
    }

    fn sending(&self, wire: &mut Json, current: Option<&Object>) {
        match (wire::take(wire, "no_gateway").and_then(|flag| flag.as_bool()), current) {
            (Some(true), _) => wire["gateway_ip"] = Json::Null,
            (Some(false), Some(current)) if wire["gateway_ip"].is_null() => {
                // The address that Neutron would have chosen at creation.
                let first = parse_cidr(current.text("cidr")).and_then(|cidr| cidr.hosts().next());
                wire["gateway_ip"] = first.map(|address| address.to_string()).into();
            }
            _ => {}
        }
        if current.is_none() && wire["ip_version"].is_null() {
            wire["ip_version"] =
                if wire["cidr"].as_str().is_some_and(|cidr| cidr.contains(':')) { 6 } else { 4 }.into();
        }
    }
}

/// A policy names its object by a type and an ID, where we have a field for each type.
pub struct Rbac;

impl Driver for Rbac {
    fn extra_keys(&self) -> &'static [&'static str] {
        &["object_type", "object_id"]
    }

    fn received(&self, wire: &mut Json) {
        let object_type = plain(&wire["object_type"]);
        wire::rename(wire, "object_id", &object_type);
    }

    fn sending(&self, wire: &mut Json, _: Option<&Object>) {
        for (_, object_type) in SHAREABLE {
            if let Some(id) = wire::take(wire, object_type) {
                (wire["object_type"], wire["object_id"]) = (object_type.into(), id);
            }
        }
    }
}
