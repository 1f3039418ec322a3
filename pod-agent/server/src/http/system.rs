//! Routes about the server and the caller, and the two ways to call tools.

use agora_api::extract::{Json as Body, Path};
use agora_api::mcp::{self, ToolHost};
use agora_api::token::ViewerClaims;
use agora_api::tools::{Arguments, Tool};
use agora_api::{Actor, Code, Error, Health, Me, NewViewerToken, Result, System, ToolOutput, ViewerToken, openapi};
use agora_stream::Viewer;
use axum::extract::{Request, State};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use http::StatusCode;
use jiff::Timestamp;

use crate::tools::Session;
use crate::workspace::Workspace;

pub fn routes() -> Router<Workspace> {
    Router::new()
        .route("/v1/health", get(Json(Health { ok: true })))
        .route("/v1/me", get(me))
        .route("/v1/system", get(system))
        .route("/v1/openapi.json", get(async || Json(openapi::document())))
        .route("/v1/viewer-tokens", post(viewer_token))
        .route("/v1/workspaces/{id}/tools/{tool}", post(call_tool))
        .route("/mcp", post(async |session: Session, request: Request| mcp::serve(session, request).await))
}

async fn me(Session { workspace, actor }: Session) -> Result<Json<Me>> {
    Ok(Json(match &actor {
        Actor::Cursor(id) => Me::Cursor(workspace.cursor(&actor, id)?.into()),
        Actor::Human(name) => Me::User { name: name.clone(), groups: Vec::new() },
        Actor::Admin => Me::Admin,
    }))
}

async fn system(State(workspace): State<Workspace>) -> Json<System> {
    Json(System {
        version: env!("CARGO_PKG_VERSION").into(),
        standalone: workspace.is_standalone(),
        default_namespace: workspace.setup.id.namespace().map(Into::into),
        public_url: None,
    })
}

/// There is no dashboard here, so the link is to the JPEG stream, which a browser shows as it is.
async fn viewer_token(
    State(workspace): State<Workspace>,
    Extension(caller): Extension<Viewer>,
    Body(request): Body<NewViewerToken>,
) -> Result<(StatusCode, Json<ViewerToken>)> {
    workspace.check_is(&request.workspace)?;
    if request.control && !caller.control {
        return Err(Error::new(Code::Forbidden, "your role may share only watching"));
    }
    let setup = &workspace.setup;
    let claims = ViewerClaims::new(setup.id.clone(), &request, Timestamp::now())?;
    let token = setup.key.sign(&claims);
    let url = format!("{}/v1/workspaces/{}/stream/jpeg?token={token}", setup.local_url, setup.id);
    Ok((StatusCode::CREATED, Json(ViewerToken { token, url, expires_at: claims.expires_at })))
}

async fn call_tool(
    session: Session,
    Path((_, tool)): Path<(String, String)>,
    Body(arguments): Body<Arguments>,
) -> Result<Json<ToolOutput>> {
    session.call(Tool::named(&tool)?, arguments).await.map(Json)
}
