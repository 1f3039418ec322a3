//! Retained volumes and named profiles exist only in a cluster, where the gateway answers for them.

use agora_api::{Code, Error, List, Profile, RetainedVolume};
use axum::Json;

pub async fn volumes() -> Json<List<RetainedVolume>> {
    Json(List { items: Vec::new() })
}

pub async fn profiles() -> Json<List<Profile>> {
    Json(List { items: Vec::new() })
}

pub async fn delete() -> Error {
    Error::new(
        Code::NotFound,
        "standalone mode has no retained volumes or named profiles",
    )
}
