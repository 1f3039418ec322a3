//! When a claimed member goes: `keepAfter` from when it was last in use.
//!
//! Both times are annotations of the member, so they outlast a leader, a restore and the pool itself.

use std::time::Duration;

use agora_common::pools;
use agora_crds::{Span, annotation};
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{Member, ObservedPool, claims::Pairs};
use crate::plan::observed::is_deleted;

/// A pod's report does not queue its pool, so a member that waits for one is looked at this often.
const REPORT_POLL: Duration = Duration::from_secs(1);

pub enum Finish {
    Keep,
    KeepUntil(Timestamp),
    /// A merge patch to its annotations.
    Note(Value),
    Delete,
}

pub fn next(observed: &ObservedPool, pairs: &Pairs, member: &Member) -> Finish {
    let workspace = &*member.workspace;
    let note = |name: &str, value: Value| {
        Finish::Note(json!({"metadata": {"annotations": {name: value}}}))
    };
    let keep_after = workspace.annotations().get(annotation::KEEP_AFTER);
    if let Some(pool) = &observed.pool
        && keep_after != Some(&pool.spec.keep_after.0)
    {
        return note(annotation::KEEP_AFTER, json!(pool.spec.keep_after));
    }
    let unused_since = pools::time(workspace, annotation::UNUSED_SINCE);
    if is_in_use(pairs, member) {
        return match unused_since {
            Some(_) => note(annotation::UNUSED_SINCE, Value::Null),
            None => Finish::Keep,
        };
    }
    if may_be_in_use(member) {
        return Finish::KeepUntil(observed.now + REPORT_POLL);
    }
    let Some(unused_since) = unused_since else {
        return note(annotation::UNUSED_SINCE, json!(observed.now));
    };
    let Some(keep_after) = keep_after.and_then(|text| Span::from(text.as_str()).duration()) else {
        return Finish::Keep;
    };
    // A cursor may have come and gone while no controller ran.
    let statuses = member.cursors.iter().filter_map(|it| it.status.as_ref());
    let endings = statuses.filter_map(|status| Some(status.ended_at.as_ref()?.0));
    let last_use = endings.fold(unused_since, Timestamp::max);
    match last_use.checked_add(keep_after) {
        Ok(end) if end <= observed.now => Finish::Delete,
        Ok(end) => Finish::KeepUntil(end),
        Err(_) => Finish::Keep,
    }
}

fn is_in_use(pairs: &Pairs, member: &Member) -> bool {
    let workspace = &*member.workspace;
    let has_live_cursor = member
        .cursors
        .iter()
        .any(|cursor| !cursor.phase().has_ended() && !is_deleted(&**cursor));
    let awaits_cursor = pairs.awaits_cursor(workspace);
    let status = workspace.status.as_ref();
    has_live_cursor || awaits_cursor || status.is_some_and(|it| it.controlled_by.is_some())
}

/// Whether a running pod has, or may have, a cursor or a person that the objects do not show yet.
fn may_be_in_use(member: &Member) -> bool {
    match &member.snapshot {
        Some(snapshot) => snapshot.status.cursors > 0 || snapshot.status.controlled_by.is_some(),
        None => member.workspace.phase().is_running(),
    }
}
