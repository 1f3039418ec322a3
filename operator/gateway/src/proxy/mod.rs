//! Passing a call to its workspace's pod.

mod deliver;
mod headers;
mod relay;
mod tunnel;

use std::time::Duration;

use agora_api::ice::{ICE_SERVERS, TETHERED};
use agora_api::{Code, Result};
use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::Method;
use jiff::Timestamp;
use serde::de::DeserializeOwned;

use self::deliver::deliver_to;
pub use self::deliver::{deliver, deliver_without_waking};
pub use self::relay::relay_cdp;
use self::relay::{relay, relay_log, tether};
use crate::call::Call;
use crate::pod::{Message, peek};

/// How long a whole upload may take.
const UPLOAD_TIME: Duration = Duration::from_secs(6 * 3600);

/// The call as the pod should see it, without the caller's credentials.
pub fn message_of(call: &Call) -> Result<Message> {
    let method = call.request.method.clone();
    let target = headers::target(&call.request.uri);
    let mut message = Message::new(method, target, call.body.clone());
    message.headers = headers::for_pod(&call.request.headers, call.route);
    Ok(message)
}

/// Passes the call on, and the pod's reply back.
pub async fn forward(call: Call) -> Result<Response> {
    let reply = deliver(&call, message_with_ice_servers).await?;
    relay(call, reply)
}

/// Like [`forward`], but the reply ends in an error if the gateway has to cut it off.
pub async fn forward_log(call: Call) -> Result<Response> {
    let reply = deliver(&call, message_of).await?;
    relay_log(call, reply)
}

/// WebRTC's pictures do not pass the gateway, so the pod is asked to send them only while its reply stays open.
pub async fn webrtc(call: Call) -> Result<Response> {
    let tethered = |call: &Call| {
        let mut message = message_with_ice_servers(call)?;
        message.set_header(TETHERED, "1")?;
        Ok(message)
    };
    let reply = deliver(&call, tethered).await?;
    if reply.status().is_success() {
        tether(call, reply).await
    } else {
        relay(call, reply)
    }
}

/// A stream's request brings the pod its TURN passwords, so no pod keeps the secret that they are made with.
fn message_with_ice_servers(call: &Call) -> Result<Message> {
    let mut message = message_of(call)?;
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
    let probe = |_: &Call| Ok(Message::new(Method::GET, "/v1/me".into(), Bytes::new()));
    let (pod, _) = deliver_to(&call, probe, call.waking()).await?;
    let reply = message_of(&call)?
        .send_with_body(&pod, &call.token_for_pod()?, body, UPLOAD_TIME)
        .await?;
    relay(call, reply)
}

/// [`peek`], in the caller's name.
pub async fn peek_as<T: DeserializeOwned>(call: &Call, path: &str) -> Result<Option<T>> {
    let workspace = call.workspace()?;
    let token = call.token_for_pod()?;
    match peek(&call.gateway, workspace, call.reservation(), &token, path).await {
        Err(error) if error.code == Code::Unauthorized && call.caller().home().is_none() => {
            Ok(None)
        }
        Err(error) if call.missed_its_cursor(error.code.status()).await? => {
            // The cache may answer only a call that would be allowed where the cursor is now.
            Box::pin(call.in_new_workspace()).await?;
            Ok(None)
        }
        answer => answer,
    }
}
