//! Routes that read or act on the workspace as a whole.

use agora_api::extract::{Json as Body, Path};
use agora_api::{
    Checkpoint, Code, CreatedWorkspace, Error, Fork, List, Lock, NewCheckpoint, NewWorkspace,
    Restore, Result, ReturnControl, SetLayout, Size, Tab, TakeControl, Takeover,
};
use axum::Json;
use axum::extract::State;
use http::StatusCode;

use crate::tools::Session;
use crate::workspace::Workspace;

type Described = Result<Json<agora_api::Workspace>>;
type Created<T> = Result<(StatusCode, Json<T>)>;

pub async fn all(State(workspace): State<Workspace>) -> Json<List<agora_api::Workspace>> {
    list(vec![workspace.status.describe()])
}

pub async fn read(State(workspace): State<Workspace>) -> Json<agora_api::Workspace> {
    Json(workspace.status.describe())
}

pub async fn checkpoints(State(workspace): State<Workspace>) -> Json<List<Checkpoint>> {
    list(workspace.checkpoints.list())
}

pub async fn locks(State(workspace): State<Workspace>) -> Json<List<Lock>> {
    list(workspace.control.locks())
}

pub async fn tabs(State(workspace): State<Workspace>) -> Json<List<Tab>> {
    list(workspace.tabs.list())
}

pub async fn credentials(State(workspace): State<Workspace>) -> Json<List<agora_api::Credential>> {
    list(workspace.keyring.list())
}

fn list<T>(items: Vec<T>) -> Json<List<T>> {
    Json(List { items })
}

pub async fn create(
    Session { workspace, actor }: Session,
    Body(request): Body<NewWorkspace>,
) -> Created<CreatedWorkspace> {
    Ok((
        StatusCode::CREATED,
        Json(workspace.cluster.create_workspace(&actor, request).await?),
    ))
}

pub async fn fork(
    Session { workspace, actor }: Session,
    Body(Fork { name }): Body<Fork>,
) -> Created<CreatedWorkspace> {
    Ok((
        StatusCode::CREATED,
        Json(workspace.cluster.fork(&actor, name).await?),
    ))
}

pub async fn delete() -> Error {
    Error::new(
        Code::Refused,
        "a workspace cannot delete itself; in standalone mode, stop it and remove its state folder",
    )
}

pub async fn start(State(workspace): State<Workspace>) -> Described {
    workspace.lifecycle.programs().await?;
    Ok(Json(workspace.status.describe()))
}

pub async fn suspend(Session { workspace, actor }: Session) -> Described {
    workspace.control.check_not_in_the_way(&actor)?;
    workspace.lifecycle.suspend().await?;
    Ok(Json(workspace.status.describe()))
}

pub async fn freeze(Session { workspace, actor }: Session) -> Described {
    workspace.control.check_not_in_the_way(&actor)?;
    workspace.lifecycle.freeze().await?;
    Ok(Json(workspace.status.describe()))
}

pub async fn checkpoint(
    State(workspace): State<Workspace>,
    Body(request): Body<NewCheckpoint>,
) -> Created<Checkpoint> {
    Ok((
        StatusCode::CREATED,
        Json(workspace.checkpoints.create(request).await?),
    ))
}

pub async fn delete_checkpoint(
    State(workspace): State<Workspace>,
    Path((_, name)): Path<(String, String)>,
) -> Result<Json<Checkpoint>> {
    workspace.checkpoints.delete(name).await.map(Json)
}

pub async fn restore(
    Session { workspace, actor }: Session,
    Body(request): Body<Restore>,
) -> Result<Json<Checkpoint>> {
    workspace
        .checkpoints
        .restore(&actor, request)
        .await
        .map(Json)
}

pub async fn resize(Session { workspace, actor }: Session, Body(size): Body<Size>) -> Described {
    workspace.screen.resize(&actor, size).await?;
    Ok(Json(workspace.status.describe()))
}

pub async fn layout(
    Session { workspace, actor }: Session,
    Body(SetLayout { layout }): Body<SetLayout>,
) -> Described {
    workspace.screen.set_layout(&actor, layout).await?;
    Ok(Json(workspace.status.describe()))
}

pub async fn take_control(
    Session { workspace, actor }: Session,
    Body(request): Body<TakeControl>,
) -> Result<Json<Takeover>> {
    workspace.takeovers.take(&actor, request).await.map(Json)
}

pub async fn return_control(
    Session { workspace, actor }: Session,
    Body(request): Body<ReturnControl>,
) -> Described {
    workspace.takeovers.give_back(&actor, request).await?;
    Ok(Json(workspace.status.describe()))
}
