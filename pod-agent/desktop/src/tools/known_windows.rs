//! Which window a caller means by an id.
//!
//! X gives a closed app's ids to the next app at once, so an id from an earlier reply may now name another cursor's window.

use std::collections::{HashMap, HashSet};

use agora_api::tools::Effect;
use agora_api::tools::desktop::DesktopCall;
use agora_api::{Code, CursorId, Error, Result, ToolOutput, WindowId};

use super::{Context, windows};
use crate::{Desktop, Window};

/// Twice as many as can be open at once.
const MAX_KNOWN: usize = 1024;

#[derive(Default)]
pub struct KnownWindows {
    /// The serial number of the window that each id named when the caller last met it.
    serials: HashMap<WindowId, u64>,
}

impl KnownWindows {
    /// Whether the caller knows a window's id as another's. An id that is new to it is not, as a teammate may have given it.
    fn mistakes(&self, window: &Window) -> bool {
        let known = self.serials.get(&window.id);
        known.is_some_and(|serial| *serial != window.serial)
    }

    fn note(&mut self, window: &Window) {
        self.serials.insert(window.id, window.serial);
        if self.serials.len() > MAX_KNOWN
            && let Some(oldest) = self.serials.values().min().copied()
        {
            self.serials.retain(|_, serial| *serial != oldest);
        }
    }

    /// Notes each of the `open` windows whose id is in a reply. X's own programs print ids in hexadecimal.
    fn note_those_in(&mut self, reply: &str, open: &[Window]) {
        let number = |word: &str| match word.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).ok(),
            None => word.parse().ok(),
        };
        let words = reply.split(|it: char| !it.is_ascii_alphanumeric());
        let numbers: HashSet<u32> = words.filter_map(number).collect();
        for window in open.iter().filter(|it| numbers.contains(&it.id.0)) {
            self.note(window);
        }
    }
}

impl Desktop {
    /// Takes a cursor to know the window that has an id now.
    pub fn note_told(&self, cursor: &CursorId, id: WindowId) {
        let caller = self.0.callers.lock().get(cursor).cloned();
        if let (Some(caller), Some(window)) = (caller, self.window(id)) {
            caller.known_windows.lock().note(&window);
        }
    }

    /// Refuses, once, an id by which the cursor knows an earlier window.
    pub fn check_meant(&self, cursor: &CursorId, id: WindowId) -> Result<()> {
        let caller = self.0.callers.lock().get(cursor).cloned();
        let (Some(caller), Some(window)) = (caller, self.window(id)) else {
            return Ok(());
        };
        // Many programs share the admin's token, so what one of them was told says nothing of the next.
        let is_shared = *cursor == CursorId::admin();
        let mut known = caller.known_windows.lock();
        if is_shared || !known.mistakes(&window) {
            return Ok(());
        }
        known.note(&window);
        let message = format!(
            "Nothing was done: the window that you knew by this id has closed, and a new one has it: {}. \
             Repeat the call if you mean that one.",
            windows::name(&window)
        );
        Err(Error::new(Code::Conflict, message))
    }
}

impl Context<'_> {
    /// The open window that a call gives by its id. Input is refused once if the caller means an earlier window of that id.
    pub(super) fn window_named_by(&self, call: &DesktopCall) -> Result<Option<Window>> {
        let pictured = |in_image: bool| self.caller.part.lock().filter(|_| in_image)?.within;
        let id = match call {
            DesktopCall::Window(call) => Some(call.window),
            DesktopCall::Type(call) => call.window,
            DesktopCall::Key(call) => call.window,
            DesktopCall::Screenshot(call) => call.window,
            DesktopCall::Snapshot(call) => call.window,
            DesktopCall::Click(call) => pictured(call.in_image),
            DesktopCall::Move(call) => pictured(call.in_image),
            DesktopCall::Drag(call) => pictured(call.in_image),
            DesktopCall::Scroll(call) => pictured(call.in_image),
            DesktopCall::Wait(_)
            | DesktopCall::Windows(_)
            | DesktopCall::Launch(_)
            | DesktopCall::Exec(_)
            | DesktopCall::Apps(_)
            | DesktopCall::Clipboard(_)
            | DesktopCall::Computer(_) => None,
        };
        let Some(id) = id else {
            return Ok(None);
        };
        if call.effect() == Effect::Input {
            self.desktop.check_meant(self.cursor, id)?;
        }
        Ok(self.desktop.window(id))
    }

    /// Remembers the windows that the caller has just used or been told of.
    pub(super) fn note_windows(&self, named: Option<&Window>, outcome: &Result<ToolOutput>) {
        let open = self.desktop.windows();
        let mut known = self.caller.known_windows.lock();
        match outcome {
            Ok(output) => {
                if let Some(window) = named {
                    known.note(window);
                }
                for text in [&output.text].into_iter().chain(&output.note) {
                    known.note_those_in(text, &open);
                }
            }
            Err(error) => known.note_those_in(&error.message, &open),
        }
    }
}
