//! Writes to the API server. Each reply goes into the cache, and each change names the version that it is based on.

use std::fmt::Debug;

use agora_crds::{Cursor, Workspace, WorkspacePool, label};
use k8s_openapi::{
    NamespaceResourceScope,
    api::{
        core::v1::{PersistentVolumeClaim, Pod, Secret, ServiceAccount},
        networking::v1::NetworkPolicy,
    },
};
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions},
    core::Status,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Cache, Cluster};
use crate::{metrics, objects, plan::observed::Refusal, queue::Key};

const MANAGER: &str = "agora-operator";

/// A namespaced kind that the controller writes.
pub trait Kind:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + Serialize
    + DeserializeOwned
    + Send
    + Sync
    + 'static
{
    fn cache(cluster: &Cluster) -> &Cache<Self>;
}

macro_rules! cached {
    ($($kind:ty => $field:ident),*) => {$(
        impl Kind for $kind {
            fn cache(cluster: &Cluster) -> &Cache<Self> {
                &cluster.$field
            }
        }
    )*};
}

cached!(Workspace => workspaces, Cursor => cursors, WorkspacePool => pools, Pod => pods, PersistentVolumeClaim => claims, Secret => secrets, NetworkPolicy => policies);

#[derive(Debug, thiserror::Error)]
#[error("could not {verb} {kind} {name}: {}", self.cause())]
pub struct Error {
    verb: &'static str,
    kind: String,
    name: String,
    error: Box<kube::Error>,
}

impl Error {
    /// The API server's answer, if it gave one.
    pub fn status(&self) -> Option<&Status> {
        match &*self.error {
            kube::Error::Api(status) => Some(status),
            _ => None,
        }
    }

    /// Whether the object changed or went after we looked. The watch is about to say so.
    pub fn is_stale(&self) -> bool {
        self.status()
            .is_some_and(|status| status.is_conflict() || status.is_not_found())
    }

    pub fn is_already_exists(&self) -> bool {
        self.status().is_some_and(Status::is_already_exists)
    }

    /// Whether the API server understood the request and said no, so that repeating it at once is pointless.
    pub fn is_refusal(&self) -> bool {
        self.status().is_some_and(|status| {
            status.is_forbidden() || status.is_invalid() || status.is_already_exists()
        })
    }

    /// Describes an error for which [`Self::is_refusal`] holds to the planner.
    pub fn to_refusal(&self) -> Refusal {
        if self.is_already_exists() {
            Refusal::NameTaken(self.to_string())
        } else {
            Refusal::Denied(self.to_string())
        }
    }

    fn cause(&self) -> String {
        self.status()
            .map_or_else(|| self.error.to_string(), |status| status.message.clone())
    }
}

impl Cluster {
    pub async fn create<K: Kind>(&self, object: &K) -> Result<K, Error> {
        let reply = self
            .api(object)
            .create(&PostParams::default(), object)
            .await;
        self.finish("create", object, reply)
    }

    /// Creates `object`, or returns the one that the controller made before. A stranger's is an error.
    pub async fn ensure<K: Kind>(&self, object: &K) -> Result<K, Error> {
        if let Some(known) = K::cache(self).get(&Key::of(object)) {
            return Ok(K::clone(&known));
        }
        match self.create(object).await {
            Err(taken) if taken.is_already_exists() => {
                match self.api(object).get(&object.name_any()).await {
                    Ok(existing) if !objects::is_managed(&existing) => Err(taken),
                    reply => self.finish("read", object, reply),
                }
            }
            created => created,
        }
    }

    /// Creates a service account unless there is one of its name, which an admin may have made to give it pull secrets.
    pub async fn ensure_account(&self, account: &ServiceAccount) -> Result<(), Error> {
        let api = Api::namespaced(self.client.clone(), &Key::of(account).namespace);
        match api.create(&PostParams::default(), account).await {
            Ok(_) => Ok(()),
            Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
            Err(error) => Err(Error {
                verb: "create",
                kind: ServiceAccount::kind(&()).into(),
                name: account.name_any(),
                error: error.into(),
            }),
        }
    }

    /// Server-side apply, for an object that is all ours.
    pub async fn apply<K: Kind>(&self, object: &K) -> Result<K, Error> {
        let params = PatchParams::apply(MANAGER).force();
        let reply = self
            .api(object)
            .patch(&object.name_any(), &params, &Patch::Apply(object))
            .await;
        self.finish("apply", object, reply)
    }

    /// Merges `patch` into `object`, unless that has changed.
    pub async fn patch<K: Kind>(&self, object: &K, mut patch: Value) -> Result<K, Error> {
        patch["metadata"]["resourceVersion"] = json!(object.resource_version());
        let reply = self
            .api(object)
            .patch(
                &object.name_any(),
                &PatchParams::default(),
                &Patch::Merge(patch),
            )
            .await;
        self.finish("change", object, reply)
    }

    /// Stores `object`'s status, unless the stored object has changed.
    pub async fn write_status<K: Kind>(&self, object: &K) -> Result<K, Error> {
        let reply = self
            .api(object)
            .replace_status(&object.name_any(), &PostParams::default(), object)
            .await;
        self.finish("write the status of", object, reply)
    }

    /// Deletes this very object, never a successor under its name.
    pub async fn delete<K: Kind>(&self, object: &K) -> Result<(), Error> {
        let params = DeleteParams::background().preconditions(Preconditions {
            uid: object.uid(),
            resource_version: None,
        });
        let reply = self.api(object).delete(&object.name_any(), &params).await;
        let Some(reply) = reply.map(|reply| reply.left()).transpose() else {
            return Ok(());
        };
        match self.finish("delete", object, reply) {
            Err(error) if !error.is_stale() => Err(error),
            _ => Ok(()),
        }
    }

    /// Deletes `object`, unless that has changed.
    pub async fn delete_unchanged<K: Kind>(&self, object: &K) -> Result<(), Error> {
        let params = DeleteParams::background().preconditions(Preconditions {
            uid: object.uid(),
            resource_version: object.resource_version(),
        });
        let reply = self.api(object).delete(&object.name_any(), &params).await;
        match reply.map(|reply| reply.left()).transpose() {
            Some(reply) => self.finish("delete", object, reply).map(drop),
            None => Ok(()),
        }
    }

    /// Reads `pool` from the API server, and then brings the cache up to date with its members. In that order, every
    /// member that its status has counted is either in the cache or has been deleted.
    pub async fn read_pool(&self, pool: &WorkspacePool) -> Result<WorkspacePool, Error> {
        let Key { namespace, name } = Key::of(pool);
        let failed = |error: kube::Error| Error {
            verb: "read",
            kind: WorkspacePool::kind(&()).into(),
            name: name.clone(),
            error: error.into(),
        };
        let pool = self.api(pool).get(&name).await.map_err(failed)?;
        let params = ListParams::default().labels(&format!("{}={name}", label::POOL));
        let workspaces = Api::<Workspace>::namespaced(self.client.clone(), &namespace);
        for member in workspaces.list(&params).await.map_err(failed)? {
            self.workspaces.learn(member);
        }
        Ok(pool)
    }

    fn api<K: Kind>(&self, object: &K) -> Api<K> {
        Api::namespaced(self.client.clone(), &Key::of(object).namespace)
    }

    fn finish<K: Kind>(
        &self,
        verb: &'static str,
        sent: &K,
        reply: kube::Result<K>,
    ) -> Result<K, Error> {
        let kind = K::kind(&());
        metrics::WRITES.with_label_values(&[&kind]).inc();
        let object = reply.map_err(|error| Error {
            verb,
            kind: kind.into(),
            name: sent.name_any(),
            error: error.into(),
        })?;
        K::cache(self).learn(object.clone());
        Ok(object)
    }
}
