//! Routes about cursors.

use agora_api::extract::{Json as Body, Path};
use agora_api::link::Permit;
use agora_api::tools::timing::Allowance;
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
        items: workspace.cursors.list(&actor),
    })
}

pub async fn create(
    Session { workspace, actor }: Session,
    Body(request): Body<NewCursor>,
) -> Result<(StatusCode, Json<CreatedCursor>)> {
    super::pools::check_claim(&workspace, &actor, &request)?;
    Ok((
        StatusCode::CREATED,
        Json(workspace.launches.create_cursor(&actor, request).await?),
    ))
}

pub async fn read(Session { workspace, actor }: Session, Path(id): Id) -> One {
    workspace.cursors.get(&actor, &id).map(Json)
}

pub async fn delete(Session { workspace, actor }: Session, Path(id): Id) -> One {
    workspace.cursors.delete(&actor, &id).await.map(Json)
}

pub async fn cancel(
    Session { workspace, actor }: Session,
    Path(id): Id,
    Body(request): Body<Cancellation>,
) -> One {
    workspace
        .cursors
        .cancel(&actor, &id, request.reason)
        .await
        .map(Json)
}

pub async fn pause(Session { workspace, actor }: Session, Path(id): Id) -> One {
    workspace.cursors.pause(&actor, &id).await.map(Json)
}

pub async fn resume(Session { workspace, actor }: Session, Path(id): Id) -> One {
    workspace.cursors.resume(&actor, &id).await.map(Json)
}

pub async fn message(
    Session { workspace, actor }: Session,
    Path(id): Id,
    Body(request): Body<NewMessage>,
) -> Result<Json<Message>> {
    workspace
        .cursors
        .message(&actor, &id, request.text)
        .await
        .map(Json)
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
        .cluster
        .transfer(&actor, &id, request, permit.map(str::to_owned))
        .await
        .map(Json)
}

pub async fn wait(
    Session { workspace, actor }: Session,
    Path(id): Id,
    headers: HeaderMap,
    Body(request): Body<Wait>,
) -> One {
    let time_left = Allowance::of(&headers).longest_wait();
    let wait = limits::wait(request.wait_ms, limits::DEFAULT_WAIT).min(time_left);
    Ok(Json(
        workspace
            .cursors
            .wait_until_ended(&actor, &[id], false, wait)
            .await?
            .remove(0),
    ))
}
