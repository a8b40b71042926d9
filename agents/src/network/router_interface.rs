//! A router's attachment to a subnet. Neutron shows it only as a port that the router owns.

use std::net::IpAddr;

use async_trait::async_trait;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, Object, items, json, types::parse_cidr};

use crate::{
    driver::{Driver, Endpoint, link, read, rest, text, values},
    openstack::{Error, Request, Result},
};

pub struct RouterInterface;

const PORTS: &str = "ports?fields=id&fields=device_id&fields=fixed_ips\
    &device_owner=network:router_interface\
    &device_owner=network:router_interface_distributed\
    &device_owner=network:ha_router_replicated_interface";

fn interface(router: &str, subnet: &Json, port: &Json) -> Result<Object> {
    let subnet = subnet.as_str().ok_or_else(|| Error::unreadable("Neutron sent a router interface with no subnet"))?;
    let mut object = link(&[("router", router), ("subnet", subnet)]);
    object.fields.insert("port".into(), port.clone());
    Ok(object)
}

async fn of_routers(at: &Endpoint<'_>, routers: &[&str]) -> Result<Vec<Object>> {
    let queries = read::any_of("device_id=", routers);
    let lists = queries.iter().map(async |query| at.fetch_list(&format!("{PORTS}&{query}"), "ports").await);
    let lists = futures::future::try_join_all(lists).await?;
    let addresses = lists
        .iter()
        .flat_map(|ports| ports.iter())
        .flat_map(|port| items(&port["fixed_ips"]).iter().map(move |ip| (port, ip)));
    addresses
        .map(|(port, ip)| interface(port["device_id"].as_str().unwrap_or_default(), &ip["subnet_id"], &port["id"]))
        .collect()
}

/// Neutron keeps an interface for as long as a static route's next hop lies behind it.
async fn drop_routes_through(at: &Endpoint<'_>, interface: &Object) -> Result<()> {
    let Some(subnet) = rest::get(&at.of_kind("subnet")?, interface.text("subnet")).await? else { return Ok(()) };
    let router = at.of_kind("router")?.path_of(interface.text("router"));
    let Some(reply) = at.service.send_if_present(Request::get(&router)).await? else { return Ok(()) };
    let behind = |route: &&Json| {
        let hop = route["nexthop"].as_str().and_then(|hop| hop.parse::<IpAddr>().ok());
        parse_cidr(subnet.text("cidr")).zip(hop).is_some_and(|(cidr, hop)| cidr.contains(&hop))
    };
    let routes = items(&reply["router"]["routes"]).iter().filter(behind).collect_vec();
    if !routes.is_empty() {
        at.service
            .send(Request::put(format!("{router}/remove_extraroutes")).json(json!({"router": {"routes": routes}})))
            .await?;
    }
    Ok(())
}

#[async_trait]
impl Driver for RouterInterface {
    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        of_routers(at, &values(patterns, "router")).await
    }

    async fn list_ids(&self, at: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
        of_routers(at, &ids.iter().filter_map(|id| id.split('/').next()).unique().collect_vec()).await
    }

    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        let router = text(fields, "router");
        let body = match text(fields, "port") {
            "" => json!({"subnet_id": text(fields, "subnet")}),
            port => json!({"port_id": port}),
        };
        let request = Request::put(format!("{}/add_router_interface", at.of_kind("router")?.path_of(router)));
        let reply = at.service.send(request.json(body).repeatable(false)).await?;
        interface(router, &reply["subnet_id"], &reply["port_id"])
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, options: &Fields) -> Result<()> {
        if options.get("force_destroy") == Some(&Json::Bool(true)) {
            drop_routes_through(at, object).await?;
        }
        let request =
            Request::put(format!("{}/remove_router_interface", at.of_kind("router")?.path_of(object.text("router"))));
        at.service.send_if_present(request.json(json!({"subnet_id": object.text("subnet")}))).await.map(drop)
    }
}
