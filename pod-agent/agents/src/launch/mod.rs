//! Agents that are started for one cursor, and end with it.
//!
//! A launch has two steps. [`Launcher::prepare`] checks all that it can and makes the worktree
//! before any cursor exists; [`Prepared::start`] then takes the new cursor's token.
//!
//! Claude Code and Codex save their conversations, so they outlast their pod. The next pod finds
//! each as an [`Interrupted`], and runs the same command again on that conversation.

mod conversation;
mod log;
mod program;
mod resume;
mod saved;
mod start;
mod style;
mod watch;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use agora_api::agents::{Launch, OwnWorktree, Worktree};
use agora_api::{Code, CursorId, Error, Result};
use bytes::Bytes;
use futures::stream::BoxStream;
use parking_lot::Mutex;

use self::log::LogReader;
pub use self::resume::Interrupted;
pub use self::saved::FILE;
use self::saved::SavedLaunches;
pub use self::start::Prepared;
use self::watch::Fate;
use crate::context::Context;
use crate::git::Worktrees;

/// Each holds a log in memory, and a few descriptors.
const RUNNING: usize = 128;

pub struct Launcher {
    context: Arc<Context>,
    worktrees: Worktrees,
    saved: SavedLaunches,
    logs: PathBuf,
    expects_restart: AtomicBool,
    /// The agents that run, and those that wait to be resumed.
    running: Mutex<HashMap<CursorId, Running>>,
}

struct Running {
    fate: tokio::sync::watch::Sender<Fate>,
    log: LogReader,
}

impl Launcher {
    pub(crate) fn open(context: Arc<Context>, folder: &Path) -> Result<Arc<Self>> {
        let logs = folder.join("logs");
        std::fs::create_dir_all(&logs)
            .map_err(|error| Error::io("could not make the folder for logs", &error))?;
        let worktrees = Worktrees::open(context.clone(), folder)?;
        Ok(Arc::new(Self {
            context,
            worktrees,
            saved: SavedLaunches::open(folder)?,
            logs,
            expects_restart: AtomicBool::new(false),
            running: Mutex::default(),
        }))
    }

    /// Waits up to `patience` for a module's container, and for the repository's first clone.
    pub async fn prepare(
        self: &Arc<Self>,
        cursor: &CursorId,
        launch: Option<&Launch>,
        worktree: Option<&Worktree>,
        patience: Duration,
    ) -> Result<Prepared> {
        self.context.check_open()?;
        let awake = self.context.stay_awake();
        if launch.is_some() && self.running.lock().len() >= RUNNING {
            return Err(Error::new(
                Code::LimitReached,
                format!("{RUNNING} launched agents are running; wait for one to end"),
            ));
        }
        let program = match launch {
            Some(launch) => Some(self.program(launch, patience).await?),
            None => None,
        };
        // A declared cursor can be deleted and made again under one name.
        let predecessor = self
            .running
            .lock()
            .get(cursor)
            .map(|running| running.fate.clone());
        if let Some(fate) = predecessor {
            fate.closed().await;
        }
        let worktree = match worktree {
            Some(wanted) => Some(self.worktrees.create(cursor, wanted, patience).await?),
            None => None,
        };
        Ok(Prepared {
            launcher: self.clone(),
            cursor: cursor.clone(),
            program,
            worktree,
            awake,
        })
    }

    /// Call when any cursor has ended. A cancelled one's processes are stopped at once.
    pub(crate) fn cursor_ended(self: &Arc<Self>, cursor: &CursorId, cancelled: bool) {
        if let Some(running) = self.running.lock().get(cursor) {
            running.fate.send_modify(|fate| {
                *fate = (*fate).max(if cancelled {
                    Fate::Cancelled
                } else {
                    Fate::Finished
                })
            });
        } else if self.worktrees.is_holder(cursor) {
            let (launcher, cursor) = (self.clone(), cursor.clone());
            self.context
                .tasks
                .spawn(async move { launcher.worktrees.release(&cursor).await });
        }
    }

    /// Call before a drain that is no suspend, such as an eviction's. That drain then keeps the
    /// cursors and worktrees of the agents that can be resumed.
    pub fn expect_restart(&self) {
        self.expects_restart.store(true, Ordering::SeqCst);
    }

    fn is_restarting(&self) -> bool {
        self.context.closing.is_cancelled() && self.expects_restart.load(Ordering::SeqCst)
    }

    pub(crate) async fn stop_all(&self) {
        let fates: Vec<_> = self
            .running
            .lock()
            .values()
            .map(|running| running.fate.clone())
            .collect();
        fates
            .iter()
            .for_each(|fate| fate.send_modify(|fate| *fate = Fate::Suspended));
        futures::future::join_all(fates.iter().map(|fate| fate.closed())).await;
    }

    pub fn worktree(&self, cursor: &CursorId) -> Option<OwnWorktree> {
        self.worktrees.of(cursor)
    }

    pub fn worktree_holders(&self) -> Vec<CursorId> {
        self.worktrees.holders()
    }

    /// With `follow`, the stream ends when the agent does.
    pub async fn log(&self, cursor: &CursorId, follow: bool) -> Result<BoxStream<'static, Bytes>> {
        let live = self
            .running
            .lock()
            .get(cursor)
            .map(|running| running.log.clone());
        match live {
            Some(log) => Ok(log.stream(follow)),
            None => log::saved(&self.logs, cursor).await,
        }
    }
}
