//! The action log. One thread owns its file, and everything else sends that thread messages.
//!
//! An action that has been [added](Log::add) is in the file, where it outlasts a kill of the process. It is on the disk
//! about a second later. Whenever actions are dropped, or may have been lost, the log notes a gap in their place.

mod database;
mod gaps;
mod reading;
#[cfg(test)]
mod tests;
mod writer;

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use agora_api::{ActionPage, Code, CursorId, Delay, Error, LoggedAction, Result};
use tokio::sync::{Semaphore, oneshot, watch};
use tokio::time::timeout;

use self::database::Change;
pub use self::reading::{Cursors, End, Selection};
use self::writer::Writer;

/// An action that finds this many messages waiting is dropped.
const QUEUE: usize = 4096;
/// A call waits no longer than this for its action to be written, so a slow disk slows it little.
const WRITE_PATIENCE: Duration = Duration::from_millis(200);
const READ_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Log {
    inbox: mpsc::SyncSender<Message>,
    shared: Arc<Shared>,
}

struct Shared {
    /// Set when an action is dropped, until the writer has noted the gap.
    has_missed: AtomicBool,
    /// Set when a call has given up waiting, until the writer has caught up. No call waits meanwhile.
    is_behind: AtomicBool,
    /// Whether the file has been told that a kill from now on may lose something.
    is_unsettled: AtomicBool,
    last_call: AtomicU64,
    newest: watch::Sender<u64>,
    /// Reads take turns, so that an action never queues behind more than one.
    read_turn: Semaphore,
}

enum Message {
    Change(Change, Option<oneshot::Sender<()>>),
    Read(Selection, oneshot::Sender<Result<ActionPage>>),
    Keep(Delay),
}

/// An action, with the root of the tree whose share of the log it takes.
#[derive(Debug, Clone)]
pub struct Row {
    pub action: LoggedAction,
    pub tree: CursorId,
}

/// Tells a call that is running from all others.
#[derive(Debug, Clone, Copy)]
pub struct CallKey(u64);

pub struct Changes(watch::Receiver<u64>);

impl Changes {
    /// Returns a moment after the log has grown, so that a reader of a busy log gets several actions for each look.
    pub async fn next(&mut self) {
        let _ = self.0.changed().await;
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

impl Log {
    /// The file is not touched until the log is used. `make_room` is called when the disk is full, and says whether it
    /// has freed anything.
    pub fn start(
        folder: &Path,
        make_room: impl Fn() -> bool + Send + 'static,
    ) -> std::io::Result<Self> {
        let (inbox, messages) = mpsc::sync_channel(QUEUE);
        let shared = Arc::new(Shared {
            has_missed: AtomicBool::default(),
            is_behind: AtomicBool::default(),
            is_unsettled: AtomicBool::default(),
            last_call: AtomicU64::default(),
            newest: watch::Sender::default(),
            read_turn: Semaphore::new(1),
        });
        let writer = Writer::new(folder.into(), shared.clone(), Box::new(make_room));
        std::thread::Builder::new()
            .name("actions".into())
            .spawn(move || writer.run(&messages))?;
        Ok(Self { inbox, shared })
    }

    /// Nothing expires until this has been called.
    pub fn keep_for(&self, keep: Delay) {
        let _ = self.inbox.try_send(Message::Keep(keep));
    }

    /// Call before anything is done that will be logged.
    pub fn expect_action(&self) {
        if !self.shared.is_unsettled.swap(true, Ordering::SeqCst) {
            self.send(Change::Unsettled, None);
        }
    }

    /// Stores a call that is taking long. If the process is killed before the call is added, it is logged as it is here.
    pub fn note_running(&self, row: Row) -> CallKey {
        let key = CallKey(self.shared.last_call.fetch_add(1, Ordering::Relaxed));
        self.send(Change::Running(key, row.into()), None);
        key
    }

    /// Adds an action without waiting.
    pub fn push(&self, row: Row, running: Option<CallKey>) {
        self.expect_action();
        self.send(Change::Ended(running, row.into()), None);
    }

    /// Adds an action, even if the future is dropped. That ends once the action is in the file.
    pub fn add(&self, row: Row, running: Option<CallKey>) -> impl Future<Output = ()> {
        let (written, when_written) = oneshot::channel();
        self.expect_action();
        self.send(Change::Ended(running, row.into()), Some(written));
        let is_behind = &self.shared.is_behind;
        async move {
            if !is_behind.load(Ordering::Relaxed)
                && timeout(WRITE_PATIENCE, when_written).await.is_err()
            {
                is_behind.store(true, Ordering::Relaxed);
            }
        }
    }

    /// Says that actions were dropped before they got here.
    pub fn note_missed(&self) {
        self.shared.has_missed.store(true, Ordering::SeqCst);
    }

    /// Call when all calls have ended. It returns once they are on the disk, and a kill then leaves no gap.
    pub async fn settle(&self) {
        if self.shared.is_unsettled.swap(false, Ordering::SeqCst) {
            let (written, when_written) = oneshot::channel();
            self.send(Change::Settled, Some(written));
            let _ = timeout(Duration::from_secs(5), when_written).await;
        }
    }

    pub fn changes(&self) -> Changes {
        Changes(self.shared.newest.subscribe())
    }

    pub async fn read(&self, selection: Selection) -> Result<ActionPage> {
        let page = timeout(READ_PATIENCE, self.read_now(selection)).await;
        page.map_err(|_| too_busy())?
    }

    async fn read_now(&self, selection: Selection) -> Result<ActionPage> {
        let _turn = self.shared.read_turn.acquire().await;
        let (answer, answered) = oneshot::channel();
        let sent = self.inbox.try_send(Message::Read(selection, answer));
        sent.map_err(|_| too_busy())?;
        answered.await.map_err(|_| too_busy())?
    }

    fn send(&self, change: Change, written: Option<oneshot::Sender<()>>) {
        if self
            .inbox
            .try_send(Message::Change(change, written))
            .is_err()
        {
            self.note_missed();
        }
    }
}

fn too_busy() -> Error {
    Error::new(
        Code::Unavailable,
        "the action log is behind, as the disk is slow; try again",
    )
}
