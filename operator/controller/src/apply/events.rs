//! Publishes an Event about a Workspace, and logs it.

use agora_crds::Workspace;
use kube::{Resource, runtime::events};

use crate::{Controller, plan::events::Event, queue::Key};

impl Controller {
    /// The Event is sent in the background, because no caller should wait for it and nothing depends on it.
    pub(super) fn publish(&self, workspace: &Workspace, event: Event) {
        let Event { kind, reason, note } = event;
        tracing::info!(workspace = %Key::of(workspace), reason, "{note}");
        let event = events::Event {
            type_: kind,
            reason,
            note: Some(note),
            action: "Reconcile".into(),
            secondary: None,
        };
        let recorder = self.recorder.clone();
        let regarding = workspace.object_ref(&());
        tokio::spawn(async move {
            if let Err(error) = recorder.publish(&event, &regarding).await {
                tracing::debug!(%error, "could not record an Event");
            }
        });
    }
}
