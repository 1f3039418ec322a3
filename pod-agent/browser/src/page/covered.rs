//! Finds and closes a prompt of Chromium's own that covers a tab.
//!
//! Chromium announces no such prompt, and while one is open it acknowledges input and drops it. It gives that
//! acknowledgement at once, however, without the trip to the page's process. So a key event that no page can see
//! shows whether input gets through, whatever is in its way.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chromiumoxide_cdp::cdp::browser_protocol::input::{
    DispatchKeyEventParams, DispatchKeyEventType as KeyStep,
};
use chromiumoxide_cdp::cdp::js_protocol::runtime::EvaluateParams;
use serde::de::IgnoredAny;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::{Activity, Page, dialog_note};
use crate::Shared;
use crate::fault::{Fault, Outcome};

/// On a busy machine a few probes in a row may come back from the page as quickly as dropped ones, and Chromium does
/// drop them for a moment as a new document starts. So a prompt is believed only after two rounds of spaced probes.
const PROBES_IN_ROUND: usize = 8;
const PROBE_PAUSE: Duration = Duration::from_millis(25);
const START_LIMIT: Duration = Duration::from_secs(5);
/// Enough to show that a prompt which was believed is still there.
const QUICK_PROBES: usize = 4;
/// Steps of one gesture that follow each other this closely share a check.
const CHECK_LASTS: Duration = Duration::from_millis(25);
const WATCH_EVERY: Duration = Duration::from_millis(300);
/// A page that is silent for this long may be held by a prompt, as it is by the print preview.
const SUSPECT_AFTER: Duration = Duration::from_millis(700);
const CLOSING_POLL: Duration = Duration::from_millis(50);
const CLOSING_LIMIT: Duration = Duration::from_secs(1);
const DISMISS_LIMIT: Duration = Duration::from_secs(8);

/// Only the tab in front shows its prompt, so prompts are closed one at a time.
static FRONT: Mutex<()> = Mutex::const_new(());

/// What the latest probes found.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Reach {
    #[default]
    Unknown,
    Open {
        at: Instant,
    },
    Covered {
        document: u64,
    },
}

impl Page {
    /// Whether Chromium drops the tab's input for a reason other than a page's dialog.
    pub async fn is_covered(&self) -> bool {
        let document = self.activity().document;
        let was_covered = *self.reach.lock() == Reach::Covered { document };
        let is_covered = self
            .drops_probes(document, QUICK_PROBES, Duration::ZERO)
            .await
            && (was_covered || self.goes_on_dropping(document).await);
        *self.reach.lock() = if is_covered {
            Reach::Covered { document }
        } else {
            Reach::Open { at: Instant::now() }
        };
        is_covered
    }

    async fn goes_on_dropping(&self, document: u64) -> bool {
        // A process that is still taking up its document answers only afterwards, however slow the machine is.
        let answer = timeout(
            START_LIMIT,
            self.session
                .send_as::<IgnoredAny, _>(EvaluateParams::new("0")),
        )
        .await;
        if answer.is_err()
            || !self
                .drops_probes(document, PROBES_IN_ROUND, PROBE_PAUSE)
                .await
        {
            return false;
        }
        // After a shortcut of its own, Chromium also drops probes until the next key goes down.
        for step in [KeyStep::RawKeyDown, KeyStep::KeyUp] {
            self.session.post(DispatchKeyEventParams::new(step));
        }
        self.drops_probes(document, PROBES_IN_ROUND, PROBE_PAUSE)
            .await
    }

    /// Whether all of `count` probes are dropped while the tab keeps its document and shows no dialog.
    async fn drops_probes(&self, document: u64, count: usize, pause: Duration) -> bool {
        // The page's process discards a system character before any listener runs.
        let probe = DispatchKeyEventParams {
            is_system_key: Some(true),
            ..DispatchKeyEventParams::new(KeyStep::Char)
        };
        let is_unchanged = || {
            let activity = self.activity();
            activity.document == document && activity.navigation.is_none() && !activity.is_blocked()
        };
        for _ in 0..count {
            if !is_unchanged() || !self.session.is_answered_at_once(probe.clone()).await {
                return false;
            }
            if !pause.is_zero() {
                sleep(pause).await;
            }
        }
        is_unchanged()
    }

    /// Refuses if input that is sent now would not reach the page.
    pub async fn check_reachable(&self) -> Outcome<()> {
        let is_fresh =
            matches!(*self.reach.lock(), Reach::Open { at } if at.elapsed() < CHECK_LASTS);
        if !is_fresh && self.is_covered().await {
            return Err(self.covered_fault());
        }
        match &self.activity().dialog {
            Some(dialog) => Err(Fault::refused(dialog_note(dialog))),
            None => Ok(()),
        }
    }

    fn covered_fault(&self) -> Fault {
        Fault::refused(format!(
            "Input cannot reach the page. {}",
            self.activity().prompt_note()
        ))
    }

    /// Resolves, with the cause, if a prompt that no action is about to close keeps the page's scripts from running.
    pub(super) async fn held_by_prompt(&self) -> Fault {
        loop {
            sleep(SUSPECT_AFTER).await;
            if self.driving.lock().is_acting {
                continue;
            }
            // Such a page still evaluates a plain expression, but settles no promise.
            let promise = EvaluateParams {
                await_promise: Some(true),
                ..EvaluateParams::new("(async () => await 0)()")
            };
            let answer = self.session.send_as::<IgnoredAny, _>(promise);
            if timeout(SUSPECT_AFTER, answer).await.is_err() && Box::pin(self.is_covered()).await {
                return self.covered_fault();
            }
        }
    }

    /// Runs beside an action, and closes the prompts that it raises.
    pub(super) async fn keep_uncovered(self: Arc<Self>) {
        loop {
            sleep(WATCH_EVERY).await;
            // The action's reply tells of a prompt that is still open at its end.
            drop(self.uncover().await);
        }
    }

    /// Closes the prompt, if there is one, and says so in the next reply. Returns whether it did.
    pub async fn uncover(&self) -> Outcome<bool> {
        let _uncovering = self.uncovering.lock().await;
        if !self.activity().may_be_uncovered(Instant::now()) || !self.is_covered().await {
            return Ok(false);
        }
        self.dismiss_prompt().await?;
        self.update(Activity::prompt_dismissed);
        Ok(true)
    }

    /// Brings the tab to the front for as long as it takes to press Escape on the display.
    pub async fn dismiss_prompt(&self) -> Outcome<()> {
        let shared = self.shared.upgrade().ok_or(Fault::Disconnected)?;
        let _front = FRONT.lock().await;
        let in_front = {
            let tabs = shared.tabs.lock();
            tabs.front()
                .filter(|tab| *tab != self.tab)
                .and_then(|tab| tabs.page(tab))
        };
        let outcome = timeout(DISMISS_LIMIT, self.escape(&shared)).await;
        if let Some(page) = in_front {
            drop(timeout(CLOSING_LIMIT, shared.show(&page)).await);
        }
        match outcome {
            Ok(outcome) => outcome,
            Err(_) => Err(Fault::refused(
                "A prompt of Chromium's own covers this tab, and would not close. Close the tab, or call human_request.",
            )),
        }
    }

    /// Goes on until the prompt has closed. The print preview covers its tab for a while before it takes keys.
    async fn escape(&self, shared: &Shared) -> Outcome<()> {
        let press_escape = shared.escape.get().ok_or(Fault::Disconnected)?;
        while self.is_covered().await {
            shared.show(self).await?;
            press_escape(self.window().await?).await?;
            let closed = async {
                while self.is_covered().await {
                    sleep(CLOSING_POLL).await;
                }
            };
            drop(timeout(CLOSING_LIMIT, closed).await);
        }
        Ok(())
    }
}
