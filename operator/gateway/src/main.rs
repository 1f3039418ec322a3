//! The gateway: it authenticates a call, wakes the workspace if need be, and passes the call to its pod.
//!
//! It keeps no state of its own, so any replica can take any request.

mod audit;
mod auth;
mod cache;
mod call;
mod front_door;
mod gateway;
mod hold;
mod links;
mod metrics;
mod pod;
mod pools;
mod proxy;
mod routes;
mod settings;
mod stored;

use std::time::Duration;

use agora_api::listen::{self, Options};
use agora_api::shares::Quota;
use anyhow::Context;
use clap::Parser;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use crate::gateway::Gateway;
use crate::settings::Settings;

const CONNECTIONS: usize = 8192;
/// An Ingress controller is one peer, so this is generous.
const CONNECTIONS_PER_PEER: usize = 4096;
/// Google's load balancers keep an idle connection for 600 s, which cannot be changed.
const IDLE_TIME: Duration = Duration::from_secs(620);

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let settings = Settings::parse();
    agora_common::init_logs();
    agora_api::link::crypto_provider().install_default().ok();
    // Some container runtimes start a process with room for only 1024 sockets.
    rlimit::increase_nofile_limit(u64::MAX).context("could not raise the limit on open files")?;
    let mut terminate = signal(SignalKind::terminate())?;

    let exporter = settings.traces.start("agora-gateway", &settings.outbound)?;
    let gateway = tokio::select! {
        gateway = Gateway::start(settings) => gateway?,
        _ = terminate.recv() => return Ok(()),
    };
    let probes = gateway.health.probes().merge(metrics::router());
    tokio::spawn(listen::serve(
        bind(gateway.settings.metrics_listen).await?,
        probes,
        Options::default(),
    ));
    tokio::select! {
        () = gateway.health.ready() => {}
        _ = terminate.recv() => return Ok(()),
    }

    let listener = bind(gateway.settings.listen).await?;
    tracing::info!(address = %listener.local_addr()?, "serving");
    let stopping = gateway.stopping.clone();
    let linger = Duration::from_secs(gateway.settings.linger_seconds);
    tokio::spawn(async move {
        terminate.recv().await;
        tracing::info!("stopping");
        tokio::time::sleep(linger).await;
        stopping.cancel();
    });
    let options = Options {
        tls: None,
        connections: Quota::new(CONNECTIONS_PER_PEER, CONNECTIONS),
        idle_time: IDLE_TIME,
        on_refusal: || metrics::SHED.with_label_values(&["connections"]).inc(),
        stopping: gateway.stopping.clone(),
    };
    listen::serve(listener, routes::router(&gateway), options).await;
    if let Some(exporter) = exporter {
        exporter.finish().await;
    }
    Ok(())
}

/// `[::]` takes both kinds of address, and stands for `0.0.0.0` on a node without IPv6.
async fn bind(address: std::net::SocketAddr) -> anyhow::Result<TcpListener> {
    let bound = match TcpListener::bind(address).await {
        Err(_) if address.ip().is_unspecified() => {
            TcpListener::bind(("0.0.0.0", address.port())).await
        }
        bound => bound,
    };
    bound.with_context(|| format!("could not listen on {address}"))
}
