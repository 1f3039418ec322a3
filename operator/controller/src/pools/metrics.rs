//! Pools' metrics. They are read from the statuses, so the totals outlast a leader.

use agora_crds::WorkspacePool;
use prometheus::{IntCounterVec, IntGaugeVec, register_int_counter_vec, register_int_gauge_vec};

use crate::{cluster::Cache, queue::Key};

/// Users name pools, so only this many get series of their own. The rest are summed as `other`.
const NAMED_POOLS: usize = 200;

agora_common::metrics! {
    MEMBERS: IntGaugeVec = register_int_gauge_vec!("agora_pool_members", "A pool's members", &["pool", "state"]);
    CLAIMS: IntCounterVec = register_int_counter_vec!("agora_pool_claims_total", "Claims that got a member", &["pool"]);
    MISSED: IntCounterVec =
        register_int_counter_vec!("agora_pool_missed_total", "Claims that had to wait for their member", &["pool"]);
}

/// Only the leader passes `pools`, so that a sum over replicas counts each once.
pub fn record(pools: Option<&Cache<WorkspacePool>>) {
    MEMBERS.reset();
    CLAIMS.reset();
    MISSED.reset();
    for (index, pool) in pools.map(Cache::all).unwrap_or_default().iter().enumerate() {
        let id = Key::of(&**pool).to_string();
        let id = if index < NAMED_POOLS { &id } else { "other" };
        let status = pool.status.clone().unwrap_or_default();
        let states = [
            ("waiting", status.ready_replicas),
            ("starting", status.starting_replicas),
            ("claimed", status.claimed_replicas),
        ];
        for (state, count) in states {
            MEMBERS.with_label_values(&[id, state]).add(count.into());
        }
        CLAIMS.with_label_values(&[id]).inc_by(status.claims);
        MISSED.with_label_values(&[id]).inc_by(status.missed);
    }
}
