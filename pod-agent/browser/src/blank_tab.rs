//! A blank tab that is opened ahead of need, and that the first `browser_open` takes over.
//!
//! Chromium's first window and first renderer cost far more than any later tab.

use agora_api::{CursorId, Notice, Result, TabId, secrets::hide_in_address};
use agora_outline::clip;

use crate::chromium::Placing;
use crate::registry::Entry;
use crate::{Browser, Shared, address};

impl Browser {
    /// Starts Chromium, and returns once it has its cookies.
    pub async fn warm_up(&self) -> Result<()> {
        self.0.chromium().await?.wait_for_logins().await;
        Ok(())
    }

    /// Opens the blank tab unless there are others. It is only for a workspace that nobody has used yet.
    pub async fn open_blank_tab(&self) -> Result<()> {
        let shared = &self.0;
        let chromium = shared.chromium().await?;
        let tabs = shared.tabs.lock().list();
        let tab = match tabs.as_slice() {
            [] => {
                let entry = Entry::new(None, address::BLANK.into(), false);
                let (tab, _) = shared.change_tabs(|tabs| tabs.add(entry, 1))?;
                chromium
                    .create_page(tab, false, Placing::Front)
                    .await
                    .inspect_err(|_| shared.close_tab(tab))?;
                tab
            }
            // It may have come back from an earlier run of the pod or of Chromium.
            [only] if only.owner.is_none() && only.url == address::BLANK => {
                shared.load(only.id, crate::loading::Need::Reload).await?;
                only.id
            }
            _ => return Ok(()),
        };
        shared.tabs.lock().blank = Some(tab);
        Ok(())
    }
}

impl Shared {
    /// Gives the blank tab to a cursor that is about to open `url`, if nobody has done anything with it.
    pub(crate) fn take_blank_tab(&self, cursor: &CursorId, url: &str) -> Option<TabId> {
        let tab = self.change_tabs(|tabs| {
            let tab = tabs.blank.take()?;
            let entry = tabs.get(tab)?;
            let is_loaded = tabs.memory(tab).is_some();
            if !is_loaded || entry.owner.is_some() || entry.url != address::BLANK {
                return None;
            }
            tabs.focus(cursor, tab);
            Some(tab)
        })?;
        self.notify(Notice::TabOpened {
            tab,
            cursor: Some(cursor.clone()),
            url: hide_in_address(&clip(url, 2000)),
        });
        Some(tab)
    }
}
