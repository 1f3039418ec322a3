//! Moves cursors between pods, and clears up after a move that was cut off.

use std::time::Duration;

use agora_api::link::{Adoption, Reply};
use agora_crds::Cursor;
use serde_json::json;
use tokio::time::sleep;

use crate::{
    Controller, cluster,
    link::{Link, within},
    plan::transfers::{self, Dismissal, Move, MovedObject},
    queue::Key,
};

const ADOPTION_TIME: Duration = Duration::from_secs(15);
const REPORT_POLL: Duration = Duration::from_millis(20);
const DISMISSAL_TIME: Duration = Duration::from_secs(5);
const DISMISSAL_RETRY: Duration = Duration::from_secs(15);

impl Controller {
    /// Returns the reply to the pod that asked, or nothing if the destination cannot be reached just now.
    pub(super) async fn move_cursors(
        &self,
        from: &Key,
        planned: Move,
    ) -> Result<Option<agora_api::Result<Reply>>, cluster::Error> {
        let Some(link) = self.links.get(&planned.to) else {
            return Ok(None);
        };
        let _turn = link.arrivals.lock().await;
        if let Some(adoption) = &planned.adoption {
            match within(ADOPTION_TIME, hand_over(&link, adoption)).await {
                Ok(()) => {}
                Err(error) if transfers::may_pass(&error) => return Ok(None),
                Err(error) => return Ok(Some(Err(error))),
            }
        }
        for object in planned.objects {
            self.move_object(object).await?;
        }
        tracing::info!(target: "audit", %from, to = %planned.to, cursors = ?planned.cursors, "cursors were transferred");
        Ok(Some(Ok(Reply::Done)))
    }

    async fn move_object(&self, object: MovedObject) -> Result<(), cluster::Error> {
        let mut cursor = object.cursor;
        if let Some(owner) = object.owner {
            let patch = json!({"metadata": {"ownerReferences": [owner]}});
            cursor = self.cluster.patch(&cursor, patch).await?;
        }
        let moved = Cursor {
            status: Some(object.status),
            ..cursor
        };
        self.cluster.write_status(&moved).await?;
        Ok(())
    }

    pub(crate) async fn dismiss(&self, key: &Key, link: &Link, dismissal: Dismissal) {
        if let Some(delay) = dismissal.recheck {
            self.queue.add_after(key.clone(), delay);
        }
        if dismissal.cursors.is_empty() {
            return;
        }
        if let Err(error) = within(DISMISSAL_TIME, link.client().dismiss(&dismissal.cursors)).await
        {
            tracing::info!(workspace = %key, %error, "the pod did not dismiss cursors that are elsewhere");
            self.queue.add_after(key.clone(), DISMISSAL_RETRY);
        }
    }
}

/// Returns once the destination reports the cursors. An object that came sooner would look like one that it forgot.
async fn hand_over(link: &Link, adoption: &Adoption) -> agora_api::Result<()> {
    link.client().adopt(adoption).await?;
    loop {
        if let Some(snapshot) = link.state().snapshot
            && adoption
                .cursors
                .iter()
                .all(|id| snapshot.cursors.contains_key(id))
        {
            return Ok(());
        }
        sleep(REPORT_POLL).await;
    }
}
