//! The operator's connection to one pod.

use std::error::Error as _;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use futures::{Stream, StreamExt, TryStreamExt};
use http::{Method, Uri, header};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use jiff::Timestamp;
use serde::Serialize;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use super::{
    ADOPT, Adoption, DECLARED, DISMISS, DRAIN, Declared, Drain, EXPORT, IMPORT, ROOM, Report,
    SITES, STATUS, Sites, tls,
};
use crate::extract::{parse, read_body};
use crate::token::{Assertion, Subject, WorkspaceKey};
use crate::{Code, CursorId, Error, Result, limits};

/// A pod of version 0.1 could also copy its profile alone, and so must be told what a fork needs.
const EVERYTHING: &str = "contents=everything";

/// Pools connections to one pod. Callers set their own deadlines.
#[derive(Clone)]
pub struct PodClient {
    address: SocketAddr,
    key: WorkspaceKey,
    /// What errors call the pod.
    peer: &'static str,
    http: Client<HttpsConnector<HttpConnector>, Body>,
}

impl PodClient {
    pub fn new(address: SocketAddr, key: WorkspaceKey) -> Self {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(Duration::from_secs(1)));
        tcp.set_keepalive(Some(Duration::from_secs(15)));
        tcp.set_keepalive_interval(Some(Duration::from_secs(5)));
        // A lost node closes no connection. Its calls end when it has acknowledged nothing for this long, which is
        // within a client's minute. Linux would otherwise keep trying for a quarter of an hour.
        #[cfg(target_os = "linux")]
        tcp.set_tcp_user_timeout(Some(Duration::from_secs(40)));
        let tls = HttpsConnectorBuilder::new()
            .with_tls_config(tls::client_config(&key))
            .https_only()
            .enable_http1();
        let http = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(Duration::from_secs(20))
            .pool_max_idle_per_host(32)
            .build(tls.wrap_connector(tcp));
        Self {
            address,
            key,
            peer: "the workspace's pod",
            http,
        }
    }

    pub fn to_keeper(address: SocketAddr, key: WorkspaceKey) -> Self {
        Self {
            peer: "the keeper",
            ..Self::new(address, key)
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Sends `request` as it is, to its path and query on the pod. Upgrades work.
    ///
    /// The error's code is `NotExecuted` only if the request never left.
    pub async fn send(&self, mut request: Request) -> Result<Response> {
        let path = request
            .uri()
            .path_and_query()
            .map_or("/", |path| path.as_str());
        let uri = Uri::builder()
            .scheme("https")
            .authority(self.address.to_string())
            .path_and_query(path)
            .build();
        *request.uri_mut() = uri.map_err(|error| Error::invalid(error.to_string()))?;
        *request.version_mut() = http::Version::HTTP_11;
        let response = self.http.request(request).await.map_err(|error| {
            let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
            let cause = cause.map_or(error.to_string(), ToString::to_string);
            if error.is_connect() {
                Error::new(
                    Code::NotExecuted,
                    format!("could not reach {}: {cause}", self.peer),
                )
            } else {
                Error::new(
                    Code::Unavailable,
                    format!("lost {}, so the call may have run: {cause}", self.peer),
                )
            }
        })?;
        Ok(response.map(Body::new))
    }

    pub async fn declare(&self, declared: &Declared) -> Result<()> {
        self.link(Method::PUT, DECLARED, json(declared))
            .await
            .map(drop)
    }

    pub async fn follow(&self) -> Result<impl Stream<Item = Result<Report>> + Send + use<>> {
        let bytes = self
            .link(Method::GET, STATUS, Body::empty())
            .await?
            .into_data_stream()
            .map_err(io::Error::other);
        let lines = FramedRead::new(
            StreamReader::new(bytes),
            LinesCodec::new_with_max_length(limits::BODY_BYTES),
        );
        Ok(lines.map(|line| match line {
            Ok(line) => parse(line.as_bytes()),
            Err(error) => Err(Error::new(
                Code::Unavailable,
                format!("lost the pod's status stream: {error}"),
            )),
        }))
    }

    pub async fn drain(&self, drain: Drain) -> Result<Vec<Report>> {
        parse(&read_body(self.link(Method::POST, DRAIN, json(&drain)).await?).await?)
    }

    pub async fn room(&self) -> Result<u64> {
        let path = format!("{ROOM}?{EVERYTHING}");
        parse(&read_body(self.link(Method::GET, &path, Body::empty()).await?).await?)
    }

    pub async fn export(&self, room: u64) -> Result<Body> {
        let path = format!("{EXPORT}?{EVERYTHING}&room={room}");
        self.link(Method::GET, &path, Body::empty()).await
    }

    pub async fn import(&self, export: Body) -> Result<()> {
        self.link(Method::PUT, IMPORT, export).await.map(drop)
    }

    pub async fn adopt(&self, adoption: &Adoption) -> Result<()> {
        self.link(Method::POST, ADOPT, json(adoption))
            .await
            .map(drop)
    }

    pub async fn dismiss(&self, cursors: &[CursorId]) -> Result<()> {
        self.link(Method::POST, DISMISS, json(&cursors))
            .await
            .map(drop)
    }

    /// Asks a profile's keeper. If `after` is the version of its sites, it waits a while for another.
    pub async fn sites(&self, after: Option<u64>) -> Result<Sites> {
        let query = after.map(|version| format!("?after={version}"));
        let path = format!("{SITES}{}", query.unwrap_or_default());
        parse(&read_body(self.link(Method::GET, &path, Body::empty()).await?).await?)
    }

    /// Sends a request that is signed with the key, and gives the body of a successful reply.
    pub async fn link(&self, method: Method, path: &str, body: Body) -> Result<Body> {
        let token = self
            .key
            .sign(&Assertion::new(Subject::Controller, Timestamp::now()));
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::AUTHORIZATION, format!("Bearer {token}"));
        let response = self
            .send(request.body(body).expect("link requests are well formed"))
            .await?;
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        Err(parse(&read_body(response.into_body()).await?)?)
    }
}

fn json(value: &impl Serialize) -> Body {
    serde_json::to_vec(value)
        .expect("link messages are plain data")
        .into()
}
