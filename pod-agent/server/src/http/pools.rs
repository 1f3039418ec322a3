//! Pools exist only in a cluster, where the gateway lists them and picks the member for a claim.

use agora_api::{
    Actor, Code, Error, List, NewCursor, Pool, Result, cursor_may_not_claim, member_is_used,
};
use axum::Json;

use crate::workspace::Workspace;

pub async fn list() -> Json<List<Pool>> {
    Json(List { items: Vec::new() })
}

/// The gateway picks a member by its status, which is a moment old. So the pod has the last word on whether it is unused.
pub fn check_claim(workspace: &Workspace, actor: &Actor, request: &NewCursor) -> Result<()> {
    let Some(pool) = request.checked_pool()? else {
        return Ok(());
    };
    if actor.cursor().is_some() {
        return Err(cursor_may_not_claim());
    }
    if workspace.setup.is_standalone() {
        let pool = pool.as_str();
        let message = format!("there is no pool {pool:.130}: standalone mode has no pools");
        return Err(Error::new(Code::NotFound, message));
    }
    if workspace.control.has_been_used() {
        return Err(member_is_used());
    }
    Ok(())
}
