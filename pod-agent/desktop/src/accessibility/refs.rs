//! Gives out the refs of apps' controls. A ref names a control as it was read, and is never given to another.

use std::collections::HashMap;

use agora_api::WindowId;
use agora_outline::Ref;

use super::object::Address;
use super::vocabulary::Role;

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

struct Known {
    /// X gives the id of a window that has closed to a later one.
    serial: u64,
    refs: HashMap<Identity, Ref>,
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

    pub(super) fn of(&mut self, window: WindowId, serial: u64, identity: Identity) -> Ref {
        let refs = HashMap::new();
        let known = self.windows.entry(window).or_insert(Known { serial, refs });
        *known.refs.entry(identity).or_insert_with(|| {
            self.last += 1;
            Ref(self.last)
        })
    }

    pub(super) fn trim(&mut self, window: WindowId, is_current: impl Fn(&Ref) -> bool) {
        if let Some(known) = self
            .windows
            .get_mut(&window)
            .filter(|it| it.refs.len() > MAX_KEPT)
        {
            known.refs.retain(|_, id| is_current(id));
        }
    }
}
