//! Who is asking.

use agora_api::{Actor, Code, CursorId, Error, Result};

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
