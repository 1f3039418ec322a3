//! The events that are still kept, and reading them without missing any unawares.

use std::collections::VecDeque;

use agora_api::{Error, Event, EventPage, Gap, Notice, Result};
use jiff::Timestamp;
use serde::Serialize;

pub const KEPT: usize = 10_000;
const FILTER_TERMS: usize = 32;

/// An event as it is stored. As text it takes a fifth of the memory.
#[derive(Debug, Clone)]
pub struct Entry {
    pub id: u64,
    pub kind: Box<str>,
    pub json: Box<str>,
}

impl Entry {
    pub fn new(id: u64, time: Timestamp, notice: &Notice) -> Self {
        #[derive(Serialize)]
        struct Logged<'a> {
            id: u64,
            time: Timestamp,
            #[serde(flatten)]
            notice: &'a Notice,
        }
        let event = serde_json::json!(Logged { id, time, notice });
        Self {
            id,
            kind: event["type"].as_str().unwrap_or_default().into(),
            json: event.to_string().into(),
        }
    }
}

/// Event types, or their first words: `cursor` and `cursor.*` both match `cursor.done`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Filter(Vec<String>);

impl Filter {
    /// Refuses a type that does not exist, since a wait for it would never end.
    pub fn new<'a>(types: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let terms = types
            .into_iter()
            .flat_map(|types| types.split(','))
            .map(str::trim)
            .filter(|term| !term.is_empty());
        let terms: Vec<String> = terms
            .map(|term| term.trim_end_matches(['.', '*']).into())
            .collect();
        if terms.len() > FILTER_TERMS {
            return Err(Error::invalid(format!(
                "give {FILTER_TERMS} event types at most"
            )));
        }
        match terms
            .iter()
            .find(|term| !Notice::types().any(|(kind, _)| covers(term, kind)))
        {
            Some(unknown) => {
                let known: Vec<_> = Notice::types().map(|(kind, _)| kind).collect();
                Err(Error::invalid(format!(
                    "no event has the type {unknown:.80}; the types are {}",
                    known.join(", ")
                )))
            }
            None => Ok(Self(terms)),
        }
    }

    fn matches(&self, kind: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|term| covers(term, kind))
    }
}

fn covers(term: &str, kind: &str) -> bool {
    kind.strip_prefix(term)
        .is_some_and(|rest| term.is_empty() || rest.is_empty() || rest.starts_with('.'))
}

/// Adds `more`, and drops the oldest beyond what is kept.
pub fn append(entries: &mut VecDeque<Entry>, more: VecDeque<Entry>) {
    entries.extend(more);
    entries.drain(..entries.len().saturating_sub(KEPT));
}

/// Its ids are consecutive.
pub struct Log(VecDeque<Entry>);

impl Log {
    pub fn new(entries: VecDeque<Entry>) -> Self {
        Self(entries)
    }

    pub fn extend(&mut self, entries: VecDeque<Entry>) {
        append(&mut self.0, entries);
    }

    pub fn last_id(&self) -> u64 {
        self.0.back().map_or(0, |entry| entry.id)
    }

    /// Up to `most` matches after `since`, or from the oldest that is kept.
    pub fn page(&self, since: Option<u64>, filter: &Filter, most: usize) -> EventPage {
        let first = self.0.front().map_or(1, |entry| entry.id);
        // An id from the future belongs to an earlier workspace of this name, so all of this log is new.
        let since = since.map_or(
            first - 1,
            |since| if since > self.last_id() { 0 } else { since },
        );
        let newer = self
            .0
            .range(self.0.partition_point(|entry| entry.id <= since)..);
        let matching = newer.filter(|entry| filter.matches(&entry.kind));
        let items: Vec<Event> = matching
            .filter_map(|entry| serde_json::from_str(&entry.json).ok())
            .take(most)
            .collect();
        let next = match items.last() {
            Some(last) if items.len() == most => last.id,
            _ => self.last_id(),
        };
        EventPage {
            items,
            next,
            gap: (since + 1 < first).then(|| Gap {
                from: since + 1,
                to: first - 1,
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(length: u64) -> Log {
        let notice = |id| {
            if id % 2 == 0 {
                Notice::WorkspaceIdle
            } else {
                Notice::BrowserStarted
            }
        };
        let mut log = Log::new(VecDeque::new());
        log.extend(
            (1..=length)
                .map(|id| Entry::new(id, Timestamp::UNIX_EPOCH, &notice(id)))
                .collect(),
        );
        log
    }

    #[test]
    fn paging_misses_no_match() {
        let (log, filter) = (log(9), Filter::new(["workspace.*"]).unwrap());
        let ids = |page: &EventPage| page.items.iter().map(|event| event.id).collect::<Vec<_>>();
        let first = log.page(Some(0), &filter, 3);
        let second = log.page(Some(first.next), &filter, 3);
        assert_eq!(
            (ids(&first), ids(&second), second.next),
            (vec![2, 4, 6], vec![8], 9)
        );
    }

    #[test]
    fn dropped_events_are_reported_as_a_gap() {
        let log = log(KEPT as u64 + 10);
        assert_eq!(
            log.page(Some(3), &Filter::default(), 1).gap,
            Some(Gap { from: 4, to: 10 })
        );
        assert_eq!(log.page(Some(10), &Filter::default(), 1).gap, None);
    }

    #[test]
    fn a_misspelt_type_is_refused() {
        assert!(
            Filter::new(["control.return"])
                .unwrap_err()
                .message
                .contains("control.returned")
        );
    }
}
