//! Routes about the server and the caller, and the two ways to call tools.

use agora_api::extract::{Json as Body, Path, read_body};
use agora_api::mcp::{self, CallId};
use agora_api::tools::timing::Allowance;
use agora_api::tools::{Arguments, Tool};
use agora_api::{Actor, Error, Health, Me, Result, System, ToolOutput, openapi};
use axum::Json;
use axum::extract::{Request, State};
use axum::response::Response;
use http::HeaderMap;

use crate::tools::Session;
use crate::workspace::Workspace;

pub async fn health() -> Json<Health> {
    Json(Health { ok: true })
}

pub async fn openapi() -> Json<serde_json::Value> {
    Json(openapi::document())
}

pub async fn me(Session { workspace, actor }: Session) -> Result<Json<Me>> {
    Ok(Json(match &actor {
        Actor::Cursor(id) => Me::Cursor(workspace.cursors.get(&actor, id)?.into()),
        Actor::Human(name) => Me::User {
            name: name.clone(),
            groups: Vec::new(),
        },
        Actor::Admin => Me::Admin,
    }))
}

pub async fn system(State(workspace): State<Workspace>) -> Json<System> {
    Json(System {
        version: env!("CARGO_PKG_VERSION").into(),
        standalone: workspace.setup.is_standalone(),
        default_namespace: workspace.setup.id.namespace().map(Into::into),
        public_url: None,
    })
}

pub async fn speak_mcp(session: Session, request: Request) -> Result<Response> {
    let (request, body) = request.into_parts();
    Ok(mcp::serve(session, request, read_body(body).await?).await)
}

pub async fn call_tool(
    session: Session,
    Path((_, tool)): Path<(String, String)>,
    headers: HeaderMap,
    body: Result<Body<Arguments>>,
) -> Result<Json<ToolOutput>> {
    let Body(arguments) = match body {
        Ok(body) => body,
        Err(error) => {
            // The error may quote the body, which cannot be searched for what it would have typed.
            let logged = Error::new(error.code, "its arguments are not a JSON object");
            session.refuse(&tool, &Arguments::new(), logged).await;
            return Err(error);
        }
    };
    let tool = match Tool::named(&tool) {
        Ok(tool) => tool,
        Err(error) => return Err(session.refuse(&tool, &arguments, error).await),
    };
    session
        .call_tool(
            tool,
            arguments,
            CallId::in_headers(&headers),
            Allowance::of(&headers),
        )
        .await
        .map(Json)
}
