//! What a client of the Chrome DevTools Protocol asks for before it connects.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::form_urlencoded::byte_serialize;

use crate::WorkspaceId;

/// The browser and the address of its WebSocket, under the names that Chromium's own `/json/version` uses.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CdpVersion {
    #[serde(rename = "Browser")]
    pub browser: String,
    #[serde(rename = "Protocol-Version")]
    pub protocol_version: String,
    #[serde(rename = "User-Agent")]
    pub user_agent: String,
    #[serde(rename = "V8-Version")]
    pub v8_version: String,
    /// It has the caller's token if the request had that in its query.
    #[serde(rename = "webSocketDebuggerUrl")]
    pub web_socket_debugger_url: String,
}

/// The address of a workspace's WebSocket on the server at `base`, which is an `http` or `https` URL.
/// With a token, it is all that a client needs.
pub fn cdp_url(base: &str, workspace: &WorkspaceId, token: Option<&str>) -> String {
    let base = base.trim_end_matches('/').replacen("http", "ws", 1);
    let mut url = format!("{base}/v1/workspaces/{workspace}/cdp");
    if let Some(token) = token {
        url.push_str("?token=");
        url.extend(byte_serialize(token.as_bytes()));
    }
    url
}
