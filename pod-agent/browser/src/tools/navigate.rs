//! Moving a tab to another document. These are the way out of a dialog, a hang or a crash, so they
//! need nothing of the page that they leave.

use std::time::{Duration, Instant};

use agora_api::tools::browser::TabAction;
use agora_outline::clip;
use chromiumoxide_cdp::cdp::browser_protocol::page::{
    CrashParams, GetNavigationHistoryParams, HandleJavaScriptDialogParams, NavigateParams,
    NavigateToHistoryEntryParams, ReloadParams, StopLoadingParams,
};
use chromiumoxide_cdp::cdp::js_protocol::runtime::{EvaluateParams, TerminateExecutionParams};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::time::timeout;

use super::Turn;
use crate::address;
use crate::chromium::events::decoded;
use crate::fault::{Fault, Outcome};
use crate::page::{
    Action, Activity, Expected, Health, Page, Report, SIGN_IN_FAILURE, navigation_error,
};

const RESPONSE_LIMIT: Duration = Duration::from_secs(25);
/// A page that is about to be left gets this long to finish its script.
const LAST_WORD: Duration = Duration::from_secs(2);
const FIRST_LOAD_LIMIT: Duration = Duration::from_secs(5);
/// While the next document is awaited, a script of the old one is ended this often.
const HANDOVER_LIMIT: Duration = Duration::from_secs(5);
const TERMINATION_LIMIT: Duration = Duration::from_secs(5);

decoded! {
    Visit { id: i64, url: String }
    History { current_index: usize, entries: Vec<Visit> }
}

impl Turn<'_> {
    pub(super) async fn navigate(&mut self, url: &str) -> Outcome<Report> {
        let url = address::parse(url)?;
        let mut action = self.depart().await;
        let sent = action
            .page
            .attend_for(
                RESPONSE_LIMIT,
                action.page.session.send(NavigateParams::new(&url)),
            )
            .await;
        let failure = match sent {
            Ok(reply) => reply.error_text.filter(|_| reply.is_download != Some(true)),
            Err(Fault::Silent) => return action.report("The site has not answered yet.").await,
            Err(Fault::Blocked | Fault::Gone) => None,
            Err(fault) => return Err(fault),
        };
        match failure.as_deref() {
            // The site answered, with an error status and no page of its own.
            None | Some("net::ERR_HTTP_RESPONSE_CODE_FAILURE" | SIGN_IN_FAILURE) => {
                make_way(action.page).await
            }
            Some("net::ERR_ABORTED") => action
                .page
                .update(|activity| activity.forget(&Expected::Departure)),
            Some(cause) => {
                let url = clip(&url, 300);
                return Err(match &action.page.activity().unreached {
                    Some(failure) => navigation_error(&url, failure).into(),
                    None => Fault::refused(format!("{url} did not load: {cause}")),
                });
            }
        }
        action.settle().await?;
        let mut report = action.report("").await?;
        report.forget_before();
        Ok(report)
    }

    pub(super) async fn tab_action(&mut self, order: TabAction) -> Outcome<Report> {
        match order {
            TabAction::Back => self.travel(-1, "back").await,
            TabAction::Forward => self.travel(1, "forward").await,
            TabAction::Reload => self.reload("Reloaded.").await,
            TabAction::Focus | TabAction::Close => {
                let tab = self.page.tab;
                self.shared.show(&self.page).await?;
                self.shared
                    .change_tabs(|tabs| tabs.focus(self.caller.cursor, tab));
                self.arrive(&format!("Your current tab is [{tab}].")).await
            }
        }
    }

    /// Waits for a document that is on its way, and reports all of it.
    pub(super) async fn arrive(&mut self, summary: &str) -> Outcome<Report> {
        Action::landed(self.page.wait_while(Activity::loading_until).await)?;
        let mut report = self.action().report(summary.to_owned()).await?;
        report.forget_before();
        Ok(report)
    }

    pub(super) async fn reload(&mut self, summary: &str) -> Outcome<Report> {
        address::check_readable(&self.page.activity().url)?;
        if self.page.activity().is_submitted {
            return Err(Fault::refused(
                "Not reloaded: this page is the answer to a form, and a reload would send the form again. \
                 Use browser_navigate to load an address without it, or go back and submit it if you mean to.",
            ));
        }
        let action = self.depart().await;
        Action::landed(
            action
                .page
                .attend(action.page.session.send(ReloadParams::default()))
                .await,
        )?;
        make_way(action.page).await;
        action.finish(summary).await
    }

    /// Chromium shows a form's answer from its cache or not at all, so this never sends a form again.
    async fn travel(&mut self, step: isize, direction: &str) -> Outcome<Report> {
        let History {
            current_index,
            entries,
        } = self
            .page
            .session
            .send_as(GetNavigationHistoryParams::default())
            .await?;
        let index = current_index.checked_add_signed(step);
        // Every tab starts blank, which is not somewhere that it has been.
        let visit = index.and_then(|index| {
            entries
                .get(index)
                .filter(|visit| index > 0 || visit.url != address::BLANK)
        });
        let visit = visit
            .ok_or_else(|| Fault::refused(format!("This tab has no page to go {direction} to.")))?;
        address::check_readable(&visit.url)?;
        let action = self.depart().await;
        Action::landed(
            action
                .page
                .attend(
                    action
                        .page
                        .session
                        .send(NavigateToHistoryEntryParams::new(visit.id)),
                )
                .await,
        )?;
        make_way(action.page).await;
        action.finish(format!("Went {direction}.")).await
    }

    async fn depart(&mut self) -> Action<'_> {
        free(&self.page).await;
        let mut action = self.action();
        action.begin_unseen();
        action
            .page
            .update(|activity| activity.expect(Expected::Departure, Instant::now()));
        action
    }
}

/// Ends whatever would keep a page from leaving, by the gentlest means that works.
async fn free(page: &Page) {
    // A restored tab's own first load may not have been asked for yet, and would replace a navigation that came first.
    let first_load = page
        .wait_while(|activity, now| activity.loading_until(now).filter(|_| activity.is_blank()));
    drop(timeout(FIRST_LOAD_LIMIT, first_load).await);
    if page.activity().navigation.is_some() {
        drop(page.session.send(StopLoadingParams::default()).await);
    }
    // A prompt outlasts a reload, and a move within its site. If it will not close, the reply says so.
    drop(page.uncover().await);
    if is_stuck(page, LAST_WORD).await {
        page.session.post(TerminateExecutionParams::default());
        // A script that spends its life in dialogs never notices that it should stop.
        if is_stuck(page, TERMINATION_LIMIT).await {
            page.session.post(CrashParams::default());
            drop(
                timeout(
                    TERMINATION_LIMIT,
                    page.until(|activity| activity.health != Health::Alive),
                )
                .await,
            );
        }
    }
    page.update(|activity| {
        if activity.health == Health::Crashed {
            activity.health = Health::Alive;
        }
    });
}

/// Ends a script that began to hang after [`free`] had looked: while the site was answering, or as its page was hidden.
/// A page that is being left cannot be asked whether it hangs, and one that runs no script just then is unharmed.
async fn make_way(page: &Page) {
    while timeout(HANDOVER_LIMIT, page.wait_while(Activity::leaving_until))
        .await
        .is_err()
    {
        page.session.post(TerminateExecutionParams::default());
    }
}

/// Dismisses any dialog, and says whether the page then still fails to answer.
async fn is_stuck(page: &Page, limit: Duration) -> bool {
    if page.activity().health != Health::Alive {
        return false;
    }
    if page.activity().dialog.is_some() {
        drop(
            page.session
                .send(HandleJavaScriptDialogParams::new(false))
                .await,
        );
    }
    let answer = page
        .attend_for(
            limit,
            page.session
                .send_as::<IgnoredAny, _>(EvaluateParams::new("0")),
        )
        .await;
    matches!(answer, Err(Fault::Silent | Fault::Blocked))
}
