//! Creating, starting, saving and deleting workspaces. A command returns once its effect holds.

use std::time::Duration;

use agora_api::{
    Checkpoint, Code, Fork, NewCheckpoint, Restore, Workspace, WorkspaceId, WorkspaceStatus,
};
use anyhow::{Result, ensure};
use reqwest::{Method, RequestBuilder};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::args::Lifecycle;
use crate::client::Client;
use crate::output::Output;
use crate::progress::{describe, read, with_progress};

/// Long enough for a node to pull the images.
const PATIENCE: Duration = Duration::from_secs(600);
const INTERVAL: Duration = Duration::from_millis(300);

pub async fn run(client: &Client, output: Output, command: Lifecycle) -> Result<()> {
    use WorkspaceStatus::{Active, Created, Frozen, Idle, Starting, Suspended};
    let show = |workspace: Workspace| output.line(&workspace, describe(&workspace));
    match command {
        Lifecycle::Create {
            name,
            start,
            config,
            reuse_data,
        } => {
            let body = json!({ "name": client.workspace_id(&name), "config": config, "reuse_data": reuse_data });
            let created: Workspace = client
                .json(client.request(Method::POST, ["workspaces"]).json(&body))
                .await?;
            show(if start {
                change(client, &created.id, "start", &[Active, Idle]).await?
            } else {
                created
            })
        }
        Lifecycle::Start { workspace } => {
            show(change(client, &workspace, "start", &[Active, Idle]).await?)
        }
        Lifecycle::Resume { workspace } => {
            show(change(client, &workspace, "resume", &[Active, Idle]).await?)
        }
        Lifecycle::Thaw { workspace } => {
            show(change(client, &workspace, "thaw", &[Active, Idle]).await?)
        }
        Lifecycle::Freeze { workspace } => {
            show(change(client, &workspace, "freeze", &[Frozen]).await?)
        }
        // A call that arrives during the suspend starts it again at once.
        Lifecycle::Suspend { workspace } => show(
            change(
                client,
                &workspace,
                "suspend",
                &[Suspended, Created, Starting],
            )
            .await?,
        ),
        Lifecycle::Fork { workspace, name } => {
            show(act(client, &workspace, "fork", &Fork { name }).await?)
        }
        Lifecycle::Checkpoint {
            workspace,
            label,
            snapshot,
        } => {
            let made: Checkpoint = act(
                client,
                &workspace,
                "checkpoint",
                &NewCheckpoint { label, snapshot },
            )
            .await?;
            output.line(&made, &made.id)
        }
        Lifecycle::Checkpoints { workspace } => {
            let list = client.json(client.workspace(Method::GET, &workspace, &["checkpoints"]));
            output.list::<Checkpoint>(&with_progress(client, &workspace, list).await?)
        }
        Lifecycle::Restore {
            workspace,
            checkpoint,
        } => {
            let restored: Checkpoint =
                act(client, &workspace, "restore", &Restore { checkpoint }).await?;
            output.line(&restored, format_args!("restored {}", restored.id))
        }
        Lifecycle::Delete {
            workspace,
            purge,
            keep,
        } => {
            let request = client
                .workspace(Method::DELETE, &workspace, &[])
                .query(&[("purge", u8::from(purge)), ("keep", u8::from(keep))]);
            let deleted: Workspace = client.json(request).await?;
            match &deleted.problem {
                Some(problem) => output.line(
                    &deleted,
                    format_args!("still deleting {}: {problem}", deleted.id),
                ),
                None => output.line(&deleted, format_args!("deleted {}", deleted.id)),
            }
        }
    }
}

async fn act<T: DeserializeOwned>(
    client: &Client,
    id: &WorkspaceId,
    action: &str,
    body: &impl Serialize,
) -> Result<T> {
    with_progress(client, id, post(client, id, action, body)).await
}

/// Asks for `action`, and waits until the workspace's status is one of `wanted`.
async fn change(
    client: &Client,
    id: &WorkspaceId,
    action: &str,
    wanted: &[WorkspaceStatus],
) -> Result<Workspace> {
    let deadline = Instant::now() + PATIENCE;
    let settle = async {
        let mut workspace: Workspace = post(client, id, action, &json!({})).await?;
        while !wanted.contains(&workspace.status) {
            ensure!(
                Instant::now() < deadline,
                "gave up after {} s: {}",
                PATIENCE.as_secs(),
                describe(&workspace)
            );
            sleep(INTERVAL).await;
            workspace = read(client, id).await?;
        }
        Ok(workspace)
    };
    with_progress(client, id, settle).await
}

async fn post<T: DeserializeOwned>(
    client: &Client,
    id: &WorkspaceId,
    action: &str,
    body: &impl Serialize,
) -> Result<T> {
    let request = || client.workspace(Method::POST, id, &[action]).json(body);
    until_executed(client, request).await
}

/// Repeats a call that was not executed, as when the pod takes longer to start than the gateway holds a call.
pub async fn until_executed<T: DeserializeOwned>(
    client: &Client,
    request: impl Fn() -> RequestBuilder,
) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    let not_executed = |error: &agora_api::Error| error.code == Code::NotExecuted;
    loop {
        match client.json(request()).await {
            Err(error)
                if error.downcast_ref().is_some_and(not_executed) && Instant::now() < deadline =>
            {
                sleep(INTERVAL).await
            }
            outcome => return outcome,
        }
    }
}
