//! Hands stream requests to the live view.

use std::sync::Arc;

use agora_api::Result;
use agora_api::extract::Query;
use agora_api::ice::{ICE_SERVERS, IceServers};
use agora_api::token::ViewerClaims;
use agora_stream::{Standing, Withdrawal};
use axum::Extension;
use axum::extract::{Request, State};
use axum::response::Response;
use futures::FutureExt;
use jiff::Timestamp;
use serde::Deserialize;
use tower::ServiceExt;

use super::auth::Wakes;
use crate::workspace::{AtLiveView, Identity, Mode, Workspace};

#[derive(Deserialize)]
pub struct Options {
    client: Option<String>,
}

pub async fn watch(
    State(workspace): State<Workspace>,
    Extension(Wakes(wakes)): Extension<Wakes>,
    Query(Options { client }): Query<Options>,
    mut request: Request,
) -> Result<Response> {
    let programs = if wakes {
        workspace.lifecycle.programs().await?
    } else {
        workspace.lifecycle.programs_if_awake().await?
    };
    let ice = ice_servers(&workspace, &request);
    request.extensions_mut().insert(ice);
    if let Some(claims) = request.extensions_mut().remove::<ViewerClaims>() {
        let withdrawal: Withdrawal = workspace
            .share_links
            .clone()
            .withdrawn(claims)
            .boxed()
            .shared();
        request.extensions_mut().insert(withdrawal);
    }
    if let Some(identity) = request.extensions_mut().remove::<Identity>() {
        let client = client.unwrap_or(identity.client);
        let identity = Identity { client, ..identity };
        let person: Standing = Arc::new(AtLiveView::new(workspace, programs.unheld(), identity));
        request.extensions_mut().insert(person);
    }
    let Ok(response) = programs.stream_routes.clone().oneshot(request).await;
    Ok(response)
}

/// In a pod they come from the gateway, which signs them so that no other caller can name a server.
fn ice_servers(workspace: &Workspace, request: &Request) -> IceServers {
    let now = Timestamp::now();
    match &workspace.setup.mode {
        Mode::Standalone { ice, .. } => ice.issue(now),
        Mode::Pod => {
            let signed = request
                .headers()
                .get(ICE_SERVERS)
                .and_then(|value| value.to_str().ok());
            signed
                .and_then(|signed| workspace.setup.key.verify(signed, now).ok())
                .unwrap_or_default()
        }
    }
}
