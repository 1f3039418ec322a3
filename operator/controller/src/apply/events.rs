//! Tells of a change in a Workspace's status: an Event, a log line, and the time that a start took.

use agora_crds::{Workspace, WorkspacePhase, condition::READY};
use kube::{
    Resource, ResourceExt,
    runtime::events::{Event, EventType},
};

use crate::{Controller, metrics, observe::Observed, plan::volume, queue::Key};

impl Controller {
    pub(super) fn record_changes(&self, observed: &Observed, after: &Workspace) {
        let before = &*observed.workspace;
        if let Some(claim) = volume::retained_claim(observed)
            && before.status.is_none()
            && volume::objection(observed).is_none()
        {
            let note = format!(
                "An earlier workspace left its logins and files on the claim {}, and this one starts with them",
                claim.name_any()
            );
            self.publish(after, EventType::Normal, "DataFound".into(), note);
        }
        if before.phase() != after.phase() {
            self.publish(
                after,
                EventType::Normal,
                format!("{:?}", after.phase()),
                format!("It was {:?}", before.phase()),
            );
        }
        if let Some((reason, message)) =
            problem(after).filter(|now| problem(before).is_none_or(|old| old.0 != now.0))
        {
            self.publish(after, EventType::Warning, reason.into(), message.into());
        }
        let has_started = before.phase() == WorkspacePhase::Starting && after.phase().is_running();
        if let Some(created) = observed
            .pod
            .as_ref()
            .and_then(|pod| pod.metadata.creation_timestamp.as_ref())
            .filter(|_| has_started)
        {
            metrics::START_SECONDS.observe(observed.now.duration_since(created.0).as_secs_f64());
        }
    }

    /// In the background: no caller should wait for an Event, and none depends on one.
    pub(super) fn publish(
        &self,
        workspace: &Workspace,
        type_: EventType,
        reason: String,
        note: String,
    ) {
        tracing::info!(workspace = %Key::of(workspace), reason, "{note}");
        let event = Event {
            type_,
            reason,
            note: Some(note),
            action: "Reconcile".into(),
            secondary: None,
        };
        let (recorder, regarding) = (self.recorder.clone(), workspace.object_ref(&()));
        tokio::spawn(async move {
            if let Err(error) = recorder.publish(&event, &regarding).await {
                tracing::debug!(%error, "could not record an Event");
            }
        });
    }
}

/// Being held or deleted is what someone asked for.
fn problem(workspace: &Workspace) -> Option<(&str, &str)> {
    let ready = workspace.status.as_ref()?.condition(READY)?;
    (ready.status == "False" && !["Held", "Deleting"].contains(&ready.reason.as_str()))
        .then_some((&ready.reason, &ready.message))
}
