//! The two routes of clients of the Chrome DevTools Protocol.

use agora_api::extract::query_token;
use agora_api::{CdpVersion, Error, Result, cdp_url};
use agora_coordination::lifecycle::Caller;
use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::header::{CONNECTION, HOST, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, UPGRADE};
use http::{HeaderMap, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tungstenite::handshake::derive_accept_key;

use crate::caller::owner;
use crate::cdp::{Connection, Logger};
use crate::tools::Session;
use crate::workspace::{HeldPrograms, NotAdmitted, Workspace};

pub async fn speak(
    Session { workspace, actor }: Session,
    mut request: Request,
) -> Result<Response, NotAdmitted> {
    let key = request.headers().get(SEC_WEBSOCKET_KEY).ok_or_else(|| {
        Error::invalid(
            "this is a WebSocket; connect to it with Playwright, Puppeteer or another CDP client",
        )
    })?;
    let accept = derive_accept_key(key.as_bytes());
    let admitted = workspace.lifecycle.admit(Caller::Agent).await?;
    let programs = with_display(&workspace).await?;
    let (logger, logging) = Logger::start(&workspace.history, &programs.browser, &actor);
    let connection = Connection {
        logger,
        client: programs.browser.connect(&owner(&actor)).await?,
        programs: programs.unheld(),
        workspace,
        actor,
        admitted,
        logging: tokio::spawn(logging),
    };
    let upgrade = hyper::upgrade::on(&mut request);
    tokio::spawn(async move {
        if let Ok(stream) = upgrade.await {
            connection.serve(TokioIo::new(stream)).await;
        }
    });
    let headers = [
        (CONNECTION, "upgrade"),
        (UPGRADE, "websocket"),
        (SEC_WEBSOCKET_ACCEPT, &accept),
    ];
    Ok((StatusCode::SWITCHING_PROTOCOLS, headers).into_response())
}

/// In a cluster, the gateway replaces the address with the one that the caller came by.
pub async fn version(
    Session { workspace, .. }: Session,
    headers: HeaderMap,
    uri: Uri,
) -> Result<Json<CdpVersion>> {
    let version = with_display(&workspace).await?.browser.version().await?;
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    let origin = format!("http://{}", host.unwrap_or("localhost"));
    Ok(Json(CdpVersion {
        web_socket_debugger_url: cdp_url(
            &origin,
            &workspace.setup.id,
            query_token(&uri).as_deref(),
        ),
        ..version
    }))
}

/// Chromium ends with its display, and cannot start again before that is back.
async fn with_display(workspace: &Workspace) -> Result<HeldPrograms> {
    let programs = workspace.lifecycle.programs().await?;
    programs.desktop.wait_for_display().await?;
    Ok(programs)
}
