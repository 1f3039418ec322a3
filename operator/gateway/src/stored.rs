//! Reading a Workspace from the API server, for the few decisions that its cached copy must not make.
//!
//! A watch is a little behind the write that it reports. Someone who has just released, mended or
//! replaced a workspace may call sooner than that, and must not be answered from the older copy.

use std::sync::Arc;
use std::time::Duration;

use agora_api::Result;
use agora_common::watch::slim;
use agora_crds::Workspace;
use futures::future::BoxFuture;
use kube::{Api, ResourceExt};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until, timeout};

use crate::cache::{KnownWorkspace, no_workspace};
use crate::gateway::{Gateway, ask_kubernetes};

/// However many callers there are, a replica begins one shared read of a workspace in this time.
const SPACING: Duration = Duration::from_millis(50);
/// How long a caller waits for a shared read before it makes do with the cached copy.
const PATIENCE: Duration = Duration::from_secs(2);

/// What the API server has under a known workspace's name.
#[derive(Clone)]
pub enum Stored {
    Same(Arc<Workspace>),
    /// The workspace was deleted, and another was made under its name.
    Successor {
        uid: String,
    },
    Gone,
    /// The API server did not say.
    Unknown,
}

/// When the latest shared read of one workspace began, and what it found.
#[derive(Default)]
pub struct LastRead(Arc<Mutex<Option<(Instant, Stored)>>>);

/// Sees every write that had ended when it was called. Callers share a read, so a client that
/// repeats a refused call cannot load the API server.
pub async fn shared_read(gateway: &Gateway, workspace: &KnownWorkspace) -> Stored {
    let asked = Instant::now();
    let reading = async {
        let mut last = workspace.last_read.0.clone().lock_owned().await;
        let next_turn = match &*last {
            Some((began, stored)) if *began >= asked => return stored.clone(),
            Some((began, _)) => *began + SPACING,
            None => asked,
        };
        // Others wait for this read, so it goes on if its own caller leaves or runs out of time.
        let request = fetch(gateway, workspace);
        let read = tokio::spawn(async move {
            sleep_until(next_turn).await;
            let began = Instant::now();
            let stored = match timeout(PATIENCE, request).await {
                Ok(Ok(stored)) => stored,
                Ok(Err(_)) | Err(_) => Stored::Unknown,
            };
            *last = Some((began, stored.clone()));
            stored
        });
        read.await.unwrap_or(Stored::Unknown)
    };
    timeout(PATIENCE, reading).await.unwrap_or(Stored::Unknown)
}

/// Reads the workspace for a call that goes on to write, and so cannot do without the API server.
pub async fn read(gateway: &Gateway, workspace: &KnownWorkspace) -> Result<Arc<Workspace>> {
    match fetch(gateway, workspace).await? {
        Stored::Same(object) => Ok(object),
        _ => Err(no_workspace(&workspace.id)),
    }
}

/// The future borrows nothing. It is boxed, or every call would be as large as a request to the API server.
fn fetch(gateway: &Gateway, workspace: &KnownWorkspace) -> BoxFuture<'static, Result<Stored>> {
    let namespace = workspace.id.namespace().unwrap_or_default();
    let objects = Api::<Workspace>::namespaced(gateway.kube.clone(), namespace);
    let name = workspace.id.name().to_owned();
    let known_uid = workspace.uid.clone();
    Box::pin(async move {
        let found = ask_kubernetes("read the workspace", objects.get_opt(&name)).await?;
        let Some(mut object) = found else {
            return Ok(Stored::Gone);
        };
        let uid = object.uid().unwrap_or_default();
        if uid != known_uid {
            return Ok(Stored::Successor { uid });
        }
        slim(&mut object);
        Ok(Stored::Same(Arc::new(object)))
    })
}
