//! The X server's master devices, and the events that we send through them.
//!
//! All are made before any app connects and none is ever removed, since Chromium and GTK crash when devices come
//! and go. One connection drives them all: XTEST acts on whichever is the connection's client pointer.

use agora_api::{Code, Error, Size, WindowId};
use x11rb::cookie::VoidCookie;
use x11rb::protocol::xinput::{
    self, ConnectionExt as _, DeviceType, HierarchyChange, HierarchyChangeData,
    HierarchyChangeDataAddMaster,
};
use x11rb::protocol::xkb::{self, ConnectionExt as _};
use x11rb::protocol::xproto::{self, ConnectionExt as _, InputFocus, Keycode, ModMask};
use x11rb::protocol::xtest::ConnectionExt as _;
use x11rb::rust_connection::RustConnection;
use x11rb::{CURRENT_TIME, NONE};

use crate::x::{Outcome, X};

/// Each seat takes four device ids, and a key from id 128 or above crashes the server. That leaves room for thirty:
/// these, the person's, and the browser's keyboard.
pub const AGENT_SEATS: usize = 28;

/// The devices that the server starts with. Apps read their keyboard map from this keyboard.
pub const CORE: Device = Device { pointer: 2 };

/// A master pointer and the keyboard paired with it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Device {
    pointer: u16,
}

pub struct Pool {
    pub agents: Vec<Device>,
    pub person: Device,
    /// Chromium takes keys only from the newest keyboard, so every seat borrows this one for it.
    pub browser: Device,
}

impl Pool {
    pub fn create(x: &X) -> Outcome<Self> {
        x.connection.xinput_xi_query_version(2, 2)?.reply()?;
        x.connection.xkb_use_extension(1, 0)?.reply()?;
        let additions: Vec<_> = (0..AGENT_SEATS + 2).map(addition).collect();
        x.connection
            .xinput_xi_change_hierarchy(&additions)?
            .check()?;
        let all = x
            .connection
            .xinput_xi_query_device(xinput::Device::ALL_MASTER)?
            .reply()?
            .infos;
        let pointers = all
            .iter()
            .filter(|info| info.type_ == DeviceType::MASTER_POINTER);
        let devices: Vec<_> = pointers
            .map(|info| Device {
                pointer: info.deviceid,
            })
            .collect();
        for device in &devices {
            device.park(x)?;
        }
        match devices[..] {
            [CORE, ref agents @ .., person, browser] => Ok(Self {
                agents: agents.to_vec(),
                person,
                browser,
            }),
            _ => Err(Error::new(Code::Unavailable, "the X server made no input seats").into()),
        }
    }
}

fn addition(index: usize) -> HierarchyChange {
    let name = format!("Agora {index:02}").into_bytes();
    let len = 2 + name.len().div_ceil(4) as u16;
    let master = HierarchyChangeDataAddMaster {
        send_core: true,
        enable: true,
        name,
    };
    HierarchyChange {
        len,
        data: HierarchyChangeData::AddMaster(master),
    }
}

impl Device {
    /// Makes the requests that name no device act on this one.
    pub fn select(self, x: &X) -> Outcome {
        x.connection
            .xinput_xi_set_client_pointer(NONE, self.pointer)?;
        Ok(())
    }

    /// If the window closes, keys go nowhere, rather than to whatever is under the pointer.
    pub fn focus(self, x: &X, window: Option<WindowId>) -> Outcome<VoidCookie<'_, RustConnection>> {
        self.select(x)?;
        Ok(x.connection.set_input_focus(
            InputFocus::NONE,
            window.map_or(NONE, |window| window.0),
            CURRENT_TIME,
        )?)
    }

    pub fn key(self, x: &X, keycode: Keycode, down: bool) -> Outcome {
        self.fake(
            x,
            if down {
                xproto::KEY_PRESS_EVENT
            } else {
                xproto::KEY_RELEASE_EVENT
            },
            keycode,
            (0, 0),
        )
    }

    pub fn button(self, x: &X, button: u8, down: bool) -> Outcome {
        self.fake(
            x,
            if down {
                xproto::BUTTON_PRESS_EVENT
            } else {
                xproto::BUTTON_RELEASE_EVENT
            },
            button,
            (0, 0),
        )
    }

    pub fn move_to(self, x: &X, position: (i32, i32)) -> Outcome {
        self.fake(x, xproto::MOTION_NOTIFY_EVENT, 0, position)
    }

    /// Turns Caps Lock and its like off.
    pub fn unlock(self, x: &X) -> Outcome {
        self.lock(x, ModMask::default())
    }

    /// Makes these its only locked modifiers. That sends no key to any window.
    pub fn lock(self, x: &X, modifiers: ModMask) -> Outcome {
        let (all, none) = (ModMask::from(0xffu16), ModMask::default());
        self.select(x)?;
        x.connection.xkb_latch_lock_state(
            xkb::ID::USE_CORE_KBD.into(),
            all,
            modifiers,
            false,
            xkb::Group::M1,
            none,
            false,
            0,
        )?;
        Ok(())
    }

    /// Leaves it with no focus and no locks, in the corner where it hovers over least.
    pub fn park(self, x: &X) -> Outcome {
        self.unlock(x)?;
        self.focus(x, None)?;
        self.move_to(x, (Size::MAX.width as i32, Size::MAX.height as i32))
    }

    fn fake(self, x: &X, kind: u8, detail: u8, (left, top): (i32, i32)) -> Outcome {
        self.select(x)?;
        x.connection.xtest_fake_input(
            kind,
            detail,
            CURRENT_TIME,
            x.root,
            left as i16,
            top as i16,
            0,
        )?;
        Ok(())
    }
}
