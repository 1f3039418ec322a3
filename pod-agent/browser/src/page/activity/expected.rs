//! What an action waits for.
//!
//! Each expectation has a deadline, so no event that fails to come can make a call hang.

use std::time::{Duration, Instant};

use super::Activity;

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

impl Activity {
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

    pub(super) fn fulfil(&mut self, what: Expected) {
        self.forget(&what);
        if !self.fulfilled.contains(&what) {
            self.fulfilled.push(what);
        }
    }

    pub(super) fn awaits(&self, what: &Expected, now: Instant) -> bool {
        self.expected
            .get(what)
            .is_some_and(|deadline| *deadline > now)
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

    pub(super) fn awaited_until(&self, stages: &[Expected], now: Instant) -> Option<Instant> {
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
}
