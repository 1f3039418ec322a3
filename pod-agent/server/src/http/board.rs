//! The board's route.

use agora_api::Board;
use axum::Json;
use axum::extract::State;

use crate::workspace::Workspace;

pub async fn read(State(workspace): State<Workspace>) -> Json<Board> {
    let team = &workspace.ledger.read().team;
    Json(Board {
        claims: team.claims().cloned().collect(),
        posts: team.posts().cloned().collect(),
    })
}
