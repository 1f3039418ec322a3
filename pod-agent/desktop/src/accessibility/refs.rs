//! Gives out the refs of apps' controls. A ref names a control as it was read, and is never given to another.

use std::collections::HashMap;

use agora_api::{Rect, WindowId};
use agora_outline::Ref;

use super::object::Address;
use super::vocabulary::Role;
use crate::Window;

/// Beyond this, a window's refs that its last reading did not have are forgotten.
const MAX_KEPT: usize = 20_000;

/// What a control is known by. One that is renamed, or whose row shows another record, is another control.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Identity {
    pub address: Address,
    pub role: Role,
    pub words: String,
}

#[derive(Default)]
pub struct Refs {
    last: u32,
    windows: HashMap<WindowId, Known>,
}

#[derive(Default)]
struct Known {
    /// X gives the id of a window that has closed to a later one.
    serial: u64,
    refs: HashMap<Identity, Ref>,
    /// Apps make some controls anew at each change. One with the same role and words in the same place is the same.
    by_place: HashMap<(Role, String, Rect), Ref>,
}

impl Refs {
    pub fn last(&self) -> u32 {
        self.last
    }

    /// Refs up to `last` may be in agents' hands from before a suspend.
    pub fn skip_to(&mut self, last: u32) {
        self.last = self.last.max(last);
    }

    /// Forgets the windows that are not among `open`, each given with its serial number.
    pub fn keep_only(&mut self, open: &[(WindowId, u64)]) {
        self.windows
            .retain(|id, known| open.contains(&(*id, known.serial)));
    }

    pub fn window_of(&self, wanted: Ref) -> Option<WindowId> {
        let mut windows = self.windows.iter();
        let found = windows.find(|(_, known)| known.refs.values().any(|id| *id == wanted));
        found.map(|(window, _)| *window)
    }

    pub(super) fn of(&mut self, window: &Window, identity: Identity, bounds: Rect) -> Ref {
        let known = self.windows.entry(window.id).or_insert_with(|| Known {
            serial: window.serial,
            ..Known::default()
        });
        let place = (identity.role, identity.words.clone(), bounds);
        // Fields and rows that look alike hold different things, so only buttons are known by their place.
        let is_button = matches!(identity.role, Role::Button | Role::Toggle);
        let id = *known.refs.entry(identity).or_insert_with(|| {
            known.by_place.get(&place).copied().unwrap_or_else(|| {
                self.last += 1;
                Ref(self.last)
            })
        });
        if is_button {
            known.by_place.insert(place, id);
        }
        id
    }

    /// Call after each reading. Only a control that it had can hand its ref on.
    pub(super) fn trim(&mut self, window: WindowId, place_of: impl Fn(&Ref) -> Option<Rect>) {
        let Some(known) = self.windows.get_mut(&window) else {
            return;
        };
        known
            .by_place
            .retain(|(.., bounds), id| place_of(id) == Some(*bounds));
        if known.refs.len() > MAX_KEPT {
            known.refs.retain(|_, id| place_of(id).is_some());
        }
    }
}
