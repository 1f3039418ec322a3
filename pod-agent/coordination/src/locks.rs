//! Leases on tabs, windows and the whole workspace. A lease on the workspace is a takeover.

use std::time::Duration;

use agora_api::{Actor, Code, CursorId, Error, Lock, Notice, Result, Surface};
use jiff::Timestamp;

use crate::Team;

const LONGEST_LEASE: Duration = Duration::from_secs(3600);
const LOCKS: usize = 1000;

impl Team {
    pub fn locks(&self, now: Timestamp) -> impl Iterator<Item = &Lock> {
        self.locks
            .values()
            .filter(move |lock| lock.expires_at > now)
    }

    pub fn lock(&self, surface: Surface) -> Option<&Lock> {
        self.locks.get(&surface)
    }

    /// Refuses input by `actor` if someone of its priority or more holds one of `surfaces`, or the
    /// workspace. Whoever has taken control is above every agent's lock.
    pub fn check_input(&self, actor: &Actor, surfaces: &[Surface], now: Timestamp) -> Result<()> {
        let control = self.control(now).filter(|lock| lock.holder == *actor);
        let priority = control.map_or(actor.priority(), |lock| lock.priority);
        let concerned = self
            .locks(now)
            .filter(|lock| lock.surface == Surface::Workspace || surfaces.contains(&lock.surface));
        let mut blocking =
            concerned.filter(|lock| lock.holder != *actor && lock.priority >= priority);
        blocking
            .next()
            .map_or(Ok(()), |lock| Err(blocked_by(lock, now)))
    }

    /// Takes or renews a lease on `surface`. `overlapping` are the other surfaces that show the
    /// same thing: a tab's window, or a window's tabs.
    pub fn acquire(
        &mut self,
        actor: &Actor,
        surface: Surface,
        overlapping: &[Surface],
        ttl: Duration,
        now: Timestamp,
    ) -> Result<Lock> {
        if surface == Surface::Workspace {
            return Err(Error::invalid(
                "lock a tab or a window; to hold the whole workspace, take control",
            ));
        }
        let expires_at = lease_end(ttl, now)?;
        self.check_actor(actor)?;
        let surfaces = [overlapping, &[surface]].concat();
        self.check_input(actor, &surfaces, now)?;
        if self.locks.len() >= LOCKS && !self.locks.contains_key(&surface) {
            return Err(Error::new(
                Code::LimitReached,
                format!("a workspace holds {LOCKS} locks at most"),
            ));
        }
        self.drop_locks(|lock| surfaces.contains(&lock.surface) && lock.holder != *actor);
        let lock = Lock {
            surface,
            holder: actor.clone(),
            client: None,
            priority: actor.priority(),
            expires_at,
        };
        if self.put_lock(lock.clone()) {
            self.announce(Notice::LockAcquired {
                surface,
                holder: actor.clone(),
            });
        }
        Ok(lock)
    }

    /// Releasing what is not locked succeeds, since a lease may expire at any time.
    pub fn release(&mut self, actor: &Actor, surface: Surface, now: Timestamp) -> Result<()> {
        if surface == Surface::Workspace {
            return Err(Error::invalid(
                "to let go of the whole workspace, return control",
            ));
        }
        let theirs = |lock: &&Lock| {
            lock.holder != *actor && lock.priority >= actor.priority() && lock.expires_at > now
        };
        if let Some(lock) = self.lock(surface).filter(theirs) {
            return Err(blocked_by(lock, now));
        }
        self.surface_gone(surface);
        Ok(())
    }

    /// Drops the lock on a tab or window that has closed.
    pub fn surface_gone(&mut self, surface: Surface) {
        self.drop_locks(|lock| lock.surface == surface);
    }

    pub fn expire_locks(&mut self, now: Timestamp) {
        self.drop_locks(|lock| lock.expires_at <= now);
    }

    pub(crate) fn release_locks_of(&mut self, id: &CursorId) {
        self.drop_locks(|lock| lock.holder.cursor() == Some(id));
    }

    pub(crate) fn check_actor(&self, actor: &Actor) -> Result<()> {
        actor
            .cursor()
            .map_or(Ok(()), |id| self.record(id)?.check_active())
    }

    /// Says whether the surface has a new holder.
    pub(crate) fn put_lock(&mut self, lock: Lock) -> bool {
        let holder = lock.holder.clone();
        self.changes.locks.insert(lock.surface);
        self.locks
            .insert(lock.surface, lock)
            .is_none_or(|old| old.holder != holder)
    }

    fn drop_locks(&mut self, doomed: impl Fn(&Lock) -> bool) {
        let dropped: Vec<_> = self.locks.extract_if(.., |_, lock| doomed(lock)).collect();
        for (surface, Lock { holder, .. }) in dropped {
            self.changes.locks.insert(surface);
            self.announce(match surface {
                Surface::Workspace => Notice::ControlReturned {
                    by: holder,
                    expired: true,
                    cursor: None,
                    outcome: None,
                    note: None,
                },
                Surface::Tab(_) | Surface::Window(_) => Notice::LockReleased { surface, holder },
            });
        }
    }
}

pub(crate) fn lease_end(ttl: Duration, now: Timestamp) -> Result<Timestamp> {
    if ttl.is_zero() || ttl > LONGEST_LEASE {
        return Err(Error::invalid(format!(
            "ttl_ms must be 1 to {}",
            LONGEST_LEASE.as_millis()
        )));
    }
    Ok(now + ttl)
}

pub(crate) fn blocked_by(lock: &Lock, now: Timestamp) -> Error {
    let Lock {
        surface, holder, ..
    } = lock;
    let message = match surface {
        Surface::Workspace => {
            format!("{holder} has taken control; wait for control.returned with events_wait")
        }
        _ => {
            let seconds = now.duration_until(lock.expires_at).as_secs() + 1;
            format!(
                "{surface} is locked by {holder} for up to {seconds} s; work elsewhere, or wait for lock.released"
            )
        }
    };
    Error {
        lock: Some(lock.clone().into()),
        ..Error::new(Code::Locked, message)
    }
}
