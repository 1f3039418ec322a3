//! What the window manager tells other programs, in properties of the root window.

use agora_api::{Size, WindowId};
use x11rb::NONE;
use x11rb::protocol::xproto::{AtomEnum, PropMode, Window};
use x11rb::wrapper::ConnectionExt as _;

use crate::x::{Outcome, X};

pub fn announce(x: &X, check: Window) -> Outcome {
    let atoms = &x.atoms;
    let supported = [
        atoms._NET_ACTIVE_WINDOW,
        atoms._NET_CLIENT_LIST,
        atoms._NET_CLIENT_LIST_STACKING,
        atoms._NET_CLOSE_WINDOW,
        atoms._NET_CURRENT_DESKTOP,
        atoms._NET_DESKTOP_GEOMETRY,
        atoms._NET_DESKTOP_VIEWPORT,
        atoms._NET_FRAME_EXTENTS,
        atoms._NET_MOVERESIZE_WINDOW,
        atoms._NET_NUMBER_OF_DESKTOPS,
        atoms._NET_SUPPORTING_WM_CHECK,
        atoms._NET_WM_DESKTOP,
        atoms._NET_WM_NAME,
        atoms._NET_WM_PING,
        atoms._NET_WM_STATE,
        atoms._NET_WM_STATE_FULLSCREEN,
        atoms._NET_WM_STATE_MAXIMIZED_HORZ,
        atoms._NET_WM_STATE_MAXIMIZED_VERT,
        atoms._NET_WM_WINDOW_TYPE,
        atoms._NET_WM_WINDOW_TYPE_DIALOG,
        atoms._NET_WM_WINDOW_TYPE_NORMAL,
        atoms._NET_WORKAREA,
    ];
    x.set_numbers(x.root, atoms._NET_SUPPORTED, AtomEnum::ATOM, &supported)?;
    x.connection.change_property8(
        PropMode::REPLACE,
        check,
        atoms._NET_WM_NAME,
        atoms.UTF8_STRING,
        b"Agora",
    )?;
    x.set_numbers(
        check,
        atoms._NET_SUPPORTING_WM_CHECK,
        AtomEnum::WINDOW,
        &[check],
    )?;
    x.set_numbers(
        x.root,
        atoms._NET_SUPPORTING_WM_CHECK,
        AtomEnum::WINDOW,
        &[check],
    )?;
    x.set_numbers(
        x.root,
        atoms._NET_NUMBER_OF_DESKTOPS,
        AtomEnum::CARDINAL,
        &[1],
    )?;
    x.set_numbers(x.root, atoms._NET_CURRENT_DESKTOP, AtomEnum::CARDINAL, &[0])?;
    x.set_numbers(
        x.root,
        atoms._NET_DESKTOP_VIEWPORT,
        AtomEnum::CARDINAL,
        &[0, 0],
    )?;
    publish_windows(x, &[], &[], None)
}

pub fn publish_size(x: &X, Size { width, height }: Size) -> Outcome {
    x.set_numbers(
        x.root,
        x.atoms._NET_DESKTOP_GEOMETRY,
        AtomEnum::CARDINAL,
        &[width, height],
    )?;
    x.set_numbers(
        x.root,
        x.atoms._NET_WORKAREA,
        AtomEnum::CARDINAL,
        &[0, 0, width, height],
    )
}

pub fn publish_windows(
    x: &X,
    by_age: &[WindowId],
    stack: &[WindowId],
    active: Option<WindowId>,
) -> Outcome {
    let raw = |ids: &[WindowId]| ids.iter().map(|id| id.0).collect::<Vec<_>>();
    x.set_numbers(
        x.root,
        x.atoms._NET_CLIENT_LIST,
        AtomEnum::WINDOW,
        &raw(by_age),
    )?;
    x.set_numbers(
        x.root,
        x.atoms._NET_CLIENT_LIST_STACKING,
        AtomEnum::WINDOW,
        &raw(stack),
    )?;
    x.set_numbers(
        x.root,
        x.atoms._NET_ACTIVE_WINDOW,
        AtomEnum::WINDOW,
        &[active.map_or(NONE, |id| id.0)],
    )
}
