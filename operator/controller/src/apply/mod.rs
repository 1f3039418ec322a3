//! Carries out a plan. It decides nothing, and stops at the first write that finds its object changed.

mod cursors;
mod events;
mod requests;
mod start;
mod transfers;

use std::sync::Arc;

use agora_crds::{Workspace, annotation};
use kube::{ResourceExt, runtime::events::EventType};
use serde_json::json;

use crate::{
    Controller,
    cluster::Error,
    objects::FINALIZER,
    observe::{Observed, endpoint},
    plan::{self, Plan, Step},
    queue::Key,
};

impl Controller {
    pub(crate) async fn reconcile(&self, key: &Key) -> Result<(), Error> {
        self.delete_abandoned_pods(key).await?;
        let Some(workspace) = self.cluster.workspaces.get(key) else {
            self.links.keep_only(key, None);
            self.webhook.forget(key);
            return self
                .change_cursors(
                    key,
                    plan::cursors::without_workspace(&self.cluster.cursors.of_workspace(key)),
                )
                .await;
        };
        let observed = Observed::gather(self, workspace);
        self.apply(key, &observed, plan::plan(&observed)).await
    }

    async fn delete_abandoned_pods(&self, key: &Key) -> Result<(), Error> {
        for pod in self.cluster.pods.of_workspace(key) {
            if plan::deletion::is_abandoned(&pod) {
                tracing::info!(workspace = %key, pod = pod.name_any(), "deleting a pod that has no owner");
                self.cluster.delete(&*pod).await?;
            }
        }
        Ok(())
    }

    async fn apply(&self, key: &Key, observed: &Observed, mut plan: Plan) -> Result<(), Error> {
        if let Some(pod) = observed.pod.as_deref().and_then(endpoint) {
            self.links.declare(
                key,
                pod,
                &observed.key,
                plan::declared(observed, plan.standby),
                &self.queue,
            );
        }
        let mut workspace = observed.workspace.clone();
        let mut refusal = Ok(());
        if let Some(pod) = &plan.start {
            workspace = self.set_finalizer(workspace, true).await?;
            refusal = self.start(observed, pod).await;
        }
        match refusal {
            Err(error) if !error.is_refusal() => return Err(error),
            Err(ref error) => start::show_refusal(&mut plan.status, error),
            Ok(()) => {}
        }
        self.webhook
            .announce(&workspace, &mut plan.status.needs_human);
        let workspace = self.store_status(observed, workspace, plan.status).await?;
        let cursors = self
            .change_cursors(key, plan::cursors::changes(observed))
            .await;
        // A pod is not deleted while its cursors' last states may yet be stored.
        if cursors.as_ref().is_err_and(|error| !error.is_refusal()) {
            return cursors;
        }
        for step in plan.steps {
            let is_growth = matches!(step, Step::GrowClaim);
            match self.take(step, observed, &workspace).await {
                // The workspace works on at its old size.
                Err(error) if is_growth && error.is_refusal() => {
                    self.publish(
                        &workspace,
                        EventType::Warning,
                        "VolumeNotGrown".into(),
                        error.to_string(),
                    );
                    refusal = Err(error);
                }
                outcome => outcome?,
            }
        }
        self.answer_requests(observed).await?;
        self.dismiss_strays(observed).await;
        plan.recheck
            .into_iter()
            .for_each(|delay| self.queue.add_after(key.clone(), delay));
        refusal.and(cursors)
    }

    async fn store_status(
        &self,
        observed: &Observed,
        workspace: Arc<Workspace>,
        mut status: agora_crds::WorkspaceStatus,
    ) -> Result<Arc<Workspace>, Error> {
        let stored = workspace
            .status
            .as_ref()
            .map_or(&[][..], |stored| &stored.conditions);
        plan::keep_transition_times(
            &mut status.conditions,
            stored,
            status.observed_generation,
            observed.now,
        );
        if workspace.status.as_ref() == Some(&status) {
            return Ok(workspace);
        }
        let written = self
            .cluster
            .write_status(&Workspace {
                status: Some(status),
                ..Workspace::clone(&workspace)
            })
            .await?;
        self.record_changes(observed, &written);
        Ok(written.into())
    }

    async fn take(
        &self,
        step: Step,
        observed: &Observed,
        workspace: &Arc<Workspace>,
    ) -> Result<(), Error> {
        let (cluster, key) = (&self.cluster, Key::of(&**workspace));
        match (
            step,
            self.links.get(&key),
            observed.pod.as_deref(),
            observed.claim.as_deref(),
        ) {
            (Step::Drain(drain), Some(link), ..) => link.drain(drain),
            (Step::Copy(source, contents), Some(link), ..) => match self.links.get(&source) {
                Some(source) => link.copy_from(source.client().clone(), contents),
                None => self.queue.add(key),
            },
            (Step::DeletePod, _, Some(pod), _) => cluster.delete(pod).await?,
            (Step::DeleteClaim, _, _, Some(claim)) => {
                let purge = workspace.annotations().get(annotation::PURGE);
                tracing::info!(target: "audit", workspace = %key, claim = claim.name_any(), purge, "deleting a volume");
                cluster.delete(claim).await?;
            }
            (Step::GrowClaim, _, _, Some(claim)) => {
                let size = &workspace.spec.storage.size;
                cluster
                    .patch(
                        claim,
                        json!({"spec": {"resources": {"requests": {"storage": size}}}}),
                    )
                    .await?;
            }
            (Step::MarkClaim(marks), _, _, Some(claim)) => {
                _ = cluster.patch(claim, marks.patch()).await?
            }
            (Step::Annotate(name, value), ..) => {
                cluster
                    .patch(
                        &**workspace,
                        json!({"metadata": {"annotations": {name: value}}}),
                    )
                    .await?;
            }
            (Step::AddFinalizer, ..) => _ = self.set_finalizer(workspace.clone(), true).await?,
            (Step::RemoveFinalizer, ..) => _ = self.set_finalizer(workspace.clone(), false).await?,
            (Step::DeleteWorkspace, ..) => {
                tracing::info!(target: "audit", workspace = %key, "deleting a workspace whose ttl has passed");
                cluster.delete(&**workspace).await?;
            }
            // What the step was about has gone.
            (
                Step::Drain(_)
                | Step::Copy(..)
                | Step::DeletePod
                | Step::DeleteClaim
                | Step::GrowClaim
                | Step::MarkClaim(_),
                ..,
            ) => {}
        }
        Ok(())
    }

    async fn set_finalizer(
        &self,
        workspace: Arc<Workspace>,
        is_present: bool,
    ) -> Result<Arc<Workspace>, Error> {
        let others = workspace
            .finalizers()
            .iter()
            .map(String::as_str)
            .filter(|finalizer| *finalizer != FINALIZER);
        let finalizers: Vec<_> = others.chain(is_present.then_some(FINALIZER)).collect();
        if finalizers.len() == workspace.finalizers().len() {
            return Ok(workspace);
        }
        Ok(self
            .cluster
            .patch(&*workspace, json!({"metadata": {"finalizers": finalizers}}))
            .await?
            .into())
    }
}
