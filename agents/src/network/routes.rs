//! Static routes, added and removed by themselves so that others' routes stay.

use std::slice;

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

/// All routes of a batch have the same.
fn holder<'b>(batch: &'b [Fields], field: &str) -> &'b str {
    batch.first().map_or("", |first| text(first, field))
}

fn made(at: &Endpoint<'_>, batch: &[Fields]) -> Vec<Object> {
    batch.iter().map(|fields| member::made(at, fields)).collect()
}

pub struct RouterRoute;

fn atomic(at: &Endpoint<'_>, action: &str, batch: &[Fields]) -> Result<Request> {
    let path = format!("{}/{action}", member::parents(at)?.path_of(holder(batch, "router")));
    Ok(Request::put(path).json(json!({"router": {"routes": batch.iter().map(route).collect::<Json>()}})))
}

#[async_trait]
impl Driver for RouterRoute {
    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        self.create_many(at, slice::from_ref(fields)).await.map(|_| member::made(at, fields))
    }

    async fn create_many(&self, at: &Endpoint<'_>, batch: &[Fields]) -> Result<Vec<Object>> {
        at.service.send(atomic(at, "add_extraroutes", batch)?).await.map(|_| made(at, batch))
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        at.service.send_if_present(atomic(at, "remove_extraroutes", slice::from_ref(&object.fields))?).await.map(drop)
    }
}

pub struct SubnetRoute;

#[async_trait]
impl Driver for SubnetRoute {
    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        self.create_many(at, slice::from_ref(fields)).await.map(|_| member::made(at, fields))
    }

    async fn create_many(&self, at: &Endpoint<'_>, batch: &[Fields]) -> Result<Vec<Object>> {
        let add = |routes: &mut Vec<Json>| {
            for wanted in batch.iter().map(route) {
                if !routes.iter().any(|each| is_same(each, &wanted)) {
                    routes.push(wanted);
                }
            }
        };
        revise(&member::parents(at)?, holder(batch, "subnet"), "host_routes", add).await.map(|()| made(at, batch))
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        remove_from(&member::parents(at)?, object.text("subnet"), "host_routes", |each| {
            is_same(each, &route(&object.fields))
        })
        .await
    }
}
