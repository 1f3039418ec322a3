//! Keeps the values in a request from going on with a redirect, and from coming back to the page.

use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_credentials::Echoes;
use base64::prelude::*;
use chromiumoxide_cdp::cdp::browser_protocol::fetch::{
    ContinueRequestParams, ContinueResponseParams, FailRequestParams, FulfillRequestParams,
    GetResponseBodyParams, HeaderEntry,
};
use chromiumoxide_cdp::cdp::browser_protocol::network::ErrorReason;
use tokio::time::timeout;
use url::Url;

use super::flights::{Flight, Redirect};
use super::{StandIns, State};
use crate::chromium::cdp::Session;
use crate::chromium::events::Paused;

/// A response that declares more than this is a download, and no answer to a sign-in.
const MAX_BODY_BYTES: u64 = 16 << 20;
const BODY_LIMIT: Duration = Duration::from_secs(120);
const ECHO_NOTE: &str = "The site sent a credential's value back, and the page got its stand-in. If the page now fails, reload it.";
/// These describe the response as it arrived. Chromium has decoded it and stored its cookies already.
const SPENT_HEADERS: [&str; 4] = [
    "content-encoding",
    "content-length",
    "set-cookie",
    "transfer-encoding",
];

/// A response that Chromium is holding, with stand-ins in place of any values in its headers.
struct Held {
    id: String,
    status: u16,
    headers: Vec<HeaderEntry>,
    had_echo: bool,
    is_document: bool,
}

impl StandIns {
    pub(super) fn answer_response(
        self: &Arc<Self>,
        state: &mut State,
        browser: &Session,
        paused: Paused,
    ) {
        let Some(flight) = state.flights.take(&paused.request_id) else {
            // Nothing says any more what this one has in it.
            return fail(browser, paused.request_id);
        };
        let Some(held) = Held::new(&paused, &flight.echoes) else {
            return browser.post(ContinueRequestParams::new(paused.request_id));
        };
        if held.location().is_some() {
            self.answer_redirect(state, browser, flight, held, &paused);
        } else if held.can_be_searched() {
            let reading = self
                .clone()
                .read(browser.clone(), flight.echoes.clone(), held);
            tokio::spawn(reading);
            state.flights.add(flight);
        } else {
            held.release(browser);
        }
    }

    fn answer_redirect(
        &self,
        state: &mut State,
        browser: &Session,
        mut flight: Flight,
        mut held: Held,
        paused: &Paused,
    ) {
        let keeps_body = matches!(held.status, 307 | 308)
            || held.status != 303 && paused.request.method != "POST";
        flight.load.take_if(|_| !keeps_body);
        let is_loaded = flight.load.is_some();
        let next = held.next_address(&paused.request.url);
        let next = next.filter(|_| !is_loaded || state.flights.has_room_for_loaded_redirect());
        let Some(next) = next else {
            return match is_loaded {
                true => fail(browser, held.id),
                false => held.release(browser),
            };
        };
        let mut listed = state.filled.iter().flat_map(|it| &it.filling.origins);
        if is_loaded || listed.any(|rule| rule.admits(&next)) {
            flight.redirect = Some(Redirect {
                origin: next.origin().ascii_serialization(),
                since: Instant::now(),
            });
            state.flights.add(flight);
            self.intercept(state);
        }
        if is_loaded {
            // Chromium must read the address as it was read here, or the next step would not be held.
            held.headers
                .retain(|it| !it.name.eq_ignore_ascii_case("location"));
            held.headers.push(HeaderEntry::new("location", next));
        }
        // A redirect that comes from us makes Chromium start the request afresh, with whatever body it is then given.
        if is_loaded || held.had_echo {
            held.replace(browser, b"");
        } else {
            held.release(browser);
        }
    }

    /// The page gets nothing of a response until all of it has been searched.
    async fn read(self: Arc<Self>, browser: Session, echoes: Arc<Echoes>, held: Held) {
        let asked = browser.send(GetResponseBodyParams::new(held.id.clone()));
        let body = match timeout(BODY_LIMIT, asked).await {
            Ok(Ok(it)) if it.base64_encoded => BASE64_STANDARD.decode(it.body).ok(),
            Ok(Ok(it)) => Some(it.body.into_bytes()),
            Ok(Err(_)) | Err(_) => None,
        };
        let cleaned = body.as_ref().and_then(|body| echoes.replace_in(body));
        let mut state = self.state.lock();
        let page = state
            .flights
            .take(&held.id)
            .and_then(|it| it.page.upgrade());
        let page = page.filter(|_| cleaned.is_some());
        if let Some(page) = &page {
            page.update(|activity| activity.note(ECHO_NOTE));
        }
        if let Some(page) = page.filter(|_| held.is_document) {
            for filled in state.filled.iter_mut().filter(|it| it.is_in(&page)) {
                filled.is_in_next_document = filled.has_reached_site;
            }
        }
        match (cleaned, body) {
            (Some(body), _) => held.replace(&browser, &body),
            (None, Some(body)) if held.had_echo => held.replace(&browser, &body),
            (None, Some(_)) => held.release(&browser),
            (None, None) => fail(&browser, held.id),
        }
    }
}

impl Held {
    /// There is none if the request has failed.
    fn new(paused: &Paused, echoes: &Echoes) -> Option<Self> {
        let mut headers = paused.response_headers.clone().unwrap_or_default();
        let mut had_echo = false;
        for header in &mut headers {
            if let Some(cleaned) = echoes.replace_in(header.value.as_bytes()) {
                header.value = String::from_utf8_lossy(&cleaned).into();
                had_echo = true;
            }
        }
        Some(Self {
            id: paused.request_id.clone(),
            status: paused.response_status_code?,
            headers,
            had_echo,
            is_document: paused.resource_type == "Document",
        })
    }

    fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter();
        let found = headers.find(|header| header.name.eq_ignore_ascii_case(name))?;
        Some(&found.value)
    }

    fn location(&self) -> Option<&str> {
        let redirects = matches!(self.status, 301..=303 | 307 | 308);
        self.header("location").filter(|_| redirects)
    }

    /// Where a redirect leads, if that is on the web.
    fn next_address(&self, from: &str) -> Option<Url> {
        let mut next = Url::parse(from).ok()?.join(self.location()?).ok()?;
        next.set_username("").and(next.set_password(None)).ok()?;
        matches!(next.scheme(), "http" | "https").then_some(next)
    }

    /// A stream or a large download cannot be held until its end.
    fn can_be_searched(&self) -> bool {
        let says = |name, word| {
            self.header(name)
                .is_some_and(|it| it.to_lowercase().contains(word))
        };
        match self
            .header("content-length")
            .and_then(|it| it.parse::<u64>().ok())
        {
            Some(length) => length <= MAX_BODY_BYTES,
            None => {
                !says("content-type", "event-stream") && !says("content-disposition", "attachment")
            }
        }
    }

    fn release(self, browser: &Session) {
        if !self.had_echo {
            return browser.post(ContinueRequestParams::new(self.id));
        }
        browser.post(ContinueResponseParams {
            response_code: Some(self.status.into()),
            response_headers: Some(self.headers),
            ..ContinueResponseParams::new(self.id)
        });
    }

    fn replace(mut self, browser: &Session, body: &[u8]) {
        self.headers
            .retain(|header| !SPENT_HEADERS.contains(&header.name.to_lowercase().as_str()));
        browser.post(FulfillRequestParams {
            // Chromium knows no phrase for some statuses, and would then refuse the command.
            response_phrase: Some(self.status.to_string()),
            response_headers: Some(self.headers),
            body: Some(BASE64_STANDARD.encode(body).into()),
            ..FulfillRequestParams::new(self.id, self.status)
        });
    }
}

fn fail(browser: &Session, request: String) {
    browser.post(FailRequestParams::new(
        request,
        ErrorReason::BlockedByClient,
    ));
}
