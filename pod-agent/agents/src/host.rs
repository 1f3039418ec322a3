//! All that this crate needs of its workspace, and all that it tells it.

use agora_api::agents::{LoopStatus, Usage};
use agora_api::{Attention, CursorId, Grant, Permission, Result};
use serde_json::Value;
use tokio::sync::watch;

/// The workspace's cursors. No method may block or call back into [`crate::Agents`].
pub trait Host: Send + Sync + 'static {
    /// A cursor with no parent, for a session of the module `adapter`.
    fn create_cursor(
        &self,
        adapter: &str,
        name: &str,
        goal: &str,
        grant: Grant,
    ) -> Result<Identity>;
    /// Changes nothing if the cursor has ended already.
    fn end_cursor(&self, cursor: &CursorId, ending: Ending);
    fn set_usage(&self, cursor: &CursorId, usage: Usage);
    /// Why the cursor has asked for a person, if it still waits for one.
    fn awaits_person(&self, cursor: &CursorId) -> Option<String>;
    /// Whether the cursor or an ancestor is paused.
    fn is_paused(&self, cursor: &CursorId) -> bool;
    fn has_permission(&self, cursor: &CursorId, permission: Permission) -> bool;
    /// Signals whenever a cursor may have changed.
    fn changes(&self) -> watch::Receiver<()>;
}

#[derive(Clone)]
pub struct Identity {
    pub cursor: CursorId,
    pub token: String,
}

#[derive(Debug, Clone)]
pub enum Ending {
    Done(Value),
    /// A session that had no turn under way is done, with this result. Its descendants are cancelled.
    Closed(String),
    Failed(String),
    Cancelled(String),
}

/// How the agents bear on their workspace.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Presence {
    /// Launched agents, turns, sign-ins and tasks under way. Any keeps the workspace awake.
    pub at_work: usize,
    pub needs_you: Vec<Attention>,
    /// Its `next_poll_at` is when a suspended workspace should wake.
    pub autonomy: LoopStatus,
    /// Why the repository is not checked out.
    pub problem: Option<String>,
}
