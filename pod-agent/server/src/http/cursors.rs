//! Routes about cursors.

use agora_api::extract::{Json as Body, Path};
use agora_api::link::Permit;
use agora_api::{
    Cancellation, CreatedCursor, Cursor, CursorId, List, Message, NewCursor, NewMessage, Result,
    Transfer, Wait, limits,
};
use axum::Json;
use http::{HeaderMap, StatusCode};

use crate::tools::Session;

type Id = Path<CursorId>;
type One = Result<Json<Cursor>>;

pub async fn list(Session { workspace, actor }: Session) -> Json<List<Cursor>> {
    Json(List {
        items: workspace.cursors(&actor),
    })
}

pub async fn create(
    Session { workspace, actor }: Session,
    Body(request): Body<NewCursor>,
) -> Result<(StatusCode, Json<CreatedCursor>)> {
    Ok((
        StatusCode::CREATED,
        Json(workspace.create_cursor(&actor, request).await?),
    ))
}

pub async fn read(Session { workspace, actor }: Session, Path(id): Id) -> One {
    workspace.cursor(&actor, &id).map(Json)
}

pub async fn delete(Session { workspace, actor }: Session, Path(id): Id) -> One {
    workspace.delete_cursor(&actor, &id).await.map(Json)
}

pub async fn cancel(
    Session { workspace, actor }: Session,
    Path(id): Id,
    Body(request): Body<Cancellation>,
) -> One {
    workspace
        .cancel(&actor, &id, request.reason)
        .await
        .map(Json)
}

pub async fn pause(Session { workspace, actor }: Session, Path(id): Id) -> One {
    workspace.pause(&actor, &id).await.map(Json)
}

pub async fn resume(Session { workspace, actor }: Session, Path(id): Id) -> One {
    workspace.resume(&actor, &id).await.map(Json)
}

pub async fn message(
    Session { workspace, actor }: Session,
    Path(id): Id,
    Body(request): Body<NewMessage>,
) -> Result<Json<Message>> {
    workspace.message(&actor, &id, request.text).await.map(Json)
}

pub async fn transfer(
    Session { workspace, actor }: Session,
    Path(id): Id,
    headers: HeaderMap,
    Body(request): Body<Transfer>,
) -> One {
    let permit = headers
        .get(Permit::HEADER)
        .and_then(|permit| permit.to_str().ok());
    workspace
        .transfer(&actor, &id, request, permit.map(str::to_owned))
        .await
        .map(Json)
}

pub async fn wait(
    Session { workspace, actor }: Session,
    Path(id): Id,
    Body(request): Body<Wait>,
) -> One {
    let wait = limits::wait(request.wait_ms, limits::DEFAULT_WAIT);
    Ok(Json(
        workspace
            .wait_until_ended(&actor, &[id], false, wait)
            .await?
            .remove(0),
    ))
}
