//! Logs what cursors do through routes other than tools, so that the log has no way round it.

use std::collections::HashMap;

use agora_api::routes::{Action, Route, RouteId, Target};
use agora_api::tools::Arguments;
use agora_api::{Actor, CursorId, Error, ToolOutput};
use axum::response::Response;

use crate::workspace::{Entry, Workspace};

/// `names` are the parameters of the request's path. Its body is not logged.
pub fn begin(
    workspace: &Workspace,
    cursor: &CursorId,
    route: &Route,
    names: &HashMap<String, String>,
) -> Option<Entry> {
    let is_logged = route.action == Action::Change || route.id == RouteId::DownloadFile;
    is_logged.then(|| {
        let names_this_workspace = |name| name == "id" && route.target == Target::WorkspaceInPath;
        let names = names
            .iter()
            .filter(|(name, _)| !names_this_workspace(*name));
        let arguments: Arguments = names
            .map(|(name, value)| (name.clone(), value.as_str().into()))
            .collect();
        let actor = Actor::Cursor(cursor.clone());
        workspace
            .history
            .begin_request(&actor, &route.id.operation_id(), &arguments)
    })
}

/// Logs a request that was refused before its handler. A tool call is logged here only then.
pub async fn refuse(
    workspace: &Workspace,
    cursor: &CursorId,
    route: &Route,
    names: &HashMap<String, String>,
    refusal: &Error,
) {
    let entry = if route.action == Action::CallTool {
        let name = names.get("tool").cloned();
        let name = name.unwrap_or_else(|| route.id.operation_id());
        let actor = Actor::Cursor(cursor.clone());
        Some(
            workspace
                .history
                .begin_request(&actor, &name, &Arguments::new()),
        )
    } else {
        begin(workspace, cursor, route, names)
    };
    if let Some(entry) = entry {
        entry.end(&Err(refusal.clone())).await;
    }
}

pub fn outcome_of(response: &Response) -> Result<ToolOutput, Error> {
    match response.extensions().get::<Error>() {
        Some(error) => Err(error.clone()),
        None => Ok(ToolOutput::text(format!("HTTP {}", response.status()))),
    }
}
