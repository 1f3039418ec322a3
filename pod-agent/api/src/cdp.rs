//! What a client of the Chrome DevTools Protocol asks for before it connects.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
