//! Carries out a pool's plan, but for its creations. A write that fails does not hold up those that do not need it.

use std::collections::BTreeMap;

use agora_common::pools;
use agora_crds::{Cursor, WorkspacePool, WorkspacePoolStatus, annotation};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::{
    Controller,
    cluster::Error,
    plan::pools::{CursorChange, ObservedPool, PoolPlan},
    queue::Key,
};

impl Controller {
    /// Returns the first failure, so that the queue tries again.
    pub(super) async fn apply_to_pool(
        &self,
        key: &Key,
        observed: &ObservedPool,
        plan: PoolPlan,
    ) -> Result<(), Error> {
        let cluster = &self.cluster;
        if let Some(delay) = plan.recheck {
            cluster.pool_queue.add_after(key.clone(), delay);
        }
        let mut outcome = Ok(());
        for (member, patch) in plan.patches {
            outcome = outcome.and(cluster.patch(&*member, patch).await.map(drop));
        }
        for change in plan.cursors {
            outcome = outcome.and(self.change_claiming_cursor(change).await);
        }
        if let (Some(pool), Some(status)) = (&observed.pool, plan.status) {
            self.store_pool(pool, status, plan.spent_wants).await?;
        }
        for member in plan.deletions {
            let claim = pools::claimer(&member);
            let deleted = cluster.delete_unchanged(&*member).await;
            if deleted.is_ok() {
                tracing::info!(target: "audit", pool = %key, member = member.name_any(), claim, "deleted a pool's member");
            }
            outcome = outcome.and(deleted);
        }
        outcome
    }

    async fn change_claiming_cursor(&self, change: CursorChange) -> Result<(), Error> {
        let mut cursor = Cursor::clone(&change.cursor);
        if let Some(member) = &change.member {
            let patch = json!({"metadata": {"annotations": {annotation::MEMBER: member}}});
            cursor = self.cluster.patch(&cursor, patch).await?;
            tracing::info!(target: "audit", cursor = %Key::of(&cursor), member, "a Cursor claimed a pool's member");
        }
        cursor.status = Some(change.status);
        self.cluster.write_status(&cursor).await.map(drop)
    }

    async fn store_pool(
        &self,
        pool: &WorkspacePool,
        status: WorkspacePoolStatus,
        spent_wants: Vec<String>,
    ) -> Result<(), Error> {
        let mut pool = pool.clone();
        if pool.status.as_ref() != Some(&status) {
            pool.status = Some(status);
            pool = self.cluster.write_status(&pool).await?;
        }
        if !spent_wants.is_empty() {
            let removals: BTreeMap<_, _> =
                spent_wants.iter().map(|name| (name, Value::Null)).collect();
            let patch = json!({"metadata": {"annotations": removals}});
            self.cluster.patch(&pool, patch).await?;
        }
        Ok(())
    }
}
