//! Tells the requests that an action started from those that the page makes anyway. Pure.
//!
//! An action settles in rounds. All that starts in its first round is awaited. After that, an
//! address that the page polls is not, so polling cannot keep an action from ending.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use agora_outline::clip;

use crate::chromium::events::{Requested, Response};

const PATIENCE: Duration = Duration::from_secs(5);
/// For a request that may well be a long poll: one made while loading, or to a polled address.
const SHORT_PATIENCE: Duration = Duration::from_millis(2500);
/// An answer whose end is never reported counts as ended after this pause. If it is of unknown
/// length, and so may be a stream, it also gets this long from its request.
const BODY_PAUSE: Duration = Duration::from_millis(300);
const STREAM_AFTER_REQUEST: Duration = Duration::from_secs(2);
const POLLED_AFTER: u8 = 2;
const MAX_TRACKED: usize = 1000;

#[derive(Debug)]
pub struct Request {
    /// Its method and address.
    pub summary: String,
    /// It fetches data or a document, not an image or the like.
    pub is_data: bool,
    /// The running action is taken to have caused it.
    pub is_effect: bool,
    began: Instant,
    deadline: Option<Instant>,
    /// An earlier deadline, for an answer whose body the page may never read.
    unread_after: Option<Instant>,
}

#[derive(Debug, Default)]
pub struct Requests {
    open: HashMap<String, Request>,
    /// The running action's round, from 0.
    round: Option<u32>,
    is_loading: bool,
    /// How often each address was asked for between actions, and during this one.
    unprompted: HashMap<String, u8>,
    prompted: HashMap<String, u8>,
    /// How many this round has awaited.
    awaited: usize,
}

impl Requests {
    pub fn begin(&mut self, event: Requested, is_navigation: bool, now: Instant) {
        let kind = event.r#type.as_deref().unwrap_or_default();
        let is_data = matches!(kind, "XHR" | "Fetch" | "Document");
        // A worker's script has no loader, and its end is reported to the worker.
        if event.loader_id.is_empty() {
            return;
        }
        let matters = is_data || matches!(kind, "Script" | "Stylesheet");
        if self.open.len() >= MAX_TRACKED {
            self.open
                .retain(|_, request| request.deadline.is_some_and(|deadline| deadline > now));
        }
        let summary = format!(
            "{} {}",
            clip(&event.request.method, 20),
            clip(&event.request.url, 200)
        );
        let patience = if matters && !is_navigation {
            self.patience_for(&summary)
        } else {
            None
        };
        self.awaited += usize::from(patience.is_some());
        if self.open.len() < MAX_TRACKED {
            let is_effect = is_data && patience == Some(PATIENCE);
            let deadline = patience.map(|patience| now + patience);
            self.open.insert(
                event.request_id,
                Request {
                    summary,
                    is_data,
                    is_effect,
                    began: now,
                    deadline,
                    unread_after: None,
                },
            );
        }
    }

    fn patience_for(&mut self, summary: &str) -> Option<Duration> {
        let address = summary.split(['?', '#']).next().unwrap_or(summary);
        let Some(round) = self.round else {
            count(&mut self.unprompted, address);
            return None;
        };
        let is_polled = self
            .unprompted
            .get(address)
            .is_some_and(|times| *times >= POLLED_AFTER);
        let is_repeated = count(&mut self.prompted, address) > POLLED_AFTER;
        match (round, is_polled || is_repeated) {
            (1.., true) => None,
            _ if is_polled || self.is_loading => Some(SHORT_PATIENCE),
            _ => Some(PATIENCE),
        }
    }

    /// Chromium reports the end of a `no-store` fetch only if the page reads the body, and many pages do not.
    pub fn answer(&mut self, id: &str, response: &Response, now: Instant) {
        let header = |wanted: &str| {
            response
                .headers
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
        };
        let is_uncached =
            header("cache-control").is_some_and(|(_, value)| value.contains("no-store"));
        let Some(request) = self.open.get_mut(id).filter(|_| is_uncached) else {
            return;
        };
        let is_whole = header("content-length").is_some() || response.status == 204;
        let earliest = if is_whole {
            now
        } else {
            request.began + STREAM_AFTER_REQUEST
        };
        request.unread_after = Some(earliest.max(now + BODY_PAUSE));
    }

    pub fn receive(&mut self, id: &str, now: Instant) {
        if let Some(unread_after) = self
            .open
            .get_mut(id)
            .and_then(|request| request.unread_after.as_mut())
        {
            *unread_after = (now + BODY_PAUSE).max(*unread_after);
        }
    }

    pub fn get(&self, id: &str) -> Option<&Request> {
        self.open.get(id)
    }

    pub fn end(&mut self, id: &str) {
        self.open.remove(id);
    }

    pub fn new_document(&mut self) {
        *self = Self {
            round: self.round.map(|_| 0),
            is_loading: true,
            ..Self::default()
        };
    }

    pub fn begin_action(&mut self) {
        self.end_action();
        self.round = Some(0);
    }

    /// Starts the next round. Returns whether the last one had requests, whose answers the page may yet act on.
    pub fn next_round(&mut self) -> bool {
        self.round = self.round.map(|round| round + 1);
        std::mem::take(&mut self.awaited) > 0
    }

    pub fn end_action(&mut self) {
        (self.round, self.is_loading, self.awaited) = (None, false, 0);
        self.prompted.clear();
        self.open
            .values_mut()
            .for_each(|request| request.deadline = None);
    }

    /// Whether the running action has brought a new document.
    pub fn is_loading(&self) -> bool {
        self.is_in_action() && self.is_loading
    }

    pub fn is_in_action(&self) -> bool {
        self.round.is_some()
    }

    pub fn is_first_round(&self) -> bool {
        self.round == Some(0)
    }

    pub fn deadlines(&self) -> impl Iterator<Item = Instant> {
        self.open.values().filter_map(|request| {
            request
                .deadline
                .map(|late| request.unread_after.unwrap_or(late).min(late))
        })
    }

    /// How long to wait for what was asked for since `start`, pictures included.
    pub fn open_since(&self, start: Instant, now: Instant) -> Option<Instant> {
        let deadline = start + SHORT_PATIENCE;
        (deadline > now && self.open.values().any(|request| request.began >= start))
            .then_some(deadline)
    }

    /// One of the action's own requests that has not ended.
    pub fn unanswered(&self) -> Option<&str> {
        self.open
            .values()
            .find(|request| {
                request.is_data && request.deadline.is_some() && request.unread_after.is_none()
            })
            .map(|request| &*request.summary)
    }
}

fn count(counts: &mut HashMap<String, u8>, address: &str) -> u8 {
    if counts.len() >= MAX_TRACKED {
        counts.clear();
    }
    let times = counts.entry(address.into()).or_default();
    *times = times.saturating_add(1);
    *times
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chromium::events;

    /// Starts and ends a fetch, and says whether it was awaited.
    fn is_awaited(requests: &mut Requests, url: &str) -> bool {
        let request = events::Request {
            method: "GET".into(),
            url: url.into(),
        };
        let (request_id, loader_id) = ("1".to_owned(), "L".to_owned());
        let event = Requested {
            redirect_response: None,
            request_id,
            loader_id,
            frame_id: None,
            r#type: Some("Fetch".into()),
            request,
        };
        requests.begin(event, false, Instant::now());
        let is_awaited = requests.deadlines().count() == 1;
        requests.end("1");
        is_awaited
    }

    #[test]
    fn a_polled_address_is_awaited_only_in_an_actions_first_round() {
        let mut requests = Requests::default();
        assert!(!is_awaited(&mut requests, "/poll?t=1") && !is_awaited(&mut requests, "/poll?t=2"));
        requests.begin_action();
        assert!(is_awaited(&mut requests, "/poll?t=3"));
        requests.next_round();
        assert!(!is_awaited(&mut requests, "/poll?t=4") && is_awaited(&mut requests, "/list"));
    }

    #[test]
    fn polling_that_an_action_starts_is_soon_left_alone() {
        let mut requests = Requests::default();
        requests.begin_action();
        let rounds = (0..10)
            .take_while(|_| is_awaited(&mut requests, "/status") && requests.next_round())
            .count();
        assert_eq!(rounds, 2);
    }
}
