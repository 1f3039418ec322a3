//! The requests that have had values put in them, from then until the last response of their redirects. Pure.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use agora_api::CursorId;
use agora_credentials::{Echoes, Reference};

use crate::page::Page;

/// Chromium does not say when a script gives up on a request, so the oldest make way.
const MAX_FLIGHTS: usize = 128;
/// Those that would take a value to a redirect's address can never be forgotten.
const MAX_LOADED_REDIRECTS: usize = 64;
/// Any other redirect that the page has not followed by now is taken to have been dropped.
const REDIRECT_LIMIT: Duration = Duration::from_secs(60);

pub struct Flight {
    /// Chromium's id of the latest step.
    pub id: String,
    pub network_id: Option<String>,
    pub page: Weak<Page>,
    pub echoes: Arc<Echoes>,
    /// It is absent once a redirect has dropped the body.
    pub load: Option<Load>,
    /// Present while the request to a redirect's address is awaited.
    pub redirect: Option<Redirect>,
}

/// What a request's body holds.
pub struct Load {
    pub values: Vec<(CursorId, Reference)>,
    /// The origin that last got them.
    pub origin: String,
    pub body_without_values: Vec<u8>,
}

pub struct Redirect {
    pub origin: String,
    pub since: Instant,
}

#[derive(Default)]
pub struct Flights {
    open: VecDeque<Flight>,
    /// Whether one has been forgotten whose response may still come.
    has_lost_any: bool,
}

impl Flight {
    pub fn tell(&self, note: &str) {
        if let Some(page) = self.page.upgrade() {
            page.update(|activity| activity.note(note));
        }
    }

    fn is_loaded_redirect(&self) -> bool {
        self.load.is_some() && self.redirect.is_some()
    }
}

impl Flights {
    pub fn add(&mut self, flight: Flight) {
        if self.open.len() >= MAX_FLIGHTS
            && let Some(oldest) = self.open.iter().position(|it| !it.is_loaded_redirect())
        {
            self.open.remove(oldest);
            self.has_lost_any = true;
        }
        self.open.push_back(flight);
    }

    pub fn take(&mut self, id: &str) -> Option<Flight> {
        let index = self.open.iter().position(|flight| flight.id == id)?;
        self.open.remove(index)
    }

    pub fn abandon(&mut self, network_id: &str) {
        self.open
            .retain(|flight| flight.network_id.as_deref() != Some(network_id));
    }

    pub fn forget_stale(&mut self, now: Instant) {
        let is_stale = |redirect: &Redirect| now > redirect.since + REDIRECT_LIMIT;
        self.open.retain(|flight| {
            flight.load.is_some() || !flight.redirect.as_ref().is_some_and(is_stale)
        });
    }

    pub fn has_room_for_loaded_redirect(&self) -> bool {
        let loaded = self.open.iter().filter(|it| it.is_loaded_redirect());
        loaded.count() < MAX_LOADED_REDIRECTS
    }

    /// Where redirects are about to lead.
    pub fn next_origins(&self) -> impl Iterator<Item = String> {
        let redirects = self.open.iter().filter_map(|it| it.redirect.as_ref());
        redirects.map(|redirect| redirect.origin.clone())
    }

    /// While this holds, interception must stay on, or Chromium would follow a redirect with the values.
    pub fn may_be_answered(&self) -> bool {
        self.has_lost_any || !self.open.is_empty()
    }
}
