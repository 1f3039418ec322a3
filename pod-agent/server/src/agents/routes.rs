//! Routes about logs, the ACP session, modules and the unattended loop.

use std::convert::Infallible;

use agora_api::agents::{
    self, AgentEventsQuery, LoginCode, Module, Prompt, SetEnabled, StartSession,
};
use agora_api::extract::{Json as Body, Path, Query};
use agora_api::routes::LogsQuery;
use agora_api::{Code, CursorId, Error, List, Result};
use agora_stream::Viewer;
use axum::extract::{Request, State};
use axum::response::IntoResponse;
use axum::routing::{get, post, put};
use axum::{Extension, Json, Router};
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;

use crate::tools::Session;
use crate::workspace::Workspace;

type Here = State<Workspace>;

pub fn routes() -> Router<Workspace> {
    Router::new()
        .route("/v1/cursors/{id}/logs", get(logs))
        .route(
            "/v1/modules",
            get(async |here: Here| {
                Json(List {
                    items: here.agents.modules(),
                })
            }),
        )
        .route("/v1/modules/{id}", put(switch_module))
        .route(
            "/v1/autonomy",
            get(async |here: Here| Json(here.agents.autonomy.installation().await))
                .put(switch_autonomy),
        )
        .nest(
            "/v1/workspaces/{id}/agent",
            session().merge(settings()).merge(autonomy()),
        )
}

/// Gives a request under `/api/` its `/v1/` path.
pub fn unalias(mut request: Request) -> Request {
    let path = request
        .uri()
        .path_and_query()
        .and_then(|path| agents::unaliased(path.as_str()));
    if let Some(uri) = path.and_then(|path| path.parse().ok()) {
        *request.uri_mut() = uri;
    }
    request
}

fn session() -> Router<Workspace> {
    let overview = async |here: Here| Json(here.agents.sessions.overview().await);
    let start = async |here: Here, Body(StartSession { agent })| {
        here.agents.sessions.start(agent).await.map(Json)
    };
    let resume = async |here: Here, Path((_, id)): Path<(String, String)>| {
        here.agents.sessions.resume(&id).await.map(Json)
    };
    let prompt = async |here: Here, Body(Prompt { text })| {
        here.agents.sessions.prompt(text).await.map(accepted)
    };
    let code = async |here: Here, Body(LoginCode { code })| {
        here.agents.sessions.give_code(code).await.map(accepted)
    };
    Router::new()
        .route(
            "/",
            get(overview)
                .post(start)
                .delete(async |here: Here| here.agents.sessions.stop().await.map(Json)),
        )
        .route("/sessions/{sid}/resume", post(resume))
        .route("/messages", post(prompt))
        .route(
            "/cancel",
            post(async |here: Here| here.agents.sessions.cancel().await.map(Json)),
        )
        .route(
            "/permissions",
            post(async |here: Here, Body(answer)| {
                here.agents.sessions.answer(answer).await.map(Json)
            }),
        )
        .route(
            "/authenticate",
            post(async |here: Here| here.agents.sessions.authenticate().await.map(accepted)),
        )
        .route(
            "/login",
            get(async |here: Here| Json(here.agents.sessions.sign_in())),
        )
        .route("/login/code", post(code))
        .route("/events", get(events))
}

fn settings() -> Router<Workspace> {
    let binding = get(async |here: Here| Json(here.agents.autonomy.binding()))
        .put(async |here: Here, Body(binding)| here.agents.autonomy.bind(binding).await.map(Json));
    let policy = get(async |here: Here| Json(here.agents.autonomy.policy())).put(
        async |here: Here, Body(policy)| here.agents.autonomy.set_policy(policy).await.map(Json),
    );
    let role = get(async |here: Here| Json(here.agents.autonomy.role()))
        .put(async |here: Here, Body(role)| here.agents.autonomy.set_role(role).await.map(Json));
    let host = get(async |here: Here| Json(here.agents.autonomy.host_connection().await))
        .put(async |here: Here, Body(host)| {
            here.agents
                .autonomy
                .set_host_connection(Some(host))
                .await
                .map(Json)
        })
        .delete(async |here: Here| {
            here.agents
                .autonomy
                .set_host_connection(None)
                .await
                .map(Json)
        });
    Router::new()
        .route("/binding", binding)
        .route("/policy", policy)
        .route("/role", role)
        .route("/host-connection", host)
}

fn autonomy() -> Router<Workspace> {
    let activation = get(async |here: Here| Json(here.agents.autonomy.activation().await)).put(
        async |here: Here, Body(change)| {
            here.agents.autonomy.set_activation(change).await.map(Json)
        },
    );
    let runs = get(async |here: Here| Json(here.agents.autonomy.report()))
        .post(async |here: Here| here.agents.autonomy.look_now().map(accepted))
        .delete(async |here: Here| here.agents.autonomy.cancel().await.map(Json));
    Router::new()
        .route("/autonomy", activation)
        .route("/loop", runs)
}

async fn logs(
    Session { workspace, actor }: Session,
    Extension(caller): Extension<Viewer>,
    Path(id): Path<CursorId>,
    Query(LogsQuery { follow }): Query<LogsQuery>,
) -> Result<impl IntoResponse> {
    let cursor = workspace.cursor(&actor, &id)?;
    if cursor.adapter.is_none() {
        return Err(Error::new(
            Code::NotFound,
            format!("{} was not launched by Agora, so it has no log", cursor.id),
        ));
    }
    Ok(streamed(
        "text/plain; charset=utf-8",
        workspace.agents.launcher.log(&cursor.id, follow).await?,
        &caller,
    ))
}

async fn events(
    here: Here,
    Extension(caller): Extension<Viewer>,
    headers: HeaderMap,
    Query(AgentEventsQuery { after }): Query<AgentEventsQuery>,
) -> Result<impl IntoResponse> {
    let after = crate::http::last_event_id(&headers)?.or(after);
    Ok(streamed(
        "text/event-stream",
        here.agents.sessions.events(after),
        &caller,
    ))
}

async fn switch_module(
    here: Here,
    Path(id): Path<String>,
    Body(SetEnabled { enabled }): Body<SetEnabled>,
) -> Result<Json<Module>> {
    let missing = || {
        Error::new(
            Code::NotFound,
            format!("there is no module {id:.80?}; add it to the --modules file"),
        )
    };
    let module = here
        .agents
        .modules()
        .into_iter()
        .find(|module| module.id == id)
        .ok_or_else(missing)?;
    here.switch(move |positions| positions.modules.extend([(id, enabled)]))
        .await?;
    Ok(Json(Module { enabled, ..module }))
}

async fn switch_autonomy(
    here: Here,
    Body(SetEnabled { enabled }): Body<SetEnabled>,
) -> Result<impl IntoResponse> {
    here.switch(move |positions| positions.autonomy = Some(enabled))
        .await?;
    Ok(Json(here.agents.autonomy.installation().await))
}

fn accepted<T>(reply: T) -> (StatusCode, Json<T>) {
    (StatusCode::ACCEPTED, Json(reply))
}

/// A body that proxies pass on at once, and that ends when the caller's sign-in does.
fn streamed(
    media_type: &'static str,
    body: BoxStream<'static, Bytes>,
    caller: &Viewer,
) -> impl IntoResponse + use<> {
    let left = caller.until.map(|until| {
        Timestamp::now()
            .duration_until(until)
            .try_into()
            .unwrap_or_default()
    });
    let body = body
        .take_until(tokio::time::sleep(left.unwrap_or(std::time::Duration::MAX)))
        .map(Ok::<_, Infallible>);
    let headers = [
        ("content-type", media_type),
        ("cache-control", "no-cache"),
        ("x-accel-buffering", "no"),
        ("x-content-type-options", "nosniff"),
    ];
    (headers, axum::body::Body::from_stream(body))
}
