//! One run's port for one API.
//!
//! The desktop's apps share `localhost` with the module, so only a request with one of the run's stand-ins is served.
//! The key and the upstream are looked up for each request, so a changed Secret counts at once.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use agora_api::agents::ModelApi;
use agora_api::shares::Quota;
use agora_api::token::{self, TokenHash};
use agora_api::{Code, Error, Result, listen};
use agora_proxy::OwnPort;
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use serde_json::json;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::fault::{Fault, LastFault};
use super::rules;
use super::scrub::{SHORTEST_IN_ANSWERS, SHORTEST_IN_ERRORS, Scrubber};
use super::upstream::Upstream;
use crate::context::Context;

const CONNECTIONS: usize = 64;
const REQUEST_BYTES: u64 = 64 << 20;
const REPLY_BYTES: u64 = 256 << 20;
/// From the start of a request to the end of its reply.
const EXCHANGE_TIME: Duration = Duration::from_secs(3600);
/// The headers that carry a key, each with what comes before the key.
const KEY_HEADERS: [(&str, &str); 2] = [("x-api-key", ""), ("authorization", "Bearer ")];

pub struct Relay {
    pub api: ModelApi,
    /// What a program is given as its base URL.
    pub url: String,
    /// By variable, in the order of [`ModelApi::keys`]. There is at least one.
    pub stand_ins: Vec<(&'static str, String)>,
    /// Whether the module names a server of its own.
    pub has_own_upstream: bool,
    pub(super) last_fault: LastFault,
    _reachable: OwnPort,
    _serving: DropGuard,
}

struct Served {
    context: Arc<Context>,
    module: String,
    api: ModelApi,
    stand_ins: Vec<(&'static str, TokenHash)>,
    last_fault: LastFault,
    closed: CancellationToken,
}

/// The relay's own answer to a request.
struct Refusal {
    status: StatusCode,
    why: String,
    /// Whether the same request may work a little later.
    may_pass: bool,
}

impl Relay {
    pub(super) fn open(context: &Arc<Context>, module: &str, upstream: &Upstream) -> Result<Self> {
        let failed = |error| Error::io("could not open the relay to the model", &error);
        let listener = context.outside.listen_for_programs().map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        let stand_in = || format!("agora-stand-in-{}", token::random_secret());
        let variables = upstream.keys.iter().map(|(variable, _)| *variable);
        let stand_ins: Vec<_> = variables.map(|variable| (variable, stand_in())).collect();
        let closed = CancellationToken::new();
        let last_fault = LastFault::default();
        let served = Served {
            context: context.clone(),
            module: module.into(),
            api: upstream.api,
            stand_ins: stand_ins
                .iter()
                .map(|(variable, stand_in)| (*variable, TokenHash::of(stand_in)))
                .collect(),
            last_fault: last_fault.clone(),
            closed: closed.clone(),
        };
        let routes = Router::new().fallback(serve).with_state(Arc::new(served));
        let options = listen::Options {
            connections: Quota::new(CONNECTIONS, CONNECTIONS),
            stopping: closed.clone(),
            ..listen::Options::default()
        };
        tokio::spawn(listen::serve(listener, routes, options));
        Ok(Self {
            api: upstream.api,
            url: format!("http://{address}{}", rules::base_path(upstream.api)),
            stand_ins,
            has_own_upstream: upstream.is_declared,
            last_fault,
            _reachable: context.outside.keep_reachable(address.port()),
            _serving: closed.drop_guard(),
        })
    }
}

async fn serve(State(served): State<Arc<Served>>, request: Request) -> Response {
    let forwarded = served.closed.run_until_cancelled(served.forward(request));
    match forwarded.await {
        Some(Ok(reply)) => reply,
        Some(Err(refusal)) => refusal.into_response(),
        None => Refusal::new(StatusCode::UNAUTHORIZED, "its run has ended").into_response(),
    }
}

impl Served {
    async fn forward(&self, request: Request) -> Result<Response, Refusal> {
        let (request, body) = request.into_parts();
        let settings = super::settings(&self.context, &self.module);
        let upstream = Upstream::new(self.api, &settings).map_err(|why| {
            let why = format!("module {} cannot reach its model: {why}", self.module);
            Refusal::new(StatusCode::BAD_GATEWAY, why)
        })?;
        let keys = self.swap_stand_ins(&request.headers, &upstream)?;
        let (method, path) = (request.method, request.uri.path());
        let endpoint = rules::endpoint(self.api, &method, path).ok_or_else(|| {
            let why = format!("it passes on only calls to a model, and not {method} {path:.200}");
            Refusal::new(StatusCode::FORBIDDEN, why)
        })?;
        if body.size_hint().lower() > REQUEST_BYTES {
            let why = format!("a request may have {} MiB", REQUEST_BYTES >> 20);
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, why));
        }

        let mut headers = rules::request_headers(&request.headers);
        headers.extend(upstream.headers.clone());
        headers.extend(keys);
        // A key could not be found in a compressed reply.
        let identity = HeaderValue::from_static("identity");
        headers.insert(header::ACCEPT_ENCODING, identity);
        let http = self.context.outside.http_for_models()?;
        let url = upstream.url(endpoint, request.uri.query());
        let mut onward = http.client.request(method, url).headers(headers);
        if !body.is_end_stream() {
            let chunks = limited(body.into_data_stream(), REQUEST_BYTES);
            onward = onward.body(reqwest::Body::wrap_stream(chunks));
        }
        let sent = onward.timeout(EXCHANGE_TIME).send().await;
        let reply = match sent {
            Ok(reply) => match http.stopped_at_proxy(&reply) {
                Some(error) => Err(error.into()),
                None => self.pass_back(reply, &upstream),
            },
            Err(error) => Err(http.explain(&error).into()),
        };
        // Only what came of a request with a stand-in counts, so another program on `localhost` has no say.
        let status = reply.as_ref().map_or_else(|it| it.status, Response::status);
        self.last_fault.set(Fault::of_status(status.as_u16()));
        reply
    }

    /// The headers that had a stand-in, each with its key instead.
    fn swap_stand_ins(&self, asked: &HeaderMap, upstream: &Upstream) -> Result<HeaderMap, Refusal> {
        let mut headers = HeaderMap::new();
        for (name, scheme) in KEY_HEADERS {
            let given = asked.get(name).and_then(|value| value.to_str().ok());
            let Some(given) = given.and_then(|value| value.strip_prefix(scheme)) else {
                continue;
            };
            let given = TokenHash::of(given);
            let Some((variable, _)) = self.stand_ins.iter().find(|(_, own)| *own == given) else {
                continue;
            };
            let value = upstream.key(variable).map(|key| format!("{scheme}{key}"));
            let value = value.and_then(|value| HeaderValue::try_from(value).ok());
            let mut value = value.ok_or_else(|| {
                let why = format!("module {} no longer has {variable}", self.module);
                Refusal::new(StatusCode::UNAUTHORIZED, why)
            })?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        if headers.is_empty() {
            let why = "the request does not have the stand-in key that this run was given";
            return Err(Refusal::new(StatusCode::UNAUTHORIZED, why));
        }
        Ok(headers)
    }

    fn pass_back(
        &self,
        reply: reqwest::Response,
        upstream: &Upstream,
    ) -> Result<Response, Refusal> {
        let status = reply.status();
        let answered = format!("the model's server answered {status}");
        // Such a reply tends to quote a part of the key, which could not be found.
        if status == StatusCode::UNAUTHORIZED {
            let why = format!("{answered}; check the key of module {}", self.module);
            return Err(Refusal::new(status, why));
        }
        if status.is_redirection() {
            let variable = self.api.base_url();
            let why = format!("{answered}, and a key follows no redirect; correct {variable}");
            return Err(Refusal::new(StatusCode::BAD_GATEWAY, why));
        }
        let encodings = reply.headers().get_all(header::CONTENT_ENCODING);
        if encodings.iter().any(|encoding| encoding != "identity") {
            let why = format!("{answered} with a compressed body, though it was asked not to");
            return Err(Refusal::new(StatusCode::BAD_GATEWAY, why));
        }

        let keys = || upstream.keys.iter().map(|(_, key)| key.expose());
        let strict = Scrubber::new(keys(), SHORTEST_IN_ERRORS);
        let mut headers = HeaderMap::new();
        for (name, value) in &rules::reply_headers(reply.headers()) {
            if !strict.finds_key(value.as_bytes()) {
                headers.append(name, value.clone());
            }
        }
        let scrubber = match status.is_success() {
            true => Scrubber::new(keys(), SHORTEST_IN_ANSWERS),
            false => strict,
        };
        let mut watch = self.last_fault.watch_reply();
        let chunks =
            limited(reply.bytes_stream(), REPLY_BYTES).inspect_ok(move |chunk| watch(chunk));
        let body = Body::from_stream(scrubbed(chunks, scrubber, self.closed.clone()));
        Ok((status, headers, body).into_response())
    }
}

/// Fails once more than `limit` bytes have passed.
fn limited<E: std::error::Error + Send + Sync + 'static>(
    chunks: impl Stream<Item = Result<Bytes, E>>,
    limit: u64,
) -> impl Stream<Item = io::Result<Bytes>> {
    let mut passed = 0;
    chunks.map(move |chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        passed += chunk.len() as u64;
        match passed > limit {
            true => Err(io::Error::other(format!("it has over {} MiB", limit >> 20))),
            false => Ok(chunk),
        }
    })
}

/// A reply that fails or outlasts its run is cut off, without what was held back: that may be the start of a key.
fn scrubbed(
    chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    scrubber: Scrubber,
    closed: CancellationToken,
) -> impl Stream<Item = io::Result<Vec<u8>>> {
    let start = Some((chunks.boxed(), scrubber, closed));
    stream::try_unfold(start, |state| async move {
        let Some((mut chunks, mut scrubber, closed)) = state else {
            return Ok(None);
        };
        let next = closed.run_until_cancelled(chunks.try_next()).await;
        Ok(Some(
            match next.ok_or(io::ErrorKind::ConnectionAborted)?? {
                Some(chunk) => (scrubber.push(&chunk), Some((chunks, scrubber, closed))),
                None => (scrubber.finish(), None),
            },
        ))
    })
}

impl Refusal {
    fn new(status: StatusCode, why: impl Into<String>) -> Self {
        Self {
            status,
            why: why.into(),
            may_pass: false,
        }
    }
}

impl From<Error> for Refusal {
    /// Even the network rules' refusal is a 502, since Claude would take a 403 for the want of a sign-in.
    fn from(error: Error) -> Self {
        Self {
            status: StatusCode::BAD_GATEWAY,
            may_pass: error.code == Code::Unavailable,
            why: error.message,
        }
    }
}

impl IntoResponse for Refusal {
    /// Both vendors' clients read an error of this shape.
    fn into_response(self) -> Response {
        let kind = match self.status {
            StatusCode::UNAUTHORIZED => "authentication_error",
            _ => "api_error",
        };
        let error = json!({ "type": kind, "message": format!("Agora's relay: {}", self.why) });
        let retry = [("x-should-retry", self.may_pass.to_string())];
        let body = Json(json!({ "type": "error", "error": error }));
        (self.status, retry, body).into_response()
    }
}
