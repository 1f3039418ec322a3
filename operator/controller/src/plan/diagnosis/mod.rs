//! Turns the state of a pod that does not work into a reason that a person can act on.
//!
//! Much that delays a start passes by itself, so a wait is blocking only once it is sure to need a person, has lasted
//! for longer than its kind does, or has reached the deadline. Every one ends when its cause does.

mod claims;
mod containers;
mod evidence;
mod history;
mod images;
mod nodes;
mod setup;
mod stopping;

use std::time::Duration;

use k8s_openapi::{
    api::core::v1::{Pod, PodCondition},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::ResourceExt;

pub use self::nodes::{UNSCHEDULABLE, name as node_name, unschedulable};
pub use self::{
    claims::{class_of, has_wrong_class, is_bound},
    containers::{container_problem, containers, essential_problem},
    evidence::Evidence,
    stopping::{claim_terminating, leftover, stopping, terminating},
};
use super::{Wait, sandbox};
use crate::plan::observed::Observed;

pub const STARTING: &str = "the pod is starting; the first start on a node also pulls its images";
const POD_STARTING: &str = "PodStarting";
const POD_UNREACHABLE: &str = "PodUnreachable";

/// This is time enough for an autoscaler to add a node, or for a disk to leave a node that has not let go of it.
const DEADLINE: Duration = Duration::from_secs(600);
/// A pod-agent that has started listens within this time.
const LISTENING: Duration = Duration::from_secs(10);

pub fn diagnose(observed: &Observed, pod: &Pod) -> Wait {
    let evidence = &observed.evidence();
    let cause = lack_of_place(evidence, pod)
        .or_else(|| sandbox::denied(observed, pod))
        .or_else(|| containers::problem(evidence, pod))
        .or_else(|| setup::progress(evidence, pod))
        .or_else(|| containers::reported_problem(observed, pod))
        .or_else(|| unreachable(evidence, pod));
    let starting = Wait::passing(POD_STARTING, STARTING);
    match cause {
        Some(wait) => with_deadline(wait, evidence, pod),
        // A pod that only exports for a fork stays like this for as long as the copy takes.
        None if evidence.answers => starting,
        None => with_deadline(starting, evidence, pod),
    }
}

/// What keeps a profile's keeper from answering, unless it has only just started.
pub fn of_keeper(evidence: &Evidence, pod: &Pod) -> Option<Wait> {
    lack_of_place(evidence, pod)
        .or_else(|| containers::problem(evidence, pod))
        .or_else(|| setup::progress(evidence, pod))
        .or_else(|| unreachable(evidence, pod))
        .filter(|wait| wait.reason != POD_STARTING)
}

/// Why the pod has no working node or no volume.
fn lack_of_place(evidence: &Evidence, pod: &Pod) -> Option<Wait> {
    nodes::problem(evidence, pod)
        .or_else(|| claims::problem(evidence))
        .or_else(|| nodes::unschedulable(pod))
        .or_else(|| claims::provisioning(evidence))
}

/// Whether a pod with a changed spec might do better, so that this one should not be waited for.
pub fn is_stuck(wait: &Wait) -> bool {
    // A pod that is only out of reach may be working, and its programs would end with it.
    if [
        nodes::LOST,
        nodes::NOT_READY,
        nodes::LEAVING,
        POD_UNREACHABLE,
    ]
    .contains(&wait.reason)
    {
        return false;
    }
    let follows_from_spec = [
        nodes::UNSCHEDULABLE,
        images::UNAVAILABLE,
        containers::NO_SECCOMP_PROFILE,
    ];
    wait.is_blocking || follows_from_spec.contains(&wait.reason)
}

fn with_deadline(wait: Wait, evidence: &Evidence, pod: &Pod) -> Wait {
    if wait.is_blocking {
        return wait;
    }
    let since = last_progress(evidence, pod);
    let wait = wait.blocking_after(DEADLINE, Some(&since), evidence.now);
    if !wait.is_blocking {
        return wait;
    }
    let reason = match wait.reason {
        POD_STARTING => "StartTimedOut",
        reason => reason,
    };
    let minutes = DEADLINE.as_secs() / 60;
    let message = format!(
        "it has made no progress for {minutes} minutes, and is still trying: {}",
        wait.message
    );
    Wait::blocking(reason, message)
}

/// When the pod last took calls, or else came a step nearer to it: by being made, getting a node or getting a network.
fn last_progress(evidence: &Evidence, pod: &Pod) -> Time {
    let Some(stopped) = evidence.out_of_work_since else {
        return Time(evidence.now);
    };
    let mut times = vec![stopped.clone()];
    times.extend(pod.creation_timestamp());
    for step in ["PodScheduled", "PodReadyToStartContainers"] {
        if let Some(done) = pod_condition(pod, step, "True") {
            times.extend(done.last_transition_time.clone());
        }
    }
    times.into_iter().max().unwrap_or(Time(evidence.now))
}

fn pod_condition<'a>(pod: &'a Pod, kind: &str, status: &str) -> Option<&'a PodCondition> {
    let conditions = pod.status.as_ref()?.conditions.as_ref()?;
    conditions
        .iter()
        .find(|condition| condition.type_ == kind && condition.status == status)
}

fn unreachable(evidence: &Evidence, pod: &Pod) -> Option<Wait> {
    let error = evidence.link_error?;
    let starting = Wait::passing(POD_STARTING, STARTING).blocking_after(
        LISTENING,
        containers::last_start(pod),
        evidence.now,
    );
    if !starting.is_blocking {
        return Some(starting);
    }
    let name = pod.name_any();
    Some(Wait::passing(
        POD_UNREACHABLE,
        format!("the pod {name} does not answer the controller: {error}"),
    ))
}
