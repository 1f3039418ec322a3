//! The pod-agent's HTTP API.

mod auth;
mod body;
mod cursors;
mod events;
mod files;
mod link;
mod links;
mod streams;
mod system;
mod workspaces;

use agora_api::{Code, Error};
use axum::{Router, middleware};
use http::{Method, Uri};
use tower::ServiceExt;

pub use self::events::last_event_id;
use crate::agents;
use crate::workspace::Workspace;

pub fn router(workspace: Workspace) -> Router {
    let areas = [
        system::routes(),
        links::routes(),
        workspaces::routes(),
        cursors::routes(),
        events::routes(),
        files::routes(),
        streams::routes(),
        agents::routes(),
    ];
    let api = areas.into_iter().fold(Router::new(), Router::merge);
    let api = api
        .route_layer(middleware::from_fn_with_state(
            workspace.clone(),
            auth::admit,
        ))
        .merge(link::routes().route_layer(middleware::from_fn_with_state(
            workspace.clone(),
            auth::admit_controller,
        )))
        .fallback(async |method: Method, uri: Uri| {
            Error::new(
                Code::NotFound,
                format!(
                    "there is no route {method} {:.200}; see /v1/openapi.json",
                    uri.path()
                ),
            )
        })
        .with_state(workspace);
    Router::new().fallback_service(api.map_request(agents::unalias))
}
