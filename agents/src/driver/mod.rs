//! How a kind is read and written. The defaults serve every plain kind from its declaration alone.

pub mod access;
pub mod member;
pub mod patch;
pub mod quota;
pub mod read;
pub mod rest;
pub mod wait;
pub mod wire;

use std::{collections::HashMap, sync::Arc, time::SystemTime};

use async_trait::async_trait;
use stackfleet_schemas::{
    Agent, Api, Fields, Json, KindRef, Microversion, Object, json, kinds,
    message::{self, Survey, Usage},
};
use tokio::sync::{Mutex, OnceCell};

use crate::{
    Files, baremetal, compute, identity, network,
    openstack::{Client, Error, Request, Result, Service, escape},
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

    /// Whether something that the service still shows counts as an object of this kind.
    fn exists(&self, _object: &Object) -> bool {
        true
    }

    /// Adds the fields that take calls of their own, to the objects that were asked for and to no others.
    async fn detail(&self, _at: &Endpoint<'_>, objects: Vec<Object>) -> Result<Vec<Object>> {
        Ok(objects)
    }

    /// At least the objects that match any of `patterns`.
    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        if member::is_member(at) { member::list(at, patterns).await } else { read::list_matching(at, patterns).await }
    }

    /// As many of `ids` as a list can give more cheaply than [`get`](Self::get).
    async fn list_ids(&self, at: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
        if member::is_member(at) { member::list_ids(at, ids).await } else { read::list_ids(at, ids).await }
    }

    /// `None` only when the service confirms that there is no such object.
    async fn get(&self, at: &Endpoint<'_>, id: &str) -> Result<Option<Object>> {
        if member::is_member(at) { Ok(None) } else { rest::get(at, id).await }
    }

    /// The members of `parent`, as the service would send them, for a kind that is read through its parent.
    async fn members(&self, at: &Endpoint<'_>, parent: &Object) -> Result<Vec<Json>> {
        member::of(at, parent).await
    }

    /// The state of objects that are being waited for, in as few calls as can be.
    async fn poll(&self, at: &Endpoint<'_>, ids: &[&str], _since: SystemTime) -> Result<Vec<Object>> {
        read::by_ids(at, ids).await
    }

    /// For a quota: its limits and their use in `project`, or the defaults.
    async fn usage(&self, _at: &Endpoint<'_>, _project: Option<&str>) -> Result<Usage> {
        Ok(Usage::new())
    }

    /// Sees a new or unfinished object through to being usable.
    async fn settle(&self, at: &Endpoint<'_>, object: &Object, _fields: &Fields) -> Result<Object> {
        if at.kind.lifecycle.is_some() { wait::ready(at, &object.id).await } else { Ok(object.clone()) }
    }

    /// Makes one object, in one call: nothing that can fail may follow it.
    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        rest::create(at, fields).await
    }

    /// Makes all of them or none, for a kind that goes in bulk.
    async fn create_many(&self, at: &Endpoint<'_>, batch: &[Fields]) -> Result<Vec<Object>> {
        rest::create_in_bulk(at, batch).await
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        rest::update(at, current, changes).await
    }

    /// An object that is already gone counts as deleted. `options` are the ones that were last declared.
    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _options: &Fields) -> Result<()> {
        rest::delete_and_wait(at, &object.id).await
    }
}

struct Plain;

impl Driver for Plain {}

/// Lists already read during one survey, so that kinds which share a call make it once.
#[derive(Default)]
pub struct Lists(Mutex<HashMap<String, Arc<SharedList>>>);

/// Encoded, which takes a fifth of the room.
type SharedList = OnceCell<Vec<u8>>;

/// A kind, in the service that holds it.
#[derive(Clone, Copy)]
pub struct Endpoint<'a> {
    pub kind: KindRef,
    pub service: Service<'a>,
    pub driver: &'static dyn Driver,
    lists: Option<&'a Lists>,
    /// The objects of the kind's [holder](stackfleet_schemas::Kind::holder) that the survey has read already.
    holders: &'a [&'a Object],
    unneeded: &'a [(KindRef, String)],
    pub errand: Option<&'a Errand<'a>>,
}

/// What a task has at hand, and a survey does not.
pub struct Errand<'a> {
    pub ticks: &'a wait::Ticks,
    pub files: &'a dyn Files,
    /// Tells the coordinator that the object has this ID, and that the rest is mostly waiting.
    pub accepted: &'a (dyn Fn(&str) + Sync),
}

impl<'a> Endpoint<'a> {
    pub fn new(client: &'a Client, region: &'a str, kind: KindRef, lists: Option<&'a Lists>) -> Result<Self> {
        let api = kind.api.ok_or_else(|| Error::other(format!("a {kind} is not an agent's work")))?;
        let odd = match api.agent() {
            Agent::Identity => identity::driver(kind),
            Agent::Network => network::driver(kind),
            Agent::Compute => compute::driver(kind),
            Agent::Storage => storage::driver(kind),
            Agent::Baremetal => baremetal::driver(kind),
        };
        let service = Service {
            microversion: kind.rest.microversion,
            system_wide: kind.rest.system_wide,
            ..Service::new(client, api, region)
        };
        Ok(Self { kind, service, driver: odd.unwrap_or(&Plain), lists, holders: &[], unneeded: &[], errand: None })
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
        let other = Self::named(self.service.client, self.service.region, kind, self.lists)?;
        Ok(Self { service: Service { project: self.service.project, ..other.service }, errand: self.errand, ..other })
    }

    pub fn path_of(&self, id: &str) -> String {
        match id.split_once('/').filter(|_| self.kind.rest.path.contains("{}")) {
            Some((parent, own)) => format!("{}/{}", self.collection(parent), escape(own)),
            None => format!("{}/{}", self.kind.rest.path, escape(id)),
        }
    }

    /// The kind's path, which may lie under a parent's.
    pub fn collection(&self, parent: &str) -> String {
        self.kind.rest.path.replace("{}", &escape(parent).to_string())
    }

    pub fn in_survey(self, survey: &'a Survey, holders: &'a [&'a Object]) -> Self {
        Self { holders, unneeded: &survey.unneeded, ..self }
    }

    /// Whether a field that is read apart has to be.
    pub fn needs(&self, field: &str) -> bool {
        !self.unneeded.iter().any(|(kind, name)| *kind == self.kind && name == field)
    }

    pub fn with_errand(self, errand: &'a Errand<'a>) -> Self {
        Self { errand: Some(errand), ..self }
    }

    pub fn accept(&self, id: &str) {
        self.errand.iter().for_each(|errand| (errand.accepted)(id));
    }

    /// With a token that is scoped to `project`.
    pub async fn scoped_to(self, project: &'a str) -> Result<Self> {
        let project = self.service.client.other_scope(project).await?;
        Ok(Self { service: Service { project, ..self.service }, ..self })
    }

    /// With a token that can see into `project`. An admin's can as it is, except in Barbican.
    pub async fn seeing(self, project: &'a str) -> Result<Self> {
        if self.kind.scoped && (self.service.api == Api::Barbican || !self.service.client.is_admin().await?) {
            self.scoped_to(project).await
        } else {
            Ok(self)
        }
    }

    pub fn at_microversion(self, major: u16, minor: u16) -> Self {
        Self { service: Service { microversion: Some(Microversion(major, minor)), ..self.service }, ..self }
    }

    /// Posts `{name: arguments}` to the object's actions.
    pub async fn action(&self, id: &str, name: &str, arguments: Json) -> Result<Json> {
        self.service.send(Request::post(format!("{}/action", self.path_of(id))).json(json!({name: arguments}))).await
    }

    pub async fn fetch_list(&self, target: &str, key: &str) -> Result<Vec<Json>> {
        let Some(lists) = self.lists else { return self.service.list(target, key).await };
        let slot = lists
            .0
            .lock()
            .await
            .entry(format!("{} {:?} {target}", self.service.api, self.service.project))
            .or_default()
            .clone();
        let mut fetched = None;
        let fetch = async || message::encode(fetched.insert(self.service.list(target, key).await?)).map_err(unkept);
        let kept = slot.get_or_try_init(fetch).await?;
        fetched.map_or_else(|| message::decode(kept).map_err(unkept), Ok)
    }
}

fn unkept(error: impl std::fmt::Display) -> Error {
    Error::other(format!("cannot keep a list: {error}"))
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
