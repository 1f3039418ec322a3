//! One page's memory: it answers the scripts in the page's documents, and knows who has heard of its reload.

use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::{CursorId, TabId};
use chromiumoxide_cdp::cdp::browser_protocol::page::{
    RemoveScriptToEvaluateOnNewDocumentParams, ScriptIdentifier,
};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Notify;

use super::kept::{Context, Kept, Message, News, Saved};
use super::reload::Reload;
use super::script;
use crate::chromium::cdp::Session;

/// A request that starts this soon after a field has changed is taken to carry the change.
const SENT_WITHIN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct TabMemory {
    state: Mutex<State>,
    reported: Notify,
}

#[derive(Default)]
struct State {
    kept: Kept,
    seeds: Vec<Seed>,
    last_change: Option<Change>,
    last_submission: Option<Instant>,
    reload: Option<Reload>,
    /// A reply has told the tab's owner of the reload.
    is_owner_told: bool,
}

struct Change {
    heard: Instant,
    context: Context,
    /// The document's own time, which names the change there.
    at: u64,
}

/// A script that fills an area of session storage. It must go once it has, or it would undo a sign-out.
struct Seed {
    session: Session,
    area: String,
    script: ScriptIdentifier,
}

impl State {
    fn remove_used_seeds(&mut self) {
        let is_used = |seed: &mut Seed| !self.kept.seeds().any(|waiting| waiting.area == seed.area);
        for seed in self.seeds.extract_if(.., is_used) {
            seed.session
                .post(RemoveScriptToEvaluateOnNewDocumentParams::new(seed.script));
        }
    }
}

impl TabMemory {
    pub(super) fn new(saved: Saved, reload: Option<Reload>) -> Self {
        let state = State {
            kept: Kept::new(saved),
            reload,
            ..State::default()
        };
        Self {
            state: Mutex::new(state),
            reported: Notify::new(),
        }
    }

    /// Has the documents of a page's or a frame's session start with the saved session storage.
    pub fn seed(self: &Arc<Self>, session: &Session) {
        for area in self.state.lock().kept.seeds() {
            let added = script::seed(session, area);
            let (this, session, area) = (self.clone(), session.clone(), area.area.clone());
            tokio::spawn(async move {
                let Ok(script) = added.await else { return };
                let mut state = this.state.lock();
                state.seeds.push(Seed {
                    session,
                    area,
                    script,
                });
                state.remove_used_seeds();
            });
        }
    }

    pub(super) fn receive(
        &self,
        browser: &Session,
        context: Context,
        Message { document, news }: Message,
    ) {
        let mut state = self.state.lock();
        match news {
            News::Hello { url, place } => {
                if place.is_empty() && state.is_owner_told {
                    state.reload = None;
                }
                if let Some(given) = state.kept.greet(&document, context.clone(), url, place) {
                    drop(script::call(
                        browser,
                        &context,
                        "restore",
                        json!([given.url, given.drafts]),
                    ));
                }
            }
            News::Drafts {
                url,
                drafts,
                count,
                withheld,
                placed,
            } => {
                state
                    .kept
                    .note_drafts(&document, url, drafts, [count, withheld, placed]);
                self.reported.notify_waiters();
            }
            News::Storage { area, items } => {
                state.kept.note_seeded(&area);
                state.kept.note_storage(area, items);
                state.remove_used_seeds();
            }
            News::Seeded { area } => {
                state.kept.note_seeded(&area);
                state.remove_used_seeds();
            }
            News::Changed { at } => {
                state.last_change = Some(Change {
                    heard: Instant::now(),
                    context,
                    at,
                })
            }
            News::Submitting => state.last_submission = Some(Instant::now()),
            News::Touched => state.kept.note_touch(),
            News::Closed => drop(tokio::spawn(script::open_closed_root(
                browser.clone(),
                context,
            ))),
            News::Gone => state.kept.forget_document(&document),
        }
    }

    /// The page has made a request that may alter something.
    pub(super) fn note_sending(&self, browser: &Session, now: Instant) {
        let change = self.state.lock().last_change.take();
        if let Some(Change { context, at, .. }) =
            change.filter(|change| now - change.heard < SENT_WITHIN)
        {
            drop(script::call(
                browser,
                &context,
                "changeWasSent",
                json!([at]),
            ));
        }
    }

    /// Whether a form is being sent. Chromium does not say that a form is the reason for a new tab.
    pub(super) fn is_submitting(&self, now: Instant) -> bool {
        self.state
            .lock()
            .last_submission
            .take()
            .is_some_and(|at| now - at < SENT_WITHIN)
    }

    pub(super) fn forget_session(&self, session: &str) {
        let mut state = self.state.lock();
        state.kept.forget_session(session);
        state.seeds.retain(|seed| seed.session.id() != session);
    }

    pub(super) fn contexts(&self) -> Vec<Context> {
        self.state.lock().kept.contexts()
    }

    /// What to store, if that may have changed since the last call.
    pub(super) fn take_change(&self) -> Option<Saved> {
        let kept = &mut self.state.lock().kept;
        std::mem::take(&mut kept.is_changed).then(|| kept.saved())
    }

    pub(super) fn mark_changed(&self) {
        self.state.lock().kept.is_changed = true;
    }

    /// Whether a cursor has yet to hear of a reload after which some fields still lack their text.
    pub fn is_restoring_for(&self, cursor: &CursorId) -> bool {
        let state = self.state.lock();
        let is_restoring =
            |reload: &Reload| reload.is_news_to(cursor) && state.kept.placed() < reload.fields;
        !state.is_owner_told && state.reload.as_ref().is_some_and(is_restoring)
    }

    pub async fn restored_for(&self, cursor: &CursorId) {
        loop {
            let reported = self.reported.notified();
            if !self.is_restoring_for(cursor) {
                return;
            }
            reported.await;
        }
    }

    /// One sentence about a reload that a cursor has yet to hear of.
    pub fn headline(&self, cursor: &CursorId, tab: TabId) -> Option<String> {
        Some(
            self.state
                .lock()
                .reload
                .as_ref()
                .filter(|reload| reload.is_news_to(cursor))?
                .headline(tab),
        )
    }

    /// The note about a reload. Each cursor gets it once, until the owner has had it and the page has moved on.
    pub fn tell(&self, cursor: &CursorId, tab: TabId, owner: Option<&CursorId>) -> Option<String> {
        let mut state = self.state.lock();
        let placed = state.kept.placed();
        let note = state
            .reload
            .as_mut()
            .filter(|reload| reload.is_news_to(cursor))?
            .tell(cursor, tab, placed);
        if owner.is_none_or(|owner| owner == cursor) {
            state.is_owner_told = true;
            state.kept.settle();
        }
        Some(note)
    }
}
