//! One reconcile of one pool. [`crate::plan::pools`] decides; this reads for it, and carries its plan out.
//!
//! Pools have a queue of their own. Each member is reconciled like any other workspace.

mod apply;
pub mod metrics;

use std::{collections::BTreeSet, sync::Arc};

use agora_common::pools;
use agora_crds::{Cursor, Workspace, WorkspacePool};
use jiff::Timestamp;
use kube::ResourceExt;
use tracing::Instrument;

use crate::{
    Controller,
    cluster::Error,
    controller::attempt,
    observe,
    plan::{
        observed::{Refusals, is_deleted},
        pools::{self as planner, Member, ObservedPool},
    },
    queue::Key,
};

/// The pool that a Workspace concerns.
pub fn of_workspace(workspace: &Workspace) -> Option<Key> {
    Some(Key::of(workspace).sibling(pools::pool_of(workspace)?))
}

/// The pool that a Cursor concerns. One that is in a member also reaches its pool by changing that member's status.
pub fn of_cursor(cursor: &Cursor) -> Option<Key> {
    Some(Key::of(cursor).sibling(cursor.spec.pool.as_deref()?))
}

impl Controller {
    /// Reconciles pools for as long as this replica leads.
    pub(crate) async fn keep_pools(self: Arc<Self>) {
        let queue = &self.cluster.pool_queue;
        let backlog = queue.open();
        self.queue_pools();
        let reconcile = |key: Key| {
            let this = self.clone();
            let logs = tracing::info_span!("reconcile", pool = %key);
            let span = crate::spans::of_reconcile("WorkspacePool", &key, None);
            async move { attempt(span, this.reconcile_pool(&key)).await }.instrument(logs)
        };
        backlog.work(queue, reconcile).await;
    }

    /// Queues every pool, and those that have gone but still have members or Cursors.
    pub(crate) fn queue_pools(&self) {
        let cluster = &self.cluster;
        let mut keys = BTreeSet::new();
        keys.extend(cluster.pools.all().iter().map(|pool| Key::of(&**pool)));
        keys.extend(
            cluster
                .workspaces
                .all()
                .iter()
                .filter_map(|it| of_workspace(it)),
        );
        keys.extend(cluster.cursors.all().iter().filter_map(|it| of_cursor(it)));
        for key in keys {
            cluster.pool_queue.add(key);
        }
    }

    async fn reconcile_pool(&self, key: &Key) -> Result<(), Error> {
        let mut observed = self.observe_pool(key, self.cluster.pools.get(key));
        let mut plan = planner::plan(&observed);
        if let Some(pool) = observed.pool.clone()
            && !plan.creations.is_empty()
        {
            // An earlier leader may have made members that the watch has yet to show.
            let pool = self.cluster.read_pool(&pool).await?;
            observed = self.observe_pool(key, Some(pool.into()));
            plan = planner::plan(&observed);
        }
        let creations = std::mem::take(&mut plan.creations);
        let applied = self.apply_to_pool(key, &observed, plan).await;
        for member in creations {
            match self.cluster.create(&member).await {
                Ok(_) => {}
                Err(error) if error.is_refusal() && !error.is_already_exists() => {
                    let mut observed = self.observe_pool(key, self.cluster.pools.get(key));
                    observed.refusal = Some(error.to_string());
                    let plan = planner::plan(&observed);
                    return self.apply_to_pool(key, &observed, plan).await;
                }
                Err(error) => return Err(error),
            }
        }
        applied
    }

    fn observe_pool(&self, key: &Key, pool: Option<Arc<WorkspacePool>>) -> ObservedPool {
        let cluster = &self.cluster;
        let pool = pool.filter(|pool| !is_deleted(&**pool));
        let objection = pool.as_deref().and_then(|pool| {
            let member = planner::template_member(pool);
            planner::template_objection(&observe::workspace(self, member.into(), Refusals::new()))
        });
        let mut members = Vec::new();
        let mut taken_names = BTreeSet::new();
        for workspace in cluster.workspaces.in_namespace(&key.namespace) {
            if pools::pool_of(&workspace) != Some(&key.name) {
                taken_names.insert(workspace.name_any());
                continue;
            }
            let own = Key::of(&*workspace);
            members.push(Member {
                cursors: cluster.cursors.of_workspace(&own),
                snapshot: self.links.get(&own).and_then(|link| link.state().snapshot),
                workspace,
            });
        }
        let mut cursors = cluster.cursors.in_namespace(&key.namespace);
        cursors.retain(|cursor| cursor.spec.pool.as_deref() == Some(&key.name));
        ObservedPool {
            now: Timestamp::now(),
            name: key.name.clone(),
            pool,
            objection,
            refusal: None,
            members,
            taken_names,
            cursors,
        }
    }
}
