//! A pool's status.

use agora_common::pools;
use agora_crds::{PoolFailure, WorkspacePool, WorkspacePoolStatus, annotation, condition::READY};
use kube::ResourceExt;

use super::{
    ObservedPool,
    members::{self, Stock},
};
use crate::plan::{
    Wait,
    conditions::{condition, keep_transition_times},
};

/// Why the pool cannot start members.
pub fn problem(
    observed: &ObservedPool,
    failure: Option<&PoolFailure>,
    hold_ups: Vec<Wait>,
) -> Option<Wait> {
    let hold_up = hold_ups.into_iter().find(|wait| wait.is_blocking);
    // Once the next try is due, what holds that up is the newer cause.
    let failure = failure.filter(|it| hold_up.is_none() || it.retry_at.0 > observed.now);
    let Some(failure) = failure else {
        return observed.objection.clone().or(hold_up);
    };
    let message = format!(
        "{} (try {}; the next is not before {})",
        failure.message, failure.count, failure.retry_at.0
    );
    Some(Wait::blocking("MembersCannotStart", message))
}

pub fn status(
    observed: &ObservedPool,
    pool: &WorkspacePool,
    stock: &Stock,
    failure: Option<PoolFailure>,
    problem: Option<Wait>,
) -> WorkspacePoolStatus {
    let stored = pool.status.clone().unwrap_or_default();
    let template = members::template(pool);
    let ready = stock.unclaimed.iter().filter(|member| member.is_ready());
    let updated = ready.clone().filter(|member| member.is_current(&template));
    let unclaimed = stock.unclaimed.len() as u32;
    let ready = ready.count() as u32;
    let claimed = stock.claimed as u32;

    let is_ready = match problem {
        Some(wait) => condition(READY, false, wait.reason, &wait.message),
        None if claimed + ready >= pool.spec.max && ready < pool.spec.replicas.max(1) => {
            let message = "claimed members leave no room under spec.max for more to wait";
            condition(READY, true, "AtMax", message)
        }
        None if ready >= pool.spec.replicas => {
            condition(READY, true, "Filled", "spec.replicas members wait")
        }
        None if stock.leaving > 0
            && unclaimed == ready
            && observed.members.len() >= pool.spec.max as usize =>
        {
            let message = "members start once those that are being deleted have gone, and left room under spec.max";
            condition(READY, true, "Filling", message)
        }
        None => condition(READY, true, "Filling", "members are starting"),
    };
    let mut status = WorkspacePoolStatus {
        observed_generation: pool.metadata.generation,
        conditions: vec![is_ready],
        replicas: unclaimed,
        ready_replicas: ready,
        updated_replicas: updated.count() as u32,
        starting_replicas: unclaimed - ready,
        claimed_replicas: claimed,
        claims: stored.claims,
        missed: stored.missed,
        failure,
        made: members::last_serial(observed, pool),
        counted: Vec::new(),
    };
    count_claims(observed, &stored.counted, &mut status);
    keep_transition_times(
        &mut status.conditions,
        &stored.conditions,
        status.observed_generation,
        observed.now,
    );
    status
}

/// The totals and the list of what they include are stored in one write, so each claim is counted once.
fn count_claims(observed: &ObservedPool, counted: &[u64], status: &mut WorkspacePoolStatus) {
    for member in &observed.members {
        let workspace = &*member.workspace;
        let was_counted = counted.contains(&member.serial());
        let has_claim = pools::claimer(workspace).is_some_and(|it| it != pools::DIRECT);
        if has_claim && !was_counted {
            status.claims += 1;
            status.missed += u64::from(workspace.annotations().contains_key(annotation::MISSED));
        }
        if has_claim || was_counted {
            status.counted.push(member.serial());
        }
    }
    status.counted.sort_unstable();
}
