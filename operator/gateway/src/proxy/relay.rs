//! Carrying a pod's reply to the caller as it comes, in constant memory.

use std::task::Poll;
use std::time::Duration;

use agora_api::extract::{STREAM_PROTOCOL, parse, protocol_token};
use agora_api::stream::StreamAnswer;
use agora_api::{Code, Error, Result, limits};
use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::{FutureExt, StreamExt, stream};
use http::header::SEC_WEBSOCKET_PROTOCOL;
use http::{HeaderValue, StatusCode};
use http_body_util::BodyExt;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use super::headers;
use super::tunnel::tunnel;
use crate::call::Call;
use crate::metrics::{self, Counted};

/// How long the pod has to say why it ends a CDP connection. It may hear of a deleted cursor later than the gateway.
const CDP_CLOSING_TIME: Duration = Duration::from_secs(5);
const ANSWER_BYTES: usize = 256 << 10;

/// Passes the pod's reply on. The call keeps its place in its party's share until the reply has ended.
pub fn relay(call: Call, reply: Response) -> Result<Response> {
    relay_with(call, reply, whole_body, Duration::ZERO)
}

/// Like [`relay`], but a client that is no longer let in can still read why.
pub fn relay_cdp(call: Call, reply: Response) -> Result<Response> {
    relay_with(call, reply, whole_body, CDP_CLOSING_TIME)
}

/// Passes on a launched agent's log, which may be followed for longer than the caller is allowed.
pub fn relay_log(call: Call, reply: Response) -> Result<Response> {
    relay_with(call, reply, log_body, Duration::ZERO)
}

/// Upgrades and endless media types are known from the reply itself. `carry` takes any other body.
fn relay_with(
    mut call: Call,
    mut reply: Response,
    carry: fn(Call, Body) -> Body,
    closing_time: Duration,
) -> Result<Response> {
    let status = reply.status();
    let mut headers = headers::for_caller(status, reply.headers(), call.route);
    let is_endless = matches!(
        headers::media_type(&headers),
        Some("text/event-stream" | "multipart/x-mixed-replace")
    );
    let body = if status.is_informational() {
        let unasked = || Error::new(Code::Unavailable, "the pod switched protocols unasked");
        let is_wanted = status == StatusCode::SWITCHING_PROTOCOLS
            && headers::wants_websocket(&call.request.headers, call.route);
        if !is_wanted {
            return Err(unasked());
        }
        let caller = call.take_upgrade().ok_or_else(unasked)?;
        if protocol_token(&call.request.headers).is_some() {
            headers.insert(
                SEC_WEBSOCKET_PROTOCOL,
                HeaderValue::from_static(STREAM_PROTOCOL),
            );
        }
        let pod = hyper::upgrade::on(&mut reply);
        tokio::spawn(upgraded(call, caller, pod, closing_time));
        Body::empty()
    } else if is_endless {
        let parts = reply.into_body().into_data_stream();
        Body::from_stream(parts.take_until(stream_end(call)))
    } else {
        carry(call, reply.into_body())
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    Ok(response)
}

/// The body owns the call, so that the call is dropped only once the body has been sent.
fn whole_body(call: Call, body: Body) -> Body {
    Body::new(body.map_frame(move |frame| {
        let _keeps = &call;
        frame
    }))
}

/// A log that ends cleanly tells its reader that the agent has ended. So a log that the gateway
/// cuts off must end in an error.
fn log_body(call: Call, body: Body) -> Body {
    let mut log = body.into_data_stream();
    let mut end = Box::pin(stream_end(call).fuse());
    Body::from_stream(stream::poll_fn(move |context| {
        match end.poll_unpin(context) {
            Poll::Ready(()) => Poll::Ready(Some(Err(axum::Error::new("the call is over")))),
            Poll::Pending => log.poll_next_unpin(context),
        }
    }))
}

/// Gives the caller the first line of the pod's reply, and keeps the rest open for as long as the caller may watch.
pub async fn tether(call: Call, reply: Response) -> Result<Response> {
    let body = StreamReader::new(
        reply
            .into_body()
            .map_err(std::io::Error::other)
            .into_data_stream(),
    );
    let mut lines = FramedRead::new(body, LinesCodec::new_with_max_length(ANSWER_BYTES));
    let Ok(Some(Ok(line))) = tokio::time::timeout(limits::BODY_TIME, lines.next()).await else {
        return Err(Error::new(
            Code::Unavailable,
            "could not read the pod's answer",
        ));
    };
    let answer: StreamAnswer = parse(line.as_bytes())?;
    tokio::spawn(async move {
        tokio::select! {
            _ = lines.next() => {}
            () = stream_end(call) => {}
        }
    });
    Ok(Json(answer).into_response())
}

async fn stream_end(call: Call) {
    let _open = Counted::new(&metrics::STREAMS);
    call.over().await;
}

async fn upgraded(call: Call, caller: OnUpgrade, pod: OnUpgrade, closing_time: Duration) {
    let Ok((caller, pod)) = tokio::try_join!(caller, pod) else {
        return;
    };
    let _open = Counted::new(&metrics::STREAMS);
    tunnel(
        TokioIo::new(caller),
        TokioIo::new(pod),
        call.over(),
        closing_time,
    )
    .await;
}
