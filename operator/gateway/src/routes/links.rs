//! Making, listing and ending share links.

use std::sync::Arc;

use agora_api::token::ViewerClaims;
use agora_api::{List, Result, Role, ShareLink, ViewerToken, no_share_link};
use futures::future::try_join_all;
use jiff::Timestamp;

use crate::auth::{Access, Browser, Caller, Scope, User};
use crate::call::Call;
use crate::links::{self, Stored};

pub async fn create(call: &Call) -> Result<ViewerToken> {
    let workspace = call.workspace()?;
    let gateway = &call.gateway;
    let maker = user_of(call);
    let name = maker.map_or("admin", |user| &user.name);
    let mut link = ShareLink::new(
        workspace.id.clone(),
        &call.json()?,
        name.into(),
        Timestamp::now(),
    )?;
    // A role may rest on a group, which the provider has vouched for only until then.
    if let Some(end) = call.identity.groups_known_until {
        link.expires_at = link.expires_at.min(end);
    }
    let stored = Stored {
        link,
        maker: maker.cloned(),
        workspace_uid: workspace.uid.clone(),
    };
    links::add(gateway, workspace, &stored).await?;
    // No pod has this key, so the token is of no use to someone who goes round the gateway.
    let token = gateway
        .keys()
        .sessions()
        .sign(&ViewerClaims::from(&stored.link));
    let settings = &gateway.settings;
    let origin = settings
        .public_origin()
        .unwrap_or_else(|| Browser::new(settings, &call.request).origin());
    // In the fragment, the token reaches no log and no other site.
    let url = format!("{origin}/view#workspace={}&token={token}", workspace.id);
    Ok(ViewerToken {
        token,
        url,
        link: stored.link,
    })
}

pub async fn list(call: &Call) -> Result<List<ShareLink>> {
    let stored = links::list(&call.gateway, call.workspace()?).await?;
    let backed = try_join_all(stored.iter().map(|stored| stored.is_backed(&call.gateway))).await?;
    Ok(stored
        .into_iter()
        .zip(backed)
        .filter(|(_, is_backed)| *is_backed)
        .map(|(stored, _)| stored.link)
        .collect())
}

pub async fn remove(call: &Call) -> Result<ShareLink> {
    let workspace = call.workspace()?;
    // The id may name its workspace without the namespace, as any other request may.
    let (_, own) = ShareLink::split_id(call.id_in_path())?;
    let id = &ShareLink::join_id(&workspace.id, own);
    let all = links::list(&call.gateway, workspace).await?;
    let stored = all
        .into_iter()
        .find(|stored| stored.link.id == *id)
        .ok_or_else(|| no_share_link(id))?;
    if stored.maker.as_ref().map(|user| &user.name) != user_of(call).map(|user| &user.name) {
        require_operator(call).await?;
    }
    links::remove(&call.gateway, workspace, id).await?;
    Ok(stored.link)
}

/// The only other caller that these routes admit is the admin.
fn user_of(call: &Call) -> Option<&Arc<User>> {
    match call.caller() {
        Caller::User(user) => Some(user),
        Caller::Admin | Caller::Cursor(_) | Caller::Viewer { .. } => None,
    }
}

async fn require_operator(call: &Call) -> Result<()> {
    call.require(
        Access::of_role(Role::Operator),
        &Scope::Workspace(call.workspace()?.id.clone()),
    )
    .await
}
