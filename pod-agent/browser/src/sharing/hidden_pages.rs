//! Pages that are in no window, each at one origin.
//!
//! Chromium's debugger reaches local storage only through a document of its origin. A tab will not do, since it may be
//! busy or gone. A hidden page's document is empty and comes from here, so the site hears nothing of it, and its tabs
//! get the same `storage` events as from another tab.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use chromiumoxide_cdp::cdp::browser_protocol::fetch::{self, FulfillRequestParams, HeaderEntry};
use chromiumoxide_cdp::cdp::browser_protocol::network::{self, SetBypassServiceWorkerParams};
use chromiumoxide_cdp::cdp::browser_protocol::page::NavigateParams;
use chromiumoxide_cdp::cdp::browser_protocol::target::{
    AttachToTargetParams, CloseTargetParams, CreateTargetParams, TargetId,
};
use chromiumoxide_cdp::cdp::js_protocol::runtime::EvaluateParams;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::Sharing;
use crate::chromium::cdp::Session;
use crate::chromium::events::{Exception, Paused};
use crate::fault::{Fault, Outcome};

const SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/storage.js"));
/// The path of a hidden page's address, by which the gate knows it.
pub const PATH: &str = "/.agora-storage";
/// Each has a process, and moving one to another site starts another.
const MOST_PAGES: usize = 6;
const UNUSED_LIMIT: Duration = Duration::from_secs(15);
/// An origin that is wanted again this soon after its page was moved keeps writing, so it gets a page of its own.
const BUSY: Duration = Duration::from_secs(3);
const CALL_LIMIT: Duration = Duration::from_secs(5);

/// The sessions of the hidden pages, whose requests are answered as they are seen.
#[derive(Default)]
pub struct Interceptions(Mutex<HashSet<String>>);

#[derive(Default)]
pub struct HiddenPages {
    /// The least recently used comes first.
    pages: Vec<HiddenPage>,
    /// The origins that a page was lately moved away from, and when.
    left: HashMap<String, Instant>,
}

struct HiddenPage {
    target: TargetId,
    session: Session,
    origin: Option<String>,
    used_at: Instant,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Evaluated<T> {
    result: Returned<T>,
    exception_details: Option<Exception>,
}

#[derive(Deserialize)]
struct Returned<T> {
    value: Option<T>,
}

impl Interceptions {
    /// Gives back a request that is not a hidden page's.
    pub fn answer(&self, session: &Session, paused: Paused) -> Option<Paused> {
        if !self.0.lock().contains(session.id()) {
            return Some(paused);
        }
        session.post(FulfillRequestParams {
            response_headers: Some(vec![HeaderEntry::new("content-type", "text/html")]),
            body: Some(String::new().into()),
            ..FulfillRequestParams::new(paused.request_id, 200)
        });
        None
    }
}

impl HiddenPages {
    /// Calls a function of `page/storage.ts` at `origin`.
    pub async fn call<T: DeserializeOwned>(
        &mut self,
        sharing: &Sharing,
        origin: &str,
        function: &str,
        arguments: serde_json::Value,
    ) -> Outcome<T> {
        let place = self.choose(sharing, origin).await?;
        let outcome = timeout(
            CALL_LIMIT,
            self.pages[place].call(origin, function, arguments),
        )
        .await;
        let outcome = outcome.unwrap_or(Err(Fault::Silent));
        let page = self.pages.remove(place);
        if outcome.is_ok() {
            self.pages.push(page);
        } else {
            // Its successor is made first, since Chromium makes a hidden page only beside some other page.
            self.keep_few(sharing).await;
            page.close(sharing);
        }
        outcome
    }

    /// Closes pages that are not used. One stays, so that storage can be read after the last tab has closed.
    pub async fn keep_few(&mut self, sharing: &Sharing) {
        while self.pages.len() > 1 && self.pages[0].used_at.elapsed() > UNUSED_LIMIT {
            self.pages.remove(0).close(sharing);
        }
        if self.pages.is_empty() {
            self.pages.extend(HiddenPage::open(sharing).await.ok());
        }
    }

    async fn choose(&mut self, sharing: &Sharing, origin: &str) -> Outcome<usize> {
        if let Some(place) = self
            .pages
            .iter()
            .position(|page| page.origin.as_deref() == Some(origin))
        {
            return Ok(place);
        }
        self.left.retain(|_, at| at.elapsed() < BUSY);
        let needs_own_page = self.left.contains_key(origin) && self.pages.len() < MOST_PAGES;
        if needs_own_page || self.pages.is_empty() {
            self.pages.push(HiddenPage::open(sharing).await?);
            return Ok(self.pages.len() - 1);
        }
        self.left.extend(
            self.pages[0]
                .origin
                .clone()
                .map(|origin| (origin, Instant::now())),
        );
        Ok(0)
    }
}

impl HiddenPage {
    async fn open(sharing: &Sharing) -> Outcome<Self> {
        let create = CreateTargetParams {
            hidden: Some(true),
            background: Some(true),
            ..CreateTargetParams::new(crate::address::BLANK)
        };
        let target = sharing.browser.send(create).await?.target_id;
        let attach = AttachToTargetParams {
            flatten: Some(true),
            ..AttachToTargetParams::new(target.clone())
        };
        let attached = sharing.browser.send(attach).await?;
        let session = sharing.browser.child(attached.session_id.inner());
        sharing.interceptions.0.lock().insert(session.id().into());
        // The browser's own process carries these out in order, before any navigation that is sent later.
        session.post(fetch::EnableParams::default());
        session.post(network::EnableParams::default());
        session.post(SetBypassServiceWorkerParams::new(true));
        Ok(Self {
            target,
            session,
            origin: None,
            used_at: Instant::now(),
        })
    }

    async fn call<T: DeserializeOwned>(
        &mut self,
        origin: &str,
        function: &str,
        arguments: serde_json::Value,
    ) -> Outcome<T> {
        if self.origin.as_deref() != Some(origin) {
            self.origin = None;
            self.session
                .send(NavigateParams::new(format!("{origin}{PATH}")))
                .await?;
            self.origin = Some(origin.into());
        }
        self.used_at = Instant::now();
        let evaluate = EvaluateParams {
            return_by_value: Some(true),
            ..EvaluateParams::new(format!(
                "(() => {{ {SCRIPT}; return agora.{function}(...{arguments}); }})()"
            ))
        };
        let Evaluated {
            result,
            exception_details,
        } = self.session.send_as(evaluate).await?;
        let first_line = |exception: Exception| exception.print().lines().next().map(String::from);
        let failure = || Fault::refused(exception_details.and_then(first_line).unwrap_or_default());
        result.value.ok_or_else(failure)
    }

    fn close(self, sharing: &Sharing) {
        sharing.browser.post(CloseTargetParams::new(self.target));
        sharing.interceptions.0.lock().remove(self.session.id());
    }
}
