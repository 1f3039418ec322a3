//! Who is asking.

use agora_api::{Actor, Code, CursorId, Error, Grant, Permission, Result};
use agora_runner::Root;

use crate::workspace::Workspace;

/// The cursor behind `actor`, for operations that make sense for no one else.
pub fn own_cursor(actor: &Actor) -> Result<&CursorId> {
    let refusal = || {
        Error::new(
            Code::Forbidden,
            "only a cursor can do this; POST /v1/cursors gives a cursor token",
        )
    };
    actor.cursor().ok_or_else(refusal)
}

/// Whose tabs and seat `actor` uses.
pub fn owner(actor: &Actor) -> CursorId {
    match actor {
        Actor::Cursor(id) => id.clone(),
        Actor::Human(name) => CursorId::user(name),
        Actor::Admin => CursorId::admin(),
    }
}

impl Workspace {
    /// The files that `actor` may read, write and upload. Programs and modules act on what they find in home, so the
    /// browser's permission alone does not reach it.
    pub fn files_of(&self, actor: &Actor) -> Result<Root> {
        let Some(id) = actor.cursor() else {
            return Ok(Root::Home);
        };
        let state = self.ledger.read();
        let permissions = &state.team.record(id)?.cursor.grant.permissions;
        let runs_programs = permissions.contains(&Permission::Process)
            || permissions.contains(&Permission::Desktop);
        Ok(if runs_programs {
            Root::Home
        } else {
            Root::BrowserFiles
        })
    }

    /// What `actor` may do now. RBAC has already judged those who are not cursors.
    pub fn grant(&self, actor: &Actor) -> Result<Grant> {
        match actor.cursor() {
            Some(id) => Ok(self.ledger.read().team.record(id)?.cursor.grant.clone()),
            None => Ok(Grant {
                permissions: Permission::ALL.into(),
                ..Grant::default()
            }),
        }
    }
}
