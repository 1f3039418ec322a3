//! One user of the desktop: where they point and type, and what they hold down.

use std::time::Instant;

use agora_api::{Code, CursorId, Error, Result, WindowId};
use x11rb::protocol::xproto::Keycode;

use super::pool::Device;
use crate::wm::WindowManager;
use crate::x::{Outcome, X};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Holder {
    Agent(CursorId),
    Person,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Focus {
    /// The first keys go to the active window.
    #[default]
    Unset,
    On(WindowId),
    /// Keys are refused, since any other window may be another agent's.
    Closed(WindowId),
}

impl Focus {
    pub fn window(self, wm: &WindowManager) -> Result<WindowId> {
        let missing = |message| Error::new(Code::NotFound, message);
        match self {
            Self::On(window) => Ok(window),
            Self::Unset => wm
                .active()
                .ok_or_else(|| missing("no window is open to take keys".to_owned())),
            Self::Closed(window) => Err(missing(format!(
                "your window {window} has closed; click another or name one"
            ))),
        }
    }
}

/// Its focus and position outlast its seat.
#[derive(Default)]
pub struct Hand {
    pub seat: Option<Device>,
    pub focus: Focus,
    pub position: Option<(i32, i32)>,
    pub modifiers: Vec<Keycode>,
    pub keys: Vec<Keycode>,
    pub buttons: Vec<u8>,
    /// When it last clicked or pressed a chord, either of which may open a window.
    pub commanded: Option<Instant>,
}

impl Hand {
    /// Whether it held anything. Keys go first, so that a release cannot complete a chord.
    pub fn let_go(&mut self, x: &X) -> Outcome<bool> {
        let held = self.keys.len() + self.modifiers.len() + self.buttons.len() > 0;
        if let Some(seat) = self.seat {
            self.keys
                .drain(..)
                .chain(self.modifiers.drain(..))
                .try_for_each(|keycode| seat.key(x, keycode, false))?;
            self.buttons
                .drain(..)
                .try_for_each(|button| seat.button(x, button, false))?;
        }
        Ok(held)
    }
}

/// The one keyboard that Chromium listens to. It has the focus and modifiers of whoever borrowed it last.
pub struct BrowserKeyboard {
    pub device: Device,
    borrower: Option<Holder>,
    held: Vec<Keycode>,
}

impl BrowserKeyboard {
    pub fn new(device: Device) -> Self {
        Self {
            device,
            borrower: None,
            held: Vec::new(),
        }
    }

    pub fn is_with(&self, holder: &Holder) -> bool {
        self.borrower.as_ref() == Some(holder)
    }

    pub fn borrow(
        &mut self,
        x: &X,
        holder: &Holder,
        window: WindowId,
        modifiers: &[Keycode],
    ) -> Outcome {
        if !self.is_with(holder) {
            self.take_back(x)?;
        }
        self.device.focus(x, Some(window))?.check()?;
        if self.borrower.replace(holder.clone()).is_none() {
            modifiers
                .iter()
                .try_for_each(|&keycode| self.key(x, keycode, true))?;
        }
        Ok(())
    }

    pub fn take_back_from(&mut self, x: &X, holder: &Holder) -> Outcome {
        if self.is_with(holder) {
            self.take_back(x)
        } else {
            Ok(())
        }
    }

    fn take_back(&mut self, x: &X) -> Outcome {
        self.borrower = None;
        self.held
            .drain(..)
            .rev()
            .try_for_each(|keycode| self.device.key(x, keycode, false))?;
        self.device.unlock(x)
    }

    pub fn key(&mut self, x: &X, keycode: Keycode, down: bool) -> Outcome {
        track(&mut self.held, keycode, down);
        self.device.key(x, keycode, down)
    }
}

/// Notes a press or release in a list of what is held. Returns whether it was held before.
pub fn track(held: &mut Vec<u8>, item: u8, down: bool) -> bool {
    let was_held = held.contains(&item);
    held.retain(|&other| other != item);
    held.extend(down.then_some(item));
    was_held
}
