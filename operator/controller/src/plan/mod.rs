//! Every decision, as a pure function of what was observed. A restarted controller therefore just carries on.

mod admission;
mod agents;
mod conditions;
mod copy;
mod credentials;
pub mod cursors;
mod declared;
mod degraded;
pub mod deletion;
mod diagnosis;
pub mod events;
mod expiry;
mod grants;
mod inherited_network;
pub mod keeper;
mod launches;
mod lifecycle;
mod neighbour;
pub mod network;
pub mod observed;
pub mod pools;
mod profile;
pub mod requests;
mod sandbox;
pub mod start;
mod status;
#[cfg(test)]
mod tests;
pub mod transfers;
mod volume;
mod warmth;

use std::{sync::Arc, time::Duration};

use agora_api::link::{Declared, Drain, Request};
use agora_crds::{Cursor, HumanRequest, WorkspaceStatus};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;

pub use self::{
    admission::named_secrets,
    conditions::Wait,
    copy::{awaits_import, needs_source_awake, pending_fork_source},
};
use self::{
    events::Event,
    lifecycle::Lifecycle,
    network::PolicyChange,
    observed::{Attempt, Endpoint, Observed, Write, endpoint},
    start::Start,
};
use crate::{
    objects::{AnnotationChanges, ClaimMarks},
    queue::Key,
};

/// The queue cannot hold a timer for years, so a later time is reached in steps of this length.
const LONGEST_RECHECK: Duration = Duration::from_secs(24 * 3600);

/// What to do about one Workspace. The fields are carried out in the order in which they are listed.
pub struct Plan {
    /// The pod to keep a link to, and what to tell it. Without this, any link is closed.
    pub link: Option<(Endpoint, Declared)>,
    /// Pods to delete because they have no owner.
    pub abandoned_pods: Vec<Arc<Pod>>,
    /// This comes before the status, so that the status never shows a pod that the API server refused.
    pub start: Option<Start>,
    /// This brings the NetworkPolicy of a workspace that has started before up to date. A start writes its own.
    pub policy: Option<PolicyChange>,
    /// The requests for a person that the webhook is to be called for. Calls for any others are given up.
    pub announcements: Vec<HumanRequest>,
    pub status: WorkspaceStatus,
    pub events: Vec<Event>,
    /// How long the start took that this status completes, for the metrics.
    pub start_time: Option<SignedDuration>,
    pub cursors: Vec<cursors::Change>,
    /// A step may delete the pod, and with it the only other record of its last report. So the steps are taken only
    /// after the statuses of the Workspace and its Cursors are stored.
    pub steps: Vec<Step>,
    /// When to look again though nothing has changed.
    pub recheck: Option<Duration>,
    /// Changes to the pod's annotations, which tell autoscalers whether it is in use.
    pub eviction_marks: AnnotationChanges,
    /// The pod's requests to answer now, by id. [`requests::answer`] plans each from an observation of its own.
    pub requests: Vec<(String, Request)>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Drain(Drain),
    Copy {
        source: Key,
        attempt: Attempt,
    },
    DeletePod,
    DeleteClaim,
    GrowClaim,
    MarkClaim(ClaimMarks),
    /// Gives the Workspace an annotation, by name and value.
    Annotate(&'static str, String),
    AddFinalizer,
    RemoveFinalizer,
    DeleteWorkspace,
}

pub fn plan(observed: &Observed) -> Plan {
    let mut lifecycle = lifecycle::decide(observed);
    let mut status = status::status(observed, &lifecycle);
    if neighbour::gives_up_peak(observed, &lifecycle) {
        status.memory_peak_mb = None;
        lifecycle.steps.push(Step::DeletePod);
    }
    let announcements = status::take_announcements(&mut status, observed);
    let link = observed
        .pod
        .as_deref()
        .and_then(endpoint)
        .map(|pod| (pod, declared::declared(observed, &lifecycle)));
    let recheck = recheck(observed, &lifecycle, &status);
    let eviction_marks = neighbour::eviction_marks(observed, &lifecycle);
    let start = match lifecycle.start {
        Some(pod) if !observed.refusals.contains_key(&Write::Start) => {
            Some(start::start(observed, pod, &status))
        }
        _ => None,
    };
    let keeps_policy = start.is_none() && network::keeps_policy(observed);
    Plan {
        policy: network::policy_change(observed, &status).filter(|_| keeps_policy),
        link,
        abandoned_pods: deletion::abandoned(&observed.other_pods),
        start,
        announcements,
        events: events::events(observed, &status),
        start_time: events::start_time(observed, &status),
        status,
        cursors: cursors::changes(observed),
        steps: lifecycle.steps,
        recheck,
        eviction_marks,
        requests: requests::unanswered(observed),
    }
}

/// What to do about the pods and Cursors that name a Workspace which does not exist.
pub struct Cleanup {
    pub abandoned_pods: Vec<Arc<Pod>>,
    pub cursors: Vec<cursors::Change>,
}

pub fn without_workspace(pods: &[Arc<Pod>], cursors: &[Arc<Cursor>], now: Timestamp) -> Cleanup {
    Cleanup {
        abandoned_pods: deletion::abandoned(pods),
        cursors: cursors::without_workspace(cursors, now),
    }
}

fn recheck(
    observed: &Observed,
    lifecycle: &Lifecycle,
    status: &WorkspaceStatus,
) -> Option<Duration> {
    let mut delays = Vec::new();
    let times = [
        // The status has this in whole seconds, which may be too early.
        expiry::ends_at(observed),
        status.wake_at.as_ref().map(|time| time.0),
        degraded::ends_at(observed),
        lifecycle::read_until(observed),
    ];
    for time in times.into_iter().flatten() {
        // The conversion fails for a time that has passed, which this plan has acted on already.
        if let Ok(delay) = Duration::try_from(time.duration_since(observed.now)) {
            delays.push(delay);
        }
    }
    if let Some(wait) = &lifecycle.wait {
        delays.extend(wait.recheck);
    }
    let soonest = delays.into_iter().min()?;
    Some(soonest.min(LONGEST_RECHECK))
}
