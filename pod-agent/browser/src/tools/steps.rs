//! The parts of `browser_steps` that look at a tab: finding a target, and the page's part of the reply.

use std::sync::Arc;
use std::time::Duration;

use agora_api::{Code, Error, Result, TabId};
use agora_outline::{MAX_REPLY, Target};
use tokio::time::timeout;

use super::reply::{News, Secrecy};
use super::{Caller, Turn, no_tab};
use crate::Shared;
use crate::fault::Outcome;
use crate::page::{Reading, Ref, Report, Scope, Untold};
use crate::steps::Run;

/// How long the reply waits for the tab's turn, and then for one more look at the page.
const LAST_LOOK: Duration = Duration::from_secs(2);

pub async fn find(
    shared: &Arc<Shared>,
    caller: Caller<'_>,
    tab: Option<TabId>,
    target: &Target,
) -> Result<Ref> {
    let tab = tab.or_else(|| shared.tabs.lock().current(caller.cursor));
    let tab = tab.ok_or_else(no_tab)?;
    News::OnceRestored(tab).wait(shared, caller.cursor).await;
    let mut turn = Turn::take(shared, caller, tab).await?;
    let found = turn.find_target(target).await;
    found.map_err(|fault| turn.page.explain(fault))
}

/// `stop` says where and why the steps stopped, if they did.
pub async fn reply(
    shared: &Arc<Shared>,
    caller: Caller<'_>,
    run: &Run,
    stop: Option<&str>,
) -> String {
    let tab = run
        .tab
        .or_else(|| shared.tabs.lock().current(caller.cursor));
    // A tab that is not loaded has nothing to tell, and is not loaded for this.
    let tab = tab.filter(|tab| shared.tabs.lock().page(*tab).is_some());
    let turn = match tab {
        Some(tab) => timeout(LAST_LOOK, Turn::take(shared, caller, tab))
            .await
            .ok(),
        None => None,
    };
    let Some(Ok(mut turn)) = turn else {
        return run.head(None, stop);
    };
    let is_new = matches!(turn.view.untold, Some(Untold::Everything));
    if !turn.view.has_untold_change(&turn.page) || (is_new && run.ends_in_choice && stop.is_none())
    {
        return run.head(None, stop);
    }
    // A step that was refused or cut short has left no reading of its own.
    let latest = match stop {
        Some(_) => turn.look_again().await,
        None => None,
    };
    let Some(reading) = latest.or_else(|| turn.view.seen.clone()) else {
        return run.head(None, stop);
    };
    let head = run.head(Some(&reading.lines), stop);
    let mut report = Report::default();
    report.compare(turn.view.seen.replace(reading.clone()), reading);
    report.room = MAX_REPLY - head.len() - 1;
    report.ends_steps = true;
    let page = Secrecy::Page.hide(turn.write(report, Scope::default()));
    format!("{head}\n{page}").trim_end().to_owned()
}

impl Turn<'_> {
    async fn find_target(&mut self, target: &Target) -> Outcome<Ref> {
        self.await_document().await?;
        let reading = self.view.read(&self.page, &Scope::default()).await?;
        let found = target.find_in(&reading.lines)?;
        if reading.is_partial {
            let message = format!(
                "only part of the page could be read, so {found} may not be the only control that matches. \
                 Give it as ref if you mean it"
            );
            return Err(Error::new(Code::Refused, message).into());
        }
        Ok(found)
    }

    async fn look_again(&mut self) -> Option<Reading> {
        let scope = Scope::default();
        let reading = timeout(LAST_LOOK, self.view.read(&self.page, &scope));
        reading.await.ok()?.ok()
    }
}
