//! Tells the keyring which cursors may use which credentials.

use agora_api::CursorId;

use crate::state::Ledger;

/// The answer is read at each use, so a grant that is withdrawn stops counting at once.
/// Admins and operators may use them all, since they could make a cursor that does.
pub(super) fn grants(ledger: &Ledger) -> impl Fn(&CursorId, &str) -> bool + Send + Sync + use<> {
    let ledger = ledger.clone();
    move |cursor, name| {
        let state = ledger.read();
        let record = state.team.record(cursor);
        cursor.is_admin_or_user()
            || record.is_ok_and(|own| own.is_live() && own.cursor.grant.credentials.contains(name))
    }
}
