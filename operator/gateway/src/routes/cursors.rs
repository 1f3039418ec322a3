//! Reading cursors: from their pod while it runs, and otherwise from their objects.

use std::sync::Arc;

use agora_api::{Cursor, CursorId, Error, List, Result, limits};
use axum::response::Response;

use super::json;
use super::listing::allowed_among;
use crate::auth::{Access, Caller};
use crate::cache::{KnownCursor, no_cursor};
use crate::call::Call;
use crate::proxy;

pub async fn list(call: &Call) -> Result<Response> {
    let mut cursors = match call.workspace_if_any() {
        Some(workspace) => {
            match proxy::peek_as::<List<Cursor>>(
                call,
                &format!("/v1/cursors?workspace={}", workspace.id),
            )
            .await?
            {
                Some(live) => return json(live),
                None => call
                    .gateway
                    .cache
                    .cursors()
                    .into_iter()
                    .filter(|known| shows(call, &known.view))
                    .collect(),
            }
        }
        None => everywhere(call).await?,
    };
    cursors.sort_by_key(|known| known.view.created_at);
    json(List::from_iter(cursors.iter().map(|known| &known.view)))
}

async fn everywhere(call: &Call) -> Result<Vec<Arc<KnownCursor>>> {
    let mut cursors = call.gateway.cache.cursors();
    let namespaces = cursors
        .iter()
        .filter_map(|known| known.view.id.namespace())
        .map(str::to_owned)
        .collect();
    let allowed = allowed_among(call, Access::LIST_CURSORS, namespaces).await?;
    cursors.retain(|known| {
        known
            .view
            .id
            .namespace()
            .is_some_and(|namespace| allowed.contains(namespace))
    });
    Ok(cursors)
}

pub async fn read(call: &Call) -> Result<Response> {
    let id = call.full_cursor_id(call.id_in_path())?;
    let known = call
        .gateway
        .cache
        .cursor(&id)
        .filter(|known| shows(call, &known.view));
    match (
        proxy::peek_as::<Cursor>(call, &format!("/v1/cursors/{id}")).await,
        known,
    ) {
        (Ok(Some(live)), _) => json(live),
        (Ok(None), None) => Err(no_cursor(&id)),
        // A pod knows nothing of a Cursor that it could not create, or has not been told of yet.
        (
            Ok(None)
            | Err(Error {
                code: agora_api::Code::NotFound,
                ..
            }),
            Some(known),
        ) => json(&known.view),
        (Err(error), _) => Err(error),
    }
}

/// A cursor sees itself and its descendants; anyone else who got this far sees the whole workspace.
fn shows(call: &Call, cursor: &Cursor) -> bool {
    let is_here = call
        .workspace_if_any()
        .is_some_and(|workspace| workspace.id == cursor.workspace);
    if !is_here {
        return false;
    }
    let Caller::Cursor(caller) = call.caller() else {
        return true;
    };
    let parent_of = |id: &CursorId| call.gateway.cache.cursor(id)?.view.parent.clone();
    std::iter::successors(Some(cursor.id.clone()), parent_of)
        .take(limits::DEPTH as usize + 1)
        .any(|id| id == caller.view().id)
}
