//! Static routes, added and removed one at a time so that others' routes stay.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Object, json, plain, types::parse_cidr};

use super::port::{remove_from, revise};
use crate::{
    driver::{Driver, Endpoint, member, text},
    openstack::{Request, Result},
};

fn route(fields: &Fields) -> Json {
    json!({"destination": text(fields, "destination_cidr"), "nexthop": text(fields, "next_hop")})
}

fn is_same(one: &Json, other: &Json) -> bool {
    ["destination", "nexthop"].iter().all(|key| parse_cidr(&plain(&one[key])) == parse_cidr(&plain(&other[key])))
}

pub struct RouterRoute;

fn atomic(at: &Endpoint<'_>, action: &str, fields: &Fields) -> Result<Request> {
    let path = format!("{}/{action}", member::parents(at)?.path_of(text(fields, "router")));
    Ok(Request::put(path).json(json!({"router": {"routes": [route(fields)]}})))
}

#[async_trait]
impl Driver for RouterRoute {
    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        at.service.send(atomic(at, "add_extraroutes", fields)?).await.map(|_| member::made(at, fields))
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        at.service.send_if_present(atomic(at, "remove_extraroutes", &object.fields)?).await.map(drop)
    }
}

pub struct SubnetRoute;

#[async_trait]
impl Driver for SubnetRoute {
    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        let wanted = route(fields);
        let add = |routes: &mut Vec<Json>| {
            if !routes.iter().any(|each| is_same(each, &wanted)) {
                routes.push(wanted.clone());
            }
        };
        revise(&member::parents(at)?, text(fields, "subnet"), "host_routes", add)
            .await
            .map(|()| member::made(at, fields))
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        remove_from(&member::parents(at)?, object.text("subnet"), "host_routes", |each| {
            is_same(each, &route(&object.fields))
        })
        .await
    }
}
