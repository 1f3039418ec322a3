//! Joins the keyring to the workspace: who may use which credential, and hiding values in what goes out.

use agora_api::{CursorId, Notice, Result, ToolOutput};
use agora_credentials::Keyring;
use jiff::Timestamp;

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

/// A site may repeat a value in anything that a tool reads: a page, a window's title, a file.
pub fn hide_in_reply(keyring: &Keyring, reply: &mut Result<ToolOutput>) {
    let hider = keyring.hider(Timestamp::now());
    match reply {
        Ok(output) => {
            hider.hide_in_place(&mut output.text);
            if let Some(note) = &mut output.note {
                hider.hide_in_place(note);
            }
            if let Some(data) = &mut output.data {
                hider.hide_in_json(data);
            }
        }
        Err(error) => hider.hide_in_place(&mut error.message),
    }
}

/// These are the events that quote a page.
pub(super) fn hide_in_notice(keyring: &Keyring, notice: &mut Notice) {
    if let Notice::TabOpened { url: text, .. }
    | Notice::ChallengeDetected { url: text, .. }
    | Notice::DownloadFinished { path: text, .. }
    | Notice::WindowOpened { title: text, .. } = notice
    {
        keyring.hider(Timestamp::now()).hide_in_place(text);
    }
}
