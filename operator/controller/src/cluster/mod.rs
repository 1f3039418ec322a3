//! The controller's view of the cluster, and its writes to it.

mod cache;
mod inquiries;
mod write;

use std::{fmt::Debug, sync::Arc};

use agora_common::watch::{self, Health, Selection};
use agora_crds::{AgentModule, Cursor, Workspace, WorkspacePool, label};
use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::api::{
    core::v1::{ConfigMap, PersistentVolumeClaim, Pod, Secret},
    discovery::v1::EndpointSlice,
    networking::v1::NetworkPolicy,
    storage::v1::StorageClass,
};
use kube::{Api, Client, Resource, ResourceExt, core::DeserializeGuard, runtime::watcher::Event};
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, broadcast};

pub use self::{cache::Cache, inquiries::Inquiries, write::Error};
use crate::{
    objects::MANAGED,
    plan, pools,
    queue::{Key, Queue},
    settings::Settings,
};

/// If more pods than this are evicted at the same moment, the first of them get no Event.
const EVICTIONS: usize = 1024;

/// A change to any object queues the workspace that it concerns.
pub struct Cluster {
    pub client: Client,
    /// Indexed by the workspace that each is still to be copied from.
    pub workspaces: Arc<Cache<Workspace>>,
    pub cursors: Arc<Cache<Cursor>>,
    pub pools: Arc<Cache<WorkspacePool>>,
    pub pods: Arc<Cache<Pod>>,
    pub claims: Arc<Cache<PersistentVolumeClaim>>,
    pub policies: Arc<Cache<NetworkPolicy>>,
    /// The one object that lists the addresses of the API server.
    pub api_server: Arc<Cache<EndpointSlice>>,
    /// The Secrets that the controller made.
    pub secrets: Arc<Cache<Secret>>,
    /// The Secrets that resources may name.
    pub usable_secrets: Arc<Cache<Secret>>,
    pub modules: Arc<Cache<AgentModule>>,
    pub storage_classes: Arc<Cache<StorageClass>>,
    /// Those of the release's namespace.
    pub config_maps: Arc<Cache<ConfigMap>>,
    /// This is notified of each change that may concern many workspaces, such as a module's.
    pub shared_changed: Arc<Notify>,
    /// The last state of each evicted pod, when it is deleted. The kubelet may give its reason only a moment before
    /// that, too late for a reconcile to find it in the cache.
    pub evictions: broadcast::Sender<Arc<Pod>>,
    /// The named profiles to reconcile.
    pub profile_queue: Queue,
    /// The pools to reconcile.
    pub pool_queue: Queue,
}

fn labelled_workspace<K: ResourceExt>(object: &K) -> Option<&str> {
    object.labels().get(label::WORKSPACE).map(String::as_str)
}

impl Cluster {
    pub fn new(client: Client, queue: &Queue) -> Self {
        fn owned<K: ResourceExt>(queue: &Queue, workspace_of: fn(&K) -> Option<&str>) -> Cache<K> {
            let queue = queue.clone();
            Cache::new(workspace_of, move |_, workspace| {
                if let Some(key) = workspace {
                    queue.add(key);
                }
            })
        }
        /// Makes each change in `cache` queue the pool that it concerns, too.
        fn pooled<K: ResourceExt + 'static>(
            cache: Cache<K>,
            pool_queue: &Queue,
            pool_of: fn(&K) -> Option<Key>,
        ) -> Arc<Cache<K>> {
            let pool_queue = pool_queue.clone();
            Arc::new(cache.showing(move |object| {
                if let Some(pool) = pool_of(object) {
                    pool_queue.add(pool);
                }
            }))
        }
        /// For the kinds that are made both for workspaces and for profiles.
        fn made<K: ResourceExt>(queue: &Queue, profile_queue: &Queue) -> Arc<Cache<K>> {
            let queue = queue.clone();
            let cache = Cache::new(labelled_workspace, move |_, workspace| {
                if let Some(key) = workspace {
                    queue.add(key);
                }
            });
            let profile_queue = profile_queue.clone();
            Arc::new(cache.showing(move |object: &K| {
                if let Some(profile) = crate::keepers::labelled_profile(object) {
                    profile_queue.add(Key::of(object).sibling(profile));
                }
            }))
        }
        fn shared<K: ResourceExt>(changed: &Arc<Notify>) -> Arc<Cache<K>> {
            let changed = changed.clone();
            Arc::new(Cache::new(|_| None, move |_, _| changed.notify_one()))
        }
        let shared_changed = Arc::new(Notify::new());
        let profile_queue = Queue::default();
        let both = queue.clone();
        let workspaces = Cache::new(plan::pending_fork_source, move |own, source| {
            if let Some(source) = source {
                both.add(source);
            }
            both.add(own);
        });
        let cursors = owned(queue, |cursor: &Cursor| {
            cursor.first_workspace().map(|_| cursor.workspace())
        });
        let pool_queue = Queue::default();
        Self {
            client,
            workspaces: pooled(workspaces, &pool_queue, pools::of_workspace),
            cursors: pooled(cursors, &pool_queue, pools::of_cursor),
            pools: pooled(Cache::new(|_| None, |_, _| {}), &pool_queue, |pool| {
                Some(Key::of(pool))
            }),
            pods: made(queue, &profile_queue),
            claims: made(queue, &profile_queue),
            policies: made(queue, &profile_queue),
            api_server: shared(&shared_changed),
            secrets: made(queue, &profile_queue),
            usable_secrets: shared(&shared_changed),
            modules: shared(&shared_changed),
            storage_classes: shared(&shared_changed),
            config_maps: shared(&shared_changed),
            shared_changed,
            evictions: broadcast::Sender::new(EVICTIONS),
            profile_queue,
            pool_queue,
        }
    }

    /// The futures that keep the caches current.
    pub fn watches(
        &self,
        settings: &Settings,
        health: &Arc<Health>,
    ) -> Vec<BoxFuture<'static, ()>> {
        use Selection::{All, Labelled, Named};

        let client = &self.client;
        let ours = Labelled(MANAGED);
        let served = settings.watch_namespaces.as_slice();
        let usable = format!("{}=true", label::USABLE);
        let evictions = self.evictions.clone();
        let note_eviction = move |event: &Event<DeserializeGuard<Pod>>| {
            if let Event::Delete(DeserializeGuard(Ok(pod))) = event
                && plan::observed::eviction(pod).is_some()
            {
                evictions.send(Arc::new(pod.clone())).ok();
            }
        };
        let watches = [
            feed(&self.workspaces, watch::apis(client, served), All, health),
            feed(&self.cursors, watch::apis(client, served), All, health),
            feed(&self.pools, watch::apis(client, served), All, health),
            feed_and(
                &self.pods,
                watch::apis(client, served),
                ours,
                health,
                note_eviction,
            ),
            feed(&self.claims, watch::apis(client, served), ours, health),
            feed(&self.policies, watch::apis(client, served), ours, health),
            feed(
                &self.api_server,
                vec![Api::namespaced(client.clone(), "default")],
                Named("kubernetes"),
                health,
            ),
            feed(&self.secrets, watch::apis(client, served), ours, health),
            feed(
                &self.usable_secrets,
                watch::apis(client, served),
                Labelled(&usable),
                health,
            ),
            feed(&self.modules, vec![Api::all(client.clone())], All, health),
            feed(
                &self.storage_classes,
                vec![Api::all(client.clone())],
                All,
                health,
            ),
            feed(
                &self.config_maps,
                vec![Api::namespaced(client.clone(), &settings.namespace)],
                All,
                health,
            ),
        ];
        watches.into_iter().flatten().collect()
    }
}

fn feed<K>(
    cache: &Arc<Cache<K>>,
    apis: Vec<Api<DeserializeGuard<K>>>,
    selection: Selection,
    health: &Arc<Health>,
) -> Vec<BoxFuture<'static, ()>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + Sync + 'static,
{
    feed_and(cache, apis, selection, health, |_| {})
}

/// Like [`feed`], and `inspect` sees each event before the cache does.
fn feed_and<K>(
    cache: &Arc<Cache<K>>,
    apis: Vec<Api<DeserializeGuard<K>>>,
    selection: Selection,
    health: &Arc<Health>,
    inspect: impl Fn(&Event<DeserializeGuard<K>>) + Clone + Send + 'static,
) -> Vec<BoxFuture<'static, ()>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + Debug + Send + Sync + 'static,
{
    let follow = |api: Api<DeserializeGuard<K>>| {
        let cache = cache.clone();
        let inspect = inspect.clone();
        let scope = api.namespace().unwrap_or_default().to_owned();
        watch::follow(api, selection, health.clone(), move |event| {
            inspect(&event);
            cache.apply(&scope, event)
        })
        .boxed()
    };
    apis.into_iter().map(follow).collect()
}
