//! Decides when each workspace is reconciled: never twice at once, and once for any number of changes.
//!
//! It holds one entry for each workspace at most, since a second request only brings the first forward.
//!
//! This is kube's scheduler without kube's `Controller` around it, for three reasons:
//!
//! - A `Controller` reconciles only objects that exist, and reports `ObjectNotFound` for any other key. Agora has work
//!   to do for a Workspace that does not exist: its Cursors need a condition, and its link and pods must go.
//! - A `Controller` reads from a reflector's store, which only the watch feeds. A reconcile here must see what the
//!   previous one wrote, so it reads from [`crate::cluster::Cache`].
//! - Every replica keeps its caches warm, but only the leader works. So this queue opens and closes with each term of
//!   leadership, while the watches carry on.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, channel::mpsc, future};
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use parking_lot::RwLock;
use tokio::{task::JoinSet, time::Instant};

const WORKERS: usize = 32;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(15);

/// An object's namespace and name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn of(object: &impl kube::ResourceExt) -> Self {
        Self {
            namespace: object.namespace().unwrap_or_default(),
            name: object.name_any(),
        }
    }

    /// Another object in the same namespace.
    pub fn sibling(&self, name: &str) -> Self {
        Self {
            namespace: self.namespace.clone(),
            name: name.to_owned(),
        }
    }
}

/// The id that the HTTP API uses.
impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.namespace, self.name)
    }
}

/// Drops what it is given until it is opened, since a replica that does not lead has no work.
#[derive(Clone, Default)]
pub struct Queue(Arc<RwLock<Option<mpsc::UnboundedSender<ScheduleRequest<Key>>>>>);

pub struct Backlog(mpsc::UnboundedReceiver<ScheduleRequest<Key>>);

impl Queue {
    /// Collects keys until the backlog is dropped.
    pub fn open(&self) -> Backlog {
        let (sender, receiver) = mpsc::unbounded();
        *self.0.write() = Some(sender);
        Backlog(receiver)
    }

    pub fn add(&self, key: Key) {
        self.add_after(key, Duration::ZERO);
    }

    pub fn add_after(&self, key: Key, delay: Duration) {
        if let Some(sender) = &*self.0.read() {
            let _ = sender.unbounded_send(ScheduleRequest {
                message: key,
                run_at: Instant::now() + delay,
            });
        }
    }
}

impl Backlog {
    /// Runs `reconcile` for each key that is due, and again with backoff while it returns false or panics.
    pub async fn work<F>(self, queue: &Queue, reconcile: impl Fn(Key) -> F)
    where
        F: Future<Output = bool> + Send + 'static,
    {
        let mut due = pin!(scheduler(self.0));
        let mut workers = JoinSet::new();
        let mut keys = HashMap::new();
        let mut busy = HashSet::new();
        let mut delays = HashMap::new();
        loop {
            let mut next = if busy.len() < WORKERS {
                future::Either::Left(due.as_mut().hold_unless(|key| !busy.contains(key)))
            } else {
                future::Either::Right(futures::stream::pending())
            };
            tokio::select! {
                Some(key) = next.next() => {
                    busy.insert(key.clone());
                    keys.insert(workers.spawn(reconcile(key.clone())).id(), key);
                }
                Some(ended) = workers.join_next_with_id() => {
                    let (worker, succeeded) = ended.unwrap_or_else(|panic| (panic.id(), false));
                    let Some(key) = keys.remove(&worker) else { continue };
                    busy.remove(&key);
                    let delay = delays.remove(&key).unwrap_or(FIRST_RETRY);
                    if !succeeded {
                        delays.insert(key.clone(), SLOWEST_RETRY.min(delay * 2));
                        queue.add_after(key, delay);
                    }
                }
                else => return,
            }
        }
    }
}
