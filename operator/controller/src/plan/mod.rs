//! Every decision, as a pure function of what was observed. A restarted controller therefore just carries on.

mod admission;
mod agents;
mod conditions;
mod copy;
pub mod cursors;
mod declared;
pub mod deletion;
mod diagnosis;
pub mod launches;
mod lifecycle;
pub mod requests;
mod status;
#[cfg(test)]
mod tests;
pub mod transfers;
pub mod volume;

use std::time::Duration;

use agora_api::link::{Contents, Drain};
use agora_crds::WorkspaceStatus;
use k8s_openapi::api::core::v1::Pod;

pub use self::{
    admission::named_secrets,
    conditions::{Wait, keep_transition_times, refuse},
    copy::{SOURCE_NOT_READY, awaits_import, pending_fork_source},
    declared::declared,
};
use crate::{objects::ClaimMarks, observe::Observed, queue::Key};

pub struct Plan {
    /// A pod to create, with its volumes, key and policy. This comes first, since its failure shows in the status.
    pub start: Option<Pod>,
    pub status: WorkspaceStatus,
    /// Whether the pod runs only for a fork to copy from.
    pub standby: bool,
    /// Taken once the status is stored, so that what they lose is on record.
    pub steps: Vec<Step>,
    /// When to look again though nothing has changed.
    pub recheck: Option<Duration>,
}

#[derive(Clone, Debug)]
pub enum Step {
    Drain(Drain),
    Copy(Key, Contents),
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
    let course = lifecycle::course(observed);
    let status = status::status(observed, &course);
    let timers = [&status.expires_at, &status.wake_at].into_iter().flatten();
    let timers =
        timers.filter_map(|time| Duration::try_from(time.0.duration_since(observed.now)).ok());
    let recheck = timers
        .chain(course.wait.as_ref().and_then(|wait| wait.recheck))
        .min();
    // The queue cannot hold a timer for years.
    let recheck = recheck.map(|delay| delay.min(Duration::from_secs(24 * 3600)));
    Plan {
        start: course.start,
        standby: course.standby,
        steps: course.steps,
        status,
        recheck,
    }
}
