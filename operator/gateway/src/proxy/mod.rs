//! Passing a call to its workspace's pod.
//!
//! A call is sent again only when it is certain that no pod executed it, so each one runs at most once.

mod headers;
mod relay;

use std::time::Duration;

use agora_api::ice::{ICE_SERVERS, TETHERED};
use agora_api::link::PodClient;
use agora_api::tools::timing::WAITED;
use agora_api::{Code, Error, NOT_EXECUTED, Result};
use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::{Method, StatusCode};
use jiff::Timestamp;
use serde::de::DeserializeOwned;

use self::relay::{relay, relay_log, tether};
use crate::auth::Caller;
use crate::call::Call;
use crate::hold::{Hold, Waking};
use crate::metrics;
use crate::pod::{Message, peek, refusal};

/// How long a pod has to begin its reply. Checkpointing or restoring a large profile is the slowest call.
const REPLY_TIME: Duration = Duration::from_secs(600);
/// How long a whole upload may take.
const UPLOAD_TIME: Duration = Duration::from_secs(6 * 3600);
/// The call as the pod should see it, without the caller's credentials.
pub fn message_of(call: &Call) -> Message {
    let method = call.request.method.clone();
    let target = headers::target(&call.request.uri);
    let mut message = Message::new(method, target, call.body.clone());
    message.headers = headers::for_pod(&call.request.headers, call.route);
    message
}

/// Passes the call on, and the pod's reply back.
pub async fn forward(call: Call) -> Result<Response> {
    let reply = deliver(&call, message_with_ice_servers(&call)?).await?;
    relay(call, reply)
}

/// Like [`forward`], but the reply ends in an error if the gateway has to cut it off.
pub async fn forward_log(call: Call) -> Result<Response> {
    let reply = deliver(&call, message_of(&call)).await?;
    relay_log(call, reply)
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
    let mut message = message_of(call);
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
    let reply = message_of(&call)
        .send_with_body(&pod, &call.token_for_pod()?, body, UPLOAD_TIME)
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
        let token = call.token_for_pod()?;
        let refusal = match message.send(&pod, &token, REPLY_TIME).await {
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

/// [`peek`], in the caller's name.
pub async fn peek_as<T: DeserializeOwned>(call: &Call, path: &str) -> Result<Option<T>> {
    let workspace = call.workspace()?;
    let token = call.token_for_pod()?;
    match peek(&call.gateway, workspace, call.reservation(), &token, path).await {
        Err(error) if error.code == Code::Unauthorized && call.caller().home().is_none() => {
            Ok(None)
        }
        answer => answer,
    }
}
