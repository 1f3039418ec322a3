//! Whether a workspace should have a pod, and the next step towards that.
//!
//! The stored phase is the intent: a workspace that is `Starting` or running gets a new pod if it loses one, and one
//! that is `Suspending` is never turned back. A wake that arrives meanwhile stays unacknowledged, for the next pod.

use std::time::Duration;

use agora_api::{WorkspaceStatus as PodPhase, link::Drain};
use agora_common::convert::{self, Twin};
use agora_crds::{OnDelete, WorkspacePhase as Phase, annotation};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::{Step, Wait, admission, agents, copy, diagnosis};
use crate::{
    objects::{self, FINALIZER, PodTemplate, Profile},
    observe::{Observed, has_ended, is_deleted},
};

#[derive(Default)]
pub struct Course {
    pub phase: Phase,
    /// Whether it is to take calls.
    pub is_wanted: bool,
    pub standby: bool,
    /// Absent while it takes calls, and while it rests with nothing wrong.
    pub wait: Option<Wait>,
    pub start: Option<Pod>,
    pub steps: Vec<Step>,
}

pub fn course(observed: &Observed) -> Course {
    let workspace = &*observed.workspace;
    if is_deleted(workspace) {
        return finalize(observed);
    }
    if expires_at(observed).is_some_and(|end| end <= observed.now) {
        return Course { steps: vec![Step::DeleteWorkspace], ..finalize(observed) };
    }
    let is_wanted = is_wanted(observed);
    let may_stand_by = observed.pod.is_none() || is_resting(workspace.phase()) && !is_stopping(observed);
    let mut course = if is_wanted {
        Course { is_wanted, ..run(observed) }
    } else if observed.is_forked_from && may_stand_by {
        Course { phase: resting_phase(observed), standby: true, ..run(observed) }
    } else {
        stop(observed)
    };
    if let Some(claim) = &observed.claim {
        course.steps.extend((!has_finalizer(observed) && course.start.is_none()).then_some(Step::AddFinalizer));
        let can_grow = diagnosis::is_bound(claim)
            && diagnosis::class_of(observed, claim).is_some_and(|class| class.allow_volume_expansion == Some(true));
        course
            .steps
            .extend((can_grow && objects::is_smaller(claim, &workspace.spec.storage.size)).then_some(Step::GrowClaim));
    }
    course
}

pub fn expires_at(observed: &Observed) -> Option<Timestamp> {
    Some(observed.workspace.creation_timestamp()?.0 + observed.workspace.spec.ttl.as_ref()?.duration()?)
}

pub fn is_resting(phase: Phase) -> bool {
    matches!(phase, Phase::Created | Phase::Suspended)
}

fn resting_phase(observed: &Observed) -> Phase {
    if observed.workspace.phase() == Phase::Created { Phase::Created } else { Phase::Suspended }
}

fn has_finalizer(observed: &Observed) -> bool {
    observed.workspace.finalizers().iter().any(|finalizer| finalizer == FINALIZER)
}

fn is_stopping(observed: &Observed) -> bool {
    let drain = &observed.link.drain;
    drain.running || drain.done || observed.pod.as_deref().is_some_and(is_deleted)
}

fn is_wanted(observed: &Observed) -> bool {
    let workspace = &*observed.workspace;
    match workspace.phase() {
        _ if workspace.spec.replicas == 0 => false,
        Phase::Starting | Phase::Active | Phase::Idle | Phase::Frozen => {
            let has_drained =
                observed.report().is_some_and(|pod| pod.status == PodPhase::Suspending && pod.wants_suspend);
            !has_drained && !observed.link.drain.done
        }
        Phase::Suspending if observed.pod.is_some() => false,
        _ if is_stopping(observed) => false,
        phase => {
            workspace.pending_wake().is_some()
                || phase == Phase::Created && workspace.spec.start
                || copy::pending_fork_source(workspace).is_some()
                || agents::is_loop_newly_requested(observed)
                || agents::is_loop_due(observed)
                || workspace.status.as_ref().is_some_and(|status| status.held)
        }
    }
}

pub fn pod_for(observed: &Observed, profile: Profile) -> Pod {
    let Observed { workspace, settings, key, .. } = observed;
    PodTemplate { workspace, settings, key, profile, modules: agents::pod_modules(observed) }.pod()
}

/// Whether the next start would make a different pod.
pub fn is_outdated(observed: &Observed, pod: &Pod) -> bool {
    let profile = match (Profile::of(pod), observed.workspace.spec.profile.as_deref()) {
        (_, None) => Profile::Own,
        (Profile::CopyOf(copied), Some(named)) if copied == named => Profile::CopyOf(named),
        (_, Some(named)) => Profile::Named(named),
    };
    let next = pod_for(observed, profile);
    next.metadata.name != pod.metadata.name || !objects::same_spec(&next, pod)
}

fn starting(wait: Wait, steps: impl IntoIterator<Item = Step>) -> Course {
    Course { phase: Phase::Starting, wait: Some(wait), steps: steps.into_iter().collect(), ..Course::default() }
}

fn replacing(why: &str) -> Course {
    starting(Wait::passing("ReplacingPod", format!("{why}, so a new pod takes its place")), [Step::DeletePod])
}

fn run(observed: &Observed) -> Course {
    let Some(pod) = observed.pod.as_deref() else { return start(observed) };
    if is_deleted(pod) {
        return starting(diagnosis::terminating(pod, observed.now), []);
    }
    if has_ended(pod) {
        let cause = pod.status.as_ref().and_then(|status| status.message.as_deref().or(status.reason.as_deref()));
        return replacing(&format!("the pod has ended ({})", cause.unwrap_or("no reason given")));
    }
    let Some(report) = observed.report() else { return await_pod(observed, pod) };
    match report.status {
        PodPhase::Suspending if !observed.link.drain.running => replacing("the pod-agent is stopping"),
        PodPhase::Active | PodPhase::Idle | PodPhase::Frozen | PodPhase::Suspending
            if !copy::awaits_import(&observed.workspace, Some(pod)) =>
        {
            let may_suspend = report.wants_suspend && !observed.is_forked_from && !observed.link.drain.running;
            let steps = may_suspend.then_some(Step::Drain(Drain { only_if_wanted: true })).into_iter().collect();
            let phase =
                Some(report.status.twin()).filter(|phase| phase.is_running()).unwrap_or(observed.workspace.phase());
            Course { phase, steps, ..Course::default() }
        }
        _ => match copy::next(observed, pod) {
            Some((wait, step)) => starting(wait, step),
            None => await_pod(observed, pod),
        },
    }
}

fn start(observed: &Observed) -> Course {
    let obstacle = admission::objection(observed).or_else(|| copy::obstacle(observed));
    if let Some(wait) = obstacle.or_else(|| diagnosis::leftover(observed)) {
        return starting(wait, []);
    }
    if observed.claim.as_deref().is_some_and(|claim| diagnosis::has_wrong_class(observed, claim)) {
        return starting(Wait::passing("ReplacingVolume", "the storage class has changed"), [Step::DeleteClaim]);
    }
    let profile = match observed.workspace.spec.profile.as_deref() {
        None => Profile::Own,
        Some(named) if observed.profile_holder.is_some() => Profile::CopyOf(named),
        Some(named) => Profile::Named(named),
    };
    let (workspace, mut pod) = (&*observed.workspace, pod_for(observed, profile));
    let is_awaited = workspace.pending_wake().is_some() && workspace.spec.replicas > 0;
    if is_awaited && !copy::awaits_import(workspace, Some(&pod)) {
        objects::give_head_start(&mut pod, &(&convert::config(&workspace.spec)).into());
    }
    Course { start: Some(pod), ..starting(Wait::passing("PodStarting", diagnosis::STARTING), []) }
}

/// The pod exists, and has not said that it takes calls.
fn await_pod(observed: &Observed, pod: &Pod) -> Course {
    let stored = observed.workspace.phase();
    let has_just_connected = observed.link.snapshot.is_none() && observed.link.error.is_none();
    if stored.is_running() && has_just_connected {
        return Course { phase: stored, ..Course::default() };
    }
    let wait = diagnosis::diagnose(observed, pod);
    let has_wrong_class = observed.claim.as_deref().is_some_and(|claim| diagnosis::has_wrong_class(observed, claim));
    let is_stuck = wait.is_blocking || wait.reason == diagnosis::UNSCHEDULABLE;
    if has_wrong_class || is_stuck && admission::objection(observed).is_none() && is_outdated(observed, pod) {
        return replacing("the pod could not start and the spec has changed");
    }
    starting(wait, [])
}

fn stop(observed: &Observed) -> Course {
    let Some(pod) = observed.pod.as_deref() else {
        return Course { phase: resting_phase(observed), wait: admission::objection(observed), ..Course::default() };
    };
    let stored = observed.workspace.phase();
    let phase = if is_resting(stored) { stored } else { Phase::Suspending };
    if is_deleted(pod) {
        return Course { phase, wait: Some(diagnosis::terminating(pod, observed.now)), ..Course::default() };
    }
    // After a controller's restart, the first report is worth a moment: the drain brings the cursors' last states.
    let is_connecting = crate::observe::endpoint(pod).is_some() && observed.link.error.is_none();
    let step = match observed.report() {
        _ if observed.link.drain.running => None,
        _ if observed.link.drain.done => Some(Step::DeletePod),
        Some(_) => Some(Step::Drain(Drain { only_if_wanted: false })),
        None => (!is_connecting).then_some(Step::DeletePod),
    };
    let wait = Wait::passing("Suspending", "the pod is saving its state");
    Course { phase, wait: Some(wait), steps: step.into_iter().collect(), ..Course::default() }
}

/// The pod saves when it is deleted. The volume is purged only after that, and a named profile's never.
fn finalize(observed: &Observed) -> Course {
    let workspace = &*observed.workspace;
    let purges = workspace.spec.storage.on_delete == OnDelete::Delete
        || workspace.annotations().get(annotation::PURGE).is_some_and(|purge| purge == "true");
    let mut wait = Wait::blocking("Deleting", "the workspace is being deleted");
    let steps = match observed.pod.as_deref() {
        Some(pod) if is_deleted(pod) => {
            let terminating = diagnosis::terminating(pod, observed.now);
            wait = if terminating.is_blocking { terminating } else { wait.recheck(Duration::from_secs(30)) };
            vec![]
        }
        Some(_) => vec![Step::DeletePod],
        None => {
            let purge = purges && observed.claim.as_deref().is_some_and(|claim| !is_deleted(claim));
            [(purge, Step::DeleteClaim), (has_finalizer(observed), Step::RemoveFinalizer)]
                .into_iter()
                .filter_map(|(is_due, step)| is_due.then_some(step))
                .collect()
        }
    };
    let phase = if observed.pod.is_some() { Phase::Suspending } else { resting_phase(observed) };
    Course { phase, wait: Some(wait), steps, ..Course::default() }
}
