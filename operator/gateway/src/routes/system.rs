//! The caller and the server.

use std::sync::LazyLock;

use agora_api::{Me, Result, System};
use axum::response::{IntoResponse, Response};
use http::header;

use crate::auth::Caller;
use crate::call::Call;
use crate::proxy;

pub async fn me(call: &Call) -> Result<Me> {
    Ok(match call.caller() {
        Caller::Admin => Me::Admin,
        Caller::User(user) => Me::User {
            name: user.name.clone(),
            groups: user.groups.clone(),
        },
        Caller::Cursor(cursor) => proxy::peek_as(call, "/v1/me")
            .await?
            .unwrap_or_else(|| Me::Cursor(cursor.view().clone().into())),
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
    static DOCUMENT: LazyLock<String> =
        LazyLock::new(|| agora_api::openapi::document().to_string());
    (
        [(header::CONTENT_TYPE, "application/json")],
        DOCUMENT.as_str(),
    )
        .into_response()
}
