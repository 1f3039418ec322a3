//! Listing pools, and creating a cursor in a member of one.

use agora_api::{
    Code, CreatedCursor, List, NamespaceQuery, NewCursor, Pool, Result, WorkspaceId, limits,
};
use agora_common::pools;
use axum::response::Response;
use kube::ResourceExt;

use super::listing::allowed_among;
use super::{created, credentials};
use crate::audit::Audit;
use crate::auth::{Access, Scope};
use crate::call::Call;
use crate::pools::Claimant;
use crate::{pod, proxy};

pub async fn list(call: &Call) -> Result<List<Pool>> {
    let NamespaceQuery { namespace } = call.query()?;
    let mut found = call.gateway.cache.pools();
    if let Some(namespace) = namespace {
        found.retain(|pool| pool.namespace().as_ref() == Some(&namespace));
        call.require(Access::LIST_POOLS, &Scope::namespace_named(namespace)?)
            .await?;
    } else {
        let namespaces = found.iter().filter_map(|pool| pool.namespace()).collect();
        let allowed = allowed_among(call, Access::LIST_POOLS, namespaces).await?;
        found.retain(|pool| allowed.contains(&pool.namespace().unwrap_or_default()));
    }
    Ok(found.iter().map(|pool| pools::view(pool)).collect())
}

/// Claims a member and creates the cursor in it. The pod gets the request with `pool` still in it, and so checks
/// that nobody has used it.
pub async fn claim(mut call: Call, pool: WorkspaceId) -> Result<Response> {
    let request: NewCursor = call.json()?;
    credentials::check_claim(&call, &pool, &request)?;
    // A cursor with an agent or a worktree exists only once those are prepared.
    let mut cursor_time = pools::CURSOR_DUE;
    if request.launch.is_some() || request.worktree.is_some() {
        cursor_time += limits::WAIT;
    }
    loop {
        let member = Claimant::new(&call, &pool, cursor_time).claim().await?;
        let mut audit = Audit::begin(call.caller(), format_args!("claim from pool {pool}"));
        audit.workspace = Some(member.id.clone());
        call.enter_member(member.clone());

        let outcome = match proxy::deliver(&call, proxy::message_of).await {
            Ok(reply) => {
                audit.end(reply.status());
                pod::decode::<CreatedCursor>(call.reservation(), reply).await
            }
            Err(error) => Err(error),
        };
        match outcome {
            Ok(cursor) => return created(cursor),
            // Someone got into it just before the claim. It stays theirs, and the claim goes on to another.
            Err(error) if error == agora_api::member_is_used() => {}
            Err(error) => {
                // After any other error the cursor may exist.
                if error.code.status().is_client_error() || error.code == Code::NotExecuted {
                    Claimant::discard(&call.gateway, &member).await;
                }
                return Err(error);
            }
        }
    }
}
