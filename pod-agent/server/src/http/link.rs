//! The pod's side of the link to the controller.

use std::convert::Infallible;
use std::pin::pin;

use agora_api::extract::{Json as Body, Query};
use agora_api::link::{
    ADOPT, Adoption, DECLARED, DISMISS, DRAIN, Declared, Drain, EXPORT, Export, IMPORT, ROOM,
    Report, STATUS,
};
use agora_api::{Code, CursorId, Result};
use agora_coordination::lifecycle::Caller;
use axum::body::Body as Stream;
use axum::extract::State;
use axum::routing::{get, post, put};
use axum::{Json, Router};
use futures::StreamExt;
use tokio_util::io::StreamReader;

use super::files::steady;
use crate::workspace::{NotAdmitted, Workspace};

type Here = State<Workspace>;

pub fn routes() -> Router<Workspace> {
    Router::new()
        .route(DECLARED, put(declare))
        .route(STATUS, get(status))
        .route(DRAIN, post(drain))
        .route(ROOM, get(room))
        .route(EXPORT, get(export))
        .route(IMPORT, put(import))
        .route(ADOPT, post(adopt))
        .route(DISMISS, post(dismiss))
}

async fn declare(here: Here, Body(declared): Body<Declared>) -> Result<()> {
    here.declaration.declare(declared).await
}

async fn status(here: Here) -> Stream {
    let line =
        |report: &Report| serde_json::to_string(report).expect("reports are plain data") + "\n";
    let batches = here.status.follow_reports();
    Stream::from_stream(
        batches.map(move |batch| Ok::<_, Infallible>(batch.iter().map(line).collect::<String>())),
    )
}

async fn drain(here: Here, Body(drain): Body<Drain>) -> Result<Json<Vec<Report>>> {
    let drained = if drain.only_if_wanted {
        here.lifecycle.drain_if_wanted().await
    } else {
        here.lifecycle.drain().await
    };
    match drained {
        Ok(()) => {}
        Err(in_use) if in_use.code == Code::Conflict => return Err(in_use),
        // A full disk must not keep the pod for ever: the last saved state stands.
        Err(error) => tracing::error!(%error, "could not save everything before suspending"),
    }
    Ok(Json(here.status.all_reports()))
}

async fn room(here: Here) -> Result<Json<u64>> {
    here.copies.room().await.map(Json)
}

async fn export(here: Here, Query(export): Query<Export>) -> Result<Stream> {
    let chunks = here.copies.export(export).await?;
    Ok(Stream::from_stream(chunks.map(Ok::<_, Infallible>)))
}

async fn import(here: Here, body: Stream) -> Result<()> {
    let export = pin!(steady(body));
    here.copies.import(StreamReader::new(export)).await
}

/// An adoption is admitted like any call, so that a pod which is draining takes no cursor in.
async fn adopt(here: Here, Body(adoption): Body<Adoption>) -> Result<(), NotAdmitted> {
    let _admitted = here.lifecycle.admit(Caller::Person).await?;
    let _in_use = here.lifecycle.begin_use().await?;
    Ok(here.cluster.adopt(adoption).await?)
}

async fn dismiss(here: Here, Body(cursors): Body<Vec<CursorId>>) -> Result<()> {
    here.cluster.dismiss(cursors).await
}
