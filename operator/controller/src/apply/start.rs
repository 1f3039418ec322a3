//! Creates a pod and all that it needs.

use std::time::Duration;

use agora_crds::Workspace;

use crate::{
    Controller,
    cluster::Error,
    objects::{self, ClaimMarks},
    plan::{network::PolicyChange, start::Start},
    queue::Key,
};

/// How soon to plan again when the start meets an object that the plan did not know of.
const REPLAN: Duration = Duration::from_millis(100);

impl Controller {
    pub(super) async fn start(&self, workspace: &Workspace, start: Start) -> Result<(), Error> {
        let cluster = &self.cluster;
        let claim = cluster.ensure(&start.claim).await?;
        if !start.knows_of_claim && objects::is_inherited(&claim, workspace) {
            self.queue.add_after(Key::of(workspace), REPLAN);
            return Ok(());
        }
        if ClaimMarks::on(&claim) != start.marks {
            cluster.patch(&claim, start.marks.patch()).await?;
        }
        if let Some(event) = start.event {
            self.publish(workspace, event);
        }

        // A caller may be waiting for this start, so the writes that do not depend on each other go out together.
        let write_key = cluster.ensure(&start.key);
        let write_policy = self.change_policy(start.policy.as_ref());
        tokio::try_join!(write_key, write_policy)?;

        let pod = match cluster.ensure(&start.pod).await {
            Err(error) if error.is_refusal() => {
                cluster.ensure_account(&start.account).await?;
                cluster.ensure(&start.modest_pod).await?
            }
            outcome => outcome?,
        };
        if !objects::is_owned_by(&pod, workspace) {
            // The pod is an earlier workspace's, which the watch had yet to report. The next plan knows of it.
            self.queue.add_after(Key::of(workspace), REPLAN);
        }
        Ok(())
    }

    pub(crate) async fn change_policy(&self, change: Option<&PolicyChange>) -> Result<(), Error> {
        match change {
            Some(PolicyChange::Apply(policy)) => self.cluster.apply(policy).await.map(drop),
            Some(PolicyChange::Delete(policy)) => self.cluster.delete(policy).await,
            None => Ok(()),
        }
    }
}
