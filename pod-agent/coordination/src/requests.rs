//! Requests for a person.
//!
//! A request is open for as long as its cursor's activity is `NeedsHuman`. Only three things close
//! it: someone answers it, its cursor withdraws it, or its cursor ends. Takeovers come and go
//! without touching it.

use agora_api::limits::{self, check_size};
use agora_api::{
    Attention, AttentionKind, CursorId, CursorStatus, Error, Notice, Result, TabId, WindowId,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Record, Team};

/// What is kept of a cursor's latest request, besides its reason.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Request {
    place: Option<Place>,
    /// The event that first announced it, before any rewording.
    opened_by_event: u64,
    /// The event that answered or withdrew it.
    closed_by_event: u64,
}

/// Where a cursor was working when it asked, which is what the person is shown.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Tab(TabId),
    Window {
        id: WindowId,
        /// Tells the window from a later one that has its id.
        #[serde(default)]
        serial: u64,
        /// When the display that gave the id was started. After a resume, the class and title find the window again.
        display_started_at: Timestamp,
        class: String,
        title: String,
    },
}

/// The kind of tool with which a cursor gives input.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Medium {
    #[default]
    Browser,
    Desktop,
}

impl Record {
    pub fn has_open_request(&self) -> bool {
        self.activity == CursorStatus::NeedsHuman
    }

    /// The place of its open request.
    pub fn requested_place(&self) -> Option<&Place> {
        self.request
            .place
            .as_ref()
            .filter(|_| self.has_open_request())
    }

    /// Whether its request was still open after this event. A return of control that left it open
    /// must not look like the answer.
    pub fn was_still_waiting_after(&self, event: u64) -> bool {
        event > self.request.opened_by_event
            && (self.has_open_request() || event < self.request.closed_by_event)
    }
}

impl Team {
    /// Notes how a cursor last gave input. This is not stored.
    pub fn note_medium(&mut self, id: &CursorId, medium: Medium) {
        if let Some(record) = self.cursors.get_mut(id) {
            record.medium = medium;
        }
    }

    /// Opens a request, or rewords the open one, which keeps its place in the queue.
    pub fn request_human(
        &mut self,
        id: &CursorId,
        reason: String,
        place: Option<Place>,
        now: Timestamp,
    ) -> Result<u64> {
        check_size("the reason", &reason, limits::NOTE_BYTES)?;
        if reason.trim().is_empty() {
            return Err(Error::invalid(
                "give a reason that tells the person what to do",
            ));
        }
        let record = self.record(id)?;
        record.check_active()?;
        let opened_earlier = record
            .has_open_request()
            .then_some(record.request.opened_by_event);
        self.set_activity(id, CursorStatus::NeedsHuman, Some(reason.clone()), now);
        let event = self.announce(Notice::HumanRequested {
            cursor: id.clone(),
            reason,
        });
        let record = self.edit(id);
        record.events_from = event;
        record.request = Request {
            place,
            opened_by_event: opened_earlier.unwrap_or(event),
            closed_by_event: 0,
        };
        Ok(event)
    }

    pub fn withdraw_request(&mut self, id: &CursorId, now: Timestamp) -> Result<()> {
        let record = self.record(id)?;
        record.check_active()?;
        if record.has_open_request() {
            let withdrawal = Notice::HumanWithdrawn { cursor: id.clone() };
            self.close_requests(std::slice::from_ref(id), withdrawal, now);
        }
        Ok(())
    }

    /// The open requests, the one that has waited longest first.
    pub fn needing_humans(&self) -> Vec<Attention> {
        let waiting = self.records().filter(|record| record.has_open_request());
        let mut queue: Vec<_> = waiting
            .map(|record| Attention {
                kind: AttentionKind::HumanRequest,
                cursor: Some(record.id().clone()),
                name: Some(record.cursor.name.clone()),
                reason: record.cursor.reason.clone().unwrap_or_default(),
                since: record.since,
            })
            .collect();
        queue.sort_by_key(|attention| attention.since);
        queue
    }

    /// Lets these cursors run again, and then announces why.
    pub(crate) fn close_requests(&mut self, cursors: &[CursorId], cause: Notice, now: Timestamp) {
        for id in cursors {
            self.set_activity(id, CursorStatus::Running, None, now);
        }
        let event = self.announce(cause);
        for id in cursors {
            self.edit(id).request.closed_by_event = event;
        }
    }
}
