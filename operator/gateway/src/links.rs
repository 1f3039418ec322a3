//! Where share links are kept: each is an annotation of its Workspace.
//!
//! So every replica learns of a change from the watch that it already has, a suspended workspace's links can be listed
//! and ended, and the links go when the workspace does. An annotation is sealed, since it names its maker's groups.

use std::sync::Arc;

use agora_api::token::{Claims, ViewerClaims};
use agora_api::{Code, Error, Result, Role, ShareLink, withdrawn_share_link};
use agora_crds::Workspace;
use jiff::Timestamp;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::auth::{Access, MIRROR_LAG, Scope, User};
use crate::cache::{KnownWorkspace, no_workspace};
use crate::gateway::{Gateway, ask_kubernetes};

const ANNOTATION_PREFIX: &str = "link.agora.dev/";
/// Kubernetes allows an object 256 KiB of annotations, and a wake needs room for one.
const BYTES_PER_WORKSPACE: usize = 192 << 10;
const BYTES_PER_MAKER: usize = 64 << 10;
/// Of a write that lost to another, such as the controller's status.
const ATTEMPTS: usize = 20;

#[derive(Serialize, Deserialize)]
pub struct Stored {
    pub link: ShareLink,
    /// `None` stands for the admin token.
    pub maker: Option<Arc<User>>,
    /// A Workspace that is restored from a backup has the annotations, and another UID.
    pub workspace_uid: String,
}

impl Claims for Stored {
    const PREFIX: &str = "agl_";

    fn expires_at(&self) -> Option<Timestamp> {
        Some(self.link.expires_at)
    }
}

fn annotation(id: &str) -> Result<String> {
    Ok(format!("{ANNOTATION_PREFIX}{}", ShareLink::split_id(id)?.1))
}

fn annotations(metadata: &ObjectMeta) -> impl Iterator<Item = (&String, &String)> {
    metadata
        .annotations
        .iter()
        .flatten()
        .filter(|(key, _)| key.starts_with(ANNOTATION_PREFIX))
}

/// `None` if the link has expired, or is not this workspace's.
fn open(gateway: &Gateway, workspace: &KnownWorkspace, sealed: &str) -> Option<Stored> {
    let stored: Stored = gateway
        .keys()
        .sessions()
        .open(sealed, Timestamp::now())
        .ok()?;
    (stored.workspace_uid == workspace.uid).then_some(stored)
}

impl Stored {
    /// A link gives no more than its maker has now.
    pub async fn is_backed(&self, gateway: &Gateway) -> Result<bool> {
        let Some(maker) = &self.maker else {
            return Ok(true);
        };
        let scope = Scope::Workspace(self.link.workspace.clone());
        let may = async |role| {
            gateway
                .reviews
                .allows(maker, Access::of_role(role), &scope)
                .await
        };
        Ok(may(Role::Viewer).await? && (!self.link.control || may(Role::Operator).await?))
    }
}

/// Returns the token's workspace. It refuses a token whose link has been ended, or whose maker has lost the role that
/// it needs.
pub async fn check(gateway: &Gateway, claims: &ViewerClaims) -> Result<Arc<KnownWorkspace>> {
    let key = annotation(&claims.link)?;
    // Another replica may have made the link, and even its workspace, a moment ago.
    let found = gateway.cache.expect(MIRROR_LAG, |cache| {
        let workspace = cache.workspace(&claims.workspace)?;
        let sealed = workspace.object()?.annotations().get(&key)?.clone();
        Some((workspace, sealed))
    });
    let (workspace, sealed) = found.await.ok_or_else(withdrawn_share_link)?;
    let stored = open(gateway, &workspace, &sealed).ok_or_else(withdrawn_share_link)?;
    if stored.is_backed(gateway).await? {
        Ok(workspace)
    } else {
        Err(withdrawn_share_link())
    }
}

/// Oldest first, and from the API server itself, so that every replica gives the same answer.
pub async fn list(gateway: &Gateway, workspace: &KnownWorkspace) -> Result<Vec<Stored>> {
    let metadata = read(gateway, workspace).await?;
    let mut links: Vec<_> = annotations(&metadata)
        .filter_map(|(_, sealed)| open(gateway, workspace, sealed))
        .collect();
    links.sort_by_key(|stored| stored.link.created_at);
    Ok(links)
}

pub async fn add(gateway: &Gateway, workspace: &KnownWorkspace, new: &Stored) -> Result<()> {
    let _turn = workspace.link_writes.lock().await;
    for _ in 0..ATTEMPTS {
        let metadata = read(gateway, workspace).await?;
        let changes = changes_to_add(gateway, workspace, &metadata, new)?;
        // Naming the version keeps racing replicas within the limits.
        let patch = json!({"resourceVersion": metadata.resource_version, "annotations": changes});
        match write(gateway, workspace, "store the link", patch).await {
            Err(error) if error.code == Code::Conflict => {}
            outcome => return outcome,
        }
    }
    Err(Error::new(
        Code::Conflict,
        "the workspace kept changing, so no link was made; try again",
    ))
}

/// Adds the new link's annotation, and removes those of links that have expired.
fn changes_to_add(
    gateway: &Gateway,
    workspace: &KnownWorkspace,
    metadata: &ObjectMeta,
    new: &Stored,
) -> Result<Map<String, Value>> {
    let key = annotation(&new.link.id)?;
    let sealed = gateway.keys().sessions().seal(new);
    let mut all_bytes = key.len() + sealed.len();
    let mut own_bytes = all_bytes;
    let mut changes = Map::from_iter([(key, sealed.into())]);
    for (key, sealed) in annotations(metadata) {
        let Some(other) = open(gateway, workspace, sealed) else {
            changes.insert(key.clone(), Value::Null);
            continue;
        };
        all_bytes += key.len() + sealed.len();
        if other.link.created_by == new.link.created_by {
            own_bytes += key.len() + sealed.len();
        }
    }
    if all_bytes > BYTES_PER_WORKSPACE || own_bytes > BYTES_PER_MAKER {
        let message = format!(
            "workspace {} has too many live share links; end some, or let them expire",
            workspace.id
        );
        return Err(Error::new(Code::LimitReached, message));
    }
    Ok(changes)
}

/// Returns once this replica refuses the link. The others follow as their watches deliver the change.
pub async fn remove(gateway: &Gateway, workspace: &KnownWorkspace, id: &str) -> Result<()> {
    let key = annotation(id)?;
    write(
        gateway,
        workspace,
        "end the link",
        json!({"uid": workspace.uid, "annotations": {&key: null}}),
    )
    .await?;
    let is_listed = || {
        workspace
            .object()
            .is_some_and(|object| annotations(&object.metadata).any(|(other, _)| *other == key))
    };
    gateway
        .cache
        .expect(MIRROR_LAG, |_| (!is_listed()).then_some(()))
        .await;
    Ok(())
}

fn objects(gateway: &Gateway, workspace: &KnownWorkspace) -> Api<Workspace> {
    Api::namespaced(
        gateway.kube.clone(),
        workspace.id.namespace().unwrap_or_default(),
    )
}

async fn read(gateway: &Gateway, workspace: &KnownWorkspace) -> Result<ObjectMeta> {
    let object = ask_kubernetes(
        "read the links",
        objects(gateway, workspace).get_metadata(workspace.id.name()),
    )
    .await?;
    if object.metadata.uid.as_ref() != Some(&workspace.uid) {
        return Err(no_workspace(&workspace.id));
    }
    Ok(object.metadata)
}

async fn write(
    gateway: &Gateway,
    workspace: &KnownWorkspace,
    step: &str,
    metadata: Value,
) -> Result<()> {
    let patch = Patch::Merge(json!({"metadata": metadata}));
    let objects = objects(gateway, workspace);
    ask_kubernetes(
        step,
        objects.patch_metadata(workspace.id.name(), &PatchParams::default(), &patch),
    )
    .await
    .map(drop)
}
