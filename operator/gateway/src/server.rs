//! Connections: how many, for how long, and how they end.

use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use agora_api::unread::Drained;
use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use crate::metrics;
use crate::shares::Quota;

const CONNECTIONS: usize = 8192;
/// An Ingress controller is one peer, so this is generous.
const CONNECTIONS_PER_PEER: usize = 4096;
const HEADER_BYTES: usize = 32 << 10;
const BUFFER_BYTES: usize = 128 << 10;
const FIRST_REQUEST_TIME: Duration = Duration::from_secs(10);
/// Longer than proxies keep an idle connection, so that they never send on one that is closing.
const IDLE_TIME: Duration = Duration::from_secs(120);
/// Longer than the longest wait of a call.
const FINISH_TIME: Duration = Duration::from_secs(60);

/// Serves until `stopping`, then lets running calls finish.
pub async fn serve(mut listener: TcpListener, router: Router, stopping: CancellationToken) {
    let (connections, tasks) = (Quota::<IpAddr>::new(CONNECTIONS_PER_PEER, CONNECTIONS), TaskTracker::new());
    while let Some((socket, peer)) = stopping.run_until_cancelled(Listener::accept(&mut listener)).await {
        let Some(place) = connections.take(peer.ip(), 1) else {
            metrics::SHED.with_label_values(&["connections"]).inc();
            continue;
        };
        let conversation = converse(socket, router.clone(), stopping.clone());
        tasks.spawn(async move {
            conversation.await;
            drop(place);
        });
    }
    drop(listener);
    tasks.close();
    if timeout(FINISH_TIME, tasks.wait()).await.is_err() {
        tracing::warn!(connections = tasks.len(), "cutting connections that did not finish");
    }
}

/// An error here is the peer's doing, and there is nobody left to tell.
async fn converse(socket: TcpStream, router: Router, stopping: CancellationToken) {
    socket.set_nodelay(true).ok();
    let requested = Arc::new(Notify::new());
    let service = service_fn(|request: http::Request<_>| {
        requested.notify_one();
        router.clone().oneshot(request.map(Drained::new))
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIME);
    http.max_header_size(HEADER_BYTES).max_buf_size(BUFFER_BYTES);
    let mut connection = pin!(http.serve_connection(TokioIo::new(socket), service).with_upgrades());
    tokio::select! {
        _ = &mut connection => {}
        Err(_) = timeout(FIRST_REQUEST_TIME, requested.notified()) => {}
        () = stopping.cancelled() => {
            connection.as_mut().graceful_shutdown();
            connection.await.ok();
        }
    }
}
