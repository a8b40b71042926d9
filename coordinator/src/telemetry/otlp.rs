//! The OTLP exporters that the standard `OTEL_*` variables ask for. A wrong variable stops no run.

use std::time::Duration;

use opentelemetry_otlp::{MetricExporter, SpanExporter, WithHttpConfig};
use opentelemetry_sdk::trace::{BatchConfigBuilder, BatchSpanProcessor, SpanExporter as _};
use tokio::time::{Instant, timeout, timeout_at};

use super::{collector::Collector, variable};
use crate::report;

/// From the start, a collector has this long to show that it is there.
const FIRST_ANSWER: Duration = Duration::from_millis(100);
/// How long the last export may take, for a collector that has been answering.
const LAST_EXPORT: Duration = Duration::from_secs(1);
/// A large apply makes spans faster than the SDK's 2048 are sent.
const QUEUED_SPANS: usize = 16_384;

pub struct Otlp {
    traces: Option<Collector>,
    metrics: Option<Collector>,
    began: Instant,
}

/// The collector for `signal`, if one is asked for.
fn collector(signal: &str) -> Option<Collector> {
    let setting = |name| {
        let names = [format!("OTEL_EXPORTER_OTLP_{signal}_{name}"), format!("OTEL_EXPORTER_OTLP_{name}")];
        names.into_iter().find_map(|name| Some((variable(&name)?, name)))
    };
    let disabled = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let wanted = match variable(&format!("OTEL_{signal}_EXPORTER")) {
        Some(exporters) => exporters.split(',').any(|exporter| exporter.trim() == "otlp"),
        None => setting("ENDPOINT").is_some(),
    };
    if disabled || !wanted {
        return None;
    }
    let is_web = |url: &str| url.parse::<reqwest::Url>().is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    match (setting("ENDPOINT"), setting("PROTOCOL")) {
        (Some((url, name)), _) if !is_web(&url) => leave_off(signal, &format!("{name} is not an http or https URL")),
        (_, Some((protocol, name))) if protocol != "http/protobuf" => {
            leave_off(signal, &format!("{name} is `{protocol}`, and only http/protobuf is spoken"))
        }
        _ => {
            let milliseconds = setting("TIMEOUT").and_then(|(value, _)| value.parse().ok()).unwrap_or(10_000);
            Some(Collector::new(Duration::from_millis(milliseconds), setting("CERTIFICATE").map(|(path, _)| path)))
        }
    }
}

fn leave_off<T>(signal: &str, why: &impl ToString) -> Option<T> {
    report::notice(&format!("No {} are exported: {}.", signal.to_lowercase(), why.to_string()));
    None
}

impl Otlp {
    pub fn off() -> Self {
        Self { traces: None, metrics: None, began: Instant::now() }
    }

    pub fn from_environment() -> Self {
        Self { traces: collector("TRACES"), metrics: collector("METRICS"), began: Instant::now() }
    }

    pub fn spans(&self) -> Option<BatchSpanProcessor> {
        let collector = self.traces.as_ref()?;
        let exporter = || {
            let built = SpanExporter::builder().with_http().with_http_client(collector.clone()).build();
            built.map_or_else(|error| leave_off("traces", &error), Some)
        };
        let (probe, exporter) = (exporter()?, exporter()?);
        // An empty export now tells by the end whether the last one is worth waiting for.
        std::thread::spawn(move || futures::executor::block_on(probe.export(Vec::new())));
        let mut batches = BatchConfigBuilder::default();
        if variable("OTEL_BSP_MAX_QUEUE_SIZE").is_none() {
            batches = batches.with_max_queue_size(QUEUED_SPANS);
        }
        Some(BatchSpanProcessor::builder(exporter).with_batch_config(batches.build()).build())
    }

    pub fn metrics(&self) -> Option<MetricExporter> {
        let built = MetricExporter::builder().with_http().with_http_client(self.metrics.clone()?).build();
        built.map_or_else(|error| leave_off("metrics", &error), Some)
    }

    /// Waits for `last_exports` as long as the collector deserves.
    pub async fn wait_for(&self, last_exports: impl Future) {
        let Some(collector) = self.traces.as_ref().or(self.metrics.as_ref()) else { return };
        // Without traces there has been no probe, so the last export is the first.
        let deadline = if self.traces.is_some() { self.began } else { Instant::now() } + FIRST_ANSWER;
        if timeout_at(deadline, collector.is_answering()).await == Ok(true) {
            drop(timeout(LAST_EXPORT, last_exports).await);
        }
    }
}
