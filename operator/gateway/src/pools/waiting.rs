//! The rules of a claim that waits: which members it tries, how often it looks, and why it got none.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use agora_common::convert::unmet;
use agora_common::pools;
use agora_crds::{Workspace, WorkspacePool, condition};
use tokio::time::Instant;

/// A change to any object wakes every claim that waits, and each then reads all its pool's members.
const PASS_SPACING: Duration = Duration::from_millis(50);

/// The newest come first, since they have the latest template.
pub fn ready<T>(members: &[(T, Arc<Workspace>)]) -> Vec<&(T, Arc<Workspace>)> {
    let mut ready = Vec::from_iter(members.iter().filter(|(_, it)| pools::is_ready(it)));
    ready.sort_by_cached_key(|(_, member)| Reverse(pools::serial(member)));
    ready
}

/// The earliest time for the pass after one that `began` then. A claim that has only lost a race is not held back.
pub fn next_pass(is_missed: bool, began: Instant, deadline: Instant) -> Option<Instant> {
    is_missed.then(|| deadline.min(began + PASS_SPACING))
}

/// Why a claim that has run out of time got no member.
pub fn cause<T>(pool: &WorkspacePool, members: &[(T, Arc<Workspace>)]) -> String {
    let all = members.iter().map(|(_, member)| &**member);
    let (leaving, staying): (Vec<&Workspace>, Vec<_>) =
        all.partition(|it| it.metadata.deletion_timestamp.is_some());
    let unclaimed = staying.into_iter().filter(|it| pools::is_unclaimed(it));
    if let Some(oldest) = unclaimed.min_by_key(|member| pools::serial(member)) {
        let cause = unmet(oldest, condition::RUNNING).or_else(|| unmet(oldest, condition::WARM));
        return cause.unwrap_or("other claims came first").into();
    }
    match leaving
        .into_iter()
        .min_by_key(|it| it.metadata.deletion_timestamp.clone())
    {
        Some(member) if members.len() >= pool.spec.max as usize => pools::deleting_message(member),
        _ => "the controller has not made one yet".into(),
    }
}

#[cfg(test)]
mod tests {
    use agora_crds::{annotation, label};
    use serde_json::{from_value, json};

    use super::*;

    fn member(serial: u64, warm: &str, deleted: Option<&str>) -> (u64, Arc<Workspace>) {
        let metadata = json!({
            "name": pools::member_name("pool", "uid", serial),
            "labels": {label::POOL: "pool"},
            "annotations": {annotation::SERIAL: serial.to_string(), annotation::POOL_UID: "uid"},
            "deletionTimestamp": deleted,
        });
        let warm = json!({"type": "Warm", "status": warm, "reason": "Any", "message": "cold",
            "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let status = json!({"phase": "Active", "conditions": [warm]});
        let member = json!({"metadata": metadata, "spec": {}, "status": status});
        (serial, Arc::new(from_value(member).unwrap()))
    }

    #[test]
    fn only_ready_members_are_tried_and_the_newest_first() {
        let members = [
            member(9, "True", None),
            member(11, "False", None),
            member(10, "True", None),
        ];
        assert_eq!(
            Vec::from_iter(ready(&members).iter().map(|it| it.0)),
            [10, 9]
        );
    }

    #[test]
    fn only_a_claim_that_has_missed_is_held_back_and_never_past_its_deadline() {
        let now = Instant::now();
        let late = now + Duration::from_secs(1);
        assert_eq!(next_pass(false, now, late), None);
        assert_eq!(next_pass(true, now, late), Some(now + PASS_SPACING));
        assert_eq!(next_pass(true, now, now), Some(now));
    }

    #[test]
    fn a_claim_is_told_when_members_that_are_being_deleted_left_no_room() {
        let pool = |max: u32| from_value(json!({"metadata": {}, "spec": {"max": max}})).unwrap();
        let members = [member(1, "True", Some("2026-01-01T00:00:00Z"))];
        assert!(cause(&pool(1), &members).contains("still being deleted"));
        assert!(cause(&pool(2), &members).contains("has not made one"));
    }
}
