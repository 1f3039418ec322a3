//! The keeper's routes. Each takes a token that is signed with the profile's key.

use std::sync::Arc;
use std::time::Duration;

use agora_api::extract::{Query, bearer, parse, read_body};
use agora_api::link::{SITES, SITES_WAIT_SECONDS, Sites};
use agora_api::token::{Assertion, WorkspaceKey, invalid_token};
use agora_api::{Code, Error, Result};
use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use bytes::Bytes;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::io::{ReaderStream, SyncIoBridge};

use super::{Keeper, earlier};
use crate::wire::{self, Offer};
use crate::{Fingerprint, limits};

/// This many bodies are held at once, whatever the number of members.
const BODIES: usize = 4;
const MOST_CHANGES: usize = 4096;
const PIPE_BYTES: usize = 64 << 10;

type Bodies = Extension<Arc<Semaphore>>;

pub fn router(keeper: Keeper, key: WorkspaceKey) -> Router {
    Router::new()
        .route(wire::EXCHANGE, post(exchange))
        .route(
            &format!("{}/{{name}}", wire::FILES),
            get(get_file).put(put_file),
        )
        .route(wire::EARLIER_FOLDER, get(earlier_folder))
        .route(SITES, get(sites))
        .layer(Extension(Arc::new(Semaphore::new(BODIES))))
        .layer(from_fn_with_state(key, authenticate))
        .with_state(keeper)
}

async fn authenticate(
    State(key): State<WorkspaceKey>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let token = bearer(request.headers()).ok_or_else(invalid_token)?;
    key.verify::<Assertion>(token, Timestamp::now())?;
    Ok(next.run(request).await)
}

async fn exchange(State(keeper): State<Keeper>, bodies: Bodies, body: Body) -> Result<Body> {
    let mut place = Some(bodies.acquire().await);
    let mut offer: Offer = parse(&read_body(body).await?)?;
    if offer.changes.len() > MOST_CHANGES {
        return Err(Error::new(
            Code::TooLarge,
            format!("an offer has at most {MOST_CHANGES} changes"),
        ));
    }
    // An offer that waits holds nothing, and so needs no place.
    offer.wait &= offer.changes.is_empty();
    place.take_if(|_| offer.wait);

    let (answer, feed) = keeper.exchange(offer).await?;
    let changes = stream::iter(feed.rows).map(|row| line(&row.change));
    Ok(Body::from_stream(
        stream::iter([line(&answer)]).chain(changes),
    ))
}

fn line(value: &impl Serialize) -> serde_json::Result<String> {
    Ok(serde_json::to_string(value)? + "\n")
}

async fn put_file(
    State(keeper): State<Keeper>,
    Path(name): Path<Fingerprint>,
    bodies: Bodies,
    body: Body,
) -> Result<()> {
    let _place = bodies.acquire().await;
    let reading = axum::body::to_bytes(body, limits::DATABASE_BYTES as usize);
    let Ok(Ok(contents)) = timeout(agora_api::limits::BODY_TIME, reading).await else {
        return Err(Error::invalid(
            "the file is over 16 MiB, or did not arrive in time",
        ));
    };
    if keeper
        .in_vault(move |vault| vault.files.put(&contents))
        .await?
        != name
    {
        return Err(Error::invalid("the file does not match its fingerprint"));
    }
    Ok(())
}

async fn get_file(State(keeper): State<Keeper>, Path(name): Path<Fingerprint>) -> Result<Body> {
    let path = keeper
        .in_vault(move |vault| Ok(vault.files.path(&name)))
        .await?;
    let file = tokio::fs::File::open(path).await;
    let file = file.map_err(|error| Error::io("could not read a database's file", &error))?;
    Ok(Body::from_stream(ReaderStream::with_capacity(
        file, PIPE_BYTES,
    )))
}

async fn earlier_folder(State(keeper): State<Keeper>) -> Body {
    let (reader, writer) = tokio::io::duplex(PIPE_BYTES);
    let writer = SyncIoBridge::new(writer);
    let packing =
        tokio::task::spawn_blocking(move || earlier::pack(&keeper.0.earlier_path, writer));
    // A failure breaks the reply off, so that no member takes a part for the whole.
    let end = stream::once(async { packing.await?.map(|()| Bytes::new()) });
    Body::from_stream(ReaderStream::with_capacity(reader, PIPE_BYTES).chain(end))
}

#[derive(Deserialize)]
struct SitesQuery {
    after: Option<u64>,
}

async fn sites(State(keeper): State<Keeper>, Query(query): Query<SitesQuery>) -> Json<Sites> {
    let mut sites = keeper.0.sites.subscribe();
    let changed = sites.wait_for(|sites| Some(sites.version) != query.after);
    drop(timeout(Duration::from_secs(SITES_WAIT_SECONDS), changed).await);
    Json(sites.borrow().clone())
}
