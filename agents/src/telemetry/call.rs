//! A span and a measurement for each HTTP call. Neither holds a query, a header's secret or a body.

use std::sync::LazyLock;

use opentelemetry::{
    KeyValue,
    metrics::{Counter, Histogram},
};
use reqwest::{Method, Request, StatusCode};
use stackfleet_schemas::Api;
use tokio::time::Instant;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

static DURATION: LazyLock<Histogram<f64>> =
    LazyLock::new(|| super::durations("stackfleet.api.duration", "Time of one attempt at an OpenStack call"));
static RETRIES: LazyLock<Counter<u64>> =
    LazyLock::new(|| super::counter("stackfleet.api.retries", "OpenStack calls sent again"));

fn label(api: Api) -> KeyValue {
    KeyValue::new("api", api.to_string().to_lowercase())
}

pub fn retried(api: Api, status: Option<u16>) {
    // Not the error itself, in which a service may quote a secret.
    tracing::info!(%api, status, "trying again");
    RETRIES.add(1, &[label(api)]);
}

/// One attempt, under way.
pub struct Call {
    api: Api,
    method: Method,
    span: Span,
    began: Instant,
}

impl Call {
    pub fn begin(api: Api, request: &Request) -> Self {
        let (method, url) = (request.method().clone(), request.url());
        let span = tracing::debug_span!(
            "call",
            otel.name = format!("{method} {api}"),
            otel.kind = "client",
            http.request.method = method.as_str(),
            server.address = url.host_str(),
            server.port = url.port_or_known_default().map(i64::from),
            url.path = url.path(),
        );
        Self { api, method, span, began: Instant::now() }
    }

    /// `status` is missing if no whole reply came.
    pub fn end(self, status: Option<StatusCode>, request_id: Option<&str>) {
        let Self { api, method, span, began } = self;
        if let Some(status) = status {
            span.set_attribute("http.response.status_code", i64::from(status.as_u16()));
        }
        if let Some(id) = request_id {
            span.set_attribute("openstack.request_id", id.to_owned());
        }
        if status.is_none_or(|status| !status.is_success()) {
            super::mark_failed(&span);
        }
        let status = status.map_or_else(|| "none".to_owned(), |status| status.as_str().to_owned());
        let labels = [label(api), KeyValue::new("method", method.to_string()), KeyValue::new("status", status)];
        DURATION.record(began.elapsed().as_secs_f64(), &labels);
    }
}
