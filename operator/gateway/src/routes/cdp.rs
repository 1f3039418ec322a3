//! The two routes for clients of the Chrome DevTools Protocol. The pod judges every message.

use agora_api::extract::query_token;
use agora_api::{CdpVersion, Code, Error, Permission, Result, cdp_url};
use agora_common::convert::pod_without;
use axum::response::Response;
use http::StatusCode;

use crate::auth::Browser;
use crate::call::Call;
use crate::pod::decode;
use crate::proxy;

/// A connection may stay open and idle for hours, so it gives up its place among its party's requests for one among
/// the connections.
pub async fn connect(mut call: Call) -> Result<Response> {
    let party = format!("the CDP clients of {}", call.workspace()?.id);
    let place = call.gateway.connections.admit(&party)?;
    let reply = deliver(&call).await?;
    call.move_to(place);
    proxy::relay_cdp(call, reply)
}

/// The pod knows neither the address that the caller used nor a person's token. It is also not trusted to say where a
/// client should send its token next.
pub async fn version(call: &Call) -> Result<CdpVersion> {
    let reply = deliver(call).await?;
    let version = decode(call.reservation(), reply).await?;
    let origin = Browser::new(&call.gateway.settings, &call.request).origin();
    let token = query_token(&call.request.uri);
    Ok(CdpVersion {
        web_socket_debugger_url: cdp_url(&origin, &call.workspace()?.id, token.as_deref()),
        ..version
    })
}

async fn deliver(call: &Call) -> Result<Response> {
    let reply = proxy::deliver(call, proxy::message_of).await?;
    if reply.status() == StatusCode::NOT_FOUND {
        return Err(Error::new(Code::Conflict, pod_without(Permission::Cdp)));
    }
    Ok(reply)
}
