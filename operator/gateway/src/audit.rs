//! One log line for each call that changes something, makes a token or can type on a screen.
//!
//! A line holds no body and no query, so it holds no token.

use std::fmt::Display;

use agora_api::routes::Route;
use agora_api::tools::Tool;
use agora_api::{Permission, WorkspaceId};
use http::{Method, StatusCode};

/// Writes its line when dropped, so a caller cannot avoid that by hanging up.
pub struct Audit {
    caller: String,
    action: String,
    pub workspace: Option<WorkspaceId>,
    /// Absent if the caller left before the reply.
    status: Option<u16>,
}

impl Audit {
    pub fn begin(caller: impl Display, action: impl Display) -> Self {
        Self {
            caller: caller.to_string(),
            action: format!("{:.300}", action.to_string()),
            workspace: None,
            status: None,
        }
    }

    pub fn end(mut self, status: StatusCode) {
        self.status = Some(status.as_u16());
    }
}

impl Drop for Audit {
    fn drop(&mut self) {
        let workspace = self.workspace.as_ref().map(WorkspaceId::as_str);
        tracing::info!(target: "audit", caller = self.caller, action = self.action, workspace, status = self.status, "audit");
    }
}

/// Agents' ordinary work is in the workspace's own event log.
pub fn covers_tool(tool: &Tool) -> bool {
    matches!(
        tool.permission,
        Some(Permission::Workspace | Permission::Spawn)
    ) && tool.effect != agora_api::tools::Effect::Read
}

pub fn covers(route: &Route, tool: Option<&str>) -> bool {
    match tool {
        Some(name) => Tool::named(name).is_ok_and(covers_tool),
        None => {
            route.is_live_view
                || route.method != Method::GET
                    && !["/mcp", "/v1/cursors/{id}/wait"].contains(&route.path)
        }
    }
}
