//! Who is asking.

use agora_api::{Actor, Code, CursorId, Error, Grant, Permission, Result};

use crate::workspace::Workspace;

/// The cursor behind `actor`, for operations that make sense for no one else.
pub fn own_cursor(actor: &Actor) -> Result<&CursorId> {
    let refusal = || Error::new(Code::Forbidden, "only a cursor can do this; POST /v1/cursors gives a cursor token");
    actor.cursor().ok_or_else(refusal)
}

/// Whose tabs and seat `actor` uses. Everyone who is not a cursor shares one set.
pub fn owner(actor: &Actor) -> CursorId {
    actor.cursor().cloned().unwrap_or_else(CursorId::admin)
}

impl Workspace {
    /// What `actor` may do now. RBAC has already judged those who are not cursors.
    pub fn grant(&self, actor: &Actor) -> Result<Grant> {
        match actor.cursor() {
            Some(id) => Ok(self.ledger.read().team.record(id)?.cursor.grant.clone()),
            None => Ok(Grant { permissions: Permission::ALL.into(), ..Grant::default() }),
        }
    }
}
