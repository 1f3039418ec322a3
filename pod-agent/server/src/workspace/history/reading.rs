//! Reading the log and the recordings. It needs no programs, and is no use of the workspace.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use agora_api::{ActionPage, ActionsQuery, Actor, Code, CursorId, Error, Recordings, Result};
use agora_coordination::Team;
use agora_recording::log::{Cursors, End, Selection};
use agora_recording::media::Media;
use bytes::Bytes;
use jiff::Timestamp;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::History;

const PAGE: usize = 500;
const LARGEST_PAGE: usize = 1000;
const CATCHING_UP: Duration = Duration::from_millis(500);
/// A file is held in memory until it has been sent, so only this many are sent at once.
static DOWNLOADS: LazyLock<Arc<Semaphore>> = LazyLock::new(|| Semaphore::new(16).into());
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(20);

struct Download {
    bytes: Vec<u8>,
    _turn: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Download {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl History {
    /// `namespace` completes the id of a cursor that has been forgotten.
    pub async fn actions(
        &self,
        reader: &Actor,
        namespace: Option<&str>,
        query: &ActionsQuery,
        patience: Duration,
    ) -> Result<ActionPage> {
        let (end, most) = match (query.last, query.limit) {
            (Some(_), Some(_)) => return Err(Error::invalid("give limit or last, not both")),
            (Some(last), None) => (End::Newest, last),
            (None, limit) => (End::Oldest, limit.unwrap_or(PAGE)),
        };
        if !(1..=LARGEST_PAGE).contains(&most) {
            return Err(Error::invalid(format!(
                "a page has 1 to {LARGEST_PAGE} actions, not {most}"
            )));
        }
        let named = query.cursor.as_deref().filter(|name| !name.is_empty());
        let named = named.map(CursorId::from);
        drop(timeout(CATCHING_UP, self.0.on_the_way.write()).await);
        let deadline = tokio::time::Instant::now() + patience;
        loop {
            // The subtree is worked out for each look, since it may change during a wait.
            let mut newer = self.log().changes();
            let cursors = select(&self.0.ledger.read().team, reader, named.as_ref());
            let cursors = match (cursors, &named) {
                (Err(error), Some(id))
                    if error.code == Code::NotFound && reader.cursor().is_none() =>
                {
                    Some(self.forgotten(id.within(namespace)).await?.ok_or(error)?)
                }
                (cursors, _) => cursors?,
            };
            let selection = Selection {
                cursors,
                since: query.since.unwrap_or(0),
                before: query.before.unwrap_or(u64::MAX),
                end,
                most,
            };
            let page = self.log().read(selection).await?;
            if !page.items.is_empty() || !page.gaps.is_empty() || patience.is_zero() {
                return Ok(page);
            }
            tokio::select! {
                () = newer.next() => {}
                () = tokio::time::sleep_until(deadline) => return Ok(page),
                () = self.0.lifecycle.closing() => return Ok(page),
            }
        }
    }

    /// A person can read a cursor's actions for as long as the log has any, though the cursor itself has gone.
    async fn forgotten(&self, id: CursorId) -> Result<Option<Cursors>> {
        let cursors = Cursors {
            members: vec![(id, Timestamp::UNIX_EPOCH)],
            tree: None,
        };
        let any = Selection {
            cursors: Some(cursors.clone()),
            since: 0,
            before: u64::MAX,
            end: End::Newest,
            most: 1,
        };
        let page = self.log().read(any).await?;
        Ok((!page.items.is_empty()).then_some(cursors))
    }

    pub async fn recordings(&self) -> Result<Recordings> {
        Ok(Recordings {
            items: self.with_media(|media| Ok(media.parts())).await?,
            problem: self
                .0
                .video_problem
                .lock()
                .clone()
                .filter(|_| self.may_record()),
        })
    }

    pub async fn mp4(&self, id: String) -> Result<Bytes> {
        self.download(move |media| media.mp4(&id)).await
    }

    pub async fn picture(&self, id: String) -> Result<Bytes> {
        self.download(move |media| media.picture(&id)).await
    }

    async fn download(
        &self,
        read: impl FnOnce(Media) -> Result<Vec<u8>> + Send + 'static,
    ) -> Result<Bytes> {
        let Ok(Ok(turn)) = timeout(DOWNLOAD_PATIENCE, DOWNLOADS.clone().acquire_owned()).await
        else {
            let message = "too many recordings are being downloaded; try again";
            return Err(Error::new(Code::LimitReached, message));
        };
        let bytes = self.with_media(read).await?;
        Ok(Bytes::from_owner(Download { bytes, _turn: turn }))
    }

    async fn with_media<T: Send + 'static>(
        &self,
        read: impl FnOnce(Media) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let media = self.0.stores.media.clone();
        let read = spawn_blocking(|| read(media)).await;
        read.map_err(|error| Error::new(Code::Internal, error.to_string()))?
    }
}

/// Whose actions a reader gets. A cursor gets those of the cursors that are in its subtree now.
fn select(team: &Team, reader: &Actor, named: Option<&CursorId>) -> Result<Option<Cursors>> {
    let ids = match (named, reader.cursor()) {
        (Some(named), _) => vec![team.find(reader, named)?.id().clone()],
        (None, Some(own)) => team.subtree(own),
        (None, None) => return Ok(None),
    };
    let root = ids.first().and_then(|id| team.lineage(id).last());
    let records = ids.iter().filter_map(|id| team.record(id).ok());
    Ok(Some(Cursors {
        members: records
            .map(|record| (record.id().clone(), record.cursor.created_at))
            .collect(),
        tree: root.map(|root| root.id().clone()),
    }))
}
