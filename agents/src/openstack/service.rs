//! Sending requests to one API, and trying again where that is safe.

use std::time::Duration;

use reqwest::RequestBuilder;
use stackfleet_schemas::{Api, Json, Microversion};
use url::Url;

use super::{Client, Effect, Error, Request, Result, advice, login, retry::Retry, standalone::Proof};
use crate::telemetry;

/// How long an object may say that it is busy.
const BUSY: Duration = Duration::from_mins(2);

/// One API in one region.
#[derive(Clone, Copy)]
pub struct Service<'a> {
    pub client: &'a Client,
    pub api: Api,
    pub region: &'a str,
    /// The project to act for, if not the profile's own.
    pub project: Option<&'a str>,
    /// The microversion to ask for, or the cloud's newest if that is older.
    pub microversion: Option<Microversion>,
    /// What is refused to the profile's own token is tried with one for the system.
    pub system_wide: bool,
}

impl<'a> Service<'a> {
    pub fn new(client: &'a Client, api: Api, region: &'a str) -> Self {
        Self { client, api, region, project: None, microversion: None, system_wide: false }
    }

    pub async fn send(&self, request: Request) -> Result<Json> {
        request.refuse_dot_names()?;
        let microversion = self.microversion_for(&request).await?;
        let url = self.url().await?.join(&request.target).map_err(|error| Error::other(error.to_string()))?;
        let system = Some(login::SYSTEM);
        match self.send_to(url.clone(), &request, microversion).await {
            Err(error)
                if self.system_wide && error.status() == Some(403) && self.client.token(system, None).await.is_ok() =>
            {
                Self { project: system, ..*self }.send_to(url, &request, microversion).await
            }
            reply => reply,
        }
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
        let token = self.client.token(self.project, None).await?;
        // There the admin interface is the host that stores images. One sent elsewhere is accepted, and never boots.
        let library = token.catalog.url_at(&self.client.profile, self.api, self.region, "admin").ok();
        let base = match library {
            Some(library) if self.is_platform9().await? => library,
            _ => self.url().await?,
        };
        let request = self
            .client
            .http
            .put(base.join(target).map_err(|error| Error::other(error.to_string()))?)
            .header("x-auth-token", &token.secret)
            .header("content-type", "application/octet-stream");
        self.client.exchange(self.api, request.body(data), timeout).await.map(drop)
    }

    /// Whether this region has `api`.
    pub async fn offers(&self, api: Api) -> Result<bool> {
        Ok(self.client.token(None, None).await?.catalog.url(&self.client.profile, api, self.region).is_ok())
    }

    pub async fn is_platform9(&self) -> Result<bool> {
        self.offers(Api::Resmgr).await
    }

    /// Designate's admin keeps its own token, and says in headers that it looks into, or acts for, other projects.
    async fn acts_by_header(&self) -> Result<bool> {
        Ok(self.api == Api::Designate && self.client.is_admin().await?)
    }

    async fn token_scope(&self) -> Result<Option<&'a str>> {
        Ok(if self.acts_by_header().await? { None } else { self.project })
    }

    pub(super) async fn url(&self) -> Result<Url> {
        let token = self.client.token(self.token_scope().await?, None).await?;
        token.catalog.url(&self.client.profile, self.api, self.region)
    }

    /// All of `request` but its proof.
    async fn prepare(
        &self,
        url: &Url,
        request: &Request,
        microversion: Option<Microversion>,
    ) -> Result<RequestBuilder> {
        let mut headers = Vec::from_iter(request.header.clone());
        if let Some(((header, prefix), version)) = self.api.traits().microversion_header.zip(microversion) {
            headers.push((header, format!("{prefix}{version}")));
        }
        if self.acts_by_header().await? {
            headers.push(("x-auth-all-projects", "true".to_owned()));
            headers.extend(self.project.map(|project| ("x-auth-sudo-project-id", project.to_owned())));
        }
        let builder = self.client.http.request(request.method.clone(), url.clone());
        let builder = headers.into_iter().fold(builder, |builder, (name, value)| builder.header(name, value));
        Ok(request.body.iter().fold(builder, RequestBuilder::json))
    }

    pub(super) async fn send_to(
        &self,
        url: Url,
        request: &Request,
        microversion: Option<Microversion>,
    ) -> Result<Json> {
        let (client, scope, proof) = (self.client, self.token_scope().await?, self.client.profile.proof(self.api)?);
        let startup = client.profile.of_api(self.api, "wait_timeout").and_then(|seconds| seconds.parse().ok());
        let mut retry = Retry::new();
        let mut effect = Effect::None;
        loop {
            let mut token = None;
            let attempt = async {
                let builder = self.prepare(&url, request, microversion).await?;
                let builder = match proof {
                    // Fetched once the slot is ours, so that queued calls do not go out with a revoked token.
                    Proof::Token => {
                        builder.header("x-auth-token", &token.insert(client.token(scope, None).await?).secret)
                    }
                    Proof::Basic(user, password) => builder.basic_auth(user, Some(password)),
                    Proof::Nothing => builder,
                };
                client.exchange(self.api, builder, client.tuning.request_timeout).await
            };
            let error = match client.throttles[&self.api].run(attempt).await {
                Ok((_, body)) => return Ok(body),
                Err(error) => error,
            };
            effect = effect.max(error.effect);
            if error.effect == Effect::Pending && request.could_undo_a_later_one() {
                tokio::time::sleep(client.tuning.settle_time).await;
            }
            let is_busy = self.api.traits().busy.iter().any(|words| error.message.contains(words));
            let again = match (error.status(), startup) {
                _ if !request.repeatable && effect != Effect::None => false,
                (Some(401), _) if token.is_none() => false,
                (Some(400 | 409), _) if is_busy => retry.within(BUSY).await,
                (_, Some(seconds)) if error.is_unavailable() => retry.within(Duration::from_secs(seconds)).await,
                _ => retry.after(&error).await,
            };
            if !again {
                return Err(advice::on_call(Error { effect, ..error }, self.api, token.as_deref()));
            }
            telemetry::call::retried(self.api, error.status());
            if error.status() == Some(401) {
                client.token(scope, token.as_ref()).await.map_err(|error| Error { effect, ..error })?;
            }
        }
    }
}
