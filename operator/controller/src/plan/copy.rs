//! Copies from pod to pod: a fork's, and that of a named profile which another workspace has open.
//!
//! A copy counts as made only once its condition is stored. Until then the pod is told to await it.

use std::time::Duration;

use agora_api::{WorkspaceStatus as PodPhase, link::Contents};
use agora_crds::{
    Workspace, annotation,
    condition::{FORKED, PROFILE_SHARED},
};
use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::Condition};
use kube::ResourceExt;

use super::{Step, Wait, conditions::condition, volume};
use crate::{
    objects::{self, Profile},
    plan::observed::{Observed, Source, SourceState, is_deleted},
};

pub const SOURCE_NOT_READY: &str = "SourceNotReady";
const COPYING: &str = "Copying";
const ONE_WAY_COPY: &str = "OneWayCopy";
/// Another workspace's progress queues only that workspace.
const POLL: Duration = Duration::from_millis(50);
const SLOW_POLL: Duration = Duration::from_secs(2);

fn stored<'a>(workspace: &'a Workspace, kind: &str) -> Option<&'a Condition> {
    workspace.status.as_ref()?.condition(kind)
}

/// The name of the workspace that this one is a fork of, until the copy is made.
pub fn pending_fork_source(workspace: &Workspace) -> Option<&str> {
    let source = workspace.spec.fork_from.as_ref()?;
    stored(workspace, FORKED)
        .is_none_or(|forked| forked.status != "True")
        .then_some(&source.workspace)
}

/// Whether this is a fork that lacks its copy. One that was restored from a backup with its volume has it.
pub fn needs_copy(observed: &Observed) -> bool {
    let noted = observed.workspace.annotations().get(annotation::FORKED);
    let is_restored =
        noted.is_some() && noted == observed.claim.as_deref().and_then(objects::made_for);
    pending_fork_source(&observed.workspace).is_some() && !is_restored
}

/// A backup drops the condition which says that a fork has its copy, so that is noted in an annotation too.
pub fn note_arrival(observed: &Observed) -> Option<Step> {
    let workspace = &*observed.workspace;
    let has_copy = workspace.spec.fork_from.is_some() && pending_fork_source(workspace).is_none();
    let volume = objects::made_for(observed.claim.as_deref()?)?;
    let is_due = has_copy && workspace.annotations().get(annotation::FORKED) != Some(volume);
    is_due.then(|| Step::Annotate(annotation::FORKED, volume.clone()))
}

pub fn awaits_import(workspace: &Workspace, pod: Option<&Pod>) -> bool {
    let needs_profile = matches!(pod.map(Profile::of), Some(Profile::CopyOf(_)));
    let has_profile =
        stored(workspace, PROFILE_SHARED).is_some_and(|shared| shared.reason == ONE_WAY_COPY);
    pending_fork_source(workspace).is_some() || needs_profile && !has_profile
}

/// Why no pod should be made yet.
pub fn obstacle(observed: &Observed) -> Option<Wait> {
    if let Some(holder) = observed
        .profile_holder
        .as_ref()
        .filter(|holder| holder.state == SourceState::Stopping)
    {
        let message = format!(
            "waiting for the workspace {} to close the profile",
            holder.workspace.name
        );
        return Some(Wait::passing("ProfileClosing", message).recheck(POLL));
    }
    let source = pending_fork_source(&observed.workspace)?;
    observed.fork_source.is_none().then(|| no_source(source))
}

fn no_source(name: &str) -> Wait {
    let message = format!(
        "spec.forkFrom names the Workspace {name}, which is not in this namespace or is being deleted"
    );
    Wait::blocking("SourceNotFound", message).recheck(SLOW_POLL)
}

/// The next step of a copy that `pod`, which answers, still awaits.
pub fn next(observed: &Observed, pod: &Pod) -> Option<(Wait, Option<Step>)> {
    if !awaits_import(&observed.workspace, Some(pod)) {
        return None;
    }
    let (source, contents) = match pending_fork_source(&observed.workspace) {
        Some(name) => (
            observed
                .fork_source
                .as_ref()
                .ok_or_else(|| (no_source(name), None)),
            Contents::Everything,
        ),
        None => {
            let freed = || {
                (
                    Wait::passing("ReplacingPod", "the profile is free now"),
                    Some(Step::DeletePod),
                )
            };
            (
                observed.profile_holder.as_ref().ok_or_else(freed),
                Contents::Profile,
            )
        }
    };
    let copy = &observed.link.copy;
    let copying = match &copy.error {
        Some(error) if !copy.done => Wait::passing(
            "CopyFailed",
            format!("the copy failed and is being retried: {error}"),
        ),
        _ => Wait::passing(COPYING, "the copy is under way"),
    };
    Some(match source {
        _ if copy.running || has_arrived(observed) => (copying, None),
        Ok(Source {
            workspace,
            state: SourceState::Exporting,
        }) => (copying, Some(Step::Copy(workspace.clone(), contents))),
        Ok(Source {
            workspace,
            state: SourceState::Broken(problem),
        }) => {
            let message = format!(
                "the workspace {} cannot be copied: {problem}",
                workspace.name
            );
            (
                Wait::blocking(SOURCE_NOT_READY, message).recheck(SLOW_POLL),
                None,
            )
        }
        Ok(Source { workspace, .. }) => {
            let message = format!(
                "waiting for the workspace {} to start, to copy it",
                workspace.name
            );
            (Wait::passing("SourceStarting", message).recheck(POLL), None)
        }
        Err(outcome) => outcome,
    })
}

/// A pod that awaits an import takes calls only after it. The volume remembers a fork's for good.
fn has_arrived(observed: &Observed) -> bool {
    let is_fork = observed.workspace.spec.fork_from.is_some();
    let takes_calls = |phase| matches!(phase, PodPhase::Active | PodPhase::Idle | PodPhase::Frozen);
    observed.link.copy.done
        || observed
            .report()
            .is_some_and(|pod| takes_calls(pod.status) || is_fork && pod.imported)
}

pub fn forked(observed: &Observed) -> Option<Condition> {
    let source = &observed.workspace.spec.fork_from.as_ref()?.workspace;
    let is_empty = observed
        .fork_source
        .as_ref()
        .is_some_and(|source| source.state == SourceState::Empty);
    Some(match pending_fork_source(&observed.workspace) {
        None => stored(&observed.workspace, FORKED)?.clone(),
        Some(_) if has_arrived(observed) || !needs_copy(observed) => condition(
            FORKED,
            true,
            "Copied",
            &format!("it began as a copy of {source}"),
        ),
        Some(_) if is_empty && volume::objection(observed).is_none() => condition(
            FORKED,
            true,
            "SourceEmpty",
            &format!("{source} had never run, so there was nothing to copy"),
        ),
        Some(_) => condition(
            FORKED,
            false,
            COPYING,
            &format!("the copy of {source} has not arrived"),
        ),
    })
}

pub fn profile_shared(observed: &Observed) -> Option<Condition> {
    let pod = observed.pod.as_deref().filter(|pod| !is_deleted(*pod))?;
    Some(match Profile::of(pod) {
        Profile::Own => return None,
        Profile::Named(name) => condition(
            PROFILE_SHARED,
            true,
            "Open",
            &format!("logins are saved to the profile {name}"),
        ),
        Profile::CopyOf(name)
            if awaits_import(&observed.workspace, Some(pod)) && !has_arrived(observed) =>
        {
            condition(
                PROFILE_SHARED,
                false,
                COPYING,
                &format!("another workspace has the profile {name} open"),
            )
        }
        Profile::CopyOf(name) => {
            let message = format!(
                "another workspace had the profile {name} open, so this one has a one-way copy: logins made here last until it suspends"
            );
            condition(PROFILE_SHARED, false, ONE_WAY_COPY, &message)
        }
    })
}
