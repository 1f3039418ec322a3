//! Checking a cursor's token, and finding the workspace that the cursor is in now.
//!
//! A pod holds its own key, so it can sign any claims. A token therefore counts for a Cursor object only if that
//! cursor began in the workspace that signed it.

use std::sync::Arc;
use std::time::Duration;

use agora_api::token::{Claims, CursorClaims, invalid_token};
use agora_api::{self as api, Me, Result};
use jiff::Timestamp;

use crate::cache::{Cache, KnownCursor, KnownWorkspace};
use crate::gateway::Gateway;
use crate::pod;

/// How long after a pod makes a cursor its object may appear.
pub const MIRROR_LAG: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct CursorCaller {
    pub token: String,
    pub workspace: Arc<KnownWorkspace>,
    known: Arc<KnownCursor>,
}

impl CursorCaller {
    /// As of the last status write.
    pub fn view(&self) -> &api::Cursor {
        &self.known.view
    }
}

pub async fn identify(gateway: &Gateway, token: &str) -> Result<CursorCaller> {
    let claims = CursorClaims::peek(token).ok_or_else(invalid_token)?;
    let find = |cache: &Cache| {
        cache
            .cursor(&claims.cursor)
            .filter(|known| is_named_by(known, &claims))
    };
    let known = find(&gateway.cache);
    let issuer = gateway.cache.workspace(&claims.issuer);
    let noted_uid = known.as_ref().and_then(|known| known.issuer.1.as_ref());
    let uid = noted_uid
        .or(issuer.as_ref().map(|workspace| &workspace.uid))
        .ok_or_else(invalid_token)?;
    gateway
        .keys()
        .workspace(uid)
        .verify::<CursorClaims>(token, Timestamp::now())?;

    let known = match (known, &issuer) {
        (Some(known), _) => known,
        (None, Some(issuer)) => match ask_issuer(gateway, issuer, token, &claims).await? {
            Some(known) => known,
            None => gateway
                .cache
                .expect(MIRROR_LAG, find)
                .await
                .ok_or_else(invalid_token)?,
        },
        (None, None) => return Err(invalid_token()),
    };
    let workspace = gateway
        .cache
        .workspace(&known.view.workspace)
        .ok_or_else(invalid_token)?;
    // Only a transfer takes a token beyond the very object that signed it.
    if workspace.id == claims.issuer
        && workspace.uid != *known.issuer.1.as_ref().unwrap_or(&workspace.uid)
    {
        return Err(invalid_token());
    }
    Ok(CursorCaller {
        token: token.into(),
        workspace,
        known,
    })
}

fn is_named_by(known: &KnownCursor, claims: &CursorClaims) -> bool {
    known.issuer.0 == claims.issuer
        && known
            .nonce
            .as_ref()
            .is_none_or(|nonce| *nonce == claims.nonce)
}

/// A cursor that was spawned a moment ago has no object yet, but its pod knows it.
async fn ask_issuer(
    gateway: &Gateway,
    issuer: &KnownWorkspace,
    token: &str,
    claims: &CursorClaims,
) -> Result<Option<Arc<KnownCursor>>> {
    let reservation = gateway
        .shares
        .admit(&format!("the new agents of {}", issuer.id))?;
    let Some(Me::Cursor(cursor)) =
        pod::peek(gateway, issuer, &reservation, token, "/v1/me").await?
    else {
        return Ok(None);
    };
    let view = api::Cursor {
        id: claims.cursor.clone(),
        workspace: issuer.id.clone(),
        ..*cursor
    };
    Ok(Some(Arc::new(KnownCursor {
        view,
        issuer: (issuer.id.clone(), None),
        nonce: None,
    })))
}
