//! What a process tells monitoring: events, metrics, and a trace that carries on across NATS.
//! The metrics and the trace do nothing until the binary installs an exporter.

mod announcer;
pub(crate) mod call;
pub(crate) mod task;

use std::collections::HashMap;

use async_nats::HeaderMap;
use opentelemetry::{
    global,
    metrics::{Counter, Gauge, Histogram, Meter},
    trace::Status,
};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

pub use self::announcer::Announcer;

const TRACE_HEADERS: [&str; 2] = ["traceparent", "tracestate"];

pub fn meter() -> Meter {
    global::meter("stackfleet")
}

pub fn counter(name: &'static str, description: &'static str) -> Counter<u64> {
    meter().u64_counter(name).with_description(description).build()
}

pub fn seconds_gauge(name: &'static str, description: &'static str) -> Gauge<u64> {
    meter().u64_gauge(name).with_description(description).with_unit("s").build()
}

/// In seconds, from a cached read to a bare-metal deployment.
pub fn durations(name: &'static str, description: &'static str) -> Histogram<f64> {
    let bounds = vec![0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0, 600.0, 3600.0];
    meter().f64_histogram(name).with_description(description).with_unit("s").with_boundaries(bounds).build()
}

/// Without the error's text: a service may quote a secret in it.
pub fn mark_failed(span: &Span) {
    span.set_status(Status::error(""));
}

fn trace_context() -> HashMap<String, String> {
    let mut context = HashMap::new();
    global::get_text_map_propagator(|propagator| propagator.inject_context(&Span::current().context(), &mut context));
    context
}

/// For a message whose receiver is to continue the current trace.
pub fn trace_headers() -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, value) in trace_context().into_iter().filter(|(_, value)| !value.is_empty()) {
        headers.insert(name, value);
    }
    headers
}

/// The span in which to handle `message`, as part of its sender's trace.
pub fn receiving(message: &async_nats::Message) -> Span {
    let span = tracing::debug_span!(
        parent: None,
        "receive",
        otel.kind = "consumer",
        messaging.system = "nats",
        messaging.destination.name = message.subject.as_str(),
    );
    let header = |name: &str| Some((name.to_owned(), message.headers.as_ref()?.get(name)?.to_string()));
    let context: HashMap<String, String> = TRACE_HEADERS.into_iter().filter_map(header).collect();
    // It fails only when nothing records spans.
    let _ = span.set_parent(global::get_text_map_propagator(|propagator| propagator.extract(&context)));
    span
}
