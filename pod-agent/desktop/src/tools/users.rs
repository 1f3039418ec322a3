//! Which cursors have been giving input to each window.

use std::collections::HashMap;
use std::sync::Arc;

use agora_api::CursorId;

use crate::Window;

/// How many of a window's users are remembered.
const MAX_USERS: usize = 32;

#[derive(Default)]
pub struct Users {
    /// By a window's serial number.
    windows: HashMap<u64, Use>,
}

#[derive(Default)]
struct Use {
    turn: Arc<tokio::sync::Mutex<()>>,
    /// The latest last.
    cursors: Vec<CursorId>,
}

impl Users {
    /// The lock that a cursor holds while it gives the window input. Windows that are no longer `open` are forgotten.
    pub fn turn_at(&mut self, window: &Window, open: &[Window]) -> Arc<tokio::sync::Mutex<()>> {
        self.windows
            .retain(|serial, _| open.iter().any(|it| it.serial == *serial));
        self.windows.entry(window.serial).or_default().turn.clone()
    }

    /// Makes `cursor` the window's latest user. Returns the one that has come between this and its own last use.
    pub fn take_over(&mut self, window: &Window, cursor: &CursorId) -> Option<CursorId> {
        let cursors = &mut self.windows.entry(window.serial).or_default().cursors;
        let between = cursors
            .last()
            .filter(|last| *last != cursor && cursors.contains(cursor))
            .cloned();
        cursors.retain(|other| other != cursor);
        cursors.push(cursor.clone());
        cursors.drain(..cursors.len().saturating_sub(MAX_USERS));
        between
    }
}
