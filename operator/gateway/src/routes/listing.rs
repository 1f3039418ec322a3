//! The workspaces that a caller may see, once or as they change. No pod is asked.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use agora_api::routes::WorkspacesQuery;
use agora_api::{List, Permission, Result, WorkspaceId};
use agora_common::convert::is_created_by;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::sync::broadcast;
use tokio::time::{Instant, sleep_until};

use super::json;
use crate::auth::{Access, Caller, Scope};
use crate::cache::KnownWorkspace;
use crate::call::Call;
use crate::metrics::{self, Counted};

/// Under the 15 s after which Envoy ends a silent reply.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// How often a watch checks that its caller may still see what it has shown.
const REVIEW: Duration = Duration::from_secs(10);

pub async fn workspaces(call: Call) -> Result<Response> {
    let WorkspacesQuery { namespace, watch } = call.query()?;
    if let Some(namespace) = namespace.clone()
        && call.caller().home().is_none()
    {
        call.require(Access::LIST, &Scope::namespace_named(namespace)?)
            .await?;
    }
    // Subscribing first means that a change during the listing is sent after it.
    let changes = call.gateway.cache.changes();
    let workspaces = call.gateway.cache.workspaces();
    let listing = Listing { call, namespace };
    let workspaces = listing.visible(workspaces).await?;
    if watch {
        Ok(follow(listing, workspaces, changes))
    } else {
        json(List::from_iter(
            workspaces.iter().flat_map(|workspace| workspace.view()),
        ))
    }
}

/// Those of `namespaces` in which the caller has `access`.
pub async fn allowed_among(
    call: &Call,
    access: Access,
    namespaces: BTreeSet<String>,
) -> Result<BTreeSet<String>> {
    call.caller()
        .allowed_among(&call.gateway, access, namespaces)
        .await
}

struct Listing {
    call: Call,
    namespace: Option<String>,
}

impl Listing {
    async fn visible(
        &self,
        mut workspaces: Vec<Arc<KnownWorkspace>>,
    ) -> Result<Vec<Arc<KnownWorkspace>>> {
        workspaces.retain(|workspace| {
            self.namespace.is_none() || workspace.id.namespace() == self.namespace.as_deref()
        });
        if let Caller::Cursor(cursor) = self.call.caller() {
            let manages = cursor
                .view()
                .grant
                .permissions
                .contains(&Permission::Workspace);
            let maker = if manages {
                cursor.workspace.object()
            } else {
                None
            };
            let is_made = |workspace: &KnownWorkspace| {
                workspace
                    .object()
                    .zip(maker.as_ref())
                    .is_some_and(|(it, by)| is_created_by(&it, by))
            };
            workspaces
                .retain(|workspace| workspace.id == cursor.workspace.id || is_made(workspace));
            return Ok(workspaces);
        }
        let namespaces = workspaces
            .iter()
            .filter_map(|workspace| workspace.id.namespace())
            .map(str::to_owned)
            .collect();
        let allowed = allowed_among(&self.call, Access::LIST, namespaces).await?;
        workspaces.retain(|workspace| {
            workspace
                .id
                .namespace()
                .is_some_and(|namespace| allowed.contains(namespace))
        });
        Ok(workspaces)
    }
}

struct Follower {
    listing: Arc<Listing>,
    changes: broadcast::Receiver<WorkspaceId>,
    shown: BTreeSet<WorkspaceId>,
    /// Workspaces that were shown and that the caller may see no longer. Each is still to be reported as deleted.
    lost: Vec<WorkspaceId>,
    next_review: Instant,
    _open: Counted,
}

impl Follower {
    /// A reader that falls too far behind is cut off, and lists afresh when it reconnects.
    async fn next(mut self) -> Option<(Event, Self)> {
        loop {
            if let Some(id) = self.lost.pop() {
                self.shown.remove(&id);
                return Some((deleted(&id), self));
            }
            let id = tokio::select! {
                change = self.changes.recv() => change.ok()?,
                () = sleep_until(self.next_review) => {
                    self.review().await;
                    continue;
                }
            };
            let workspace = self.listing.call.gateway.cache.workspace(&id);
            let visible = self
                .listing
                .visible(workspace.into_iter().collect())
                .await
                .ok()?;
            if let Some(event) = visible.first().and_then(|workspace| shown(workspace)) {
                self.shown.insert(id);
                return Some((event, self));
            }
            if self.shown.remove(&id) {
                return Some((deleted(&id), self));
            }
        }
    }

    /// Losing a role changes no workspace, so nothing else would take the rows away.
    async fn review(&mut self) {
        let cache = &self.listing.call.gateway.cache;
        let known = self.shown.iter().filter_map(|id| cache.workspace(id));
        let known = known.collect();
        // An API server that is down takes nothing away.
        if let Ok(visible) = self.listing.visible(known).await {
            let kept = visible.iter().map(|known| known.id.clone()).collect();
            self.lost = self.shown.difference(&kept).cloned().collect();
        }
        self.next_review = Instant::now() + REVIEW;
    }
}

fn deleted(id: &WorkspaceId) -> Event {
    Event::default()
        .event("deleted")
        .data(json!({"id": id}).to_string())
}

fn shown(workspace: &KnownWorkspace) -> Option<Event> {
    Event::default()
        .event("workspace")
        .json_data(workspace.view().ok()?)
        .ok()
}

fn follow(
    listing: Listing,
    workspaces: Vec<Arc<KnownWorkspace>>,
    changes: broadcast::Receiver<WorkspaceId>,
) -> Response {
    let listing = Arc::new(listing);
    let ids = workspaces
        .iter()
        .map(|workspace| workspace.id.clone())
        .collect();
    let follower = Follower {
        listing: listing.clone(),
        changes,
        shown: ids,
        lost: Vec::new(),
        next_review: Instant::now() + REVIEW,
        _open: Counted::new(&metrics::STREAMS),
    };
    let first = workspaces
        .into_iter()
        .filter_map(|workspace| shown(&workspace))
        .chain([Event::default().event("synced").data("{}")]);
    let events = stream::iter(first).chain(stream::unfold(follower, Follower::next));
    let events = events
        .take_until(async move { listing.call.over().await })
        .map(Ok::<_, Infallible>);
    // An event and not a comment, so that a page can tell a quiet list from a dead connection.
    let heartbeat = Event::default().event("heartbeat").data("{}");
    Sse::new(events)
        .keep_alive(KeepAlive::new().interval(HEARTBEAT).event(heartbeat))
        .into_response()
}
