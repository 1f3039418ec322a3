//! The tab ids and refs that have been given out, so that none is given twice.
//!
//! The browser counts exactly. Its caller stores a [reservation](Numbering::reserve) that runs
//! ahead of the count, so that few replies have to wait for the disk.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use agora_api::TabId;
use serde::{Deserialize, Serialize};

/// Refs are reserved this many at a time, and so a kill skips at most this many.
const BLOCK: u32 = 1000;
/// A checkpoint can bring a closed tab back, so this many are remembered one by one.
const MAX_CLOSED: usize = 200;
/// More refs than a tab can be supposed to have given out while nobody counted them.
const UNCOUNTED_REFS: u32 = 100_000_000;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Numbering {
    /// Tells these tabs from another workspace's, which have the same ids. A fork keeps its source's.
    series: u64,
    last_tab: u32,
    /// Each tab's highest ref, by the tab's id.
    last_refs: BTreeMap<u32, u32>,
    /// The highest ref of any tab that is not listed.
    last_other_ref: u32,
}

impl Numbering {
    /// For a workspace that has never had a tab.
    pub fn fresh() -> Self {
        Self {
            series: RandomState::new().hash_one(()),
            ..Self::default()
        }
    }

    /// For tabs that were stored without a count, and whose ids went no higher than `last_tab`.
    pub fn uncounted(last_tab: u32) -> Self {
        Self {
            last_tab,
            last_other_ref: UNCOUNTED_REFS,
            ..Self::fresh()
        }
    }

    /// Whether no id or ref of `given` is beyond these.
    pub fn covers(&self, given: &Self) -> bool {
        let is_covered =
            |(tab, last): (&u32, &u32)| self.last_refs.get(tab).is_some_and(|ours| ours >= last);
        self.last_tab >= given.last_tab && given.last_refs.iter().all(is_covered)
    }

    /// Grows to cover `given`, with room to spare for each tab that is new or has run out.
    pub fn reserve(&mut self, given: &Self) {
        let mut last_refs = BTreeMap::new();
        for (&tab, &last) in &given.last_refs {
            let reserved = self
                .last_refs
                .get(&tab)
                .copied()
                .filter(|reserved| *reserved >= last);
            last_refs.insert(
                tab,
                reserved.unwrap_or((last / BLOCK + 1).saturating_mul(BLOCK)),
            );
        }
        self.last_refs = last_refs;
        self.last_tab = self.last_tab.max(given.last_tab);
        self.last_other_ref = self.last_other_ref.max(given.last_other_ref);
    }

    pub fn note_tab(&mut self, tab: TabId) {
        self.last_tab = self.last_tab.max(tab.0);
    }

    pub(crate) fn series(&self) -> u64 {
        self.series
    }

    pub(crate) fn new_tab(&mut self) -> TabId {
        self.last_tab += 1;
        self.last_refs.insert(self.last_tab, 0);
        TabId(self.last_tab)
    }

    pub(crate) fn last_ref(&self, tab: TabId) -> u32 {
        self.last_refs
            .get(&tab.0)
            .copied()
            .unwrap_or(self.last_other_ref)
    }

    pub(crate) fn note_ref(&mut self, tab: TabId, last: u32) {
        if last > self.last_ref(tab) {
            self.last_refs.insert(tab.0, last);
        }
    }

    /// Stops listing the oldest closed tabs, if there are too many.
    pub(crate) fn trim(&mut self, is_open: impl Fn(TabId) -> bool) {
        let closed: Vec<u32> = self
            .last_refs
            .keys()
            .copied()
            .filter(|tab| !is_open(TabId(*tab)))
            .collect();
        for tab in &closed[..closed.len().saturating_sub(MAX_CLOSED)] {
            self.last_other_ref = self
                .last_other_ref
                .max(self.last_refs.remove(tab).unwrap_or_default());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reservation_covers_a_reading_of_any_size_and_the_small_ones_after_it() {
        let (mut given, mut stored) = (Numbering::default(), Numbering::default());
        let tab = given.new_tab();
        given.note_ref(tab, 300_400);
        assert!(!stored.covers(&given));
        stored.reserve(&given);
        given.note_ref(tab, 301_000);
        assert!(stored.covers(&given));
        given.note_ref(tab, 301_001);
        assert!(!stored.covers(&given));
    }

    #[test]
    fn a_tab_that_closed_long_ago_still_goes_on_after_its_refs() {
        let mut given = Numbering::default();
        let first = given.new_tab();
        given.note_ref(first, 77);
        for _ in 0..2 * MAX_CLOSED {
            given.new_tab();
            given.trim(|_| false);
        }
        assert_eq!(
            (given.last_refs.len(), given.last_ref(first)),
            (MAX_CLOSED, 77)
        );
        let new = given.new_tab();
        assert_eq!(given.last_ref(new), 0);
    }
}
