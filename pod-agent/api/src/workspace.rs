//! Workspaces as the HTTP API shows and takes them.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Actor, App, Attention, Config, CursorId, Layout, Tab, WorkspaceId};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorkspaceStatus {
    #[default]
    Created,
    Starting,
    Active,
    Idle,
    Frozen,
    Suspending,
    Suspended,
}

impl WorkspaceStatus {
    /// Whether its pod takes calls.
    pub fn is_running(self) -> bool {
        matches!(self, Self::Active | Self::Idle | Self::Frozen)
    }
}

impl fmt::Display for WorkspaceStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Workspace {
    pub id: WorkspaceId,
    pub name: String,
    pub namespace: Option<String>,
    pub status: WorkspaceStatus,
    /// Whether it runs or can be woken. If not, `problem` says what to fix.
    pub ready: bool,
    /// Why it is waiting or cannot start, or what it has lost to a crash or for lack of memory.
    pub problem: Option<String>,
    /// Whether `spec.replicas` is 0, so that calls are refused instead of waking it.
    pub held: bool,
    /// Whether it has been deleted, and is still stopping or waiting for a fork to copy it.
    #[serde(default)]
    pub deleting: bool,
    /// The name of the pool that it is a member of.
    #[serde(default)]
    pub pool: Option<String>,
    /// Whether it is a pool's member that has been claimed. One that has not waits for a claim.
    #[serde(default)]
    pub claimed: bool,
    /// The values in force.
    pub config: Config,
    /// Cursors that have not ended.
    pub cursors: u32,
    pub viewers: u32,
    /// Who has taken control.
    pub controlled_by: Option<Actor>,
    pub needs_you: Vec<Attention>,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewWorkspace {
    /// `name` or `namespace.name`.
    pub name: WorkspaceId,
    #[serde(default)]
    pub start: bool,
    #[serde(default)]
    pub config: Config,
    /// Take the logins and files that a deleted workspace of this name left. Without it, such a name gets 409.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reuse_data: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fork {
    /// The new workspace's name, in the same namespace.
    pub name: String,
}

/// A new workspace. A cursor that made it also gets a cursor there, with its token.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CreatedWorkspace {
    #[serde(flatten)]
    pub workspace: Workspace,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<CursorId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetLayout {
    pub layout: Layout,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewCheckpoint {
    pub label: Option<String>,
    /// Copy the browser profile too.
    pub snapshot: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Checkpoint {
    pub id: String,
    pub label: Option<String>,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    /// The size of its copy of the browser profile, if it has one.
    pub snapshot_bytes: Option<u64>,
    pub layout: Layout,
    pub tabs: Vec<Tab>,
    pub apps: Vec<App>,
    /// The cursors that were live. Restoring never revives one that has ended since.
    pub cursors: Vec<CursorId>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Restore {
    /// Default: the newest.
    pub checkpoint: Option<String>,
}
