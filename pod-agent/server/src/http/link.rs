//! The pod's side of the link to the controller.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use agora_api::extract::{Json as Body, Query};
use agora_api::link::{
    ADOPT, Adoption, Contents, DECLARED, DISMISS, DRAIN, Declared, Drain, EXPORT, IMPORT, Report,
    STATUS,
};
use agora_api::{Result, limits};
use axum::body::Body as Stream;
use axum::extract::State;
use axum::routing::{get, post, put};
use axum::{Json, Router};
use futures::StreamExt;
use serde::Deserialize;
use tokio_util::io::StreamReader;

use super::files::steady;
use crate::workspace::Workspace;

/// Longer than any call may wait.
const DRAIN_PATIENCE: Duration = limits::WAIT.saturating_add(Duration::from_secs(2));

type Here = State<Workspace>;

pub fn routes() -> Router<Workspace> {
    Router::new()
        .route(
            DECLARED,
            put(async |State(here): Here, Body(declared): Body<Declared>| {
                here.declare(declared).await
            }),
        )
        .route(STATUS, get(status))
        .route(DRAIN, post(drain))
        .route(EXPORT, get(export))
        .route(IMPORT, put(import))
        .route(
            ADOPT,
            post(async |State(here): Here, Body(adoption): Body<Adoption>| {
                here.adopt(adoption).await
            }),
        )
        .route(
            DISMISS,
            post(async |State(here): Here, Body(cursors)| here.dismiss(cursors).await),
        )
}

async fn status(State(here): Here) -> Stream {
    let line =
        |report: &Report| serde_json::to_string(report).expect("reports are plain data") + "\n";
    Stream::from_stream(
        here.follow_reports()
            .map(move |reports| Ok::<_, Infallible>(reports.iter().map(line).collect::<String>())),
    )
}

async fn drain(State(here): Here, Body(drain): Body<Drain>) -> Result<Json<Vec<Report>>> {
    if drain.only_if_wanted {
        here.check_wants_suspend()?;
    }
    // A full disk must not keep the pod for ever: the last saved state stands.
    if let Err(error) = here.drain(DRAIN_PATIENCE).await {
        tracing::error!(%error, "could not save everything before suspending");
    }
    Ok(Json(here.all_reports()))
}

#[derive(Deserialize)]
struct ExportQuery {
    contents: Contents,
}

async fn export(State(here): Here, Query(query): Query<ExportQuery>) -> Stream {
    Stream::from_stream(here.export(query.contents))
}

async fn import(State(here): Here, body: Stream) -> Result<()> {
    here.import(StreamReader::new(pin!(steady(body)))).await
}
