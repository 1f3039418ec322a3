//! Lends a repository's credential to git without handing it over.
//!
//! Whatever git holds, any program in its container can read. So git fetches from a loopback port
//! of this process, which adds the credential and forwards only the two requests of a fetch, for
//! one repository and for as long as that fetch takes.

use std::sync::Arc;

use agora_api::agents::Secret;
use agora_api::{Code, Error, Result, listen, token};
use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::RequestBuilder;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::outside::{Http, Outside};

const ADVERTISEMENT: &str = "/info/refs?service=git-upload-pack";
const REQUEST_BYTES: usize = 16 << 20;

pub struct Relay {
    /// What git is given in place of the repository's address.
    pub url: String,
    upstream: Arc<Upstream>,
    _serving: DropGuard,
}

struct Upstream {
    http: Http,
    url: Mutex<String>,
    username: String,
    token: Secret,
    failure: Mutex<Option<Error>>,
}

impl Relay {
    pub fn open(outside: &Outside, url: &str, username: &str, token: Secret) -> Result<Self> {
        let failed = |error| Error::io("could not listen for git", &error);
        let listener = outside.listen_for_programs().map_err(failed)?;
        let path = format!("/{}", token::random_secret());
        let address = format!("http://{}{path}", listener.local_addr().map_err(failed)?);
        let url = Mutex::new(url.trim_end_matches('/').into());
        let upstream = Arc::new(Upstream {
            http: outside.http()?,
            url,
            username: username.into(),
            token,
            failure: Mutex::default(),
        });
        let routes = Router::new()
            .route(&format!("{path}/info/refs"), get(advertise))
            .route(&format!("{path}/git-upload-pack"), post(upload_pack))
            .layer(DefaultBodyLimit::max(REQUEST_BYTES))
            .with_state(upstream.clone());
        let closed = CancellationToken::new();
        let options = listen::Options {
            stopping: closed.clone(),
            ..listen::Options::default()
        };
        tokio::spawn(listen::serve(listener, routes, options));
        Ok(Self {
            url: address,
            upstream,
            _serving: closed.drop_guard(),
        })
    }

    /// What went wrong beyond the relay, which git cannot tell.
    pub fn failure(&self) -> Option<Error> {
        self.upstream.failure.lock().clone()
    }
}

async fn advertise(State(upstream): State<Arc<Upstream>>, headers: HeaderMap) -> Response {
    let url = format!("{}{ADVERTISEMENT}", upstream.url.lock());
    upstream
        .forward(upstream.http.client.get(url), &headers)
        .await
}

async fn upload_pack(
    State(upstream): State<Arc<Upstream>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let url = format!("{}/git-upload-pack", upstream.url.lock());
    upstream
        .forward(upstream.http.client.post(url).body(body), &headers)
        .await
}

impl Upstream {
    async fn forward(&self, request: RequestBuilder, headers: &HeaderMap) -> Response {
        let request = request
            .headers(kept(headers))
            .basic_auth(&self.username, Some(self.token.expose()));
        let failure = match request.send().await {
            Ok(reply) if reply.status().is_success() => {
                // As in git itself, a redirect of the first request moves the later ones too.
                if let Some(moved) = reply.url().as_str().strip_suffix(ADVERTISEMENT) {
                    *self.url.lock() = moved.into();
                }
                return (
                    kept(reply.headers()),
                    Body::from_stream(reply.bytes_stream()),
                )
                    .into_response();
            }
            Ok(reply) => {
                let status = reply.status();
                Error::new(
                    Code::Refused,
                    format!("its server answered {status}; check the address and the credential"),
                )
            }
            Err(error) => self.http.explain(&error),
        };
        *self.failure.lock() = Some(failure);
        StatusCode::BAD_GATEWAY.into_response()
    }
}

fn kept(headers: &HeaderMap) -> HeaderMap {
    let wanted = headers.iter().filter(|(name, _)| {
        matches!(
            name.as_str(),
            "content-type" | "content-encoding" | "git-protocol"
        )
    });
    wanted
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}
