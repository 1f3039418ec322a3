//! Lets cursors share the one clipboard without pasting each other's copies unawares.

use std::sync::Arc;
use std::time::Duration;

use agora_api::{Code, CursorId, Error, Result};
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::timeout;
use x11rb::NONE;
use x11rb::protocol::xfixes::SelectionNotifyEvent;
use x11rb::wrapper::ConnectionExt as _;

use crate::Desktop;
use crate::clipboard::{Authors, Intent, Means, Selection};
use crate::display::Session;
use crate::input::Holder;

const TURN_TIME: Duration = Duration::from_secs(8);

/// One call that may copy or paste. It lasts until this is dropped.
pub struct ClipboardUse {
    authors: Arc<Mutex<Authors>>,
    cursor: CursorId,
    means: Means,
    intent: Intent,
    /// Keeps another cursor's copy from coming between the check and the paste.
    _turn: Option<OwnedMutexGuard<()>>,
}

impl Desktop {
    /// Call before an agent's input. It refuses a paste of what another cursor has copied, once for each copy.
    pub async fn use_clipboard(
        &self,
        cursor: &CursorId,
        means: Means,
        intent: Intent,
    ) -> Result<ClipboardUse> {
        let mut turn = None;
        if intent != Intent::default() {
            let busy = |_| {
                Error::new(
                    Code::Conflict,
                    "another cursor is copying or pasting; nothing was done, so try again",
                )
            };
            let waiting = timeout(TURN_TIME, self.0.clipboard_turn.clone().lock_owned());
            turn = Some(waiting.await.map_err(busy)?);
            // The first job fetches the news of the last copy, which is handled before the second.
            self.run(|session| Ok(session.x.connection.sync()?)).await?;
            self.run(|_| Ok(())).await?;
        }
        let authors = self.0.published.authors.clone();
        authors.lock().check_paste(cursor, &intent)?;
        authors.lock().begin(cursor, means, &intent);
        Ok(ClipboardUse {
            authors,
            cursor: cursor.clone(),
            means,
            intent,
            _turn: turn,
        })
    }
}

impl ClipboardUse {
    /// What the call's reply must say, if another cursor's copy has replaced this one's.
    pub fn warning(&self) -> Option<String> {
        self.authors.lock().warn(&self.cursor)
    }
}

impl Drop for ClipboardUse {
    fn drop(&mut self) {
        self.authors
            .lock()
            .end(&self.cursor, self.means, &self.intent);
    }
}

impl Session {
    /// Works out whose copy a selection now holds. A person's is taken back before any agent can paste it.
    pub fn attribute_copy(&self, authors: &Mutex<Authors>, change: &SelectionNotifyEvent) {
        let Self {
            x,
            wm,
            seats,
            clipboard,
            ..
        } = self;
        if clipboard.is_ours(change.owner) || clipboard.is_lent() {
            return;
        }
        let selection = if change.selection == x.atoms.CLIPBOARD {
            Selection::Clipboard
        } else {
            Selection::Primary
        };
        if change.owner == NONE {
            return authors.lock().set(selection, Vec::new());
        }
        let windows = wm.windows_of_app(x, agora_api::WindowId(change.owner));
        let is_browser = windows
            .iter()
            .any(|id| wm.client(*id).is_ok_and(|it| it.browser));
        authors
            .lock()
            .app_has_copied(selection, |cursor, means| match means {
                // A program such as xclip has no window, and may have been typed into a terminal.
                Means::Program | Means::Seat if windows.is_empty() => true,
                Means::Program => false,
                Means::Browser => is_browser,
                Means::Seat => (seats.focus(&Holder::Agent(cursor.clone())))
                    .is_some_and(|it| windows.contains(&it)),
            });
    }
}
