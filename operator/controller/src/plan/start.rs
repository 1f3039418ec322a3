//! The objects that a start creates.

use agora_crds::WorkspaceStatus;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret, ServiceAccount};

use super::{
    events::{self, Event},
    network::{self, PolicyChange},
    observed::Observed,
};
use crate::objects::{self, ClaimMarks};

/// A pod and all that it needs, in the order in which they are written.
pub struct Start {
    pub claim: PersistentVolumeClaim,
    /// Whether the plan took an existing claim into account. If it did not and an earlier workspace turns out to have
    /// left one, the start is called off, because nothing has checked that this workspace may open that data.
    pub knows_of_claim: bool,
    /// These are written before the pod runs, so that they never say less than what the volume may hold.
    pub marks: ClaimMarks,
    /// This is published once the claim is marked as the workspace's own.
    pub event: Option<Event>,
    pub key: Secret,
    pub policy: Option<PolicyChange>,
    /// All the workspaces of a namespace share it, so it is written only if the pod is refused without it.
    pub account: ServiceAccount,
    /// The pod comes last, so that it never runs without its NetworkPolicy or waits for a retry of a mount.
    pub pod: Pod,
    /// The second try after a refusal. It does not request what the last run needed, for which a quota may have no room.
    pub modest_pod: Pod,
}

pub fn start(observed: &Observed, pod: Pod, status: &WorkspaceStatus) -> Start {
    let workspace = &*observed.workspace;
    let settings = &*observed.settings;
    Start {
        claim: objects::workspace_claim(workspace, settings),
        knows_of_claim: observed.claim.is_some(),
        marks: ClaimMarks::of(workspace, settings),
        event: events::data_reused(observed),
        key: objects::key_secret(workspace, &observed.key),
        policy: network::policy_change(observed, status),
        account: objects::service_account(workspace),
        modest_pod: objects::with_usual_request(&pod, workspace, settings),
        pod,
    }
}
