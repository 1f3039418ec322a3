//! The window manager. Requests only change its state; [`WindowManager::settle`] sends X the difference.
//!
//! Frames have no title bars. Menus and tooltips are not managed, and stay above all that is.

mod client;
mod events;
mod ewmh;
mod front;
pub mod layout;

use std::iter::successors;

use agora_api::{Code, Error, Layout, Rect, Result, Size, WindowId};
use tokio::sync::watch;
use x11rb::CURRENT_TIME;
use x11rb::protocol::composite::ConnectionExt as _;
use x11rb::protocol::xproto::{
    self, ChangeWindowAttributesAux, ConfigureWindowAux, ConnectionExt as _, EventMask, StackMode,
};

use self::client::{Client, Shown};
pub use self::events::News;
use self::front::Lifted;
use crate::drawing::popups_of;
use crate::input::pool;
use crate::x::{Outcome, X};
use crate::{Config, Window, screen};

const BACKGROUND: u32 = 0x23_2833;

/// A change of position or size. What is not given stays.
#[derive(Clone, Copy)]
pub struct Placement {
    pub x: Option<i32>,
    pub y: Option<i32>,
    pub width: Option<u32>,
    pub height: Option<u32>,
}

pub struct WindowManager {
    config: Config,
    /// Oldest first.
    clients: Vec<Client>,
    /// Least recently raised first. The last is the active window.
    by_use: Vec<WindowId>,
    /// Back to front, as X has them.
    stack: Vec<WindowId>,
    active: Option<WindowId>,
    lifted: Option<Lifted>,
    unmapped: Vec<WindowId>,
    opened: u32,
    /// Our own window, under all others.
    floor: xproto::Window,
    stale: bool,
    lists_stale: bool,
    published: watch::Sender<Vec<Window>>,
}

impl WindowManager {
    pub fn start(x: &X, config: Config, published: watch::Sender<Vec<Window>>) -> Outcome<Self> {
        let events = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
        let root = ChangeWindowAttributesAux::new()
            .event_mask(events)
            .background_pixel(BACKGROUND);
        x.connection
            .change_window_attributes(x.root, &root)?
            .check()?;
        x.connection.composite_query_version(0, 4)?.reply()?;
        let mut manager = Self {
            config,
            clients: Vec::new(),
            by_use: Vec::new(),
            stack: Vec::new(),
            active: None,
            lifted: None,
            unmapped: Vec::new(),
            opened: 0,
            floor: x.hidden_window(EventMask::NO_EVENT)?,
            stale: true,
            lists_stale: true,
            published,
        };
        ewmh::announce(x, manager.floor)?;
        manager.resize(x, config.size)?;
        Ok(manager)
    }

    pub fn size(&self) -> Size {
        self.config.size
    }

    pub fn resize(&mut self, x: &X, size: Size) -> Outcome {
        screen::resize(x, size)?;
        x.connection.clear_area(false, x.root, 0, 0, 0, 0)?;
        (self.config.size, self.stale) = (size, true);
        ewmh::publish_size(x, size)
    }

    /// Also returns every window that was moved to the layout's care.
    pub fn set_layout(&mut self, layout: Layout) {
        (self.config.layout, self.stale) = (layout, true);
        self.lifted = None;
        self.clients
            .iter_mut()
            .for_each(|client| client.wish.pinned = false);
    }

    pub fn client(&self, window: WindowId) -> Result<&Client> {
        self.clients
            .iter()
            .find(|client| client.id() == window)
            .ok_or_else(|| gone(window))
    }

    pub fn edit(&mut self, window: WindowId) -> Result<&mut Client> {
        let client = self
            .clients
            .iter_mut()
            .find(|client| client.id() == window)
            .ok_or_else(|| gone(window))?;
        self.stale = true;
        Ok(client)
    }

    pub fn bounds(&self, window: WindowId) -> Result<Rect> {
        self.client(window)?
            .shown
            .map(|shown| shown.bounds)
            .ok_or_else(|| gone(window))
    }

    pub fn active(&self) -> Option<WindowId> {
        self.active
    }

    /// The managed window at a point, unless a menu covers it.
    pub fn managed_at(&self, x: &X, position: (i32, i32)) -> Outcome<Option<WindowId>> {
        Ok(self.in_frame(x.window_at(position)?))
    }

    /// The window that input at a point reaches. A menu counts as its app's foremost window.
    pub fn window_at(&self, x: &X, position: (i32, i32)) -> Outcome<Option<WindowId>> {
        let found = x.window_at(position)?;
        let owner = || {
            self.by_use
                .iter()
                .rev()
                .copied()
                .find(|window| x.same_client(window.0, found))
        };
        Ok(self.in_frame(found).or_else(owner))
    }

    /// The managed windows of the app that made `window`, which may have closed. The foremost comes first.
    pub fn windows_of_app(&self, x: &X, window: WindowId) -> Vec<WindowId> {
        let all = self.by_use.iter().rev().copied();
        all.filter(|other| x.same_client(other.0, window.0))
            .collect()
    }

    /// A window of a browser that has a menu open, unless `window` is that browser's too.
    pub fn browser_with_menu(&self, x: &X, window: WindowId) -> Outcome<Option<WindowId>> {
        let is_other_browser =
            |client: &&Client| client.browser && !x.same_client(client.id().0, window.0);
        let Some(browser) = self.clients.iter().find(is_other_browser) else {
            return Ok(None);
        };
        let is_menu = |popup| {
            let types = x.numbers(popup, x.atoms._NET_WM_WINDOW_TYPE);
            types.is_ok_and(|types| types.contains(&x.atoms._NET_WM_WINDOW_TYPE_MENU))
        };
        Ok(popups_of(x, browser.id())?
            .into_iter()
            .any(is_menu)
            .then_some(browser.id()))
    }

    fn in_frame(&self, frame: xproto::Window) -> Option<WindowId> {
        self.clients
            .iter()
            .find(|client| client.frame == frame)
            .map(Client::id)
    }

    /// Raises `window` so that input at a point reaches it, or says why it would not.
    pub fn uncover(&mut self, x: &X, window: WindowId, position: (i32, i32)) -> Outcome {
        self.raise(window);
        self.settle(x)?;
        if self
            .managed_at(x, position)?
            .is_some_and(|found| found != window)
        {
            self.lift(window);
            self.settle(x)?;
        }
        let is_own_menu = x.same_client(x.window_at(position)?, window.0);
        let cause = match self.window_at(x, position)? {
            Some(found) if found == window || is_own_menu => return Ok(()),
            Some(found) => format!("{found} is at that point of {window}; move or close it"),
            None => format!("that point is no longer inside {window}; take another screenshot"),
        };
        Err(Error::new(Code::Refused, cause).into())
    }

    /// `window`, then its parent, and so on.
    pub fn lineage(&self, window: WindowId) -> impl Iterator<Item = &Client> {
        successors(self.client(window).ok(), |client| {
            self.client(client.wish.parent?).ok()
        })
    }

    pub fn place(&mut self, window: WindowId, to: Placement) -> Result<()> {
        let now = self.bounds(window)?;
        let wish = &mut self.edit(window)?.wish;
        wish.position = Some((to.x.unwrap_or(now.x), to.y.unwrap_or(now.y)));
        wish.size = Size {
            width: to.width.unwrap_or(now.width),
            height: to.height.unwrap_or(now.height),
        };
        (wish.pinned, wish.maximized, wish.fullscreen) = (true, false, false);
        Ok(())
    }

    /// Asks the app to close the window, or disconnects one that cannot be asked.
    pub fn close(&self, x: &X, window: WindowId) -> Outcome {
        if !self
            .client(window)?
            .tell(x, x.atoms.WM_DELETE_WINDOW, CURRENT_TIME)?
        {
            x.connection.kill_client(window.0)?;
        }
        Ok(())
    }

    /// Makes X, and the published list, agree with our state.
    pub fn settle(&mut self, x: &X) -> Outcome {
        if !std::mem::take(&mut self.stale) {
            return Ok(());
        }
        self.arrange(x)?;
        self.restack(x)?;
        for window in std::mem::take(&mut self.unmapped) {
            x.connection.map_window(self.client(window)?.frame)?;
        }
        self.activate(x)?;
        if std::mem::take(&mut self.lists_stale) {
            let by_age: Vec<_> = self.clients.iter().map(Client::id).collect();
            ewmh::publish_windows(x, &by_age, &self.stack, self.active)?;
        }
        let windows: Vec<_> = self
            .stack
            .iter()
            .rev()
            .filter_map(|&window| self.describe(window).ok())
            .collect();
        if *self.published.borrow() != windows {
            self.published.send_replace(windows);
        }
        Ok(())
    }

    pub fn describe(&self, id: WindowId) -> Result<Window> {
        let client = self.client(id)?;
        Ok(Window {
            id,
            title: client.title.clone(),
            class: client.class.clone(),
            pid: client.pid,
            browser: client.browser,
            bounds: self.bounds(id)?,
            parent: client.wish.parent,
            is_splash: client.is_splash,
            serial: client.serial,
            opened: client.opened,
        })
    }

    fn arrange(&mut self, x: &X) -> Outcome {
        let Config { layout, size } = self.config;
        let wishes: Vec<_> = self.clients.iter().map(|client| client.wish).collect();
        let places = layout::arrange(layout, size, &wishes);
        for (client, &bounds) in self.clients.iter_mut().zip(&places) {
            let overlapped = places
                .iter()
                .filter(|&&other| bounds.overlaps(other))
                .nth(1)
                .is_some();
            if overlapped || bounds.width > size.width || bounds.height > size.height {
                client.keep_picture(x)?;
            }
        }
        for ((client, wish), bounds) in self.clients.iter_mut().zip(wishes).zip(places) {
            let border = u16::from(!wish.follows(layout) && !wish.fills_screen());
            client.show(
                x,
                Shown {
                    bounds,
                    border,
                    maximized: wish.maximized,
                    fullscreen: wish.fullscreen,
                },
            )?;
        }
        Ok(())
    }

    fn restack(&mut self, x: &X) -> Outcome {
        let wanted = self.wanted_stack();
        let agreed = wanted
            .iter()
            .zip(&self.stack)
            .take_while(|(wanted, shown)| wanted == shown)
            .count();
        let frames = wanted
            .iter()
            .filter_map(|&window| self.client(window).ok())
            .map(|client| client.frame);
        let frames: Vec<_> = [self.floor].into_iter().chain(frames).collect();
        for &[below, frame] in frames.array_windows().skip(agreed) {
            x.connection.configure_window(
                frame,
                &ConfigureWindowAux::new()
                    .sibling(below)
                    .stack_mode(StackMode::ABOVE),
            )?;
        }
        self.lists_stale |= self.stack != wanted;
        self.stack = wanted;
        Ok(())
    }

    /// The core keyboard, which no seat uses, follows the active window: apps and xdotool expect that.
    fn activate(&mut self, x: &X) -> Outcome {
        let wanted = self.by_use.last().copied();
        if std::mem::replace(&mut self.active, wanted) == wanted {
            return Ok(());
        }
        self.lists_stale = true;
        if let Some(window) = wanted {
            pool::CORE.focus(x, Some(window))?.ignore_error();
            self.client(window)?
                .tell(x, x.atoms.WM_TAKE_FOCUS, CURRENT_TIME)?;
        }
        Ok(())
    }
}

pub fn gone(window: WindowId) -> Error {
    Error::new(
        Code::NotFound,
        format!("window {window} is not open; desktop_windows lists those that are"),
    )
}
