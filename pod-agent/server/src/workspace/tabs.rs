//! The browser's tabs, whether or not the browser is running.

use agora_api::Tab;
use agora_browser::Numbering;

use super::Lifecycle;
use crate::state::{Ledger, State};

const MAX_UNCOUNTED_TABS: u32 = 100_000_000;

#[derive(Clone)]
pub struct Tabs {
    ledger: Ledger,
    lifecycle: Lifecycle,
}

impl Tabs {
    pub(super) fn new(ledger: &Ledger, lifecycle: &Lifecycle) -> Self {
        Self {
            ledger: ledger.clone(),
            lifecycle: lifecycle.clone(),
        }
    }

    /// The tabs as anyone may see them.
    pub fn list(&self) -> Vec<Tab> {
        let tabs = self.with_secrets();
        tabs.into_iter().map(Tab::without_secrets).collect()
    }

    /// The tabs with their true addresses, which are only for reopening them.
    pub(super) fn with_secrets(&self) -> Vec<Tab> {
        match self.lifecycle.started_programs() {
            Some(programs) => programs.browser.tabs().borrow().clone(),
            None => self.ledger.read().desktop.tabs.clone(),
        }
    }
}

/// The tab ids and refs that are used up.
pub(super) fn used_numbers(ledger: &Ledger) -> Numbering {
    let events = u32::try_from(ledger.last_event()).unwrap_or(u32::MAX);
    let saved = &ledger.read().desktop;
    let last_open = saved.tabs.iter().map(|tab| tab.id.0).max().unwrap_or(0);
    match &saved.numbering {
        Some(numbering) => numbering.clone(),
        // Each tab that was opened logged an event, which bounds the ids of those that have closed.
        None if saved.has_run || last_open > 0 => {
            Numbering::uncounted(last_open.saturating_add(events.min(MAX_UNCOUNTED_TABS)))
        }
        None => Numbering::fresh(),
    }
}

/// A tab whose owner is no longer live stays open for anyone.
pub(super) fn to_reopen(state: &State, mut tabs: Vec<Tab>) -> Vec<Tab> {
    for tab in &mut tabs {
        if let Some(owner) = &tab.owner
            && !state.is_live(owner)
            && !owner.is_admin_or_user()
        {
            tab.owner = None;
            tab.spare = true;
        }
        tab.current &= tab.owner.is_some();
    }
    tabs
}
