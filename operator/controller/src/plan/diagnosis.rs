//! Turns the state of a pod that does not work into a reason that a person can act on.

use std::time::Duration;

use agora_crds::{condition::RUNNING, label};
use jiff::Timestamp;
use k8s_openapi::api::{
    core::v1::{ContainerStateTerminated, ContainerStatus, PersistentVolumeClaim, Pod},
    storage::v1::StorageClass,
};
use kube::ResourceExt;

use super::{Wait, deletion};
use crate::{
    objects::{self, MODULE_SECCOMP_PROFILE, SECCOMP_PROFILE},
    plan::observed::{Observed, is_deleted},
};

pub const STARTING: &str = "the pod is starting; the first start on a node also pulls its images";
pub const UNSCHEDULABLE: &str = "Unschedulable";

/// A volume that was made by hand binds within this time, with no StorageClass.
const BINDING: Duration = Duration::from_secs(3);
/// An autoscaler or a provisioner may yet make room.
const SCHEDULING: Duration = Duration::from_secs(30);
/// The kubelet restarts a container within this time, unless it keeps crashing.
const RESTARTING: Duration = Duration::from_secs(30);
/// A pod-agent that has started listens within this time.
const LISTENING: Duration = Duration::from_secs(10);
/// A pod that is still there this long after its grace period is probably on a lost node.
const TERMINATING: Duration = Duration::from_secs(30);

pub fn diagnose(observed: &Observed, pod: &Pod) -> Wait {
    let claims = [&observed.claim, &observed.profile_claim]
        .into_iter()
        .flatten();
    let own_problem = observed.report().and_then(|report| report.problem.as_ref());
    let stuck_since = observed
        .workspace
        .status
        .as_ref()
        .and_then(|status| status.condition(RUNNING));
    let stuck_since = stuck_since
        .filter(|running| running.status == "False")
        .map(|running| &running.last_transition_time);
    let stuck_since = stuck_since.max(pod.metadata.creation_timestamp.as_ref());
    let lingering = |wait: Wait| wait.blocking_after(RESTARTING, stuck_since, observed.now);
    claims
        .filter_map(|claim| missing_class(observed, claim))
        .next()
        .or_else(|| unschedulable(pod, observed.now))
        .or_else(|| {
            essential_problem(pod).map(|wait| {
                if wait.is_blocking {
                    wait
                } else {
                    lingering(wait)
                }
            })
        })
        .or_else(|| own_problem.map(|problem| lingering(Wait::passing("DesktopFailed", problem))))
        .or_else(|| unreachable(observed, pod))
        .unwrap_or_else(|| Wait::passing("PodStarting", STARTING))
}

/// What is wrong with a container that the workspace cannot do without, which is any but a module's.
pub fn essential_problem(pod: &Pod) -> Option<Wait> {
    containers(pod)
        .filter(|container| objects::module_in(&container.name).is_none())
        .find_map(container_problem)
}

pub fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status
        .iter()
        .flat_map(|status| [&status.init_container_statuses, &status.container_statuses])
        .flatten()
        .flatten()
}

pub fn container_problem(container: &ContainerStatus) -> Option<Wait> {
    let ContainerStatus { name, image, .. } = container;
    let state = container.state.as_ref()?;
    if let Some(exit) = state.terminated.as_ref().filter(|exit| exit.exit_code != 0) {
        return Some(crashed(name, exit));
    }
    let waiting = state.waiting.as_ref()?;
    let detail = waiting.message.as_deref().unwrap_or_default();
    Some(match waiting.reason.as_deref()? {
        "ContainerCreating" | "PodInitializing" => return None,
        // The message leaves out the detail, which alternates as the kubelet backs off.
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
            Wait::blocking(
                "ImageUnavailable",
                format!(
                    "the node cannot pull the image {image} of container {name}: check its name and the chart's images.pullSecrets"
                ),
            )
        }
        _ if detail.contains("seccomp") => Wait::blocking(
            "SeccompProfileMissing",
            format!(
                "the node lacks the seccomp profile {SECCOMP_PROFILE} or {MODULE_SECCOMP_PROFILE}: check the chart's seccomp DaemonSet and seccomp.kubeletRoot"
            ),
        ),
        "CrashLoopBackOff" => crashed(name, container.last_state.as_ref()?.terminated.as_ref()?),
        reason => Wait::passing(
            "ContainerFailed",
            format!("container {name} cannot start: {reason}: {detail}"),
        ),
    })
}

fn crashed(name: &str, exit: &ContainerStateTerminated) -> Wait {
    let last_line = exit
        .message
        .as_deref()
        .and_then(|log| log.trim_end().lines().next_back());
    let cause = match exit.reason.as_deref() {
        Some("OOMKilled") => "it ran out of memory; raise its limit".into(),
        _ => format!(
            "exit code {}: {}",
            exit.exit_code,
            last_line.unwrap_or("see its log")
        ),
    };
    Wait::passing(
        "ContainerCrashed",
        format!("container {name} has stopped: {cause}"),
    )
}

fn unschedulable(pod: &Pod, now: Timestamp) -> Option<Wait> {
    let conditions = pod.status.as_ref()?.conditions.as_ref()?;
    let refusal = conditions
        .iter()
        .find(|condition| condition.type_ == "PodScheduled" && condition.status == "False")?;
    let message = format!(
        "no node can take the pod: {}",
        refusal.message.as_deref().unwrap_or_default()
    );
    Some(Wait::passing(UNSCHEDULABLE, message).blocking_after(
        SCHEDULING,
        pod.metadata.creation_timestamp.as_ref(),
        now,
    ))
}

/// This wait never blocks calls, because the gateway may well reach a pod that the controller cannot.
fn unreachable(observed: &Observed, pod: &Pod) -> Option<Wait> {
    let error = observed.link.error.as_ref()?;
    let started = containers(pod).filter_map(|container| {
        container
            .state
            .as_ref()?
            .running
            .as_ref()?
            .started_at
            .as_ref()
    });
    let starting = Wait::passing("PodStarting", STARTING).blocking_after(
        LISTENING,
        started.max(),
        observed.now,
    );
    if !starting.is_blocking {
        return Some(starting);
    }
    let name = pod.name_any();
    Some(Wait::passing(
        "PodUnreachable",
        format!("the pod {name} does not answer the controller: {error}"),
    ))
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
                "the pod {name} has not stopped, so its node may be lost: once you are sure that the node is off, delete the Node or force the pod's deletion"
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
    let claim = [&observed.claim, &observed.profile_claim]
        .into_iter()
        .flatten()
        .find(|claim| is_deleted(&***claim))?;
    let message = format!(
        "waiting for the old volume claim {} to go",
        claim.name_any()
    );
    Some(Wait::passing("VolumeTerminating", message).recheck(Duration::from_secs(1)))
}

pub fn is_bound(claim: &PersistentVolumeClaim) -> bool {
    claim
        .spec
        .as_ref()
        .and_then(|spec| spec.volume_name.as_ref())
        .is_some_and(|volume| !volume.is_empty())
}

fn class_name(claim: &PersistentVolumeClaim) -> Option<&str> {
    claim.spec.as_ref()?.storage_class_name.as_deref()
}

pub fn class_of<'a>(
    observed: &'a Observed,
    claim: &PersistentVolumeClaim,
) -> Option<&'a StorageClass> {
    let name = class_name(claim)?;
    observed
        .storage_classes
        .iter()
        .map(|class| &**class)
        .find(|class| class.name_any() == name)
}

/// Whether the claim holds nothing yet, and the spec has been corrected since it was made.
pub fn has_wrong_class(observed: &Observed, claim: &PersistentVolumeClaim) -> bool {
    let wanted = observed.workspace.spec.storage.class_name.as_deref();
    let is_usable = wanted.is_none() && class_of(observed, claim).is_some();
    !is_bound(claim)
        && !objects::is_inherited(claim, &observed.workspace)
        && class_name(claim) != wanted
        && !is_usable
}

fn missing_class(observed: &Observed, claim: &PersistentVolumeClaim) -> Option<Wait> {
    if is_bound(claim) || class_of(observed, claim).is_some() {
        return None;
    }
    let lack = match class_name(claim) {
        Some(class) => format!("there is no StorageClass {class}"),
        None => "the cluster has no default StorageClass".into(),
    };
    let classes: Vec<_> = observed
        .storage_classes
        .iter()
        .map(|class| class.name_any())
        .collect();
    let message = format!(
        "the volume claim {} is not bound, and {lack}: set spec.storage.className to one of [{}]{}",
        claim.name_any(),
        classes.join(", "),
        if claim.labels().contains_key(label::PROFILE) {
            ", and delete this claim"
        } else {
            ""
        }
    );
    let since = claim.metadata.creation_timestamp.as_ref();
    Some(
        Wait::passing("StorageClassNotFound", message).blocking_after(BINDING, since, observed.now),
    )
}
