//! Listing and revoking the share links that `open` makes.

use agora_api::{Code, ShareLink, WorkspaceId};
use anyhow::{Result, anyhow};
use reqwest::Method;

use crate::client::Client;
use crate::output::Output;

pub async fn list(client: &Client, output: Output, workspace: &WorkspaceId) -> Result<()> {
    let request = client
        .request(Method::GET, ["viewer-tokens"])
        .query(&[("workspace", client.workspace_id(workspace))]);
    output.list::<ShareLink>(&client.json(request).await?)
}

pub async fn revoke(client: &Client, output: Output, id: &str) -> Result<()> {
    // Someone may give the link's address instead. That holds its token, which must not reach a log as part of a path.
    let (workspace, own) = ShareLink::split_id(id)
        .map_err(|_| anyhow!("that is not the id of a link; `agora links WORKSPACE` lists them"))?;
    let workspace = client.workspace_id(&workspace);
    let id = &ShareLink::join_id(&workspace, own);
    let is_missing = |error: &agora_api::Error| error.code == Code::NotFound;
    match client
        .json::<ShareLink>(client.request(Method::DELETE, ["viewer-tokens", id]))
        .await
    {
        Ok(link) => output.line(&link, format_args!("revoked {}", link.id)),
        Err(error) if error.downcast_ref().is_some_and(is_missing) => Err(anyhow!(
            "there is no live link {id}; `agora links {workspace}` lists them"
        )),
        Err(error) => Err(error),
    }
}
