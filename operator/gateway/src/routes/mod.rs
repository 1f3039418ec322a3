//! From the catalogue of routes to handlers. A row that is not named here is passed to the pod.

mod cursors;
mod installation;
mod links;
mod listing;
mod mcp;
mod system;
mod workspaces;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use agora_api::agents::unaliased;
use agora_api::extract::Path;
use agora_api::routes::{Payload, People, Route};
use agora_api::tools::Tool;
use agora_api::{Code, Error, Health, List, Result};
use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Json, Router, middleware};
use http::{HeaderValue, Method, header};
use serde::Serialize;

use crate::audit::{self, Audit};
use crate::auth::{self, Access, Caller, Credential, Scope, identify};
use crate::call::Call;
use crate::gateway::Gateway;
use crate::hold::running_pod;
use crate::{metrics, proxy};

/// An upload up to this size is kept, so that it can be sent again like any other call.
const KEPT_UPLOAD_BYTES: u64 = 1 << 20;

type Params = HashMap<String, String>;

pub fn router(gateway: &Arc<Gateway>) -> Router {
    let paths: BTreeSet<_> = Route::all().iter().map(|route| route.path).collect();
    let api = paths.into_iter().fold(auth::router(), |router, path| {
        let handler = any(async move |State(gateway), Path(params), request| {
            answer(gateway, path, params, request).await
        });
        let alias =
            Some(path.replacen("/v1/", "/api/", 1)).filter(|alias| unaliased(alias).is_some());
        alias
            .as_deref()
            .into_iter()
            .chain([path])
            .fold(router, |router, path| router.route(path, handler.clone()))
    });
    api.method_not_allowed_fallback(async || {
        Error::new(Code::MethodNotAllowed, "this route takes another method")
    })
    .fallback(async || {
        Error::new(
            Code::NotFound,
            "there is no such route; /v1/openapi.json lists them",
        )
    })
    .layer(middleware::map_response(as_data))
    .with_state(gateway.clone())
    .merge(agora_dashboard::router())
    .layer(middleware::from_fn(metrics::count))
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
    let (request, body) = request.into_parts();
    let route = Route::find(&request.method, path)?;
    if route.people == People::Anyone {
        return json(Health { ok: true });
    }
    let identity = identify(&gateway, Credential::of(&gateway, &request, Some(route))?).await?;
    let mut call = Call::new(gateway, route, identity, request, params)?;
    let mut audit = audit::covers(route, call.params.get("tool").map(String::as_str)).then(|| {
        Audit::begin(
            call.caller(),
            format_args!("{} {}", route.method, call.request.uri.path()),
        )
    });
    let prepared = prepare(&mut call, body).await;
    if let Some(audit) = &mut audit {
        audit.workspace = call.asked_for.clone();
    }
    let response = match prepared {
        Ok(Some(upload)) => proxy::upload(call, upload).await.into_response(),
        Ok(None) => dispatch(call).await.into_response(),
        Err(error) => error.into_response(),
    };
    audit
        .into_iter()
        .for_each(|audit| audit.end(response.status()));
    Ok(response)
}

/// Authorises the call and reads its body, or hands back a body that is too large to keep.
async fn prepare(call: &mut Call, body: Body) -> Result<Option<Body>> {
    call.authorise().await?;
    let is_small = body
        .size_hint()
        .exact()
        .is_some_and(|bytes| bytes <= KEPT_UPLOAD_BYTES);
    let upload = if matches!(call.route.body, Some(Payload::Other(_))) && !is_small {
        Some(body)
    } else {
        call.body = call.reservation().read(body).await?;
        None
    };
    finish_authorising(call).await?;
    refuse_before_waking(
        call,
        call.params
            .get("tool")
            .map(|name| Tool::named(name))
            .transpose()?,
    )?;
    Ok(upload)
}

/// For the routes that name a workspace in their body, or concern them all.
async fn finish_authorising(call: &mut Call) -> Result<()> {
    match (&call.route.method, call.route.path) {
        (&Method::POST, "/v1/viewer-tokens") => links::authorise_creation(call).await,
        (&Method::DELETE, "/v1/viewer-tokens/{id}") => links::authorise_removal(call).await,
        (&Method::POST, "/v1/workspaces") if call.caller().home().is_none() => {
            workspaces::authorise_creation(call).await
        }
        (&Method::POST, "/v1/cursors") => cursors::authorise_creation(call).await,
        (&Method::POST, "/v1/cursors/{id}/transfer") => cursors::authorise_transfer(call).await,
        (&Method::PUT, "/v1/modules/{id}" | "/v1/autonomy") => {
            call.require(Access::SWITCH, &Scope::Cluster).await
        }
        _ => Ok(()),
    }
}

/// A running pod judges a cursor's call. None is started just to refuse it.
fn refuse_before_waking(call: &Call, tool: Option<&Tool>) -> Result<()> {
    match call.caller() {
        Caller::Cursor(cursor) if running_pod(&call.gateway, &cursor.workspace).is_none() => {
            call.route.check_cursor(&cursor.view().grant.permissions)?;
            tool.map_or(Ok(()), |tool| tool.check(&cursor.view().grant))
        }
        _ => Ok(()),
    }
}

async fn dispatch(call: Call) -> Result<Response> {
    let is_cursor = matches!(call.caller(), Caller::Cursor(_));
    let path = call.route.path;
    match (
        &call.route.method,
        path.strip_prefix("/v1/workspaces/{id}").unwrap_or(path),
    ) {
        (_, "/mcp") => mcp::serve(call).await,
        (_, "/v1/me") => json(system::me(&call).await?),
        (_, "/v1/system") => json(system::describe(&call)),
        (_, "/v1/openapi.json") => Ok(system::openapi()),
        (&Method::GET, "/v1/viewer-tokens") => json(links::list(&call).await?),
        (_, "/v1/viewer-tokens") => created(links::create(&call).await?),
        (_, "/v1/viewer-tokens/{id}") => json(links::remove(&call).await?),
        (_, "/v1/modules") => json(List {
            items: installation::modules(&call).await?,
        }),
        (_, "/v1/modules/{id}") => json(installation::switch_module(&call).await?),
        (&Method::GET, "/v1/autonomy") => json(installation::autonomy(&call).await?),
        (_, "/v1/autonomy") => json(installation::switch_autonomy(&call).await?),
        (&Method::GET, "/v1/cursors") => cursors::list(&call).await,
        (&Method::GET, "/v1/cursors/{id}") => cursors::read(&call).await,
        (&Method::GET, "/v1/workspaces") => listing::workspaces(call).await,
        (&Method::POST, "/v1/workspaces") if !is_cursor => workspaces::create(&call).await,
        (&Method::GET, "") => workspaces::read(&call).await,
        (&Method::DELETE, "") => workspaces::delete(&call).await,
        (_, "/fork") if !is_cursor => workspaces::fork(&call).await,
        (_, "/suspend") => workspaces::suspend(&call).await,
        (
            _,
            "/start" | "/resume" | "/freeze" | "/thaw" | "/resize" | "/layout" | "/control-return",
        ) => workspaces::act(&call).await,
        (_, "/stream/webrtc") => proxy::webrtc(call).await,
        _ => proxy::forward(call).await,
    }
}

fn json(value: impl Serialize) -> Result<Response> {
    Ok(Json(value).into_response())
}

fn created(value: impl Serialize) -> Result<Response> {
    Ok((http::StatusCode::CREATED, Json(value)).into_response())
}
