//! Reading cursors: from their pod while it runs, and otherwise from their objects.

use std::sync::Arc;

use agora_api::link::Permit;
use agora_api::{Cursor, CursorId, Error, List, NewCursor, Result, Role, Transfer, limits};
use axum::response::Response;
use http::HeaderValue;
use jiff::Timestamp;

use super::json;
use super::listing::allowed_among;
use crate::auth::{Access, Caller, Scope};
use crate::cache::KnownCursor;
use crate::call::{Call, no_cursor};
use crate::proxy;

pub async fn list(call: &Call) -> Result<Response> {
    let mut cursors = match &call.workspace {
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
    let id = call.full_cursor_id(call.params.get("id").map_or("", String::as_str))?;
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
    let parent_of = |id: &CursorId| call.gateway.cache.cursor(id)?.view.parent.clone();
    let mut lineage =
        std::iter::successors(Some(cursor.id.clone()), parent_of).take(limits::DEPTH as usize + 1);
    call.workspace
        .as_ref()
        .is_some_and(|workspace| workspace.id == cursor.workspace)
        && match call.caller() {
            Caller::Cursor(caller) => lineage.any(|id| id == caller.view().id),
            _ => true,
        }
}

pub async fn authorise_creation(call: &mut Call) -> Result<()> {
    match call.json()? {
        NewCursor {
            workspace: Some(id),
            ..
        } => call.aim_at(&id).await,
        _ if call.workspace.is_some() => Ok(()),
        NewCursor {
            parent: Some(parent),
            ..
        } => call.aim_at_cursor(parent.as_str()).await,
        _ => Err(Error::invalid(
            "workspace: name the workspace that the cursor is for",
        )),
    }
}

/// A moved cursor's token opens its new workspace, so a person must be able to control that one too. The call then
/// carries a permit, which is what the controller goes by. A cursor gets none, and is judged by what its tree made.
pub async fn authorise_transfer(call: &mut Call) -> Result<()> {
    call.request.headers.remove(Permit::HEADER);
    let (
        Transfer {
            workspace: Some(to),
            ..
        },
        None,
    ) = (call.json()?, call.caller().home())
    else {
        return Ok(());
    };
    let from = call.workspace()?;
    let to = call.full_id(&to.within(from.id.namespace()))?;
    call.require(
        Access::of_role(Role::Operator),
        &Scope::Workspace(to.clone()),
    )
    .await?;
    let to = call.find(&to).await?;
    let cursor = call.full_cursor_id(call.params.get("id").map_or("", String::as_str))?;
    let permit = Permit {
        from: from.uid.clone(),
        cursor,
        expires_at: Timestamp::now() + Permit::LIFE,
    };
    let signed = call.gateway.keys().workspace(&to.uid).sign(&permit);
    call.request.headers.insert(
        Permit::HEADER,
        HeaderValue::try_from(signed).expect("a token is plain ASCII"),
    );
    Ok(())
}
