//! Sending requests: one token and one connection pool, shared by every task.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Context;
use reqwest::{RequestBuilder, header::HeaderMap};
use stackfleet_schemas::{Api, Json, Microversion, message::Caller};
use tokio::{
    sync::{Mutex, Semaphore},
    time::Instant,
};
use url::Url;

use super::{
    Effect, Error, Profile, Request, Result, catalog,
    login::{self, Token},
    retry::Retry,
    throttle::Throttle,
    tls,
};

/// A refused login stands this long for every task, so that they do not lock the account between them.
const REFUSAL_STANDS: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Tuning {
    /// Calls at once, per service.
    pub parallelism: usize,
    pub request_timeout: Duration,
    /// How long a request that we lost sight of may go on running.
    pub settle_time: Duration,
}

type LastLogin = Mutex<Option<(Instant, Result<Arc<Token>>)>>;

pub struct Client {
    pub profile: Profile,
    pub tuning: Tuning,
    /// Uploads are long, so they have slots of their own.
    pub(crate) uploads: Semaphore,
    http: reqwest::Client,
    login_url: Url,
    login_request: Json,
    logins: Mutex<HashMap<Option<String>, Arc<LastLogin>>>,
    throttles: HashMap<Api, Throttle>,
    newest_microversions: Mutex<HashMap<Url, Microversion>>,
}

/// One API in one region.
#[derive(Clone, Copy)]
pub struct Service<'a> {
    pub client: &'a Client,
    pub api: Api,
    pub region: &'a str,
    /// The project to scope the token to, if not the profile's own.
    pub project: Option<&'a str>,
    /// The microversion to ask for, or the cloud's newest if that is older.
    pub microversion: Option<Microversion>,
}

impl Client {
    pub fn new(profile: Profile, tuning: Tuning) -> anyhow::Result<Self> {
        let auth_url =
            profile.get("auth_url").with_context(|| format!("cloud `{}` has no `auth_url`", profile.name))?;
        Ok(Self {
            http: tls::http_client(&profile, tuning.request_timeout)?,
            login_url: catalog::versioned(auth_url, Api::Keystone)?.join("auth/tokens")?,
            login_request: login::request(&profile)?,
            uploads: Semaphore::new(tuning.parallelism.div_ceil(2)),
            logins: Mutex::default(),
            throttles: Api::ALL.into_iter().map(|api| (api, Throttle::new(tuning.parallelism))).collect(),
            newest_microversions: Mutex::default(),
            profile,
            tuning,
        })
    }

    pub async fn caller(&self) -> Result<Caller> {
        let token = self.token(None, None).await?;
        Ok(Caller {
            cloud_id: token.catalog.keystone_id().unwrap_or(self.login_url.as_str()).to_owned(),
            user: token.user.id.clone(),
            project: token.project.as_ref().map(|project| project.id.clone()),
            domain: token.domain.as_ref().map_or("default", |domain| &domain.id).to_owned(),
            apis: token.catalog.apis(&self.profile),
        })
    }

    /// `project`, unless the profile's own token is scoped there already.
    pub async fn other_scope<'p>(&self, project: &'p str) -> Result<Option<&'p str>> {
        let own = self.token(None, None).await?.project.as_ref().is_some_and(|own| own.id == project);
        Ok(Some(project).filter(|_| !own && !project.is_empty()))
    }

    /// Whether default policy lets the caller see into other projects.
    pub async fn is_admin(&self) -> Result<bool> {
        Ok(self.token(None, None).await?.roles.iter().any(|role| role.name.eq_ignore_ascii_case("admin")))
    }

    /// The current token for `project`, or for the profile's own scope. Every task that names the same `refused`
    /// one shares a single new login.
    async fn token(&self, project: Option<&str>, refused: Option<&Arc<Token>>) -> Result<Arc<Token>> {
        let login = self.logins.lock().await.entry(project.map(str::to_owned)).or_default().clone();
        let mut last = login.lock().await;
        match &*last {
            Some((_, Ok(token))) if refused.is_none_or(|refused| !Arc::ptr_eq(refused, token)) => Ok(token.clone()),
            Some((at, Err(error))) if at.elapsed() < REFUSAL_STANDS => Err(error.clone()),
            _ => {
                let scope = project.map(|project| format!("project {project} of ")).unwrap_or_default();
                let failed =
                    |error| Error::other(format!("cannot log in to {scope}cloud `{}`: {error}", self.profile.name));
                let login = self.log_in(project).await.map_err(failed);
                last.insert((Instant::now(), login)).1.clone()
            }
        }
    }

    async fn log_in(&self, project: Option<&str>) -> Result<Arc<Token>> {
        let request =
            project.map_or_else(|| self.login_request.clone(), |project| login::rescoped(&self.login_request, project));
        let mut retry = Retry::new();
        let (headers, mut body) = loop {
            match self
                .exchange(self.http.post(self.login_url.clone()).json(&request), self.tuning.request_timeout)
                .await
            {
                Err(error) if error.status() != Some(401) && retry.after(&error).await => {}
                // The password is known to be right, and a role that was just granted may not have spread yet.
                Err(error)
                    if error.status() == Some(401) && project.is_some() && retry.within(REFUSAL_STANDS).await => {}
                reply => break reply?,
            }
        };
        let secret = headers.get("x-subject-token").and_then(|value| value.to_str().ok());
        let token = body.get_mut("token").and_then(|token| serde_json::from_value::<Token>(token.take()).ok());
        match secret.zip(token) {
            Some((secret, token)) => Ok(Arc::new(Token { secret: secret.to_owned(), ..token })),
            None => Err(Error::other(format!("{} did not answer as Keystone does", self.login_url))),
        }
    }

    /// One attempt.
    async fn exchange(&self, builder: RequestBuilder, timeout: Duration) -> Result<(HeaderMap, Json)> {
        let request = builder.header("accept", "application/json").timeout(timeout).build();
        let request = request.map_err(|error| Error::other(format!("cannot build a request: {error}")))?;
        let call = format!("{} {}", request.method(), &request.url()[..url::Position::AfterPath]);
        let began = Instant::now();
        let mut response = self.http.execute(request).await.map_err(|error| Error::transport(&call, error))?;
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        let body = response.bytes().await.map_err(|error| Error::transport(&call, error))?;
        tracing::debug!(call, status = status.as_u16(), elapsed = ?began.elapsed());
        if !status.is_success() {
            return Err(Error::reply(&call, status, &headers, &body));
        }
        let body = if body.is_empty() { Ok(Json::Null) } else { serde_json::from_slice(&body) };
        Ok((headers, body.map_err(|_| Error::unreadable(format!("{call}: the reply is not JSON")))?))
    }
}

impl Service<'_> {
    pub async fn send(&self, request: Request) -> Result<Json> {
        let microversion = match self.microversion {
            Some(wanted) => Some(wanted.min(self.newest_microversion().await?)),
            None => None,
        };
        let url = self.url().await?.join(&request.target).map_err(|error| Error::other(error.to_string()))?;
        self.send_to(url, &request, microversion).await
    }

    /// Like [`send`](Self::send), with `None` for an object that the service says is not there.
    pub async fn send_if_present(&self, request: Request) -> Result<Option<Json>> {
        match self.send(request).await {
            Err(error) if error.is_absence() => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// One attempt, since a stream cannot be sent twice.
    pub async fn upload(&self, target: &str, data: reqwest::Body, timeout: Duration) -> Result<()> {
        let url = self.url().await?.join(target).map_err(|error| Error::other(error.to_string()))?;
        let token = self.client.token(self.project, None).await?;
        let request = self
            .client
            .http
            .put(url)
            .header("x-auth-token", &token.secret)
            .header("content-type", "application/octet-stream");
        self.client.exchange(request.body(data), timeout).await.map(drop)
    }

    pub async fn newest_microversion(&self) -> Result<Microversion> {
        let mut root = self.url().await?;
        // Older catalogs put a project's ID after the version.
        if let Some(version) = root.path().split('/').position(catalog::is_version) {
            root.set_path(&root.path().split_inclusive('/').take(version + 1).collect::<String>());
        }
        let mut known = self.client.newest_microversions.lock().await;
        if let Some(newest) = known.get(&root) {
            return Ok(*newest);
        }
        let document = self.send_to(root.clone(), &Request::get(""), None).await?;
        let mut described = [&document["version"], &document["versions"][0]].into_iter();
        let newest = described.find_map(|version| Microversion::parse(version["version"].as_str()?));
        let newest = newest.ok_or_else(|| Error::other(format!("{root} advertises no microversion")))?;
        Ok(*known.entry(root).or_insert(newest))
    }

    async fn url(&self) -> Result<Url> {
        self.client.token(self.project, None).await?.catalog.url(&self.client.profile, self.api, self.region)
    }

    async fn send_to(&self, url: Url, request: &Request, microversion: Option<Microversion>) -> Result<Json> {
        let client = self.client;
        let mut retry = Retry::new();
        let mut effect = Effect::None;
        loop {
            let mut token = None;
            let attempt = async {
                // Fetched once the slot is ours, so that queued calls do not go out with a revoked token.
                let secret = &token.insert(client.token(self.project, None).await?).secret;
                let mut builder =
                    client.http.request(request.method.clone(), url.clone()).header("x-auth-token", secret);
                if let Some((name, version)) = self.api.traits().microversion_name.zip(microversion) {
                    builder = builder.header("openstack-api-version", format!("{name} {version}"));
                }
                builder = request.header.iter().fold(builder, |builder, (name, value)| builder.header(*name, value));
                client
                    .exchange(request.body.iter().fold(builder, RequestBuilder::json), client.tuning.request_timeout)
                    .await
            };
            let error = match client.throttles[&self.api].run(attempt).await {
                Ok((_, body)) => return Ok(body),
                Err(error) => error,
            };
            effect = effect.max(error.effect);
            if !(request.repeatable || effect == Effect::None) || !retry.after(&error).await {
                return Err(Error { effect, ..error });
            }
            tracing::info!(%error, "trying again");
            if error.status() == Some(401) {
                client.token(self.project, token.as_ref()).await.map_err(|error| Error { effect, ..error })?;
            }
        }
    }
}
