//! Pools of workspaces that wait, ready, for a cursor to claim one.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Error, NewCursor, Result, WorkspaceId, limits};

/// Workspaces that are started ahead of need. `POST /v1/cursors` with `pool` claims one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pool {
    /// `namespace.name`.
    pub id: String,
    pub namespace: String,
    pub name: String,
    /// The named profile whose logins its members have.
    pub profile: Option<String>,
    /// How many members should wait.
    pub replicas: u32,
    /// The most members that it may have, claimed ones included.
    pub max: u32,
    /// Members that are ready for a claim.
    pub waiting: u32,
    /// Unclaimed members that are not ready yet.
    pub starting: u32,
    /// Members that have been claimed, and still exist.
    pub claimed: u32,
    /// How many claims have had to wait for their member, since the pool was made.
    pub missed: u64,
    /// Why it cannot start members.
    pub problem: Option<String>,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
}

impl NewCursor {
    /// The pool that it claims from, if any. A request that is bound to fail is refused here, before it costs a member.
    pub fn checked_pool(&self) -> Result<Option<&WorkspaceId>> {
        let Some(pool) = &self.pool else {
            return Ok(None);
        };
        if self.workspace.is_some() {
            return Err(Error::invalid(
                "give pool or workspace, not both: a claim gets a workspace of the pool's choosing",
            ));
        }
        if self.parent.is_some() {
            return Err(Error::invalid(
                "give pool or parent, not both: a child is in its parent's workspace",
            ));
        }
        let name = self.name.as_deref().unwrap_or_default().trim();
        limits::check_size("the name", name, limits::NAME_BYTES)?;
        limits::check_size("the goal", &self.goal, limits::GOAL_BYTES)?;
        Ok(Some(pool))
    }
}

pub fn cursor_may_not_claim() -> Error {
    Error::new(
        Code::Forbidden,
        "a cursor's token cannot claim from a pool: leave out pool, or use a token that may create workspacepools/claim",
    )
}

/// A pod's answer to a claim that reaches it after someone has used it.
pub fn member_is_used() -> Error {
    Error::new(
        Code::Conflict,
        "this workspace has been used, so no claim may have it",
    )
}
