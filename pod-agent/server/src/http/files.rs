//! Files under home, streamed through the runner.

use std::io;

use agora_api::extract::Path;
use agora_api::{Error, FileEntry, List, Result, limits};
use agora_runner::{BROWSER_FOLDERS, Entry, Root};
use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http::header;
use jiff::Timestamp;

use crate::tools::Session;
use crate::workspace::Workspace;

const LARGEST_UPLOAD: usize = 4 << 30;

type FilePath = Path<(String, String)>;

/// A cursor that reaches only the browser's folders sees only those.
pub async fn list_home(Session { workspace, actor }: Session) -> Result<Json<List<FileEntry>>> {
    let root = workspace.cursors.files_of(&actor)?;
    if root != Root::BrowserFiles {
        return list(&workspace, root, "").await;
    }
    let mut items = Vec::new();
    for folder in BROWSER_FOLDERS {
        if let Ok(entry) = workspace.setup.runner.describe(root, folder).await {
            items.push(describe(folder.into(), &entry));
        }
    }
    Ok(Json(List { items }))
}

async fn list(workspace: &Workspace, root: Root, folder: &str) -> Result<Json<List<FileEntry>>> {
    let entries = workspace
        .setup
        .runner
        .list(root, folder)
        .await
        .map_err(failed("list", root, folder))?;
    let inside = |entry: Entry| {
        describe(
            std::path::Path::new(folder)
                .join(&entry.name)
                .to_string_lossy()
                .into(),
            &entry,
        )
    };
    Ok(Json(entries.into_iter().map(inside).collect()))
}

pub async fn download(
    Session { workspace, actor }: Session,
    Path((_, path)): FilePath,
) -> Result<Response> {
    let path = in_home(path);
    let root = workspace.cursors.files_of(&actor)?;
    let runner = &workspace.setup.runner;
    if runner
        .describe(root, &path)
        .await
        .map_err(failed("read", root, &path))?
        .folder
    {
        return Ok(list(&workspace, root, &path).await.into_response());
    }
    let mut chunks = runner
        .download(root, &path)
        .await
        .map_err(failed("read", root, &path))?;
    // A file that cannot be opened fails here, while there is still a status to give.
    let first = chunks
        .try_next()
        .await
        .map_err(failed("read", root, &path))?;
    let body = first.map_or_else(Body::empty, |first| {
        Body::from_stream(stream::iter([Ok(first)]).chain(chunks))
    });
    Ok((
        [
            (header::CONTENT_TYPE, "application/octet-stream"),
            (header::CONTENT_DISPOSITION, "attachment"),
        ],
        body,
    )
        .into_response())
}

pub async fn upload(
    Session { workspace, actor }: Session,
    Path((_, path)): FilePath,
    body: Body,
) -> Result<Json<FileEntry>> {
    let path = in_home(path);
    let root = workspace.cursors.files_of(&actor)?;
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
    let entry = workspace
        .setup
        .runner
        .upload(root, &path, chunks)
        .await
        .map_err(failed("write", root, &path))?;
    Ok(Json(describe(path, &entry)))
}

/// Tools write home as `~`, so callers do too.
fn in_home(path: String) -> String {
    path.strip_prefix("~/").map(String::from).unwrap_or(path)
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

fn describe(id: String, entry: &Entry) -> FileEntry {
    FileEntry {
        id,
        folder: entry.folder,
        bytes: entry.bytes,
        modified_at: Timestamp::try_from(entry.modified).unwrap_or_default(),
    }
}

fn failed(verb: &str, root: Root, path: &str) -> impl Fn(io::Error) -> Error {
    move |error| {
        Error::io(
            format!("could not {verb} ~/{path:.300}"),
            &root.explain(error),
        )
    }
}
