//! The workspace's network rules. In a cluster the gateway changes them, so the routes that write serve standalone mode.

use agora_api::extract::Json as Body;
use agora_api::{AllowHost, Network, NetworkStatus, Result};
use axum::Json;
use axum::extract::State;

use crate::workspace::Workspace;

pub async fn read(State(workspace): State<Workspace>) -> Json<Network> {
    Json(workspace.network.rules())
}

pub async fn status(State(workspace): State<Workspace>) -> Json<NetworkStatus> {
    Json(workspace.network.status())
}

pub async fn replace(
    State(workspace): State<Workspace>,
    Body(rules): Body<Network>,
) -> Result<Json<Network>> {
    workspace.network.change(|_| Ok(rules)).await.map(Json)
}

pub async fn allow(
    State(workspace): State<Workspace>,
    Body(AllowHost { host }): Body<AllowHost>,
) -> Result<Json<Network>> {
    workspace
        .network
        .change(move |rules| rules.allowing(&host))
        .await
        .map(Json)
}
