//! The three stream routes: each admits a viewer and hands it to its transport.

use std::convert::Infallible;
use std::sync::Arc;

use agora_api::extract::{Json, Query};
use agora_api::ice::{IceServers, TETHERED};
use agora_api::routes::RouteId;
use agora_api::stream::StreamOffer;
use agora_api::{Code, Error, Result};
use axum::Router;
use axum::body::Body;
use axum::extract::FromRequestParts;
use axum::extract::ws::WebSocketUpgrade;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures::{StreamExt, stream};
use serde::Deserialize;

use crate::audience::Ticket;
use crate::codec::Format;
use crate::pace::Mode;
use crate::webrtc::Peer;
use crate::{Shared, Standing, Viewer, multipart, socket};

pub fn router(shared: Arc<Shared>) -> Router {
    Router::new()
        .route(RouteId::WatchH264.route().path, get(h264))
        .route(RouteId::WatchJpeg.route().path, get(jpeg))
        .route(RouteId::WatchWebRtc.route().path, post(webrtc))
        .with_state(shared)
}

/// A viewer that has been let in.
pub struct Visit {
    pub shared: Arc<Shared>,
    pub ticket: Ticket,
    /// Absent if the viewer only watches.
    pub person: Option<Standing>,
    pub mode: Mode,
    pub ice: IceServers,
}

#[derive(Deserialize)]
struct Options {
    #[serde(default)]
    mode: Mode,
}

impl FromRequestParts<Arc<Shared>> for Visit {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, shared: &Arc<Shared>) -> Result<Self> {
        let viewer = request.extensions.get::<Viewer>();
        let viewer =
            *viewer.ok_or_else(|| Error::new(Code::Unauthorized, "a stream needs a token"))?;
        let Options { mode } = Query::of(&request.uri)?;
        let mut ticket = shared.audience.admit(viewer)?;
        ticket.withdrawal = request.extensions.remove();
        Ok(Self {
            shared: shared.clone(),
            ticket,
            person: request.extensions.remove(),
            mode,
            ice: request.extensions.remove().unwrap_or_default(),
        })
    }
}

type Upgrade = Result<WebSocketUpgrade, WebSocketUpgradeRejection>;

async fn h264(visit: Visit, upgrade: Upgrade) -> Result<Response> {
    let upgrade = upgrade.map_err(|error| {
        Error::invalid(format!("this route is a WebSocket: {}", error.body_text()))
    })?;
    Ok(socket::accept(upgrade, visit, Format::H264))
}

async fn jpeg(visit: Visit, upgrade: Upgrade) -> Response {
    match upgrade {
        Ok(upgrade) => socket::accept(upgrade, visit, Format::Jpeg),
        Err(_) => multipart::respond(visit.ticket, visit.shared.jpeg.subscribe(visit.mode)),
    }
}

async fn webrtc(
    visit: Visit,
    headers: HeaderMap,
    Json(offer): Json<StreamOffer>,
) -> Result<Response> {
    let (peer, answer) = Peer::answer(offer, &visit.ice).await?;
    let connection = async move {
        tokio::select! {
            _ = visit.ticket.revoked() => {}
            () = peer.serve(&visit.shared.h264, visit.mode) => {}
        }
    };
    if !headers.contains_key(TETHERED) {
        tokio::spawn(connection);
        return Ok(axum::Json(answer).into_response());
    }
    // The body runs the connection, so hanging up ends it.
    let first_line = format!("{}\n", serde_json::json!(answer));
    let body = stream::iter([first_line]).chain(stream::once(connection).map(|()| String::new()));
    Ok(Body::from_stream(body.map(Ok::<_, Infallible>)).into_response())
}
