//! A workspace's credentials, by name. The gateway never has their values.

use std::time::Duration;

use agora_api::{Code, Credential, Error, List, NewCursor, Result, WorkspaceId};
use agora_common::credentials::{self, POD_WITHOUT_CREDENTIALS};
use agora_crds::Workspace;
use tokio::time::timeout;

use crate::cache::no_workspace;
use crate::call::Call;
use crate::proxy;

/// How long to wait for the controller to read the Secrets of a spec that has just been applied.
const STATUS_LAG: Duration = Duration::from_secs(2);

/// A pod that runs says what it really has. Otherwise the Workspace answers, so nothing is woken.
pub async fn list(call: &Call) -> Result<List<Credential>> {
    let known = call.workspace()?;
    let path = format!("/v1/workspaces/{}/credentials", known.id);
    match proxy::peek_as(call, &path).await {
        Ok(Some(live)) => return Ok(live),
        Ok(None) => {}
        // A pod that is older than credentials has no such route, and the status says so.
        Err(error) if error.code == Code::NotFound => {}
        Err(error) => return Err(error),
    }
    let mut versions = known.follow();
    let described = versions.wait_for(|now| now.as_deref().is_none_or(has_current_status));
    timeout(STATUS_LAG, described).await.ok();
    let object = known.object().ok_or_else(|| no_workspace(&known.id))?;
    Ok(List {
        items: credentials::list(&object),
    })
}

/// A pod that is older than credentials would refuse them only as an unknown field, which names no remedy.
pub fn check_new_cursor(call: &Call) -> Result<()> {
    let object = call.workspace()?.object();
    if object.is_some_and(|object| credentials::has_outdated_pod(&object))
        && !call.json::<NewCursor>()?.credentials.is_empty()
    {
        return Err(Error::new(Code::Conflict, POD_WITHOUT_CREDENTIALS));
    }
    Ok(())
}

/// The member would refuse a name that it lacks too, but only after the claim had used it up.
pub fn check_claim(call: &Call, pool: &WorkspaceId, request: &NewCursor) -> Result<()> {
    let Some(object) = call.gateway.cache.pool(pool) else {
        return Ok(());
    };
    let declared = object.spec.template.credentials.iter();
    let names: Vec<&str> = declared.map(|credential| &*credential.name).collect();
    let mut asked = request.credentials.iter();
    let Some(unknown) = asked.find(|name| !names.contains(&name.as_str())) else {
        return Ok(());
    };
    let listed = if names.is_empty() {
        "none".into()
    } else {
        names.join(", ")
    };
    Err(Error::invalid(format!(
        "the template of pool {pool} has no credential named {unknown:.80?}; it has {listed}"
    )))
}

fn has_current_status(workspace: &Workspace) -> bool {
    let status = workspace.status.as_ref();
    status.is_some_and(|status| status.observed_generation == workspace.metadata.generation)
}
