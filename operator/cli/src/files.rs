//! Listing and copying the files in a workspace's home. Copies stream, whatever their size.

use std::path::{Path, PathBuf};

use agora_api::{FilePage, List, WorkspaceId};
use anyhow::{Context, Result, bail, ensure};
use reqwest::{Body, Method, RequestBuilder, Response};
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;

use crate::client::{Client, is_json};
use crate::output::{self, Output};
use crate::progress::with_progress;

const CHUNK_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, PartialEq)]
pub enum Location {
    Standard,
    Local(PathBuf),
    Remote(WorkspaceId, String),
}

/// As with scp, a colon names a workspace unless a slash comes first.
impl From<&str> for Location {
    fn from(text: &str) -> Self {
        match text.split_once(':') {
            Some((workspace, path)) if !workspace.is_empty() && !workspace.contains('/') => {
                Self::Remote(workspace.into(), path.into())
            }
            _ if text == "-" => Self::Standard,
            _ => Self::Local(text.into()),
        }
    }
}

pub async fn list(client: &Client, output: Output, folder: &str) -> Result<()> {
    let (workspace, path) = folder.split_once(':').unwrap_or((folder, ""));
    let workspace = WorkspaceId::from(workspace);
    let response = get(client, &workspace, path).await?;
    ensure!(is_json(&response), "{path} is a file; `agora cp` copies it");
    let mut page: FilePage = response.json().await?;
    let mut items = page.items;
    while let Some(after) = page.next {
        let next = request(client, Method::GET, &workspace, path)?.query(&[("after", after)]);
        page = client.json(next).await?;
        items.extend(page.items);
    }
    output.list(&List { items })
}

pub async fn copy(client: &Client, from: Location, to: Location) -> Result<()> {
    match (from, to) {
        (Location::Remote(workspace, path), Location::Standard) => {
            output::stream(open(client, &workspace, &path).await?).await
        }
        (Location::Remote(workspace, path), Location::Local(mut target)) => {
            let response = open(client, &workspace, &path).await?;
            if target.is_dir() {
                target.push(file_name(path.as_ref())?);
            }
            save(response, &target)
                .await
                .with_context(|| format!("could not write {}", target.display()))
        }
        (Location::Standard, Location::Remote(workspace, path)) => {
            ensure!(
                !names_a_folder(&path),
                "standard input needs a file's name, as in {workspace}:notes.txt"
            );
            put(
                client,
                &workspace,
                &path,
                Body::wrap_stream(ReaderStream::with_capacity(tokio::io::stdin(), CHUNK_BYTES)),
            )
            .await
        }
        (Location::Local(source), Location::Remote(workspace, mut path)) => {
            ensure!(
                !source.is_dir(),
                "{} is a folder; copy an archive of it",
                source.display()
            );
            let file = tokio::fs::File::open(&source)
                .await
                .with_context(|| format!("could not read {}", source.display()))?;
            if names_a_folder(&path) {
                path = format!("{path}/{}", file_name(&source)?);
            }
            put(
                client,
                &workspace,
                &path,
                Body::wrap_stream(ReaderStream::with_capacity(file, CHUNK_BYTES)),
            )
            .await
        }
        _ => bail!("exactly one side must be in a workspace, as in demo:notes.txt"),
    }
}

fn names_a_folder(path: &str) -> bool {
    matches!(path.rsplit('/').next(), Some("" | "."))
}

fn file_name(path: &Path) -> Result<&str> {
    path.file_name()
        .and_then(|name| name.to_str())
        .with_context(|| format!("{} has no file name in UTF-8", path.display()))
}

/// A URL cannot carry `..`, and dropping it would name another file.
fn request(
    client: &Client,
    method: Method,
    workspace: &WorkspaceId,
    path: &str,
) -> Result<RequestBuilder> {
    let route: Vec<_> = ["files"]
        .into_iter()
        .chain(path.split('/').filter(|part| !matches!(*part, "" | ".")))
        .collect();
    ensure!(
        !route.contains(&".."),
        "{path} must stay inside the home folder, without `..`"
    );
    Ok(client.workspace(method, workspace, &route))
}

async fn get(client: &Client, workspace: &WorkspaceId, path: &str) -> Result<Response> {
    with_progress(
        client,
        workspace,
        client.send(request(client, Method::GET, workspace, path)?),
    )
    .await
}

async fn open(client: &Client, workspace: &WorkspaceId, path: &str) -> Result<Response> {
    let response = get(client, workspace, path).await?;
    ensure!(
        !is_json(&response),
        "{workspace}:{path} is a folder; `agora ls` lists it"
    );
    Ok(response)
}

async fn put(client: &Client, workspace: &WorkspaceId, path: &str, body: Body) -> Result<()> {
    let request = request(client, Method::PUT, workspace, path)?.body(body);
    with_progress(client, workspace, client.send(request))
        .await
        .map(drop)
}

/// Replaces `target` only with a whole file.
async fn save(mut response: Response, target: &Path) -> Result<()> {
    ensure!(
        !target.exists() || target.is_file(),
        "it is not a regular file; use `-` for standard output"
    );
    let folder = target.parent().context("it has no folder")?;
    let (file, partial) = tempfile::Builder::new()
        .make_in(folder, |path| std::fs::File::create_new(path))?
        .into_parts();
    let mut file = tokio::fs::File::from_std(file);
    while let Some(chunk) = response
        .chunk()
        .await
        .context("the download was cut short")?
    {
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    Ok(partial.persist(target)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colon_names_a_workspace_unless_a_slash_comes_first() {
        assert_eq!(
            Location::from("team.demo:a/b:c"),
            Location::Remote("team.demo".into(), "a/b:c".into())
        );
        assert_eq!(Location::from("./a:b"), Location::Local("./a:b".into()));
        assert_eq!(Location::from(":b"), Location::Local(":b".into()));
        assert_eq!(Location::from("-"), Location::Standard);
    }
}
