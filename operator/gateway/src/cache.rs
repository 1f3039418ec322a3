//! Every Workspace, Cursor and WorkspacePool, as the watches last saw them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use agora_api::link::PodClient;
use agora_api::token::WorkspaceKey;
use agora_api::{self as api, CursorId, WorkspaceId};
use agora_common::convert;
use agora_common::watch::{Health, Selection, apis, decoded, follow};
use agora_crds::{Cursor, Workspace, WorkspacePool};
use k8s_openapi::NamespaceResourceScope;
use kube::runtime::watcher::Event;
use kube::{Client, Resource, ResourceExt};
use parking_lot::{Mutex, RwLock};
use serde::de::DeserializeOwned;
use tokio::sync::futures::Notified;
use tokio::sync::{Notify, broadcast, watch};

use crate::stored::LastRead;

/// How far a follower may fall behind before it has to list again.
const BACKLOG: usize = 4096;

pub struct Cache {
    workspaces: RwLock<BTreeMap<WorkspaceId, Arc<KnownWorkspace>>>,
    cursors: RwLock<BTreeMap<CursorId, Arc<KnownCursor>>>,
    pools: RwLock<BTreeMap<WorkspaceId, Arc<WorkspacePool>>>,
    changed_workspaces: broadcast::Sender<WorkspaceId>,
    changed: Notify,
}

/// What this replica knows of one Workspace object, for that object's whole life. A Workspace that
/// is made again under the same name gets a new entry, so a waiting call never reaches it.
pub struct KnownWorkspace {
    pub id: WorkspaceId,
    pub uid: String,
    /// `None` once it is gone.
    object: watch::Sender<Option<Arc<Workspace>>>,
    pod: Mutex<Option<(WorkspaceKey, PodClient)>>,
    /// The version of the object that this replica last asked to wake. The lock makes many callers write once.
    pub woken_at: tokio::sync::Mutex<Option<String>>,
    /// Held while a share link is stored, so that this replica's writes do not conflict with each other.
    pub link_writes: tokio::sync::Mutex<()>,
    /// The version of a pool's member that this replica last tried to claim. The lock sends rivals to other members.
    pub claim_tried_at: tokio::sync::Mutex<Option<String>>,
    pub last_read: LastRead,
}

pub struct KnownCursor {
    pub view: api::Cursor,
    /// The workspace that signed its token, and that object's UID if the controller has noted it.
    pub issuer: (WorkspaceId, Option<String>),
    /// The nonce that its token must hold. It is `None` for a cursor that a pod made, since only
    /// that pod knows the nonce.
    pub nonce: Option<String>,
}

impl KnownWorkspace {
    pub fn object(&self) -> Option<Arc<Workspace>> {
        self.object.borrow().clone()
    }

    pub fn follow(&self) -> watch::Receiver<Option<Arc<Workspace>>> {
        self.object.subscribe()
    }

    pub fn view(&self) -> api::Result<api::Workspace> {
        self.object()
            .map(|object| convert::workspace(&object))
            .ok_or_else(|| no_workspace(&self.id))
    }

    /// Keeps the connections to one pod. TLS is pinned to `key`, so a stranger at `address` learns nothing.
    pub fn pod(&self, address: SocketAddr, key: WorkspaceKey) -> PodClient {
        let mut pod = self.pod.lock();
        pod.take_if(|(known, pod)| *known != key || pod.address() != address);
        pod.get_or_insert_with(|| (key.clone(), PodClient::new(address, key)))
            .1
            .clone()
    }
}

pub fn no_workspace(id: &WorkspaceId) -> api::Error {
    api::Error::new(api::Code::NotFound, format!("there is no workspace {id}"))
}

pub fn no_cursor(id: &CursorId) -> api::Error {
    api::Error::new(api::Code::NotFound, format!("there is no cursor {id}"))
}

impl Cache {
    pub fn follow(client: &Client, namespaces: &[String], health: &Arc<Health>) -> Arc<Self> {
        let cache = Arc::new(Self {
            workspaces: RwLock::default(),
            cursors: RwLock::default(),
            pools: RwLock::default(),
            changed_workspaces: broadcast::Sender::new(BACKLOG),
            changed: Notify::new(),
        });
        cache.mirror::<Workspace>(client, namespaces, health);
        cache.mirror::<Cursor>(client, namespaces, health);
        cache.mirror::<WorkspacePool>(client, namespaces, health);
        cache
    }

    pub fn workspace(&self, id: &WorkspaceId) -> Option<Arc<KnownWorkspace>> {
        self.workspaces.read().get(id).cloned()
    }

    /// Lists the workspaces in order of id.
    pub fn workspaces(&self) -> Vec<Arc<KnownWorkspace>> {
        self.workspaces.read().values().cloned().collect()
    }

    pub fn cursor(&self, id: &CursorId) -> Option<Arc<KnownCursor>> {
        self.cursors.read().get(id).cloned()
    }

    pub fn cursors(&self) -> Vec<Arc<KnownCursor>> {
        self.cursors.read().values().cloned().collect()
    }

    pub fn pool(&self, id: &WorkspaceId) -> Option<Arc<WorkspacePool>> {
        self.pools.read().get(id).cloned()
    }

    /// Lists the pools in order of id.
    pub fn pools(&self) -> Vec<Arc<WorkspacePool>> {
        self.pools.read().values().cloned().collect()
    }

    /// Lists the workspaces whose ids begin as those of the pool's members do.
    pub fn workspaces_named_after(&self, pool: &WorkspaceId) -> Vec<Arc<KnownWorkspace>> {
        let prefix = format!("{pool}-");
        let workspaces = self.workspaces.read();
        workspaces
            .range(WorkspaceId::from(prefix.as_str())..)
            .take_while(|(id, _)| id.as_str().starts_with(&prefix))
            .map(|(_, workspace)| workspace.clone())
            .collect()
    }

    /// Resolves at the first change to any object after this call.
    pub fn changed(&self) -> Notified<'_> {
        self.changed.notified()
    }

    /// The id of each workspace that comes, goes or looks different from now on.
    pub fn changes(&self) -> broadcast::Receiver<WorkspaceId> {
        self.changed_workspaces.subscribe()
    }

    /// Waits up to `patience` for the watches to deliver what `find` looks for.
    pub async fn expect<T>(
        &self,
        patience: Duration,
        find: impl Fn(&Self) -> Option<T>,
    ) -> Option<T> {
        let found = async {
            loop {
                let changed = self.changed.notified();
                match find(self) {
                    Some(found) => break found,
                    None => changed.await,
                }
            }
        };
        tokio::time::timeout(patience, found).await.ok()
    }

    /// An object that cannot be decoded keeps its last good version.
    fn mirror<K: Mirrored>(
        self: &Arc<Self>,
        client: &Client,
        namespaces: &[String],
        health: &Arc<Health>,
    ) {
        for api in apis(client, namespaces) {
            let cache = self.clone();
            let mut known = BTreeSet::new();
            // During a listing, these are the known objects that it has not named yet.
            let mut unlisted = BTreeSet::new();
            tokio::spawn(follow::<K, _>(
                api,
                Selection::All,
                health.clone(),
                move |event| {
                    match event {
                        Event::Init => unlisted = known.clone(),
                        Event::InitApply(object) | Event::Apply(object) => {
                            let id = id_of(&object);
                            unlisted.remove(&id);
                            if let Some(object) = decoded(object) {
                                object.store(&id, &cache);
                            }
                            known.insert(id);
                        }
                        Event::Delete(object) => {
                            let id = id_of(&object);
                            if known.remove(&id) {
                                K::forget(&id, &cache);
                            }
                        }
                        Event::InitDone => {
                            for id in std::mem::take(&mut unlisted) {
                                known.remove(&id);
                                K::forget(&id, &cache);
                            }
                        }
                    }
                    cache.changed.notify_waiters();
                },
            ));
        }
    }
}

fn id_of(object: &impl ResourceExt) -> String {
    format!(
        "{}.{}",
        object.namespace().unwrap_or_default(),
        object.name_any()
    )
}

trait Mirrored:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + DeserializeOwned
    + Debug
    + Send
    + Sync
    + 'static
{
    fn store(self, id: &str, cache: &Cache);
    fn forget(id: &str, cache: &Cache);
}

impl Mirrored for Workspace {
    fn store(mut self, id: &str, cache: &Cache) {
        agora_common::watch::slim(&mut self);
        let id = WorkspaceId::from(id);
        let uid = self.uid().unwrap_or_default();
        let object = Arc::new(self);
        let before = match cache
            .workspace(&id)
            .filter(|workspace| workspace.uid == uid)
        {
            Some(workspace) => workspace.object.send_replace(Some(object.clone())),
            None => {
                let object = watch::Sender::new(Some(object.clone()));
                let workspace = KnownWorkspace {
                    id: id.clone(),
                    uid,
                    object,
                    pod: Mutex::default(),
                    woken_at: Default::default(),
                    link_writes: Default::default(),
                    claim_tried_at: Default::default(),
                    last_read: LastRead::default(),
                };
                let predecessor = cache
                    .workspaces
                    .write()
                    .insert(id.clone(), Arc::new(workspace));
                predecessor.and_then(|workspace| workspace.object.send_replace(None))
            }
        };
        if before.is_none_or(|before| convert::workspace(&before) != convert::workspace(&object)) {
            cache.changed_workspaces.send(id).ok();
        }
    }

    fn forget(id: &str, cache: &Cache) {
        if let Some(workspace) = cache.workspaces.write().remove(&id.into()) {
            workspace.object.send_replace(None);
            cache.changed_workspaces.send(id.into()).ok();
        }
    }
}

impl Mirrored for WorkspacePool {
    fn store(mut self, id: &str, cache: &Cache) {
        agora_common::watch::slim(&mut self);
        cache.pools.write().insert(id.into(), Arc::new(self));
    }

    fn forget(id: &str, cache: &Cache) {
        cache.pools.write().remove(&id.into());
    }
}

impl Mirrored for Cursor {
    fn store(self, id: &str, cache: &Cache) {
        // One that waits for a pool's member is in no workspace, and has no token.
        let Some(first) = self.first_workspace() else {
            return Self::forget(id, cache);
        };
        let issuer = WorkspaceId::new(&self.namespace().unwrap_or_default(), first);
        let issuer_uid = self
            .status
            .as_ref()
            .and_then(|status| status.issuer_uid.clone());
        let nonce = if self.is_mirror() { None } else { self.uid() };
        let known = KnownCursor {
            view: convert::cursor(&self),
            issuer: (issuer, issuer_uid),
            nonce,
        };
        cache.cursors.write().insert(id.into(), Arc::new(known));
    }

    fn forget(id: &str, cache: &Cache) {
        cache.cursors.write().remove(&id.into());
    }
}
