//! Carries out one holder's steps on its seat.

use std::time::Instant;

use agora_api::WindowId;
use x11rb::errors::ReplyOrIdError;
use x11rb::protocol::xproto::{Keycode, ModMask};
use x11rb::wrapper::ConnectionExt as _;
use xkeysym::Keysym;

use super::hand::{BrowserKeyboard, Focus, Hand, Holder, track};
use super::keymap::{Keymap, Lease, Stroke};
use super::pool::{CORE, Device};
use super::step::{Point, Step, is_wheel};
use crate::wm::{self, WindowManager};
use crate::x::{Fault, Outcome, X};

const SPACER_PINGS: usize = 4;

pub struct Performer<'a> {
    pub x: &'a X,
    pub wm: &'a mut WindowManager,
    pub keymap: &'a mut Keymap,
    pub browser: &'a mut BrowserKeyboard,
    pub holder: &'a Holder,
    pub hand: &'a mut Hand,
    pub seat: Device,
    pub stamp: u32,
    /// The window that was sent a ping with `stamp`, after the last key.
    pub pinged: Option<WindowId>,
}

impl Performer<'_> {
    /// Returns how many steps were done: fewer than all if spare keycodes ran out.
    pub fn perform(&mut self, steps: &[Step]) -> Outcome<usize> {
        let mut done = 0;
        for run in steps.chunk_by(|a, b| a.is_keyboard() && b.is_keyboard()) {
            match run[0] {
                Step::Move(point) => self.move_to(point)?,
                Step::Button { button, down } => self.button(button, down)?,
                Step::Focus(window) => self.focus(window)?,
                Step::Pause(_) => {}
                Step::Key { .. } | Step::Char(_) => match self.keyboard(run)? {
                    sent if sent < run.len() => return Ok(done + sent),
                    _ => {}
                },
            }
            done += run.len();
        }
        Ok(done)
    }

    fn move_to(&mut self, Point { x, y, within }: Point) -> Outcome {
        let mut position = (x, y);
        if let Some(window) = within {
            let bounds = self.wm.bounds(window)?;
            position = (bounds.x + x, bounds.y + y);
            self.wm.uncover(self.x, window, position)?;
        }
        self.hand.position = Some(position);
        self.seat.move_to(self.x, position)
    }

    fn button(&mut self, button: u8, down: bool) -> Outcome {
        if down && !is_wheel(button) {
            self.hand.commanded = Some(Instant::now());
            if let Some(window) = self
                .wm
                .managed_at(self.x, self.hand.position.unwrap_or_default())?
            {
                self.wm.raise(window);
                self.focus(window)?;
            }
        }
        track(&mut self.hand.buttons, button, down);
        self.seat.button(self.x, button, down)
    }

    /// Gives the seat's keys to `window`, and fails if it has closed.
    fn focus(&mut self, window: WindowId) -> Outcome {
        let is_browser = self.wm.client(window)?.browser;
        self.wm.settle(self.x)?;
        let refused = |fault| match fault {
            Fault::X(ReplyOrIdError::X11Error(_)) => wm::gone(window).into(),
            other => other,
        };
        self.seat
            .focus(self.x, Some(window))?
            .check()
            .map_err(|error| refused(error.into()))?;
        self.hand.focus = Focus::On(window);
        if is_browser {
            self.browser
                .borrow(self.x, self.holder, window, &self.hand.modifiers)
                .map_err(refused)
        } else {
            self.browser.take_back_from(self.x, self.holder)
        }
    }

    fn keyboard(&mut self, steps: &[Step]) -> Outcome<usize> {
        // Modifiers alone need no window, as they may be meant for a click.
        let needs_window = steps
            .iter()
            .filter_map(|step| step.presses())
            .any(|keysym| !keysym.is_modifier_key());
        let window = if needs_window {
            Some(self.hand.focus.window(self.wm)?)
        } else {
            None
        };
        window.map(|window| self.focus(window)).transpose()?;
        if steps.iter().any(|step| matches!(step, Step::Char(_))) {
            self.keyboard_in_use().unlock(self.x)?;
        }
        let strokes = self.strokes(steps, window)?;
        for (&step, &stroke) in steps.iter().zip(&strokes) {
            stroke.map(|stroke| self.strike(step, stroke)).transpose()?;
        }
        if let Some(window) = window.filter(|_| !strokes.is_empty()) {
            let understood =
                self.wm
                    .client(window)?
                    .tell(self.x, self.x.atoms._NET_WM_PING, self.stamp)?;
            self.pinged = understood.then_some(window);
        }
        Ok(strokes.len())
    }

    /// The key for each step, as far as spare keycodes last. A step that needs none has `None`.
    fn strokes(
        &mut self,
        steps: &[Step],
        window: Option<WindowId>,
    ) -> Outcome<Vec<Option<Stroke>>> {
        let lease = window.map(|window| Lease {
            window,
            stamp: self.stamp,
            for_browser: self.browser.is_with(self.holder),
        });
        self.keymap.reload(self.x)?;
        let strokes = steps.iter().map_while(|&step| {
            let (Step::Key { keysym, .. } | Step::Char(keysym)) = step else {
                return None;
            };
            match (self.keymap.fixed(keysym), lease) {
                (None, Some(lease)) if step.presses().is_some() => {
                    self.keymap.lend(keysym, lease).map(Some)
                }
                (fixed, _) => Some(fixed),
            }
        });
        let strokes = strokes.collect();
        let is_remapped = self.keymap.send(self.x)?;
        window
            .filter(|_| is_remapped && self.browser.is_with(self.holder))
            .map(|it| self.let_gtk_read(it))
            .transpose()?;
        Ok(strokes)
    }

    /// Chromium gets keys on one connection and, through GTK, the keyboard map on another, and takes an event from each
    /// in turn. Events that mean nothing keep the keys from overtaking the map.
    fn let_gtk_read(&self, window: WindowId) -> Outcome {
        self.x.connection.sync()?;
        (0..SPACER_PINGS).try_for_each(|_| {
            self.wm
                .client(window)?
                .tell(self.x, self.x.atoms._NET_WM_PING, 0)
                .map(drop)
        })
    }

    fn strike(&mut self, step: Step, stroke: Stroke) -> Outcome {
        match step {
            Step::Key { keysym, down } if keysym.is_modifier_key() => {
                self.modifier(stroke.keycode(), down)
            }
            Step::Key { down: false, .. } => self.release(stroke.keycode()),
            Step::Key { .. } if !matches!(stroke, Stroke::Lent(_)) => {
                self.hand.commanded = Some(Instant::now());
                self.press(stroke)
            }
            _ => {
                self.hand.commanded = None;
                self.press(stroke)?;
                self.release(stroke.keycode())
            }
        }
    }

    /// An agent's held Shift acts on what it types. A person sends the character that they mean, from any layout.
    fn press(&mut self, stroke: Stroke) -> Outcome {
        let shift_keys = [Keysym::Shift_L, Keysym::Shift_R]
            .into_iter()
            .filter_map(|shift| self.keymap.fixed(shift));
        let (held, free): (Vec<_>, Vec<_>) = shift_keys
            .map(Stroke::keycode)
            .partition(|keycode| self.hand.modifiers.contains(keycode));
        let (toggled, to) = match stroke {
            Stroke::Shifted(_) if held.is_empty() => (&free[..free.len().min(1)], true),
            Stroke::Unshifted(_) if *self.holder == Holder::Person => (&held[..], false),
            _ => (&[][..], false),
        };
        toggled.iter().try_for_each(|&shift| self.send(shift, to))?;
        if track(&mut self.hand.keys, stroke.keycode(), true) {
            // The server repeats nothing by itself, so this is the person's own keyboard repeating.
            self.send(stroke.keycode(), false)?;
        }
        let is_shifted = if toggled.is_empty() {
            !held.is_empty()
        } else {
            to
        };
        if is_shifted && !self.browser.is_with(self.holder) {
            // Qt 5 reads every key by the state of the core keyboard, whichever keyboard it came from.
            CORE.lock(self.x, ModMask::SHIFT)?;
            self.send(stroke.keycode(), true)?;
            CORE.unlock(self.x)?;
        } else {
            self.send(stroke.keycode(), true)?;
        }
        toggled.iter().try_for_each(|&shift| self.send(shift, !to))
    }

    fn release(&mut self, keycode: Keycode) -> Outcome {
        track(&mut self.hand.keys, keycode, false);
        self.send_to_both(keycode, false)
    }

    /// The seat's own keyboard always has its modifiers, since its clicks carry them.
    fn modifier(&mut self, keycode: Keycode, down: bool) -> Outcome {
        if track(&mut self.hand.modifiers, keycode, down) == down {
            Ok(())
        } else {
            self.send_to_both(keycode, down)
        }
    }

    fn send_to_both(&mut self, keycode: Keycode, down: bool) -> Outcome {
        if self.browser.is_with(self.holder) {
            self.seat.key(self.x, keycode, down)?;
        }
        self.send(keycode, down)
    }

    fn send(&mut self, keycode: Keycode, down: bool) -> Outcome {
        if self.browser.is_with(self.holder) {
            self.browser.key(self.x, keycode, down)
        } else {
            self.seat.key(self.x, keycode, down)
        }
    }

    fn keyboard_in_use(&self) -> Device {
        if self.browser.is_with(self.holder) {
            self.browser.device
        } else {
            self.seat
        }
    }
}
