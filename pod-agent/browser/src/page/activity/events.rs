//! What each of Chromium's events changes in a page's activity.

use std::sync::atomic::Ordering;
use std::time::Instant;

use agora_outline::clip;
use agora_proxy::Failure;

use super::{Activity, CHOOSER_NOTE, DOCUMENTS, Expected, Health, Navigation, SIGN_IN_FAILURE};
use crate::address;
use crate::chromium::events::{
    Chooser, Dialog, Event, Failed, Frame, Logged, Remote, Requested, Responded,
};
use crate::page::asked::{self, SignIn};
use crate::page::unreached;

const MAX_LOG_LINES: usize = 200;
const MAX_LOG_LINE: usize = 600;
const MAX_FRAMES: usize = 1000;

impl Activity {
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
        // A new page may announce its own blank document after its first load has been asked for.
        if frame.url == address::BLANK && self.is_blank() && self.awaits(&Expected::Arrival, now) {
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
        self.told_refusals.clear();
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
            self.unreached = None;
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

    /// `cause` is what the proxy knows of it.
    pub fn failed(
        &mut self,
        Failed {
            request_id,
            error_text,
        }: Failed,
        cause: Option<Failure>,
        now: Instant,
    ) {
        let error_text = cause.as_ref().map_or(error_text, unreached::describe);
        let was_cancelled = error_text == "net::ERR_ABORTED";
        let is_refused = matches!(cause, Some(Failure::Refused(_)));
        // A refusal is long, so it is told once and not with each request.
        let result = if is_refused {
            "network_denied"
        } else {
            &error_text
        };
        self.report_request(&request_id, result, !was_cancelled);
        self.requests.end(&request_id);
        let Some(navigation) = self
            .navigation
            .take_if(|navigation| navigation.request == request_id)
        else {
            if is_refused {
                self.note_refusal(error_text);
            }
            return;
        };
        self.unreached = cause;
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
}
