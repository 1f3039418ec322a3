//! Opening, listing and closing tabs.

use std::sync::Arc;
use std::time::Duration;

use agora_api::{Code, CursorId, Error, Result, Tab, TabId, ToolOutput, Unloaded};
use agora_outline::{MAX_REPLY, clip, fitting};
use chromiumoxide_cdp::cdp::browser_protocol::page::CloseParams;
use serde_json::json;
use tokio::time::timeout;

use super::{Caller, Turn, no_such_tab};
use crate::chromium::Placing;
use crate::page::{Activity, Page, Scope};
use crate::{Shared, address};

/// A page gets this long to warn of unsaved changes before its tab is closed.
const WARNING_LIMIT: Duration = Duration::from_secs(2);

pub async fn open(
    shared: &Arc<Shared>,
    caller: Caller<'_>,
    url: Option<&str>,
    is_isolated: bool,
) -> Result<ToolOutput> {
    let url = address::parse(url.unwrap_or(address::BLANK))?;
    // A task of its own, so that a dropped call leaves no tab without a page.
    let creation = tokio::spawn(create(
        shared.clone(),
        caller.cursor.clone(),
        url.clone(),
        is_isolated,
    ));
    let tab = creation
        .await
        .map_err(|error| Error::new(Code::Internal, error.to_string()))??;
    let mut turn = Turn::take(shared, caller, tab).await?;
    let arrived = async {
        let report = turn.navigate(&url).await?;
        turn.sign_in_unasked(report).await
    };
    let mut report = arrived.await.map_err(|fault| {
        let error = turn.page.explain(fault);
        Error {
            message: format!("{error} (in your new [{tab}])"),
            ..error
        }
    })?;
    report.summary = format!("Opened [{tab}].");
    Ok(ToolOutput::text(turn.write(report, Scope::default())).with_data(&json!({ "tab": tab })))
}

async fn create(
    shared: Arc<Shared>,
    cursor: CursorId,
    url: String,
    is_isolated: bool,
) -> Result<TabId> {
    let chromium = shared.chromium().await?;
    chromium.wait_for_logins().await;
    if !is_isolated && let Some(tab) = shared.take_blank_tab(&cursor, &url) {
        return Ok(tab);
    }
    let tab = shared.add_tab(Some(cursor.clone()), &url, is_isolated)?;
    chromium
        .create_page(tab, is_isolated, Placing::Front)
        .await
        .inspect_err(|_| shared.close_tab(tab))?;
    shared.change_tabs(|tabs| tabs.focus(&cursor, tab));
    Ok(tab)
}

pub async fn list(shared: &Arc<Shared>, cursor: &CursorId) -> Result<ToolOutput> {
    let has_autostart = !shared.config.lock().autostart_urls.is_empty();
    let has_tabs = !shared.listed.borrow().is_empty();
    // Saved tabs are listed without waiting for Chromium to start.
    let chromium = if has_autostart && !has_tabs {
        Some(shared.chromium().await?)
    } else {
        shared.ready()
    };
    if let Some(chromium) = chromium {
        chromium.refresh_tabs().await?;
    }
    let (tabs, current) = {
        let registry = shared.tabs.lock();
        (registry.list(), registry.current(cursor))
    };
    let room = (MAX_REPLY / tabs.len().max(1))
        .saturating_sub(100)
        .clamp(40, 400);
    let mut lines = fitting(
        tabs.iter().map(|tab| line(tab, cursor, current, room)),
        MAX_REPLY - 100,
    );
    match tabs.len() - lines.len() {
        0 if tabs.is_empty() => lines.push("No tabs are open. Use browser_open.".into()),
        0 => {}
        more => lines.push(format!("[and {more} more]")),
    }
    Ok(ToolOutput::text(lines.join("\n")).with_data(&json!({ "items": tabs })))
}

fn line(tab: &Tab, caller: &CursorId, current: Option<TabId>, room: usize) -> String {
    let owner = tab.owner.as_ref().map_or("none", CursorId::as_str);
    let marks = [
        (tab.owner.as_ref() == Some(caller), " (you)"),
        (current == Some(tab.id), " current"),
        (tab.isolated, " isolated"),
        (
            tab.unloaded == Some(Unloaded::OutOfMemory),
            " ended (out of memory)",
        ),
        (
            tab.unloaded == Some(Unloaded::RepeatedCrash),
            " not loaded (repeated crash)",
        ),
    ];
    let marks: String = marks
        .into_iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, mark)| mark)
        .collect();
    format!(
        "[{}] {:?} {} owner={owner}{marks}",
        tab.id,
        clip(&tab.title, room / 3),
        clip(&tab.url, room * 2 / 3)
    )
}

/// Others may read and use a cursor's tab, unless it is locked, but only it or a person may close it.
pub async fn close(shared: &Arc<Shared>, cursor: &CursorId, tab: TabId) -> Result<String> {
    let owner = shared
        .tabs
        .lock()
        .get(tab)
        .map(|entry| entry.owner.clone())
        .ok_or_else(|| no_such_tab(tab))?;
    if let Some(owner) = owner.filter(|owner| owner != cursor && !cursor.is_admin_or_user()) {
        return Err(Error::new(
            Code::Forbidden,
            format!("{tab} belongs to {owner}; ask them to close it"),
        ));
    }
    shared.prepare_close(shared.heir_to_window(Some(tab))).await;
    let page = shared.tabs.lock().page(tab);
    if let Some(page) = page
        && warns_before_closing(&page).await
    {
        return Ok(format!(
            "{tab} is still open: its page warns that changes may not be saved. \
             Answer with browser_dialog: accept=true closes it, and accept=false keeps it."
        ));
    }
    shared.close_tab(tab);
    let current = shared.tabs.lock().current(cursor);
    Ok(
        current.map_or(format!("Closed {tab}. You have no tab now."), |now| {
            format!("Closed {tab}. Your current tab is [{now}].")
        }),
    )
}

/// Asks a page to close, as a person would. One that already shows a dialog is not asked, so a second close ends any tab.
async fn warns_before_closing(page: &Page) -> bool {
    if page.activity().is_blocked() {
        return false;
    }
    page.update(|activity| activity.is_closing = true);
    page.session.post(CloseParams::default());
    drop(timeout(WARNING_LIMIT, page.until(Activity::is_blocked)).await);
    page.activity()
        .dialog
        .as_ref()
        .is_some_and(|dialog| dialog.r#type == "beforeunload")
}
