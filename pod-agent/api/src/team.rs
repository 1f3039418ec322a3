//! How cursors and people keep out of each other's way: the board, locks and takeover.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CursorId, Surface};

/// Who holds a lock or asks for something.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", content = "name", rename_all = "snake_case")]
pub enum Actor {
    Cursor(CursorId),
    Human(String),
    Admin,
}

impl Actor {
    pub const AGENT_PRIORITY: u32 = 10;
    pub const HUMAN_PRIORITY: u32 = 100;
    pub const ADMIN_PRIORITY: u32 = 1000;

    pub fn priority(&self) -> u32 {
        match self {
            Self::Cursor(_) => Self::AGENT_PRIORITY,
            Self::Human(_) => Self::HUMAN_PRIORITY,
            Self::Admin => Self::ADMIN_PRIORITY,
        }
    }

    pub fn cursor(&self) -> Option<&CursorId> {
        match self {
            Self::Cursor(id) => Some(id),
            Self::Human(_) | Self::Admin => None,
        }
    }
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cursor(id) => id.fmt(f),
            Self::Human(name) => name.fmt(f),
            Self::Admin => f.write_str("admin"),
        }
    }
}

/// A lease on a surface. A lock on `workspace` is a takeover.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lock {
    pub surface: Surface,
    pub holder: Actor,
    /// 10 for agents, 100 for people and takeovers, 1000 for the admin token.
    pub priority: u32,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TakeControl {
    /// Brings this cursor's tab to the front. Default: the one that has waited longest for a person.
    pub cursor: Option<CursorId>,
    /// Control returns by itself after this long, unless it is renewed or the person gives input. Default 300000.
    pub ttl_ms: Option<u64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReturnControl {
    /// Passed to the agents in the `control.returned` event.
    pub note: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PostKind {
    Claim,
    Finding,
    Note,
    Release,
    Done,
}

impl fmt::Display for PostKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Post {
    pub id: u64,
    pub kind: PostKind,
    pub topic: String,
    pub text: String,
    pub author: CursorId,
    #[schemars(with = "String")]
    pub time: Timestamp,
}

/// A work item that someone holds or has finished.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    pub topic: String,
    pub holder: CursorId,
    pub done: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Board {
    pub claims: Vec<Claim>,
    pub posts: Vec<Post>,
}

/// One entry of the *needs you* queue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attention {
    pub kind: AttentionKind,
    pub cursor: Option<CursorId>,
    pub reason: String,
    #[schemars(with = "String")]
    pub since: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AttentionKind {
    /// A cursor called `human_request`.
    HumanRequest,
    /// An ACP agent asks whether it may do something.
    Permission,
    /// An ACP agent needs someone to sign in.
    SignIn,
}
