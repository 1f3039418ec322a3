//! A cursor's life: status, progress, pauses and the three ways to end.

use std::collections::BTreeSet;

use agora_api::agents::Usage;
use agora_api::limits::{self, check_size};
use agora_api::link::Ending;
use agora_api::{Actor, Code, CursorId, CursorStatus, Error, Notice, Progress, Result};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::Team;

/// Ended cursors whose results are kept. Beyond that the oldest are forgotten.
const ENDED_CURSORS: usize = 500;
const PROGRESS_EVENT_GAP: SignedDuration = SignedDuration::from_secs(1);

impl Team {
    /// Notes that a cursor has made a call.
    pub fn begin(&mut self, id: &CursorId, now: Timestamp) {
        if self
            .cursors
            .get(id)
            .is_some_and(|record| record.activity == CursorStatus::Pending)
        {
            self.set_activity(id, CursorStatus::Running, None, now);
        }
        if self.cursors.get(id).is_some_and(|record| record.is_script) {
            self.edit(id).is_script = false;
        }
    }

    /// Like [`Self::begin`], for a command of a CDP client.
    pub fn begin_as_script(&mut self, id: &CursorId, now: Timestamp) {
        let record = self.cursors.get(id);
        if record.is_some_and(|record| record.activity == CursorStatus::Pending) {
            self.begin(id, now);
            self.edit(id).is_script = true;
        }
    }

    /// Sets a status that a cursor may give itself, unless it waits for a person. Returns the status that it has then.
    pub fn set_status(
        &mut self,
        id: &CursorId,
        status: CursorStatus,
        now: Timestamp,
    ) -> Result<CursorStatus> {
        use CursorStatus::{Blocked, Executing, Running, Thinking, Waiting};
        if !matches!(status, Running | Thinking | Executing | Waiting | Blocked) {
            return Err(Error::invalid(format!(
                "a cursor cannot set its own status to {status}"
            )));
        }
        let record = self.record(id)?;
        record.check_active()?;
        if record.has_open_request() {
            return Ok(CursorStatus::NeedsHuman);
        }
        self.set_activity(id, status, None, now);
        Ok(status)
    }

    pub fn report(&mut self, id: &CursorId, progress: Progress, now: Timestamp) -> Result<()> {
        check_size("the report", &progress.text, limits::NOTE_BYTES)?;
        self.record(id)?.check_live()?;
        let record = self.edit(id);
        record.cursor.progress = Some(progress.clone());
        if record
            .progress_logged_at
            .is_none_or(|logged| now >= logged + PROGRESS_EVENT_GAP)
        {
            record.progress_logged_at = Some(now);
            self.announce(Notice::CursorProgress {
                cursor: id.clone(),
                text: progress.text,
                percent: progress.percent,
            });
        }
        Ok(())
    }

    /// An agent's totals often come after its cursor has ended.
    pub fn set_usage(&mut self, id: &CursorId, usage: Usage) -> Result<()> {
        self.record(id)?;
        self.edit(id).cursor.usage = Some(usage);
        Ok(())
    }

    /// Its children live on, unless an ancestor is cancelled.
    pub fn complete(&mut self, id: &CursorId, result: Value, now: Timestamp) -> Result<()> {
        check_size("the result", &result.to_string(), limits::RESULT_BYTES)?;
        self.record(id)?.check_live()?;
        self.edit(id).cursor.result = Some(result);
        self.end(id, CursorStatus::Done, None, now);
        self.announce(Notice::CursorDone { cursor: id.clone() });
        self.forget_oldest();
        Ok(())
    }

    pub fn fail(&mut self, id: &CursorId, reason: String, now: Timestamp) -> Result<()> {
        check_size("the reason", &reason, limits::NOTE_BYTES)?;
        self.record(id)?.check_live()?;
        self.end(id, CursorStatus::Failed, Some(reason.clone()), now);
        self.announce(Notice::CursorFailed {
            cursor: id.clone(),
            reason,
        });
        self.forget_oldest();
        Ok(())
    }

    /// Ends whatever is live in the subtree. Those that had ended keep their results.
    pub fn cancel(&mut self, id: &CursorId, reason: &str, now: Timestamp) -> Result<()> {
        check_size("the reason", reason, limits::NOTE_BYTES)?;
        self.record(id)?;
        self.cancel_subtree(id, reason, now);
        self.forget_oldest();
        Ok(())
    }

    /// Cancels the subtree and keeps nothing of it, so its tokens stop working.
    pub fn forget(&mut self, id: &CursorId, reason: &str, now: Timestamp) {
        for member in self.cancel_subtree(id, reason, now) {
            self.remove(&member);
        }
    }

    pub fn pause(&mut self, by: &Actor, id: &CursorId) -> Result<()> {
        let record = self.record(id)?;
        record.check_live()?;
        self.set_paused(id, record.paused_by.max(Some(by.priority())));
        Ok(())
    }

    pub fn resume(&mut self, by: &Actor, id: &CursorId) -> Result<()> {
        let record = self.record(id)?;
        record.check_live()?;
        if record.paused_by > Some(by.priority()) {
            return Err(Error::new(
                Code::Forbidden,
                format!("{id} was paused with more authority than you have"),
            ));
        }
        if let Some(above) = self
            .lineage(id)
            .skip(1)
            .find(|above| above.paused_by.is_some())
        {
            return Err(Error::new(
                Code::Conflict,
                format!("{id} is paused through {}; resume that one", above.id()),
            ));
        }
        self.set_paused(id, None);
        Ok(())
    }

    pub(crate) fn set_paused(&mut self, id: &CursorId, by: Option<u32>) {
        let record = self.edit(id);
        record.paused_by = by;
        record.cursor.paused_by_admin = by == Some(Actor::ADMIN_PRIORITY);
        self.subtree(id)
            .iter()
            .for_each(|member| self.refresh_status(member));
    }

    pub(crate) fn set_activity(
        &mut self,
        id: &CursorId,
        status: CursorStatus,
        reason: Option<String>,
        now: Timestamp,
    ) {
        let record = self.edit(id);
        if record.activity != status {
            (record.activity, record.since) = (status, now);
        }
        record.cursor.reason = reason;
        self.refresh_status(id);
    }

    pub(crate) fn cancel_subtree(
        &mut self,
        id: &CursorId,
        reason: &str,
        now: Timestamp,
    ) -> Vec<CursorId> {
        let subtree = self.subtree(id);
        for member in subtree.iter().rev() {
            if self.cursors[member].is_live() {
                self.end(member, CursorStatus::Cancelled, Some(reason.into()), now);
                self.announce(Notice::CursorCancelled {
                    cursor: member.clone(),
                    reason: reason.into(),
                });
            }
        }
        subtree
    }

    /// Gives a cursor the ending that it had in an earlier workspace. That was announced when it happened.
    pub(crate) fn end_as_before(&mut self, id: &CursorId, ending: &Ending, now: Timestamp) {
        self.edit(id).cursor.result = ending.result.clone();
        self.end(id, ending.status, ending.reason.clone(), now);
    }

    fn end(&mut self, id: &CursorId, status: CursorStatus, reason: Option<String>, now: Timestamp) {
        self.set_activity(id, status, reason, now);
        let record = self.edit(id);
        (record.cursor.ended_at, record.inbox, record.leaving) =
            (Some(now), Default::default(), false);
        // An ended cursor cannot be resumed, so its pause must not hold its children for ever.
        if record.paused_by.is_some() {
            self.set_paused(id, None);
        }
        self.release_all(id);
    }

    pub(crate) fn release_all(&mut self, id: &CursorId) {
        self.release_locks_of(id);
        self.release_claims_of(id);
        self.changes.released.push(id.clone());
    }

    /// Only leaves go, so no cursor loses an ancestor; a declared one stays as long as its object.
    fn forget_oldest(&mut self) {
        let forgettable = || {
            self.records()
                .filter(|record| !record.is_live() && !self.declared.contains(record.id()))
        };
        let excess = forgettable().count().saturating_sub(ENDED_CURSORS);
        if excess > 0 {
            let parents: BTreeSet<_> = self
                .records()
                .filter_map(|record| record.cursor.parent.as_ref())
                .collect();
            let leaves = forgettable().filter(|record| !parents.contains(record.id()));
            let by_age: BTreeSet<_> = leaves
                .map(|record| (record.since, record.id().clone()))
                .collect();
            by_age
                .iter()
                .take(excess)
                .for_each(|(_, id)| self.remove(id));
        }
    }
}
