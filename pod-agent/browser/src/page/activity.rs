//! What a page is doing, worked out from its events. Pure: the time is passed in.
//!
//! Whatever an action should wait for is an *expectation* with a deadline, so no event that fails
//! to come can make a call hang.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use agora_api::{Error, TabId};

use super::asked::{self, SignIn};
use super::requests::Requests;
use crate::address;
use crate::chromium::events::{
    Chooser, Dialog, Event, Failed, Frame, Logged, Remote, Requested, Responded,
};
use crate::text::clip;

const MAX_LOG_LINES: usize = 200;
const MAX_LOG_LINE: usize = 600;
const MAX_NOTES: usize = 8;
const MAX_NOTE: usize = 400;
const MAX_FRAMES: usize = 1000;
pub const CHOOSER_NOTE: &str = "The page asks for a file. Give one with browser_upload.";
/// How a navigation fails when the server wants a name and password.
pub const SIGN_IN_FAILURE: &str = "net::ERR_INVALID_AUTH_CREDENTIALS";

/// Unique across pages, so that a restarted browser's documents are all new.
static DOCUMENTS: AtomicU64 = AtomicU64::new(1);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Expected {
    /// Something has asked to navigate, and may yet be cancelled without a word.
    Departure,
    Arrival,
    Parsing,
    Popup,
    Download,
    /// Chromium asks before it opens a link in another program, once it has looked for that program.
    Prompt,
    /// The page has agreed to close.
    Closing,
    Saving(String),
    /// The answer to a WebSocket message.
    Answer(String),
}

impl Expected {
    fn patience(&self) -> Duration {
        Duration::from_secs(match self {
            Self::Answer(_) => 1,
            Self::Prompt => 2,
            Self::Departure | Self::Popup | Self::Download | Self::Closing => 3,
            Self::Parsing | Self::Saving(_) => 10,
            Self::Arrival => 25,
        })
    }
}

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
        }
    }

    pub fn apply(&mut self, session: &str, event: Event, now: Instant) {
        match event {
            Event::Crashed(_) if session == self.session => self.end(Health::Crashed),
            Event::Revived(_) if session == self.session => self.health = Health::Alive,
            // Nobody has clicked in a page that is loading.
            Event::NavigationRequested(asked)
                if asked.disposition != "currentTab" && self.requests.is_loading() =>
            {
                self.unprompted_popup = Some(clip(&asked.url, 200).into())
            }
            Event::NavigationRequested(asked) if asked.disposition != "currentTab" => {
                self.expect_popup(&asked.url, now)
            }
            Event::NavigationRequested(asked) if asked::is_app_link(&asked.url) => {}
            Event::NavigationRequested(asked) if asked.frame_id == self.main_frame => {
                self.expect(Expected::Departure, now)
            }
            Event::WindowOpening(opening) if opening.user_gesture => {
                self.expect_popup(&opening.url, now)
            }
            Event::WindowOpening(opening) => {
                self.unprompted_popup = Some(clip(&opening.url, 200).into())
            }
            // This is the only sign that a frame's sandbox has stopped a popup.
            Event::Remarked(remarked) if remarked.entry.text.starts_with("Blocked opening") => {
                self.forget(&Expected::Popup);
                self.unprompted_popup
                    .get_or_insert(std::mem::take(&mut self.popup_url));
            }
            Event::Navigated(navigated) => self.navigated(navigated.frame, now),
            Event::NavigatedInPlace(place) if place.frame_id == self.main_frame => {
                self.forget(&Expected::Departure)
            }
            Event::Parsed(_) if session == self.session => self.forget(&Expected::Parsing),
            Event::StoppedLoading(stopped) if stopped.frame_id == self.main_frame => {
                self.forget(&Expected::Parsing)
            }
            Event::DialogOpened(dialog) => {
                let default_prompt = dialog
                    .default_prompt
                    .map(|text| clip(&text, 1000).into_owned());
                self.dialog = Some(Dialog {
                    message: clip(&dialog.message, 1000).into(),
                    default_prompt,
                    ..dialog
                });
            }
            Event::DialogClosed(closed) => {
                let was_leaving = self
                    .dialog
                    .take()
                    .is_some_and(|dialog| dialog.r#type == "beforeunload");
                if was_leaving && !closed.result {
                    self.forget(&Expected::Departure);
                    self.is_closing = false;
                } else if was_leaving && self.is_closing {
                    self.expect(Expected::Closing, now);
                }
            }
            Event::ChooserOpened(chooser) => self.chooser_opened(session, chooser),
            Event::Requested(request) => self.requested(request, now),
            Event::Responded(response) => self.responded(response, now),
            Event::Received(request) => self.requests.receive(&request.request_id, now),
            Event::Finished(request) => self.finished(&request.request_id, now),
            Event::Failed(failure) => self.failed(failure, now),
            Event::SocketSent(socket) if self.requests.is_first_round() => {
                self.expect(Expected::Answer(socket.request_id), now)
            }
            Event::SocketReceived(socket) => self.forget(&Expected::Answer(socket.request_id)),
            Event::Logged(logged) => self.logged(&logged),
            Event::Threw(threw) => {
                self.record(&format!("uncaught {}", threw.exception_details.print()))
            }
            _ => {}
        }
    }

    fn logged(&mut self, logged: &Logged) {
        if let Some(note) = asked::note_of(logged) {
            return self.note(&note);
        }
        let words: Vec<_> = logged.args.iter().map(Remote::print).collect();
        self.record(&format!("console.{} {}", logged.r#type, words.join(" ")));
    }

    fn chooser_opened(&mut self, session: &str, chooser: Chooser) {
        self.chooser = chooser.backend_node_id.map(|node| (session.into(), node));
        if self.chooser.is_none() {
            // The page kept a picker from before agents drove it, and Chromium has told it that nothing was chosen.
            self.note("The page asked for a file in a way that cannot be answered. Reload it and try again.");
        } else if !self.requests.is_in_action() {
            self.note(CHOOSER_NOTE);
        }
    }

    fn navigated(&mut self, frame: Frame, now: Instant) {
        if frame.parent_id.is_some() {
            if self.frames.len() < MAX_FRAMES && !self.frames.contains(&frame.id) {
                self.frames.push(frame.id);
            }
            return;
        }
        self.document = DOCUMENTS.fetch_add(1, Ordering::Relaxed);
        self.url = clip(&frame.url, 2000).into();
        match &self.navigation {
            Some(navigation) => self.is_submitted = navigation.is_submission,
            None if frame.url.starts_with("http") || frame.unreachable_url.is_some() => {}
            None => (self.is_submitted, self.sign_in) = (false, None),
        }
        let status = self
            .navigation
            .take()
            .and_then(|navigation| navigation.status);
        if frame.unreachable_url.is_none() {
            (self.status, self.failure) = (status, None);
        }
        (self.health, self.chooser) = (Health::Alive, None);
        self.app_link = None;
        self.frames.clear();
        self.requests.new_document();
        self.expected
            .retain(|what, _| matches!(what, Expected::Saving(_) | Expected::Popup));
        self.expect(Expected::Parsing, now);
    }

    fn requested(&mut self, event: Requested, now: Instant) {
        let is_main = event.frame_id.as_ref() == Some(&self.main_frame)
            && event.request_id == event.loader_id;
        if event.request_id == event.loader_id && asked::is_app_link(&event.request.url) {
            self.app_link = Some(clip(&event.request.url, 200).into());
            self.expect(Expected::Prompt, now);
        }
        if is_main {
            let url = clip(&event.request.url, 300).into();
            let is_submission = event.request.method == "POST";
            self.navigation = Some(Navigation {
                request: event.request_id.clone(),
                url,
                status: None,
                is_submission,
            });
            self.sign_in = None;
            self.forget(&Expected::Departure);
            self.expect(Expected::Arrival, now);
        }
        self.requests.begin(event, is_main, now);
    }

    fn responded(
        &mut self,
        Responded {
            request_id,
            response,
        }: Responded,
        now: Instant,
    ) {
        self.requests.answer(&request_id, &response, now);
        let navigation = self
            .navigation
            .as_mut()
            .filter(|navigation| navigation.request == request_id);
        if SignIn::is_demanded_by(&response) && self.sign_in.is_none() {
            self.sign_in = SignIn::at(&response.url, navigation.is_some());
        }
        if let Some(navigation) = navigation {
            navigation.status = Some(response.status);
        }
        self.report_request(
            &request_id,
            &response.status.to_string(),
            response.status >= 400,
        );
    }

    /// A document that has been read to its end has arrived, even if that went unannounced.
    fn finished(&mut self, request: &str, now: Instant) {
        self.requests.end(request);
        if let Some(navigation) = self
            .navigation
            .as_ref()
            .filter(|navigation| navigation.request == request)
        {
            let (id, url) = (self.main_frame.clone(), navigation.url.clone());
            self.navigated(
                Frame {
                    id,
                    parent_id: None,
                    url,
                    unreachable_url: None,
                },
                now,
            );
        }
    }

    fn failed(
        &mut self,
        Failed {
            request_id,
            error_text,
        }: Failed,
        now: Instant,
    ) {
        let was_cancelled = error_text == "net::ERR_ABORTED";
        self.report_request(&request_id, &error_text, !was_cancelled);
        self.requests.end(&request_id);
        let Some(navigation) = self
            .navigation
            .take_if(|navigation| navigation.request == request_id)
        else {
            return;
        };
        self.forget(&Expected::Arrival);
        match navigation.status {
            Some(200) if was_cancelled => self.expect(Expected::Download, now),
            Some(status) if was_cancelled => self.note(&format!(
                "{} answered HTTP {status} with no page.",
                navigation.url
            )),
            _ if was_cancelled => {}
            // Chromium's error page is about to arrive.
            status => {
                self.status = status;
                self.is_submitted = navigation.is_submission;
                self.failure = match &*error_text {
                    SIGN_IN_FAILURE => {
                        self.sign_in = SignIn::at(&navigation.url, true);
                        None
                    }
                    "net::ERR_CACHE_MISS" if navigation.is_submission => Some(format!(
                        "{} was the answer to a form, and is no longer stored. The form was not sent again.",
                        navigation.url
                    )),
                    _ => Some(format!("{} did not load: {error_text}", navigation.url)),
                };
                self.expect(Expected::Departure, now);
            }
        }
    }

    fn report_request(&mut self, id: &str, result: &str, is_failure: bool) {
        let Some(request) = self.requests.get(id) else {
            return;
        };
        let (line, is_news) = (
            format!("{} {result}", request.summary),
            is_failure && request.is_effect,
        );
        if is_failure || request.is_data {
            self.record(&line);
        }
        if is_news {
            self.note(&format!("A request failed: {line}"));
        }
    }

    fn record(&mut self, line: &str) {
        if self.log.len() == MAX_LOG_LINES {
            self.log.pop_front();
        }
        self.log.push_back(clip(line, MAX_LOG_LINE).into());
    }

    /// Keeps something to tell in the next reply. Failed requests give way to anything else.
    pub fn note(&mut self, note: &str) {
        if self.notes.iter().any(|old| old == note) {
            return;
        }
        if self.notes.len() == MAX_NOTES {
            self.notes.remove(
                self.notes
                    .iter()
                    .position(|old| old.starts_with("A request"))
                    .unwrap_or(0),
            );
        }
        self.notes.push(clip(note, MAX_NOTE).into());
    }

    pub fn has_notes(&self) -> bool {
        !self.notes.is_empty() || self.unprompted_popup.is_some()
    }

    pub fn take_notes(&mut self) -> Vec<String> {
        if let Some(url) = self.unprompted_popup.take() {
            self.note(&format!(
                "The page tried to open a popup for {url}, and it was blocked."
            ));
        }
        std::mem::take(&mut self.notes)
    }

    /// Says what the prompt that covers the tab is, as far as that is known, and what to do about it.
    pub fn prompt_note(&self) -> String {
        if let Some(sign_in) = &self.sign_in {
            return sign_in.to_string();
        }
        if self.is_blank() {
            let request = self
                .app_link
                .as_ref()
                .map(|url| format!(", and only asked {}", asked::app_request(url)));
            return format!(
                "This tab has loaded no page{}. Navigate or close it.",
                request.unwrap_or_default()
            );
        }
        let subject = self
            .app_link
            .as_ref()
            .map(|url| format!(", asking {}", asked::app_request(url)));
        format!(
            "A prompt of Chromium's own covers this tab{}. Dismiss it with browser_dialog accept=false.",
            subject.unwrap_or_default()
        )
    }

    pub fn prompt_dismissed(&mut self) {
        self.fulfil(Expected::Prompt);
        let note = match self.app_link.take() {
            Some(url) => asked::refusal(&asked::app_request(&url)),
            None => "A prompt of Chromium's own covered the tab, and was dismissed.".into(),
        };
        self.note(&note);
    }

    /// Whether input that Chromium drops is a reason to press Escape.
    ///
    /// A tab that has no document yet drops input too, and Escape would stop its loading. The prompt for a page's name
    /// and password stays, since a person who is called in will need it.
    pub fn may_be_uncovered(&self, now: Instant) -> bool {
        let is_departing = self
            .expected
            .get(&Expected::Departure)
            .is_some_and(|deadline| *deadline > now);
        let asks_to_sign_in = self
            .sign_in
            .as_ref()
            .is_some_and(|sign_in| sign_in.is_for_page);
        !(self.is_blank() || is_departing || self.navigation.is_some() || asks_to_sign_in)
    }

    pub fn expect(&mut self, what: Expected, now: Instant) {
        self.expected
            .retain(|kept, deadline| *deadline > now || *kept == Expected::Parsing);
        if !self.fulfilled.contains(&what) {
            let deadline = now + what.patience();
            self.expected.insert(what, deadline);
        }
    }

    pub fn forget(&mut self, what: &Expected) {
        self.expected.remove(what);
    }

    fn fulfil(&mut self, what: Expected) {
        self.forget(&what);
        if !self.fulfilled.contains(&what) {
            self.fulfilled.push(what);
        }
    }

    fn expect_popup(&mut self, url: &str, now: Instant) {
        self.popup_url = clip(url, 200).into();
        self.expect(Expected::Popup, now);
    }

    pub fn expects_popup(&self, now: Instant) -> bool {
        self.expected
            .get(&Expected::Popup)
            .is_some_and(|deadline| *deadline > now)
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

    /// When the wait for a new document ends at the latest, if one is on its way.
    pub fn loading_until(&self, now: Instant) -> Option<Instant> {
        self.awaited_until(
            &[Expected::Departure, Expected::Arrival, Expected::Parsing],
            now,
        )
    }

    /// Like [`Self::loading_until`], but only while the old document is still there.
    pub fn leaving_until(&self, now: Instant) -> Option<Instant> {
        self.awaited_until(&[Expected::Departure, Expected::Arrival], now)
    }

    fn awaited_until(&self, stages: &[Expected], now: Instant) -> Option<Instant> {
        stages
            .iter()
            .filter_map(|stage| self.expected.get(stage).copied())
            .filter(|deadline| *deadline > now)
            .min()
    }

    /// The next moment at which something that is awaited runs out of time, if anything is awaited.
    pub fn busy_until(&self, now: Instant) -> Option<Instant> {
        self.expected
            .values()
            .copied()
            .chain(self.requests.deadlines())
            .filter(|deadline| *deadline > now)
            .min()
    }

    pub fn is_parsing(&self) -> bool {
        self.expected.contains_key(&Expected::Parsing)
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
