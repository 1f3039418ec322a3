//! A container that does not start or does not stay up.

use std::time::Duration;

use k8s_openapi::{
    api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod},
    apimachinery::pkg::apis::meta::v1::Time,
};

use super::{Evidence, history::occurrences, images, last_progress};
use crate::{
    objects::{self, MODULE_SECCOMP_PROFILE, SECCOMP_PROFILE},
    plan::{Wait, observed::Observed},
};

pub const NO_SECCOMP_PROFILE: &str = "SeccompProfileMissing";

/// The kubelet restarts a container within this time, unless it keeps crashing.
const RESTARTING: Duration = Duration::from_secs(30);
/// On a node that has just joined, the chart's DaemonSet pulls its image and writes the profiles within this time.
const INSTALLING: Duration = Duration::from_secs(120);

pub fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status
        .iter()
        .flat_map(|status| [&status.init_container_statuses, &status.container_statuses])
        .flatten()
        .flatten()
}

/// The containers that the workspace cannot do without, which are all but the modules'.
fn essential(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    containers(pod).filter(|container| objects::module_in(&container.name).is_none())
}

pub fn essential_problem(pod: &Pod) -> Option<Wait> {
    essential(pod).find_map(container_problem)
}

/// When the last of the essential containers that are running started.
pub fn last_start(pod: &Pod) -> Option<&Time> {
    essential(pod)
        .filter_map(|container| container.state.as_ref()?.running.as_ref())
        .filter_map(|running| running.started_at.as_ref())
        .max()
}

/// Like [`essential_problem`], but blocking once it has lasted for longer than its kind does.
pub fn problem(evidence: &Evidence, pod: &Pod) -> Option<Wait> {
    let (container, wait) = essential(pod).find_map(|it| Some((it, container_problem(it)?)))?;
    Some(match wait.reason {
        images::UNAVAILABLE => images::with_history(wait, evidence, pod, container),
        NO_SECCOMP_PROFILE => {
            let names_it = |message: &str| message.contains("seccomp");
            match occurrences(evidence, pod, &["Failed"], names_it) {
                Some(it) => wait.blocking_after(INSTALLING, Some(&Time(it.first)), evidence.now),
                None => wait,
            }
        }
        _ if wait.is_blocking => wait,
        _ => {
            let since = last_progress(evidence, pod);
            wait.blocking_after(RESTARTING, Some(&since), evidence.now)
        }
    })
}

/// What the pod-agent says is wrong. Its time runs from the desktop container's start, however late that was.
pub fn reported_problem(observed: &Observed, pod: &Pod) -> Option<Wait> {
    let evidence = &observed.evidence();
    let wait = Wait::passing("DesktopFailed", observed.report()?.problem.as_ref()?);
    let progress = last_progress(evidence, pod);
    let since = last_start(pod).max(Some(&progress));
    Some(wait.blocking_after(RESTARTING, since, evidence.now))
}

pub fn container_problem(container: &ContainerStatus) -> Option<Wait> {
    let state = container.state.as_ref()?;
    if let Some(exit) = state.terminated.as_ref().filter(|exit| exit.exit_code != 0) {
        return Some(crashed(container, exit));
    }
    let waiting = state.waiting.as_ref()?;
    let detail = waiting.message.as_deref().unwrap_or_default();
    if let Some(wait) = images::wrong_architecture(container, detail) {
        return Some(wait);
    }
    let reason = waiting.reason.as_deref()?;
    Some(match reason {
        "ContainerCreating" | "PodInitializing" => return None,
        "ErrImagePull"
        | "ImagePullBackOff"
        | "RegistryUnavailable"
        | "InvalidImageName"
        | "ErrImageNeverPull" => images::unavailable(container, reason, detail),
        _ if detail.contains("seccomp") => Wait::passing(
            NO_SECCOMP_PROFILE,
            format!(
                "the node lacks the seccomp profile {SECCOMP_PROFILE} or {MODULE_SECCOMP_PROFILE}: if that lasts, check the chart's seccomp DaemonSet and seccomp.kubeletRoot"
            ),
        ),
        "CrashLoopBackOff" => crashed(
            container,
            container.last_state.as_ref()?.terminated.as_ref()?,
        ),
        _ => Wait::passing(
            "ContainerFailed",
            format!(
                "container {} cannot start: {reason}: {detail}",
                container.name
            ),
        ),
    })
}

fn crashed(container: &ContainerStatus, exit: &ContainerStateTerminated) -> Wait {
    let last_line = exit
        .message
        .as_deref()
        .and_then(|log| log.trim_end().lines().next_back());
    let cause = match (exit.reason.as_deref(), last_line) {
        (Some("OOMKilled"), _) => "it ran out of memory; raise its limit".into(),
        (_, Some(line)) => match images::wrong_architecture(container, line) {
            Some(wait) => return wait,
            None => format!("exit code {}: {line}", exit.exit_code),
        },
        (_, None) => format!("exit code {}: see its log", exit.exit_code),
    };
    Wait::passing(
        "ContainerCrashed",
        format!("container {} has stopped: {cause}", container.name),
    )
}
