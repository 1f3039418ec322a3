//! Connections: how many, for how long, and how they end. Every listener of every server has these limits.

use std::any::Any;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::response::Response;
use futures::TryFutureExt;
use http::{HeaderValue, header};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use crate::shares::Quota;
use crate::unread::Drained;

const CONNECTIONS: usize = 2048;
const HEADER_BYTES: usize = 32 << 10;
const BUFFER_BYTES: usize = 128 << 10;
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
const FIRST_REQUEST_TIME: Duration = Duration::from_secs(10);
const IDLE_TIME: Duration = Duration::from_secs(120);
/// Longer than the longest wait of a call.
const FINISH_TIME: Duration = Duration::from_secs(60);
/// The longest that anything is kept for a reply that is still on its way.
const DELIVERY_TIME: Duration = Duration::from_secs(3600);

/// Put this in a response's extensions, and what it holds is dropped only when the client has all
/// of the response.
///
/// The end of the body is too early for that, since megabytes may then still be in the kernel's
/// buffers, and those go when a pod does. So the reply closes its connection, and the client's
/// closing its own side is taken as the receipt.
#[derive(Clone)]
pub struct UntilDelivered {
    _held: Arc<dyn Any + Send + Sync>,
}

impl UntilDelivered {
    pub fn new(held: impl Any + Send + Sync) -> Self {
        Self {
            _held: Arc::new(held),
        }
    }
}

/// How one listener differs from the others.
pub struct Options {
    pub tls: Option<TlsAcceptor>,
    /// Each listener has its own, so that programs in a workspace cannot crowd out the gateway.
    pub connections: Quota<IpAddr>,
    /// How long a connection may be idle. A peer that keeps one for longer may send on it as it closes.
    pub idle_time: Duration,
    /// Called for each connection that is closed because there are too many.
    pub on_refusal: fn(),
    /// Once this is cancelled, no connection is accepted, and running calls may finish.
    pub stopping: CancellationToken,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            tls: None,
            connections: Quota::new(CONNECTIONS, CONNECTIONS),
            idle_time: IDLE_TIME,
            on_refusal: || {},
            stopping: CancellationToken::new(),
        }
    }
}

/// On both IP versions, or on IPv4 alone where the kernel has no IPv6.
pub async fn bind_everywhere(port: u16) -> io::Result<TcpListener> {
    let addresses = [
        IpAddr::from(Ipv6Addr::UNSPECIFIED),
        Ipv4Addr::UNSPECIFIED.into(),
    ];
    let bound = TcpListener::bind(&addresses.map(|ip| SocketAddr::new(ip, port))[..]).await;
    bound.map_err(|error| io::Error::other(format!("could not listen on port {port}: {error}")))
}

pub async fn serve(mut listener: TcpListener, router: Router, options: Options) {
    let tasks = TaskTracker::new();
    let stopping = &options.stopping;
    while let Some((socket, peer)) = stopping
        .run_until_cancelled(axum::serve::Listener::accept(&mut listener))
        .await
    {
        let Some(place) = options.connections.take(peer.ip(), 1) else {
            (options.on_refusal)();
            continue;
        };
        let connection = connect(
            socket,
            options.tls.clone(),
            router.clone(),
            options.idle_time,
            stopping.clone(),
        );
        tasks.spawn(async move {
            connection.await;
            drop(place);
        });
    }
    drop(listener);
    tasks.close();
    if timeout(FINISH_TIME, tasks.wait()).await.is_err() {
        tracing::warn!(
            connections = tasks.len(),
            "cutting connections that did not finish"
        );
    }
}

/// An error here is the peer's doing, and there is nobody left to tell.
async fn connect(
    socket: TcpStream,
    tls: Option<TlsAcceptor>,
    router: Router,
    idle_time: Duration,
    stopping: CancellationToken,
) {
    socket.set_nodelay(true).ok();
    match tls {
        Some(tls) => {
            if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIME, tls.accept(socket)).await {
                Box::pin(converse(stream, router, idle_time, stopping)).await;
            }
        }
        None => converse(socket, router, idle_time, stopping).await,
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    idle_time: Duration,
    stopping: CancellationToken,
) {
    let requested = Arc::new(Notify::new());
    let undelivered = watch::Sender::new(None);
    let service = service_fn(|request: http::Request<_>| {
        requested.notify_one();
        let reply = router.clone().oneshot(request.map(Drained::new));
        reply.map_ok(|response| note_undelivered(response, &undelivered))
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(idle_time);
    http.max_header_size(HEADER_BYTES)
        .max_buf_size(BUFFER_BYTES);
    let mut connection = http
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    let served = async {
        tokio::select! {
            _ = &mut connection => {}
            Err(_) = timeout(FIRST_REQUEST_TIME, requested.notified()) => {}
            () = stopping.cancelled() => {
                std::pin::Pin::new(&mut connection).graceful_shutdown();
                (&mut connection).await.ok();
            }
        }
        let awaits_receipt = undelivered.borrow().is_some();
        if awaits_receipt && let Some(parts) = connection.into_parts() {
            let mut stream = parts.io.into_inner();
            let mut nowhere = tokio::io::sink();
            let _ = timeout(FINISH_TIME, tokio::io::copy(&mut stream, &mut nowhere)).await;
        }
    };
    // A slower reply goes on, but holds nothing.
    let overdue = async {
        let _ = undelivered.subscribe().wait_for(Option::is_some).await;
        tokio::time::sleep(DELIVERY_TIME).await;
        undelivered.send_replace(None);
        std::future::pending().await
    };
    tokio::select! {
        () = served => {}
        () = overdue => {}
    }
}

fn note_undelivered(
    mut response: Response,
    undelivered: &watch::Sender<Option<UntilDelivered>>,
) -> Response {
    if let Some(held) = response.extensions_mut().remove() {
        undelivered.send_replace(Some(held));
        let close = HeaderValue::from_static("close");
        response.headers_mut().insert(header::CONNECTION, close);
    }
    response
}
