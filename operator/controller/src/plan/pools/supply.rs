//! Which unclaimed members to delete, and how many to make.

use std::time::Duration;

use agora_common::pools;
use agora_crds::{PoolFailure, WorkspacePool, annotation};
use kube::ResourceExt;

use super::{
    Member, ObservedPool, PoolPlan,
    members::{self, Stock},
};

/// A claimed member is replaced only after this long, so that the start does not slow the claim's first page.
const REPLACEMENT_DELAY: Duration = Duration::from_secs(2);
/// How many members start at a time, besides one for each claim that waits.
const STARTING_AT_ONCE: usize = 10;

/// `demand` is the number of claims that wait for a member.
pub fn adjust(
    observed: &ObservedPool,
    pool: &WorkspacePool,
    stock: &Stock,
    demand: usize,
    failure: Option<&PoolFailure>,
    plan: &mut PoolPlan,
) {
    let replicas = pool.spec.replicas as usize;
    let max = pool.spec.max as usize;
    let target = (replicas + demand).min(max.saturating_sub(stock.claimed));
    let is_retry_due = failure.is_some_and(|failure| failure.retry_at.0 <= observed.now);
    let template = members::template(pool);

    // The members that are nearest to being of use come first, so a surplus is taken from the others.
    let mut unclaimed = stock.unclaimed.clone();
    unclaimed.sort_by_key(|it| (!it.is_ready(), it.failure().is_some(), it.serial()));
    let mut current: Vec<&Member> = Vec::new();
    let mut outdated: Vec<&Member> = Vec::new();
    for member in unclaimed {
        let is_current = member.is_current(&template);
        let has_had_its_try = is_retry_due && member.failure().is_some();
        if is_current && current.len() < target && !has_had_its_try {
            current.push(member);
        } else if !is_current && member.is_ready() {
            outdated.push(member);
        } else {
            plan.deletions.push(member.workspace.clone());
        }
    }
    // An outdated member serves claims until a current one is ready to take its place.
    let ready = current.iter().filter(|member| member.is_ready()).count();
    let starting = current.len() - ready;
    for member in outdated.split_off(outdated.len().min(target - ready)) {
        plan.deletions.push(member.workspace.clone());
    }

    let at_once = match failure {
        _ if observed.objection.is_some() => 0,
        Some(failure) if !is_retry_due => {
            plan.recheck_at(failure.retry_at.0, observed.now);
            0
        }
        Some(_) => 1,
        None => STARTING_AT_ONCE + demand,
    };
    let due = target.min(demand + replicas.saturating_sub(recent_claims(observed, stock, plan)));
    let surge = (replicas / 4).max(1);
    let wanted = due
        .saturating_sub(current.len())
        .min((due + surge).saturating_sub(current.len() + outdated.len()))
        .min(at_once.saturating_sub(starting));
    let room = max.saturating_sub(observed.members.len());

    // With no room for a replacement, an outdated member has to go first. The last one stays, if the pool can ever
    // have another beside it.
    let is_room_coming = stock.leaving > 0 || !plan.deletions.is_empty();
    let is_stuck = wanted > 0 && room == 0 && starting == 0 && !is_room_coming;
    if is_stuck
        && (ready + outdated.len() > 1 || max == 1)
        && let Some(member) = outdated.first()
    {
        plan.deletions.push(member.workspace.clone());
    }

    let serials = members::last_serial(observed, pool) + 1..;
    plan.creations = serials
        .map(|serial| members::new_member(pool, serial))
        .filter(|member| !observed.taken_names.contains(&member.name_any()))
        .take(wanted.min(room))
        .collect();
}

/// Counts the claims that are too recent for their members to be replaced, those of this plan included.
fn recent_claims(observed: &ObservedPool, stock: &Stock, plan: &mut PoolPlan) -> usize {
    let members = observed.members.iter().map(|member| &member.workspace);
    let mut count = stock.claimed - members.clone().filter(|it| pools::is_claimed(it)).count();
    for claimed_at in members.filter_map(|member| pools::time(member, annotation::CLAIMED_AT)) {
        // A gateway's clock may be ahead of this one.
        if observed.now.duration_since(claimed_at).unsigned_abs() < REPLACEMENT_DELAY {
            count += 1;
            plan.recheck_at(claimed_at + REPLACEMENT_DELAY, observed.now);
        }
    }
    count
}
