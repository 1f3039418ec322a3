//! What happens at a Workspace's `ttl`.
//!
//! It is deleted, unless a GitOps tool manages it. Such a tool would create it again, with a new `ttl` and perhaps an
//! empty volume, for ever. So that Workspace is only stopped, and its deletion is left to the tool.

use agora_common::pools;
use agora_crds::{Workspace, annotation};
use jiff::Timestamp;
use kube::ResourceExt;

use super::{Wait, observed::Observed};

/// The label or annotation that each tool puts on what it manages.
const GITOPS_MARKS: [(&str, &str); 6] = [
    ("argocd.argoproj.io/tracking-id", "Argo CD"),
    ("argocd.argoproj.io/instance", "Argo CD"),
    ("kustomize.toolkit.fluxcd.io/name", "Flux"),
    ("helm.toolkit.fluxcd.io/name", "Flux"),
    ("configmanagement.gke.io/managed", "Config Sync"),
    ("objectset.rio.cattle.io/hash", "Fleet"),
];

/// When its `ttl` has passed. For a pool's member that counts from the claim, so the time that it waited costs nothing.
pub fn ends_at(observed: &Observed) -> Option<Timestamp> {
    let workspace = &*observed.workspace;
    if pools::is_unclaimed(workspace) {
        return None;
    }
    let created = workspace.creation_timestamp()?.0;
    // The claim counts for a member that has left its pool too. A copy of a manifest may name one from before it was made.
    let claimed = pools::time(workspace, annotation::CLAIMED_AT);
    let began = claimed.map_or(created, |claimed| claimed.max(created));
    began
        .checked_add(workspace.spec.ttl.as_ref()?.duration()?)
        .ok()
}

/// When the controller deletes it.
pub fn expires_at(observed: &Observed) -> Option<Timestamp> {
    ends_at(observed).filter(|_| manager(&observed.workspace).is_none())
}

/// Whether its `ttl` has passed, and it is to stay stopped rather than be deleted.
pub fn has_lapsed(observed: &Observed) -> bool {
    objection(observed).is_some()
}

pub fn objection(observed: &Observed) -> Option<Wait> {
    let tool = manager(&observed.workspace)?;
    let end = ends_at(observed).filter(|end| *end <= observed.now)?;
    let message = format!(
        "its ttl passed at {end}, and {tool} would create it again if it were deleted: remove it from {tool}'s source, \
         or raise or remove spec.ttl there"
    );
    Some(Wait::blocking("Expired", message))
}

fn manager(workspace: &Workspace) -> Option<&'static str> {
    let has = |mark: &str| {
        workspace.labels().contains_key(mark) || workspace.annotations().contains_key(mark)
    };
    let (_, tool) = GITOPS_MARKS.into_iter().find(|(mark, _)| has(mark))?;
    Some(tool)
}
