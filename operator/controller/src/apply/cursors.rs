//! Writes Cursors and their Secrets. One that fails does not hold up the others.

use agora_crds::{Cursor, CursorStatus, annotation};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde_json::json;

use super::Refused;
use crate::{
    Controller,
    cluster::Error,
    plan::{cursors::Change, observed::Write},
    queue::Key,
};

const AT_ONCE: usize = 16;

impl Controller {
    /// Tries every change, and then returns either the refusals or an error that a retry may cure.
    pub(super) async fn change_cursors(
        &self,
        key: &Key,
        changes: Vec<Change>,
    ) -> Result<Vec<Refused>, Error> {
        let outcomes: Vec<_> = stream::iter(changes)
            .map(|change| self.change_cursor(key, change))
            .buffer_unordered(AT_ONCE)
            .collect()
            .await;
        let mut refused = Vec::new();
        for outcome in outcomes {
            refused.extend(outcome?);
        }
        Ok(refused)
    }

    async fn change_cursor(&self, key: &Key, change: Change) -> Result<Option<Refused>, Error> {
        let outcome = match change {
            Change::Mirror(mirror) => self.create_mirror(key, &mirror).await,
            Change::Forget(cursor) => self.cluster.delete(&*cursor).await,
            Change::Keep {
                cursor,
                secret,
                note,
                status,
            } => {
                if let Some(secret) = secret
                    && let Err(error) = self.issue(&secret).await
                {
                    let write = Write::Token(cursor.name_any());
                    return Refused::new(Some(write), error).map(Some);
                }
                self.store_cursor(&cursor, note, *status).await
            }
        };
        match outcome {
            Ok(()) => Ok(None),
            Err(error) => Refused::new(None, error).map(Some),
        }
    }

    async fn create_mirror(&self, workspace: &Key, mirror: &Cursor) -> Result<(), Error> {
        let made = self.cluster.create(mirror).await?;
        if let Some(link) = self.links.get(workspace) {
            link.mirrored(made);
        }
        Ok(())
    }

    async fn issue(&self, secret: &Secret) -> Result<(), Error> {
        let existing = self.cluster.ensure(secret).await?;
        if existing.data != secret.data {
            self.cluster.delete(&existing).await?;
            self.cluster.create(secret).await?;
        }
        Ok(())
    }

    async fn store_cursor(
        &self,
        cursor: &Cursor,
        note: Option<String>,
        status: CursorStatus,
    ) -> Result<(), Error> {
        let mut noted = None;
        if let Some(note) = note {
            let patch = json!({"metadata": {"annotations": {annotation::LAUNCHED: note}}});
            noted = Some(self.cluster.patch(cursor, patch).await?);
        }
        let cursor = noted.as_ref().unwrap_or(cursor);
        if cursor.status.as_ref() != Some(&status) {
            let changed = Cursor {
                status: Some(status),
                ..cursor.clone()
            };
            self.cluster.write_status(&changed).await?;
        }
        Ok(())
    }
}
