//! Counts the failures of a copy, and decides whether and when to try again.

use std::time::Duration;

use agora_api::{Code, Error};
use agora_crds::{CopyPhase, CopyStatus};

use super::{COPY_FAILED, status};
use crate::plan::{
    Wait,
    conditions::{shortened, stored_time},
    observed::{CopyState, Observed},
};

const MOST_ATTEMPTS: u32 = 6;
/// The wait doubles after each failure, so the last attempt comes about 90 s after the first.
const FIRST_BACKOFF: Duration = Duration::from_secs(3);

/// What earlier failures mean for the next attempt.
pub enum Standing {
    MayTry,
    BackingOff(Wait),
    GivenUp(Wait),
}

/// The stored status, with any failure that the link has met since. Its phase means something only
/// if it is `Retrying` or `Failed`.
pub fn progress(observed: &Observed) -> CopyStatus {
    let workspace = &*observed.workspace;
    let generation = workspace.metadata.generation;
    let has_spec_changed = workspace
        .status
        .as_ref()
        .is_none_or(|status| status.observed_generation != generation);
    let mut progress = if has_spec_changed {
        CopyStatus::default()
    } else {
        status::stored_fork(workspace)
    };
    if let CopyState::Failed(attempt, error) = &observed.link.copy
        && attempt.generation == generation
        && attempt.number > progress.failures
    {
        progress = after_failure(observed, attempt.number, error);
    }
    if progress
        .retry_at
        .take_if(|at| at.0 <= observed.now)
        .is_some()
    {
        progress.phase = CopyPhase::Waiting;
    }
    progress
}

fn after_failure(observed: &Observed, failures: u32, error: &Error) -> CopyStatus {
    let mut status = CopyStatus {
        phase: CopyPhase::Failed,
        failures,
        cause: Some(shortened(&error.message)),
        retry_at: None,
    };
    if error.code == Code::DiskFull {
        // No amount of waiting makes a volume larger.
        let cause = format!("{}; raise spec.storage.size", error.message);
        status.cause = Some(shortened(&cause));
    } else if failures < MOST_ATTEMPTS {
        status.phase = CopyPhase::Retrying;
        let backoff = FIRST_BACKOFF * 2_u32.pow(failures - 1);
        status.retry_at = Some(stored_time(observed.now + backoff));
    }
    status
}

pub fn standing(progress: &CopyStatus, observed: &Observed) -> Standing {
    let cause = progress.cause.as_deref().unwrap_or_default();
    if progress.phase == CopyPhase::Failed {
        let message = format!("the copy failed: {cause}. Any change to the spec tries it again");
        return Standing::GivenUp(Wait::blocking(COPY_FAILED, message));
    }
    let Some(retry_at) = &progress.retry_at else {
        return Standing::MayTry;
    };
    let message = format!(
        "attempt {} of {MOST_ATTEMPTS} at the copy failed: {cause}",
        progress.failures
    );
    let delay = retry_at.0.duration_since(observed.now).unsigned_abs();
    Standing::BackingOff(Wait::passing(COPY_FAILED, message).recheck(delay))
}
