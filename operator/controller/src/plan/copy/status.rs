//! `status.fork` and `status.profileCopy`, and the two conditions that sum them up for people.

use agora_api::link::Contents;
use agora_common::stored_data::profile_open_message;
use agora_crds::{
    CopyPhase, CopyStatus, Workspace, WorkspacePhase,
    condition::{FORKED, PROFILE_SHARED},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::{
    COPY_FAILED, COPYING, SOURCE_NOT_READY, attempts, awaits_import, has_arrived, needs_copy,
    pending_fork_source,
};
use crate::{
    objects::Profile,
    plan::{
        Step,
        conditions::condition,
        lifecycle::Lifecycle,
        observed::{CopyState, Observed, SourceState, is_deleted},
        volume,
    },
};

const COPIED: &str = "Copied";
const SOURCE_EMPTY: &str = "SourceEmpty";
const ONE_WAY_COPY: &str = "OneWayCopy";

fn in_phase(phase: CopyPhase) -> CopyStatus {
    CopyStatus {
        phase,
        ..CopyStatus::default()
    }
}

pub fn stored_fork(workspace: &Workspace) -> CopyStatus {
    let Some(status) = &workspace.status else {
        return CopyStatus::default();
    };
    if let Some(stored) = &status.fork {
        return stored.clone();
    }
    // Version 0.1 stored only the condition. A fork that it made must never be copied over again.
    match status.condition(FORKED).map(|forked| &*forked.reason) {
        Some(COPIED) => in_phase(CopyPhase::Copied),
        Some(SOURCE_EMPTY) => in_phase(CopyPhase::SourceEmpty),
        _ => CopyStatus::default(),
    }
}

pub fn stored_profile_copy(workspace: &Workspace) -> CopyStatus {
    let Some(status) = &workspace.status else {
        return CopyStatus::default();
    };
    if let Some(stored) = &status.profile_copy {
        return stored.clone();
    }
    // Version 0.1 stored only the condition.
    match status.condition(PROFILE_SHARED) {
        Some(shared) if shared.reason == ONE_WAY_COPY => in_phase(CopyPhase::Copied),
        _ => CopyStatus::default(),
    }
}

pub fn fork_status(observed: &Observed, lifecycle: &Lifecycle) -> Option<CopyStatus> {
    let workspace = &*observed.workspace;
    workspace.spec.fork_from.as_ref()?;
    if pending_fork_source(workspace).is_none() {
        return Some(stored_fork(workspace));
    }
    if has_arrived(observed) || !needs_copy(observed) {
        return Some(in_phase(CopyPhase::Copied));
    }
    if let Some(source) = &observed.fork_source
        && source.state == SourceState::Empty
        && volume::objection(observed).is_none()
    {
        return Some(in_phase(CopyPhase::SourceEmpty));
    }
    Some(unfinished(observed, lifecycle, Contents::Everything))
}

/// A copy of a profile lasts only as long as its pod, and so does this status.
pub fn profile_copy_status(observed: &Observed, lifecycle: &Lifecycle) -> Option<CopyStatus> {
    let pod = observed.pod.as_deref().filter(|pod| !is_deleted(*pod))?;
    let Profile::CopyOf(_) = Profile::of(pod) else {
        return None;
    };
    if !awaits_import(&observed.workspace, Some(pod)) || has_arrived(observed) {
        return Some(in_phase(CopyPhase::Copied));
    }
    Some(unfinished(observed, lifecycle, Contents::Profile))
}

fn unfinished(observed: &Observed, lifecycle: &Lifecycle, contents: Contents) -> CopyStatus {
    let mut status = attempts::progress(observed, contents);
    if matches!(status.phase, CopyPhase::Retrying | CopyPhase::Failed) {
        return status;
    }
    let is_beginning = lifecycle
        .steps
        .iter()
        .any(|step| matches!(step, Step::Copy { .. }));
    // A source that is not ready has to go on trying to start, so the fork goes on waiting for it.
    let is_stuck = lifecycle
        .wait
        .as_ref()
        .is_some_and(|wait| wait.is_blocking && wait.reason != SOURCE_NOT_READY);
    status.phase = if is_beginning || observed.link.copy == CopyState::Running {
        CopyPhase::Copying
    } else if is_stuck || lifecycle.phase != WorkspacePhase::Starting {
        CopyPhase::Pending
    } else {
        CopyPhase::Waiting
    };
    status
}

pub fn conditions(
    observed: &Observed,
    fork: Option<&CopyStatus>,
    profile_copy: Option<&CopyStatus>,
) -> Vec<Condition> {
    let mut conditions = Vec::new();
    if let (Some(source), Some(fork)) = (&observed.workspace.spec.fork_from, fork) {
        conditions.push(forked(&source.workspace, fork));
    }
    if let Some(pod) = observed.pod.as_deref()
        && !is_deleted(pod)
    {
        conditions.extend(profile_shared(Profile::of(pod), profile_copy));
    }
    conditions
}

fn forked(source: &str, fork: &CopyStatus) -> Condition {
    let (reason, message) = match fork.phase {
        CopyPhase::Copied => (COPIED, format!("it began as a copy of {source}")),
        CopyPhase::SourceEmpty => (
            SOURCE_EMPTY,
            format!("{source} had never run, so there was nothing to copy"),
        ),
        CopyPhase::Failed => (COPY_FAILED, fork.cause.clone().unwrap_or_default()),
        CopyPhase::Pending | CopyPhase::Waiting | CopyPhase::Copying | CopyPhase::Retrying => {
            (COPYING, format!("the copy of {source} has not arrived"))
        }
    };
    condition(FORKED, fork.phase.is_finished(), reason, &message)
}

fn profile_shared(profile: Profile, copy: Option<&CopyStatus>) -> Option<Condition> {
    let has_copy = copy.is_some_and(|copy| copy.phase.is_finished());
    let (reason, message) = match profile {
        Profile::Own => return None,
        Profile::Named(name) => ("Open", profile_open_message(name)),
        Profile::CopyOf(name) if has_copy => (
            ONE_WAY_COPY,
            format!(
                "another workspace had the profile {name} open, so this one has a one-way copy: logins made here last until it suspends"
            ),
        ),
        Profile::CopyOf(name) => (
            COPYING,
            format!("another workspace has the profile {name} open"),
        ),
    };
    let is_shared = matches!(profile, Profile::Named(_));
    Some(condition(PROFILE_SHARED, is_shared, reason, &message))
}
