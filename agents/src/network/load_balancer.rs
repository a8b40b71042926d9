//! Load balancers and their parts. Octavia takes one change per load balancer, and refuses the next until it is done.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Object, fields, json, plain};

use crate::{
    driver::{Driver, Endpoint, read, rest, text, wait, wire},
    openstack::{Error, Request, Result},
};

/// How many times a change gives way to those of others.
const TURNS: usize = 200;

/// Makes `call` once the load balancer is free to take it.
async fn in_turn<T, F: Future<Output = Result<T>>>(
    at: &Endpoint<'_>,
    part: &Fields,
    call: impl Fn() -> F,
) -> Result<T> {
    for _ in 0..TURNS {
        match call().await {
            Err(error)
                if error.status() == Some(409)
                    && ["immutable", "PENDING_"].iter().any(|busy| error.message.contains(busy)) =>
            {
                until_free(at, part).await?;
            }
            result => return result,
        }
    }
    call().await
}

/// Waits for the load balancer of `part`, which may name only its own parent.
async fn until_free(at: &Endpoint<'_>, part: &Fields) -> Result<()> {
    let (mut kind, mut part) = (at.kind, part.clone());
    while text(&part, "load_balancer").is_empty() {
        let parent = ["pool", "l7_policy", "listener"].into_iter().find(|parent| part.contains_key(parent));
        let Some((field, above)) = parent.and_then(|field| Some((field, kind.target_of(field)?))) else {
            return Ok(());
        };
        let found = read::by_ids(&at.of_kind(above.name)?, &[text(&part, field)]).await?.pop();
        let Some(found) = found else { return Ok(()) };
        (kind, part) = (above, found.fields);
    }
    let balancers = at.of_kind("load_balancer")?;
    wait::until(&balancers, text(&part, "load_balancer"), |balancer| match balancer {
        Some(balancer) if balancers.kind.is_pending(balancer) => None,
        _ => Some(balancer.and_then(|each| balancers.kind.failure(each)).map_or(Ok(()), |why| Err(Error::other(why)))),
    })
    .await
}

fn itself(id: &str) -> Fields {
    fields([("load_balancer", id)])
}

pub struct LoadBalancer;

#[async_trait]
impl Driver for LoadBalancer {
    /// Platform9 has only OVN, and yet defaults to another provider.
    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        let mut declared = declared.clone();
        if at.service.is_platform9().await? {
            declared.set_default("loadbalancer_provider".into(), "ovn".into());
        }
        rest::create(at, &declared).await
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        in_turn(at, &itself(&current.id), || rest::update(at, current, changes)).await?;
        wait::ready(at, &current.id).await
    }

    /// The plan has made sure that all its parts are ours.
    async fn delete(&self, at: &Endpoint<'_>, balancer: &Object, _: &Fields) -> Result<()> {
        let request = || Request::delete(format!("{}?cascade=true", at.path_of(&balancer.id)));
        in_turn(at, &itself(&balancer.id), || at.service.send_if_present(request())).await?;
        wait::gone(at, &balancer.id).await
    }
}

/// A listener, pool, member, monitor, policy or rule.
pub struct Part;

#[async_trait]
impl Driver for Part {
    fn received(&self, wire: &mut Json) {
        for (list, key) in [("loadbalancers", "loadbalancer_id"), ("pools", "pool_id")] {
            if let Some(parent) = wire[list].get(0).map(|parent| parent["id"].clone()) {
                wire[key] = parent;
            }
        }
    }

    fn sending(&self, wire: &mut Json, current: Option<&Object>) {
        // Only listeners and pools, which have a protocol, name their load balancer.
        if wire.get("protocol").is_none() {
            wire::take(wire, "loadbalancer_id");
        }
        if let Some((Json::Object(changes), current)) = wire.get("insert_headers").zip(current) {
            wire["insert_headers"] = current.merged("insert_headers", changes);
        }
    }

    async fn create(&self, at: &Endpoint<'_>, declared: &Fields) -> Result<Object> {
        in_turn(at, declared, || rest::create(at, declared)).await
    }

    /// Members, in one change of their pool.
    async fn create_many(&self, at: &Endpoint<'_>, batch: &[Fields]) -> Result<Vec<Object>> {
        let Some(first) = batch.first() else { return Ok(Vec::new()) };
        let members: Json = batch.iter().map(|member| wire::encode(at, member, None)).collect();
        // Without `additive_only`, Octavia would remove every other member.
        let path = format!("{}?additive_only=true", at.collection(text(first, "pool")));
        let request = Request::put(path).json(json!({"members": members})).repeatable(false);
        in_turn(at, first, || at.service.send(request.clone())).await?;

        let unlisted = |reason: String| Error::unreadable(format!("cannot list the members that were added: {reason}"));
        let listed = read::matching(at, &[&fields([("pool", text(first, "pool"))])])
            .await
            .map_err(|error| unlisted(error.message))?;
        let find =
            |member: &Fields| listed.iter().find(|each| at.kind.matches(&at.kind.identity_of(member), each)).cloned();
        batch
            .iter()
            .map(|member| find(member).ok_or_else(|| unlisted(format!("{} is missing", text(member, "address")))))
            .collect()
    }

    async fn settle(&self, at: &Endpoint<'_>, part: &Object, declared: &Fields) -> Result<Object> {
        let known: Fields = part.fields.clone().into_iter().chain(declared.clone()).collect();
        at.accept(&part.id);
        // The load balancer is the last to come to rest, so one look at the part is then enough.
        until_free(at, &known).await?;
        let mut part = wait::ready(at, &part.id).await?;
        // For the parts inside it, which take their turns by it.
        part.fields.extend(known.get("load_balancer").map(|id| ("load_balancer".to_owned(), id.clone())));
        Ok(part)
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        in_turn(at, &current.fields, || rest::update(at, current, changes)).await?;
        self.settle(at, current, &Fields::new()).await
    }

    async fn delete(&self, at: &Endpoint<'_>, part: &Object, _: &Fields) -> Result<()> {
        in_turn(at, &part.fields, || rest::delete(at, &part.id)).await?;
        at.accept(&part.id);
        until_free(at, &part.fields).await?;
        wait::gone(at, &part.id).await
    }
}

/// Octavia keeps a profile's data as JSON text.
pub struct Profile;

impl Driver for Profile {
    fn received(&self, wire: &mut Json) {
        wire["flavor_data"] = plain(&wire["flavor_data"]).parse().unwrap_or_default();
    }

    fn sending(&self, wire: &mut Json, current: Option<&Object>) {
        match wire.get("flavor_data") {
            Some(data) => wire["flavor_data"] = plain(data).into(),
            None if current.is_none() => wire["flavor_data"] = "{}".into(),
            None => {}
        }
    }
}
