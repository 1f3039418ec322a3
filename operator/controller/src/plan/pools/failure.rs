//! Remembers that members cannot start, and when to try again.

use std::time::Duration;

use agora_common::pools;
use agora_crds::{PoolFailure, WorkspacePool};
use kube::ResourceExt;

use super::{
    Member, ObservedPool,
    members::{self, Stock},
};
use crate::plan::conditions::{shortened, stored_time};

const FIRST_RETRY: Duration = Duration::from_secs(30);
const SLOWEST_RETRY: Duration = Duration::from_secs(600);

pub fn next(
    observed: &ObservedPool,
    pool: &WorkspacePool,
    stock: &Stock,
    demand: usize,
) -> Option<PoolFailure> {
    // No member is tried for such a template, and the pool recovers as soon as the objection ends.
    if observed.objection.is_some() {
        return None;
    }
    let template = members::template(pool);
    let stored = pool.status.as_ref().and_then(|it| it.failure.clone());
    let stored = stored.filter(|stored| stored.template == template);
    let last_serial = members::last_serial(observed, pool);
    let failed_again = |serial: u64, reason: &str, message: &str| {
        let earlier = stored.as_ref().map_or(0, |stored| stored.count);
        let delay = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(earlier));
        PoolFailure {
            count: earlier.saturating_add(1),
            reason: reason.to_owned(),
            message: shortened(message),
            retry_at: stored_time(observed.now + delay.min(SLOWEST_RETRY)),
            serial,
            template: template.clone(),
        }
    };
    if let Some(refusal) = &observed.refusal {
        return Some(failed_again(last_serial + 1, "Refused", refusal));
    }

    let mut current = stock.unclaimed.clone();
    current.retain(|member| member.is_current(&template));
    let failing = current.iter().filter_map(|it| Some((it, it.failure()?)));
    if let Some((member, cause)) = failing.max_by_key(|(member, _)| member.serial()) {
        // The members that were made together are one try, whenever each of them fails.
        if stored
            .as_ref()
            .is_some_and(|it| member.serial() <= it.serial)
        {
            return stored;
        }
        let message = format!("{}: {}", member.workspace.name_any(), cause.message);
        return Some(failed_again(last_serial, &cause.reason, &message));
    }

    let stored = stored?;
    let ready = current.iter().filter(|member| member.is_ready()).count();
    let has_enough = ready > 0 && ready >= pool.spec.replicas as usize + demand;
    let mut members = observed.members.iter();
    let has_recovered = members.any(|it| it.serial() >= stored.serial && has_started(it));
    (!has_enough && !has_recovered).then_some(stored)
}

/// A claim may take a member before any plan has seen it ready.
fn has_started(member: &Member) -> bool {
    let claimer = pools::claimer(&member.workspace);
    member.is_ready() || claimer.is_some_and(|claimer| claimer != pools::DIRECT)
}
