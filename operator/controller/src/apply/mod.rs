//! Carries out a plan. It decides nothing, and stops at the first write that finds its object changed.

mod cursors;
mod events;
mod requests;
mod start;
mod transfers;

use std::sync::Arc;

use agora_crds::{Workspace, WorkspaceStatus, annotation};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

pub use self::requests::Progress;
use crate::{
    Controller,
    cluster::Error,
    metrics,
    objects::FINALIZER,
    plan::{
        Cleanup, Plan, Step,
        observed::{Observed, Write},
    },
    queue::Key,
};

/// A write that the API server understood and refused.
pub struct Refused {
    /// Which write it was, if a plan can report its refusal. `apply` stops at such a one, so that a new plan is made.
    pub write: Option<Write>,
    pub error: Error,
}

impl Refused {
    /// Passes on any error that is not a refusal.
    fn new(write: Option<Write>, error: Error) -> Result<Self, Error> {
        if error.is_refusal() {
            Ok(Self { write, error })
        } else {
            Err(error)
        }
    }
}

impl Controller {
    pub(crate) async fn apply(
        &self,
        observed: &Observed,
        plan: Plan,
    ) -> Result<Vec<Refused>, Error> {
        let mut workspace = observed.workspace.clone();
        let key = Key::of(&*workspace);
        match plan.link {
            Some((pod, declared)) => {
                self.links
                    .declare(&key, pod, &observed.key, declared, &self.queue);
            }
            None => self.links.close(&key),
        }
        self.delete_abandoned(&key, &plan.abandoned_pods).await?;
        if let Some(start) = plan.start {
            workspace = self.add_finalizer(workspace).await?;
            if let Err(error) = self.start(&workspace, start).await {
                return Ok(vec![Refused::new(Some(Write::Start), error)?]);
            }
        }
        let mut refused = Vec::new();
        if let Err(error) = self.change_policy(plan.policy.as_ref()).await {
            refused.push(Refused::new(None, error)?);
        }

        self.webhook.announce(&workspace, plan.announcements);
        let workspace = self.store_status(workspace, plan.status).await?;
        for event in plan.events {
            self.publish(&workspace, event);
        }
        if let Some(time) = plan.start_time {
            metrics::START_SECONDS.observe(time.as_secs_f64());
        }

        refused.extend(self.change_cursors(&key, plan.cursors).await?);
        if refused.iter().any(|refused| refused.write.is_some()) {
            return Ok(refused);
        }
        for step in &plan.steps {
            match self.take(step, observed, &workspace).await {
                Err(error) if matches!(step, Step::GrowClaim) => {
                    refused.push(Refused::new(Some(Write::Growth), error)?);
                    return Ok(refused);
                }
                outcome => outcome?,
            }
        }
        if let Some(delay) = plan.recheck {
            self.queue.add_after(key, delay);
        }
        if let Some(pod) = observed.pod.as_deref()
            && !plan.eviction_marks.is_empty()
        {
            let patch = json!({"metadata": {"annotations": plan.eviction_marks}});
            // A pod that has changed meanwhile is about to be planned for again.
            if let Err(error) = self.cluster.patch(pod, patch).await
                && !error.is_stale()
            {
                refused.push(Refused::new(None, error)?);
            }
        }
        Ok(refused)
    }

    pub(crate) async fn clean_up(&self, key: &Key, cleanup: Cleanup) -> Result<(), Error> {
        self.links.close(key);
        self.webhook.forget(key);
        self.delete_abandoned(key, &cleanup.abandoned_pods).await?;
        match self.change_cursors(key, cleanup.cursors).await?.pop() {
            Some(refused) => Err(refused.error),
            None => Ok(()),
        }
    }

    async fn delete_abandoned(&self, key: &Key, pods: &[Arc<Pod>]) -> Result<(), Error> {
        for pod in pods {
            tracing::info!(workspace = %key, pod = pod.name_any(), "deleting a pod that has no owner");
            self.cluster.delete(&**pod).await?;
        }
        Ok(())
    }

    async fn store_status(
        &self,
        workspace: Arc<Workspace>,
        status: WorkspaceStatus,
    ) -> Result<Arc<Workspace>, Error> {
        if workspace.status.as_ref() == Some(&status) {
            return Ok(workspace);
        }
        let changed = Workspace {
            status: Some(status),
            ..Workspace::clone(&workspace)
        };
        Ok(self.cluster.write_status(&changed).await?.into())
    }

    /// A step acts on the very pod or claim that was observed, and so never on a successor of the same name.
    async fn take(
        &self,
        step: &Step,
        observed: &Observed,
        workspace: &Arc<Workspace>,
    ) -> Result<(), Error> {
        let cluster = &self.cluster;
        let key = Key::of(&**workspace);
        match step {
            Step::Drain(drain) => {
                if let Some(link) = self.links.get(&key) {
                    link.drain(*drain);
                }
            }
            Step::Copy { source, attempt } => {
                if let Some(link) = self.links.get(&key) {
                    match self.links.get(source) {
                        Some(source) => link.copy_from(source.client().clone(), *attempt),
                        None => self.queue.add(key),
                    }
                }
            }
            Step::DeletePod => {
                if let Some(pod) = observed.pod.as_deref() {
                    cluster.delete(pod).await?;
                }
            }
            Step::DeleteClaim => {
                if let Some(claim) = observed.claim.as_deref() {
                    let purge = workspace.annotations().get(annotation::PURGE);
                    tracing::info!(target: "audit", workspace = %key, claim = claim.name_any(), purge, "deleting a volume");
                    cluster.delete(claim).await?;
                }
            }
            Step::GrowClaim => {
                if let Some(claim) = observed.claim.as_deref() {
                    let size = &workspace.spec.storage.size;
                    let patch = json!({"spec": {"resources": {"requests": {"storage": size}}}});
                    cluster.patch(claim, patch).await?;
                }
            }
            Step::MarkClaim(marks) => {
                if let Some(claim) = observed.claim.as_deref() {
                    cluster.patch(claim, marks.patch()).await?;
                }
            }
            Step::Annotate(name, value) => {
                let patch = json!({"metadata": {"annotations": {*name: value}}});
                cluster.patch(&**workspace, patch).await?;
            }
            Step::AddFinalizer => {
                self.add_finalizer(workspace.clone()).await?;
            }
            Step::RemoveFinalizer => {
                let mut finalizers = workspace.finalizers().to_vec();
                finalizers.retain(|finalizer| finalizer != FINALIZER);
                self.set_finalizers(workspace.clone(), finalizers).await?;
            }
            Step::DeleteWorkspace => {
                tracing::info!(target: "audit", workspace = %key, "deleting a workspace whose ttl has passed");
                cluster.delete(&**workspace).await?;
            }
        }
        Ok(())
    }

    async fn add_finalizer(&self, workspace: Arc<Workspace>) -> Result<Arc<Workspace>, Error> {
        let mut finalizers = workspace.finalizers().to_vec();
        if !finalizers.iter().any(|finalizer| finalizer == FINALIZER) {
            finalizers.push(FINALIZER.into());
        }
        self.set_finalizers(workspace, finalizers).await
    }

    async fn set_finalizers(
        &self,
        workspace: Arc<Workspace>,
        finalizers: Vec<String>,
    ) -> Result<Arc<Workspace>, Error> {
        if finalizers == workspace.finalizers() {
            return Ok(workspace);
        }
        let patch = json!({"metadata": {"finalizers": finalizers}});
        Ok(self.cluster.patch(&*workspace, patch).await?.into())
    }
}
