//! A connection to the X server, its atoms, and what can go wrong on it.

use agora_api::{Code, Error, Rect};
use x11rb::connection::Connection;
use x11rb::errors::{ConnectionError, ReplyError, ReplyOrIdError};
use x11rb::protocol::xproto::{
    Atom, AtomEnum, ConnectionExt as _, CreateWindowAux, EventMask, PropMode, Rectangle, Window,
    WindowClass,
};
use x11rb::rust_connection::RustConnection;
use x11rb::wrapper::ConnectionExt as _;

/// How much of a window's property is read, in 4-byte units.
const PROPERTY_LENGTH: u32 = 256;

x11rb::atom_manager! {
    pub Atoms: AtomsCookie {
        AT_SPI_BUS, CLIPBOARD, INCR, TARGETS, TEXT, UTF8_STRING,
        TEXT_PLAIN_UTF8: b"text/plain;charset=utf-8",
        WM_DELETE_WINDOW, WM_PROTOCOLS, WM_STATE, WM_TAKE_FOCUS, WM_WINDOW_ROLE,
        _NET_ACTIVE_WINDOW, _NET_CLIENT_LIST, _NET_CLIENT_LIST_STACKING, _NET_CLOSE_WINDOW, _NET_CURRENT_DESKTOP,
        _NET_DESKTOP_GEOMETRY, _NET_DESKTOP_VIEWPORT, _NET_FRAME_EXTENTS, _NET_MOVERESIZE_WINDOW,
        _NET_NUMBER_OF_DESKTOPS, _NET_SUPPORTED, _NET_SUPPORTING_WM_CHECK, _NET_WM_DESKTOP, _NET_WM_NAME,
        _NET_WM_PID, _NET_WM_PING, _NET_WM_STATE, _NET_WM_STATE_FULLSCREEN, _NET_WM_STATE_MAXIMIZED_HORZ,
        _NET_WM_STATE_MAXIMIZED_VERT, _NET_WM_WINDOW_TYPE, _NET_WM_WINDOW_TYPE_DIALOG, _NET_WM_WINDOW_TYPE_NORMAL,
        _NET_WM_WINDOW_TYPE_MENU, _NET_WM_WINDOW_TYPE_SPLASH, _NET_WORKAREA,
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("the display failed ({0}); try again")]
    X(#[from] ReplyOrIdError),
    #[error(transparent)]
    Refused(#[from] Error),
}

pub type Outcome<T = ()> = Result<T, Fault>;

impl From<ConnectionError> for Fault {
    fn from(error: ConnectionError) -> Self {
        Self::X(error.into())
    }
}

impl From<ReplyError> for Fault {
    fn from(error: ReplyError) -> Self {
        Self::X(error.into())
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(error) => error,
            Fault::X(_) => Error::new(Code::Unavailable, fault.to_string()),
        }
    }
}

pub fn rectangle(rect: Rect) -> Rectangle {
    Rectangle {
        x: rect.x as i16,
        y: rect.y as i16,
        width: rect.width as u16,
        height: rect.height as u16,
    }
}

pub fn latin1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

pub struct X {
    pub connection: RustConnection,
    pub root: Window,
    pub atoms: Atoms,
}

impl X {
    pub fn new(connection: RustConnection) -> Outcome<Self> {
        let atoms = Atoms::new(&connection)?.reply()?;
        Ok(Self {
            root: connection.setup().roots[0].root,
            atoms,
            connection,
        })
    }

    /// A window that is never shown, to hold properties and receive messages.
    pub fn hidden_window(&self, events: EventMask) -> Outcome<Window> {
        let window = self.connection.generate_id()?;
        let attributes = CreateWindowAux::new()
            .override_redirect(1)
            .event_mask(events);
        self.connection.create_window(
            0,
            window,
            self.root,
            -1,
            -1,
            1,
            1,
            0,
            WindowClass::INPUT_ONLY,
            0,
            &attributes,
        )?;
        Ok(window)
    }

    /// A property of 32-bit items; empty if it is missing or of another kind.
    pub fn numbers(&self, window: Window, property: impl Into<Atom>) -> Outcome<Vec<u32>> {
        let reply = self
            .connection
            .get_property(false, window, property, AtomEnum::ANY, 0, PROPERTY_LENGTH)?
            .reply()?;
        Ok(reply.value32().into_iter().flatten().collect())
    }

    /// A text property; empty if it is missing.
    pub fn text(&self, window: Window, property: impl Into<Atom>) -> Outcome<String> {
        let reply = self
            .connection
            .get_property(false, window, property, AtomEnum::ANY, 0, PROPERTY_LENGTH)?
            .reply()?;
        let is_latin1 = reply.type_ == Atom::from(AtomEnum::STRING);
        Ok(if is_latin1 {
            latin1(&reply.value)
        } else {
            String::from_utf8_lossy(&reply.value).into_owned()
        })
    }

    pub fn set_numbers(
        &self,
        window: Window,
        property: Atom,
        kind: impl Into<Atom>,
        items: &[u32],
    ) -> Outcome {
        self.connection
            .change_property32(PropMode::REPLACE, window, property, kind, items)?;
        Ok(())
    }

    /// The top-level window at a point, or `NONE`.
    pub fn window_at(&self, (x, y): (i32, i32)) -> Outcome<Window> {
        Ok(self
            .connection
            .translate_coordinates(self.root, self.root, x as i16, y as i16)?
            .reply()?
            .child)
    }

    /// Whether one connection made both windows.
    pub fn same_client(&self, a: Window, b: Window) -> bool {
        (a ^ b) & !self.connection.setup().resource_id_mask == 0
    }
}
