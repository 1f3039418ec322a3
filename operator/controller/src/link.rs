//! The connection to each running pod: what is declared goes down it, and reports come back.
//!
//! Slow exchanges run in a link's own tasks and leave their outcome in its [`LinkState`], so a reconcile waits for a
//! pod only to transfer a cursor. Nothing here outlives the controller, or needs to: every exchange may be repeated.

use std::{
    collections::{BTreeSet, HashMap},
    convert::Infallible,
    net::SocketAddr,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use agora_api::{
    Code, Error, Result, WorkspaceId,
    link::{Declared, Drain, PodClient, Reply, Report, TLS_PORT},
    token::WorkspaceKey,
    trace,
};
use agora_crds::Cursor;
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};

use crate::{
    objects,
    plan::observed::{Attempt, CopyState, Endpoint, Exchange, LinkState, Snapshot},
    queue::{Key, Queue},
};

/// A pod sends a heartbeat every 5 s, so one that is silent for this long counts as lost.
const SILENCE: Duration = Duration::from_secs(30);
/// A pod waits 60 s for calls and downloads, and then has to stop its programs.
const DRAIN_TIME: Duration = Duration::from_secs(80);
const COPY_TIME: Duration = Duration::from_secs(3600);
const COPY_POSTPONEMENT: Duration = Duration::from_secs(3);
/// Progress reports within this time become one write.
const COALESCE: Duration = Duration::from_secs(1);
/// The pod is not trusted with the controller's memory, so its reports of any more cursors than this are ignored.
const MOST_CURSORS: usize = 5000;

#[derive(Default)]
pub struct Links(Mutex<HashMap<Key, Arc<Link>>>);

pub struct Link {
    pod: Endpoint,
    shared: Arc<Shared>,
    declared: watch::Sender<Declared>,
    /// Held while cursors are handed to this pod or dismissed from it, so that neither undoes the other.
    pub arrivals: tokio::sync::Mutex<()>,
    /// Dropping the link ends these tasks.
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

    /// The names of the workspaces in `namespace` that have a link.
    pub fn names_in(&self, namespace: &str) -> BTreeSet<String> {
        let links = self.0.lock();
        links
            .keys()
            .filter(|key| key.namespace == namespace)
            .map(|key| key.name.clone())
            .collect()
    }

    pub fn close(&self, workspace: &Key) {
        self.0.lock().remove(workspace);
    }

    /// Sends `declared` if it is news. If the workspace has no link to `pod`, a new one replaces any that it has.
    pub fn declare(
        &self,
        workspace: &Key,
        pod: Endpoint,
        key: &WorkspaceKey,
        declared: Declared,
        queue: &Queue,
    ) {
        if let Some(link) = self.get(workspace)
            && link.leads_to(&pod)
        {
            let is_news = *link.declared.borrow() != declared;
            if is_news {
                link.declared.send_replace(declared);
            }
            return;
        }
        let client = PodClient::new(SocketAddr::new(pod.address, TLS_PORT), key.clone());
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
    pub fn leads_to(&self, pod: &Endpoint) -> bool {
        self.pod == *pod
    }

    pub fn state(&self) -> LinkState {
        self.shared.state.lock().clone()
    }

    pub fn client(&self) -> &PodClient {
        &self.shared.client
    }

    pub fn reply(&self, request: String, reply: Result<Reply>) {
        self.shared.update(|state| {
            state.replies.insert(request, reply);
        });
    }

    pub fn mirrored(&self, mirror: Cursor) {
        let id = objects::cursor_id(&mirror);
        self.shared.update(|state| {
            state.new_mirrors.insert(id, mirror.into());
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
                // A pod that is in use again withdraws its request. Waiting for that report avoids a second drain.
                sleep(COALESCE).await;
            }
            shared.update(|state| {
                state.drain = Exchange {
                    running: false,
                    done: outcome.is_ok() || !drain.only_if_wanted,
                };
                if let Ok(reports) = outcome {
                    let mut last = Snapshot::default();
                    for report in reports {
                        shared.take(&mut last, report);
                    }
                    state.snapshot = Some(Arc::new(last));
                }
            });
        });
    }

    /// Streams an export of `source` into this pod, holding only what is in flight.
    pub fn copy_from(&self, source: PodClient, attempt: Attempt) {
        let shared = self.shared.clone();
        shared.state.lock().copy = CopyState::Running;
        self.spawn(async move {
            let destination = &shared.client;
            let copied = async {
                let room = destination.room().await?;
                let export = source.export(room).await?;
                destination.import(export).await
            };
            let outcome = match within(COPY_TIME, copied).await {
                Ok(()) => CopyState::Done,
                // A pod cannot be reached, or its desktop container is still starting.
                Err(error) if matches!(error.code, Code::NotExecuted | Code::Suspended) => {
                    shared.update(|state| state.copy = CopyState::Postponed(error.message));
                    sleep(COPY_POSTPONEMENT).await;
                    CopyState::None
                }
                Err(error) => {
                    tracing::warn!(workspace = %shared.workspace, %error, "a copy failed");
                    CopyState::Failed(attempt, error)
                }
            };
            shared.update(|state| state.copy = outcome);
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
            let state = self.state.lock().clone();
            if state.drain.done {
                return;
            }
            if state.snapshot.is_some() {
                tracing::warn!(workspace = %self.workspace, %error, "lost the link to a pod");
                failing_since = Instant::now();
            }
            let error = Some(error.to_string());
            if error != state.error {
                self.update(|state| {
                    state.snapshot = None;
                    state.error = error;
                });
            }
            // The first retries come quickly, since a caller may be waiting for a pod that is about to listen.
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
        let mut debounce = Debounce::new();
        loop {
            tokio::select! {
                biased;
                () = debounce.wait() => self.publish(&snapshot),
                report = within(SILENCE, async { reports.next().await.unwrap_or_else(ended) }) => match report? {
                    Report::Synced => debounce.end_batch(Instant::now()),
                    report => if let Some(urgency) = self.take(&mut snapshot, report) {
                        debounce.note(urgency);
                    },
                },
            }
        }
    }

    /// A span goes to the collector, and changes nothing that a reconcile would have to see.
    fn take(&self, snapshot: &mut Snapshot, report: Report) -> Option<Urgency> {
        let Report::Span(span) = report else {
            return Some(take_report(snapshot, report));
        };
        let id = WorkspaceId::new(&self.workspace.namespace, &self.workspace.name);
        trace::queue::add_of_pod(&id, *span);
        None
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
            state.snapshot = Some(Arc::new(snapshot.clone()));
            state.error = None;
            self.queue.add(self.workspace.clone());
        }
    }
}

/// How soon a reconcile must see a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    /// It may wait for [`COALESCE`], so that others join it.
    Routine,
    Urgent,
}

/// Decides when to publish a pod's changes. They come in batches, and the clock starts when a batch is complete.
struct Debounce {
    /// The most urgent change in the batch that is being read, if it has any.
    batch: Option<Urgency>,
    /// When the changes of the complete batches are to be published.
    due: Option<Instant>,
}

impl Debounce {
    /// The first batch is urgent whatever it holds, because it says that the pod is there.
    fn new() -> Self {
        Self {
            batch: Some(Urgency::Urgent),
            due: None,
        }
    }

    fn note(&mut self, change: Urgency) {
        self.batch = self.batch.max(Some(change));
    }

    /// A later batch can bring the time forward, but never puts it off.
    fn end_batch(&mut self, now: Instant) {
        let due = match self.batch.take() {
            Some(Urgency::Urgent) => now,
            Some(Urgency::Routine) => now + COALESCE,
            None => return,
        };
        if self.due.is_none_or(|earlier| due < earlier) {
            self.due = Some(due);
        }
    }

    /// Returns when it is time to publish. Dropping the future before then changes nothing.
    async fn wait(&mut self) {
        match self.due {
            Some(due) => sleep_until(due).await,
            None => std::future::pending().await,
        }
        self.due = None;
    }
}

fn take_report(snapshot: &mut Snapshot, report: Report) -> Urgency {
    match report {
        Report::Workspace(status) => {
            if snapshot.status == *status {
                return Urgency::Routine;
            }
            snapshot.status = *status;
            Urgency::Urgent
        }
        Report::Cursor(report) => {
            let id = report.cursor.id.clone();
            let old = snapshot.cursors.get(&id);
            if old.is_none() && snapshot.cursors.len() >= MOST_CURSORS {
                return Urgency::Routine;
            }
            // The deletion of a mirror takes effect only once its UID is known here.
            let has_new_uid = old.is_none_or(|old| old.uid != report.uid);
            let has_ended = report.cursor.status.has_ended();
            snapshot.gone.remove(&id);
            snapshot.cursors.insert(id, report.into());
            if has_new_uid || has_ended {
                Urgency::Urgent
            } else {
                Urgency::Routine
            }
        }
        Report::CursorGone { id } => {
            if snapshot.gone.len() == MOST_CURSORS {
                snapshot.gone.pop_first();
            }
            snapshot.cursors.remove(&id);
            snapshot.gone.insert(id);
            Urgency::Routine
        }
        Report::Span(_) | Report::Synced | Report::Unknown => Urgency::Routine,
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn routine_changes_wait_for_each_other_and_an_urgent_one_waits_for_nothing() {
        let start = Instant::now();
        let later = start + COALESCE / 2;
        let mut debounce = Debounce {
            batch: None,
            due: None,
        };
        debounce.end_batch(start);
        assert_eq!(debounce.due, None, "a heartbeat is no change");

        for now in [start, later] {
            debounce.note(Urgency::Routine);
            debounce.end_batch(now);
            assert_eq!(debounce.due, Some(start + COALESCE));
        }

        debounce.note(Urgency::Urgent);
        debounce.note(Urgency::Routine);
        debounce.end_batch(later);
        assert_eq!(debounce.due, Some(later));
    }
}
