//! A pod or a claim that has to go before the next pod can start.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::ResourceExt;

use super::{DEADLINE, Evidence, nodes};
use crate::plan::{
    Wait, deletion,
    observed::{Observed, is_deleted},
};

/// A pod that is still there this long after its grace period is probably on a lost node.
const TERMINATING: Duration = Duration::from_secs(30);

/// Why a pod that has been deleted is still there.
pub fn stopping(evidence: &Evidence, pod: &Pod) -> Wait {
    let Some(wait) = nodes::problem(evidence, pod) else {
        return terminating(pod, evidence.now);
    };
    let since = pod.metadata.deletion_timestamp.as_ref();
    wait.blocking_after(DEADLINE, since, evidence.now)
}

pub fn terminating(pod: &Pod, now: Timestamp) -> Wait {
    let name = pod.name_any();
    let wait = Wait::passing(
        "PodTerminating",
        format!("waiting for the pod {name} to stop"),
    );
    match wait.blocking_after(TERMINATING, pod.metadata.deletion_timestamp.as_ref(), now) {
        wait if !wait.is_blocking => wait,
        _ => Wait::blocking(
            "PodStuckTerminating",
            format!(
                "the pod {name} has not stopped, so its node may be lost. {}",
                nodes::remedy(nodes::name(pod).unwrap_or_default())
            ),
        ),
    }
}

/// A pod of an earlier Workspace of this name, or of none, may still have the volume open.
fn is_predecessor(pod: &Pod) -> bool {
    let owners = pod.owner_references();
    owners.is_empty() || owners.iter().any(|owner| owner.kind == "Workspace")
}

/// What an earlier Workspace of this name has yet to let go of.
pub fn leftover(observed: &Observed) -> Option<Wait> {
    if let Some(pod) = observed.other_pods.iter().find(|pod| is_predecessor(pod)) {
        if deletion::is_restoring_files(pod) && !is_deleted(&**pod) {
            let message = format!(
                "the pod {} is restoring the volume's files from a backup: wait for it, or delete it to start without them",
                pod.name_any()
            );
            return Some(Wait::blocking("VolumeRestoring", message));
        }
        return Some(terminating(pod, observed.now));
    }
    let claim = observed.claim.as_deref()?;
    is_deleted(claim).then(|| claim_terminating(claim, observed.now))
}

pub fn claim_terminating(claim: &PersistentVolumeClaim, now: Timestamp) -> Wait {
    let message = format!(
        "waiting for the old volume claim {} to go",
        claim.name_any()
    );
    let since = claim.metadata.deletion_timestamp.as_ref();
    let wait = Wait::passing("VolumeTerminating", message);
    let wait = wait.blocking_after(DEADLINE, since, now);
    wait.recheck(Duration::from_secs(1))
}
