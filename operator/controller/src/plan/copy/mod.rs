//! A fork's copy of its source, which goes from pod to pod.
//!
//! A copy counts as made only once its status is stored. Until then the pod is told to await it.

mod attempts;
mod status;

use std::time::Duration;

use agora_api::WorkspaceStatus as PodPhase;
use agora_crds::{CopyPhase, Workspace, annotation};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use self::attempts::Standing;
pub use self::status::{fork_status, forked};
use super::{
    Step, Wait, admission, diagnosis, lifecycle,
    observed::{Attempt, CopyState, Observed, Source, SourceState, is_deleted},
    profile,
};
use crate::objects;

const SOURCE_NOT_READY: &str = "SourceNotReady";
const COPYING: &str = "Copying";
const COPY_FAILED: &str = "CopyFailed";
/// Nothing queues a workspace when its source makes progress, so it looks again this often.
const POLL: Duration = Duration::from_millis(50);
const SLOW_POLL: Duration = Duration::from_secs(2);

/// The name of the workspace that this one is a fork of, until the copy is made.
pub fn pending_fork_source(workspace: &Workspace) -> Option<&str> {
    let source = workspace.spec.fork_from.as_ref()?;
    if status::stored_fork(workspace).phase.is_finished() {
        return None;
    }
    Some(&source.workspace)
}

/// Whether `fork` could take its copy now, so that its source must have a pod. One that cannot
/// start, or that is waiting to try again, keeps no source awake.
pub fn needs_source_awake(fork: &Workspace) -> bool {
    match status::stored_fork(fork).phase {
        CopyPhase::Waiting | CopyPhase::Copying => true,
        CopyPhase::Pending
        | CopyPhase::Retrying
        | CopyPhase::Failed
        | CopyPhase::Copied
        | CopyPhase::SourceEmpty => false,
    }
}

/// Whether this is a fork that lacks its copy. One that was restored from a backup with its volume has it.
pub fn needs_copy(observed: &Observed) -> bool {
    let noted = observed.workspace.annotations().get(annotation::FORKED);
    let is_restored =
        noted.is_some() && noted == observed.claim.as_deref().and_then(objects::made_for);
    pending_fork_source(&observed.workspace).is_some() && !is_restored
}

/// A backup drops the status which says that a fork has its copy, so that is noted in an annotation too.
pub fn note_arrival(observed: &Observed) -> Option<Step> {
    let workspace = &*observed.workspace;
    let has_copy = workspace.spec.fork_from.is_some() && pending_fork_source(workspace).is_none();
    let volume = objects::made_for(observed.claim.as_deref()?)?;
    let is_due = has_copy && workspace.annotations().get(annotation::FORKED) != Some(volume);
    is_due.then(|| Step::Annotate(annotation::FORKED, volume.clone()))
}

pub fn awaits_import(workspace: &Workspace, pod: Option<&Pod>) -> bool {
    pending_fork_source(workspace).is_some()
        || pod.is_some_and(|pod| profile::awaits_old_copy(workspace, pod))
}

/// Whether a fork asks for more space than the volume that was made for it has. That volume holds
/// nothing yet, so it is made again, which works even where volumes cannot grow.
pub fn has_outgrown_claim(observed: &Observed) -> bool {
    let workspace = &*observed.workspace;
    let is_too_small = observed.claim.as_deref().is_some_and(|claim| {
        !is_deleted(claim)
            && !objects::is_inherited(claim, workspace)
            && objects::is_smaller(claim, &workspace.spec.storage.size)
    });
    is_too_small && needs_copy(observed) && !has_arrived(observed)
}

/// Why a fork has stopped trying to get its copy. It then has no use for a pod.
pub fn fork_failure(observed: &Observed) -> Option<Wait> {
    if !needs_copy(observed) || has_arrived(observed) {
        return None;
    }
    let progress = attempts::progress(observed);
    match attempts::standing(&progress, observed) {
        Standing::GivenUp(wait) => Some(wait),
        Standing::MayTry | Standing::BackingOff(_) => None,
    }
}

/// Why no pod should be made yet.
pub fn obstacle(observed: &Observed) -> Option<Wait> {
    let source = pending_fork_source(&observed.workspace)?;
    observed.fork_source.is_none().then(|| no_source(source))
}

fn no_source(name: &str) -> Wait {
    let message = format!(
        "spec.forkFrom names the Workspace {name}, which is not in this namespace or is being deleted"
    );
    Wait::blocking("SourceNotFound", message).recheck(SLOW_POLL)
}

/// What to do for a pod that still awaits a copy.
pub enum Next {
    Wait(Wait),
    Begin(Wait, Step),
    /// The pod must make way for another, for this reason.
    ReplacePod(&'static str),
}

/// Gives `None` if `pod`, which answers, awaits no copy, or cannot take one until its containers are up.
pub fn next(observed: &Observed, pod: &Pod) -> Option<Next> {
    let source = pending_fork_source(&observed.workspace)?;
    if diagnosis::essential_problem(pod).is_some() {
        return None;
    }
    if let CopyState::Postponed(why) = &observed.link.copy {
        let message = format!("the copy cannot begin yet: {why}");
        return Some(Next::Wait(Wait::passing(COPYING, message)));
    }
    if observed.link.copy == CopyState::Running || has_arrived(observed) {
        return Some(Next::Wait(under_way(observed)));
    }
    if has_outgrown_claim(observed) {
        return Some(Next::ReplacePod("the fork needs a larger volume"));
    }
    // A pod from before an upgrade may not know the format that its source sends.
    if lifecycle::is_outdated(observed, pod) && admission::objection(observed).is_none() {
        return Some(Next::ReplacePod("the pod is outdated and has no copy yet"));
    }
    Some(match &observed.fork_source {
        Some(source) => next_from(observed, source),
        None => Next::Wait(no_source(source)),
    })
}

fn next_from(observed: &Observed, source: &Source) -> Next {
    let progress = attempts::progress(observed);
    match attempts::standing(&progress, observed) {
        Standing::MayTry => {}
        Standing::BackingOff(wait) | Standing::GivenUp(wait) => return Next::Wait(wait),
    }
    let name = &source.workspace.name;
    match &source.state {
        SourceState::Exporting => {
            let step = Step::Copy {
                source: source.workspace.clone(),
                attempt: Attempt {
                    generation: observed.workspace.metadata.generation,
                    number: progress.failures + 1,
                },
            };
            Next::Begin(under_way(observed), step)
        }
        SourceState::Broken(problem) => {
            let message = format!("the workspace {name} cannot be copied: {problem}");
            Next::Wait(Wait::blocking(SOURCE_NOT_READY, message).recheck(SLOW_POLL))
        }
        SourceState::Empty | SourceState::Starting | SourceState::Stopping => {
            let message = format!("waiting for the workspace {name} to start, to copy it");
            Next::Wait(Wait::passing("SourceStarting", message).recheck(POLL))
        }
    }
}

/// The source may be waiting for a takeover to end, and nothing queues this workspace when one begins.
fn under_way(observed: &Observed) -> Wait {
    let mut message = "the copy is under way".to_owned();
    if let Some(source) = &observed.fork_source
        && let Some(holder) = &source.controlled_by
    {
        let name = &source.workspace.name;
        message += &format!(", and may have to wait until {holder} gives control of {name} back");
    }
    Wait::passing(COPYING, message).recheck(SLOW_POLL)
}

/// A pod that awaits an import takes calls only after it. The volume remembers a fork's for good.
fn has_arrived(observed: &Observed) -> bool {
    let is_fork = observed.workspace.spec.fork_from.is_some();
    let takes_calls = |phase| matches!(phase, PodPhase::Active | PodPhase::Idle | PodPhase::Frozen);
    observed.link.copy == CopyState::Done
        || observed
            .report()
            .is_some_and(|pod| takes_calls(pod.status) || is_fork && pod.imported)
}
