//! `status.fork`, and the condition that sums it up for people.

use agora_crds::{CopyPhase, CopyStatus, Workspace, WorkspacePhase, condition::FORKED};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::{
    COPY_FAILED, COPYING, SOURCE_NOT_READY, attempts, has_arrived, needs_copy, pending_fork_source,
};
use crate::plan::{
    Step,
    conditions::condition,
    lifecycle::Lifecycle,
    observed::{CopyState, Observed, SourceState},
    volume,
};

const COPIED: &str = "Copied";
const SOURCE_EMPTY: &str = "SourceEmpty";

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
    Some(unfinished(observed, lifecycle))
}

fn unfinished(observed: &Observed, lifecycle: &Lifecycle) -> CopyStatus {
    let mut status = attempts::progress(observed);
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

pub fn forked(observed: &Observed, fork: Option<&CopyStatus>) -> Option<Condition> {
    let source = &observed.workspace.spec.fork_from.as_ref()?.workspace;
    let fork = fork?;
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
    Some(condition(
        FORKED,
        fork.phase.is_finished(),
        reason,
        &message,
    ))
}
