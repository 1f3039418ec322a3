//! Writes Cursors and their Secrets. One that fails does not hold up the others.

use agora_crds::{Cursor, CursorStatus, annotation};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use serde_json::json;

use super::start::refusal;
use crate::{
    Controller,
    cluster::Error,
    plan::{self, cursors::Change},
    queue::Key,
};

const AT_ONCE: usize = 16;

impl Controller {
    /// Returns an error that a retry may cure, if there is one, ahead of a refusal.
    pub(super) async fn change_cursors(
        &self,
        key: &Key,
        changes: Vec<Change>,
    ) -> Result<(), Error> {
        let outcomes = stream::iter(changes)
            .map(|change| self.change_cursor(key, change))
            .buffer_unordered(AT_ONCE);
        let errors = outcomes
            .collect::<Vec<_>>()
            .await
            .into_iter()
            .filter_map(Result::err);
        errors.min_by_key(Error::is_refusal).map_or(Ok(()), Err)
    }

    async fn change_cursor(&self, workspace: &Key, change: Change) -> Result<(), Error> {
        match change {
            // It is on its way here from another workspace, which still has the object.
            Change::Mirror(mirror) if self.cluster.cursors.get(&Key::of(&*mirror)).is_some() => {
                Ok(())
            }
            Change::Mirror(mirror) => {
                let made = self.cluster.create(&*mirror).await?;
                if let Some(link) = self.links.get(workspace) {
                    link.mirrored(made);
                }
                Ok(())
            }
            Change::Forget(cursor) => self.cluster.delete(&*cursor).await,
            Change::Keep {
                cursor,
                mut status,
                secret,
            } => {
                let issued = match secret {
                    Some(secret) => self.issue(&secret).await,
                    None => Ok(()),
                };
                match issued {
                    Err(error) if !error.is_refusal() => return Err(error),
                    Err(ref error) => plan::refuse(&mut status.conditions, &refusal(error)),
                    Ok(()) => {}
                }
                self.store_cursor_status(&cursor, *status).await.and(issued)
            }
        }
    }

    async fn issue(&self, secret: &Secret) -> Result<(), Error> {
        let existing = self.cluster.ensure(secret).await?;
        if existing.data != secret.data {
            self.cluster.delete(&existing).await?;
            self.cluster.create(secret).await?;
        }
        Ok(())
    }

    async fn store_cursor_status(
        &self,
        cursor: &Cursor,
        mut status: CursorStatus,
    ) -> Result<(), Error> {
        let stored = cursor
            .status
            .as_ref()
            .map_or(&[][..], |stored| &stored.conditions);
        plan::keep_transition_times(
            &mut status.conditions,
            stored,
            status.observed_generation,
            Timestamp::now(),
        );
        // The note comes first, so that no backup shows a launch that it would then repeat.
        let noted = match plan::launches::new_note(cursor, &status) {
            Some(note) => {
                let patch = json!({"metadata": {"annotations": {annotation::LAUNCHED: note}}});
                Some(self.cluster.patch(cursor, patch).await?)
            }
            None => None,
        };
        let cursor = noted.as_ref().unwrap_or(cursor);
        if cursor.status.as_ref() != Some(&status) {
            self.cluster
                .write_status(&Cursor {
                    status: Some(status),
                    ..cursor.clone()
                })
                .await?;
        }
        Ok(())
    }
}
