//! Agora's Kubernetes resources. `manifests/` and the reference page are generated from these types.
//!
//! Every bound is in the schema, so the API server refuses a bad manifest and names the field. The Rust types
//! are no stricter than the schema: whatever was stored can be decoded.

#![expect(
    clippy::duplicated_attributes,
    reason = "it takes printer columns of one type for repeats"
)]

mod autonomy;
pub mod condition;
mod credential;
mod cursor;
mod definitions;
mod module;
mod network;
mod pool;
mod recording;
mod rules;
mod scalars;
mod shared;
mod workspace;
mod workspace_status;

pub use autonomy::*;
pub use credential::*;
pub use cursor::*;
pub use definitions::definitions;
pub use module::*;
pub use network::*;
pub use pool::*;
pub use recording::*;
pub use scalars::*;
pub use shared::*;
pub use workspace::*;
pub use workspace_status::*;

/// Labels that Agora reads or sets.
pub mod label {
    /// On everything made for a workspace: its name.
    pub const WORKSPACE: &str = "agora.dev/workspace";
    /// On a named profile's volume and on its members' pods: the profile's name.
    pub const PROFILE: &str = "agora.dev/profile";
    /// On a keeper's pod, Secret and NetworkPolicy: the profile's name.
    pub const KEEPER: &str = "agora.dev/keeper";
    /// `true` on a Secret that resources in its namespace may name.
    pub const USABLE: &str = "agora.dev/usable";
    /// `true` on a Cursor that was made through the API and is only shown here.
    pub const MIRROR: &str = "agora.dev/mirror";
    /// On a Workspace that an agent created or forked, and on its volume: the workspace that the agent was in.
    pub const CREATED_BY: &str = "agora.dev/created-by";
    /// On a pool's member: the pool's name.
    pub const POOL: &str = "agora.dev/pool";
    /// `true` on a pool's member that has been claimed.
    pub const CLAIMED: &str = "agora.dev/claimed";
}

/// Annotations that Agora reads or sets. Unlike a status, an annotation is kept by a backup.
pub mod annotation {
    /// On a Workspace: any new value starts the workspace. The controller copies it to `status.acknowledgedWake`.
    pub const WAKE: &str = "agora.dev/wake";
    /// On a Workspace, beside the wake: the `traceparent` of the call that woke it, if traces are collected.
    pub const WAKE_TRACE: &str = "agora.dev/wake-trace";
    /// On a Workspace: when its history was last asked for while it had no pod. It gets one that starts no programs.
    pub const READ: &str = "agora.dev/read";
    /// On a Workspace that has been started: the last wake that was acted on, so that a restore does not repeat it.
    pub const WOKEN: &str = "agora.dev/woken";
    /// On a fork that has its copy: which volume that is on, so that a restore takes the volume up again.
    pub const FORKED: &str = "agora.dev/forked";
    /// On a Cursor whose agent has been launched: how that ended, so that it is never launched again.
    pub const LAUNCHED: &str = "agora.dev/launched";
    /// On a workspace's volume claim: `true` if the workspace that last had it was sandboxed.
    pub const SANDBOXED: &str = "agora.dev/sandboxed";
    /// On a named profile's volume claim: the hosts that its keeper last said it holds data for.
    pub const SITES: &str = "agora.dev/sites";
    /// On a Workspace: `true` deletes the volume with the Workspace, whatever `storage.onDelete` says.
    pub const PURGE: &str = "agora.dev/purge";
    /// On a pool's member: its number in the order in which the pool made them.
    pub const SERIAL: &str = "agora.dev/serial";
    /// On a pool's member: the UID that its pool had when it made it. Its name follows from this and its number.
    pub const POOL_UID: &str = "agora.dev/pool-uid";
    /// On a pool's member: the fingerprint of the template that it was made from.
    pub const TEMPLATE: &str = "agora.dev/template";
    /// On a pool's member: its pool's `keepAfter`, which still holds when the pool has been deleted.
    pub const KEEP_AFTER: &str = "agora.dev/keep-after";
    /// On a claimed member: who claimed it.
    pub const CLAIM: &str = "agora.dev/claim";
    /// On a claimed member: when it was claimed. Its `ttl` counts from then.
    pub const CLAIMED_AT: &str = "agora.dev/claimed-at";
    /// `true` on a claimed member if its claim had to wait for it.
    pub const MISSED: &str = "agora.dev/missed";
    /// On a claimed member that has no live cursor: when its `keepAfter` begins.
    pub const UNUSED_SINCE: &str = "agora.dev/unused-since";
    /// On a Cursor with `spec.pool`: the member that it got, so that it gets no other after a restore.
    pub const MEMBER: &str = "agora.dev/member";
    /// On a pool, before the id of a request that waits at a gateway for a member: when that request stops counting.
    pub const WANT_PREFIX: &str = "want.agora.dev/";
}
