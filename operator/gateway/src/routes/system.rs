//! The caller, the server, and share links.

use std::sync::LazyLock;

use agora_api::token::ViewerClaims;
use agora_api::{Me, NewViewerToken, Result, Role, System, ViewerToken};
use axum::response::{IntoResponse, Response};
use http::header;
use jiff::Timestamp;

use super::created;
use crate::auth::{Access, Browser, Caller, Scope};
use crate::call::Call;
use crate::proxy;

pub async fn me(call: &Call) -> Result<Me> {
    Ok(match call.caller() {
        Caller::Admin => Me::Admin,
        Caller::User(user) => Me::User { name: user.name.clone(), groups: user.groups.clone() },
        Caller::Cursor(cursor) => {
            proxy::peek_as(call, "/v1/me").await?.unwrap_or_else(|| Me::Cursor(cursor.view().clone().into()))
        }
        Caller::Viewer { .. } => return Err(agora_api::token::invalid_token()),
    })
}

pub fn describe(call: &Call) -> System {
    System {
        version: env!("CARGO_PKG_VERSION").into(),
        standalone: false,
        default_namespace: Some(call.caller().namespace(&call.gateway).into()),
        public_url: call.gateway.settings.public_origin(),
    }
}

pub fn openapi() -> Response {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| agora_api::openapi::document().to_string());
    ([(header::CONTENT_TYPE, "application/json")], DOCUMENT.as_str()).into_response()
}

/// A link gives no more than its maker has.
pub async fn authorise_viewer_token(call: &mut Call) -> Result<()> {
    let request: NewViewerToken = call.json()?;
    call.aim_at(&request.workspace).await?;
    if request.control {
        call.require(Access::of_role(Role::Operator), &Scope::Workspace(call.site()?.id.clone())).await?;
    }
    Ok(())
}

pub fn viewer_token(call: &Call) -> Result<Response> {
    let (site, settings) = (call.site()?, &call.gateway.settings);
    let claims = ViewerClaims::new(site.id.clone(), &call.json()?, Timestamp::now())?;
    let token = call.gateway.keys().workspace(&site.uid).sign(&claims);
    let origin = settings.public_origin().unwrap_or_else(|| Browser::new(settings, &call.request).origin());
    // In the fragment, the token reaches no log and no other site.
    let url = format!("{origin}/view#workspace={}&token={token}", site.id);
    created(ViewerToken { token, url, expires_at: claims.expires_at })
}
