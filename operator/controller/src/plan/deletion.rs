//! Deleting a workspace. Its pod saves and goes first, then its forks get their copies, and only then is it let go.

use std::{sync::Arc, time::Duration};

use agora_crds::{OnDelete, Workspace, WorkspacePhase as Phase, annotation};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::{
    Step, Wait, diagnosis,
    lifecycle::{Lifecycle, has_finalizer, resting_phase},
    volume,
};
use crate::plan::observed::{Observed, has_ended, is_deleted};

const DELETING: &str = "Deleting";
const FORK_PENDING: &str = "ForkPending";
/// The reasons of a `Ready` that is false only because the workspace is being deleted.
pub const DELETION_REASONS: [&str; 2] = [DELETING, FORK_PENDING];
/// A fork of a fork does not queue the first source when it gets its copy.
const FORK_POLL: Duration = Duration::from_secs(2);
const MOST_FORKS_NAMED: usize = 5;
/// The init container in which Velero writes a volume's files back.
const RESTORING_CONTAINER: &str = "restore-wait";

/// Whether `source` is kept for `fork` to copy. A fork that is made after its source's deletion comes too late.
pub fn is_kept_for(source: &Workspace, fork: &Workspace) -> bool {
    match &source.metadata.deletion_timestamp {
        None => true,
        Some(deleted) => {
            has_finalizer(source) && fork.metadata.creation_timestamp.as_ref() <= Some(deleted)
        }
    }
}

/// Why the deletion must wait. It has no time limit, since giving up would lose the only copy of the data.
pub fn awaited_forks(observed: &Observed) -> Option<Wait> {
    if observed.pending_forks.is_empty() {
        return None;
    }
    let names = &observed.pending_forks[..observed.pending_forks.len().min(MOST_FORKS_NAMED)];
    let message = format!(
        "it will be deleted once its forks have their copies, and waits for {}; if a fork cannot start, put it right or delete it",
        names.join(", ")
    );
    Some(Wait::blocking(FORK_PENDING, message).recheck(FORK_POLL))
}

/// During a foreground or orphaning deletion, Kubernetes would take a new pod away at once.
pub fn is_being_collected(workspace: &Workspace) -> bool {
    workspace
        .finalizers()
        .iter()
        .any(|finalizer| ["foregroundDeletion", "orphan"].contains(&finalizer.as_str()))
}

/// The pod saves when it is deleted. The volume is purged only after that, and a named profile's never.
pub fn finalize(observed: &Observed) -> Lifecycle {
    let mut wait = Wait::blocking(DELETING, "the workspace is being deleted");
    let mut steps = Vec::new();
    match observed.pod.as_deref() {
        Some(pod) if is_deleted(pod) => {
            let terminating = diagnosis::terminating(pod, observed.now);
            wait = if terminating.is_blocking {
                terminating
            } else {
                wait.recheck(Duration::from_secs(30))
            };
        }
        Some(_) => steps.push(Step::DeletePod),
        None => {
            steps.extend(if purges(observed) {
                Some(Step::DeleteClaim)
            } else {
                volume::marking(observed)
            });
            if has_finalizer(&observed.workspace) {
                steps.push(Step::RemoveFinalizer);
            }
        }
    }
    let phase = if observed.pod.is_some() {
        Phase::Suspending
    } else {
        resting_phase(observed)
    };
    Lifecycle {
        phase,
        wait: Some(wait),
        steps,
        ..Lifecycle::default()
    }
}

fn purges(observed: &Observed) -> bool {
    let workspace = &*observed.workspace;
    let is_asked = workspace.spec.storage.on_delete == OnDelete::Delete
        || workspace
            .annotations()
            .get(annotation::PURGE)
            .is_some_and(|purge| purge == "true");
    let has_claim = observed
        .claim
        .as_deref()
        .is_some_and(|claim| !is_deleted(claim));
    is_asked && has_claim && volume::objection(observed).is_none()
}

pub fn abandoned(pods: &[Arc<Pod>]) -> Vec<Arc<Pod>> {
    pods.iter()
        .filter(|pod| is_abandoned(pod))
        .cloned()
        .collect()
}

/// Whether a pod of ours must be deleted because it has no owner, as after a restore from a backup. It holds a
/// workspace's volume and name, but has the key of a Workspace that is gone.
pub fn is_abandoned(pod: &Pod) -> bool {
    pod.owner_references().is_empty() && !is_deleted(pod) && !is_restoring_files(pod)
}

pub fn is_restoring_files(pod: &Pod) -> bool {
    let mut declared = pod
        .spec
        .iter()
        .flat_map(|spec| spec.init_containers.iter().flatten());
    let has_finished = diagnosis::containers(pod).any(|container| {
        let exit = container
            .state
            .as_ref()
            .and_then(|state| state.terminated.as_ref());
        container.name == RESTORING_CONTAINER && exit.is_some_and(|exit| exit.exit_code == 0)
    });
    declared.any(|container| container.name == RESTORING_CONTAINER)
        && !has_finished
        && !has_ended(pod)
}
