//! Keeps a client from going back to a `file:` or `chrome:` page that a person has opened in its tab.
//!
//! A page's script can go back without any command. So such a tab is shown only once its history has no such page.

use std::sync::Arc;
use std::time::Duration;

use chromiumoxide_cdp::cdp::browser_protocol::page::{
    GetNavigationHistoryParams, ResetNavigationHistoryParams,
};
use serde::Deserialize;

use super::hub::{Clients, Hub};
use crate::address;
use crate::chromium::events::decoded;
use crate::fault::Outcome;
use crate::page::Page;

/// Chromium refuses to clear a history while its tab is on its way somewhere.
const RETRY_AFTER: Duration = Duration::from_millis(200);

decoded! {
    Entry { url: String }
    History { entries: Vec<Entry> }
}

impl Clients {
    pub async fn check_histories(&self) {
        let has_work = self.lock().has_history_to_check.clone();
        loop {
            let pages = self.lock().histories_to_check();
            if pages.is_empty() {
                has_work.notified().await;
                continue;
            }
            for page in pages {
                self.check_history(&page).await;
            }
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    /// Does nothing for a tab that only agents have used.
    pub(super) async fn check_history(&self, page: &Page) {
        let is_doubted = self.lock().targets.may_be_cleared(&page.target);
        if is_doubted && clear_if_inside(page).await.is_ok() {
            let mut hub = self.lock();
            hub.targets.clear(&page.target);
            hub.refresh();
        }
    }
}

impl Hub {
    pub fn histories_to_check(&self) -> Vec<Arc<Page>> {
        let tabs = self.shared.tabs.lock();
        let mut pages = tabs.pages();
        pages.retain(|page| {
            let owner = tabs.get(page.tab).and_then(|tab| tab.owner.as_ref());
            self.targets.may_be_cleared(&page.target)
                && self.peers.values().any(|peer| Some(&peer.cursor) == owner)
        });
        pages
    }
}

async fn clear_if_inside(page: &Page) -> Outcome<()> {
    let History { entries } = page
        .session
        .send_as(GetNavigationHistoryParams::default())
        .await?;
    if entries.iter().any(|entry| address::is_inside(&entry.url)) {
        page.session
            .send(ResetNavigationHistoryParams::default())
            .await?;
    }
    Ok(())
}
