//! The condition `Warm`, by which a member that waits in a pool tells claims whether they may take it.

use agora_common::pools;
use agora_crds::condition::WARM;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::{conditions::condition, lifecycle::Lifecycle, observed::Observed};

pub const BROWSER_FAILED: &str = "BrowserFailed";

pub fn warm(observed: &Observed, lifecycle: &Lifecycle) -> Option<Condition> {
    let workspace = &*observed.workspace;
    if !pools::is_unclaimed(workspace) {
        return None;
    }
    let stored = workspace.status.as_ref().and_then(|it| it.condition(WARM));
    let is_running = lifecycle.phase.is_running();
    // A new pod does not know what was done in the last one, and a new leader has no report yet.
    if stored.is_some_and(|stored| stored.reason == pools::USED)
        || is_running && observed.report().is_none()
    {
        return stored.cloned();
    }
    let report = observed.report().and_then(|report| report.warmth.clone());
    let warmth = report.unwrap_or_default();
    Some(if warmth.is_used {
        let message = "someone has used it, so no claim gets it";
        condition(WARM, false, pools::USED, message)
    } else if let Some(problem) = &warmth.problem {
        condition(WARM, false, BROWSER_FAILED, problem)
    } else if warmth.is_warm && is_running {
        condition(WARM, true, "BrowserReady", "it waits for a claim")
    } else {
        condition(WARM, false, "Starting", "its browser has not started yet")
    })
}
