//! The action log and the recordings, which only a pod can read from the workspace's volume.

use agora_api::routes::RouteId;
use agora_api::{ActionPage, Code, Error, Recordings, Result};
use axum::response::Response;

use super::json;
use crate::call::Call;
use crate::proxy;

/// A workspace that has never run has no history, and is not given a volume to show that.
pub async fn read(call: Call) -> Result<Response> {
    let workspace = call.workspace()?;
    let has_never_run = workspace
        .object()
        .is_some_and(|object| !object.has_run() && object.pending_wake().is_none());
    match call.route.id {
        _ if !has_never_run => proxy::forward(call).await,
        RouteId::ListActions => json(ActionPage::default()),
        RouteId::ListRecordings => json(Recordings::default()),
        _ => Err(Error::new(
            Code::NotFound,
            format!("workspace {} has never run", workspace.id),
        )),
    }
}
