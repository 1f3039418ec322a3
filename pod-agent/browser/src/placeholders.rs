//! Blank pages that stand in for unloaded tabs in the tab strip, where a person can choose them.
//!
//! Each costs a process, so they are made only once somebody uses the screen, or to keep the window open.

use std::sync::Arc;
use std::time::Duration;

use agora_api::{Tab, TabId, Unloaded};
use agora_outline::clip;
use chromiumoxide_cdp::cdp::js_protocol::runtime::EvaluateParams;
use serde::Deserialize;
use serde_json::json;
use tokio::time::timeout;

use crate::chromium::events::{Remote, decoded};
use crate::chromium::{Chromium, Placing};
use crate::fault::Outcome;
use crate::loading::Need;
use crate::page::{Health, Page};
use crate::{BROWSER_LIMIT, Browser, Shared};

const SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/placeholder.js"));
/// A placeholder that has lost its document shows within this long whether it has gone elsewhere or closed.
const DEPARTURE_TIME: Duration = Duration::from_millis(200);

decoded! {
    Answer { result: Remote }
}

impl Browser {
    /// Call when someone looks at the screen or gives it input. From then on, the tab strip has every tab.
    pub fn note_screen_in_use(&self) {
        if !self.0.is_screen_in_use.send_replace(true) {
            self.0.fill_tab_strip();
        }
    }

    /// Like [`Self::note_screen_in_use`], and waits for any window that this opens, which would cover what the caller sees.
    pub async fn prepare_screen(&self) {
        let needs_window = self.0.strip_needs_window();
        self.note_screen_in_use();
        if needs_window {
            // A task of its own, so that a dropped call leaves no page half made.
            let filling = tokio::spawn(self.0.clone().add_placeholders());
            drop(timeout(BROWSER_LIMIT, filling).await);
        }
    }
}

impl Page {
    /// Makes a placeholder an ordinary page.
    pub fn stop_standing_in(&self) {
        self.session.post(EvaluateParams::new(
            "document.getElementById('agora-placeholder')?.remove()",
        ));
        self.keep_awake();
    }
}

impl Shared {
    /// Gives every unloaded tab a placeholder in the background, if the screen is in use.
    pub(crate) fn fill_tab_strip(self: &Arc<Self>) {
        if !*self.is_screen_in_use.borrow() {
            return;
        }
        tokio::spawn(self.clone().add_placeholders());
    }

    async fn add_placeholders(self: Arc<Self>) {
        let Some(chromium) = self.running().await else {
            return;
        };
        let mut absent = self.tabs.lock().absent();
        absent.sort_by_key(|tab| !tab.isolated);
        let front = self.tabs.lock().front();
        for Tab { id, .. } in absent {
            let _stacking = self.stacking.lock().await;
            // With no tab in front at first, the profile's window opens last and stays on top.
            let earlier = front.and(self.tabs.lock().front());
            if let Err(error) = self.add_behind(&chromium, id, earlier).await {
                tracing::debug!(%error, tab = %id, "this tab is not in the tab strip");
            }
        }
    }

    /// Adds a placeholder. If that opens a window, `front` goes back on top.
    async fn add_behind(
        self: &Arc<Self>,
        chromium: &Chromium,
        id: TabId,
        front: Option<TabId>,
    ) -> Outcome<()> {
        self.add_placeholder(chromium, id).await?;
        let covered = {
            let tabs = self.tabs.lock();
            let covered = front.filter(|front| *front != id && tabs.front() == Some(id));
            covered.and_then(|front| tabs.page(front))
        };
        match covered {
            Some(page) => self.show(&page).await,
            None => Ok(()),
        }
    }

    /// Whether filling the strip opens a window, other than the one that a start opens for its first tab.
    fn strip_needs_window(&self) -> bool {
        let has_no_window = self.heir_to_window(None).is_some();
        let tabs = self.tabs.lock();
        let start_opens_it = tabs
            .likeliest()
            .is_some_and(|tab| tabs.mark(tab).is_none() && !tabs.is_isolated(tab));
        (has_no_window && !start_opens_it) || tabs.absent().iter().any(|tab| tab.isolated)
    }

    /// The unloaded tab that needs a placeholder if the profile's window is to outlive `closing`.
    /// Chromium forgets the session cookies when that window closes, and unloaded tabs still need them.
    pub(crate) fn heir_to_window(&self, closing: Option<TabId>) -> Option<TabId> {
        let tabs = self.tabs.lock();
        let stays = |tab: TabId| Some(tab) != closing && !tabs.is_isolated(tab);
        if tabs.pages().iter().any(|page| stays(page.tab)) {
            return None;
        }
        let absent = tabs.absent().into_iter().filter(|tab| stays(tab.id));
        Some(absent.max_by_key(|tab| (tab.current, tab.id))?.id)
    }

    pub(crate) async fn keep_window_for(self: &Arc<Self>, heir: TabId) {
        let kept = async {
            let chromium = self.running().await?;
            self.add_placeholder(&chromium, heir).await.ok()
        };
        drop(timeout(BROWSER_LIMIT, kept).await);
    }

    /// Does nothing for a tab that has a page.
    pub(crate) async fn add_placeholder(
        self: &Arc<Self>,
        chromium: &Chromium,
        id: TabId,
    ) -> Outcome<()> {
        let _opening = self.opening.lock().await;
        let absent = self.tabs.lock().absent();
        let Some(tab) = absent.into_iter().find(|tab| tab.id == id) else {
            return Ok(());
        };
        let page = chromium
            .create_page(id, tab.isolated, Placing::Placeholder)
            .await?;
        let wanted = page.session.send_as(drawing(&tab));
        tokio::spawn(self.clone().load_when_wanted(page, wanted));
        Ok(())
    }

    async fn load_when_wanted(
        self: Arc<Self>,
        page: Arc<Page>,
        wanted: impl Future<Output = Outcome<Answer>>,
    ) {
        let is_wanted = match wanted.await {
            Ok(Answer { result }) => result.value == Some(true.into()),
            // Chromium's own reload button replaces the document, and leaves the page where it is.
            Err(_) => {
                tokio::time::sleep(DEPARTURE_TIME).await;
                let activity = page.activity();
                activity.health == Health::Alive
                    && activity.navigation.is_none()
                    && !activity.is_closing
            }
        };
        let is_waiting = self.tabs.lock().is_placeholder(&page);
        if !is_wanted || !is_waiting || !page.session.is_connected() {
            return;
        }
        self.change_tabs(|tabs| {
            // A placeholder with a window of its own counts as shown even while that is covered.
            let front = tabs.front().and_then(|tab| tabs.page(tab));
            let is_elsewhere = front.is_some_and(|front| front.context != page.context);
            if !is_elsewhere || tabs.mark(page.tab).is_some() {
                tabs.infer_front(page.tab);
            }
        });
        // A placeholder that keeps the window open is in front, but nobody may be looking.
        let mut in_use = self.is_screen_in_use.subscribe();
        tokio::select! {
            () = async { drop(in_use.wait_for(|in_use| *in_use).await) } => {}
            () = page.until(|activity| activity.health != Health::Alive) => return,
        }
        if !self.tabs.lock().is_placeholder(&page) {
            return;
        }
        if let Err(error) = self.load(page.tab, Need::Reload).await {
            tracing::warn!(%error, tab = %page.tab, "could not load the tab that was chosen");
        }
    }
}

/// The script that draws a tab's placeholder, and ends when the tab is wanted.
fn drawing(tab: &Tab) -> EvaluateParams {
    let why = tab.unloaded.map(|mark| match mark {
        Unloaded::Crash => "The browser crashed, and this tab has not been loaded again.",
        Unloaded::RepeatedCrash => "The browser crashed again while this tab was loading.",
        Unloaded::OutOfMemory => {
            "This tab was ended, as the workspace was running out of memory and it used the most."
        }
    });
    let shown = json!({ "title": tab.title, "url": clip(&tab.url, 300), "why": why });
    EvaluateParams {
        await_promise: Some(true),
        ..EvaluateParams::new(format!(
            "(() => {{ {SCRIPT}; return agora.standIn({shown}); }})()"
        ))
    }
}
