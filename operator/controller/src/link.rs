//! The connection to each running pod: what is declared goes down it, and reports come back.
//!
//! Slow exchanges run in a link's own tasks and leave their outcome in its [`LinkState`], so a reconcile waits for a
//! pod only to transfer a cursor. Nothing here outlives the controller, or needs to: every exchange may be repeated.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    convert::Infallible,
    net::{IpAddr, SocketAddr},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use agora_api::{
    Code, CursorId, Error, Result,
    link::{
        Contents, CursorReport, Declared, Drain, PodClient, PodStatus, Reply, Report, TLS_PORT,
    },
    token::WorkspaceKey,
};
use agora_crds::Cursor;
use futures::{StreamExt, future::OptionFuture};
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};

use crate::{
    objects,
    queue::{Key, Queue},
};

/// A pod sends a heartbeat every 5 s.
const SILENCE: Duration = Duration::from_secs(30);
const DRAIN_TIME: Duration = Duration::from_secs(70);
const COPY_TIME: Duration = Duration::from_secs(3600);
const COPY_RETRY: Duration = Duration::from_secs(3);
/// Progress reports within this time become one write.
const COALESCE: Duration = Duration::from_secs(1);
/// Of one pod. Reports of any more are ignored.
const MOST_CURSORS: usize = 5000;

/// What a pod last said.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub status: PodStatus,
    pub cursors: BTreeMap<CursorId, Arc<CursorReport>>,
    /// Cursors that it reported and has forgotten since.
    pub gone: BTreeSet<CursorId>,
}

#[derive(Clone, Debug, Default)]
pub struct LinkState {
    /// Absent until the first report, and while the pod cannot be reached.
    pub snapshot: Option<Arc<Snapshot>>,
    pub error: Option<String>,
    pub drain: Exchange,
    pub copy: Exchange,
    pub replies: BTreeMap<String, Result<Reply>>,
    /// Mirrors that were made and that the pod has yet to acknowledge. Without this, one that is deleted in that time
    /// would look like one that is still to be made.
    pub new_mirrors: BTreeMap<CursorId, Arc<Cursor>>,
}

#[derive(Clone, Debug, Default)]
pub struct Exchange {
    pub running: bool,
    pub done: bool,
    /// Why the last attempt failed.
    pub error: Option<String>,
}

#[derive(Default)]
pub struct Links(Mutex<HashMap<Key, Arc<Link>>>);

pub struct Link {
    pod: (String, IpAddr),
    shared: Arc<Shared>,
    declared: watch::Sender<Declared>,
    /// Held while cursors are handed to this pod or dismissed from it, so that neither undoes the other.
    pub arrivals: tokio::sync::Mutex<()>,
    /// Dropping the link ends them.
    tasks: Mutex<JoinSet<()>>,
}

struct Shared {
    workspace: Key,
    client: PodClient,
    state: Mutex<LinkState>,
    queue: Queue,
}

impl Links {
    pub fn get(&self, workspace: &Key) -> Option<Arc<Link>> {
        self.0.lock().get(workspace).cloned()
    }

    /// Closes the workspace's link unless it leads to `pod`: a UID and an address.
    pub fn keep_only(&self, workspace: &Key, pod: Option<&(String, IpAddr)>) {
        let mut links = self.0.lock();
        if links
            .get(workspace)
            .is_some_and(|link| Some(&link.pod) != pod)
        {
            links.remove(workspace);
        }
    }

    /// Sends `declared` if it is news, connecting first if need be.
    pub fn declare(
        &self,
        workspace: &Key,
        pod: (String, IpAddr),
        key: &WorkspaceKey,
        declared: Declared,
        queue: &Queue,
    ) {
        if let Some(link) = self.get(workspace) {
            link.declared
                .send_if_modified(|sent| std::mem::replace(sent, declared) != *sent);
            return;
        }
        let client = PodClient::new(SocketAddr::new(pod.1, TLS_PORT), key.clone());
        let shared = Arc::new(Shared {
            workspace: workspace.clone(),
            client,
            state: Mutex::default(),
            queue: queue.clone(),
        });
        let (declared, to_send) = watch::channel(declared);
        let link = Link {
            pod,
            shared: shared.clone(),
            declared,
            arrivals: Default::default(),
            tasks: Mutex::default(),
        };
        link.spawn(shared.stay_connected(to_send));
        self.0.lock().insert(workspace.clone(), Arc::new(link));
    }
}

impl Link {
    pub fn state(&self) -> LinkState {
        self.shared.state.lock().clone()
    }

    pub fn client(&self) -> &PodClient {
        &self.shared.client
    }

    pub fn reply(&self, request: String, reply: Result<Reply>) {
        self.shared
            .update(|state| drop(state.replies.insert(request, reply)));
    }

    pub fn mirrored(&self, mirror: Cursor) {
        self.shared.update(|state| {
            drop(
                state
                    .new_mirrors
                    .insert(objects::cursor_id(&mirror), mirror.into()),
            )
        });
    }

    /// A drain that the pod did not ask for counts as done even if it fails: deleting the pod also makes it save.
    pub fn drain(&self, drain: Drain) {
        let shared = self.shared.clone();
        shared.state.lock().drain.running = true;
        self.spawn(async move {
            let outcome = within(DRAIN_TIME, shared.client.drain(drain)).await;
            if let Err(error) = &outcome {
                tracing::info!(workspace = %shared.workspace, %error, "the pod did not drain");
                // Leaves time for the report that withdraws its request.
                sleep(COALESCE).await;
            }
            shared.update(|state| {
                state.drain = Exchange {
                    done: outcome.is_ok() || !drain.only_if_wanted,
                    ..Exchange::default()
                };
                if let Ok(reports) = outcome {
                    let mut last = Snapshot::default();
                    reports.into_iter().for_each(|report| _ = last.take(report));
                    state.snapshot = Some(Arc::new(last));
                }
            });
        });
    }

    /// Streams an export of `source` into this pod, holding only what is in flight.
    pub fn copy_from(&self, source: PodClient, contents: Contents) {
        let shared = self.shared.clone();
        shared.state.lock().copy.running = true;
        self.spawn(async move {
            let outcome = within(COPY_TIME, async { shared.client.import(source.export(contents, shared.client.room(contents).await?).await?).await }).await;
            if let Err(error) = &outcome {
                tracing::warn!(workspace = %shared.workspace, %error, "a copy failed and will be retried");
                shared.update(|state| state.copy.error = Some(error.to_string()));
                sleep(COPY_RETRY).await;
            }
            shared.update(|state| (state.copy.running, state.copy.done) = (false, outcome.is_ok()));
        });
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = self.tasks.lock();
        while tasks.try_join_next().is_some() {}
        tasks.spawn(task);
    }
}

impl Shared {
    fn update(&self, change: impl FnOnce(&mut LinkState)) {
        change(&mut self.state.lock());
        self.queue.add(self.workspace.clone());
    }

    async fn stay_connected(self: Arc<Self>, mut declared: watch::Receiver<Declared>) {
        let mut failing_since = Instant::now();
        loop {
            let Err(error) = tokio::try_join!(self.push(&mut declared), self.follow());
            let mut state = self.state.lock().clone();
            if state.drain.done {
                return;
            }
            if state.snapshot.is_some() {
                tracing::warn!(workspace = %self.workspace, %error, "lost the link to a pod");
                failing_since = Instant::now();
            }
            if state.error.replace(error.to_string()) != state.error {
                self.update(|current| (current.snapshot, current.error) = (None, state.error));
            }
            // Quick at first, since a caller is waiting for a pod that is about to listen.
            sleep(
                (failing_since.elapsed() / 20)
                    .clamp(Duration::from_millis(20), Duration::from_secs(2)),
            )
            .await;
        }
    }

    async fn push(&self, declared: &mut watch::Receiver<Declared>) -> Result<Infallible> {
        loop {
            let latest = declared.borrow_and_update().clone();
            within(SILENCE, self.client.declare(&latest)).await?;
            declared
                .changed()
                .await
                .map_err(|_| Error::new(Code::Unavailable, "the link was closed"))?;
        }
    }

    async fn follow(&self) -> Result<Infallible> {
        let ended = || {
            Err(Error::new(
                Code::Unavailable,
                "the pod ended its status stream",
            ))
        };
        let mut reports = pin!(within(SILENCE, self.client.follow()).await?);
        let mut snapshot = Snapshot::default();
        // How long the present batch's changes may wait, and when those of whole batches are due.
        let (mut delay, mut due) = (Some(Duration::ZERO), None);
        loop {
            tokio::select! {
                biased;
                Some(()) = OptionFuture::from(due.map(sleep_until)) => {
                    self.publish(&snapshot);
                    due = None;
                }
                report = within(SILENCE, async { reports.next().await.unwrap_or_else(ended) }) => match report? {
                    Report::Synced => due = due.into_iter().chain(delay.take().map(|delay| Instant::now() + delay)).min(),
                    report => delay = delay.into_iter().chain([snapshot.take(report)]).min(),
                },
            }
        }
    }

    fn publish(&self, snapshot: &Snapshot) {
        let mut state = self.state.lock();
        // The stream may still hold reports older than the drain's answer.
        if !state.drain.done {
            state
                .replies
                .retain(|request, _| snapshot.status.requests.contains_key(request));
            state.new_mirrors.retain(|id, _| {
                snapshot
                    .cursors
                    .get(id)
                    .is_some_and(|report| report.uid.is_none())
            });
            (state.snapshot, state.error) = (Some(Arc::new(snapshot.clone())), None);
            self.queue.add(self.workspace.clone());
        }
    }
}

impl Snapshot {
    /// Returns how long the change may wait for others to join it.
    fn take(&mut self, report: Report) -> Duration {
        let is_urgent = match report {
            Report::Workspace(status) => {
                std::mem::replace(&mut self.status, *status) != self.status
            }
            Report::Cursor(report)
                if self.cursors.len() < MOST_CURSORS
                    || self.cursors.contains_key(&report.cursor.id) =>
            {
                let (has_ended, uid) = (report.cursor.status.has_ended(), report.uid.clone());
                self.gone.remove(&report.cursor.id);
                // The deletion of a mirror takes effect only once its UID is known here.
                self.cursors
                    .insert(report.cursor.id.clone(), report.into())
                    .is_none_or(|old| old.uid != uid)
                    || has_ended
            }
            Report::CursorGone { id } => {
                if self.gone.len() == MOST_CURSORS {
                    self.gone.pop_first();
                }
                self.cursors.remove(&id);
                self.gone.insert(id);
                false
            }
            Report::Cursor(_) | Report::Synced | Report::Unknown => false,
        };
        if is_urgent { Duration::ZERO } else { COALESCE }
    }
}

pub async fn within<T>(limit: Duration, exchange: impl Future<Output = Result<T>>) -> Result<T> {
    let silent = |_| {
        Err(Error::new(
            Code::Timeout,
            format!("the pod did not answer within {} s", limit.as_secs()),
        ))
    };
    timeout(limit, exchange).await.unwrap_or_else(silent)
}
