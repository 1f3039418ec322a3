//! What keeps a pool from filling though no member has failed. Replacing a member would not help, so these are only
//! reported.

use std::time::Duration;

use agora_common::pools;
use agora_crds::WorkspacePool;
use kube::ResourceExt;

use super::{
    ObservedPool,
    members::{self, Stock},
};
use crate::plan::Wait;

/// In an ordinary start, a pod may have no node for the moment that its volume takes to be made.
const SCHEDULING_PATIENCE: Duration = Duration::from_secs(30);
/// An ordinary deletion waits for the pod to drain, and then for the volume to go.
const DELETION_PATIENCE: Duration = Duration::from_secs(120);

/// Each is blocking only once it has lasted longer than is ordinary. `demand` is the number of claims that wait.
pub fn all(
    observed: &ObservedPool,
    pool: &WorkspacePool,
    stock: &Stock,
    demand: usize,
) -> Vec<Wait> {
    let no_node = lack_of_node(observed, pool, stock);
    let no_room = lack_of_room(observed, pool, stock, demand);
    no_node.into_iter().chain(no_room).collect()
}

fn lack_of_node(observed: &ObservedPool, pool: &WorkspacePool, stock: &Stock) -> Option<Wait> {
    let template = members::template(pool);
    let current = stock.unclaimed.iter().filter(|it| it.is_current(&template));
    let (member, cause) = current
        .filter_map(|member| Some((member, member.lack_of_node()?)))
        .min_by_key(|(member, cause)| (cause.last_transition_time.0, member.serial()))?;
    let message = format!("{}: {}", member.workspace.name_any(), cause.message);
    let wait = Wait::passing(pools::MEMBERS_UNSCHEDULABLE, message);
    let since = Some(&cause.last_transition_time);
    Some(wait.blocking_after(SCHEDULING_PATIENCE, since, observed.now))
}

fn lack_of_room(
    observed: &ObservedPool,
    pool: &WorkspacePool,
    stock: &Stock,
    demand: usize,
) -> Option<Wait> {
    let template = members::template(pool);
    let current = stock.unclaimed.iter().filter(|it| it.is_current(&template));
    let max = pool.spec.max as usize;
    let target = (pool.spec.replicas as usize + demand).min(max.saturating_sub(stock.claimed));
    if observed.members.len() < max || current.count() >= target {
        return None;
    }
    let members = observed.members.iter().map(|member| &member.workspace);
    let (member, since) = members
        .filter_map(|member| Some((member, member.metadata.deletion_timestamp.as_ref()?)))
        .min_by_key(|(_, since)| since.0)?;
    let wait = Wait::passing(
        pools::MEMBERS_STUCK_DELETING,
        pools::deleting_message(member),
    );
    Some(wait.blocking_after(DELETION_PATIENCE, Some(since), observed.now))
}
