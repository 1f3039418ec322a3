//! A workspace's network rules, which are a field of its Workspace.

use std::time::Duration;

use agora_api::{self as api, AllowHost, Code, Error, Network, NetworkStatus, Result};
use agora_crds::{self as crds, ApiForm, Workspace};
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::cache::no_workspace;
use crate::call::Call;
use crate::gateway::ask_kubernetes;
use crate::hold::running_at;
use crate::proxy;
use crate::stored::{self, Stored};

/// How often a change is tried, when others write the Workspace at the same time.
const ATTEMPTS: u32 = 20;
/// How long a running pod gets to take new rules, which it usually does in a few milliseconds.
const DELIVERY_TIME: Duration = Duration::from_secs(10);
const DELIVERY_POLL: Duration = Duration::from_millis(20);

pub async fn read(call: &Call) -> Result<Network> {
    // Only the pod knows whether a cursor's token still counts.
    live(call).await?;
    // A client may edit this and put it back, which from an older copy would undo a change.
    let known = call.workspace()?;
    match stored::shared_read(&call.gateway, known).await {
        Stored::Same(object) => Ok(object.spec.network.to_api()),
        Stored::Successor { .. } | Stored::Gone => Err(no_workspace(&known.id)),
        Stored::Unknown => Ok(known.view()?.config.network),
    }
}

pub async fn status(call: &Call) -> Result<NetworkStatus> {
    let path = format!("/v1/workspaces/{}/network/status", call.workspace()?.id);
    match proxy::peek_as(call, &path).await {
        Err(error) if error.code == Code::NotFound => Ok(NetworkStatus {
            enforced: Some(false),
            enforcement: Some(agora_common::convert::POD_WITHOUT_RULES.into()),
            refused: Vec::new(),
        }),
        answer => Ok(answer?.unwrap_or_default()),
    }
}

pub async fn replace(call: &Call) -> Result<Network> {
    let rules: Network = call.json()?;
    change(call, |_| Ok(rules.clone())).await
}

pub async fn allow(call: &Call) -> Result<Network> {
    let AllowHost { host } = call.json()?;
    change(call, |rules| rules.allowing(&host)).await
}

/// Refuses rules that this installation does not give a workspace.
pub fn check(call: &Call, rules: &Network, sandbox: bool) -> Result<()> {
    let settings = &call.gateway.settings;
    rules.check(sandbox || settings.force_sandbox)?;
    if rules.direct && !settings.allow_direct {
        let message =
            "network.direct is true, which needs the chart's workspaces.network.allowDirect";
        return Err(Error::new(Code::Forbidden, message));
    }
    Ok(())
}

/// Returns once the rules are stored, and a pod that runs has them.
async fn change(call: &Call, edit: impl Fn(Network) -> Result<Network>) -> Result<Network> {
    let mut attempts = 1;
    let stored = loop {
        match store(call, &edit).await {
            Err(error) if error.code == Code::Conflict && attempts < ATTEMPTS => attempts += 1,
            outcome => break outcome??,
        }
    };
    let late = |_| {
        let message = "the rules are stored, but the workspace's pod has not taken them; see its condition NetworkEnforced";
        Error::new(Code::Timeout, message)
    };
    timeout(DELIVERY_TIME, delivered(call, &stored))
        .await
        .map_err(late)??;
    Ok(stored.spec.network.to_api())
}

/// The outer error is the API server's, and the inner one a refusal of the rules. The write names the version that was
/// read, so that it undoes no other change.
async fn store(
    call: &Call,
    edit: impl Fn(Network) -> Result<Network>,
) -> Result<Result<Workspace>> {
    let known = call.workspace()?;
    let objects = Api::<Workspace>::namespaced(
        call.gateway.kube.clone(),
        known.id.namespace().unwrap_or_default(),
    );
    let object = stored::read(&call.gateway, known).await?;
    let checked = edit(object.spec.network.to_api())
        .and_then(|rules| check(call, &rules, object.spec.sandbox).map(|()| rules));
    let rules = match checked {
        Ok(rules) => crds::Network::from_api(&rules),
        Err(refusal) => return Ok(Err(refusal)),
    };
    let patch = json!({"metadata": {"resourceVersion": object.resource_version()}, "spec": {"network": rules}});
    let params = PatchParams {
        field_manager: Some("agora-gateway".into()),
        ..PatchParams::default()
    };
    ask_kubernetes(
        "store the rules",
        objects.patch(known.id.name(), &params, &Patch::Merge(patch)),
    )
    .await
    .map(Ok)
}

/// Waits until the pod has the rules of `stored` or later ones, unless there is no pod.
async fn delivered(call: &Call, stored: &Workspace) -> Result<()> {
    let known = call.workspace()?;
    loop {
        let object = known.object().ok_or_else(|| no_workspace(&known.id))?;
        if object.metadata.generation >= stored.metadata.generation {
            let wanted = object.spec.network.to_api();
            if running_at(&object).is_none()
                || live(call)
                    .await?
                    .is_some_and(|pod| pod.config.network == wanted)
            {
                return Ok(());
            }
        }
        sleep(DELIVERY_POLL).await;
    }
}

async fn live(call: &Call) -> Result<Option<api::Workspace>> {
    proxy::peek_as(call, &format!("/v1/workspaces/{}", call.workspace()?.id)).await
}
