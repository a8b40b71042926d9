//! How a kind is read and written. The defaults serve every plain kind from its declaration alone.

pub mod quota;
pub mod read;
pub mod rest;
pub mod wire;

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use stackfleet_schemas::{Agent, Fields, Json, KindRef, Object, kinds};
use tokio::sync::{Mutex, OnceCell};

use crate::{
    compute, identity, network,
    openstack::{Client, Error, Result, Service, escape},
    storage,
};

/// What an odd kind overrides.
#[async_trait]
pub trait Driver: Sync {
    /// Rewrites what the service sent into the shape that the declaration describes.
    fn received(&self, _wire: &mut Json) {}

    /// Rewrites what the declaration produced into the shape that the service takes.
    fn sending(&self, _wire: &mut Json, _current: Option<&Object>) {}

    /// Keys that `received` needs beyond the declared ones, where a list returns only the keys asked for.
    fn extra_keys(&self) -> &'static [&'static str] {
        &[]
    }

    /// At least the objects that match any of `patterns`.
    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        read::list_matching(at, patterns).await
    }

    /// As many of `ids` as a list can give more cheaply than [`get`](Self::get).
    async fn list_ids(&self, at: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
        read::list_ids(at, ids).await
    }

    /// `None` only when the service confirms that there is no such object.
    async fn get(&self, at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
        rest::get(at, id).await
    }

    /// Makes one object, in one call: nothing that can fail may follow it.
    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        rest::create(at, fields).await
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        rest::update(at, current, changes).await
    }

    /// An object that is already gone counts as deleted. `options` are the ones that were last declared.
    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _options: &Fields) -> Result<()> {
        rest::delete(at, &object.id).await
    }
}

struct Plain;

impl Driver for Plain {}

/// Lists already read during one survey, so that kinds which share a call make it once.
#[derive(Default)]
pub struct Lists(Mutex<HashMap<String, Arc<SharedList>>>);

type SharedList = OnceCell<Arc<[Json]>>;

/// A kind, in the service that holds it.
#[derive(Clone, Copy)]
pub struct Endpoint<'a> {
    pub kind: KindRef,
    pub service: Service<'a>,
    pub driver: &'static dyn Driver,
    lists: Option<&'a Lists>,
}

impl<'a> Endpoint<'a> {
    pub fn new(client: &'a Client, region: &'a str, kind: KindRef, lists: Option<&'a Lists>) -> Result<Self> {
        let api = kind.api.ok_or_else(|| Error::other(format!("a {kind} is not an agent's work")))?;
        let odd = match api.agent() {
            Agent::Identity => identity::driver(kind),
            Agent::Network => network::driver(kind),
            Agent::Compute => compute::driver(kind),
            Agent::Storage => storage::driver(kind),
            Agent::Baremetal => None,
        };
        let service = Service { client, api, region, microversion: kind.rest.microversion };
        Ok(Self { kind, service, driver: odd.unwrap_or(&Plain), lists })
    }

    pub fn named(client: &'a Client, region: &'a str, kind: &str, lists: Option<&'a Lists>) -> Result<Self> {
        Self::new(
            client,
            region,
            kinds::named(kind).ok_or_else(|| Error::other(format!("no kind is named {kind}")))?,
            lists,
        )
    }

    /// Another kind in the same region.
    pub fn of_kind(&self, kind: &str) -> Result<Self> {
        Self::named(self.service.client, self.service.region, kind, self.lists)
    }

    pub fn path_of(&self, id: &str) -> String {
        format!("{}/{}", self.kind.rest.path, escape(id))
    }

    pub async fn fetch_list(&self, target: &str, key: &str) -> Result<Arc<[Json]>> {
        let fetch = async || self.service.list(target, key).await.map(Arc::from);
        let Some(lists) = self.lists else { return fetch().await };
        let slot = lists.0.lock().await.entry(format!("{} {target}", self.service.api)).or_default().clone();
        slot.get_or_try_init(fetch).await.cloned()
    }
}

/// The text of a field that the declaration requires.
pub fn text<'f>(fields: &'f Fields, name: &str) -> &'f str {
    fields.get(name).and_then(Json::as_str).unwrap_or_default()
}

/// The distinct values that `patterns` give for `name`, in order.
pub fn values<'f>(patterns: &[&'f Fields], name: &str) -> Vec<&'f str> {
    let values = patterns.iter().filter_map(|pattern| pattern.get(name)?.as_str());
    values.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// An object that is nothing but a link between others. Its ID is theirs, joined.
pub fn link(ends: &[(&str, &str)]) -> Object {
    Object::new(itertools::join(ends.iter().map(|(_, id)| id), "/"), stackfleet_schemas::fields(ends.iter().copied()))
}
