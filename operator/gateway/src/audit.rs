//! One log line for each call that changes something, makes a token or can type on a screen.
//!
//! A line holds no body and no query, so it holds no token.

use std::fmt::Display;
use std::sync::Arc;

use agora_api::routes::{Action, Route};
use agora_api::tools::Tool;
use agora_api::{Permission, WorkspaceId, trace};
use http::StatusCode;

/// Writes its line when dropped, so a caller cannot avoid that by hanging up.
pub struct Audit {
    caller: String,
    action: String,
    pub workspace: Option<WorkspaceId>,
    /// Absent if the caller left before the reply.
    status: Option<u16>,
    request_id: Option<Arc<str>>,
}

impl Audit {
    pub fn begin(caller: impl Display, action: impl Display) -> Self {
        Self {
            caller: caller.to_string(),
            action: format!("{:.300}", action.to_string()),
            workspace: None,
            status: None,
            request_id: trace::Context::current().request_id,
        }
    }

    pub fn end(mut self, status: StatusCode) {
        self.status = Some(status.as_u16());
    }
}

impl Drop for Audit {
    fn drop(&mut self) {
        let workspace = self.workspace.as_ref().map(WorkspaceId::as_str);
        tracing::info!(target: "audit", caller = self.caller, action = self.action, workspace, status = self.status, request_id = self.request_id.as_deref(), "audit");
    }
}

/// Agents' ordinary work is in the workspace's own action log.
pub fn covers_tool(tool: &Tool) -> bool {
    matches!(
        tool.permissions,
        [Permission::Workspace | Permission::Spawn]
    ) && tool.effect != agora_api::tools::Effect::Read
}

/// Whether a request gets a line. `tool` is the tool that its path names, if any.
#[deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]
pub fn covers(route: &Route, tool: Option<&str>) -> bool {
    match route.action {
        Action::Change => true,
        // An operator's live view can type on the screen.
        Action::Describe | Action::Read => route.is_live_view,
        // MCP names its tool in the body, so its handler writes the line.
        Action::CallTool => tool.is_some_and(|name| Tool::named(name).is_ok_and(covers_tool)),
    }
}
