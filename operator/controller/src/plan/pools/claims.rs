//! The claims that reach the controller: Cursors with `spec.pool`, and the gateway's requests for more members.
//!
//! A Cursor gets its member in two steps. The member is claimed for it, and the next plan writes that member's name on
//! the Cursor. That name is written once, so a second member that two leaders claim for it stays unused, and goes.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use agora_common::pools::{self, Claim};
use agora_crds::{Cursor, CursorStatus, Workspace, WorkspacePool, annotation, condition::READY};
use jiff::Timestamp;
use kube::ResourceExt;

use super::{ObservedPool, PoolPlan, members::Stock};
use crate::plan::{
    Wait,
    conditions::{condition, keep_transition_times},
    observed::is_deleted,
};

pub struct CursorChange {
    pub cursor: Arc<Cursor>,
    /// The member to name in an annotation. That is written before the status, which a backup does not keep.
    pub member: Option<String>,
    pub status: CursorStatus,
}

/// The members that have been claimed for Cursors which do not have them yet.
#[derive(Default)]
pub struct Pairs {
    member_by_cursor: HashMap<String, String>,
    members: HashSet<String>,
}

impl Pairs {
    pub fn new(observed: &ObservedPool) -> Self {
        let cursors = observed.cursors.iter().filter(|it| has_no_member(it));
        let cursors: HashMap<_, _> = cursors.map(|it| (it.name_any(), it)).collect();
        let mut pairs = Self::default();
        for member in observed.members.iter().map(|member| &member.workspace) {
            let name = pools::claimer(member).and_then(|claimer| claimer.split('/').nth(1));
            if let Some(cursor) = name.and_then(|name| cursors.get(name))
                && is_claimed_for(member, cursor)
            {
                let entry = pairs.member_by_cursor.entry(cursor.name_any());
                entry.or_insert_with(|| member.name_any());
                pairs.members.insert(member.name_any());
            }
        }
        pairs
    }

    pub fn awaits_cursor(&self, member: &Workspace) -> bool {
        self.members.contains(&member.name_any())
    }
}

/// Whether `member` was claimed for `cursor`. A restore gives a Cursor a new UID, so one that names its member is
/// known by its name. Anyone can write that annotation, so it never counts by itself.
fn is_claimed_for(member: &Workspace, cursor: &Cursor) -> bool {
    let Some(claimer) = pools::claimer(member) else {
        return false;
    };
    match cursor.annotations().get(annotation::MEMBER) {
        Some(named) => {
            *named == member.name_any()
                && claimer.starts_with(&format!("cursor/{}/", cursor.name_any()))
        }
        None => claimer == pools::cursor_claimer(cursor),
    }
}

fn has_no_member(cursor: &Cursor) -> bool {
    cursor.first_workspace().is_none() && !is_deleted(cursor)
}

/// Takes each Cursor a step towards its member, the oldest first. Returns those for which there is none yet.
pub fn serve_cursors(
    observed: &ObservedPool,
    pairs: &Pairs,
    stock: &mut Stock,
    plan: &mut PoolPlan,
) -> Vec<Arc<Cursor>> {
    let mut cursors = observed.cursors.clone();
    cursors.retain(|cursor| has_no_member(cursor));
    cursors.sort_by_cached_key(|cursor| (cursor.creation_timestamp(), cursor.name_any()));
    // The newest member is taken first, since that has the latest template.
    let mut ready = stock.unclaimed.clone();
    ready.retain(|member| observed.pool.is_some() && member.is_ready());
    ready.sort_by_cached_key(|member| member.serial());
    let mut taken = HashSet::new();
    let mut waiting = Vec::new();
    for cursor in cursors {
        if let Some(member) = pairs.member_by_cursor.get(&cursor.name_any()) {
            plan.cursors.push(bind(cursor, member.clone()));
        } else if let Some(named) = cursor.annotations().get(annotation::MEMBER) {
            let message = format!(
                "its member was {named}, which the pool does not have for it: to claim another, create the Cursor \
                 again without the annotation {}",
                annotation::MEMBER
            );
            let wait = Wait::blocking("MemberNotFound", message);
            tell(&[cursor], &wait, observed.now, plan);
        } else if let Some(member) = ready.pop() {
            let member = member.workspace.clone();
            taken.insert(member.name_any());
            let claim = Claim {
                // Only a Cursor that has had to wait has a status by now.
                is_missed: cursor.status.is_some(),
                ..Claim::new(pools::cursor_claimer(&cursor), observed.now)
            };
            let patch = claim.patch(&member);
            plan.patches.push((member, patch));
        } else {
            waiting.push(cursor);
        }
    }
    stock.claimed += taken.len();
    stock
        .unclaimed
        .retain(|member| !taken.contains(&member.workspace.name_any()));
    waiting
}

/// The member's own plan takes the Cursor over from here, and issues its token.
fn bind(cursor: Arc<Cursor>, member: String) -> CursorChange {
    CursorChange {
        cursor,
        status: CursorStatus {
            workspace: Some(member.clone()),
            member: Some(member.clone()),
            ..CursorStatus::default()
        },
        member: Some(member),
    }
}

/// What a Cursor waits for while the pool has no place for it. The message stays the same as the queue moves.
pub fn wait_for_place(pool: &WorkspacePool) -> Wait {
    let message = format!(
        "every place in pool {} is claimed or goes to an earlier claim: wait for members to finish, or raise spec.max",
        pool.name_any()
    );
    Wait::blocking("PoolFull", message)
}

/// What a Cursor waits for once the pool has a place for it.
pub fn wait_for_member(pool: &WorkspacePool, problem: Option<Wait>) -> Wait {
    let name = pool.name_any();
    match problem {
        Some(problem) => {
            let message = format!("pool {name} cannot start members: {}", problem.message);
            Wait { message, ..problem }
        }
        None => Wait::passing(
            "WaitingForMember",
            format!("pool {name} has no member ready, and starts one"),
        ),
    }
}

pub fn tell(cursors: &[Arc<Cursor>], wait: &Wait, now: Timestamp, plan: &mut PoolPlan) {
    for cursor in cursors {
        let generation = cursor.metadata.generation;
        let stored = cursor.status.clone().unwrap_or_default();
        let mut conditions = vec![condition(READY, false, wait.reason, &wait.message)];
        keep_transition_times(&mut conditions, &stored.conditions, generation, now);
        let status = CursorStatus {
            observed_generation: generation,
            conditions,
            ..CursorStatus::default()
        };
        if status != stored {
            plan.cursors.push(CursorChange {
                cursor: cursor.clone(),
                member: None,
                status,
            });
        }
    }
}

/// Counts the requests that wait at a gateway for a member.
pub fn count_wants(observed: &ObservedPool, pool: &WorkspacePool, plan: &mut PoolPlan) -> usize {
    let members = observed.members.iter();
    let claimers: HashSet<_> = members
        .filter_map(|it| pools::claimer(&it.workspace))
        .collect();
    let mut count = 0;
    for (id, until) in pools::wants(pool) {
        let is_served = claimers.contains(pools::api_claimer(id).as_str());
        if is_served || until <= observed.now {
            plan.spent_wants.push(pools::want_annotation(id));
        } else {
            count += 1;
            plan.recheck_at(until, observed.now);
        }
    }
    count
}
