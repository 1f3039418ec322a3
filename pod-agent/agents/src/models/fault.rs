//! How the last request to a model failed. Agents report that poorly, so the relay keeps it.

use std::sync::Arc;

use parking_lot::Mutex;

/// OpenAI may report a rate limit within a reply that began well. In a model's own text, these quotes would be escaped.
const RATE_LIMIT_EVENT: &[u8] = br#""code":"rate_limit_exceeded""#;

/// A failure that is the model's or its account's, and that another prompt would meet too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    RateLimited,
    Unavailable,
}

impl Fault {
    /// `None` for a success, and for a refusal of this one request, such as 400 for a prompt that is too long.
    pub fn of_status(status: u16) -> Option<Self> {
        match status {
            429 => Some(Self::RateLimited),
            401..=404 | 408 | 500.. => Some(Self::Unavailable),
            _ => None,
        }
    }
}

#[derive(Clone, Default)]
pub struct LastFault(Arc<Mutex<Option<Fault>>>);

impl LastFault {
    pub fn get(&self) -> Option<Fault> {
        *self.0.lock()
    }

    pub fn set(&self, fault: Option<Fault>) {
        *self.0.lock() = fault;
    }

    /// Gives a function that is to be shown each chunk of one reply.
    pub fn watch_reply(&self) -> impl FnMut(&[u8]) + use<> {
        let last = self.clone();
        let mut recent = Vec::new();
        move |chunk| {
            recent.extend_from_slice(chunk);
            let length = RATE_LIMIT_EVENT.len();
            if recent.windows(length).any(|part| part == RATE_LIMIT_EVENT) {
                last.set(Some(Fault::RateLimited));
            }
            recent.drain(..recent.len().saturating_sub(length - 1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_limit_is_seen_across_chunks_and_not_in_a_models_text() {
        let fault_of = |reply: &str| {
            let last = LastFault::default();
            reply.as_bytes().chunks(5).for_each(last.watch_reply());
            last.get()
        };
        let event = r#"{"error":{"code":"rate_limit_exceeded"}}"#;
        assert_eq!(fault_of(event), Some(Fault::RateLimited));
        let said = serde_json::json!({ "delta": event });
        assert_eq!(fault_of(&said.to_string()), None);
    }
}
