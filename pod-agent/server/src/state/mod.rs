//! What outlasts the process, apart from the agents' own files, and the one way to change it.
//!
//! Changes apply in memory at once, under a lock that is never held across IO. One thread writes
//! them out in groups, and [`Ledger::flush`] returns only when they are on disk. Events are
//! shown to readers only then, so no id is ever seen twice with different meanings.

mod desktop;
mod log;
mod reserve;
mod rows;
mod store;

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use agora_api::{CursorId, Error, EventPage, Notice, Result, WorkspaceId};
use agora_coordination::{Limits, Team};
use jiff::Timestamp;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::watch;

pub use self::log::Filter;
use self::log::Log;
pub use self::rows::State;
use self::store::{Batch, Store};

const RETRY: Duration = Duration::from_secs(1);

/// What else keeps files in the state's folder.
pub trait Neighbour: Send + Sync {
    /// It is told of each event as that happens, under the state's lock, and must not wait.
    fn hear(&self, team: &Team, notice: &Notice);
    /// Deletes files that can be spared, as the disk is full. It says whether there were any.
    fn give_way(&self) -> bool;
}

#[derive(Clone)]
pub struct Ledger(Arc<Shared>);

struct Shared {
    inner: Mutex<Inner>,
    log: Mutex<Log>,
    work: Condvar,
    neighbour: Arc<dyn Neighbour>,
    applied: watch::Sender<()>,
    written: watch::Sender<Written>,
}

struct Inner {
    state: State,
    unwritten: Batch,
    released: Vec<CursorId>,
}

/// How far the writer has got, in revisions.
#[derive(Debug, Clone, Default)]
pub struct Written {
    tried: u64,
    saved: u64,
    pub failure: Option<Error>,
}

impl Ledger {
    pub fn open(
        folder: &Path,
        workspace: WorkspaceId,
        limits: Limits,
        neighbour: Arc<dyn Neighbour>,
    ) -> anyhow::Result<Self> {
        let spare = neighbour.clone();
        let store = Store::open(folder, Box::new(move || spare.give_way()))?;
        let log = Log::new(store.events()?);
        let state = State::load(&store, workspace, limits, log.last_id())?;
        let shared = Arc::new(Shared {
            inner: Mutex::new(Inner {
                state,
                unwritten: Batch::default(),
                released: Vec::new(),
            }),
            log: Mutex::new(log),
            work: Condvar::new(),
            neighbour,
            applied: watch::Sender::default(),
            written: watch::Sender::default(),
        });
        let writer = shared.clone();
        std::thread::Builder::new()
            .name("store".into())
            .spawn(move || writer.write_for_ever(store))?;
        Ok(Self(shared))
    }

    pub fn read(&self) -> impl Deref<Target = State> {
        MutexGuard::map(self.0.inner.lock(), |inner| &mut inner.state)
    }

    /// Changes the state without waiting for the disk.
    pub fn apply<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut inner = self.0.inner.lock();
        let Inner {
            state,
            unwritten,
            released,
        } = &mut *inner;
        let outcome = change(state);
        let before = state.revision;
        released.extend(state.collect_changes(unwritten, &*self.0.neighbour, Timestamp::now()));
        let changed = state.revision != before;
        drop(inner);
        if changed {
            self.0.work.notify_one();
            self.0.applied.send_replace(());
        }
        outcome
    }

    /// Changes the state, and returns once the change is on disk.
    pub async fn commit<T>(&self, change: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let outcome = self.apply(change)?;
        self.flush().await?;
        Ok(outcome)
    }

    pub fn announce(&self, notice: Notice) {
        self.apply(|state| state.team.announce(notice));
    }

    /// Returns once everything applied so far is on disk. If the disk fails, the changes still hold
    /// in memory and are written as soon as they can be.
    pub async fn flush(&self) -> Result<()> {
        let revision = self.read().revision;
        let mut written = self.written();
        let written = written
            .wait_for(|written| written.tried >= revision)
            .await
            .expect("the ledger holds the sender");
        match &written.failure {
            Some(failure) if written.saved < revision => Err(failure.clone()),
            _ => Ok(()),
        }
    }

    /// Signals each change as soon as it holds in memory.
    pub fn applied(&self) -> watch::Receiver<()> {
        self.0.applied.subscribe()
    }

    /// Signals each attempt to write.
    pub fn written(&self) -> watch::Receiver<Written> {
        self.0.written.subscribe()
    }

    /// The cursors that have ended or left since the last call.
    pub fn take_released(&self) -> Vec<CursorId> {
        std::mem::take(&mut self.0.inner.lock().released)
    }

    pub fn events(&self, since: Option<u64>, filter: &Filter, most: usize) -> EventPage {
        self.0.log.lock().page(since, filter, most)
    }

    pub fn last_event(&self) -> u64 {
        self.0.log.lock().last_id()
    }
}

impl Shared {
    fn write_for_ever(&self, mut store: Store) {
        let mut batch = Batch::default();
        loop {
            let renewal = store.renew_reserve();
            let mut inner = self.inner.lock();
            if inner.unwritten.is_empty() && batch.is_empty() {
                match renewal {
                    Some(due) => _ = self.work.wait_until(&mut inner, due),
                    None => self.work.wait(&mut inner),
                }
                continue;
            }
            batch.absorb(std::mem::take(&mut inner.unwritten));
            let revision = inner.state.revision;
            drop(inner);

            let failure = store.write(&batch).err();
            if failure.is_none() {
                self.log.lock().extend(std::mem::take(&mut batch).events);
            }
            let saved = if failure.is_none() {
                revision
            } else {
                self.written.borrow().saved
            };
            self.written.send_replace(Written {
                tried: revision,
                saved,
                failure: failure.clone(),
            });
            if let Some(error) = failure {
                tracing::error!(%error, "could not write the state");
                std::thread::sleep(RETRY);
            }
        }
    }
}
