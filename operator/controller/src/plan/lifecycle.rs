//! Whether a workspace should have a pod, and the next step towards that.
//!
//! The stored phase is the intent: a workspace that is `Starting` or running gets a new pod if it loses one, and one
//! that is `Suspending` is never turned back. A wake that arrives meanwhile stays unacknowledged, for the next pod.

use agora_api::{WorkspaceStatus as PodPhase, link::Drain};
use agora_crds::{Workspace, WorkspacePhase as Phase, annotation};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::{
    Step, Wait, admission, agents, copy, declared, deletion, diagnosis, expiry, network, profile,
    volume,
};
use crate::{
    objects::{self, FINALIZER, PodTemplate},
    plan::observed::{Observed, endpoint, has_ended, is_deleted},
};

/// Where a workspace is in its lifecycle, and what takes it further. The status and the plan are made from this.
#[derive(Default)]
pub struct Lifecycle {
    pub phase: Phase,
    /// Whether it is to take calls.
    pub is_wanted: bool,
    /// Whether its pod runs only for a fork to copy from, or for its history to be read.
    pub standby: bool,
    /// Why it takes no calls. This is absent if it does, and while it rests with nothing wrong.
    pub wait: Option<Wait>,
    /// The pod to create.
    pub start: Option<Pod>,
    pub steps: Vec<Step>,
}

pub fn decide(observed: &Observed) -> Lifecycle {
    let workspace = &*observed.workspace;
    if is_deleted(workspace) {
        return match deletion::awaited_forks(observed) {
            Some(wait) => keep_for_forks(observed, wait),
            None => deletion::finalize(observed),
        };
    }
    let needs_finalizer = !has_finalizer(workspace)
        && (observed.claim.is_some() || !observed.pending_forks.is_empty());
    if expiry::expires_at(observed).is_some_and(|end| end <= observed.now) {
        let step = if needs_finalizer {
            Step::AddFinalizer
        } else {
            Step::DeleteWorkspace
        };
        return Lifecycle {
            steps: vec![step],
            ..deletion::finalize(observed)
        };
    }
    let mut lifecycle = if is_wanted(observed) {
        Lifecycle {
            is_wanted: true,
            ..take_calls(observed)
        }
    } else {
        rest(observed)
    };
    // A start adds the finalizer and marks the claim itself.
    if lifecycle.start.is_none() {
        if needs_finalizer {
            lifecycle.steps.push(Step::AddFinalizer);
        } else if let Some(note) =
            note_start(workspace, lifecycle.phase).or_else(|| copy::note_arrival(observed))
        {
            lifecycle.steps.push(note);
        }
        if !lifecycle
            .steps
            .iter()
            .any(|step| matches!(step, Step::DeleteClaim))
        {
            lifecycle.steps.extend(volume::upkeep(observed));
        }
    }
    lifecycle
}

/// A pod that stood by takes the calls, unless the spec has changed since it was made. A fork's copy is not cut for that.
fn take_calls(observed: &Observed) -> Lifecycle {
    let was_standing_by = is_resting(observed.workspace.phase()) && !observed.is_forked_from;
    match observed.pod.as_deref() {
        Some(pod) if was_standing_by && !is_deleted(pod) && is_outdated(observed, pod) => {
            replacing("the spec has changed since the pod was made")
        }
        Some(_) | None => run(observed),
    }
}

/// A workspace that is not to take calls has no pod, or one that only exports and is read.
fn rest(observed: &Observed) -> Lifecycle {
    let workspace = &*observed.workspace;
    let may_stand_by =
        observed.pod.is_none() || is_resting(workspace.phase()) && !is_stopping(observed);
    let is_needed = observed.is_forked_from || read_until(observed).is_some();
    if is_needed && may_stand_by && !deletion::is_being_collected(workspace) {
        Lifecycle {
            phase: resting_phase(observed),
            standby: true,
            ..run(observed)
        }
    } else {
        stop(observed)
    }
}

/// Until when someone wants to read the workspace's history. One that has never run has none, and gets no volume for it.
pub fn read_until(observed: &Observed) -> Option<Timestamp> {
    let workspace = &*observed.workspace;
    let has_history = workspace.has_run() && !is_deleted(workspace);
    workspace.read_until(observed.now).filter(|_| has_history)
}

/// A deleted workspace stops its programs at once, like a suspended one, and stays to be copied.
fn keep_for_forks(observed: &Observed, forks: Wait) -> Lifecycle {
    let mut lifecycle = rest(observed);
    lifecycle.wait = Some(match lifecycle.wait.take() {
        Some(problem) if problem.is_blocking && lifecycle.standby => Wait {
            message: format!("{}; {}", problem.message, forks.message),
            recheck: forks.recheck,
            ..problem
        },
        _ => forks,
    });
    lifecycle
}

/// A backup keeps the wake annotation and `spec.start`, but not the status which says that they were acted on. So that
/// is noted in an annotation too, once no caller waits for the start.
fn note_start(workspace: &Workspace, phase: Phase) -> Option<Step> {
    let acknowledged = workspace.status.as_ref()?.acknowledged_wake.as_deref();
    let noted = workspace
        .annotations()
        .get(annotation::WOKEN)
        .map(String::as_str);
    let is_due = match acknowledged {
        Some(wake) => noted != Some(wake),
        None => workspace.spec.start && phase != Phase::Created && noted.is_none(),
    };
    (is_due && phase != Phase::Starting).then(|| {
        Step::Annotate(
            annotation::WOKEN,
            acknowledged.unwrap_or_default().to_owned(),
        )
    })
}

pub fn is_resting(phase: Phase) -> bool {
    matches!(phase, Phase::Created | Phase::Suspended)
}

pub fn resting_phase(observed: &Observed) -> Phase {
    if observed.workspace.phase() == Phase::Created {
        Phase::Created
    } else {
        Phase::Suspended
    }
}

pub fn has_finalizer(workspace: &Workspace) -> bool {
    workspace
        .finalizers()
        .iter()
        .any(|finalizer| finalizer == FINALIZER)
}

fn is_stopping(observed: &Observed) -> bool {
    let drain = &observed.link.drain;
    drain.running || drain.done || observed.pod.as_deref().is_some_and(is_deleted)
}

fn is_wanted(observed: &Observed) -> bool {
    let workspace = &*observed.workspace;
    match workspace.phase() {
        _ if workspace.spec.replicas == 0 || expiry::has_lapsed(observed) => false,
        Phase::Starting | Phase::Active | Phase::Idle | Phase::Frozen => {
            let has_drained = observed
                .report()
                .is_some_and(|pod| pod.status == PodPhase::Suspending && pod.wants_suspend);
            !has_drained && !observed.link.drain.done
        }
        Phase::Suspending if observed.pod.is_some() => false,
        _ if is_stopping(observed) => false,
        phase => {
            workspace.pending_wake().is_some()
                || phase == Phase::Created
                    && workspace.spec.start
                    && !workspace.annotations().contains_key(annotation::WOKEN)
                || copy::needs_copy(observed)
                || agora_common::pools::is_unclaimed(workspace)
                || agents::is_loop_newly_requested(observed)
                || agents::is_loop_due(observed)
                || workspace.status.as_ref().is_some_and(|status| status.held)
        }
    }
}

pub fn pod_for(observed: &Observed) -> Pod {
    let Observed {
        workspace,
        settings,
        key,
        ..
    } = observed;
    PodTemplate {
        workspace,
        settings,
        key,
        modules: agents::pod_modules(observed),
    }
    .pod()
}

/// Whether the next start would make a different pod.
pub fn is_outdated(observed: &Observed, pod: &Pod) -> bool {
    let next = pod_for(observed);
    next.metadata.name != pod.metadata.name || !objects::same_spec(&next, pod)
}

fn starting(wait: Wait, steps: impl IntoIterator<Item = Step>) -> Lifecycle {
    Lifecycle {
        phase: Phase::Starting,
        wait: Some(wait),
        steps: steps.into_iter().collect(),
        ..Lifecycle::default()
    }
}

fn replacing(why: &str) -> Lifecycle {
    starting(
        Wait::passing(
            "ReplacingPod",
            format!("{why}, so a new pod takes its place"),
        ),
        [Step::DeletePod],
    )
}

fn run(observed: &Observed) -> Lifecycle {
    if let Some(failure) = copy::fork_failure(observed) {
        let has_live_pod = observed.pod.as_deref().is_some_and(|pod| !is_deleted(pod));
        return starting(failure, has_live_pod.then_some(Step::DeletePod));
    }
    let Some(pod) = observed.pod.as_deref() else {
        return start(observed);
    };
    if is_deleted(pod) {
        return starting(diagnosis::stopping(&observed.evidence(), pod), []);
    }
    if has_ended(pod) {
        let cause = pod
            .status
            .as_ref()
            .and_then(|status| status.message.as_deref().or(status.reason.as_deref()));
        return replacing(&format!(
            "the pod has ended ({})",
            cause.unwrap_or("no reason given")
        ));
    }
    if network::must_give_up_direct(observed) {
        return replacing("its programs may no longer use the pod's own network");
    }
    if profile::will_not_start(&observed.workspace, pod) {
        return replacing("the pod is from before an upgrade and does not have its profile yet");
    }
    let Some(report) = observed.report() else {
        return await_pod(observed, pod);
    };
    if let Some(wait) = network::open_sandbox(observed)
        && report.status != PodPhase::Suspending
    {
        return starting(wait, []);
    }
    match report.status {
        PodPhase::Suspending if !observed.link.drain.running => {
            replacing("the pod-agent is stopping")
        }
        PodPhase::Active | PodPhase::Idle | PodPhase::Frozen | PodPhase::Suspending
            if !copy::awaits_import(&observed.workspace, Some(pod)) =>
        {
            let may_suspend =
                report.wants_suspend && !observed.is_forked_from && !observed.link.drain.running;
            let mut steps = Vec::new();
            if may_suspend {
                steps.push(Step::Drain(Drain {
                    only_if_wanted: true,
                }));
            }
            let mut phase = report.status;
            if !phase.is_running() {
                phase = observed.workspace.phase();
            }
            Lifecycle {
                phase,
                steps,
                ..Lifecycle::default()
            }
        }
        _ => match copy::next(observed, pod) {
            Some(copy::Next::Wait(wait)) => starting(wait, []),
            Some(copy::Next::Begin(wait, step)) => starting(wait, [step]),
            Some(copy::Next::ReplacePod(why)) => replacing(why),
            None => await_pod(observed, pod),
        },
    }
}

fn objection(observed: &Observed) -> Option<Wait> {
    admission::objection(observed).or_else(|| volume::objection(observed))
}

fn start(observed: &Observed) -> Lifecycle {
    let obstacle = objection(observed).or_else(|| copy::obstacle(observed));
    if let Some(wait) = obstacle.or_else(|| diagnosis::leftover(observed)) {
        return starting(wait, []);
    }
    if observed
        .claim
        .as_deref()
        .is_some_and(|claim| diagnosis::has_wrong_class(observed, claim))
    {
        return starting(
            Wait::passing("ReplacingVolume", "the storage class has changed"),
            [Step::DeleteClaim],
        );
    }
    if copy::has_outgrown_claim(observed) {
        return starting(
            Wait::passing("ReplacingVolume", "the fork needs a larger volume"),
            [Step::DeleteClaim],
        );
    }
    let workspace = &*observed.workspace;
    let mut pod = pod_for(observed);
    let is_awaited = workspace.pending_wake().is_some() && workspace.spec.replicas > 0;
    if is_awaited && !copy::awaits_import(workspace, Some(&pod)) {
        objects::give_head_start(&mut pod, &declared::head_start(observed));
    }
    Lifecycle {
        start: Some(pod),
        ..starting(Wait::passing("PodStarting", diagnosis::STARTING), [])
    }
}

/// The pod exists, and has not said that it takes calls.
fn await_pod(observed: &Observed, pod: &Pod) -> Lifecycle {
    let stored = observed.workspace.phase();
    let has_just_connected = observed.link.snapshot.is_none() && observed.link.error.is_none();
    if stored.is_running() && has_just_connected {
        return Lifecycle {
            phase: stored,
            ..Lifecycle::default()
        };
    }
    let wait = diagnosis::diagnose(observed, pod);
    let has_wrong_class = observed
        .claim
        .as_deref()
        .is_some_and(|claim| diagnosis::has_wrong_class(observed, claim));
    let is_stuck = diagnosis::is_stuck(&wait);
    if has_wrong_class
        || is_stuck && admission::objection(observed).is_none() && is_outdated(observed, pod)
    {
        return replacing("the pod could not start and the spec has changed");
    }
    starting(wait, [])
}

fn stop(observed: &Observed) -> Lifecycle {
    let Some(pod) = observed.pod.as_deref() else {
        return Lifecycle {
            phase: resting_phase(observed),
            wait: objection(observed),
            ..Lifecycle::default()
        };
    };
    let stored = observed.workspace.phase();
    let phase = if is_resting(stored) {
        stored
    } else {
        Phase::Suspending
    };
    if is_deleted(pod) {
        return Lifecycle {
            phase,
            wait: Some(diagnosis::stopping(&observed.evidence(), pod)),
            ..Lifecycle::default()
        };
    }
    // After a controller's restart, the first report is worth a moment: the drain brings the cursors' last states.
    let is_connecting = endpoint(pod).is_some() && observed.link.error.is_none();
    let step = match observed.report() {
        _ if observed.link.drain.running => None,
        _ if observed.link.drain.done => Some(Step::DeletePod),
        Some(_) => Some(Step::Drain(Drain {
            only_if_wanted: false,
        })),
        None => (!is_connecting).then_some(Step::DeletePod),
    };
    let wait = Wait::passing("Suspending", "the pod is saving its state");
    Lifecycle {
        phase,
        wait: Some(wait),
        steps: step.into_iter().collect(),
        ..Lifecycle::default()
    }
}
