//! One managed window: what its app says about it, and what X has been told.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use agora_api::{Rect, Size, WindowId};
use x11rb::NONE;
use x11rb::connection::Connection;
use x11rb::properties::{WmSizeHints, WmSizeHintsSpecification};
use x11rb::protocol::composite::{ConnectionExt as _, Redirect};
use x11rb::protocol::xproto::{
    Atom, AtomEnum, CONFIGURE_NOTIFY_EVENT, ChangeWindowAttributesAux, ClientMessageEvent,
    ConfigureNotifyEvent, ConfigureWindowAux, ConnectionExt as _, CreateWindowAux, EventMask,
    Rectangle, Window, WindowClass,
};

use super::layout::{Kind, Wish};
use crate::x::{Outcome, X, rectangle};

const MAX_TITLE_CHARS: usize = 200;
const BORDER_COLOUR: u32 = 0x59_6273;
/// ICCCM's `NormalState`.
const NORMAL_STATE: u32 = 1;

/// It goes on counting when the display restarts.
static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);

/// What X shows of a window.
#[derive(Clone, Copy, PartialEq)]
pub struct Shown {
    pub bounds: Rect,
    pub border: u16,
    pub maximized: bool,
    pub fullscreen: bool,
}

pub struct Client {
    pub wish: Wish,
    /// Its parent: ours, and of the same size. Tools such as wmctrl misplace a window that has none.
    pub frame: Window,
    pub title: String,
    pub class: String,
    pub pid: Option<u32>,
    /// Chromium, or an app built on it.
    pub browser: bool,
    pub is_splash: bool,
    pub serial: u64,
    pub opened: Instant,
    /// `None` until X is next told, which it is even if nothing differs.
    pub shown: Option<Shown>,
    protocols: Vec<Atom>,
    redirected: bool,
}

impl Client {
    pub fn read(x: &X, id: WindowId, serial: u32) -> Outcome<Self> {
        let watched = ChangeWindowAttributesAux::new().event_mask(EventMask::PROPERTY_CHANGE);
        x.connection.change_window_attributes(id.0, &watched)?;
        let class = x
            .text(id.0, AtomEnum::WM_CLASS)?
            .split('\0')
            .nth(1)
            .unwrap_or_default()
            .to_owned();
        let role = x.text(id.0, x.atoms.WM_WINDOW_ROLE)?;
        let mut client = Self {
            wish: read_wish(x, id, serial)?,
            frame: x.connection.generate_id()?,
            title: String::new(),
            browser: class.to_lowercase().contains("chrom")
                || ["browser", "browser-window", "pop-up"].contains(&&*role),
            class: class
                .chars()
                .filter(|letter| !letter.is_control())
                .take(MAX_TITLE_CHARS)
                .collect(),
            pid: x.numbers(id.0, x.atoms._NET_WM_PID)?.first().copied(),
            is_splash: x
                .numbers(id.0, x.atoms._NET_WM_WINDOW_TYPE)?
                .contains(&x.atoms._NET_WM_WINDOW_TYPE_SPLASH),
            serial: NEXT_SERIAL.fetch_add(1, Ordering::Relaxed),
            opened: Instant::now(),
            shown: None,
            protocols: Vec::new(),
            redirected: false,
        };
        client.reread(x)?;
        x.set_numbers(
            id.0,
            x.atoms.WM_STATE,
            x.atoms.WM_STATE,
            &[NORMAL_STATE, NONE],
        )?;
        x.set_numbers(id.0, x.atoms._NET_WM_DESKTOP, AtomEnum::CARDINAL, &[0])?;
        client.put_in_frame(x)?;
        Ok(client)
    }

    fn put_in_frame(&self, x: &X) -> Outcome {
        let (window, events) = (
            self.id().0,
            EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY,
        );
        let frame = CreateWindowAux::new()
            .event_mask(events)
            .border_pixel(BORDER_COLOUR);
        x.connection.create_window(
            0,
            self.frame,
            x.root,
            0,
            0,
            1,
            1,
            0,
            WindowClass::INPUT_OUTPUT,
            0,
            &frame,
        )?;
        x.connection.reparent_window(window, self.frame, 0, 0)?;
        x.connection.map_window(window)?;
        Ok(())
    }

    /// Hands the window back, if it still exists, so that its app can show it again.
    pub fn withdraw(self, x: &X) -> Outcome {
        let Rect {
            x: left, y: top, ..
        } = self.shown.map(|shown| shown.bounds).unwrap_or_default();
        // An app may have moved it into a window of its own.
        if x.connection
            .query_tree(self.frame)?
            .reply()?
            .children
            .contains(&self.id().0)
        {
            x.connection
                .reparent_window(self.id().0, x.root, left as i16, top as i16)?;
            x.connection
                .delete_property(self.id().0, x.atoms.WM_STATE)?;
        }
        x.connection.destroy_window(self.frame)?;
        Ok(())
    }

    /// Reads the properties that apps change while a window is open.
    pub fn reread(&mut self, x: &X) -> Outcome {
        let window = self.id().0;
        let mut title = x.text(window, x.atoms._NET_WM_NAME)?;
        if title.is_empty() {
            title = x.text(window, AtomEnum::WM_NAME)?;
        }
        // Chromium names its window after the address of a page that has no title.
        let title = agora_api::secrets::hide_in_text(&title);
        self.title = title.chars().take(MAX_TITLE_CHARS).collect();
        self.protocols = x.numbers(window, x.atoms.WM_PROTOCOLS)?;
        Ok(())
    }

    pub fn id(&self) -> WindowId {
        self.wish.id
    }

    pub fn understands(&self, protocol: Atom) -> bool {
        self.protocols.contains(&protocol)
    }

    /// Sends a `WM_PROTOCOLS` message, if the app understands it.
    pub fn tell(&self, x: &X, protocol: Atom, stamp: u32) -> Outcome<bool> {
        let (window, understood) = (self.id().0, self.understands(protocol));
        if understood {
            let message = ClientMessageEvent::new(
                32,
                window,
                x.atoms.WM_PROTOCOLS,
                [protocol, stamp, window, 0, 0],
            );
            x.connection
                .send_event(false, window, EventMask::NO_EVENT, message)?;
        }
        Ok(understood)
    }

    /// Gives the window a picture of its own, so that it can be captured while covered.
    /// That costs a copy of all it draws, so windows that were never covered go without.
    pub fn keep_picture(&mut self, x: &X) -> Outcome {
        if !std::mem::replace(&mut self.redirected, true) {
            x.connection
                .composite_redirect_window(self.frame, Redirect::AUTOMATIC)?;
        }
        Ok(())
    }

    pub fn show(&mut self, x: &X, wanted: Shown) -> Outcome {
        if self.shown.replace(wanted) == Some(wanted) {
            return Ok(());
        }
        let (window, atoms) = (self.id().0, &x.atoms);
        let states = [
            wanted
                .maximized
                .then_some(atoms._NET_WM_STATE_MAXIMIZED_HORZ),
            wanted
                .maximized
                .then_some(atoms._NET_WM_STATE_MAXIMIZED_VERT),
            wanted.fullscreen.then_some(atoms._NET_WM_STATE_FULLSCREEN),
        ];
        x.set_numbers(
            window,
            atoms._NET_WM_STATE,
            AtomEnum::ATOM,
            &states.into_iter().flatten().collect::<Vec<_>>(),
        )?;
        let (bounds, border) = (wanted.bounds, u32::from(wanted.border));
        x.set_numbers(
            window,
            atoms._NET_FRAME_EXTENTS,
            AtomEnum::CARDINAL,
            &[border; 4],
        )?;
        let sized = ConfigureWindowAux::new()
            .width(bounds.width)
            .height(bounds.height);
        let placed = sized
            .x(bounds.x - border as i32)
            .y(bounds.y - border as i32)
            .border_width(border);
        x.connection.configure_window(self.frame, &placed)?;
        x.connection
            .configure_window(window, &sized.border_width(0))?;
        let Rectangle {
            x: left,
            y: top,
            width,
            height,
        } = rectangle(bounds);
        let notice = ConfigureNotifyEvent {
            response_type: CONFIGURE_NOTIFY_EVENT,
            event: window,
            window,
            x: left,
            y: top,
            width,
            height,
            ..ConfigureNotifyEvent::default()
        };
        // ICCCM: an app that asked for a change waits for this, even if nothing changed.
        x.connection
            .send_event(false, window, EventMask::STRUCTURE_NOTIFY, notice)?;
        Ok(())
    }
}

fn read_wish(x: &X, id: WindowId, serial: u32) -> Outcome<Wish> {
    let geometry = x.connection.get_geometry(id.0)?.reply()?;
    // Malformed hints count as none.
    let hints = WmSizeHints::get_normal_hints(&x.connection, id.0)?
        .reply()
        .ok()
        .flatten()
        .unwrap_or_default();
    let parent = x
        .numbers(id.0, AtomEnum::WM_TRANSIENT_FOR)?
        .first()
        .copied()
        .filter(|&parent| parent != NONE);
    let types = x.numbers(id.0, x.atoms._NET_WM_WINDOW_TYPE)?;
    let states = x.numbers(id.0, x.atoms._NET_WM_STATE)?;
    let kind = if hints
        .min_size
        .is_some_and(|least| least.0 > 0 && Some(least) == hints.max_size)
    {
        Kind::FixedSize
    } else if parent.is_some()
        || !(types.is_empty() || types.contains(&x.atoms._NET_WM_WINDOW_TYPE_NORMAL))
    {
        Kind::Dialog
    } else {
        Kind::Normal
    };
    // Toolkits claim to have chosen 0,0 when they chose nothing. Only a user can keep a dialog off its parent.
    let chosen = hints.position.filter(|(by, ..)| {
        parent.is_none() || matches!(by, WmSizeHintsSpecification::UserSpecified)
    });
    let position = chosen
        .map(|_| (geometry.x.into(), geometry.y.into()))
        .filter(|&at| at != (0, 0));
    Ok(Wish {
        id,
        kind,
        parent: parent.map(WindowId),
        size: Size {
            width: geometry.width.into(),
            height: geometry.height.into(),
        },
        position,
        serial,
        pinned: false,
        maximized: states.contains(&x.atoms._NET_WM_STATE_MAXIMIZED_VERT),
        fullscreen: states.contains(&x.atoms._NET_WM_STATE_FULLSCREEN),
    })
}
