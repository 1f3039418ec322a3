//! Prometheus metrics. No label here takes its value from a user.

use std::collections::HashMap;

use agora_common::convert::unmet;
use agora_crds::{Workspace, condition};
use prometheus::{
    Histogram, IntCounterVec, IntGauge, IntGaugeVec, TextEncoder, exponential_buckets,
    register_histogram, register_int_counter_vec, register_int_gauge, register_int_gauge_vec,
};

use crate::cluster::Cache;

agora_common::metrics! {
    LEADER: IntGauge = register_int_gauge!("agora_controller_leader", "1 on the replica that leads");
    RECONCILES: IntCounterVec = register_int_counter_vec!("agora_controller_reconciles_total", "Reconciles", &["outcome"]);
    RECONCILE_SECONDS: Histogram = register_histogram!("agora_controller_reconcile_seconds", "Time taken by a reconcile");
    WRITES: IntCounterVec =
        register_int_counter_vec!("agora_controller_writes_total", "Writes sent to the API server", &["kind"]);
    WEBHOOKS: IntCounterVec =
        register_int_counter_vec!("agora_controller_webhooks_total", "Calls to the webhook", &["outcome"]);
    START_SECONDS: Histogram = exponential_buckets(1.0, 2.0, 9).and_then(|buckets| {
        register_histogram!("agora_workspace_start_seconds", "Time from a pod's creation until it takes calls", buckets)
    });
    WORKSPACES: IntGaugeVec = register_int_gauge_vec!("agora_workspaces", "Workspaces", &["phase", "ready"]);
}

/// The exposition text. Only the leader passes `workspaces`, so that a sum over replicas counts each once.
pub fn render(workspaces: Option<&Cache<Workspace>>) -> String {
    let mut counts = HashMap::new();
    for workspace in workspaces.map(Cache::all).unwrap_or_default() {
        // Being held is what someone asked for, and no cause for an alert.
        let is_ready =
            workspace.spec.replicas == 0 || unmet(&workspace, condition::READY).is_none();
        *counts.entry((workspace.phase(), is_ready)).or_insert(0) += 1;
    }
    WORKSPACES.reset();
    for ((phase, ready), count) in counts {
        WORKSPACES
            .with_label_values(&[format!("{phase:?}"), ready.to_string()])
            .set(count);
    }
    TextEncoder::new()
        .encode_to_string(&prometheus::gather())
        .unwrap_or_default()
}
