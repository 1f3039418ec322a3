//! Reads a request's body within its caller's share of memory, before any handler parses it.

use std::sync::LazyLock;

use agora_api::Result;
use agora_api::routes::{Payload, Route};
use agora_api::shares::{Capacity, Reservation, Shares};
use axum::body::HttpBody;
use axum::extract::Request;

/// The container has 1 GiB. There are three parties, and none can take another's share.
static SHARES: LazyLock<Shares> = LazyLock::new(|| {
    Shares::new(Capacity {
        server: "the workspace",
        requests_per_party: 4096,
        requests: 3 * 4096,
        bytes_per_party: 128 << 20,
        bytes: 3 * (128 << 20),
        on_refusal: |_| {},
    })
});
/// A body's text is copied as it is parsed, and again into a tool's arguments.
const COPIES: usize = 2;

/// The body counts against `party` until the reservation is dropped. A file is left alone, since it is never held whole.
pub async fn read(
    request: &mut Request,
    route: &Route,
    party: &str,
) -> Result<Option<Reservation>> {
    if request.body().is_end_stream() || matches!(route.body, Some(Payload::Other(_))) {
        return Ok(None);
    }
    let reservation = SHARES.admit(party)?;
    let body = reservation.read(std::mem::take(request.body_mut())).await?;
    reservation.weigh(&body)?;
    reservation.reserve(body.len() * COPIES)?;
    *request.body_mut() = body.into();
    Ok(Some(reservation))
}
