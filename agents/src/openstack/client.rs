//! One token and one connection pool, shared by every task.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Context;
use reqwest::{RequestBuilder, header::HeaderMap};
use stackfleet_schemas::{Api, Json, Microversion, message::Caller};
use tokio::{
    sync::{Mutex, OnceCell, Semaphore},
    time::Instant,
};
use url::Url;

use super::{
    Error, Profile, Result, advice, catalog,
    error::request_id,
    login::{self, Token},
    retry::Retry,
    throttle::Throttle,
    tls,
};
use crate::telemetry::call::{self, Call};

/// A refused login stands this long for every task, so that they do not lock the account between them.
const REFUSAL_STANDS: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Tuning {
    /// Calls at once, per service.
    pub parallelism: usize,
    pub request_timeout: Duration,
    /// How long a request that we lost sight of may go on running.
    pub settle_time: Duration,
    /// How long a read may still show what was there before a write.
    pub read_lag: Duration,
}

type LastLogin = Mutex<Option<(Instant, Result<Arc<Token>>)>>;

pub struct Client {
    pub profile: Profile,
    pub tuning: Tuning,
    /// Uploads are long, so they have slots of their own.
    pub(crate) uploads: Semaphore,
    pub(super) http: reqwest::Client,
    /// Where and how to log in. A standalone Ironic has no Keystone.
    keystone: Option<(Url, Json)>,
    /// What tells this cloud from others where the catalog does not.
    address: Url,
    logins: Mutex<HashMap<Option<String>, Arc<LastLogin>>>,
    pub(super) throttles: HashMap<Api, Throttle>,
    pub(super) microversions: Mutex<HashMap<Url, Arc<OnceCell<Microversion>>>>,
}

impl Client {
    pub fn new(profile: Profile, tuning: Tuning) -> anyhow::Result<Self> {
        let missing = |option| format!("cloud `{}` has no `{option}`", profile.name);
        let (keystone, address) = if profile.is_standalone() {
            let address = profile.address_of(Api::Ironic).with_context(|| missing("baremetal_endpoint_override"))?;
            (None, catalog::versioned(address, Api::Ironic)?)
        } else {
            let auth_url = profile.get("auth_url").with_context(|| missing("auth_url"))?;
            let url = catalog::versioned(auth_url, Api::Keystone)?.join("auth/tokens")?;
            (Some((url.clone(), login::request(&profile)?)), url)
        };
        Ok(Self {
            http: tls::http_client(&profile, tuning.request_timeout)?,
            keystone,
            address,
            uploads: Semaphore::new(tuning.parallelism.div_ceil(2)),
            logins: Mutex::default(),
            throttles: Api::ALL.into_iter().map(|api| (api, Throttle::new(tuning.parallelism))).collect(),
            microversions: Mutex::default(),
            profile,
            tuning,
        })
    }

    pub async fn caller(&self) -> Result<Caller> {
        let token = self.token(None, None).await?;
        Ok(Caller {
            cloud_id: self.cloud_id().await?,
            user: token.user.id.clone(),
            project: token.project.as_ref().map(|project| project.id.clone()),
            domain: token.domain.as_ref().map_or("default", |domain| &domain.id).to_owned(),
            apis: token.catalog.apis(&self.profile),
        })
    }

    pub async fn cloud_id(&self) -> Result<String> {
        Ok(self.token(None, None).await?.catalog.keystone_id().unwrap_or(self.address.as_str()).to_owned())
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
    pub(super) async fn token(&self, project: Option<&str>, refused: Option<&Arc<Token>>) -> Result<Arc<Token>> {
        let login = self.logins.lock().await.entry(project.map(str::to_owned)).or_default().clone();
        let mut last = login.lock().await;
        match &*last {
            Some((_, Ok(token))) if refused.is_none_or(|refused| !Arc::ptr_eq(refused, token)) => Ok(token.clone()),
            Some((at, Err(error))) if at.elapsed() < REFUSAL_STANDS => Err(error.clone()),
            _ => {
                let login =
                    self.log_in(project).await.map_err(|error| advice::on_login(&error, &self.profile, project));
                last.insert((Instant::now(), login)).1.clone()
            }
        }
    }

    async fn log_in(&self, project: Option<&str>) -> Result<Arc<Token>> {
        let Some((url, request)) = &self.keystone else { return Ok(Arc::default()) };
        let request = project.map_or_else(|| request.clone(), |project| login::rescoped(request, project));
        let mut retry = Retry::new();
        let (headers, mut body) = loop {
            let attempt = self.http.post(url.clone()).json(&request);
            match self.exchange(Api::Keystone, attempt, self.tuning.request_timeout).await {
                Err(error) if error.status() != Some(401) && retry.after(&error).await => {
                    call::retried(Api::Keystone, error.status())
                }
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
            None => Err(Error::other(format!("{url} did not answer as Keystone does; check `auth_url`"))),
        }
    }

    /// One attempt.
    pub(super) async fn exchange(
        &self,
        api: Api,
        builder: RequestBuilder,
        timeout: Duration,
    ) -> Result<(HeaderMap, Json)> {
        let request = builder.header("accept", "application/json").timeout(timeout).build();
        let request = request.map_err(|error| Error::other(format!("cannot build a request: {error}")))?;
        let call = format!("{} {}", request.method(), &request.url()[..url::Position::AfterPath]);
        let (began, measured) = (Instant::now(), Call::begin(api, &request));
        let reply = async {
            let mut response = self.http.execute(request).await?;
            Ok((response.status(), std::mem::take(response.headers_mut()), response.bytes().await?))
        };
        let reply = reply.await.map_err(|error| Error::transport(&call, error));
        let request_id = reply.as_ref().ok().and_then(|(_, headers, _)| request_id(headers));
        measured.end(reply.as_ref().ok().map(|(status, ..)| *status), request_id);
        if let Ok((status, ..)) = &reply {
            tracing::debug!(call, status = status.as_u16(), request_id, elapsed = ?began.elapsed());
        }
        let (status, headers, body) = reply?;
        if !status.is_success() {
            return Err(Error::reply(&call, status, &headers, &body));
        }
        let body = if body.is_empty() { Ok(Json::Null) } else { serde_json::from_slice(&body) };
        Ok((headers, body.map_err(|_| Error::unreadable(format!("{call}: the reply is not JSON")))?))
    }
}
