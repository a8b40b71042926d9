//! The `/metrics` endpoint of an agent or a watch.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use hyper::{Request, Response, StatusCode, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use opentelemetry_prometheus::PrometheusExporter;
use prometheus::{TEXT_FORMAT, TextEncoder, default_registry};
use tokio::{
    net::TcpListener,
    sync::Semaphore,
    time::{sleep, timeout},
};

/// Idle connections must not use up the files that tasks need.
const CONNECTIONS: usize = 32;
const SCRAPE_TIME: Duration = Duration::from_secs(10);

pub(super) fn reader() -> anyhow::Result<PrometheusExporter> {
    let exporter = opentelemetry_prometheus::exporter().with_registry(default_registry().clone());
    Ok(exporter.scope_info_enabled(false).build()?)
}

/// Serves in the background, if there is an address to serve on.
pub async fn serve(address: Option<SocketAddr>) -> anyhow::Result<()> {
    let Some(address) = address else { return Ok(()) };
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on `metrics_listen`, {address}"))?;
    tracing::info!(address = %listener.local_addr()?, "serving metrics");
    tokio::spawn(async move {
        let slots = Arc::new(Semaphore::new(CONNECTIONS));
        while let Ok(slot) = slots.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let scrape =
                http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service_fn(answer));
            tokio::spawn(async move { drop((timeout(SCRAPE_TIME, scrape).await, slot)) });
        }
    });
    Ok(())
}

async fn answer(request: Request<Incoming>) -> anyhow::Result<Response<String>> {
    Ok(match request.uri().path() {
        "/metrics" => Response::builder()
            .header("content-type", TEXT_FORMAT)
            .body(TextEncoder::new().encode_to_string(&prometheus::gather())?)?,
        _ => Response::builder().status(StatusCode::NOT_FOUND).body("The metrics are at /metrics.\n".to_owned())?,
    })
}
