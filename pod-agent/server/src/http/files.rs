//! The file routes, which stream files through the runner.

use std::io;

use agora_api::extract::{Path, Query};
use agora_api::{Error, FileEntry, FilePage, FilesQuery, Result, UploadQuery, limits};
use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http::header;

use crate::files::Files;
use crate::tools::Session;

const LARGEST_UPLOAD: usize = 4 << 30;

type FilePath = Path<(String, String)>;

pub async fn list_home(
    Session { workspace, actor }: Session,
    Query(query): Query<FilesQuery>,
) -> Result<Json<FilePage>> {
    if query.describe {
        return Err(Error::invalid(
            "describe needs the path of a file or folder",
        ));
    }
    Files::of(&workspace, &actor)?
        .list("", query)
        .await
        .map(Json)
}

pub async fn download(
    Session { workspace, actor }: Session,
    Path((_, path)): FilePath,
    Query(query): Query<FilesQuery>,
) -> Result<Response> {
    let files = Files::of(&workspace, &actor)?;
    let path = files.in_home(&path);
    if query.describe {
        return Ok(Json(files.describe(&path).await?).into_response());
    }
    if files.describe_readable(&path).await?.folder {
        return Ok(files.list(&path, query).await.map(Json).into_response());
    }
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream"),
        (header::CONTENT_DISPOSITION, "attachment"),
    ];
    Ok((headers, Body::from_stream(files.open(&path).await?)).into_response())
}

pub async fn upload(
    Session { workspace, actor }: Session,
    Path((_, path)): FilePath,
    Query(query): Query<UploadQuery>,
    body: Body,
) -> Result<Json<FileEntry>> {
    let files = Files::of(&workspace, &actor)?;
    let path = files.in_home(&path);
    let mut received = 0;
    let chunks = steady(body).map(move |chunk| {
        received += chunk.as_ref().map_or(0, Bytes::len);
        if received > LARGEST_UPLOAD {
            Err(io::Error::new(
                io::ErrorKind::FileTooLarge,
                "uploads stop at 4 GiB",
            ))
        } else {
            chunk
        }
    });
    if query.only_new {
        files.write_new(&path, chunks).await.map(Json)
    } else {
        files.write(&path, chunks).await.map(Json)
    }
}

/// A body of any length, which fails if the sender goes quiet.
pub fn steady(body: Body) -> impl Stream<Item = io::Result<Bytes>> + Send {
    stream::try_unfold(body.into_data_stream(), async |mut chunks| {
        let chunk = tokio::time::timeout(limits::BODY_TIME, chunks.try_next())
            .await?
            .map_err(io::Error::other)?;
        Ok(chunk.map(|chunk| (chunk, chunks)))
    })
}
