//! Chromium's own DevTools windows, which an agent can open with a key at the desktop.
//!
//! One can run scripts in any tab, and shows the password of HTTP authentication among a request's headers.

use std::collections::HashSet;
use std::sync::OnceLock;

use chromiumoxide_cdp::cdp::browser_protocol::target::{
    AttachToBrowserTargetParams, CloseTargetParams, SetDiscoverTargetsParams,
};
use parking_lot::Mutex;

use crate::chromium::cdp::Session;
use crate::chromium::events::Target;
use crate::fault::Outcome;
use crate::page;

#[derive(Default)]
pub struct DevTools {
    session: OnceLock<Session>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: HashSet<String>,
    is_banned: bool,
}

impl DevTools {
    /// Their windows are of a kind of target that nothing else needs to hear of.
    pub async fn prepare(&self, browser: &Session) -> Outcome<()> {
        let attached = browser.send(AttachToBrowserTargetParams::default()).await?;
        let session = self
            .session
            .get_or_init(|| browser.child(attached.session_id.inner()));
        session.post(SetDiscoverTargetsParams {
            discover: true,
            filter: Some(page::only(&["other"])),
        });
        Ok(())
    }

    /// Returns whether the target is a window that was not known before.
    pub fn note(&self, target: &Target) -> bool {
        if !target.url.starts_with("devtools:") {
            return false;
        }
        let mut state = self.state.lock();
        let is_new = state.open.insert(target.target_id.clone());
        if state.is_banned {
            self.close(&state);
        }
        is_new
    }

    pub fn forget(&self, target: &str) {
        self.state.lock().open.remove(target);
    }

    pub fn is_open(&self) -> bool {
        !self.state.lock().open.is_empty()
    }

    pub fn close_all(&self) {
        self.close(&self.state.lock());
    }

    /// Closes them, and any that opens for as long as this Chromium runs.
    pub fn ban(&self) {
        let mut state = self.state.lock();
        state.is_banned = true;
        self.close(&state);
    }

    fn close(&self, state: &State) {
        let Some(session) = self.session.get() else {
            return;
        };
        for target in &state.open {
            session.post(CloseTargetParams::new(target.clone()));
        }
    }
}
