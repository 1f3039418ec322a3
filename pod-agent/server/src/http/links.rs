//! The routes of share links.

use agora_api::extract::{Json as Body, Path};
use agora_api::token::ViewerClaims;
use agora_api::{List, NewViewerToken, Result, ShareLink, ViewerToken};
use axum::Json;
use axum::extract::State;
use http::StatusCode;

use crate::workspace::Workspace;

pub async fn list(State(workspace): State<Workspace>) -> Json<List<ShareLink>> {
    Json(List {
        items: workspace.share_links.list(),
    })
}

pub async fn create(
    State(workspace): State<Workspace>,
    Body(request): Body<NewViewerToken>,
) -> Result<(StatusCode, Json<ViewerToken>)> {
    let link = workspace.share_links.add(&request).await?;
    let setup = &workspace.setup;
    let token = setup.key.sign(&ViewerClaims::from(&link));
    let url = format!(
        "{}/view#workspace={}&token={token}",
        setup.local_url, setup.id
    );
    Ok((StatusCode::CREATED, Json(ViewerToken { token, url, link })))
}

pub async fn remove(
    State(workspace): State<Workspace>,
    Path(id): Path<String>,
) -> Result<Json<ShareLink>> {
    workspace.share_links.remove(&id).await.map(Json)
}
