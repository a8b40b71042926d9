//! A project's limits. The services differ only in details, and none creates or deletes anything.

use std::collections::HashMap;

use async_trait::async_trait;
use futures::future::try_join_all;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, Object, kinds::cinder::is_volume_type_limit, message::Usage};

use super::{Driver, Endpoint, read, rest, text, values, wire};
use crate::openstack::{Error, Request, Result, escape};

const PER_TYPE: &str = "volume_type_quota";

pub struct Quota {
    /// The last segment of the path to the default limits. Without one, they are those of a project that is not there.
    pub defaults: Option<&'static str>,
    /// What follows a project's path to give its use of each limit.
    pub usage: Option<&'static str>,
    pub many: Many,
}

/// The cheapest way to read the limits of many projects.
pub enum Many {
    Singly,
    /// One list has every project with limits of its own.
    Listed,
    /// From each project's absolute limits, by these keys. For a quota set, Nova first asks Keystone about the project.
    Absolute(&'static [(&'static str, &'static str)]),
}

impl Quota {
    /// All of a project's limits, or the defaults, as the service keeps them: one flat mapping.
    async fn fetch(at: &Endpoint<'_>, target: String) -> Result<Fields> {
        Self::limits_in(at, at.service.send(Request::get(target)).await?)
    }

    /// `None` if the service says that the project is gone.
    async fn fetch_current(at: &Endpoint<'_>, project: &str) -> Result<Option<Fields>> {
        match Self::fetch(at, at.path_of(project)).await {
            // Nova reports that as a bad request.
            Err(error) if error.is_absence() || error.message.contains("is not a valid project") => Ok(None),
            limits => limits.map(Some),
        }
    }

    /// `None` leaves it to the quota set: the policy refuses this way, or a limit is missing.
    async fn absolute(at: &Endpoint<'_>, project: &str, keys: &[(&str, &str)]) -> Result<Option<Object>> {
        let reply = match at.service.send(Request::get(format!("limits?tenant_id={}", escape(project)))).await {
            Err(error) if matches!(error.status(), Some(400 | 403 | 404)) => return Ok(None),
            reply => reply?,
        };
        let limit =
            |(name, key): &(&str, &str)| Some(((*name).to_owned(), reply["limits"]["absolute"][key].as_i64()?.into()));
        keys.iter().map(limit).collect::<Option<Fields>>().map(|limits| Self::decode(at, project, limits)).transpose()
    }

    fn limits_in(at: &Endpoint<'_>, mut reply: Json) -> Result<Fields> {
        let envelope = at.kind.rest.envelope.0;
        match if envelope.is_empty() { Some(reply) } else { wire::take(&mut reply, envelope) } {
            Some(Json::Object(limits)) => Ok(limits.into_iter().filter(|(_, limit)| limit.is_number()).collect()),
            _ => Err(Error::unreadable(format!("{} sent no quota", at.service.api))),
        }
    }

    async fn fetch_defaults(&self, at: &Endpoint<'_>, project: &str) -> Result<Fields> {
        let of_nobody = || at.path_of(&uuid::Uuid::nil().simple().to_string());
        Self::fetch(at, self.defaults.map_or_else(of_nobody, |last| format!("{}/{last}", at.path_of(project)))).await
    }

    fn decode(at: &Endpoint<'_>, project: &str, limits: Fields) -> Result<Object> {
        let per_type: Fields = limits.clone().into_iter().filter(|(key, _)| is_volume_type_limit(key)).collect();
        let mut wire = Json::from(limits);
        (wire["id"], wire["project_id"], wire[PER_TYPE]) = (project.into(), project.into(), per_type.into());
        wire::decode(at, wire)
    }

    /// The quotas of the projects that have limits of their own, from a service that can list them.
    async fn customized(at: &Endpoint<'_>) -> Result<Vec<Object>> {
        let listed = at.fetch_list(at.kind.rest.path, at.kind.rest.envelope.1).await?;
        let decode =
            |wire: &Json| Some(Self::decode(at, wire["project_id"].as_str()?, wire.as_object()?.clone().into()));
        listed.iter().filter_map(decode).collect()
    }

    /// The quotas of `projects`, from the list and the defaults.
    async fn listed(&self, at: &Endpoint<'_>, projects: &[&str]) -> Result<Vec<Object>> {
        let listed = at.fetch_list(at.kind.rest.path, at.kind.rest.envelope.1).await?;
        let own: HashMap<&str, &Json> =
            listed.iter().filter_map(|wire| Some((wire["project_id"].as_str()?, wire))).collect();
        // To others the list shows only their own project.
        let is_whole = at.service.client.is_admin().await?;
        let known = projects.iter().filter(|project| is_whole || own.contains_key(**project)).collect_vec();
        let limits = |project: &str| own.get(project).and_then(|wire| wire.as_object());
        let lacking =
            known.iter().find(|project| limits(project).is_none_or(|limits| limits.values().any(Json::is_null)));
        let defaults =
            if let Some(project) = lacking { self.fetch_defaults(at, project).await? } else { Fields::new() };
        let quota = |project: &&str| {
            let set = limits(project).into_iter().flatten().filter(|(_, limit)| limit.is_number());
            let mut limits = defaults.clone();
            limits.extend(set.map(|(name, limit)| (name, limit.clone())));
            Self::decode(at, project, limits)
        };
        known.into_iter().map(quota).collect()
    }

    fn flatten(at: &Endpoint<'_>, fields: &Fields) -> Fields {
        let per_type = fields.get(PER_TYPE).and_then(Json::as_object).into_iter().flatten();
        let plain = fields.iter().filter(|(name, _)| !matches!(name.as_str(), "project" | PER_TYPE));
        let on_wire = |name: &str| at.kind.field(name).map_or(name, |field| field.wire).to_owned();
        let limits = plain
            .map(|(name, limit)| (name.as_str(), limit))
            .chain(per_type.map(|(name, limit)| (name.as_str(), limit)));
        limits.map(|(name, limit)| (on_wire(name), limit.clone())).collect()
    }

    /// Sends only `limits`, with the default in place of each null.
    async fn set(&self, at: &Endpoint<'_>, project: &str, mut limits: Fields) -> Result<Object> {
        if limits.values().any(Json::is_null) {
            let defaults = self.fetch_defaults(at, project).await?;
            // A limit without a default belongs to a volume type that is gone.
            limits.retain(|name, limit| {
                !limit.is_null() || defaults.get(name).map(|default| limit.clone_from(default)).is_some()
            });
        }
        match rest::updating(at, &Object::new(project, Fields::new()), limits.into()) {
            Some(request) => Self::decode(at, project, Self::limits_in(at, at.service.send(request).await?)?),
            None => Self::decode(at, project, Fields::new()),
        }
    }
}

#[async_trait]
impl Driver for Quota {
    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        if patterns.iter().any(|pattern| pattern.is_empty()) {
            return Self::customized(at).await;
        }
        read::by_ids(at, &values(patterns, "project")).await
    }

    async fn list_ids(&self, at: &Endpoint<'_>, ids: &[&str]) -> Result<Vec<Object>> {
        match self.many {
            Many::Listed if ids.len() > read::FEW => self.listed(at, ids).await,
            Many::Absolute(keys) if ids.len() > read::FEW => {
                let found = try_join_all(ids.iter().map(|project| Self::absolute(at, project, keys))).await?;
                Ok(found.into_iter().flatten().collect())
            }
            _ => Ok(Vec::new()),
        }
    }

    async fn get(&self, at: &Endpoint<'_>, project: &str) -> Result<Option<Object>> {
        Self::fetch_current(at, project).await?.map(|limits| Self::decode(at, project, limits)).transpose()
    }

    async fn usage(&self, at: &Endpoint<'_>, project: Option<&str>) -> Result<Usage> {
        let Some((project, usage)) = project.zip(self.usage) else {
            let defaults =
                self.fetch_defaults(at, &at.service.client.caller().await?.project.unwrap_or_default()).await?;
            let declared = |wire: String| {
                at.kind.fields.iter().find(|field| field.wire == wire).map_or(wire, |field| field.name.to_owned())
            };
            return Ok(defaults
                .into_iter()
                .filter_map(|(name, limit)| Some((declared(name.into()), (limit.as_i64()?, 0))))
                .collect());
        };
        let reply = at.service.send(Request::get(format!("{}{usage}", at.path_of(project)))).await?;
        let read = |(name, each): (&String, &Json)| {
            Some((name.clone(), (each["limit"].as_i64()?, each["in_use"].as_i64().or(each["used"].as_i64())?)))
        };
        Ok(reply[at.kind.rest.envelope.0].as_object().into_iter().flatten().filter_map(read).collect())
    }

    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        self.set(at, text(fields, "project"), Self::flatten(at, fields)).await
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        self.set(at, &current.id, Self::flatten(at, changes)).await
    }

    /// `declared` has a null for each limit that was ours. With none, the project is going, and all its limits with it.
    async fn delete(&self, at: &Endpoint<'_>, object: &Object, declared: &Fields) -> Result<()> {
        let ours = Self::flatten(at, declared);
        if !ours.is_empty()
            && let Some(current) = Self::fetch_current(at, &object.id).await?
        {
            let defaults = self.fetch_defaults(at, &object.id).await?;
            // The service's delete would also reset the limits that someone else set.
            if current.iter().any(|(name, limit)| !ours.contains_key(name) && defaults.get(name) != Some(limit)) {
                return self.set(at, &object.id, ours).await.map(drop);
            }
        }
        rest::delete(at, &object.id).await
    }
}
