//! Which changes in a workspace people are told of, as Events.

use agora_crds::{
    WorkspacePhase, WorkspaceStatus,
    condition::{CREDENTIALS_USABLE, DEGRADED, READY},
};
use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{ResourceExt, runtime::events::EventType};

use super::{
    conditions::shortened,
    observed::{Observed, Refusal, Write, eviction},
    volume,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub kind: EventType,
    pub reason: String,
    pub note: String,
}

impl Event {
    fn normal(reason: &str, note: String) -> Self {
        Self {
            kind: EventType::Normal,
            reason: reason.into(),
            note,
        }
    }

    fn warning(reason: &str, note: String) -> Self {
        Self {
            kind: EventType::Warning,
            ..Self::normal(reason, note)
        }
    }
}

/// The Events that go with replacing the stored status by `status`.
pub fn events(observed: &Observed, status: &WorkspaceStatus) -> Vec<Event> {
    let stored = observed.workspace.status.as_ref();
    let mut events = Vec::new();
    if stored.is_none()
        && let Some(claim) = volume::retained_claim(observed)
        && volume::objection(observed).is_none()
    {
        let note = format!(
            "An earlier workspace left its logins and files on the claim {}, and this one starts with them",
            claim.name_any()
        );
        events.push(Event::normal("DataFound", note));
    }
    events.extend(evicted(observed));
    let old_phase = observed.workspace.phase();
    if status.phase != old_phase {
        let note = format!("It was {old_phase:?}");
        events.push(Event::normal(&format!("{:?}", status.phase), note));
    }
    let old_problem = stored.and_then(problem);
    if let Some(new) = problem(status)
        && old_problem.is_none_or(|old| old.reason != new.reason)
    {
        events.push(Event::warning(&new.reason, new.message.clone()));
    }
    let old_loss = stored.and_then(|stored| stored.condition(DEGRADED));
    if let Some(new) = status.condition(DEGRADED)
        && old_loss.is_none_or(|old| old.reason != new.reason)
    {
        events.push(Event::warning(&new.reason, new.message.clone()));
    }
    let old_usable = stored.and_then(|stored| stored.condition(CREDENTIALS_USABLE));
    if let Some(new) = status.condition(CREDENTIALS_USABLE)
        && new.status == "False"
        && old_usable.is_none_or(|old| old.message != new.message)
    {
        events.push(Event::warning(&new.reason, new.message.clone()));
    }
    // This is no condition, because the workspace works on at its old size.
    if let Some(Refusal::NameTaken(message) | Refusal::Denied(message)) =
        observed.refusals.get(&Write::Growth)
    {
        events.push(Event::warning("VolumeNotGrown", message.clone()));
    }
    events
}

/// This is no condition, because the next pod starts at once.
fn evicted(observed: &Observed) -> Option<Event> {
    let cause = eviction(observed.evicted_pod.as_deref()?)?.trim();
    let cause = cause.trim_end_matches('.');
    let is_over_limit = ["EmptyDir volume", "ephemeral"]
        .iter()
        .any(|sign| cause.contains(sign))
        && cause.contains("limit");
    let mut note = format!("The pod was evicted, and its /tmp is lost: {cause}");
    if is_over_limit {
        note += ". Keep large files in the home folder, or raise the chart's workspaces.scratchMb";
    }
    Some(Event::warning("PodEvicted", shortened(&note)))
}

/// The Event for a start that opens an earlier workspace's volume.
pub fn data_reused(observed: &Observed) -> Option<Event> {
    let note = format!(
        "It opens an earlier workspace's logins and files, on the claim {}",
        volume::retained_claim(observed)?.name_any()
    );
    Some(Event::normal("DataReused", note))
}

/// How long the pod took to start, if `status` is the first to say that it takes calls.
pub fn start_time(observed: &Observed, status: &WorkspaceStatus) -> Option<SignedDuration> {
    if observed.workspace.phase() != WorkspacePhase::Starting || !status.phase.is_running() {
        return None;
    }
    let created = observed.pod.as_ref()?.creation_timestamp()?;
    Some(observed.now.duration_since(created.0))
}

/// A workspace that is held or being deleted is not ready either, but that is no problem, since someone asked for it.
fn problem(status: &WorkspaceStatus) -> Option<&Condition> {
    let ready = status.condition(READY)?;
    let was_asked_for = matches!(ready.reason.as_str(), "Held" | "Deleting");
    (ready.status == "False" && !was_asked_for).then_some(ready)
}
