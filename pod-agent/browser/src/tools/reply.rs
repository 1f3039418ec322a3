//! What every reply goes through: secrets leave it, and news of a reload joins it.

use std::sync::Arc;
use std::time::Duration;

use agora_api::secrets::{hide_in_address, hide_in_log, hide_in_text};
use agora_api::tools::browser::{BrowserCall, TabAction};
use agora_api::{CursorId, TabId};
use agora_outline::{MAX_REPLY, clip};
use tokio::time::timeout;

use crate::Shared;
use crate::loading::{Need, refusal};
use crate::page::Activity;

/// The first call on a reloaded tab waits this long for the page, and then for fields that it draws late.
const LOAD_LIMIT: Duration = Duration::from_secs(10);
const FIELDS_LIMIT: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
pub enum Secrecy {
    /// A script's value is what the caller asked for.
    Verbatim,
    Log,
    Page,
}

impl Secrecy {
    pub fn of(call: &BrowserCall) -> Self {
        match call {
            BrowserCall::Eval(_) => Self::Verbatim,
            BrowserCall::Logs(_) => Self::Log,
            _ => Self::Page,
        }
    }

    pub fn hide(self, text: String) -> String {
        let hide_line = |line: &str| match line.split_once(": ") {
            Some(("URL" | "Title", _)) => hide_in_address(line),
            _ => hide_in_text(line),
        };
        match self {
            Self::Verbatim => text,
            Self::Log => hide_in_log(&text),
            Self::Page => text
                .split('\n')
                .map(hide_line)
                .collect::<Vec<_>>()
                .join("\n"),
        }
    }
}

/// What a call's reply says about a reload that the caller has not heard of.
#[derive(Clone, Copy)]
pub enum News {
    Nothing,
    /// A list mentions it, and leaves the whole note to the next call on the tab.
    Headline(TabId),
    /// The call does not look at the page, so it waits for nothing.
    AtOnce(TabId),
    OnceRestored(TabId),
}

impl News {
    pub fn of(call: &BrowserCall, tab: Option<TabId>) -> Self {
        match (call, tab) {
            (BrowserCall::Open(_), _) | (_, None) => Self::Nothing,
            (BrowserCall::Tabs(_), Some(tab)) => Self::Headline(tab),
            (BrowserCall::Navigate(_), Some(tab)) => Self::AtOnce(tab),
            (BrowserCall::Action(order), Some(tab)) if order.action == TabAction::Close => {
                Self::AtOnce(tab)
            }
            (_, Some(tab)) => Self::OnceRestored(tab),
        }
    }

    /// Gives unsent text a moment to return. A failure here is for the call itself to meet and explain.
    pub async fn wait(self, shared: &Arc<Shared>, cursor: &CursorId) {
        let Self::OnceRestored(tab) = self else {
            return;
        };
        drop(shared.load(tab, Need::Use).await);
        let (page, memory) = {
            let tabs = shared.tabs.lock();
            (tabs.page(tab), tabs.memory(tab))
        };
        let (Some(page), Some(memory)) = (
            page,
            memory.filter(|memory| memory.is_restoring_for(cursor)),
        ) else {
            return;
        };
        if let Ok(Ok(_)) = timeout(LOAD_LIMIT, page.wait_while(Activity::loading_until)).await {
            drop(timeout(FIELDS_LIMIT, memory.restored_for(cursor)).await);
        }
    }

    pub fn add(self, shared: &Shared, cursor: &CursorId, text: String) -> String {
        let joined = match self {
            Self::Nothing => None,
            Self::Headline(tab) => {
                headline(shared, cursor, tab).map(|headline| format!("{text}\n{headline}"))
            }
            Self::AtOnce(tab) | Self::OnceRestored(tab) => {
                reload_note(shared, cursor, tab).map(|note| format!("{note}\n{text}"))
            }
        };
        joined.map_or(text, |joined| clip(&joined, MAX_REPLY).into_owned())
    }
}

fn headline(shared: &Shared, cursor: &CursorId, tab: TabId) -> Option<String> {
    let (reopening, memory) = {
        let tabs = shared.tabs.lock();
        (tabs.reopening(tab), tabs.memory(tab))
    };
    let Some(reopening) = reopening else {
        return memory?.headline(cursor, tab);
    };
    Some(match refusal(tab, reopening.mark) {
        Some(refusal) => refusal.message,
        None => format!(
            "The page in {tab} is reloaded when you next use it, as {}.",
            reopening.cause.reason()
        ),
    })
}

pub fn reload_note(shared: &Shared, cursor: &CursorId, tab: TabId) -> Option<String> {
    let (memory, owner) = {
        let tabs = shared.tabs.lock();
        (tabs.memory(tab)?, tabs.owner(tab))
    };
    memory.tell(cursor, tab, owner.as_ref())
}
