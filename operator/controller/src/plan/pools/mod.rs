//! What to do about one pool, as a pure function of what was observed.
//!
//! A pool does not own its members, so that no way of deleting it takes a claimed member away. They are found by their
//! label, and are planned for in the same way once the pool has gone.

mod claims;
mod failure;
mod finishing;
mod hold_up;
mod members;
mod status;
mod supply;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use agora_common::pools;
use agora_crds::{Cursor, Workspace, WorkspacePool, WorkspacePoolStatus};
use jiff::Timestamp;
use serde_json::Value;

pub use self::{
    claims::CursorChange,
    members::{Member, template_member, template_objection},
};
use self::{finishing::Finish, members::Stock};
use super::{LONGEST_RECHECK, Wait, observed::is_deleted};

/// All that the plan for one pool depends on.
#[derive(Clone)]
pub struct ObservedPool {
    pub now: Timestamp,
    pub name: String,
    /// Absent if it does not exist, or is being deleted.
    pub pool: Option<Arc<WorkspacePool>>,
    /// Why no workspace may be made from its template.
    pub objection: Option<Wait>,
    /// Why the API server has just refused to create a member.
    pub refusal: Option<String>,
    pub members: Vec<Member>,
    /// The names of other workspaces, which a new member cannot have.
    pub taken_names: BTreeSet<String>,
    /// The Cursors whose `spec.pool` names it.
    pub cursors: Vec<Arc<Cursor>>,
}

/// The fields are carried out in the order in which they are listed. Every write to an existing object names the
/// version that was observed.
#[derive(Default)]
pub struct PoolPlan {
    /// Merge patches for members: claims, and the notes that say when each is to go.
    pub patches: Vec<(Arc<Workspace>, Value)>,
    pub cursors: Vec<CursorChange>,
    pub status: Option<WorkspacePoolStatus>,
    /// The pool's annotations that ask for a member, and that have been served or have run out.
    pub spent_wants: Vec<String>,
    /// These are deleted only once the status is stored, since that then holds the only record of them.
    pub deletions: Vec<Arc<Workspace>>,
    /// These are created only by a plan that follows a read from the API server. Their names follow from their serial
    /// numbers, so two leaders that both see room for one more make the same one.
    pub creations: Vec<Workspace>,
    /// When to look again though nothing has changed.
    pub recheck: Option<Duration>,
}

impl PoolPlan {
    fn recheck_at(&mut self, time: Timestamp, now: Timestamp) {
        // The conversion fails for a time that has passed, which this plan has acted on already.
        if let Ok(delay) = Duration::try_from(time.duration_since(now)) {
            self.recheck = Some(delay.min(self.recheck.unwrap_or(LONGEST_RECHECK)));
        }
    }
}

pub fn plan(observed: &ObservedPool) -> PoolPlan {
    let mut plan = PoolPlan::default();
    let mut stock = Stock::default();
    let pairs = claims::Pairs::new(observed);
    for member in &observed.members {
        let workspace = &member.workspace;
        if is_deleted(&**workspace) {
            stock.leaving += 1;
        } else if !pools::is_unclaimed(workspace) {
            stock.claimed += 1;
            match finishing::next(observed, &pairs, member) {
                Finish::Keep => {}
                Finish::KeepUntil(time) => plan.recheck_at(time, observed.now),
                Finish::Note(patch) => plan.patches.push((workspace.clone(), patch)),
                Finish::Delete => plan.deletions.push(workspace.clone()),
            }
        } else if member.is_used() {
            stock.claimed += 1;
            let claim = pools::Claim::new(pools::DIRECT.into(), observed.now);
            plan.patches
                .push((workspace.clone(), claim.patch(workspace)));
        } else {
            stock.unclaimed.push(member);
        }
    }

    let waiting_cursors = claims::serve_cursors(observed, &pairs, &mut stock, &mut plan);
    let Some(pool) = observed.pool.as_deref() else {
        let unclaimed = stock.unclaimed.iter();
        plan.deletions
            .extend(unclaimed.map(|member| member.workspace.clone()));
        let message = format!(
            "there is no WorkspacePool {} in this namespace",
            observed.name
        );
        let wait = Wait::blocking("PoolNotFound", message);
        claims::tell(&waiting_cursors, &wait, observed.now, &mut plan);
        return plan;
    };

    let demand = waiting_cursors.len() + claims::count_wants(observed, pool, &mut plan);
    let failure = failure::next(observed, pool, &stock, demand);
    supply::adjust(observed, pool, &stock, demand, failure.as_ref(), &mut plan);
    let hold_ups = hold_up::all(observed, pool, &stock, demand);
    for delay in hold_ups.iter().filter_map(|wait| wait.recheck) {
        plan.recheck_at(observed.now + delay, observed.now);
    }
    let problem = status::problem(observed, failure.as_ref(), hold_ups);
    // A place that comes free changes the status of one Cursor, however many are behind it.
    let places = (pool.spec.max as usize).saturating_sub(stock.claimed);
    let (next, queued) = waiting_cursors.split_at(places.min(waiting_cursors.len()));
    let wait = claims::wait_for_member(pool, problem.clone());
    claims::tell(next, &wait, observed.now, &mut plan);
    claims::tell(
        queued,
        &claims::wait_for_place(pool),
        observed.now,
        &mut plan,
    );
    plan.status = Some(status::status(observed, pool, &stock, failure, problem));
    plan
}
