//! Taking and returning control, which is a lease on the whole workspace.

use std::time::Duration;

use agora_api::limits::{self, check_size};
use agora_api::{
    Actor, Answer, Code, CursorId, Error, Lock, Notice, Outcome, Result, ReturnControl, Surface,
    TakeControl,
};
use jiff::Timestamp;

use crate::Team;
use crate::locks::{blocked_by, lease_end};

/// A takeover lasts this long past its latest renewal or the person's latest input.
pub const TAKEOVER_TIME: Duration = Duration::from_secs(300);
const CLIENT_BYTES: usize = 64;

impl Team {
    pub fn control(&self, now: Timestamp) -> Option<&Lock> {
        self.lock(Surface::Workspace)
            .filter(|lock| lock.expires_at > now)
    }

    /// Whether `actor` has control, and has it in this `client` if both it and the takeover name one.
    pub fn holds_control(&self, actor: &Actor, client: Option<&str>, now: Timestamp) -> bool {
        self.control(now).is_some_and(|lock| {
            let clients = lock.client.as_deref().zip(client);
            lock.holder == *actor && clients.is_none_or(|(holder, asker)| holder == asker)
        })
    }

    /// Whether a person's input through the live view is part of the present takeover. One that
    /// names no client was made by a script, which may have made it for a guest.
    pub fn takes_input_from(&self, actor: &Actor, client: &str, now: Timestamp) -> bool {
        let is_open_to_all = |lock: &Lock| lock.holder.cursor().is_none() && lock.client.is_none();
        self.holds_control(actor, Some(client), now)
            || self.control(now).is_some_and(is_open_to_all)
    }

    /// A person displaces a cursor, and the admin anyone else. With `take_over`, so does any person.
    pub fn check_may_take_control(
        &self,
        actor: &Actor,
        request: &TakeControl,
        now: Timestamp,
    ) -> Result<()> {
        let client = request.client.as_deref();
        check_size("client", client.unwrap_or_default(), CLIENT_BYTES)?;
        self.check_actor(actor)?;
        let Some(lock) = self.control(now) else {
            return Ok(());
        };
        if self.holds_control(actor, client, now) || lock.holder.priority() < actor.priority() {
            return Ok(());
        }
        match actor {
            Actor::Cursor(_) => Err(blocked_by(lock, now)),
            Actor::Human(_) | Actor::Admin if request.take_over => Ok(()),
            Actor::Human(_) | Actor::Admin => Err(Error {
                lock: Some(lock.clone().into()),
                ..Error::new(
                    Code::Locked,
                    format!(
                        "{} has control; take over to take it from them",
                        lock.holder
                    ),
                )
            }),
        }
    }

    /// Takes or renews control.
    pub fn take_control(
        &mut self,
        actor: &Actor,
        request: &TakeControl,
        now: Timestamp,
    ) -> Result<Lock> {
        let ttl = request.ttl_ms.map_or(TAKEOVER_TIME, Duration::from_millis);
        let expires_at = lease_end(ttl, now)?;
        self.check_may_take_control(actor, request, now)?;
        self.expire_locks(now);
        let is_renewal = self.holds_control(actor, request.client.as_deref(), now);
        let renewed = self.control(now).filter(|_| is_renewal);
        let earlier_client = renewed.and_then(|lock| lock.client.clone());
        let lock = Lock {
            surface: Surface::Workspace,
            holder: actor.clone(),
            client: request.client.clone().or(earlier_client),
            priority: actor.priority().max(Actor::HUMAN_PRIORITY),
            expires_at,
        };
        self.put_lock(lock.clone());
        if !is_renewal {
            self.announce(Notice::ControlTaken { by: actor.clone() });
        }
        Ok(lock)
    }

    /// Keeps a takeover from expiring before `until`, as while its holder gives input.
    pub fn prolong_control(&mut self, until: Timestamp) {
        self.move_expiry(|expiry| expiry.max(until));
    }

    /// Makes a takeover expire by `until`, as when its holder has left.
    pub fn shorten_control(&mut self, until: Timestamp) {
        self.move_expiry(|expiry| expiry.min(until));
    }

    fn move_expiry(&mut self, moved: impl Fn(Timestamp) -> Timestamp) {
        if let Some(lock) = self.lock(Surface::Workspace)
            && moved(lock.expires_at) != lock.expires_at
        {
            self.put_lock(Lock {
                expires_at: moved(lock.expires_at),
                ..lock.clone()
            });
        }
    }

    /// Any person may return another's control, and may answer requests without having taken it.
    /// A cursor may return only its own.
    pub fn return_control(
        &mut self,
        actor: &Actor,
        request: ReturnControl,
        now: Timestamp,
    ) -> Result<()> {
        let note = request.note;
        check_size(
            "the note",
            note.as_deref().unwrap_or_default(),
            limits::NOTE_BYTES,
        )?;
        let named = match &request.cursor {
            Some(reference) => Some(self.find(actor, reference)?.id().clone()),
            None => None,
        };
        let takeover = self.lock(Surface::Workspace);
        if actor.cursor().is_some() {
            match takeover {
                Some(lock) if lock.holder != *actor => return Err(blocked_by(lock, now)),
                Some(_) => {}
                None => return Ok(()),
            }
        }
        let answer = match request.outcome.unwrap_or(Outcome::Done) {
            Outcome::Done => Some(Answer::Done),
            Outcome::Declined => Some(Answer::Declined),
            Outcome::Later => None,
        };
        let answered = match answer {
            Some(_) => self.requests_answered_by(actor, named.as_ref()),
            None => Vec::new(),
        };
        if takeover.is_none() && answered.is_empty() {
            return Ok(());
        }
        self.locks.remove(&Surface::Workspace);
        self.changes.locks.insert(Surface::Workspace);
        let returned = Notice::ControlReturned {
            by: actor.clone(),
            expired: false,
            cursor: named.filter(|_| !answered.is_empty()),
            outcome: answer.filter(|_| !answered.is_empty()),
            note,
        };
        self.close_requests(&answered, returned, now);
        Ok(())
    }

    /// A person who names no cursor answers them all. A cursor is not who was asked for, so it
    /// answers only a request that it names.
    fn requests_answered_by(&self, actor: &Actor, named: Option<&CursorId>) -> Vec<CursorId> {
        let is_meant = |id: &CursorId| match named {
            Some(named) => named == id,
            None => actor.cursor().is_none(),
        };
        self.records()
            .filter(|record| record.has_open_request() && is_meant(record.id()))
            .map(|record| record.id().clone())
            .collect()
    }
}
