//! Passing a call to its workspace's pod.
//!
//! A call is sent again only when it is certain that no pod executed it, so each one runs at most once.

mod headers;
mod relay;

use std::time::Duration;

use agora_api::extract::parse;
use agora_api::ice::{ICE_SERVERS, TETHERED};
use agora_api::link::PodClient;
use agora_api::shares::Reservation;
use agora_api::tools::timing::WAITED;
use agora_api::{Code, Error, NOT_EXECUTED, Result};
use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode, header};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use self::relay::{relay, tether};
use crate::auth::Caller;
use crate::cache::KnownWorkspace;
use crate::call::Call;
use crate::gateway::Gateway;
use crate::hold::{Hold, Waking, running_pod};
use crate::metrics;

/// For a reply to begin. Checkpointing or restoring a large profile is the slowest call.
const REPLY_TIME: Duration = Duration::from_secs(600);
/// For a whole upload.
const UPLOAD_TIME: Duration = Duration::from_secs(6 * 3600);
/// For a read that the cache could answer instead.
const PEEK_TIME: Duration = Duration::from_secs(5);

/// A request that can be sent more than once.
pub struct Message {
    method: Method,
    target: String,
    pub headers: HeaderMap,
    body: Bytes,
}

impl Message {
    pub fn new(method: Method, target: String, body: Bytes) -> Self {
        Self {
            method,
            target,
            headers: HeaderMap::new(),
            body,
        }
    }

    pub fn of(call: &Call) -> Self {
        let headers = headers::for_pod(&call.request.headers, call.route);
        Self {
            headers,
            ..Self::new(
                call.request.method.clone(),
                headers::target(&call.request.uri),
                call.body.clone(),
            )
        }
    }

    pub fn set_header(&mut self, name: HeaderName, value: &str) -> Result<()> {
        self.headers
            .insert(name, HeaderValue::try_from(value).map_err(malformed)?);
        Ok(())
    }

    async fn send(
        &self,
        pod: &PodClient,
        token: &str,
        body: Body,
        patience: Duration,
    ) -> Result<Response> {
        let mut request = Request::builder()
            .method(&self.method)
            .uri(&self.target)
            .body(body)
            .map_err(malformed)?;
        *request.headers_mut() = self.headers.clone();
        let token = HeaderValue::try_from(format!("Bearer {token}")).map_err(malformed)?;
        request.headers_mut().insert(header::AUTHORIZATION, token);
        let late = "the workspace's pod did not answer, so the call may have run";
        timeout(patience, pod.send(request))
            .await
            .map_err(|_| Error::new(Code::Timeout, late))?
    }
}

fn malformed(error: impl std::error::Error) -> Error {
    Error::invalid(format!("could not pass the request on: {error}"))
}

/// Passes the call on, and the pod's reply back.
pub async fn forward(call: Call) -> Result<Response> {
    let reply = deliver(&call, message_with_ice_servers(&call)?).await?;
    relay(call, reply)
}

/// WebRTC's pictures do not pass the gateway, so the pod is asked to send them only while its reply stays open.
pub async fn webrtc(call: Call) -> Result<Response> {
    let mut message = message_with_ice_servers(&call)?;
    message.set_header(TETHERED, "1")?;
    let reply = deliver(&call, message).await?;
    if reply.status().is_success() {
        tether(call, reply).await
    } else {
        relay(call, reply)
    }
}

/// A stream's request brings the pod its TURN passwords, so no pod keeps the secret that they are made with.
fn message_with_ice_servers(call: &Call) -> Result<Message> {
    let mut message = Message::of(call);
    if call.route.is_live_view {
        let key = call.gateway.keys().workspace(&call.workspace()?.uid);
        message.set_header(
            ICE_SERVERS,
            &key.sign(&call.gateway.ice.issue(Timestamp::now())),
        )?;
    }
    Ok(message)
}

/// A body that is too large to keep cannot be sent twice, so a request that does nothing goes ahead of it.
pub async fn upload(call: Call, body: Body) -> Result<Response> {
    let probe = Message::new(Method::GET, "/v1/me".into(), Bytes::new());
    let (pod, _) = deliver_to(&call, probe, call.waking()).await?;
    let reply = Message::of(&call)
        .send(&pod, &call.token_for(call.workspace()?), body, UPLOAD_TIME)
        .await?;
    relay(call, reply)
}

/// Sends `message` once the workspace runs.
pub async fn deliver(call: &Call, message: Message) -> Result<Response> {
    Ok(deliver_to(call, message, call.waking()).await?.1)
}

/// Sends `message` if the workspace runs or is on its way to.
pub async fn deliver_without_waking(call: &Call, message: Message) -> Result<Response> {
    Ok(deliver_to(call, message, Waking::Declined).await?.1)
}

async fn deliver_to(
    call: &Call,
    mut message: Message,
    waking: Waking,
) -> Result<(PodClient, Response)> {
    let workspace = call.workspace()?;
    let mut hold = Hold::new(&call.gateway, workspace, waking);
    loop {
        let pod = hold.pod().await?;
        let waited_ms = u64::try_from(call.arrived.elapsed().as_millis()).unwrap_or(u64::MAX);
        message.headers.insert(WAITED, waited_ms.into());
        let refusal = match message
            .send(
                &pod,
                &call.token_for(workspace),
                message.body.clone().into(),
                REPLY_TIME,
            )
            .await
        {
            Ok(reply) if is_not_executed(&reply) => refusal(call.reservation(), reply).await,
            Ok(reply) => return check_assertion(call.caller(), reply).map(|reply| (pod, reply)),
            Err(error) if error.code == Code::NotExecuted => error,
            Err(error) => return Err(error),
        };
        metrics::REPLAYS.inc();
        hold.pause(&refusal.message).await?;
    }
}

fn is_not_executed(reply: &Response) -> bool {
    reply.status() == StatusCode::SERVICE_UNAVAILABLE && reply.headers().contains_key(NOT_EXECUTED)
}

/// A 401 sends a person back to sign-in, which a pod must not be able to do.
fn check_assertion(caller: &Caller, reply: Response) -> Result<Response> {
    if reply.status() == StatusCode::UNAUTHORIZED && caller.home().is_none() {
        return Err(Error::new(
            Code::Unavailable,
            "the pod refused the gateway's word; check the two nodes' clocks",
        ));
    }
    Ok(reply)
}

async fn refusal(reservation: &Reservation, reply: Response) -> Error {
    decode_body(reservation, reply)
        .await
        .unwrap_or_else(|error| error)
}

/// The value in a pod's reply, or the error that the pod gave.
pub async fn decode<T: DeserializeOwned>(reservation: &Reservation, reply: Response) -> Result<T> {
    if reply.status().is_success() {
        decode_body(reservation, reply).await
    } else {
        Err(refusal(reservation, reply).await)
    }
}

async fn decode_body<T: DeserializeOwned>(reservation: &Reservation, reply: Response) -> Result<T> {
    let unreadable = |error: Error| match error.code {
        Code::LimitReached => Error::new(
            Code::Unavailable,
            format!("the call ran, but its reply was dropped: {error}"),
        ),
        _ => Error::new(
            Code::Unavailable,
            format!("could not read the pod's reply: {error}"),
        ),
    };
    let body = reservation
        .read(reply.into_body())
        .await
        .map_err(unreadable)?;
    reservation
        .weigh(&body)
        .and_then(|()| parse(&body))
        .map_err(unreadable)
}

/// Reads `path` from the pod without waiting for one. `None` means that no pod could say.
pub async fn peek<T: DeserializeOwned>(
    gateway: &Gateway,
    workspace: &KnownWorkspace,
    reservation: &Reservation,
    token: &str,
    path: &str,
) -> Result<Option<T>> {
    let Some(pod) = running_pod(gateway, workspace) else {
        return Ok(None);
    };
    let message = Message::new(Method::GET, path.into(), Bytes::new());
    let answer = async {
        decode(
            reservation,
            message.send(&pod, token, Body::empty(), PEEK_TIME).await?,
        )
        .await
    };
    match answer.await {
        Err(error) if error.code.status().is_server_error() => Ok(None),
        answer => answer.map(Some),
    }
}

/// [`peek`], in the caller's name.
pub async fn peek_as<T: DeserializeOwned>(call: &Call, path: &str) -> Result<Option<T>> {
    let workspace = call.workspace()?;
    match peek(
        &call.gateway,
        workspace,
        call.reservation(),
        &call.token_for(workspace),
        path,
    )
    .await
    {
        Err(error) if error.code == Code::Unauthorized && call.caller().home().is_none() => {
            Ok(None)
        }
        answer => answer,
    }
}
