//! Cursors: the agents, scripts and people that act in a workspace.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agents::{Launch, Usage, Worktree};
use crate::{CredentialNames, CursorId, WorkspaceId};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    Desktop,
    Browser,
    Process,
    Spawn,
    Message,
    Workspace,
    Cdp,
}

pub type Permissions = BTreeSet<Permission>;

impl Permission {
    pub const ALL: [Self; 7] = [
        Self::Desktop,
        Self::Browser,
        Self::Process,
        Self::Spawn,
        Self::Message,
        Self::Workspace,
        Self::Cdp,
    ];

    /// What a cursor gets when it asks for nothing in particular. That leaves out `cdp`, which can read cookies.
    pub fn defaults() -> Permissions {
        Self::ALL
            .into_iter()
            .filter(|permission| !matches!(permission, Self::Workspace | Self::Cdp))
            .collect()
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CursorStatus {
    #[default]
    Pending,
    Running,
    Thinking,
    Executing,
    Waiting,
    Blocked,
    NeedsHuman,
    Paused,
    Done,
    Failed,
    Cancelled,
}

impl CursorStatus {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

impl fmt::Display for CursorStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Which tools a caller may see and call.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub permissions: Permissions,
    /// A role's allow-list, which narrows the permissions further.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<String>>,
    /// Whether it works on a task of the unattended loop, and so has `complete_task`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub task: bool,
    /// The names of the credentials that it may use.
    #[serde(default, skip_serializing_if = "CredentialNames::is_empty")]
    pub credentials: CredentialNames,
}

impl From<Permissions> for Grant {
    fn from(permissions: Permissions) -> Self {
        Self {
            permissions,
            ..Self::default()
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cursor {
    pub id: CursorId,
    pub workspace: WorkspaceId,
    pub name: String,
    pub goal: String,
    pub parent: Option<CursorId>,
    #[serde(flatten)]
    pub grant: Grant,
    pub status: CursorStatus,
    /// Whether the admin token has paused it, so that nobody else can resume it. A suspended workspace does not say.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused_by_admin: bool,
    /// Its pointer's colour, as `#rrggbb`.
    pub color: String,
    pub progress: Option<Progress>,
    /// Why it needs a person, failed or was cancelled.
    pub reason: Option<String>,
    /// What it gave to `cursor_complete`.
    pub result: Option<Value>,
    pub usage: Option<Usage>,
    /// The adapter that Agora started it with.
    pub adapter: Option<String>,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub ended_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub text: String,
    pub percent: Option<u8>,
}

/// Limits on a cursor's own subtree. They can only be tighter than its parent's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CursorBudget {
    /// Live direct children.
    pub max_cursors: Option<u32>,
    /// Levels below it.
    pub max_depth: Option<u32>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewCursor {
    /// Default: the caller's own.
    pub workspace: Option<WorkspaceId>,
    /// In place of `workspace`: the pool to claim a member of, as `name` or `namespace.name`.
    #[schemars(with = "Option<String>")]
    pub pool: Option<WorkspaceId>,
    pub name: Option<String>,
    pub goal: String,
    /// Default: all but `workspace` and `cdp`. It gets only those that its parent has.
    pub permissions: Option<Permissions>,
    /// The names of the workspace's credentials that it may use. Default: none. It gets only those that its parent has.
    #[serde(skip_serializing_if = "CredentialNames::is_empty")]
    pub credentials: CredentialNames,
    /// Default: the caller, if that is a cursor.
    pub parent: Option<CursorId>,
    pub budget: Option<CursorBudget>,
    pub launch: Option<Launch>,
    pub worktree: Option<Worktree>,
}

/// A new cursor with its token, which is shown this once.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CreatedCursor {
    #[serde(flatten)]
    pub cursor: Cursor,
    pub token: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CursorsQuery {
    pub workspace: Option<WorkspaceId>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cancellation {
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMessage {
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    /// Rises within one inbox.
    pub id: u64,
    /// A cursor's id or a person's name.
    pub from: String,
    pub text: String,
    #[schemars(with = "String")]
    pub time: Timestamp,
}

/// Where to move a cursor with its subtree: under another parent, to another workspace, or both.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transfer {
    pub parent: Option<CursorId>,
    pub workspace: Option<WorkspaceId>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// Default 30000, at most 50000.
    pub wait_ms: Option<u64>,
}
