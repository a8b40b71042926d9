//! HTTP to an OTLP collector, on behalf of the SDK's own threads, and whether that collector is answering.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use async_trait::async_trait;
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use reqwest::{Certificate, Client, redirect::Policy};
use tokio::{
    runtime::Handle,
    sync::{OnceCell, watch},
};

#[derive(Clone, Debug)]
pub struct Collector(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    runtime: Handle,
    timeout: Duration,
    ca_file: Option<String>,
    /// Built by the first export, since reading the system's certificates takes a while.
    client: OnceCell<Client>,
    /// Whether the last export succeeded.
    answering: watch::Sender<Option<bool>>,
}

impl Collector {
    pub fn new(timeout: Duration, ca_file: Option<String>) -> Self {
        let (client, answering) = Default::default();
        Self(Arc::new(Shared { runtime: Handle::current(), timeout, ca_file, client, answering }))
    }

    /// Waits for the first export to end.
    pub async fn is_answering(&self) -> bool {
        self.0.answering.subscribe().wait_for(Option::is_some).await.is_ok_and(|answering| *answering == Some(true))
    }
}

impl Shared {
    fn new_client(&self, is_plain: bool) -> anyhow::Result<Client> {
        // A redirect would carry the exporter's headers elsewhere.
        let builder = Client::builder().timeout(self.timeout).redirect(Policy::none());
        let builder = match &self.ca_file {
            Some(path) => {
                let bundle = std::fs::read(path).with_context(|| format!("cannot read {path}"))?;
                builder.tls_certs_only(Certificate::from_pem_bundle(&bundle)?)
            }
            None if is_plain => builder.tls_certs_only([]),
            None => builder,
        };
        Ok(builder.build()?)
    }

    async fn post(&self, request: Request<Bytes>) -> anyhow::Result<Response<Bytes>> {
        let is_plain = request.uri().scheme_str() == Some("http");
        let client = self.client.get_or_try_init(async || self.new_client(is_plain)).await?;
        // The URL may hold a password.
        let reply = client.execute(request.try_into()?).await.map_err(reqwest::Error::without_url)?;
        Ok(Response::builder().status(reply.status()).body(Bytes::new())?)
    }

    fn note(&self, reply: &anyhow::Result<Response<Bytes>>) {
        let fault = match reply {
            Ok(reply) => (!reply.status().is_success()).then(|| reply.status().to_string()),
            Err(error) => Some(error.root_cause().to_string()),
        };
        let before = self.answering.send_replace(Some(fault.is_none()));
        if let Some(fault) = fault.filter(|_| before != Some(false)) {
            tracing::warn!(fault, "the OTLP collector is not taking exports");
        }
    }
}

#[async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let shared = self.0.clone();
        let export = async move {
            let reply = shared.post(request).await;
            shared.note(&reply);
            reply
        };
        Ok(self.0.runtime.spawn(export).await??)
    }
}
