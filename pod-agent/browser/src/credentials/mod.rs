//! Gives sites the values for which their pages got stand-ins.
//!
//! Requests are intercepted for the whole browser, which Chromium does nearer to the network than for any one page.
//! So a client that intercepts a page's requests sees the stand-in, and is done with a request before it is judged here.
//! Interception slows requests, and so it is on only while a stand-in is live or a value is on its way.
//!
//! | Module | Job |
//! |---|---|
//! | `requests` | Putting values in a request |
//! | `flights` | The requests that have values in them, until their last response |
//! | `responses` | Keeping those values from redirects and from the page |
//! | `devtools` | Chromium's own DevTools windows |

mod devtools;
mod flights;
mod requests;
mod responses;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use agora_api::{CursorId, OriginRule};
use agora_credentials::StandIn;
use chromiumoxide_cdp::cdp::browser_protocol::fetch::{self, RequestPattern};
use chromiumoxide_cdp::cdp::browser_protocol::network::ResourceType;
use chromiumoxide_cdp::cdp::browser_protocol::target::{
    AttachToBrowserTargetParams, AttachToTargetParams, DetachFromTargetParams,
};
use futures::future::join_all;
use parking_lot::Mutex;
use tokio::time::timeout;

pub use self::devtools::DevTools;
use self::flights::Flights;
pub use self::requests::Asker;
use crate::Shared;
use crate::chromium::cdp::Session;
use crate::fault::{Fault, Outcome};
use crate::page::{self, Page, Ref};

/// A stand-in ends with its document, or after this long. That leaves a person time to solve a challenge.
const LIFE: Duration = Duration::from_secs(15 * 60);
/// Once it has been replaced it lasts only this long, for a page that sends it again with the second factor.
const LIFE_AFTER_USE: Duration = Duration::from_secs(5 * 60);
const MAX_FILLED: usize = 256;
const MAX_REMINDERS: u8 = 3;
/// A service worker that is starting or stopping may not answer, and needs no telling.
const WORKER_LIMIT: Duration = Duration::from_secs(1);

pub struct StandIns {
    shared: Arc<Shared>,
    /// A session with the browser that does nothing else. It is absent until Chromium has started.
    session: OnceLock<Session>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    filled: Vec<Filled>,
    flights: Flights,
    /// The origins whose requests Chromium holds for us, while interception is on.
    intercepted: Option<BTreeSet<String>>,
}

/// What a cursor has put in a page.
pub struct Filling {
    pub cursor: CursorId,
    pub field: Ref,
    pub stand_in: StandIn,
    pub origins: Vec<OriginRule>,
    /// Where the field's form says that it is sent, if that is not among them.
    pub unlisted_action: Option<String>,
    /// The value, if the page got that. The stand-in then only takes its place where the site repeats it.
    pub typed: Option<String>,
}

struct Filled {
    filling: Filling,
    page: Weak<Page>,
    ends: Instant,
    has_reached_site: bool,
    /// The site has repeated it in the tab's next document, as a form does after a wrong password.
    is_in_next_document: bool,
    /// A form has sent the typed value, so the tab's history can send it again for as long as the tab lasts.
    is_in_history: bool,
    reminders: u8,
}

/// Dropping it ends a fill, after which the page's stand-ins can be read.
pub struct Unseen<'a> {
    stand_ins: &'a StandIns,
    page: Arc<Page>,
}

impl Drop for Unseen<'_> {
    fn drop(&mut self) {
        self.page.end_own_interception();
        let mut state = self.stand_ins.state.lock();
        for filled in state.filled.iter_mut().filter(|it| it.is_in(&self.page)) {
            filled.filling.stand_in.note_seen();
        }
    }
}

impl Filled {
    fn is_in(&self, page: &Page) -> bool {
        std::ptr::eq(self.page.as_ptr(), page)
    }

    fn tell(&self, note: &str) {
        if let Some(page) = self.page.upgrade() {
            page.update(|activity| activity.note(note));
        }
    }

    fn never_replaced(&self, when: &str) -> String {
        let reference = &self.filling.stand_in.reference;
        let advice = match &self.filling.unlisted_action {
            Some(origin) => format!(
                "Its form goes to {origin:.100}, which the credential does not list. `typed` is not meant for that."
            ),
            None => "If the page hashes, encrypts or checks it by itself, whoever declares the credential must set `typed: true`.".into(),
        };
        format!(
            "The stand-in for {reference} {when} replaced in the body of a request to a listed origin, so the site has \
             not had the value. {advice}"
        )
    }
}

impl StandIns {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            session: OnceLock::new(),
            state: Mutex::default(),
        }
    }

    pub async fn prepare(&self, browser: &Session) -> Outcome<()> {
        let attached = browser.send(AttachToBrowserTargetParams::default()).await?;
        self.session
            .get_or_init(|| browser.child(attached.session_id.inner()));
        Ok(())
    }

    pub fn has_session(&self, id: &str) -> bool {
        self.session.get().is_some_and(|own| own.id() == id)
    }

    /// Makes a stand-in live in a page, and returns the text to fill in. `workers` are the service workers of its origins.
    pub async fn add(
        &self,
        page: &Arc<Page>,
        mut filling: Filling,
        workers: Vec<String>,
    ) -> Outcome<String> {
        let browser = self.session.get().ok_or(Fault::Disconnected)?;
        let text;
        {
            let mut state = self.state.lock();
            let is_superseded = |old: &mut Filled| {
                let (is_here, earlier) = (old.is_in(page) && !old.is_in_history, &old.filling);
                is_here
                    && (earlier.field == filling.field
                        || filling.stand_in.continue_from(&earlier.stand_in))
            };
            state.filled.extract_if(.., is_superseded).for_each(drop);
            if state.filled.len() == MAX_FILLED {
                state.filled.remove(0);
            }
            text = filling.stand_in.text.clone();
            state.filled.push(Filled {
                has_reached_site: filling.typed.is_some(),
                filling,
                page: Arc::downgrade(page),
                ends: Instant::now() + LIFE,
                is_in_next_document: false,
                is_in_history: false,
                reminders: 0,
            });
            self.intercept(&mut state);
        }
        // Interception reaches only the documents and workers that start later, unless they are told to look again.
        page.renew_interception();
        // Each is a task, so that its session is ended even if the caller gives up.
        let renew = |worker| tokio::spawn(renew_in_worker(browser.clone(), worker));
        drop(timeout(WORKER_LIMIT, join_all(workers.into_iter().map(renew))).await);
        Ok(text)
    }

    /// A field has been given other text, so its stand-in is no longer meant to be sent.
    pub fn note_overwritten(&self, page: &Page, field: Ref) {
        self.end_where(|it| it.is_in(page) && it.filling.field == field && !it.has_reached_site);
    }

    /// Hold the result for the length of a fill.
    pub fn while_filling(&self, page: &Arc<Page>) -> Unseen<'_> {
        Unseen {
            stand_ins: self,
            page: page.clone(),
        }
    }

    /// Whether the page has a stand-in that no request has carried yet.
    pub fn is_waiting_in(&self, page: &Page) -> bool {
        let state = self.state.lock();
        let mut own = state.filled.iter().filter(|filled| filled.is_in(page));
        own.any(|filled| !filled.has_reached_site)
    }

    /// What to say after an action that may have been meant to sign in.
    pub fn reminders_for(&self, page: &Page) -> Vec<String> {
        let mut notes = Vec::new();
        for filled in &mut self.state.lock().filled {
            if filled.is_in(page) && !filled.has_reached_site && filled.reminders < MAX_REMINDERS {
                filled.reminders += 1;
                notes.push(filled.never_replaced("has not yet been"));
            }
        }
        notes
    }

    pub fn note_new_document(&self, page: &Page) {
        let has_gone =
            |it: &mut Filled| it.is_in(page) && !std::mem::take(&mut it.is_in_next_document);
        for filled in self.end_where(has_gone) {
            if !filled.has_reached_site && filled.reminders < MAX_REMINDERS {
                filled.tell(&filled.never_replaced("was never"));
            }
        }
    }

    pub fn end_those_past(&self, now: Instant) {
        self.state.lock().flights.forget_stale(now);
        for filled in self.end_where(|filled| filled.ends <= now) {
            let reference = &filled.filling.stand_in.reference;
            if filled.filling.typed.is_none() {
                filled.tell(&format!(
                    "The stand-in for {reference} has expired. If the page still has to send it, fill its field again."
                ));
            }
        }
    }

    /// Call before an upload, which interception would slow down. Whoever uploads has finished signing in.
    pub fn end_those_used_in(&self, page: &Page) {
        self.end_where(|filled| {
            filled.is_in(page) && filled.has_reached_site && filled.filling.typed.is_none()
        });
    }

    /// A request is over, though no last response has come, as with the first of a double click.
    pub fn note_abandoned(&self, network_id: &str) {
        self.state.lock().flights.abandon(network_id);
    }

    /// Those whose tabs have closed end too.
    fn end_where(&self, mut has_ended: impl FnMut(&mut Filled) -> bool) -> Vec<Filled> {
        let mut state = self.state.lock();
        let is_over =
            |it: &mut Filled| it.page.strong_count() == 0 || !it.is_in_history && has_ended(it);
        let ended = state.filled.extract_if(.., is_over).collect();
        self.intercept(&mut state);
        ended
    }

    /// Has Chromium hold the requests that matter now. The lock keeps these commands in order with the answers to those.
    fn intercept(&self, state: &mut State) {
        let Some(browser) = self.session.get() else {
            return;
        };
        let listed = state.filled.iter().flat_map(|it| &it.filling.origins);
        let mut origins: BTreeSet<_> = listed.map(ToString::to_string).collect();
        origins.extend(state.flights.next_origins());
        let wanted = (!origins.is_empty() || state.flights.may_be_answered()).then_some(origins);
        if wanted == state.intercepted {
            return;
        }
        match &wanted {
            Some(origins) => browser.post(fetch::EnableParams {
                patterns: Some(origins.iter().flat_map(|it| patterns_of(it)).collect()),
                handle_auth_requests: None,
            }),
            None => browser.post(fetch::DisableParams::default()),
        }
        state.intercepted = wanted;
    }
}

/// Only these kinds of request can have a body.
fn patterns_of(origin: &str) -> [RequestPattern; 4] {
    let kinds = [
        ResourceType::Document,
        ResourceType::Xhr,
        ResourceType::Fetch,
        ResourceType::Ping,
    ];
    kinds.map(|kind| RequestPattern {
        url_pattern: Some(format!("{origin}/*")),
        resource_type: Some(kind),
        request_stage: None,
    })
}

/// A site's service worker may send the page's requests for it.
async fn renew_in_worker(browser: Session, worker: String) -> Outcome<()> {
    let attach = AttachToTargetParams {
        flatten: Some(true),
        ..AttachToTargetParams::new(worker)
    };
    let id = browser.send(attach).await?.session_id;
    let renewed = browser.child(id.inner()).send(page::intercept_nothing());
    drop(timeout(WORKER_LIMIT, renewed).await);
    browser.post(DetachFromTargetParams::builder().session_id(id).build());
    Ok(())
}
