//! Waiting for events, and remembering for each cursor how far it has read.

use std::collections::HashMap;
use std::time::Duration;

use agora_api::{CursorId, EventPage, Result};

use super::Workspace;
use crate::state::Filter;

const FILTERS_PER_CURSOR: usize = 8;

/// One position for each filter, so that reading some types never skips others. Losing one, as at
/// a restart, repeats events and misses none.
#[derive(Default)]
pub struct Bookmarks(HashMap<CursorId, Vec<(Filter, u64)>>);

impl Bookmarks {
    pub fn forget(&mut self, cursor: &CursorId) {
        self.0.remove(cursor);
    }

    fn get(&self, cursor: &CursorId, filter: &Filter) -> u64 {
        self.0
            .get(cursor)
            .into_iter()
            .flatten()
            .find(|(known, _)| known == filter)
            .map_or(0, |(_, id)| *id)
    }

    fn set(&mut self, cursor: &CursorId, filter: Filter, id: u64) {
        let marks = self.0.entry(cursor.clone()).or_default();
        marks.retain(|(known, _)| *known != filter);
        marks.insert(0, (filter, id));
        marks.truncate(FILTERS_PER_CURSOR);
    }
}

impl Workspace {
    /// Up to `most` matches after `since`, waiting up to `wait` for the first.
    pub async fn events(
        &self,
        mut since: Option<u64>,
        filter: &Filter,
        most: usize,
        wait: Duration,
    ) -> Result<EventPage> {
        let look = || {
            let page = self.ledger.events(since, filter, most);
            since = Some(page.next);
            Ok((!page.items.is_empty() || page.gap.is_some()).then_some(page))
        };
        let found = self.wait_for(wait, look).await?;
        Ok(found.unwrap_or(EventPage {
            next: since.unwrap_or_default(),
            ..EventPage::default()
        }))
    }

    /// Without `since`, a cursor carries on from its last reading, its creation or its latest
    /// `human_request`, whichever came last. Anyone else starts from now.
    pub async fn next_events(
        &self,
        cursor: Option<&CursorId>,
        since: Option<u64>,
        filter: Filter,
        most: usize,
        wait: Duration,
    ) -> Result<EventPage> {
        let start = match cursor {
            Some(id) => {
                let floor = self.ledger.read().team.record(id)?.events_from;
                floor
                    .min(self.ledger.last_event())
                    .max(self.bookmarks.lock().get(id, &filter))
            }
            None => self.ledger.last_event(),
        };
        let page = self
            .events(since.or(Some(start)), &filter, most, wait)
            .await?;
        cursor.inspect(|id| self.bookmarks.lock().set(id, filter, page.next));
        Ok(page)
    }
}
