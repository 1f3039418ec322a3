//! Moves cursors between pods, and clears up after a move that was cut off.

use std::time::Duration;

use agora_api::{
    Code, CursorId,
    link::{Adoption, Reply},
    token::random_secret,
};
use agora_crds::{Cursor, CursorStatus, Workspace, WorkspacePhase, annotation};
use kube::{Resource, ResourceExt};
use serde_json::json;
use tokio::time::sleep;

use super::requests::Unanswered;
use crate::{
    Controller, cluster,
    link::{Link, within},
    objects,
    observe::Observed,
    plan::{
        requests::creators_name,
        transfers::{Object, Transfer, is_sending},
    },
    queue::Key,
};

const ADOPTION_TIME: Duration = Duration::from_secs(15);
const REPORT_POLL: Duration = Duration::from_millis(20);
const DISMISSAL_TIME: Duration = Duration::from_secs(5);
/// Nothing queues a workspace when another one's pod gives up a transfer.
const STRAY_POLL: Duration = Duration::from_secs(2);

impl Controller {
    pub(super) async fn transfer(&self, transfer: &Transfer<'_>) -> Result<Reply, Unanswered> {
        let Transfer {
            from, to, adoption, ..
        } = *transfer;
        let destination = Key::of(to);
        let creator = self
            .cluster
            .cursors
            .get(&destination.sibling(&creators_name(to)));
        let key = self.keys.workspace(&to.uid().unwrap_or_default());
        transfer.authorise(&key, creator.as_deref(), jiff::Timestamp::now())?;
        transfer.check_destination()?;

        let source = self
            .links
            .get(&Key::of(from))
            .and_then(|link| link.state().snapshot)
            .ok_or(Unanswered::NotYet)?;
        let mut moving = Vec::new();
        for id in &adoption.cursors {
            let object = self.cluster.cursors.get(&destination.sibling(id.name()));
            match transfer.judge(id, object.as_deref(), &source)? {
                Object::NotReady => return Err(Unanswered::NotYet),
                Object::ToMove => moving.extend(object),
                Object::Settled => {}
            }
        }
        let Some(link) = self
            .links
            .get(&destination)
            .filter(|_| to.phase().is_running())
        else {
            self.wake(to).await?;
            return Err(Unanswered::NotYet);
        };

        let _turn = link.arrivals.lock().await;
        // The root's object moves first. From then on the cursors may be at work in their new pod.
        let root = moving.first().map(|first| objects::cursor_id(first));
        if root.is_some() && root.as_ref() == adoption.cursors.first() {
            match within(ADOPTION_TIME, hand_over(&link, adoption)).await {
                Err(error)
                    if matches!(
                        error.code,
                        Code::NotExecuted | Code::Unavailable | Code::Timeout
                    ) =>
                {
                    return Err(Unanswered::NotYet);
                }
                outcome => outcome?,
            }
        }
        for cursor in moving {
            self.move_cursor(Cursor::clone(&cursor), to, adoption)
                .await
                .map_err(Unanswered::Failed)?;
        }
        tracing::info!(target: "audit", from = %Key::of(from), to = %destination, cursors = ?adoption.cursors, "cursors were transferred");
        Ok(Reply::Done)
    }

    async fn wake(&self, workspace: &Workspace) -> Result<(), cluster::Error> {
        if workspace.pending_wake().is_none() && workspace.phase() != WorkspacePhase::Starting {
            let patch = json!({"metadata": {"annotations": {annotation::WAKE: random_secret()}}});
            self.cluster.patch(workspace, patch).await?;
        }
        Ok(())
    }

    async fn move_cursor(
        &self,
        mut cursor: Cursor,
        to: &Workspace,
        adoption: &Adoption,
    ) -> Result<(), cluster::Error> {
        if cursor.is_mirror() {
            cursor = self
                .cluster
                .patch(
                    &cursor,
                    json!({"metadata": {"ownerReferences": [to.owner_ref(&())]}}),
                )
                .await?;
        }
        let is_root = adoption.cursors.first() == Some(&objects::cursor_id(&cursor));
        let status = cursor.status.get_or_insert_with(CursorStatus::default);
        status.workspace = Some(to.name_any());
        if is_root {
            status.parent = adoption
                .parent
                .as_ref()
                .map(|parent| parent.name().to_owned());
        }
        self.cluster.write_status(&cursor).await.map(drop)
    }

    /// Has the pod forget each cursor whose object is in another workspace, unless a transfer of it is under way.
    pub(super) async fn dismiss_strays(&self, observed: &Observed) {
        let key = Key::of(&*observed.workspace);
        let (Some(link), Some(snapshot)) = (self.links.get(&key), &observed.link.snapshot) else {
            return;
        };
        let Ok(_turn) = link.arrivals.try_lock() else {
            return self.queue.add_after(key, STRAY_POLL);
        };
        let mut strays = Vec::new();
        for id in snapshot.cursors.keys() {
            let object = self.cluster.cursors.get(&key.sibling(id.name()));
            let Some(object) = object.filter(|object| object.workspace() != key.name) else {
                continue;
            };
            if is_sending(snapshot, id) || self.may_be_sending(&key.sibling(object.workspace()), id)
            {
                self.queue.add_after(key.clone(), STRAY_POLL);
            } else {
                strays.push(id.clone());
            }
        }
        if strays.is_empty() {
            return;
        }
        if let Err(error) = within(DISMISSAL_TIME, link.client().dismiss(&strays)).await {
            tracing::info!(workspace = %key, %error, "the pod did not dismiss cursors that are elsewhere");
            self.queue.add_after(key, ADOPTION_TIME);
        }
    }

    /// A pod that the controller has yet to hear from may be.
    fn may_be_sending(&self, workspace: &Key, id: &CursorId) -> bool {
        match self
            .links
            .get(workspace)
            .and_then(|link| link.state().snapshot)
        {
            Some(snapshot) => is_sending(&snapshot, id),
            None => !self.cluster.pods.of_workspace(workspace).is_empty(),
        }
    }
}

/// Returns once the destination reports the cursors. An object that came sooner would look like one that it forgot.
async fn hand_over(link: &Link, adoption: &Adoption) -> agora_api::Result<()> {
    link.client().adopt(adoption).await?;
    loop {
        let snapshot = link.state().snapshot;
        if snapshot.is_some_and(|snapshot| {
            adoption
                .cursors
                .iter()
                .all(|id| snapshot.cursors.contains_key(id))
        }) {
            return Ok(());
        }
        sleep(REPORT_POLL).await;
    }
}
