//! From the catalogue of routes to handlers. The gateway answers some routes itself, and passes the
//! rest to the pod.

mod cdp;
mod credentials;
mod cursors;
mod history;
mod installation;
mod links;
mod listing;
mod mcp;
mod network;
mod pools;
mod stored_data;
mod system;
mod workspaces;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use agora_api::extract::Path;
use agora_api::routes::{Route, RouteId, with_aliases};
use agora_api::tools::timing::LONGEST_REPLY;
use agora_api::{Code, Error, Health, List, Result};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Json, Router, middleware};
use http::{HeaderValue, header};
use serde::Serialize;
use tokio::time::Instant;

use crate::audit::{self, Audit};
use crate::auth::{self, Caller, Credential, identify};
use crate::call::{Call, Incoming, authorise};
use crate::gateway::Gateway;
use crate::{metrics, proxy};

type Params = HashMap<String, String>;

pub fn router(gateway: &Arc<Gateway>) -> Router {
    let paths: BTreeSet<_> = Route::all().iter().map(|route| route.path).collect();
    let mut api = auth::router();
    for path in paths {
        let handler = any(async move |State(gateway), Path(params), request| {
            answer(gateway, path, params, request).await
        });
        api = api.route(path, handler);
    }
    let longest_reply = gateway.settings.longest_reply;
    let tell_longest_reply = move |mut response: Response| async move {
        response
            .headers_mut()
            .insert(LONGEST_REPLY, longest_reply.header());
        response
    };
    let router = api
        .method_not_allowed_fallback(async || {
            Error::new(Code::MethodNotAllowed, "this route takes another method")
        })
        .fallback(async || {
            Error::new(
                Code::NotFound,
                "there is no such route; /v1/openapi.json lists them",
            )
        })
        .layer(middleware::map_response(as_data))
        .layer(middleware::from_fn(agora_api::trace::identify))
        .with_state(gateway.clone())
        .merge(agora_dashboard::router())
        .layer(middleware::map_response(tell_longest_reply))
        .layer(middleware::from_fn(metrics::count));
    with_aliases(router)
}

/// Whatever a reply of the API holds, no browser may run it and no proxy may keep it or hold it back.
async fn as_data(mut response: Response) -> Response {
    let headers = [
        (
            header::CONTENT_SECURITY_POLICY,
            "sandbox allow-downloads; default-src 'none'",
        ),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store, no-transform"),
        (header::HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

async fn answer(
    gateway: Arc<Gateway>,
    path: &str,
    params: Params,
    request: Request,
) -> Result<Response> {
    let arrived = Instant::now();
    let longest_reply = gateway.settings.longest_reply;
    let (request, body) = request.into_parts();
    let route = Route::find(&request.method, path)?;
    // This is the one route that needs no token, so no `Call` is made for it.
    if route.id == RouteId::GetHealth {
        return health();
    }
    let identity = identify(&gateway, Credential::for_route(&gateway, &request, route)?).await?;
    let incoming = Incoming::new(gateway, route, identity, request, params, arrived)?;
    let mut audit = None;
    if audit::covers(route, incoming.params.get("tool").map(String::as_str)) {
        let action = format_args!("{} {}", route.method, incoming.request.uri.path());
        audit = Some(Audit::begin(incoming.caller(), action));
    }

    let outcome = authorise(incoming, body).await;
    if let Some(audit) = &mut audit {
        audit.workspace = match &outcome {
            Ok(authorised) => authorised.call.asked_for.clone(),
            Err(refusal) => refusal.asked_for.clone(),
        };
    }
    let response = match outcome {
        Ok(authorised) => match authorised.upload {
            // An upload takes as long as its caller does, and one that is cut writes nothing.
            Some(body) => proxy::upload(authorised.call, body).await.into_response(),
            None => longest_reply
                .bound(arrived, dispatch(authorised.call))
                .await
                .into_response(),
        },
        Err(refusal) => refusal.error.into_response(),
    };
    if let Some(audit) = audit {
        audit.end(response.status());
    }
    Ok(response)
}

#[deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]
async fn dispatch(call: Call) -> Result<Response> {
    let is_cursor = matches!(call.caller(), Caller::Cursor(_));
    if crate::pools::is_for_unclaimed_member(&call) {
        // Boxed, since it is large and few calls come to it.
        Box::pin(crate::pools::note_direct_use(&call)).await?;
    }
    match call.route.id {
        RouteId::GetHealth => health(),
        RouteId::GetMe => json(system::me(&call).await?),
        RouteId::GetSystem => json(system::describe(&call)),
        RouteId::GetOpenApi => Ok(system::openapi()),
        RouteId::SpeakMcp => mcp::serve(call).await,

        RouteId::ListShareLinks => json(links::list(&call).await?),
        RouteId::CreateShareLink => created(links::create(&call).await?),
        RouteId::DeleteShareLink => json(links::remove(&call).await?),

        RouteId::ListRetainedVolumes => json(stored_data::volumes(&call).await?),
        RouteId::DeleteRetainedVolume => json(stored_data::delete_volume(&call).await?),
        RouteId::ListProfiles => json(stored_data::profiles(&call).await?),
        RouteId::DeleteProfile => json(stored_data::delete_profile(&call).await?),

        RouteId::ListModules => json(List {
            items: installation::modules(&call).await?,
        }),
        RouteId::SwitchModule => json(installation::switch_module(&call).await?),
        RouteId::GetAutonomy => json(installation::autonomy(&call).await?),
        RouteId::SwitchAutonomy => json(installation::switch_autonomy(&call).await?),

        RouteId::ListPools => json(pools::list(&call).await?),
        RouteId::CreateCursor => match call.pool().cloned() {
            Some(pool) => Box::pin(pools::claim(call, pool)).await,
            None => {
                credentials::check_new_cursor(&call)?;
                proxy::forward(call).await
            }
        },

        RouteId::ListCursors => cursors::list(&call).await,
        RouteId::GetCursor => cursors::read(&call).await,

        // A cursor asks its pod for a new workspace, and the controller decides whether it gets one.
        RouteId::CreateWorkspace | RouteId::ForkWorkspace if is_cursor => {
            proxy::forward(call).await
        }
        RouteId::CreateWorkspace => workspaces::create(&call).await,
        RouteId::ForkWorkspace => workspaces::fork(&call).await,
        RouteId::ListWorkspaces => listing::workspaces(call).await,
        RouteId::GetWorkspace => workspaces::read(&call).await,
        RouteId::DeleteWorkspace => workspaces::delete(&call).await,
        RouteId::SuspendWorkspace => workspaces::suspend(&call).await,
        RouteId::StartWorkspace
        | RouteId::ResumeWorkspace
        | RouteId::FreezeWorkspace
        | RouteId::ThawWorkspace
        | RouteId::ResizeScreen
        | RouteId::SetLayout
        | RouteId::ReturnControl => workspaces::act(&call).await,

        RouteId::ListCredentials => json(credentials::list(&call).await?),

        RouteId::GetNetwork => json(network::read(&call).await?),
        RouteId::SetNetwork => json(network::replace(&call).await?),
        RouteId::AllowHost => json(network::allow(&call).await?),
        RouteId::GetNetworkStatus => json(network::status(&call).await?),

        RouteId::ListActions
        | RouteId::ListRecordings
        | RouteId::GetRecording
        | RouteId::GetPicture => history::read(call).await,

        RouteId::SpeakCdp => cdp::connect(call).await,
        RouteId::GetCdpVersion => json(cdp::version(&call).await?),

        RouteId::WatchWebRtc => proxy::webrtc(call).await,
        RouteId::GetCursorLogs => proxy::forward_log(call).await,
        RouteId::CreateCheckpoint
        | RouteId::RestoreCheckpoint
        | RouteId::TakeControl
        | RouteId::ListCheckpoints
        | RouteId::DeleteCheckpoint
        | RouteId::ListLocks
        | RouteId::GetBoard
        | RouteId::ListTabs
        | RouteId::DeleteCursor
        | RouteId::CancelCursor
        | RouteId::PauseCursor
        | RouteId::ResumeCursor
        | RouteId::MessageCursor
        | RouteId::TransferCursor
        | RouteId::WaitForCursor
        | RouteId::CallTool
        | RouteId::ListFiles
        | RouteId::DownloadFile
        | RouteId::UploadFile
        | RouteId::ListEvents
        | RouteId::FollowEvents
        | RouteId::WatchH264
        | RouteId::WatchJpeg
        | RouteId::GetAgentOverview
        | RouteId::StartAgentSession
        | RouteId::StopAgentSession
        | RouteId::ResumeAgentSession
        | RouteId::PromptAgent
        | RouteId::CancelAgentTurn
        | RouteId::AnswerAgentPermission
        | RouteId::AuthenticateAgent
        | RouteId::GetAgentLogin
        | RouteId::SendAgentLoginCode
        | RouteId::FollowAgentEvents
        | RouteId::GetAgentTranscript
        | RouteId::GetAgentBinding
        | RouteId::SetAgentBinding
        | RouteId::GetAgentPolicy
        | RouteId::SetAgentPolicy
        | RouteId::GetAgentRole
        | RouteId::SetAgentRole
        | RouteId::GetDelivery
        | RouteId::SetDelivery
        | RouteId::GetHostConnection
        | RouteId::DeleteHostConnection
        | RouteId::SetHostConnection
        | RouteId::GetLoopActivation
        | RouteId::SetLoopActivation
        | RouteId::GetLoop
        | RouteId::GetRunDiff
        | RouteId::GetBundle
        | RouteId::RunLoop
        | RouteId::CancelLoop => proxy::forward(call).await,
    }
}

fn health() -> Result<Response> {
    json(Health { ok: true })
}

fn json(value: impl Serialize) -> Result<Response> {
    Ok(Json(value).into_response())
}

fn created(value: impl Serialize) -> Result<Response> {
    Ok((http::StatusCode::CREATED, Json(value)).into_response())
}
