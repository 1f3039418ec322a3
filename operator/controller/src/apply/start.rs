//! Creates a pod and all that it needs.

use std::time::Duration;

use agora_crds::WorkspaceStatus;
use futures::future::OptionFuture;
use k8s_openapi::api::core::v1::Pod;
use kube::{ResourceExt, runtime::events::EventType};

use crate::{
    Controller,
    cluster::Error,
    objects::{self, ClaimMarks, MANAGED, Profile},
    observe::Observed,
    plan::{self, Wait},
    queue::Key,
};

/// How soon to plan again when the start meets an object that the plan did not know of.
const REPLAN: Duration = Duration::from_millis(100);

impl Controller {
    /// The pod comes last, so that it never runs without its NetworkPolicy or waits for a retry of a mount.
    pub(super) async fn start(&self, observed: &Observed, pod: &Pod) -> Result<(), Error> {
        let (cluster, workspace) = (&self.cluster, &*observed.workspace);
        let claim = cluster
            .ensure(&objects::workspace_claim(workspace, &self.settings))
            .await?;
        if observed.claim.is_none() && objects::is_inherited(&claim, workspace) {
            self.queue.add_after(Key::of(workspace), REPLAN);
            return Ok(());
        }
        // The marks come before the pod, so that they never say less than what the volume may hold.
        let marks = ClaimMarks::of(workspace, &self.settings);
        if ClaimMarks::on(&claim) != marks {
            cluster.patch(&claim, marks.patch()).await?;
        }
        if plan::volume::retained_claim(observed).is_some() {
            let note = format!(
                "It opens an earlier workspace's logins and files, on the claim {}",
                claim.name_any()
            );
            self.publish(workspace, EventType::Normal, "DataReused".into(), note);
        }
        let key = objects::key_secret(workspace, &observed.key);
        let profile = match Profile::of(pod) {
            Profile::Named(profile) => Some(objects::profile_claim(workspace, profile)),
            Profile::Own | Profile::CopyOf(_) => None,
        };
        let (policy, is_needed) = objects::network_policy(workspace, &self.settings);
        tokio::try_join!(
            cluster.ensure(&key),
            async {
                OptionFuture::from(profile.as_ref().map(|claim| cluster.ensure(claim)))
                    .await
                    .transpose()
            },
            async {
                if is_needed {
                    cluster.apply(&policy).await.map(drop)
                } else {
                    cluster.delete(&policy).await
                }
            },
        )?;
        if !objects::is_owned_by(&cluster.ensure(pod).await?, workspace) {
            // Another workspace has just opened the profile. The next plan knows of it.
            self.queue.add_after(Key::of(workspace), REPLAN);
        }
        Ok(())
    }
}

pub(super) fn refusal(error: &Error) -> Wait {
    if error.is_already_exists() {
        let message = format!(
            "{error}, and Agora did not make it: delete it, or label a volume claim {MANAGED} to use it"
        );
        Wait::blocking("NameTaken", message)
    } else {
        Wait::blocking("Refused", error.to_string())
    }
}

pub(super) fn show_refusal(status: &mut WorkspaceStatus, error: &Error) {
    plan::refuse(&mut status.conditions, &refusal(error));
    status.replicas = 0;
    status.modules.clear();
}
