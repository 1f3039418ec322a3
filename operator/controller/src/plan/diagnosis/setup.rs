//! What a node does for a pod before its containers start: it attaches, mounts, makes a network and pulls.
//!
//! The pod's status says nothing during those steps, so this goes by its Events.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;

use super::{
    Evidence,
    history::{any, is_error, occurrences},
    nodes,
};
use crate::plan::{Wait, observed::endpoint};

/// A node that has just joined has its storage and network plugins running within this time.
pub const PLUGINS_STARTING: Duration = Duration::from_secs(120);

/// A step that can fail, and that Kubernetes then tries again.
struct Step {
    /// The reasons of the Events that say so.
    failures: &'static [&'static str],
    /// The reasons of the Events that show the pod to be past it.
    passed: &'static [&'static str],
    reason: &'static str,
    complaint: &'static str,
    /// How long errors may go on before they count as blocking. Without this, only the deadline ends the wait.
    patience: Option<Duration>,
}

/// The last step comes first, since a pod that fails there has passed the others.
const STEPS: [Step; 4] = [
    Step {
        failures: &["FailedCreatePodSandBox"],
        passed: &["Pulling", "Pulled"],
        reason: "PodSandboxFailed",
        complaint: "cannot set up the pod's network or runtime",
        patience: Some(PLUGINS_STARTING),
    },
    // A disk that is still being detached from another node gives errors for minutes. A mount that waits for it only
    // says that it has timed out, so this goes before the mount.
    Step {
        failures: &["FailedAttachVolume"],
        passed: &["SuccessfulAttachVolume", "Pulling", "Pulled"],
        reason: "VolumeAttachFailed",
        complaint: "does not have the volume attached yet",
        patience: None,
    },
    Step {
        failures: &["FailedMount"],
        passed: &["Pulling", "Pulled"],
        reason: "VolumeMountFailed",
        complaint: "cannot mount a volume",
        patience: Some(PLUGINS_STARTING),
    },
    Step {
        failures: &["NetworkNotReady"],
        passed: &["Pulling", "Pulled"],
        reason: "PodSandboxFailed",
        complaint: "has no network for pods yet",
        patience: None,
    },
];

/// Where a pod that is slow to get its address has got to.
pub fn progress(evidence: &Evidence, pod: &Pod) -> Option<Wait> {
    if evidence.findings.is_none() || endpoint(pod).is_some() {
        return None;
    }
    let node = nodes::name(pod)?;
    for step in &STEPS {
        if let Some(wait) = failure(evidence, pod, node, step) {
            return Some(wait);
        }
    }
    let pulled = occurrences(evidence, pod, &["Pulled"], any);
    if let Some(pulling) = occurrences(evidence, pod, &["Pulling"], any)
        && pulled.as_ref().is_none_or(|it| it.last <= pulling.last)
    {
        let message = format!("the node {node} is busy: {}", pulling.message);
        return Some(Wait::passing("ImagePulling", message));
    }
    let message = format!(
        "waiting for the node {node} to attach and mount the volume, and to set up the pod's network"
    );
    pulled
        .is_none()
        .then(|| Wait::passing("VolumeAttaching", message))
}

fn failure(evidence: &Evidence, pod: &Pod, node: &str, step: &Step) -> Option<Wait> {
    let failures = occurrences(evidence, pod, step.failures, any)?;
    let passed = occurrences(evidence, pod, step.passed, any);
    if passed.is_some_and(|passed| passed.last >= failures.last) {
        return None;
    }
    let errors = occurrences(evidence, pod, step.failures, is_error);
    let has_lasted = match (errors, step.patience) {
        (Some(errors), Some(patience)) => errors.have_lasted(patience),
        _ => false,
    };
    let message = format!("the node {node} {}: {}", step.complaint, failures.message);
    Some(Wait::passing(step.reason, message).blocking_if(has_lasted))
}
