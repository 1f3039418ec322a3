//! A pod that has no node, or whose node has failed.

use k8s_openapi::api::core::v1::Pod;

use super::{Evidence, pod_condition};
use crate::plan::Wait;

pub const UNSCHEDULABLE: &str = "Unschedulable";
pub const LOST: &str = "NodeLost";
pub const NOT_READY: &str = "NodeNotReady";
pub const LEAVING: &str = "NodeOutOfService";
const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";

pub fn name(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref()
}

/// This never blocks by itself. Even a selector that no node has may be that of a pool which an autoscaler can grow.
pub fn unschedulable(pod: &Pod) -> Option<Wait> {
    let refusal = pod_condition(pod, "PodScheduled", "False")?;
    let detail = refusal.message.as_deref().unwrap_or_default();
    let is_tied = [
        "volume node affinity conflict",
        "PersistentVolume's node affinity",
    ]
    .iter()
    .any(|sign| detail.contains(sign));
    let message = if is_tied {
        format!(
            "its volume is tied to a node or zone, and no node there can take the pod yet: {detail}"
        )
    } else {
        format!("no node can take the pod yet: {detail}")
    };
    Some(Wait::passing(UNSCHEDULABLE, message))
}

/// What is wrong with the node of a pod that does not answer. One that answers works, whatever its kubelet does.
pub fn problem(evidence: &Evidence, pod: &Pod) -> Option<Wait> {
    if evidence.answers {
        return None;
    }
    let name = name(pod)?;
    let node = evidence.findings?.node.as_ref()?;
    let conditions = node.status.as_ref()?.conditions.as_ref()?;
    let ready = conditions.iter().find(|it| it.type_ == "Ready")?;
    if ready.status == "True" {
        return None;
    }
    let mut taints = node.spec.iter().flat_map(|it| it.taints.iter().flatten());
    if taints.any(|taint| taint.key == OUT_OF_SERVICE) {
        let message = format!(
            "the node {name} is out of service: waiting for Kubernetes to remove the pod and free its volume"
        );
        return Some(Wait::passing(LEAVING, message));
    }
    if ready.status == "False" {
        let detail = ready.message.as_deref().unwrap_or_default();
        let message = format!("the node {name} is not ready: {detail}");
        return Some(Wait::passing(NOT_READY, message));
    }
    let message = format!(
        "its node {name} has stopped reporting, and the pod does not answer. It goes on if the node comes back. {}",
        remedy(name)
    );
    Some(Wait::blocking(LOST, message))
}

/// Only a person can know that the node has stopped writing to the volume. The taint then frees both the pod and the
/// volume, whereas a forced deletion of the pod leaves the volume attached for another six minutes.
pub fn remedy(node: &str) -> String {
    format!(
        "Once you are sure that the node is off, free the pod and its volume with: kubectl taint node {node} {OUT_OF_SERVICE}=nodeshutdown:NoExecute"
    )
}
