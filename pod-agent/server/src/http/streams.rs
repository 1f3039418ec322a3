//! Hands stream requests to the running machine's live view.

use agora_api::{Code, Error, Result, WorkspaceStatus};
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Extension, Router};
use tower::ServiceExt;

use super::auth::Wakes;
use crate::workspace::Workspace;

pub fn routes() -> Router<Workspace> {
    let transports = Router::new().route("/ws", get(watch)).route("/jpeg", get(watch)).route("/webrtc", post(watch));
    // Nesting leaves the request with the path that the live view's own router expects.
    Router::new().nest("/v1/workspaces/{id}/stream", transports)
}

async fn watch(
    State(workspace): State<Workspace>,
    Extension(Wakes(wakes)): Extension<Wakes>,
    request: Request,
) -> Result<Response> {
    use WorkspaceStatus::{Created, Frozen, Suspended};
    if let (false, status @ (Created | Frozen | Suspended)) = (wakes, workspace.status()) {
        return Err(Error::new(
            Code::Suspended,
            format!("the workspace is {status}, and this request may not wake it"),
        ));
    }
    let machine = workspace.machine().await?;
    let Ok(response) = machine.stream_routes.clone().oneshot(request).await;
    Ok(response)
}
