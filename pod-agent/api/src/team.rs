//! How cursors and people keep out of each other's way: locks, takeover and requests for a person.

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
    /// The `client` that took control, if it named itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    /// 10 for agents, 100 for people and takeovers, 1000 for the admin token.
    pub priority: u32,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TakeControl {
    /// Brings this cursor's tab or window to the front. Default: the one that has waited longest for a person.
    pub cursor: Option<CursorId>,
    /// Control returns by itself after this long, unless it is renewed or the person gives input. Default 300000.
    pub ttl_ms: Option<u64>,
    /// Takes control from another person, or from another `client`.
    pub take_over: bool,
    /// Names the browser that takes control, in up to 64 bytes. Only a live view of the same person and `client` can then give input.
    pub client: Option<String>,
}

/// Control, as it has just been taken or renewed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Takeover {
    #[serde(flatten)]
    pub lock: Lock,
    /// The tab or window that was brought to the front. Null if the screen is as it was.
    pub shown: Option<Surface>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReturnControl {
    /// Answers this cursor's request alone. Default: every request, if the caller is a person.
    pub cursor: Option<CursorId>,
    /// Default: `done`.
    pub outcome: Option<Outcome>,
    /// Passed to the agents in the `control.returned` event.
    pub note: Option<String>,
}

/// What becomes of a request for a person when control is returned.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The person has done what was asked.
    Done,
    /// The person will not or cannot do it.
    Declined,
    /// It stays in the queue.
    Later,
}

/// An [`Outcome`] that closes a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Done,
    Declined,
}

/// One entry of the *needs you* queue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Attention {
    pub kind: AttentionKind,
    pub cursor: Option<CursorId>,
    /// The name of the cursor that called `human_request`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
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
