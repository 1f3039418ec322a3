//! A member that someone uses without claiming it. It becomes theirs, so that no claim gets what they leave in it.

use agora_api::routes::{Action, People, RouteId};
use agora_api::{Code, Error, Result, Role};
use agora_common::pools::{self, Claim};
use jiff::Timestamp;

use super::write_claim;
use crate::cache::KnownWorkspace;
use crate::call::Call;
use crate::gateway::Gateway;
use crate::stored;

/// Each try but the first follows a fresh read, so only a member that never stops changing uses them up.
const TRIES: usize = 5;

/// Whether a person's call is about a member that waits. No other caller has a token for one.
pub fn is_for_unclaimed_member(call: &Call) -> bool {
    let object = call.workspace_if_any().and_then(|known| known.object());
    call.caller().home().is_none() && object.is_some_and(|object| pools::is_unclaimed(&object))
}

/// Takes the call's workspace out of its pool, if the call can change it.
///
/// The pod itself reports a takeover at the live view, and the controller notices a Cursor object.
pub async fn note_direct_use(call: &Call) -> Result<()> {
    let workspace = call.workspace()?;
    let route = call.route;
    if route.id == RouteId::CreateShareLink {
        let object = stored::read(&call.gateway, workspace).await?;
        if pools::is_unclaimed(&object) {
            let message = format!(
                "workspace {} waits in a pool, and a link would show whoever claims it: share it once it is claimed",
                workspace.id
            );
            return Err(Error::new(Code::Conflict, message));
        }
    }
    let only_watches = route.people == People::With(Role::Viewer);
    let leaves_nothing = [
        RouteId::StartWorkspace,
        RouteId::ResumeWorkspace,
        RouteId::ThawWorkspace,
        RouteId::DeleteWorkspace,
    ]
    .contains(&route.id);
    match route.action {
        Action::Describe | Action::Read => Ok(()),
        Action::Change | Action::CallTool if only_watches || leaves_nothing => Ok(()),
        Action::Change | Action::CallTool => take_out(&call.gateway, workspace).await,
    }
}

/// Returns once `workspace` is not one that a claim could get.
pub async fn take_out(gateway: &Gateway, workspace: &KnownWorkspace) -> Result<()> {
    let Some(mut object) = workspace.object() else {
        return Ok(());
    };
    let claim = Claim::new(pools::DIRECT.into(), Timestamp::now());
    for _ in 0..TRIES {
        if !pools::is_unclaimed(&object) || write_claim(gateway, &object, &claim).await? {
            return Ok(());
        }
        object = stored::read(gateway, workspace).await?;
    }
    let message = format!(
        "could not take {} out of its pool, so nothing was done; try again",
        workspace.id
    );
    Err(Error::new(Code::NotExecuted, message))
}
