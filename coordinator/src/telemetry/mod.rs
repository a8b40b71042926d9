//! Where logs, spans and metrics go. Nothing leaves the machine unless a setting or an `OTEL_*` variable asks.

mod collector;
mod logs;
mod otlp;
pub mod prometheus;

use std::env;

use opentelemetry::{KeyValue, global, trace::TracerProvider};
use opentelemetry_sdk::{
    Resource,
    metrics::SdkMeterProvider,
    propagation::TraceContextPropagator,
    resource::{EnvResourceDetector, ResourceDetector},
    trace::SdkTracerProvider,
};
use tracing::Metadata;
use tracing_subscriber::{Layer, filter::filter_fn, layer::SubscriberExt, util::SubscriberInitExt};

use self::otlp::Otlp;

#[derive(Clone, Copy, PartialEq)]
pub enum Role<'a> {
    /// It reaches neither NATS nor a cloud, and so no collector either.
    Offline,
    Run,
    /// A command, by name, that goes on until it is stopped.
    Daemon(&'a str),
}

pub struct Telemetry {
    otlp: Otlp,
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_ours(metadata: &Metadata<'_>) -> bool {
    metadata.target().starts_with("stackfleet")
}

impl Telemetry {
    /// Must be called within the runtime.
    pub fn start(role: Role<'_>) -> anyhow::Result<Self> {
        let daemon = if let Role::Daemon(name) = role { Some(name) } else { None };
        let otlp = if role == Role::Offline { Otlp::off() } else { Otlp::from_environment() };
        let traces = otlp.spans().map(|spans| {
            SdkTracerProvider::builder().with_resource(resource(daemon)).with_span_processor(spans).build()
        });
        // Spans alone: a log line may quote a service's error.
        let spans = traces.as_ref().map(|provider| {
            global::set_text_map_propagator(TraceContextPropagator::new());
            let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("stackfleet"));
            let layer =
                layer.with_location(false).with_threads(false).with_target(false).with_tracked_inactivity(false);
            layer.with_filter(filter_fn(|metadata| metadata.is_span() && is_ours(metadata)))
        });
        tracing_subscriber::registry().with(logs::layer(daemon.is_some())?).with(spans).init();
        if daemon.is_some() {
            crate::report::log_notices();
        }

        let exporter = otlp.metrics();
        let mut metrics = None;
        if exporter.is_some() || daemon.is_some() {
            let mut builder = SdkMeterProvider::builder().with_resource(resource(daemon));
            if let Some(exporter) = exporter {
                builder = builder.with_periodic_exporter(exporter);
            }
            if daemon.is_some() {
                builder = builder.with_reader(prometheus::reader()?);
            }
            global::set_meter_provider(metrics.insert(builder.build()).clone());
        }
        Ok(Self { otlp, traces, metrics })
    }

    /// Sends what is left, if the collector is answering.
    pub async fn finish(self) {
        let Self { otlp, traces, metrics } = self;
        // A failed export has been logged, and there is nothing else to do about it.
        let traces = traces.map(|provider| tokio::task::spawn_blocking(move || drop(provider.shutdown())));
        let metrics = metrics.map(|provider| tokio::task::spawn_blocking(move || drop(provider.shutdown())));
        otlp.wait_for(futures::future::join_all(traces.into_iter().chain(metrics))).await;
    }
}

fn resource(daemon: Option<&str>) -> Resource {
    let name = daemon.map_or_else(|| "stackfleet".to_owned(), |daemon| format!("stackfleet-{daemon}"));
    // Replicas must not overwrite each other's series, and runs must not each start a new one.
    let instance = daemon.map(|_| KeyValue::new("service.instance.id", uuid::Uuid::new_v4().to_string()));
    let given = EnvResourceDetector::new().detect();
    Resource::builder()
        .with_service_name(name)
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_attributes(instance)
        .with_attributes(given.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone())))
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)))
        .build()
}
