//! Gives each event to the page that it is about, and keeps the registry in step with the tabs
//! that Chromium really has. Nothing here waits, since replies queue behind it.

use std::sync::Arc;
use std::time::Instant;

use agora_api::{Notice, TabId};
use agora_outline::clip;
use chromiumoxide_cdp::cdp::browser_protocol::fetch::ContinueRequestParams;
use chromiumoxide_cdp::cdp::browser_protocol::target::{
    CloseTargetParams, DetachFromTargetParams, DisposeBrowserContextParams,
};
use chromiumoxide_cdp::cdp::js_protocol::runtime::RunIfWaitingForDebuggerParams;

use super::cdp::Session;
use super::events::{Attached, DownloadBegan, DownloadMoved, Event, Paused, Target};
use super::{Chromium, Placing};
use crate::address;
use crate::page::{Health, Page};

const MAX_DOWNLOADS: usize = 256;

pub struct Download {
    name: String,
    page: Option<Arc<Page>>,
}

/// Chromium's print preview counts as a page, but it is no tab.
fn is_left_alone(target: &Target) -> bool {
    matches!(&*target.r#type, "worker" | "worklet") || target.url.starts_with("chrome://print")
}

impl Chromium {
    pub(super) fn route(self: &Arc<Self>, session: &str, event: Event) {
        let page = self.pages.lock().get(session).cloned();
        match (event, page) {
            (Event::Attached(attached), _) if is_left_alone(&attached.target_info) => {
                self.release(session, attached.session_id)
            }
            // This is a hidden page or a client's session, which whoever asked for it looks after.
            (Event::Attached(attached), None)
                if !session.is_empty() || attached.target_info.r#type != "page" => {}
            (Event::Attached(attached), None) => self.adopt_page(attached),
            (Event::Attached(attached), Some(page)) => {
                let frame = self.session.child(&attached.session_id);
                self.locate_frame(&page, &frame);
                page.adopt_frame(attached.target_info.target_id, frame);
                self.pages.lock().insert(attached.session_id, page);
            }
            (Event::Detached(detached), _) => self.forget(&detached.session_id),
            (Event::TargetChanged(changed), _) => self.note_target(&changed.target_info),
            (Event::DownloadBegan(download), _) => self.begin_download(download),
            (Event::DownloadMoved(download), _) if download.state != "inProgress" => {
                self.end_download(download)
            }
            (Event::Intercepted(request), _) => self.let_through(session, request),
            (Event::InterceptedUnread(it), _) => self.pass_unread(it.request_id),
            (Event::Challenged(challenge), Some(page)) => {
                page.answer_challenge(&self.session.child(session), challenge, &self.devtools)
            }
            (Event::Failed(failed), Some(page)) => {
                let cause = page.cause_of(&failed);
                page.update(|activity| activity.failed(failed, cause, Instant::now()));
            }
            (event, Some(page)) => {
                if let Event::Navigated(navigated) = &event {
                    page.show_cause(&navigated.frame);
                    if navigated.frame.id == page.target {
                        self.note_arrival(&page, &navigated.frame.url);
                    }
                }
                if let Event::Requested(request) = &event
                    && request.request_id == request.loader_id
                    && request.frame_id.as_ref() != Some(&page.target)
                {
                    self.note_frame_request(&page);
                }
                if matches!(event, Event::Crashed(_)) {
                    self.note_crash(&page, session);
                }
                page.update(|activity| activity.apply(session, event, Instant::now()));
            }
            (_, None) => {}
        }
    }

    fn let_through(&self, session: &str, request: Paused) {
        let asker = self.find_page(|page| page.activity().has_frame(&request.frame_id));
        if self.stand_ins.has_session(session) {
            return self.judge(request, asker);
        }
        let is_isolated = asker.is_some_and(|page| self.shared.tabs.lock().is_isolated(page.tab));
        let unanswered = match &self.sharing {
            Some(sharing) if !is_isolated => sharing.intercept(session, request),
            Some(_) | None => Some(request),
        };
        if let Some(Paused { request_id, .. }) = unanswered {
            self.session_of(session)
                .post(ContinueRequestParams::new(request_id));
        }
    }

    /// A page has a new document. If it was a placeholder, a person has given it an address of their own.
    fn note_arrival(&self, page: &Arc<Page>, url: &str) {
        self.forget_renderer(page.session.id());
        let was_placeholder = self.shared.tabs.lock().is_placeholder(page);
        if was_placeholder && url != address::BLANK {
            page.keep_awake();
            self.shared.change_tabs(|tabs| {
                tabs.begin_loading(page.tab, url, Arc::default(), Instant::now())
            });
        }
    }

    /// The browser's own events have no session's id.
    fn session_of(&self, id: &str) -> Session {
        if id.is_empty() {
            self.session.clone()
        } else {
            self.session.child(id)
        }
    }

    pub(super) fn find_page(&self, test: impl Fn(&Page) -> bool) -> Option<Arc<Page>> {
        self.pages.lock().values().find(|page| test(page)).cloned()
    }

    /// Starts a target and stops watching it, so that it and any workers that it starts run as in any browser.
    fn release(&self, parent: &str, session: String) {
        let started = self
            .session
            .child(&session)
            .send(RunIfWaitingForDebuggerParams::default());
        let parent = self.session_of(parent);
        tokio::spawn(async move {
            drop(started.await);
            parent.post(
                DetachFromTargetParams::builder()
                    .session_id(session)
                    .build(),
            );
        });
    }

    fn adopt_page(
        &self,
        Attached {
            session_id,
            target_info: target,
        }: Attached,
    ) {
        let session = self.session.child(&session_id);
        let is_ours =
            target.opener_id.is_none() && matches!(target.url.as_str(), "about:blank" | "");
        let awaited = self.awaited.lock().take_if(|_| is_ours);
        let Some(tab) = awaited
            .as_ref()
            .map(|awaited| awaited.tab)
            .or_else(|| self.admit(&target))
        else {
            session.post(RunIfWaitingForDebuggerParams::default());
            return self.session.post(CloseTargetParams::new(target.target_id));
        };
        let opener = self.find_page(|page| target.opener_id.as_ref() == Some(&page.target));
        let relative = opener
            .as_ref()
            .filter(|_| target.can_access_opener != Some(false));
        let family = relative.map(|it| it.family.clone()).unwrap_or_default();
        let page = Arc::new(Page::new(tab, &target, session, family, &self.shared));
        if awaited
            .as_ref()
            .is_none_or(|awaited| awaited.placing != Placing::Placeholder)
        {
            page.keep_awake();
        }
        if let Some(opener) = opener {
            page.take_after(&opener);
        }
        self.pages.lock().insert(session_id, page.clone());
        let is_wanted = self.shared.change_tabs(|tabs| tabs.attach(page.clone()));
        self.clients.welcome(&page);
        if !is_wanted {
            page.close();
        } else if awaited.as_ref().is_none_or(|awaited| awaited.is_in_front) {
            self.shared.change_tabs(|tabs| tabs.put_in_front(tab));
        }
        if let Some(awaited) = awaited {
            drop(awaited.page.send(page));
        }
    }

    /// Registers a tab that a page or a person opened, if there is room. A page's tab goes to that page's owner.
    fn admit(&self, target: &Target) -> Option<TabId> {
        let opener = self
            .find_page(|page| target.opener_id.as_ref() == Some(&page.target))
            .or_else(|| self.first_to_expect(target));
        let (owner, is_isolated) = {
            let tabs = self.shared.tabs.lock();
            let twin = self.find_page(|page| page.context == target.browser_context_id);
            (
                opener.as_ref().and_then(|page| tabs.owner(page.tab)),
                twin.is_some_and(|page| tabs.is_isolated(page.tab)),
            )
        };
        let admitted = self.shared.add_tab(owner, &target.url, is_isolated);
        if let Some(opener) = opener {
            opener
                .update(|activity| activity.popup_opened(admitted.as_ref().copied(), &target.url));
        }
        admitted.ok()
    }

    /// A link that is opened with Control or the middle button has no opener. Such tabs open in the order of asking.
    fn first_to_expect(&self, target: &Target) -> Option<Arc<Page>> {
        let (pages, now) = (self.pages.lock(), Instant::now());
        let neighbours = pages
            .values()
            .filter(|page| page.context == target.browser_context_id);
        let expecting =
            neighbours.filter_map(|page| Some((page.activity().expects_popup_until(now)?, page)));
        expecting
            .min_by_key(|(until, _)| *until)
            .map(|(_, page)| page.clone())
    }

    fn forget(self: &Arc<Self>, session: &str) {
        let Some(page) = self.pages.lock().remove(session) else {
            return;
        };
        if session != page.session.id() {
            self.forget_renderer(session);
            return page.forget_frame(session);
        }
        self.forget_renderers_of(page.tab);
        self.pages
            .lock()
            .retain(|_, other| !Arc::ptr_eq(other, &page));
        page.update(|activity| activity.end(Health::Closed));
        self.unseal(&page);
        if self.was_closed() {
            return;
        }
        let was_in_profile = {
            let tabs = self.shared.tabs.lock();
            tabs.get(page.tab).is_some_and(|entry| !entry.is_isolated)
        };
        let was_asked_to_close = page.activity().is_closing;
        if was_asked_to_close {
            self.shared.close_tab(page.tab);
        } else if self
            .shared
            .change_tabs(|tabs| tabs.lose(&page, Instant::now()))
        {
            self.notify(Notice::TabClosed { tab: page.tab });
        }
        // The window has gone, and the next tab still needs its logins. After a close that nobody announced they
        // are a second old, and may undo a sign-out. That is risked only for unloaded tabs and other members.
        let are_needed = was_asked_to_close
            || self.sharing.is_some()
            || self.shared.heir_to_window(None).is_some();
        if was_in_profile && are_needed && !self.shared.tabs.lock().has_window() {
            self.jar.hold();
            let this = self.clone();
            tokio::spawn(async move { this.jar.rescue().await });
        }
        // Chromium refuses this for the profile's own context, and so ends only isolated ones.
        if let (Some(context), None) = (
            &page.context,
            self.find_page(|other| other.context == page.context),
        ) && !self.clients.keeps_context(context)
        {
            self.session
                .post(DisposeBrowserContextParams::new(context.clone()));
        }
    }

    pub(super) fn note_target(&self, target: &Target) {
        if let Some(page) = self.find_page(|page| page.target == target.target_id) {
            self.shared.change_tabs(|tabs| {
                if tabs.has_page(&page) {
                    tabs.describe(page.tab, &target.url, &target.title);
                }
            });
        }
    }

    /// Follows a switch of tabs within the front tab's window. Chromium says which tabs are active, but not which page
    /// each holds, so a switch between two pages at one address goes unseen.
    pub(super) fn note_front(&self, targets: &[Target]) {
        let is_active = |tab: &&Target| {
            tab.embedder_data
                .as_ref()
                .is_some_and(|strip| strip.tab_active == Some(true))
        };
        let is_shown = |page: &Page| {
            let own = targets
                .iter()
                .find(|target| target.target_id == page.target);
            let mut active = targets
                .iter()
                .filter(is_active)
                .filter(|tab| tab.browser_context_id == page.context);
            own.map(|own| active.any(|tab| tab.url == own.url))
        };
        self.shared.change_tabs(|tabs| {
            let hidden = tabs
                .front()
                .and_then(|tab| tabs.page(tab))
                .filter(|front| is_shown(front) == Some(false));
            let Some(hidden) = hidden else { return };
            let mut neighbours = tabs
                .pages()
                .into_iter()
                .filter(|page| page.context == hidden.context);
            tabs.infer_front(
                neighbours
                    .find(|page| is_shown(page) == Some(true))
                    .unwrap_or(hidden)
                    .tab,
            );
        });
    }

    fn begin_download(
        &self,
        DownloadBegan {
            frame_id,
            guid,
            suggested_filename,
        }: DownloadBegan,
    ) {
        let source = self.find_page(|page| page.activity().has_frame(&frame_id));
        // A link that opens a new tab only to download from it is the opener's doing.
        let opener = source
            .as_ref()
            .filter(|page| page.activity().is_blank())
            .and_then(|page| page.opener.clone());
        let page = self
            .find_page(|page| opener.as_ref() == Some(&page.target))
            .or(source);
        let name = clip(&suggested_filename, 1000).into_owned();
        let mut unfinished = self.unfinished.lock();
        if unfinished.len() < MAX_DOWNLOADS {
            page.iter().for_each(|page| {
                page.update(|activity| activity.download_began(&guid, Instant::now()))
            });
            let owner = page
                .as_ref()
                .and_then(|page| self.shared.tabs.lock().owner(page.tab));
            if let Some(owner) = owner {
                self.clients.download_began(owner);
            }
            unfinished.insert(guid, Download { name, page });
        }
    }

    fn end_download(self: &Arc<Self>, DownloadMoved { guid, state }: DownloadMoved) {
        let Some(Download { name, page }) = self.unfinished.lock().remove(&guid) else {
            return;
        };
        let this = self.clone();
        tokio::spawn(async move {
            let saved = match state.as_str() {
                "completed" => this
                    .downloads
                    .name(&this.shared.runner, &guid, &name)
                    .await
                    .map_err(|e| e.to_string()),
                _ => Err("it was interrupted".to_owned()),
            };
            this.clients.download_ended(&guid, &saved);
            let note = match saved {
                Ok(path) => {
                    let cursor = page
                        .as_ref()
                        .and_then(|page| this.shared.tabs.lock().owner(page.tab));
                    this.notify(Notice::DownloadFinished {
                        cursor,
                        path: path.clone(),
                    });
                    format!("Downloaded {path} (in the home folder).")
                }
                Err(cause) => format!("The download of {name:?} failed: {cause}."),
            };
            page.iter()
                .for_each(|page| page.update(|activity| activity.download_ended(&guid, &note)));
        });
    }
}
