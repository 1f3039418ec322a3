//! Checking a cursor's token, and finding the workspace that the cursor is in now.
//!
//! A pod holds its own key, so it can sign any claims. A token therefore counts for a Cursor object only if that
//! cursor began in the workspace that signed it.

use std::sync::Arc;
use std::time::Duration;

use agora_api::token::{Claims, CursorClaims, invalid_token};
use agora_api::{self as api, Me, Result};
use jiff::Timestamp;
use tokio::sync::Semaphore;

use crate::cache::{Cache, KnownCursor, KnownWorkspace};
use crate::gateway::Gateway;
use crate::pod;

/// How long after a token is made the objects that it names may appear.
pub const MIRROR_LAG: Duration = Duration::from_secs(2);
/// The places for tokens that wait for their workspace to appear. Anyone can take one, so they are few.
static UNPROVEN_TOKENS: Semaphore = Semaphore::const_new(64);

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
    let signer = check_signature(gateway, token, &claims).await?;

    let cache = &gateway.cache;
    let find = |cache: &Cache| {
        object_named_by(cache, &claims)
            .filter(|known| known.issuer.1.as_ref().is_none_or(|uid| *uid == signer))
    };
    let issuer = cache
        .workspace(&claims.issuer)
        .filter(|issuer| issuer.uid == signer);
    let known = match (find(cache), &issuer) {
        (Some(known), _) => known,
        (None, Some(issuer)) => match ask_issuer(gateway, issuer, token, &claims).await? {
            Some(known) => known,
            None => cache
                .expect(MIRROR_LAG, find)
                .await
                .ok_or_else(invalid_token)?,
        },
        (None, None) => return Err(invalid_token()),
    };

    // Only a transfer takes a token beyond the very object that signed it.
    let home = |cache: &Cache| {
        cache
            .workspace(&known.view.workspace)
            .filter(|home| home.id != claims.issuer || home.uid == signer)
    };
    // Without its UID to go by, a wait could end with a later workspace of that name.
    let patience = if known.view.workspace == claims.issuer {
        MIRROR_LAG
    } else {
        Duration::ZERO
    };
    let workspace = cache
        .expect(patience, home)
        .await
        .ok_or_else(invalid_token)?;
    Ok(CursorCaller {
        token: token.into(),
        workspace,
        known,
    })
}

/// Returns the UID of the Workspace whose key signed the token.
///
/// The first token of a new workspace can arrive before the watch reports that workspace, and looks
/// like a forgery until then. So a token that does not verify is given a moment. It gets that
/// whatever it names, so the delay tells a stranger nothing.
async fn check_signature(gateway: &Gateway, token: &str, claims: &CursorClaims) -> Result<String> {
    let signer = |cache: &Cache| {
        let noted = object_named_by(cache, claims).and_then(|known| known.issuer.1.clone());
        let uid = match noted {
            Some(uid) => uid,
            None => cache.workspace(&claims.issuer)?.uid.clone(),
        };
        let key = gateway.keys().workspace(&uid);
        let verified = key.verify::<CursorClaims>(token, Timestamp::now());
        verified.is_ok().then_some(uid)
    };
    if let Some(uid) = signer(&gateway.cache) {
        return Ok(uid);
    }
    if let Ok(_place) = UNPROVEN_TOKENS.try_acquire()
        && let Some(uid) = gateway.cache.expect(MIRROR_LAG, signer).await
    {
        return Ok(uid);
    }
    Err(invalid_token())
}

fn object_named_by(cache: &Cache, claims: &CursorClaims) -> Option<Arc<KnownCursor>> {
    let known = cache.cursor(&claims.cursor)?;
    let has_nonce = known
        .nonce
        .as_ref()
        .is_none_or(|nonce| *nonce == claims.nonce);
    (known.issuer.0 == claims.issuer && has_nonce).then_some(known)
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
