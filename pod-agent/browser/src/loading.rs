//! Loads a saved tab when it is first needed.
//!
//! A start loads one tab at most, so its time does not grow with their number, and a page that
//! brought the browser down is not met again until somebody wants it.

use std::sync::Arc;
use std::time::Instant;

use agora_api::{Code, Error, Result, TabId, Unloaded};

use crate::chromium::{Chromium, Placing};
use crate::fault::Outcome;
use crate::{Shared, address};

/// Why a tab is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// A call uses it, or a person is to be shown it.
    Use,
    /// Someone has asked for this very page again.
    Reload,
    /// Its page is refused and it is about to go to another address, so it gets a blank one.
    Leave,
}

/// Why a tab with this mark is loaded only when someone asks for that.
pub fn refusal(tab: TabId, mark: Option<Unloaded>) -> Option<Error> {
    let message = match mark? {
        Unloaded::Crash => return None,
        Unloaded::RepeatedCrash => format!(
            "{tab} is not loaded, as the browser crashed again while its page was loading. \
             Navigate it elsewhere or close it, or try once more with browser_action reload."
        ),
        Unloaded::OutOfMemory => format!(
            "{tab} was ended, as the workspace was running out of memory and this tab used the most. \
             Navigate it elsewhere or close it, or load it again with browser_action reload. \
             If its page needs that much, close other tabs and apps or raise the workspace's budget.memoryMb."
        ),
    };
    Some(Error::new(Code::Refused, message))
}

impl Shared {
    /// Gives a tab its page, unless it has one. The page loads in the background.
    pub(crate) async fn load(self: &Arc<Self>, tab: TabId, need: Need) -> Result<()> {
        let Some(reopening) = self.tabs.lock().reopening(tab) else {
            return Ok(());
        };
        if need == Need::Use
            && let Some(refusal) = refusal(tab, reopening.mark)
        {
            return Err(refusal);
        }
        let (this, chromium) = (self.clone(), self.chromium().await?);
        // A task of its own, so that a dropped call leaves no page half made.
        let loading = tokio::spawn(async move { this.load_in(&chromium, tab, need).await });
        let outcome = loading.await;
        Ok(outcome.map_err(|error| Error::new(Code::Internal, error.to_string()))??)
    }

    /// Loads the tab that the next call will probably use, unless it was lost in a crash or ended.
    pub(crate) async fn load_likeliest(&self, chromium: &Chromium) -> Outcome<()> {
        let likeliest = {
            let tabs = self.tabs.lock();
            tabs.likeliest().filter(|tab| tabs.mark(*tab).is_none())
        };
        match likeliest {
            Some(tab) => self.load_in(chromium, tab, Need::Use).await,
            None => Ok(()),
        }
    }

    async fn load_in(&self, chromium: &Chromium, tab: TabId, need: Need) -> Outcome<()> {
        chromium.wait_for_logins().await;
        let _opening = self.opening.lock().await;
        let Some(mut reopening) = self.tabs.lock().reopening(tab) else {
            return Ok(());
        };
        match need {
            Need::Use => refusal(tab, reopening.mark).map_or(Ok(()), Err)?,
            Need::Reload => {}
            Need::Leave => (reopening.url, reopening.answer) = (address::BLANK.into(), None),
        }
        let memory = chromium.memory.recall(tab, &reopening).await;
        let placeholder = self.tabs.lock().page(tab);
        let page = match placeholder.clone() {
            Some(page) => page,
            // The screen stays as it is, since a person may be working there.
            None => {
                chromium
                    .create_page(tab, reopening.is_isolated, Placing::Behind)
                    .await?
            }
        };
        // Under one lock, so that no call finds the tab loaded while its page still seems to be at rest.
        self.change_tabs(|tabs| {
            tabs.begin_loading(tab, &reopening.url, memory.clone(), Instant::now());
            if let Some(placeholder) = placeholder {
                placeholder.stop_standing_in();
            }
            memory.seed(&page.session);
            page.start_loading(reopening.url);
        });
        Ok(())
    }
}
