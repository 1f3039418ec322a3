//! Follows the events that decide what becomes of stand-ins and of sealed tabs.

use std::sync::Arc;

use agora_credentials::Scripted;
use chromiumoxide_cdp::cdp::browser_protocol::fetch::ContinueRequestParams;
use url::Url;

use super::Chromium;
use super::events::{Event, Paused, Remote, Target};
use crate::credentials::Asker;
use crate::page::Page;

const DEVTOOLS_NOTE: &str = "DevTools was closed, as this page holds a typed credential's value.";

impl Chromium {
    /// Sees each event before anything else does.
    pub(super) fn guard(&self, session: &str, event: &mut Event, page: Option<&Arc<Page>>) {
        match (event, page) {
            (Event::TargetMade(it) | Event::TargetChanged(it), _) => {
                self.note_devtools(&it.target_info)
            }
            (Event::TargetGone(it), _) => self.devtools.forget(&it.target_id),
            // This is what a tab keeps on the volume, and a page may have a value in its session storage.
            (Event::BindingCalled(call), _) => {
                if let Some(hidden) = self
                    .shared
                    .hider()
                    .hide_in_json_text(call.payload.as_bytes())
                {
                    call.payload = hidden;
                }
            }
            // These are cut short before any reply has them, and a part of a value would not be recognised.
            (Event::Logged(it), _) => it.args.iter_mut().for_each(|it| self.hide_in(it)),
            (Event::Threw(it), _) => {
                if let Some(thrown) = &mut it.exception_details.exception {
                    self.hide_in(thrown);
                }
            }
            (Event::DialogOpened(it), _) => self.shared.hider().hide_in_place(&mut it.message),
            (Event::Requested(it), Some(page))
                if it.request_id == it.loader_id
                    && it.frame_id.as_ref() == Some(&page.target)
                    && it.redirect_response.is_none() =>
            {
                let is_debugged = self.clients.has_session_in(page.tab) || self.devtools.is_open();
                page.family.depart(match is_debugged {
                    true => Scripted::Yes,
                    false => Scripted::No,
                });
            }
            (Event::Failed(it), Some(page)) if page.activity().is_navigation(&it.request_id) => {
                self.stand_ins.note_abandoned(&it.request_id)
            }
            (Event::Finished(it), _) => self.stand_ins.note_abandoned(&it.request_id),
            (Event::Navigated(it), Some(page))
                if it.frame.id == page.target && session == page.session.id() =>
            {
                self.note_new_document(page)
            }
            _ => {}
        }
    }

    fn hide_in(&self, remote: &mut Remote) {
        let hider = self.shared.hider();
        if let Some(value) = &mut remote.value {
            hider.hide_in_json(value);
        }
        if let Some(description) = &mut remote.description {
            hider.hide_in_place(description);
        }
    }

    /// Judges a request that was intercepted for the stand-ins. `page` is the one that has its frame.
    pub(super) fn judge(&self, request: Paused, page: Option<Arc<Page>>) {
        let origin_of = |url: &str| Url::parse(url).ok().map(|url| url.origin());
        let is_scripted_user = |page: &Page| {
            page.family.scripted() == Scripted::Yes
                && origin_of(&page.activity().url) == origin_of(&request.request.url)
        };
        let asker = match page {
            Some(page) => Asker::Page(page),
            None if self.find_page(is_scripted_user).is_some() => Asker::Worker(Scripted::Yes),
            None => Asker::Worker(Scripted::No),
        };
        self.stand_ins.answer(request, &asker);
    }

    /// Nothing says which session holds a request whose description was too large to read. The others refuse this.
    pub(super) fn pass_unread(&self, request: String) {
        for session in self.pages.lock().keys() {
            self.session
                .child(session)
                .post(ContinueRequestParams::new(request.clone()));
        }
        self.stand_ins.pass_unread(request);
    }

    fn note_new_document(&self, page: &Arc<Page>) {
        let is_relative =
            |other: &Page| other.target != page.target && Arc::ptr_eq(&other.family, &page.family);
        // A popup's first document takes over the blank one's window, with all that its opener has put there.
        let is_new_popup = page.opener.is_some() && page.activity().is_blank();
        if !is_new_popup && self.find_page(is_relative).is_none() {
            page.family.start_afresh();
        }
        self.stand_ins.note_new_document(page);
        self.unseal(page);
    }

    pub(super) fn unseal(&self, page: &Page) {
        if page.family.unseal(page.tab) {
            page.end_bypass_of_worker();
            self.clients.refresh();
        }
    }

    fn note_devtools(&self, target: &Target) {
        if !self.devtools.note(target) {
            return;
        }
        let pages: Vec<_> = self.pages.lock().values().cloned().collect();
        for page in pages {
            if page.family.admit_script().is_err() {
                self.devtools.close_all();
                page.update(|activity| activity.note(DEVTOOLS_NOTE));
            }
        }
    }
}
