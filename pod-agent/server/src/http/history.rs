//! The routes of the action log and the recordings.

use std::time::Duration;

use agora_api::extract::{Path, Query};
use agora_api::tools::timing::Allowance;
use agora_api::{ActionPage, ActionsQuery, Recordings, Result, limits};
use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;
use http::HeaderMap;
use http::header::CONTENT_TYPE;

use crate::tools::Session;
use crate::workspace::Workspace;

pub async fn actions(
    Session { workspace, actor }: Session,
    Query(query): Query<ActionsQuery>,
    headers: HeaderMap,
) -> Result<Json<ActionPage>> {
    let time_left = Allowance::of(&headers).longest_wait();
    let wait = limits::wait(query.wait_ms, Duration::ZERO).min(time_left);
    let namespace = workspace.setup.id.namespace();
    let page = workspace.history.actions(&actor, namespace, &query, wait);
    page.await.map(Json)
}

pub async fn recordings(State(workspace): State<Workspace>) -> Result<Json<Recordings>> {
    workspace.history.recordings().await.map(Json)
}

pub async fn recording(
    State(workspace): State<Workspace>,
    Path((_, part)): Path<(String, String)>,
) -> Result<impl IntoResponse> {
    let file = workspace.history.mp4(part).await?;
    Ok(([(CONTENT_TYPE, "video/mp4")], file))
}

pub async fn picture(
    State(workspace): State<Workspace>,
    Path((_, picture)): Path<(String, String)>,
) -> Result<impl IntoResponse> {
    let file = workspace.history.picture(picture).await?;
    Ok(([(CONTENT_TYPE, "image/jpeg")], file))
}
