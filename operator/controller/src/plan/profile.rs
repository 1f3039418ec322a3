//! A workspace as a member of a named profile: what its pod is told, and the condition `ProfileShared`.
//!
//! All of it follows the profile that the pod was made for, since a change to `spec.profile` applies at the next start.

use agora_api::link::{DeclaredProfile, Sharing};
use agora_crds::{
    Workspace,
    condition::{JOINING, PROFILE_SHARED},
};
use k8s_openapi::{api::core::v1::Pod, apimachinery::pkg::apis::meta::v1::Condition};

use super::{
    conditions::condition,
    diagnosis,
    observed::{Observed, is_deleted},
};
use crate::objects::{Membership, Role, member_of, membership};

const SANDBOXED: &str =
    "the workspace is sandboxed now, and a sandbox shares no logins: restart it";
/// Version 0.1 gave `ProfileShared` this reason until a copy had arrived.
const OLD_COPYING: &str = "Copying";

pub fn of_pod(observed: &Observed) -> Option<&str> {
    Some(membership(observed.pod.as_deref()?)?.profile)
}

fn is_sandboxed(observed: &Observed) -> bool {
    observed.settings.sandboxes(&observed.workspace.spec)
}

/// The profile whose keeper its pod may reach, or its next pod if it has none.
pub fn reachable(observed: &Observed) -> Option<&str> {
    match observed.pod.as_deref() {
        _ if is_sandboxed(observed) => None,
        Some(pod) => member_of(pod),
        None => observed.workspace.spec.profile.as_deref(),
    }
}

pub fn declared(observed: &Observed) -> Option<DeclaredProfile> {
    member_of(observed.pod.as_deref()?)?;
    if is_sandboxed(observed) {
        return Some(DeclaredProfile {
            problem: Some(SANDBOXED.into()),
            ..DeclaredProfile::default()
        });
    }
    Some(observed.keeper.clone())
}

fn stored_condition(workspace: &Workspace) -> Option<&Condition> {
    workspace.status.as_ref()?.condition(PROFILE_SHARED)
}

/// Whether this is a pod of version 0.1 that still waits for a copy of the profile. Nothing sends those any more.
pub fn awaits_old_copy(workspace: &Workspace, pod: &Pod) -> bool {
    membership(pod).is_some_and(|found| found.role == Role::OldCopy)
        && stored_condition(workspace).is_none_or(|stored| stored.reason == OLD_COPYING)
}

/// Whether this is a pod of version 0.1 that has run nothing yet, and must not be waited for. A holder that has no node
/// might get another than the keeper's, where it could not have the volume.
pub fn will_not_start(workspace: &Workspace, pod: &Pod) -> bool {
    let is_holder = membership(pod).is_some_and(|found| found.role == Role::OldHolder);
    is_holder && diagnosis::node_name(pod).is_none() || awaits_old_copy(workspace, pod)
}

pub fn shared(observed: &Observed) -> Option<Condition> {
    let pod = observed.pod.as_deref().filter(|pod| !is_deleted(*pod))?;
    let Membership { profile, role } = membership(pod)?;
    match role {
        Role::Member => Some(of_member(observed, profile)),
        // The lack of the condition is the record that the copy never came.
        Role::OldCopy if awaits_old_copy(&observed.workspace, pod) => None,
        Role::OldHolder | Role::OldCopy => {
            let message = format!(
                "its pod is from before an upgrade, and gets no logins from the other members of the profile {profile}: it shares them from its next start"
            );
            Some(condition(
                PROFILE_SHARED,
                false,
                "SharesAtNextStart",
                &message,
            ))
        }
    }
}

fn of_member(observed: &Observed, profile: &str) -> Condition {
    let unshared = |reason, message: String| condition(PROFILE_SHARED, false, reason, &message);
    if is_sandboxed(observed) {
        return unshared(
            "Sandboxed",
            format!("it has left the profile {profile}, since {SANDBOXED}"),
        );
    }
    // A new leader has heard nothing from the pod yet, which is no news of it.
    let has_just_connected = observed.report().is_none() && observed.link.error.is_none();
    if let Some(stored) = stored_condition(&observed.workspace)
        && has_just_connected
        && observed.workspace.phase().is_running()
    {
        return stored.clone();
    }
    let sharing = observed.report().and_then(|report| report.profile.as_ref());
    match (sharing, &observed.keeper.problem) {
        (Some(Sharing::Shared), _) => {
            let message =
                format!("it shares logins with the other members of the profile {profile}");
            condition(PROFILE_SHARED, true, "Shared", &message)
        }
        (Some(Sharing::Partly { cause }), _) => unshared(
            "PartlyShared",
            format!("some of its logins do not reach the profile {profile}: {cause}"),
        ),
        (Some(Sharing::KeeperAway { cause }), problem) => unshared(
            "KeeperAway",
            format!(
                "it keeps its changes until the keeper of the profile {profile} is back: {}",
                problem.as_ref().unwrap_or(cause)
            ),
        ),
        (Some(Sharing::Joining) | None, Some(problem)) => unshared(
            "KeeperNotReady",
            format!("it loads no page until the keeper of the profile {profile} runs: {problem}"),
        ),
        (Some(Sharing::Joining) | None, None) => unshared(
            JOINING,
            format!("it is getting the logins of the profile {profile}"),
        ),
        (Some(Sharing::Unknown), _) => Condition {
            status: "Unknown".into(),
            ..unshared(
                "PodNewer",
                "its pod is of a later version than the controller".into(),
            )
        },
    }
}
