//! One term of leadership: reconciles whatever the caches and links queue.

use std::{collections::HashMap, sync::Arc, time::Duration};

use agora_api::trace::{Span, SpanRecord};
use agora_common::Keys;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    runtime::events::{Recorder, Reporter},
};
use tokio::sync::{Mutex, broadcast::error::RecvError};
use tracing::Instrument;

use crate::{
    cluster::{Cluster, Error, Inquiries},
    keepers::Keepers,
    link::Links,
    metrics,
    queue::{Key, Queue},
    settings::Settings,
    webhook::Webhook,
};

/// Frees a worker whose request the API server never answers.
const RECONCILE_TIME: Duration = Duration::from_secs(90);

pub struct Controller {
    pub settings: Arc<Settings>,
    pub cluster: Arc<Cluster>,
    pub keys: Keys,
    pub queue: Queue,
    pub links: Links,
    pub inquiries: Inquiries,
    pub keepers: Keepers,
    /// The last pod of each workspace that was evicted, from its deletion until a reconcile has told of it.
    pub evicted_pods: parking_lot::Mutex<HashMap<Key, Arc<Pod>>>,
    pub webhook: Webhook,
    pub recorder: Recorder,
    /// Lets one request at a time count and use the quota of workspaces.
    pub quota_turn: Mutex<()>,
}

impl Controller {
    pub fn new(
        settings: Arc<Settings>,
        cluster: Arc<Cluster>,
        keys: Keys,
        queue: Queue,
    ) -> anyhow::Result<Self> {
        let reporter = Reporter {
            controller: "agora-operator".into(),
            instance: Some(settings.pod_name.clone()),
        };
        Ok(Self {
            recorder: Recorder::new(cluster.client.clone(), reporter),
            webhook: Webhook::new(&settings, queue.clone())?,
            links: Links::default(),
            inquiries: Inquiries::new(cluster.client.clone(), queue.clone()),
            keepers: Keepers::new(&cluster),
            evicted_pods: Default::default(),
            quota_turn: Mutex::new(()),
            settings,
            cluster,
            keys,
            queue,
        })
    }

    /// Dropping the future ends every reconcile and link.
    pub async fn run(self) {
        let backlog = self.queue.open();
        // Running workspaces go first, so that their links do not wait behind thousands that rest.
        for key in self.running() {
            self.queue.add(key);
        }
        for workspace in self.cluster.workspaces.all() {
            self.queue.add(Key::of(&*workspace));
        }
        for cursor in self.cluster.cursors.all() {
            if cursor.first_workspace().is_some() {
                self.queue
                    .add(Key::of(&*cursor).sibling(cursor.workspace()));
            }
        }
        let this = Arc::new(self);
        let reconcile = |key: Key| {
            let this = this.clone();
            let logs = tracing::info_span!("reconcile", workspace = %key);
            let waker = this
                .cluster
                .workspaces
                .get(&key)
                .and_then(|it| crate::spans::waker(&it));
            let span = crate::spans::of_reconcile("Workspace", &key, waker);
            async move { attempt(span, this.reconcile(&key)).await }.instrument(logs)
        };
        tokio::join!(
            this.clone().keep_profiles(),
            this.clone().keep_pools(),
            backlog.work(&this.queue, reconcile),
            this.follow_shared_changes(),
            this.follow_evictions()
        );
    }

    fn running(&self) -> impl Iterator<Item = Key> {
        let pods = self.cluster.pods.all().into_iter();
        pods.filter_map(|pod| workspace_of(&pod))
    }

    async fn follow_evictions(&self) {
        let mut evictions = self.cluster.evictions.subscribe();
        loop {
            match evictions.recv().await {
                Ok(pod) => {
                    if let Some(key) = workspace_of(&pod) {
                        self.evicted_pods.lock().insert(key.clone(), pod);
                        self.queue.add(key);
                    }
                }
                Err(RecvError::Lagged(_)) => {}
                Err(RecvError::Closed) => return,
            }
        }
    }

    async fn follow_shared_changes(&self) {
        loop {
            self.cluster.shared_changed.notified().await;
            self.queue_pools();
            for key in self.running() {
                self.queue.add(key);
            }
            for workspace in self.cluster.workspaces.all() {
                let spec = &workspace.spec;
                let has_loop = workspace
                    .status
                    .as_ref()
                    .is_some_and(|status| status.wake_at.is_some());
                let names_secrets = spec.repository.is_some()
                    || spec.autonomy.is_some()
                    || !spec.credentials.is_empty();
                if has_loop || names_secrets {
                    self.queue.add(Key::of(&*workspace));
                }
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }
}

/// Runs one reconcile, counts it, and says whether it succeeded. `span` ends with it.
pub async fn attempt(mut span: Span, reconcile: impl Future<Output = Result<(), Error>>) -> bool {
    let _timer = metrics::RECONCILE_SECONDS.start_timer();
    let outcome = match tokio::time::timeout(RECONCILE_TIME, reconcile).await {
        Ok(Ok(())) => "ok",
        Ok(Err(error)) if error.is_stale() => "stale",
        Ok(Err(error)) => {
            tracing::warn!("{error}");
            if error.is_refusal() {
                "refused"
            } else {
                "error"
            }
        }
        Err(_) => {
            tracing::warn!("the API server did not answer in time");
            "error"
        }
    };
    metrics::RECONCILES.with_label_values(&[outcome]).inc();
    span.set("agora.reconcile.outcome", outcome);
    if matches!(outcome, "refused" | "error") {
        span.set(SpanRecord::ERROR_TYPE, outcome);
    }
    outcome == "ok"
}

fn workspace_of(pod: &Pod) -> Option<Key> {
    Some(Key::of(pod).sibling(pod.labels().get(agora_crds::label::WORKSPACE)?))
}
