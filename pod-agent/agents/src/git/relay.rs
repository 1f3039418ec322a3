//! Lends a repository's credential to git without handing it over.
//!
//! Whatever git holds, any program in its container can read. So git talks to a loopback port of this process, which
//! adds the credential. It forwards only the two requests of one fetch or one push, for one repository and for as long
//! as that takes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agora_api::agents::Secret;
use agora_api::{Code, Error, Result, listen, token};
use axum::Router;
use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use bytes::Bytes;
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use reqwest::RequestBuilder;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::push_guard::{self, Update, Verdict};
use crate::outside::{Http, Outside};

const FETCH: &str = "git-upload-pack";
const PUSH: &str = "git-receive-pack";
const FETCH_REQUEST_BYTES: usize = 16 << 20;

/// A repository's address with its credential.
pub struct Remote {
    pub url: String,
    pub username: String,
    pub token: Secret,
}

pub enum Errand {
    Fetch,
    Push(Update),
}

pub struct Relay {
    /// What git is given in place of the repository's address.
    pub url: String,
    upstream: Arc<Upstream>,
    _serving: DropGuard,
}

struct Upstream {
    http: Http,
    remote: Remote,
    /// Where the repository is, after any redirect.
    url: Mutex<String>,
    service: &'static str,
    was_asked: AtomicBool,
    failure: Mutex<Option<Error>>,
}

impl Remote {
    /// Asks the server what a push would ask first, which it answers only for a credential that may write.
    pub async fn check_may_push(self, outside: &Outside) -> Result<()> {
        let upstream = Upstream::new(outside, self, PUSH)?;
        upstream.send(upstream.advertisement()).await.map(drop)
    }
}

impl Relay {
    pub fn open(outside: &Outside, remote: Remote, errand: Errand) -> Result<Self> {
        let failed = |error| Error::io("could not listen for git", &error);
        let listener = outside.listen_for_programs().map_err(failed)?;
        let path = format!("/{}", token::random_secret());
        let address = format!("http://{}{path}", listener.local_addr().map_err(failed)?);
        let (service, handler) = match errand {
            Errand::Fetch => (FETCH, post(upload_pack)),
            Errand::Push(update) => (
                PUSH,
                post(|upstream, headers, body| receive_pack(upstream, update, headers, body)),
            ),
        };
        let upstream = Arc::new(Upstream::new(outside, remote, service)?);
        let routes = Router::new()
            .route(&format!("{path}/info/refs"), get(advertise))
            .route(&format!("{path}/{service}"), handler)
            .layer(DefaultBodyLimit::max(FETCH_REQUEST_BYTES))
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

    /// What went wrong beyond the relay, which git cannot tell. Its code is `Forbidden` if the credential is at fault.
    pub fn failure(&self) -> Option<Error> {
        self.upstream.failure.lock().clone()
    }

    /// A checkout's own settings can send git to another address.
    pub fn was_asked(&self) -> bool {
        self.upstream.was_asked.load(Ordering::Relaxed)
    }
}

async fn advertise(State(upstream): State<Arc<Upstream>>, headers: HeaderMap) -> Response {
    upstream.was_asked.store(true, Ordering::Relaxed);
    upstream.forward(upstream.advertisement(), &headers).await
}

async fn upload_pack(
    State(upstream): State<Arc<Upstream>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    upstream
        .forward(upstream.transfer().body(body), &headers)
        .await
}

async fn receive_pack(
    State(upstream): State<Arc<Upstream>>,
    allowed: Update,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let mut rest = body.into_data_stream();
    let mut start = Vec::new();
    while push_guard::judge(&start, &allowed) == Verdict::NeedsMore
        && start.len() < push_guard::LIST_BYTES
        && let Some(Ok(chunk)) = rest.next().await
    {
        start.extend_from_slice(&chunk);
    }
    // The server would read an encoded body differently. Git sends none.
    if push_guard::judge(&start, &allowed) != Verdict::Allowed
        || headers.contains_key("content-encoding")
    {
        let why = format!(
            "git tried to change more than {}; check the checkout's git settings",
            allowed.reference
        );
        return upstream.fail(Error::new(Code::Refused, why));
    }
    let whole = stream::iter([Ok(Bytes::from(start))]).chain(rest);
    let mut request = upstream.transfer().body(reqwest::Body::wrap_stream(whole));
    if let Some(length) = headers.get("content-length") {
        request = request.header("content-length", length);
    }
    upstream.forward(request, &headers).await
}

impl Upstream {
    fn new(outside: &Outside, remote: Remote, service: &'static str) -> Result<Self> {
        Ok(Self {
            http: outside.http()?,
            url: Mutex::new(remote.url.trim_end_matches('/').into()),
            remote,
            service,
            was_asked: false.into(),
            failure: Mutex::default(),
        })
    }

    fn advertisement_path(&self) -> String {
        format!("/info/refs?service={}", self.service)
    }

    fn advertisement(&self) -> RequestBuilder {
        let url = format!("{}{}", self.url.lock(), self.advertisement_path());
        self.http.client.get(url)
    }

    fn transfer(&self) -> RequestBuilder {
        let url = format!("{}/{}", self.url.lock(), self.service);
        self.http.client.post(url)
    }

    async fn forward(&self, request: RequestBuilder, headers: &HeaderMap) -> Response {
        match self.send(request.headers(kept(headers))).await {
            Ok(reply) => (
                kept(reply.headers()),
                Body::from_stream(reply.bytes_stream()),
            )
                .into_response(),
            Err(failure) => self.fail(failure),
        }
    }

    async fn send(&self, request: RequestBuilder) -> Result<reqwest::Response> {
        let request = request.basic_auth(&self.remote.username, Some(self.remote.token.expose()));
        let reply = request
            .send()
            .await
            .map_err(|error| self.http.explain(&error))?;
        let status = reply.status();
        if status.is_success() {
            // As in git itself, a redirect of the first request moves the later ones too.
            if let Some(moved) = reply
                .url()
                .as_str()
                .strip_suffix(&self.advertisement_path())
            {
                *self.url.lock() = moved.into();
            }
            return Ok(reply);
        }
        if let Some(stopped) = self.http.stopped_at_proxy(&reply) {
            return Err(stopped);
        }
        let (code, advice) = match status.as_u16() {
            300..=399 | 401 | 403 | 404 => {
                (Code::Forbidden, "; check the address and the credential")
            }
            408 | 429 | 500.. => (Code::Unavailable, ""),
            _ => (Code::Refused, ""),
        };
        Err(Error::new(
            code,
            format!("its server answered {status}{advice}"),
        ))
    }

    fn fail(&self, failure: Error) -> Response {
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
