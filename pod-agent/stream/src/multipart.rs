//! The JPEG feed as `multipart/x-mixed-replace`, which an `<img>` plays by itself.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::time::timeout;

use crate::audience::Ticket;
use crate::subscription::Subscription;

/// A browser shows a part only once the next one begins, so each picture is followed by this.
const PART: &[u8] = b"\r\n--frame\r\nContent-Type: image/jpeg\r\n\r\n";
/// A still picture is sent again this often, or proxies would close the response as idle.
const KEEP_ALIVE: Duration = Duration::from_secs(25);
/// A reader that stalls for this long gives up its place, and so the encoder.
const PATIENCE: Duration = Duration::from_secs(30);

pub fn respond(ticket: Ticket, frames: Subscription) -> Response {
    let (parts, mut body) = mpsc::channel(1);
    // A task of its own, since a stalled reader must not put off the token's expiry.
    tokio::spawn(async move {
        tokio::select! {
            _ = ticket.revoked() => {}
            () = parts.closed() => {}
            _ = send_parts(&parts, frames) => {}
        }
    });
    let body = futures::stream::poll_fn(move |context| {
        body.poll_recv(context)
            .map(|part| part.map(Ok::<_, Infallible>))
    });
    let headers = [
        (
            header::CONTENT_TYPE.as_str(),
            "multipart/x-mixed-replace; boundary=frame",
        ),
        (header::CACHE_CONTROL.as_str(), "no-store, no-transform"),
        ("x-accel-buffering", "no"),
    ];
    (headers, Body::from_stream(body)).into_response()
}

async fn send_parts(parts: &mpsc::Sender<Bytes>, mut frames: Subscription) -> Option<Infallible> {
    parts
        .send(Bytes::from_static(PART.trim_ascii_start()))
        .await
        .ok()?;
    loop {
        let Ok(frame) = timeout(KEEP_ALIVE, frames.next()).await else {
            frames.resync();
            continue;
        };
        for part in [frame.ok()?.data, Bytes::from_static(PART)] {
            parts.send_timeout(part, PATIENCE).await.ok()?;
        }
    }
}
