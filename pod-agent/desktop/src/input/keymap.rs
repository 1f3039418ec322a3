//! Finds a key for any keysym, lending a spare keycode to one that the keyboard lacks.
//!
//! An app looks a keycode up when it reads the event, not when the key was pressed. So a lent keycode keeps its
//! meaning until every app that was sent it is known to have read it, however long that takes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use agora_api::WindowId;
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConnectionExt as _, Keycode};
use xkeysym::Keysym;

use super::pool;
use crate::x::{Outcome, X};

/// Whether a key has no keysym, or that of a media key. Those are lent a keycode like any other keysym.
/// The server keeps the keys of the 0x1008fe page for itself.
fn is_spare(keysyms: &[u32]) -> bool {
    keysyms
        .iter()
        .all(|keysym| matches!(keysym, 0 | 0x1008_1000..=0x1008_1fff | 0x1008_ff00..=0x1008_ffff))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stroke {
    /// A key that gives the keysym with Shift or without.
    Plain(Keycode),
    Unshifted(Keycode),
    Shifted(Keycode),
    /// A spare key, which must not be left held.
    Lent(Keycode),
}

impl Stroke {
    pub fn keycode(self) -> Keycode {
        let (Self::Plain(keycode)
        | Self::Unshifted(keycode)
        | Self::Shifted(keycode)
        | Self::Lent(keycode)) = self;
        keycode
    }
}

/// Keys that an app may not have read yet.
#[derive(Debug, Clone, Copy)]
pub struct Lease {
    pub window: WindowId,
    /// The stamp of the ping that follows the keys.
    pub stamp: u32,
    /// Chromium goes by the keycode of a media key, whatever its keysym: it would go back or reload. So it
    /// gets the few keycodes that were unused, and other apps, which may hold them for long, get the rest.
    pub for_browser: bool,
}

#[derive(Default)]
struct Spare {
    keysym: Keysym,
    was_media_key: bool,
    leases: Vec<Lease>,
    last_stamp: u32,
}

#[derive(Default)]
pub struct Keymap {
    fixed: HashMap<Keysym, Stroke>,
    spares: BTreeMap<Keycode, Spare>,
    /// Lent keycodes that X has yet to be told of.
    unsent: BTreeMap<Keycode, Keysym>,
}

impl Keymap {
    pub fn new(x: &X) -> Outcome<Self> {
        // Toolkits take the lowest keycode, 8, to mean none.
        let spares = read(x)?
            .into_iter()
            .skip(1)
            .filter(|(_, keysyms)| is_spare(keysyms));
        let spare = |keysyms: Vec<u32>| Spare {
            was_media_key: keysyms.iter().any(|&keysym| keysym != 0),
            ..Spare::default()
        };
        Ok(Self {
            spares: spares
                .map(|(keycode, keysyms)| (keycode, spare(keysyms)))
                .collect(),
            ..Self::default()
        })
    }

    /// Reads the map again, since any app may change it.
    pub fn reload(&mut self, x: &X) -> Outcome {
        self.fixed.clear();
        for (keycode, keysyms) in read(x)? {
            let level = |index: usize| Keysym::new(keysyms.get(index).copied().unwrap_or_default());
            self.learn(keycode, level(0), level(1));
        }
        Ok(())
    }

    /// The lowest keycode wins: `<` is on a second key too, which not every app knows.
    fn learn(&mut self, keycode: Keycode, plain: Keysym, shifted: Keysym) {
        if let Some(spare) = self.spares.get_mut(&keycode) {
            spare.keysym = if plain == shifted {
                plain
            } else {
                Keysym::NoSymbol
            };
        } else if plain != shifted && (0x20..=0xff).contains(&shifted.raw()) {
            self.fixed
                .entry(plain)
                .or_insert(Stroke::Unshifted(keycode));
            self.fixed
                .entry(shifted)
                .or_insert(Stroke::Shifted(keycode));
        } else {
            self.fixed.entry(plain).or_insert(Stroke::Plain(keycode));
            if shifted.is_modifier_key() {
                self.fixed.entry(shifted).or_insert(Stroke::Plain(keycode));
            }
        }
    }

    pub fn fixed(&self, keysym: Keysym) -> Option<Stroke> {
        self.fixed.get(&keysym).copied()
    }

    /// `None` while every spare keycode is leased. Call [`Self::send`] before pressing the key.
    pub fn lend(&mut self, keysym: Keysym, lease: Lease) -> Option<Stroke> {
        let usable = self
            .spares
            .iter()
            .filter(|(_, spare)| spare.was_media_key != lease.for_browser);
        let bound = usable.clone().find(|(_, spare)| spare.keysym == keysym);
        let free = usable.filter(|(_, spare)| spare.leases.is_empty());
        let keycode = *bound
            .or_else(|| free.min_by_key(|(_, spare)| spare.last_stamp))?
            .0;
        let spare = self.spares.get_mut(&keycode)?;
        if spare.keysym != keysym {
            spare.keysym = keysym;
            self.unsent.insert(keycode, keysym);
        }
        spare.leases.retain(|old| old.window != lease.window);
        spare.leases.push(lease);
        spare.last_stamp = lease.stamp;
        Some(Stroke::Lent(keycode))
    }

    pub fn borrowers(&self) -> Vec<WindowId> {
        let leases = self.spares.values().flat_map(|spare| &spare.leases);
        Vec::from_iter(BTreeSet::from_iter(leases.map(|lease| lease.window)))
    }

    /// Ends the leases of the keys sent to `window` up to the ping with this stamp.
    pub fn acknowledge(&mut self, window: WindowId, stamp: u32) {
        for spare in self.spares.values_mut() {
            spare
                .leases
                .retain(|lease| lease.window != window || lease.stamp > stamp);
        }
    }

    /// One request for each run of keycodes, as every request makes every app read the map again.
    /// Returns whether there was any.
    pub fn send(&mut self, x: &X) -> Outcome<bool> {
        let unsent: Vec<_> = std::mem::take(&mut self.unsent).into_iter().collect();
        for run in unsent.chunk_by(|a, b| a.0 + 1 == b.0) {
            let keysyms: Vec<_> = run
                .iter()
                .flat_map(|(_, keysym)| [keysym.raw(); 2])
                .collect();
            pool::CORE.select(x)?;
            x.connection
                .change_keyboard_mapping(run.len() as u8, run[0].0, 2, &keysyms)?;
        }
        Ok(!unsent.is_empty())
    }
}

fn read(x: &X) -> Outcome<Vec<(Keycode, Vec<u32>)>> {
    let (first, last) = (
        x.connection.setup().min_keycode,
        x.connection.setup().max_keycode,
    );
    pool::CORE.select(x)?;
    let map = x
        .connection
        .get_keyboard_mapping(first, last.saturating_sub(first).saturating_add(1))?
        .reply()?;
    Ok((first..=last)
        .zip(
            map.keysyms
                .chunks(map.keysyms_per_keycode.max(1).into())
                .map(<[u32]>::to_vec),
        )
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lent_key_keeps_its_meaning_until_every_reader_has_answered() {
        let mut keymap = Keymap {
            spares: [(200, Spare::default())].into(),
            ..Keymap::default()
        };
        let lease = |window, stamp| Lease {
            window: WindowId(window),
            stamp,
            for_browser: true,
        };
        let lent = Some(Stroke::Lent(200));
        assert_eq!(keymap.lend(Keysym::eacute, lease(1, 1)), lent);
        assert_eq!(keymap.lend(Keysym::eacute, lease(2, 2)), lent);
        keymap.acknowledge(WindowId(1), 1);
        keymap.acknowledge(WindowId(2), 1);
        assert_eq!(keymap.lend(Keysym::ntilde, lease(1, 3)), None);
        keymap.acknowledge(WindowId(2), 2);
        assert_eq!(keymap.lend(Keysym::ntilde, lease(1, 3)), lent);
    }
}
