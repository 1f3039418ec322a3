//! A Workspace's status. It holds no time of observation, so it differs from the stored one only when there is news.

use agora_api::{Attention, WorkspaceStatus as PodPhase, link::PodStatus};
use agora_crds::{
    CursorCounts, HumanRequest, Screen, WorkspacePhase as Phase, WorkspaceStatus, condition::*,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::{
    Wait, admission, agents,
    conditions::{condition, keep_transition_times, refuse, shortened, stored_time},
    copy, credentials,
    degraded::degraded,
    expiry,
    lifecycle::{self, Lifecycle},
    neighbour, network, profile, warmth,
};
use crate::{
    objects,
    plan::observed::{Endpoint, Observed, Write, endpoint, is_deleted},
};

const MOST_HUMAN_REQUESTS: usize = 32;

pub fn status(observed: &Observed, lifecycle: &Lifecycle) -> WorkspaceStatus {
    let workspace = &*observed.workspace;
    let stored = workspace.status.clone().unwrap_or_default();
    let pod = if lifecycle::is_resting(lifecycle.phase) {
        None
    } else {
        observed.pod.as_deref().or(lifecycle.start.as_ref())
    };
    let serving = match pod {
        Some(pod) if lifecycle.is_wanted && !is_deleted(pod) => endpoint(pod),
        _ => None,
    };
    let report = match pod {
        Some(_) => observed
            .report()
            .filter(|report| !matches!(report.status, PodPhase::Created | PodPhase::Starting)),
        None => None,
    };
    let is_held = workspace.spec.replicas == 0;
    let acts_on_wake =
        is_held || lifecycle.is_wanted && !report.is_some_and(|report| report.wants_suspend);
    let acknowledged_wake = match workspace.pending_wake() {
        Some(wake) if acts_on_wake => Some(wake.to_owned()),
        _ => stored.acknowledged_wake.clone(),
    };
    let live = observed
        .cursors
        .iter()
        .filter(|cursor| !cursor.phase().has_ended())
        .count();
    let fork = copy::fork_status(observed, lifecycle);
    let forked = copy::forked(observed, fork.as_ref());
    let mut status = WorkspaceStatus {
        phase: lifecycle.phase,
        observed_generation: workspace.metadata.generation,
        conditions: conditions(observed, lifecycle, forked),
        credentials: credentials::statuses(observed),
        fork,
        profile: profile::of_pod(observed).map(Into::into),
        replicas: pod.is_some().into(),
        held: is_held || stored.held && !lifecycle.is_wanted,
        acknowledged_wake,
        pod_ip: serving.map(|pod| pod.address.to_string()),
        reader_ip: reader(observed, lifecycle).map(|pod| pod.address.to_string()),
        cursors: CursorCounts {
            live: live as u32,
            total: observed.cursors.len() as u32,
        },
        modules: pod
            .into_iter()
            .flat_map(objects::modules_of)
            .map(Into::into)
            .collect(),
        expires_at: expiry::ends_at(observed).map(stored_time),
        ..stored
    };
    let usable = credentials::usable(observed, &status.credentials);
    status.conditions.extend(usable);
    status.autonomy = agents::autonomy_status(observed, report, lifecycle);
    match report {
        Some(report) => {
            take_report(&mut status, report);
            status.memory_peak_mb = neighbour::memory_peak_mb(observed, report, lifecycle.phase);
        }
        None if !lifecycle.phase.is_running() => forget_pod(&mut status, observed, lifecycle),
        None => {}
    }
    if lifecycle.start.is_some()
        && let Some(refusal) = observed.refusals.get(&Write::Start)
    {
        refuse(&mut status.conditions, &Wait::refused(refusal));
        status.replicas = 0;
        status.modules.clear();
    }
    keep_transition_times(
        &mut status.conditions,
        &stored.conditions,
        status.observed_generation,
        observed.now,
    );
    status
}

/// The pod that stands by, once it has answered the link.
fn reader(observed: &Observed, lifecycle: &Lifecycle) -> Option<Endpoint> {
    let pod = observed.pod.as_deref().filter(|pod| !is_deleted(*pod))?;
    let is_read = lifecycle.standby && lifecycle::read_until(observed).is_some();
    endpoint(pod).filter(|_| is_read && observed.report().is_some())
}

/// Marks the requests for a person that the webhook has accepted, and returns those that were unmarked before.
///
/// An accepted one is returned too, so that the webhook remembers it until the mark has been stored.
pub fn take_announcements(status: &mut WorkspaceStatus, observed: &Observed) -> Vec<HumanRequest> {
    let mut announcements = Vec::new();
    for request in &mut status.needs_human {
        if !request.notified {
            announcements.push(request.clone());
            request.notified = observed.announced.contains(request);
        }
    }
    announcements
}

fn take_report(status: &mut WorkspaceStatus, report: &PodStatus) {
    let request = |attention: &Attention| {
        let request = HumanRequest {
            kind: attention.kind,
            cursor: attention
                .cursor
                .as_ref()
                .map(|cursor| shortened(cursor.name())),
            name: attention.name.as_deref().map(shortened),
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
        layout: report.layout,
    });
    status.viewers = report.viewers;
    status.controlled_by = report
        .controlled_by
        .as_ref()
        .map(|actor| shortened(&agora_common::convert::actor_name(actor)));
    // The time is rounded up, so that the pod does not wake to find that it is not time yet.
    status.wake_at = report.wake_at.map(|time| {
        stored_time(
            time.checked_add(jiff::SignedDuration::from_nanos(999_999_999))
                .unwrap_or(time),
        )
    });
}

/// Keeps only what still holds without a pod.
fn forget_pod(status: &mut WorkspaceStatus, observed: &Observed, lifecycle: &Lifecycle) {
    let spec = &observed.workspace.spec;
    let is_live = |name: &String| {
        observed.cursors.iter().any(|cursor| {
            cursor.metadata.name.as_ref() == Some(name) && !cursor.phase().has_ended()
        })
    };
    status
        .needs_human
        .retain(|request| request.cursor.as_ref().is_some_and(is_live));
    status.viewers = 0;
    status.controlled_by = None;
    if lifecycle.is_wanted {
        status.wake_at = None;
    }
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

fn conditions(
    observed: &Observed,
    lifecycle: &Lifecycle,
    forked: Option<Condition>,
) -> Vec<Condition> {
    let unsandboxed = "the chart's browser.sandbox is false, so a page that exploits Chromium gets the desktop container";
    let mut conditions = vec![ready(observed, lifecycle), running(observed, lifecycle)];
    if !observed.settings.browser_sandbox {
        conditions.push(condition(
            BROWSER_SANDBOXED,
            false,
            "TurnedOff",
            unsandboxed,
        ));
    }
    conditions.extend(network::enforced(observed));
    conditions.extend(forked);
    conditions.extend(profile::shared(observed));
    conditions.extend(warmth::warm(observed, lifecycle));
    if lifecycle.phase.is_running() {
        conditions.extend(restart_required(observed));
        conditions.extend(degraded(observed));
    }
    conditions
}

fn ready(observed: &Observed, lifecycle: &Lifecycle) -> Condition {
    match &lifecycle.wait {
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
        _ if lifecycle.phase.is_running() => condition(READY, true, "Running", "it takes calls"),
        _ if lifecycle.is_wanted => {
            condition(READY, true, "Starting", "calls wait for it to start")
        }
        _ => condition(READY, true, "OnDemand", "a call starts it"),
    }
}

fn running(observed: &Observed, lifecycle: &Lifecycle) -> Condition {
    match &lifecycle.wait {
        wait if lifecycle.standby && !observed.is_forked_from => {
            let purpose = "a pod runs only so that its history can be read";
            let message = match wait.as_ref().filter(|_| observed.report().is_none()) {
                Some(wait) => format!("{purpose}, and is not up: {}", wait.message),
                None => purpose.into(),
            };
            condition(RUNNING, false, "Reading", &message)
        }
        _ if lifecycle.standby => condition(
            RUNNING,
            false,
            "Exporting",
            "a pod runs only for a fork to copy from",
        ),
        _ if lifecycle.phase == Phase::Created => condition(
            RUNNING,
            false,
            "NeverStarted",
            "it has no pod and no volume",
        ),
        _ if lifecycle.phase == Phase::Suspended => {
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
    let message = "a change to its image, budget, profile, modules, scheduling or network.direct, or to the chart, applies at the next start";
    lifecycle::is_outdated(observed, observed.pod.as_deref()?)
        .then(|| condition(RESTART_REQUIRED, true, POD_OUTDATED, message))
}
