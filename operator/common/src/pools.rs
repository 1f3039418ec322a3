//! What makes a Workspace a pool's member, and how one is claimed.
//!
//! A claim is one write to the member, which names the version that it is based on. So is the deletion of a member
//! that waits. The API server therefore lets exactly one of them succeed, however stale the writers' caches are.

use std::time::Duration;

use agora_api as api;
use agora_crds::{Cursor, Workspace, WorkspacePool, annotation, condition, label};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::convert::created_at;

/// `keepAfter` begins no sooner than this after a claim, which gives the claim's cursor time to show.
pub const CURSOR_DUE: Duration = Duration::from_secs(10);
/// The reason of a `Warm` that is false because the pod has been used.
pub const USED: &str = "Used";
/// The claim on a member that someone used without claiming it.
pub const DIRECT: &str = "direct";
/// The reason of a pool whose members no node can take.
pub const MEMBERS_UNSCHEDULABLE: &str = "MembersUnschedulable";
/// The reason of a pool whose places are held by members that are slow to go.
pub const MEMBERS_STUCK_DELETING: &str = "MembersStuckDeleting";

/// The pool that made it. A pool deletes its members' data, so neither the label nor a copy of a member's manifest
/// under another name makes one. The UID is the member's own record, since a restore gives the pool a new one.
pub fn pool_of(workspace: &Workspace) -> Option<&str> {
    let pool = workspace.labels().get(label::POOL)?;
    let pool_uid = workspace.annotations().get(annotation::POOL_UID)?;
    let name = member_name(pool, pool_uid, serial(workspace)?);
    (workspace.metadata.name == Some(name)).then_some(pool.as_str())
}

/// No name is used twice, even by a later pool of this name, so a member never finds an earlier one's volume.
pub fn member_name(pool: &str, pool_uid: &str, serial: u64) -> String {
    let digest = Sha256::digest(format!("{pool_uid}/{serial}"));
    let bytes = digest[..5].iter();
    let suffix = bytes.fold(0, |sum, byte| (sum << 8) | u64::from(*byte));
    format!("{pool}-{suffix:010x}")
}

/// A pool numbers its members from 1.
pub fn serial(member: &Workspace) -> Option<u64> {
    member.annotations().get(annotation::SERIAL)?.parse().ok()
}

pub fn is_unclaimed(workspace: &Workspace) -> bool {
    pool_of(workspace).is_some()
        && claimer(workspace).is_none()
        && !workspace.labels().contains_key(label::CLAIMED)
}

pub fn claimer(member: &Workspace) -> Option<&str> {
    member
        .annotations()
        .get(annotation::CLAIM)
        .map(String::as_str)
}

/// Reads an annotation that holds a time.
pub fn time(member: &Workspace, annotation: &str) -> Option<Timestamp> {
    member.annotations().get(annotation)?.parse().ok()
}

/// Whether someone has changed or used it.
pub fn is_touched(member: &Workspace) -> bool {
    let is_used = member.status.as_ref().is_some_and(|status| {
        let warm = status.condition(condition::WARM);
        status.cursors.total > 0
            || status.controlled_by.is_some()
            || warm.is_some_and(|warm| warm.reason == USED)
    });
    is_used || member.metadata.generation > Some(1)
}

/// Whether a claim may take it.
pub fn is_ready(member: &Workspace) -> bool {
    let is_warm = member.status.as_ref().is_some_and(|status| {
        let warm = status.condition(condition::WARM);
        status.phase.is_running() && warm.is_some_and(|warm| warm.status == "True")
    });
    is_warm
        && is_unclaimed(member)
        && !is_touched(member)
        && member.metadata.deletion_timestamp.is_none()
}

/// Whether it holds one of the pool's places for a claimer. One that is being deleted is about to give that up.
pub fn is_claimed(member: &Workspace) -> bool {
    !is_unclaimed(member) && member.metadata.deletion_timestamp.is_none()
}

pub struct Claim {
    /// [`DIRECT`], or the result of [`api_claimer`] or [`cursor_claimer`].
    pub claimer: String,
    /// Whether it had to wait for a member.
    pub is_missed: bool,
    pub at: Timestamp,
    /// If no cursor has shown by then, the member counts as unused from then on.
    pub cursor_due: Timestamp,
}

impl Claim {
    pub fn new(claimer: String, at: Timestamp) -> Self {
        Self {
            claimer,
            is_missed: false,
            at,
            cursor_due: at + CURSOR_DUE,
        }
    }

    /// A merge patch that succeeds only on this very version of `member`.
    pub fn patch(&self, member: &Workspace) -> Value {
        json!({"metadata": {
            "resourceVersion": member.metadata.resource_version,
            "labels": {label::CLAIMED: "true"},
            "annotations": {
                annotation::CLAIM: self.claimer,
                annotation::CLAIMED_AT: self.at,
                annotation::MISSED: self.is_missed.then_some("true"),
                annotation::UNUSED_SINCE: self.cursor_due,
            },
        }})
    }
}

/// `id` is that of one request to the gateway.
pub fn api_claimer(id: &str) -> String {
    format!("api/{id}")
}

pub fn cursor_claimer(cursor: &Cursor) -> String {
    let uid = cursor.uid().unwrap_or_default();
    format!("cursor/{}/{uid}", cursor.name_any())
}

/// The annotation on a pool by which the request `id` asks for a member to be made.
pub fn want_annotation(id: &str) -> String {
    format!("{}{id}", annotation::WANT_PREFIX)
}

/// The id of each request that has asked for a member, and when it stops counting.
pub fn wants(pool: &WorkspacePool) -> impl Iterator<Item = (&str, Timestamp)> {
    pool.annotations().iter().filter_map(|(name, until)| {
        let id = name.strip_prefix(annotation::WANT_PREFIX)?;
        Some((id, until.parse().unwrap_or_default()))
    })
}

/// Why the pool cannot start members with its present spec.
pub fn problem(pool: &WorkspacePool) -> Option<&str> {
    Some(&unreadiness(pool)?.message)
}

/// Whether its problem may end at any moment, so that a claim should wait. A claim that gave up would take its
/// member's pod away from an autoscaler.
pub fn is_held_up(pool: &WorkspacePool) -> bool {
    unreadiness(pool)
        .is_some_and(|it| [MEMBERS_UNSCHEDULABLE, MEMBERS_STUCK_DELETING].contains(&&*it.reason))
}

fn unreadiness(pool: &WorkspacePool) -> Option<&Condition> {
    let status = pool.status.as_ref()?;
    let mut conditions = status.conditions.iter();
    let ready = conditions.find(|it| it.type_ == condition::READY && it.status == "False")?;
    (status.observed_generation == pool.metadata.generation).then_some(ready)
}

/// `member` is the one whose deletion began first.
pub fn deleting_message(member: &Workspace) -> String {
    format!(
        "members that are still being deleted leave no room under spec.max: see what holds up Workspace {}, or raise \
         spec.max",
        member.name_any()
    )
}

pub fn full_message(pool: &WorkspacePool) -> String {
    format!(
        "pool {} is at its max of {} members, and all are claimed: try again when one has finished, or raise spec.max",
        pool.name_any(),
        pool.spec.max
    )
}

pub fn view(pool: &WorkspacePool) -> api::Pool {
    let namespace = pool.namespace().unwrap_or_default();
    let name = pool.name_any();
    let status = pool.status.clone().unwrap_or_default();
    api::Pool {
        id: format!("{namespace}.{name}"),
        namespace,
        name,
        profile: pool.spec.template.profile.as_deref().map(str::to_owned),
        replicas: pool.spec.replicas,
        max: pool.spec.max,
        waiting: status.ready_replicas,
        starting: status.starting_replicas,
        claimed: status.claimed_replicas,
        missed: status.missed,
        problem: problem(pool).map(str::to_owned),
        created_at: created_at(pool),
    }
}
