//! Gives each HTTP request an id, a line in the log and a span.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request};
use axum::middleware::Next;
use axum::response::Response;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use tracing::Instrument;

use super::{Context, REQUEST_ID, Span, SpanKind, SpanRecord, TRACEPARENT};
use crate::routes::RouteId;

const MAX_ID_BYTES: usize = 128;

/// A middleware for a whole router. A caller's or a front door's own id is kept, so that their logs agree with Agora's.
pub async fn identify(request: Request, next: Next) -> Response {
    let id = given_id(request.headers())
        .unwrap_or_else(|| format!("{:032x}", rand::random::<u128>()).into());
    let header = HeaderValue::try_from(&*id).expect("an id is ASCII");
    let path = request.uri().path();
    // Probes and the controller's link come all the time, and are nobody's call.
    let is_upkeep = path == RouteId::GetHealth.route().path || path.starts_with("/link/");
    let mut response = if is_upkeep {
        next.run(request).await
    } else {
        let mut line = Line::begin(&request, id.clone());
        let logs = tracing::info_span!("request", id = &*id);
        let serving = next.run(request).instrument(logs);
        let response = line.span.context().around(serving).await;
        line.status = Some(response.status());
        response
    };
    response.headers_mut().insert(REQUEST_ID, header);
    response
}

fn given_id(headers: &HeaderMap) -> Option<Arc<str>> {
    let id = headers.get(REQUEST_ID)?.to_str().ok()?;
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:=".contains(&byte);
    let is_usable = (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(is_plain);
    is_usable.then(|| id.into())
}

/// It is written when it is dropped, so a request whose caller hangs up has one too. It holds no query, and so no token.
struct Line {
    method: Method,
    path: String,
    span: Span,
    started: Instant,
    status: Option<StatusCode>,
}

impl Line {
    fn begin(request: &Request, id: Arc<str>) -> Self {
        let parent = request.headers().get(TRACEPARENT);
        let context = Context {
            request_id: Some(id),
            parent: parent.and_then(|parent| parent.to_str().ok()?.parse().ok()),
        };
        let method = request.method().clone();
        let path = format!("{:.200}", request.uri().path());
        let route = request.extensions().get().map(MatchedPath::as_str);
        let name = format!("{:.20} {}", method.as_str(), route.unwrap_or_default());
        let mut span = Span::within(context, SpanKind::Server, name.trim_end());
        span.set("http.request.method", format!("{:.20}", method.as_str()));
        span.set("url.path", path.as_str());
        if let Some(route) = route {
            span.set("http.route", route);
        }
        Self {
            method,
            path,
            span,
            started: Instant::now(),
            status: None,
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if let Some(status) = self.status {
            self.span.set("http.response.status_code", status.as_u16());
            if status.is_server_error() {
                self.span.set(SpanRecord::ERROR_TYPE, status.as_str());
            }
        }
        let context = self.span.context();
        tracing::info!(
            target: "request",
            request_id = context.request_id.as_deref(),
            trace_id = context.parent.map(|parent| parent.trace_id()),
            method = format!("{:.20}", self.method.as_str()),
            path = self.path,
            status = self.status.map(|status| status.as_u16()),
            duration_ms = self.started.elapsed().as_millis() as u64,
            "request"
        );
    }
}
