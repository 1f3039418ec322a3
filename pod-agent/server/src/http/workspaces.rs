//! Routes that read or act on the workspace as a whole.

use agora_api::extract::{Json as Body, Path};
use agora_api::{
    Board, Checkpoint, Code, CreatedWorkspace, Error, Fork, List, Lock, NewCheckpoint,
    NewWorkspace, Restore, Result, ReturnControl, SetLayout, Size, TakeControl,
};
use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use http::StatusCode;

use crate::tools::Session;
use crate::workspace::Workspace;

type Described = Result<Json<agora_api::Workspace>>;
type Created<T> = Result<(StatusCode, Json<T>)>;

pub fn routes() -> Router<Workspace> {
    let one = Router::new()
        .route(
            "/",
            get(async |State(workspace): State<Workspace>| Json(workspace.describe()))
                .delete(delete),
        )
        .route("/start", post(start))
        .route("/resume", post(start))
        .route("/thaw", post(start))
        .route("/suspend", post(suspend))
        .route("/freeze", post(freeze))
        .route("/checkpoint", post(checkpoint))
        .route("/restore", post(restore))
        .route("/fork", post(fork))
        .route("/resize", post(resize))
        .route("/layout", post(layout))
        .route("/control-take", post(take_control))
        .route("/control-return", post(return_control))
        .route(
            "/checkpoints",
            get(async |State(workspace): State<Workspace>| list(workspace.checkpoints())),
        )
        .route(
            "/checkpoints/{checkpoint}",
            axum::routing::delete(delete_checkpoint),
        )
        .route(
            "/locks",
            get(async |State(workspace): State<Workspace>| list(workspace.locks())),
        )
        .route(
            "/tabs",
            get(async |State(workspace): State<Workspace>| list(workspace.tabs())),
        )
        .route("/board", get(board));
    let all = get(async |State(workspace): State<Workspace>| list(vec![workspace.describe()]))
        .post(create);
    Router::new()
        .route("/v1/workspaces", all)
        .nest("/v1/workspaces/{id}", one)
}

fn list<T>(items: Vec<T>) -> Json<List<T>> {
    Json(List { items })
}

async fn create(
    Session { workspace, actor }: Session,
    Body(request): Body<NewWorkspace>,
) -> Created<CreatedWorkspace> {
    Ok((
        StatusCode::CREATED,
        Json(workspace.create_workspace(&actor, request).await?),
    ))
}

async fn fork(
    Session { workspace, actor }: Session,
    Body(Fork { name }): Body<Fork>,
) -> Created<CreatedWorkspace> {
    Ok((
        StatusCode::CREATED,
        Json(workspace.fork(&actor, name).await?),
    ))
}

async fn delete() -> Error {
    Error::new(
        Code::Refused,
        "a workspace cannot delete itself; in standalone mode, stop it and remove its state folder",
    )
}

async fn start(State(workspace): State<Workspace>) -> Described {
    workspace
        .machine()
        .await
        .map(|_| Json(workspace.describe()))
}

async fn suspend(Session { workspace, actor }: Session) -> Described {
    workspace
        .suspend(&actor)
        .await
        .map(|()| Json(workspace.describe()))
}

async fn freeze(Session { workspace, actor }: Session) -> Described {
    workspace
        .freeze(&actor)
        .await
        .map(|()| Json(workspace.describe()))
}

async fn checkpoint(
    State(workspace): State<Workspace>,
    Body(request): Body<NewCheckpoint>,
) -> Created<Checkpoint> {
    Ok((
        StatusCode::CREATED,
        Json(workspace.checkpoint(request).await?),
    ))
}

async fn delete_checkpoint(
    State(workspace): State<Workspace>,
    Path((_, name)): Path<(String, String)>,
) -> Result<Json<Checkpoint>> {
    workspace.delete_checkpoint(&name).await.map(Json)
}

async fn restore(
    Session { workspace, actor }: Session,
    Body(request): Body<Restore>,
) -> Result<Json<Checkpoint>> {
    workspace.restore(&actor, request).await.map(Json)
}

async fn resize(Session { workspace, actor }: Session, Body(size): Body<Size>) -> Described {
    workspace
        .resize(&actor, size)
        .await
        .map(|()| Json(workspace.describe()))
}

async fn layout(
    Session { workspace, actor }: Session,
    Body(SetLayout { layout }): Body<SetLayout>,
) -> Described {
    workspace
        .set_layout(&actor, layout)
        .await
        .map(|()| Json(workspace.describe()))
}

async fn take_control(
    Session { workspace, actor }: Session,
    Body(request): Body<TakeControl>,
) -> Result<Json<Lock>> {
    workspace.take_control(&actor, request).await.map(Json)
}

async fn return_control(
    Session { workspace, actor }: Session,
    Body(request): Body<ReturnControl>,
) -> Described {
    workspace
        .return_control(&actor, request)
        .await
        .map(|()| Json(workspace.describe()))
}

async fn board(State(workspace): State<Workspace>) -> Json<Board> {
    let team = &workspace.ledger.read().team;
    Json(Board {
        claims: team.claims().cloned().collect(),
        posts: team.posts().cloned().collect(),
    })
}
