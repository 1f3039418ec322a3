//! What a page is doing, worked out from its events. Pure: the time is passed in.

mod events;
mod expected;
mod notes;

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use agora_api::{Error, TabId};
use agora_outline::clip;
use agora_proxy::Failure;

pub use self::expected::Expected;
use super::asked::SignIn;
use super::requests::Requests;
use crate::address;
use crate::chromium::events::Dialog;

pub const CHOOSER_NOTE: &str = "The page asks for a file. Give one with browser_upload.";
/// How a navigation fails when the server wants a name and password.
pub const SIGN_IN_FAILURE: &str = "net::ERR_INVALID_AUTH_CREDENTIALS";

/// Unique across pages, so that a restarted browser's documents are all new.
static DOCUMENTS: AtomicU64 = AtomicU64::new(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Alive,
    Crashed,
    Closed,
    BrowserLost,
}

/// The request for the next document of the main frame.
#[derive(Debug)]
pub struct Navigation {
    request: String,
    pub url: String,
    status: Option<u16>,
    is_submission: bool,
}

#[derive(Debug)]
pub struct Activity {
    session: String,
    main_frame: String,
    pub health: Health,
    pub document: u64,
    pub url: String,
    /// How the current document arrived: its HTTP status, or why it did not.
    pub status: Option<u16>,
    pub failure: Option<String>,
    /// Why the proxy did not carry the latest navigation, if it did not.
    pub unreached: Option<Failure>,
    pub navigation: Option<Navigation>,
    pub dialog: Option<Dialog>,
    /// The current document answers a POST, which loading it again would repeat.
    pub is_submitted: bool,
    /// The page has been asked to close, and has not been told to stay.
    pub is_closing: bool,
    pub sign_in: Option<SignIn>,
    /// The session and node of the input through which the page asks for files.
    pub chooser: Option<(String, i64)>,
    pub requests: Requests,
    pub log: VecDeque<String>,
    frames: Vec<String>,
    expected: HashMap<Expected, Instant>,
    /// What has happened since the last action began, and so needs no expecting.
    fulfilled: Vec<Expected>,
    popup_url: String,
    /// A window that the page asked for without a click or a key. It was blocked, unless its tab opens after all.
    unprompted_popup: Option<String>,
    /// The latest link to another program, which is what a prompt that follows it is about.
    app_link: Option<String>,
    notes: Vec<String>,
    /// The refusals of this document's requests that have been noted.
    told_refusals: Vec<String>,
}

impl Activity {
    pub fn new(session: &str, main_frame: &str, url: &str) -> Self {
        Self {
            session: session.into(),
            main_frame: main_frame.into(),
            health: Health::Alive,
            document: DOCUMENTS.fetch_add(1, Ordering::Relaxed),
            url: address::storable(if url.starts_with("http") { "" } else { url }),
            status: None,
            failure: None,
            unreached: None,
            navigation: None,
            dialog: None,
            is_submitted: false,
            is_closing: false,
            sign_in: None,
            chooser: None,
            requests: Requests::default(),
            log: VecDeque::new(),
            frames: Vec::new(),
            expected: HashMap::new(),
            fulfilled: Vec::new(),
            popup_url: String::new(),
            unprompted_popup: None,
            app_link: None,
            notes: Vec::new(),
            told_refusals: Vec::new(),
        }
    }

    /// Whether input that Chromium drops is a reason to press Escape.
    ///
    /// A tab that has no document yet drops input too, and Escape would stop its loading. The prompt for a page's name
    /// and password stays, since a person who is called in will need it.
    pub fn may_be_uncovered(&self, now: Instant) -> bool {
        let is_departing = self.awaits(&Expected::Departure, now);
        let asks_to_sign_in = self
            .sign_in
            .as_ref()
            .is_some_and(|sign_in| sign_in.is_for_page);
        !(self.is_blank() || is_departing || self.navigation.is_some() || asks_to_sign_in)
    }

    /// Whether a request is the one for the main frame's next document.
    pub fn is_navigation(&self, request: &str) -> bool {
        let next = self.navigation.as_ref();
        next.is_some_and(|navigation| navigation.request == request)
    }

    /// The start of the address that a request is for, while that is open.
    pub fn url_of(&self, request: &str) -> Option<&str> {
        match &self.navigation {
            Some(navigation) if navigation.request == request => Some(&navigation.url),
            _ => Some(self.requests.get(request)?.summary.split_once(' ')?.1),
        }
    }

    fn expect_popup(&mut self, url: &str, now: Instant) {
        self.popup_url = clip(url, 200).into();
        self.expect(Expected::Popup, now);
    }

    /// When the page gives up on the new tab that it has asked for, if it is waiting for one.
    pub fn expects_popup_until(&self, now: Instant) -> Option<Instant> {
        self.awaited_until(&[Expected::Popup], now)
    }

    /// Call before input that no tool gives. It may open another tab, whatever earlier input has opened.
    pub fn allow_for_popup(&mut self) {
        self.fulfilled.retain(|what| *what != Expected::Popup);
    }

    pub fn popup_opened(&mut self, tab: Result<TabId, &Error>, url: &str) {
        self.fulfil(Expected::Popup);
        let mut announced = std::mem::take(&mut self.popup_url);
        if announced.is_empty() {
            // A person has allowed this site its popups.
            announced = self.unprompted_popup.take().unwrap_or_default();
        }
        let url = clip(
            if url.starts_with("http") {
                url
            } else {
                &announced
            },
            200,
        );
        self.note(&match tab {
            Ok(tab) => {
                format!("A new tab opened: [{tab}] {url}\nYou are still in this one; pass tab={} to use it.", tab.0)
            }
            Err(error) => format!("The page tried to open a new tab for {url}, but {error}."),
        });
    }

    pub fn download_began(&mut self, id: &str, now: Instant) {
        self.fulfil(Expected::Download);
        self.forget(&Expected::Departure);
        self.expect(Expected::Saving(id.into()), now);
    }

    pub fn download_ended(&mut self, id: &str, note: &str) {
        self.forget(&Expected::Saving(id.into()));
        self.note(note);
    }

    pub fn is_downloading(&self) -> bool {
        self.expected
            .keys()
            .any(|what| matches!(what, Expected::Saving(_)))
    }

    pub fn begin_action(&mut self) {
        self.fulfilled.clear();
        self.chooser = None;
        self.notes.retain(|note| note != CHOOSER_NOTE);
        self.sign_in.take_if(|sign_in| !sign_in.is_for_page);
        self.expected.retain(|what, _| {
            matches!(
                what,
                Expected::Departure | Expected::Arrival | Expected::Parsing
            )
        });
        self.requests.begin_action();
    }

    /// Whether the page's scripts cannot run.
    pub fn is_blocked(&self) -> bool {
        self.dialog.is_some() || self.health != Health::Alive
    }

    pub fn is_blank(&self) -> bool {
        self.url == address::BLANK
    }

    pub fn has_frame(&self, frame: &str) -> bool {
        frame == self.main_frame || self.frames.iter().any(|known| known == frame)
    }

    pub fn end(&mut self, health: Health) {
        self.health = health;
        (self.dialog, self.navigation) = (None, None);
        self.expected.clear();
        self.requests.new_document();
    }
}
