//! One request's claim: it takes a member that is ready, or asks the controller for one and waits.

use std::sync::Arc;
use std::time::Duration;

use agora_api::token::random_secret;
use agora_api::{Code, Error, Result, WorkspaceId};
use agora_common::pools::{self, Claim};
use agora_crds::{Workspace, WorkspacePool, annotation};
use jiff::Timestamp;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::{patch_member, waiting, write_claim};
use crate::cache::KnownWorkspace;
use crate::call::{Call, WATCH_LAG};
use crate::gateway::{Gateway, ask_kubernetes};
use crate::metrics::{self, Counted};

/// A claim that has run out of time asks for its member this much longer, so that a retry finds the start under way.
const LINGER: Duration = Duration::from_secs(15);
/// No watch reports that a rival claim was given up before its write, so a claim looks again this often.
const RECHECK: Duration = Duration::from_secs(1);

type Member = (Arc<KnownWorkspace>, Arc<Workspace>);

pub struct Claimant<'a> {
    call: &'a Call,
    gateway: &'a Gateway,
    pool: &'a WorkspaceId,
    id: String,
    /// When its cursor will exist at the latest.
    cursor_time: Duration,
    /// Whether it has found no member ready.
    is_missed: bool,
    /// Whether the pool has its annotation, which asks for a member.
    has_asked: bool,
}

impl<'a> Claimant<'a> {
    pub fn new(call: &'a Call, pool: &'a WorkspaceId, cursor_time: Duration) -> Self {
        let mut id = random_secret();
        id.retain(|letter| letter.is_ascii_alphanumeric());
        id.truncate(16);
        Self {
            call,
            gateway: &call.gateway,
            pool,
            id,
            cursor_time,
            is_missed: false,
            has_asked: false,
        }
    }

    /// Returns a member that is this request's alone.
    pub async fn claim(mut self) -> Result<Arc<KnownWorkspace>> {
        let deadline = self.call.waits_until();
        loop {
            let began = Instant::now();
            let changed = self.gateway.cache.changed();
            let pool = self.find_pool().await?;
            let members = self.members();
            let ready = waiting::ready(&members);
            if let Some(member) = self.take_one_of(&ready).await? {
                return Ok(member);
            }
            // A member that still looks ready went to a rival or has changed, and the watch is about to say which.
            if ready.is_empty() {
                if let Some(refusal) = refusal(self.pool, &pool, &members) {
                    self.withdraw().await;
                    return Err(refusal);
                }
                self.is_missed = true;
                self.ask(&pool).await?;
            }
            if Instant::now() >= deadline {
                return Err(self.too_late(&pool, &members));
            }
            let _held = Counted::new(&metrics::HELD);
            timeout_at(deadline.min(Instant::now() + RECHECK), changed)
                .await
                .ok();
            if let Some(next) = waiting::next_pass(self.is_missed, began, deadline) {
                sleep_until(next).await;
            }
        }
    }

    /// Lets the controller delete a member in which no cursor could be made, without waiting for `keepAfter`.
    pub async fn discard(gateway: &Gateway, member: &KnownWorkspace) {
        let Some(object) = member.object() else {
            return;
        };
        let annotations = json!({annotation::UNUSED_SINCE: Timestamp::UNIX_EPOCH});
        let patch = json!({"metadata": {"uid": member.uid, "annotations": annotations}});
        if let Err(error) = patch_member(gateway, &object, patch).await {
            tracing::warn!(member = %member.id, %error, "an unused member stays until its keepAfter has passed");
        }
    }

    fn pools(&self) -> Api<WorkspacePool> {
        let namespace = self.pool.namespace().unwrap_or_default();
        Api::namespaced(self.gateway.kube.clone(), namespace)
    }

    /// A pool that was made a moment ago is found too.
    async fn find_pool(&self) -> Result<Arc<WorkspacePool>> {
        let cache = &self.gateway.cache;
        let mut found = cache.pool(self.pool);
        let namespace = self.pool.namespace().unwrap_or_default();
        if found.is_none() && self.gateway.settings.serves(namespace) {
            let pools = self.pools();
            let stored = ask_kubernetes("find the pool", pools.get_metadata_opt(self.pool.name()));
            if stored.await?.is_some() {
                found = cache.expect(WATCH_LAG, |cache| cache.pool(self.pool)).await;
            }
        }
        found
            .filter(|pool| pool.metadata.deletion_timestamp.is_none())
            .ok_or_else(|| Error::new(Code::NotFound, format!("there is no pool {}", self.pool)))
    }

    fn members(&self) -> Vec<Member> {
        let mut members = Vec::new();
        for known in self.gateway.cache.workspaces_named_after(self.pool) {
            if let Some(object) = known.object()
                && pools::pool_of(&object) == Some(self.pool.name())
            {
                members.push((known, object));
            }
        }
        members
    }

    async fn take_one_of(&self, ready: &[&Member]) -> Result<Option<Arc<KnownWorkspace>>> {
        for (known, object) in ready {
            // This only saves writes that are sure to conflict. It is the write that decides.
            let Ok(mut tried) = known.claim_tried_at.try_lock() else {
                continue;
            };
            if *tried == object.metadata.resource_version {
                continue;
            }
            let now = Timestamp::now();
            let claim = Claim {
                is_missed: self.is_missed,
                cursor_due: now + self.cursor_time,
                ..Claim::new(pools::api_claimer(&self.id), now)
            };
            let is_ours = write_claim(self.gateway, object, &claim).await?;
            tried.clone_from(&object.metadata.resource_version);
            if is_ours {
                return Ok(Some(known.clone()));
            }
        }
        Ok(None)
    }

    /// The controller removes the annotation once the claim has its member, or its time has passed.
    async fn ask(&mut self, pool: &WorkspacePool) -> Result<()> {
        // More requests than the pool has places would start no more members.
        if self.has_asked || pools::wants(pool).count() >= pool.spec.max as usize {
            return Ok(());
        }
        let left = self.call.waits_until() - Instant::now();
        self.set_want(Some(Timestamp::now() + left + LINGER))
            .await?;
        self.has_asked = true;
        Ok(())
    }

    async fn withdraw(&self) {
        if self.has_asked {
            // If this fails, the annotation runs out by itself.
            self.set_want(None).await.ok();
        }
    }

    async fn set_want(&self, until: Option<Timestamp>) -> Result<()> {
        let annotations = json!({pools::want_annotation(&self.id): until});
        let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
        let params = PatchParams::default();
        let pools = self.pools();
        let write = pools.patch_metadata(self.pool.name(), &params, &patch);
        ask_kubernetes("ask the pool for a member", write)
            .await
            .map(drop)
    }

    fn too_late(&self, pool: &WorkspacePool, members: &[Member]) -> Error {
        let cause = waiting::cause(pool, members);
        let seconds = self.gateway.settings.longest_reply.wait().as_secs();
        let message = format!(
            "pool {} had no member ready within {seconds} s, so nothing was claimed; try again: {cause}",
            self.pool
        );
        Error::new(Code::NotExecuted, message)
    }
}

/// Why it is no use to wait for a member.
fn refusal(id: &WorkspaceId, pool: &WorkspacePool, members: &[Member]) -> Option<Error> {
    let claimed = members.iter().filter(|(_, it)| pools::is_claimed(it));
    if claimed.count() >= pool.spec.max as usize {
        return Some(Error::new(Code::PoolFull, pools::full_message(pool)));
    }
    let problem = pools::problem(pool).filter(|_| !pools::is_held_up(pool))?;
    // A pool with no replicas tries again only for a claim, so one that comes after the back-off is let through.
    let failure = pool.status.as_ref()?.failure.as_ref();
    if failure.is_some_and(|failure| failure.retry_at.0 <= Timestamp::now()) {
        return None;
    }
    let message = format!("pool {id} cannot start members: {problem}");
    Some(Error::new(Code::Unavailable, message))
}
