//! The board's route.

use agora_api::extract::Query;
use agora_api::{Board, BoardQuery};
use axum::Json;
use axum::extract::State;

use crate::workspace::Workspace;

pub async fn read(
    State(workspace): State<Workspace>,
    Query(query): Query<BoardQuery>,
) -> Json<Board> {
    let team = &workspace.ledger.read().team;
    let since = query.since.unwrap_or_default();
    Json(Board {
        claims: team.claims().cloned().collect(),
        posts: team
            .posts()
            .filter(|post| post.id > since)
            .cloned()
            .collect(),
    })
}
