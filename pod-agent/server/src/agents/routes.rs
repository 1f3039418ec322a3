//! Routes about logs, the ACP session, modules and the unattended loop.

use std::convert::Infallible;

use agora_api::agents::{
    AgentEventsQuery, AgentRole, Binding, BundleQuery, DeliverySetting, HostConnection, LoginCode,
    Module, PermissionAnswer, Policy, Prompt, SetActivation, SetEnabled, StartSession,
    TranscriptQuery,
};
use agora_api::extract::{Json as Body, Path, Query};
use agora_api::routes::LogsQuery;
use agora_api::{Code, CursorId, Error, List, Result};
use agora_stream::Viewer;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::{Extension, Json};
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;

use crate::tools::Session;
use crate::workspace::{Workspace, check_credential_names, uninterrupted};

type Here = State<Workspace>;

pub async fn modules(here: Here) -> impl IntoResponse {
    Json(List {
        items: here.agents.modules(),
    })
}

pub async fn autonomy(here: Here) -> impl IntoResponse {
    Json(here.agents.autonomy.installation().await)
}

pub async fn overview(here: Here) -> impl IntoResponse {
    Json(here.agents.sessions.overview().await)
}

pub async fn start_session(
    Session { workspace, actor }: Session,
    Body(StartSession { agent, credentials }): Body<StartSession>,
) -> Result<impl IntoResponse> {
    check_credential_names(&workspace.keyring, &actor, &credentials)?;
    let sessions = &workspace.agents.sessions;
    sessions.start(agent, credentials).await.map(Json)
}

pub async fn stop_session(here: Here) -> Result<impl IntoResponse> {
    here.agents.sessions.stop().await.map(Json)
}

pub async fn resume_session(
    here: Here,
    Path((_, id)): Path<(String, String)>,
) -> Result<impl IntoResponse> {
    // A caller that leaves must not stop git halfway through the switch to the session's branch.
    let sessions = here.agents.sessions.clone();
    uninterrupted(async move { sessions.resume(&id).await })
        .await
        .map(Json)
}

pub async fn transcript(
    here: Here,
    Path((_, id)): Path<(String, String)>,
    Query(TranscriptQuery { before }): Query<TranscriptQuery>,
) -> Result<impl IntoResponse> {
    here.agents.sessions.transcript(&id, before).await.map(Json)
}

pub async fn prompt(here: Here, Body(Prompt { text }): Body<Prompt>) -> Result<impl IntoResponse> {
    here.agents.sessions.prompt(text).await.map(accepted)
}

pub async fn cancel_turn(here: Here) -> Result<impl IntoResponse> {
    here.agents.sessions.cancel().await.map(Json)
}

pub async fn answer_permission(
    Session { workspace, actor }: Session,
    Body(answer): Body<PermissionAnswer>,
) -> Result<impl IntoResponse> {
    workspace
        .agents
        .sessions
        .answer(answer, actor)
        .await
        .map(Json)
}

pub async fn authenticate(here: Here) -> Result<impl IntoResponse> {
    here.agents.sessions.authenticate().await.map(accepted)
}

pub async fn login(here: Here) -> impl IntoResponse {
    Json(here.agents.sessions.sign_in())
}

pub async fn give_login_code(
    here: Here,
    Body(LoginCode { code }): Body<LoginCode>,
) -> Result<impl IntoResponse> {
    here.agents.sessions.give_code(code).await.map(accepted)
}

pub async fn binding(here: Here) -> impl IntoResponse {
    Json(here.agents.autonomy.binding())
}

pub async fn set_binding(here: Here, Body(binding): Body<Binding>) -> Result<impl IntoResponse> {
    here.agents.autonomy.bind(binding).await.map(Json)
}

pub async fn policy(here: Here) -> impl IntoResponse {
    Json(here.agents.autonomy.policy())
}

pub async fn set_policy(here: Here, Body(policy): Body<Policy>) -> Result<impl IntoResponse> {
    here.agents.autonomy.set_policy(policy).await.map(Json)
}

pub async fn role(here: Here) -> impl IntoResponse {
    Json(here.agents.autonomy.role())
}

pub async fn set_role(here: Here, Body(role): Body<AgentRole>) -> Result<impl IntoResponse> {
    here.agents.autonomy.set_role(role).await.map(Json)
}

pub async fn delivery(here: Here) -> impl IntoResponse {
    Json(here.agents.autonomy.delivery())
}

pub async fn set_delivery(
    here: Here,
    Body(setting): Body<DeliverySetting>,
) -> Result<impl IntoResponse> {
    here.agents.autonomy.set_delivery(setting).await.map(Json)
}

pub async fn host_connection(here: Here) -> impl IntoResponse {
    Json(here.agents.autonomy.host_connection().await)
}

pub async fn set_host_connection(
    here: Here,
    Body(host): Body<HostConnection>,
) -> Result<impl IntoResponse> {
    here.agents
        .autonomy
        .set_host_connection(Some(host))
        .await
        .map(Json)
}

pub async fn delete_host_connection(here: Here) -> Result<impl IntoResponse> {
    here.agents
        .autonomy
        .set_host_connection(None)
        .await
        .map(Json)
}

pub async fn activation(here: Here) -> impl IntoResponse {
    Json(here.agents.autonomy.activation().await)
}

pub async fn set_activation(
    here: Here,
    Body(change): Body<SetActivation>,
) -> Result<impl IntoResponse> {
    here.agents.autonomy.set_activation(change).await.map(Json)
}

pub async fn loop_report(here: Here) -> impl IntoResponse {
    Json(here.agents.autonomy.report())
}

pub async fn run_diff(
    here: Here,
    Path((_, run)): Path<(String, u64)>,
) -> Result<impl IntoResponse> {
    here.agents.autonomy.diff(run).await.map(Json)
}

pub async fn bundle(here: Here, Query(query): Query<BundleQuery>) -> Result<impl IntoResponse> {
    let bundle = here.agents.autonomy.bundle(&query).await?;
    let headers = [("content-type", "application/octet-stream")];
    Ok((headers, axum::body::Body::from_stream(bundle)))
}

pub async fn run_loop(here: Here) -> Result<impl IntoResponse> {
    here.agents.autonomy.look_now().map(accepted)
}

pub async fn cancel_loop(here: Here) -> Result<impl IntoResponse> {
    here.agents.autonomy.cancel().await.map(Json)
}

pub async fn logs(
    Session { workspace, actor }: Session,
    Extension(caller): Extension<Viewer>,
    Path(id): Path<CursorId>,
    Query(LogsQuery { follow }): Query<LogsQuery>,
) -> Result<impl IntoResponse> {
    let cursor = workspace.cursors.get(&actor, &id)?;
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

pub async fn events(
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

pub async fn switch_module(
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
    here.switches
        .set(move |positions| positions.modules.extend([(id, enabled)]))
        .await?;
    Ok(Json(Module { enabled, ..module }))
}

pub async fn switch_autonomy(
    here: Here,
    Body(SetEnabled { enabled }): Body<SetEnabled>,
) -> Result<impl IntoResponse> {
    here.switches
        .set(move |positions| positions.autonomy = Some(enabled))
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
