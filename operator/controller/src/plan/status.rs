//! A Workspace's status. It holds no time of observation, so it differs from the stored one only when there is news.

use agora_api::{Attention, WorkspaceStatus as PodPhase, link::PodStatus};
use agora_common::convert::Twin;
use agora_crds::{
    CursorCounts, HumanRequest, Screen, WorkspacePhase as Phase, WorkspaceStatus, condition::*,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::{
    Wait, admission, agents,
    conditions::{condition, shortened, stored_time},
    copy,
    lifecycle::{self, Course},
};
use crate::{
    objects,
    observe::{Observed, endpoint, is_deleted},
};

const MOST_HUMAN_REQUESTS: usize = 32;

pub fn status(observed: &Observed, course: &Course) -> WorkspaceStatus {
    let workspace = &*observed.workspace;
    let stored = workspace.status.clone().unwrap_or_default();
    let pod = observed
        .pod
        .as_deref()
        .or(course.start.as_ref())
        .filter(|_| !lifecycle::is_resting(course.phase));
    let serving = pod.filter(|pod| course.is_wanted && !is_deleted(*pod));
    let report = observed.report().filter(|report| {
        pod.is_some() && !matches!(report.status, PodPhase::Created | PodPhase::Starting)
    });
    let is_held = workspace.spec.replicas == 0;
    let acts_on_wake =
        is_held || course.is_wanted && !report.is_some_and(|report| report.wants_suspend);
    let live = observed
        .cursors
        .iter()
        .filter(|cursor| !cursor.phase().has_ended())
        .count();
    let mut status = WorkspaceStatus {
        phase: course.phase,
        observed_generation: workspace.metadata.generation,
        conditions: conditions(observed, course),
        replicas: pod.is_some().into(),
        held: is_held || stored.held && !course.is_wanted,
        acknowledged_wake: workspace
            .pending_wake()
            .filter(|_| acts_on_wake)
            .map(Into::into)
            .or(stored.acknowledged_wake.clone()),
        pod_ip: serving
            .and_then(endpoint)
            .map(|(_, address)| address.to_string()),
        cursors: CursorCounts {
            live: live as u32,
            total: observed.cursors.len() as u32,
        },
        modules: pod
            .into_iter()
            .flat_map(objects::modules_of)
            .map(Into::into)
            .collect(),
        expires_at: lifecycle::expires_at(observed).map(stored_time),
        ..stored
    };
    status.autonomy = agents::autonomy_status(observed, report, course.is_wanted);
    match report {
        Some(report) => take_report(&mut status, report),
        None if !course.phase.is_running() => forget_pod(&mut status, observed, course),
        None => {}
    }
    status
}

fn take_report(status: &mut WorkspaceStatus, report: &PodStatus) {
    let request = |attention: &Attention| {
        let request = HumanRequest {
            kind: attention.kind.twin(),
            cursor: attention
                .cursor
                .as_ref()
                .map(|cursor| shortened(cursor.name())),
            reason: shortened(&attention.reason),
            since: stored_time(attention.since),
            notified: true,
        };
        HumanRequest {
            notified: status.needs_human.contains(&request),
            ..request
        }
    };
    let mut requests: Vec<_> = report.needs_you.iter().map(request).collect();
    requests.sort_by_key(|request| request.since.0);
    requests.truncate(MOST_HUMAN_REQUESTS);
    status.needs_human = requests;
    status.screen = Some(Screen {
        width: report.size.width,
        height: report.size.height,
        layout: report.layout.twin(),
    });
    status.viewers = report.viewers;
    status.controlled_by = report
        .controlled_by
        .as_ref()
        .map(|actor| shortened(&agora_common::convert::actor_name(actor)));
    // Rounded up, so that the pod does not wake to find that it is not time yet.
    status.wake_at = report.wake_at.map(|time| {
        stored_time(
            time.checked_add(jiff::SignedDuration::from_nanos(999_999_999))
                .unwrap_or(time),
        )
    });
}

/// Keeps only what still holds without a pod.
fn forget_pod(status: &mut WorkspaceStatus, observed: &Observed, course: &Course) {
    let spec = &observed.workspace.spec;
    let is_live = |name: &String| {
        observed.cursors.iter().any(|cursor| {
            cursor.metadata.name.as_ref() == Some(name) && !cursor.phase().has_ended()
        })
    };
    status
        .needs_human
        .retain(|request| request.cursor.as_ref().is_some_and(is_live));
    (status.viewers, status.controlled_by) = (0, None);
    status.wake_at.take_if(|_| course.is_wanted);
    // Only the API's changes are kept, so that a later change to the spec shows at once.
    status.screen.take_if(|screen| {
        *screen
            == Screen {
                width: spec.width,
                height: spec.height,
                layout: spec.layout,
            }
    });
}

fn conditions(observed: &Observed, course: &Course) -> Vec<Condition> {
    let unsandboxed = "the chart's browser.sandbox is false, so a page that exploits Chromium gets the desktop container";
    let optional = [
        (!observed.settings.browser_sandbox)
            .then(|| condition(BROWSER_SANDBOXED, false, "TurnedOff", unsandboxed)),
        copy::forked(observed),
        copy::profile_shared(observed),
        restart_required(observed).filter(|_| course.phase.is_running()),
        degraded(observed).filter(|_| course.phase.is_running()),
    ];
    [ready(observed, course), running(course)]
        .into_iter()
        .chain(optional.into_iter().flatten())
        .collect()
}

fn ready(observed: &Observed, course: &Course) -> Condition {
    match &course.wait {
        Some(Wait {
            is_blocking: true,
            reason,
            message,
            ..
        }) => condition(READY, false, reason, message),
        _ if observed.workspace.spec.replicas == 0 => condition(
            READY,
            false,
            "Held",
            "spec.replicas is 0: scale it to 1 to start the workspace",
        ),
        _ if course.phase.is_running() => condition(READY, true, "Running", "it takes calls"),
        _ if course.is_wanted => condition(READY, true, "Starting", "calls wait for it to start"),
        _ => condition(READY, true, "OnDemand", "a call starts it"),
    }
}

fn running(course: &Course) -> Condition {
    match &course.wait {
        _ if course.standby => condition(
            RUNNING,
            false,
            "Exporting",
            "a pod runs only for a fork to copy from",
        ),
        _ if course.phase == Phase::Created => condition(
            RUNNING,
            false,
            "NeverStarted",
            "it has no pod and no volume",
        ),
        _ if course.phase == Phase::Suspended => {
            condition(RUNNING, false, "Suspended", "its state is on its volume")
        }
        Some(wait) => condition(RUNNING, false, wait.reason, &wait.message),
        None => condition(RUNNING, true, "PodRunning", "its pod takes calls"),
    }
}

fn restart_required(observed: &Observed) -> Option<Condition> {
    if let Some(objection) = admission::objection(observed) {
        let message = format!("it will not start again: {}", objection.message);
        return Some(condition(
            RESTART_REQUIRED,
            true,
            objection.reason,
            &message,
        ));
    }
    let message =
        "a change to its image, budget, profile, modules or scheduling applies at the next start";
    lifecycle::is_outdated(observed, observed.pod.as_deref()?)
        .then(|| condition(RESTART_REQUIRED, true, "PodOutdated", message))
}

fn degraded(observed: &Observed) -> Option<Condition> {
    let own = observed.report().and_then(|report| report.problem.as_ref());
    let own = own.map(|problem| condition(DEGRADED, true, "PodProblem", problem));
    own.or_else(|| {
        agents::first_problem(observed)
            .map(|problem| condition(DEGRADED, true, "ModuleUnavailable", &problem))
    })
}
