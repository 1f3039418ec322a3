//! Puts values in the place of their stand-ins, in a request that Chromium is holding.

use std::sync::{Arc, Weak};
use std::time::Instant;

use agora_api::{CredentialUse, CursorId};
use agora_credentials::{Body, Echoes, Reference, Scripted, Sender, Swap};
use base64::prelude::*;
use chromiumoxide_cdp::cdp::browser_protocol::fetch::ContinueRequestParams;
use jiff::Timestamp;
use url::Url;

use super::flights::{Flight, Load};
use super::{Filled, LIFE_AFTER_USE, MAX_REMINDERS, StandIns, State};
use crate::chromium::events::{Paused, PausedRequest};
use crate::page::Page;

/// No sign-in is larger.
const MAX_BODY_BYTES: usize = 1 << 20;

/// Who has made a request.
pub enum Asker {
    Page(Arc<Page>),
    /// A service worker, which may be sending it for any tab of its site. This says whether one of those is scripted.
    Worker(Scripted),
}

/// A request's body as it is being changed.
struct Cargo {
    body: Vec<u8>,
    without_values: Vec<u8>,
    values: Vec<(CursorId, Reference)>,
    echoes: Echoes,
    page: Weak<Page>,
}

impl StandIns {
    /// Answers a request or response that Chromium is holding.
    pub fn answer(self: &Arc<Self>, paused: Paused, asker: &Asker) {
        let Some(browser) = self.session.get() else {
            return;
        };
        let mut state = self.state.lock();
        if paused.response_status_code.is_some() || paused.response_error_reason.is_some() {
            return self.answer_response(&mut state, browser, paused);
        }
        let mut order = ContinueRequestParams::new(paused.request_id.clone());
        match &paused.redirected_request_id {
            Some(earlier) => self.follow(&mut state, earlier, &paused, &mut order),
            None => self.load(&mut state, &paused, asker, &mut order),
        }
        browser.post(order);
        self.intercept(&mut state);
    }

    /// Lets a request go whose description was too large to read.
    pub fn pass_unread(&self, request: String) {
        if let Some(browser) = self.session.get() {
            browser.post(ContinueRequestParams::new(request));
        }
    }

    fn load(
        &self,
        state: &mut State,
        paused: &Paused,
        asker: &Asker,
        order: &mut ContinueRequestParams,
    ) {
        let (Ok(url), Some(body)) = (Url::parse(&paused.request.url), body_of(&paused.request))
        else {
            return;
        };
        let mut cargo = Cargo {
            without_values: body.clone(),
            body,
            values: Vec::new(),
            echoes: Echoes::default(),
            page: Weak::new(),
        };
        for filled in &mut state.filled {
            if !filled.filling.origins.iter().any(|rule| rule.admits(&url)) {
                continue;
            }
            filled.find_typed(&mut cargo, paused);
            if let Some(sender) = filled.sender_of(paused, asker) {
                self.swap(filled, &mut cargo, &paused.request, &url, sender);
            }
        }
        if cargo.values.is_empty() {
            return;
        }
        order.post_data = Some(BASE64_STANDARD.encode(cargo.body).into());
        order.intercept_response = Some(true);
        state.flights.add(Flight {
            id: paused.request_id.clone(),
            network_id: paused.network_id.clone(),
            page: cargo.page,
            echoes: cargo.echoes.into(),
            load: Some(Load {
                values: cargo.values,
                origin: url.origin().ascii_serialization(),
                body_without_values: cargo.without_values,
            }),
            redirect: None,
        });
    }

    /// The value is looked up now, so a code is fresh, and a changed Secret or a withdrawn grant counts.
    fn swap(
        &self,
        filled: &mut Filled,
        cargo: &mut Cargo,
        request: &PausedRequest,
        url: &Url,
        sender: Sender,
    ) {
        let mut headers = request.headers.iter();
        let content_type = headers.find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        let body = Body::read(&cargo.body, content_type.map_or("", |(_, value)| value));
        let cursor = filled.filling.cursor.clone();
        let reference = filled.filling.stand_in.reference.clone();
        let keyring = &self.shared.keyring;
        let value = match keyring.value_for(&cursor, &reference, url, Timestamp::now()) {
            Ok(value) => value.text,
            Err(error) if body.contains(&filled.filling.stand_in.text) => {
                filled.reminders = MAX_REMINDERS;
                return filled.tell(&format!("{reference} was sent as its stand-in: {error}."));
            }
            Err(_) => return,
        };
        match filled.filling.stand_in.swap(&body, url, sender, &value) {
            Swap::Absent => {}
            Swap::Misplaced => filled.tell(&format!(
                "A request had the stand-in for {reference} where a sign-in would not put it, so it stayed a stand-in. \
                 If that was the sign-in, reload the page, keep scripts and CDP clients off it, and fill again with submit=true."
            )),
            Swap::Doubted => {
                filled.reminders = MAX_REMINDERS;
                filled.tell(&format!(
                    "The stand-in for {reference} was not replaced, as an agent's script has run in this site's page and \
                     the request did not go as its form said. Reload the page, and sign in before you run any script."
                ));
            }
            Swap::Replaced(body) => {
                cargo.body = body;
                cargo.add(filled, &value);
                filled.has_reached_site = true;
                filled.ends = filled.ends.min(Instant::now() + LIFE_AFTER_USE);
                self.shared
                    .note_use(&cursor, &reference, url, CredentialUse::Request);
            }
        }
    }

    /// Chromium ignores a new body for a redirect that it follows by itself. So a stand-in is replaced only in a
    /// request's first step, and `responses` has started this one afresh if it has values in it.
    fn follow(
        &self,
        state: &mut State,
        earlier: &str,
        paused: &Paused,
        order: &mut ContinueRequestParams,
    ) {
        let Some(mut flight) = state.flights.take(earlier) else {
            return;
        };
        if let Some(mut load) = flight.load.take() {
            let url = Url::parse(&paused.request.url).ok();
            let Some(url) = url.filter(|url| self.may_have(&load, url)) else {
                order.post_data = Some(BASE64_STANDARD.encode(load.body_without_values).into());
                return flight.tell(
                    "The site sent the form on to an origin that its credential does not list, which got only the stand-in.",
                );
            };
            let origin = url.origin().ascii_serialization();
            for (cursor, reference) in load.values.iter().filter(|_| origin != load.origin) {
                self.shared
                    .note_use(cursor, reference, &url, CredentialUse::Request);
            }
            load.origin = origin;
            flight.load = Some(load);
        }
        order.intercept_response = Some(true);
        state.flights.add(Flight {
            id: paused.request_id.clone(),
            redirect: None,
            ..flight
        });
    }

    fn may_have(&self, load: &Load, url: &Url) -> bool {
        let keyring = &self.shared.keyring;
        let mut values = load.values.iter();
        values.all(|(cursor, it)| keyring.value_for(cursor, it, url, Timestamp::now()).is_ok())
    }
}

impl Filled {
    /// A stand-in counts only in its own tab, or in one that its form opens.
    fn sender_of(&self, paused: &Paused, asker: &Asker) -> Option<Sender> {
        let own = self.page.upgrade()?;
        let is_navigating = paused.resource_type == "Document";
        let scripted = match asker {
            Asker::Page(asker) if Arc::ptr_eq(asker, &own) => own.family.scripted(),
            Asker::Page(asker) if is_navigating && asker.opener.as_ref() == Some(&own.target) => {
                own.family.scripted()
            }
            Asker::Page(_) => return None,
            Asker::Worker(Scripted::Yes) => Scripted::Yes,
            Asker::Worker(Scripted::No) => own.family.scripted(),
        };
        Some(Sender {
            scripted,
            is_navigating,
            is_post: paused.request.method == "POST",
        })
    }

    /// A page may send a typed value as it is. The response is then watched like any other.
    fn find_typed(&mut self, cargo: &mut Cargo, paused: &Paused) {
        let Some(value) = &self.filling.typed else {
            return;
        };
        let mut own = Echoes::default();
        own.add(value, &self.filling.stand_in.text);
        if let Some(without) = own.replace_in(&cargo.without_values) {
            cargo.without_values = without;
            cargo.add(self, value);
            self.is_in_history |= paused.resource_type == "Document";
        }
    }
}

impl Cargo {
    fn add(&mut self, filled: &Filled, value: &str) {
        let stand_in = &filled.filling.stand_in;
        self.echoes.add(value, &stand_in.text);
        self.values
            .push((filled.filling.cursor.clone(), stand_in.reference.clone()));
        self.page = filled.page.clone();
    }
}

/// Chromium leaves out the bytes of a stream, and such a body could not be written again.
fn body_of(request: &PausedRequest) -> Option<Vec<u8>> {
    let mut body = Vec::new();
    for entry in request.post_data_entries.as_ref()? {
        let base64 = entry.bytes.as_ref()?;
        if body.len() + base64.len() / 4 * 3 > MAX_BODY_BYTES {
            return None;
        }
        BASE64_STANDARD.decode_vec(base64, &mut body).ok()?;
    }
    Some(body)
}
