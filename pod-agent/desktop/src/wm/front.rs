//! Which window is in front.
//!
//! Tiles stay under whatever floats, which a click on a tile would otherwise lose behind them. So
//! a tile that someone asks to see is *lifted*, and stacked as if it floated.

use agora_api::{Layout, Result, WindowId};

use super::WindowManager;
use super::client::Client;

#[derive(Clone, Copy)]
pub enum Lifted {
    /// A cursor has asked for it.
    Focused(WindowId),
    /// It is shown to a person who has taken control.
    Presented(WindowId),
}

impl Lifted {
    fn window(self) -> WindowId {
        match self {
            Self::Focused(window) | Self::Presented(window) => window,
        }
    }
}

impl WindowManager {
    /// Brings a window to the front of its kind, with its dialogs above it. One that floats ends another's lift.
    pub fn raise(&mut self, window: WindowId) {
        if let Some(lifted) = self.lifted
            && !self.client(window).is_ok_and(|client| self.is_tile(client))
            && !self
                .lineage(window)
                .any(|client| client.id() == lifted.window())
        {
            self.lifted = None;
            self.stale = true;
        }
        if self.by_use.last() == Some(&window) {
            return;
        }
        let mut order = self.by_use.clone();
        order.sort_by_cached_key(|&other| {
            self.lineage(other).position(|client| client.id() == window)
        });
        self.by_use = order;
        self.stale = true;
    }

    pub fn lift(&mut self, window: WindowId) {
        self.raise(window);
        self.lifted = Some(Lifted::Focused(window));
        self.stale = true;
    }

    /// Lifts a new app's window, unless that would cover the page that a person is being shown.
    pub fn lift_unless_presenting(&mut self, window: WindowId) {
        if self.may_rise(window) {
            self.lift(window);
        }
    }

    pub fn present(&mut self, window: WindowId) -> Result<()> {
        self.client(window)?;
        self.lift(window);
        self.lifted = Some(Lifted::Presented(window));
        Ok(())
    }

    pub fn stop_presenting(&mut self) {
        if let Some(Lifted::Presented(_)) = self.lifted {
            self.lifted = None;
            self.stale = true;
        }
    }

    /// Whether a window may come to the front of its own accord. While a person is shown a page, no
    /// other app may: one that is starting after a resume would cover the form that they are filling in.
    pub(super) fn may_rise(&self, window: WindowId) -> bool {
        let is_browsers = |window| self.lineage(window).any(|client| client.browser);
        match self.lifted {
            Some(Lifted::Presented(presented)) => !is_browsers(presented) || is_browsers(window),
            Some(Lifted::Focused(_)) | None => true,
        }
    }

    /// Back to front.
    pub(super) fn wanted_stack(&self) -> Vec<WindowId> {
        let lifted = self.lifted.map(Lifted::window);
        let stays_under = |client: &Client| self.is_tile(client) && lifted != Some(client.id());
        let mut wanted = self.by_use.clone();
        wanted.sort_by_cached_key(|&window| !self.client(window).is_ok_and(stays_under));
        wanted
    }

    fn is_tile(&self, client: &Client) -> bool {
        let layout = self.config.layout;
        layout == Layout::Tile && client.wish.follows(layout) && !client.wish.fills_screen()
    }
}
