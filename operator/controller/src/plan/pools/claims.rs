//! The claims that reach the controller: Cursors with `spec.pool`, and the gateway's requests for more members.
//!
//! A Cursor gets its member in two steps. The member is claimed for it, and the next plan writes that member's name on
//! the Cursor. That name is written once, so a second member that two leaders claim for it stays unused, and goes.

use std::sync::Arc;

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

/// Whether `member` was claimed for `cursor`. A restore gives a Cursor a new UID, so one that names its member is
/// known by its name. Anyone can write that annotation, so it never counts by itself.
pub fn is_claimed_for(member: &Workspace, cursor: &Cursor) -> bool {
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

pub fn has_no_member(cursor: &Cursor) -> bool {
    cursor.first_workspace().is_none() && !is_deleted(cursor)
}

/// Takes each Cursor a step towards its member, the oldest first. Returns those for which there is none yet.
pub fn serve_cursors(
    observed: &ObservedPool,
    stock: &mut Stock,
    plan: &mut PoolPlan,
) -> Vec<Arc<Cursor>> {
    let mut cursors = observed.cursors.clone();
    cursors.retain(|cursor| has_no_member(cursor));
    cursors.sort_by_key(|cursor| cursor.creation_timestamp());
    let mut waiting = Vec::new();
    for cursor in cursors {
        let mut members = observed.members.iter().map(|member| &member.workspace);
        if let Some(member) = members.find(|member| is_claimed_for(member, &cursor)) {
            plan.cursors.push(bind(cursor, member.name_any()));
        } else if let Some(named) = cursor.annotations().get(annotation::MEMBER) {
            let message = format!(
                "its member was {named}, which the pool does not have for it: to claim another, create the Cursor \
                 again without the annotation {}",
                annotation::MEMBER
            );
            let wait = Wait::blocking("MemberNotFound", message);
            tell(&[cursor], &wait, observed.now, plan);
        } else if let Some(member) = take_ready(observed, stock) {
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
    waiting
}

/// Takes the newest member that is ready, since that has the latest template.
fn take_ready(observed: &ObservedPool, stock: &mut Stock) -> Option<Arc<Workspace>> {
    observed.pool.as_ref()?;
    let members = stock.unclaimed.iter().enumerate();
    let (index, _) = members
        .filter(|(_, member)| member.is_ready())
        .max_by_key(|(_, member)| member.serial())?;
    stock.claimed += 1;
    Some(stock.unclaimed.remove(index).workspace.clone())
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

/// What a Cursor that has no member is waiting for.
pub fn wait(pool: &WorkspacePool, stock: &Stock, problem: Option<Wait>) -> Wait {
    if stock.claimed >= pool.spec.max as usize {
        return Wait::blocking("PoolFull", pools::full_message(pool));
    }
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
    let mut count = 0;
    for (id, until) in pools::wants(pool) {
        let claimer = pools::api_claimer(id);
        let mut members = observed.members.iter();
        let is_served = members.any(|it| pools::claimer(&it.workspace) == Some(&claimer));
        if is_served || until <= observed.now {
            plan.spent_wants.push(pools::want_annotation(id));
        } else {
            count += 1;
            plan.recheck_at(until, observed.now);
        }
    }
    count
}
