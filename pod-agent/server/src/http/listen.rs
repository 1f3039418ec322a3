//! Accepts connections, with bounds on their number and on how slowly they may speak.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use agora_api::unread::Drained;
use axum::Router;
use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

/// For each listener, so that programs in the workspace cannot crowd out the gateway.
const CONNECTIONS: usize = 2048;
const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// Also the life of an idle connection, so it is longer than clients keep theirs.
const HEADER_TIME: Duration = Duration::from_secs(75);

pub async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, router: Router) {
    let room = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(place) = room.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((socket, _)) => {
                let connection = connect(socket, tls.clone(), router.clone());
                tokio::spawn(async move { (connection.await, place).0 });
            }
            Err(error) => {
                tracing::warn!(%error, "could not accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn connect(socket: TcpStream, tls: Option<TlsAcceptor>, router: Router) -> io::Result<()> {
    socket.set_nodelay(true)?;
    match tls {
        Some(tls) => speak(tokio::time::timeout(HANDSHAKE_TIME, tls.accept(socket)).await??, router).await,
        None => speak(socket, router).await,
    }
}

async fn speak(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: Router) -> io::Result<()> {
    let service = router.map_request(|request: Request<Incoming>| request.map(Drained::new));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIME);
    http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service))
        .with_upgrades()
        .await
        .map_err(io::Error::other)
}
