//! Waiting for events, and remembering for each cursor how far it has read.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::{CursorId, EventPage, Result};
use parking_lot::Mutex;

use super::Lifecycle;
use crate::state::{Filter, Ledger};

const FILTERS_PER_CURSOR: usize = 8;

/// A cursor has one position for each filter, so that reading some types never skips others. Losing
/// one, as at a restart, repeats events and misses none.
#[derive(Default)]
struct Bookmarks(HashMap<CursorId, Vec<(Filter, u64)>>);

impl Bookmarks {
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

#[derive(Clone)]
pub struct Events {
    ledger: Ledger,
    lifecycle: Lifecycle,
    bookmarks: Arc<Mutex<Bookmarks>>,
}

impl Events {
    pub(super) fn new(ledger: &Ledger, lifecycle: &Lifecycle) -> Self {
        Self {
            ledger: ledger.clone(),
            lifecycle: lifecycle.clone(),
            bookmarks: Arc::default(),
        }
    }

    /// Gives what `look` finds, as soon as a saved change lets it. `None` means that the time ran
    /// out or that a drain has begun.
    pub async fn wait_for<T>(
        &self,
        wait: Duration,
        mut look: impl FnMut() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut written = self.ledger.written();
        let deadline = tokio::time::Instant::now() + wait;
        loop {
            if let Some(found) = look()? {
                return Ok(Some(found));
            }
            tokio::select! {
                _ = written.changed() => {}
                () = tokio::time::sleep_until(deadline) => return Ok(None),
                () = self.lifecycle.closing() => return Ok(None),
            }
        }
    }

    /// Forgets how far a cursor that has ended had read.
    pub(super) fn forget_reader(&self, cursor: &CursorId) {
        self.bookmarks.lock().0.remove(cursor);
    }

    /// Up to `most` matches after `since`, waiting up to `wait` for the first.
    pub async fn page(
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
    pub async fn next_page(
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
        let deadline = Instant::now() + wait;
        let mut since = since.unwrap_or(start);
        let page = loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let mut page = self.page(Some(since), &filter, most, left).await?;
            let found = page.items.len();
            if let Some(id) = cursor {
                self.drop_false_answers(id, &mut page)?;
            }
            if found == 0 || !page.items.is_empty() || page.gap.is_some() {
                break page;
            }
            since = page.next;
        };
        if let Some(id) = cursor {
            self.bookmarks.lock().set(id, filter, page.next);
        }
        Ok(page)
    }

    /// A cursor that has asked for a person takes `control.returned` for its answer, so it is not
    /// shown one that left its request open.
    fn drop_false_answers(&self, cursor: &CursorId, page: &mut EventPage) -> Result<()> {
        let state = self.ledger.read();
        let record = state.team.record(cursor)?;
        page.items.retain(|event| {
            event.r#type != "control.returned" || !record.was_still_waiting_after(event.id)
        });
        Ok(())
    }
}
