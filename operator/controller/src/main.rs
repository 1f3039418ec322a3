//! The controller: turns Workspaces and Cursors into pods.
//!
//! Each workspace is reconciled as a whole, with its cursors: [`observe`] reads the caches and the link to its pod,
//! [`plan`] decides, and [`apply`] writes. [`reconcile`] calls the three in turn.

mod apply;
mod cluster;
mod controller;
mod keepers;
mod keys;
mod leader;
mod link;
mod metrics;
mod modules;
mod objects;
mod observe;
mod plan;
mod pod_settings;
mod pools;
mod queue;
mod reconcile;
mod settings;
mod spans;
mod webhook;

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use agora_common::watch::Health;
use anyhow::Context;
use axum::routing::get;
use clap::Parser;
use futures::future::join;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use crate::{
    cluster::Cluster, controller::Controller, leader::Election, queue::Queue, settings::Settings,
};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let settings = Arc::new(Settings::parse());
    agora_common::init_logs();
    let _ = agora_api::link::crypto_provider().install_default();
    let mut terminate = signal(SignalKind::terminate())?;
    let exporter = settings
        .traces
        .start("agora-controller", &settings.outbound)?;
    let client = kube::Client::try_default()
        .await
        .context("could not connect to the cluster")?;
    let (queue, health) = (Queue::default(), Arc::new(Health::default()));
    let cluster = Arc::new(Cluster::new(client.clone(), &queue));
    for watch in cluster.watches(&settings, &health) {
        tokio::spawn(watch);
    }
    let mut election = Election::new(client, &settings);
    let outcome = tokio::select! {
        failure = serve_probes(settings.metrics_port, &health, cluster.clone()) => failure,
        failure = lead(&mut election, &settings, &cluster, &queue, &health) => failure,
        _ = terminate.recv() => Ok(()),
    };
    election.resign().await;
    if let Some(exporter) = exporter {
        exporter.finish().await;
    }
    outcome
}

/// Every replica keeps its caches warm, so one that takes over begins at once.
async fn lead(
    election: &mut Election,
    settings: &Arc<Settings>,
    cluster: &Arc<Cluster>,
    queue: &Queue,
    health: &Health,
) -> anyhow::Result<()> {
    health.ready().await;
    let keys = keys::load_or_create(cluster.client.clone(), settings).await?;
    loop {
        metrics::LEADER.set(0);
        election.win().await;
        metrics::LEADER.set(1);
        tracing::info!("this replica leads");
        let controller = Controller::new(
            settings.clone(),
            cluster.clone(),
            keys.clone(),
            queue.clone(),
        )?;
        tokio::select! {
            _ = join(controller.run(), modules::install(cluster.client.clone(), &settings.modules)) => {}
            () = election.keep() => tracing::warn!("could not renew the lease, so this replica no longer leads"),
        }
    }
}

async fn serve_probes(
    port: u16,
    health: &Arc<Health>,
    cluster: Arc<Cluster>,
) -> anyhow::Result<()> {
    // Both families if the node has IPv6.
    let addresses = [
        SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)),
        SocketAddr::from((Ipv4Addr::UNSPECIFIED, port)),
    ];
    let listener = TcpListener::bind(&addresses[..])
        .await
        .with_context(|| format!("could not listen on port {port}"))?;
    let render = async move || {
        let is_leader = metrics::LEADER.get() == 1;
        pools::metrics::record(is_leader.then_some(&cluster.pools));
        metrics::render(is_leader.then_some(&cluster.workspaces))
    };
    agora_api::listen::serve(
        listener,
        health.probes().route("/metrics", get(render)),
        Default::default(),
    )
    .await;
    Ok(())
}
