//! Granting a lock on a tab or a window, which others may be using just then.

use std::time::Duration;

use agora_api::{Actor, Code, Error, Lock, Result, Surface};
use agora_coordination::Team;
use jiff::Timestamp;
use tokio::time::timeout;

use super::Control;
use crate::caller::owner;
use crate::workspace::inputs::Input;
use crate::workspace::{OnDrop, Programs};

const LOCK_TIME: Duration = Duration::from_secs(60);
/// How long others' calls may go on at a surface that has just been locked, before they are stopped.
const FINISHING_TIME: Duration = Duration::from_secs(5);

/// A lock that has been asked for.
struct Wanted<'a> {
    actor: &'a Actor,
    surface: Surface,
    /// A tab's window, or a window's tabs.
    overlapping: Vec<Surface>,
    ttl: Duration,
}

impl Wanted<'_> {
    fn take(&self, team: &mut Team, ttl: Duration) -> Result<Lock> {
        let now = Timestamp::now();
        team.acquire(self.actor, self.surface, &self.overlapping, ttl, now)
    }

    /// A lock that was lost meanwhile is not taken again, since others may have begun to use the surface.
    fn renew(&self, team: &mut Team, ttl: Duration) -> Result<Lock> {
        if !holds(team, self.actor, self.surface) {
            let message = format!(
                "the lock on {} was lost while others' calls there were finishing; acquire it again",
                self.surface
            );
            return Err(Error::new(Code::Conflict, message));
        }
        self.take(team, ttl)
    }

    fn is_crossed_by(&self, input: &Input) -> bool {
        let is_guarded = |it: &Surface| *it == self.surface || self.overlapping.contains(it);
        input.actor != *self.actor && input.surfaces.iter().any(is_guarded)
    }
}

impl Control {
    /// Returns once no tool call that the lock forbids is left at the surface, even one that began earlier.
    pub async fn acquire(
        &self,
        actor: &Actor,
        surface: Surface,
        ttl_ms: Option<u64>,
    ) -> Result<Lock> {
        let programs = self.lifecycle.programs().await?;
        check_open(&programs, surface)?;
        if let Surface::Window(id) = surface {
            programs.desktop.check_meant(&owner(actor), id)?;
        }
        let wanted = Wanted {
            actor,
            surface,
            overlapping: programs.overlapping(&[surface]).await,
            ttl: ttl_ms.map_or(LOCK_TIME, Duration::from_millis),
        };
        let lock = self
            .ledger
            .apply(|state| wanted.take(&mut state.team, wanted.ttl))?;
        // From here on, a caller that is refused or that gives up is left holding nothing.
        let release = self.release_on_drop(actor, surface);
        let granted = if self.inputs.any(|input| wanted.is_crossed_by(input)) {
            self.renew_after_others(&wanted).await
        } else {
            Ok(lock)
        };
        check_open(&programs, surface)?;
        let lock = granted?;
        release.disarm();
        self.ledger.flush().await?;
        Ok(lock)
    }

    /// Waits for the calls that the lock forbids, and stops those that take too long. The lock's time starts afterwards.
    async fn renew_after_others(&self, wanted: &Wanted<'_>) -> Result<Lock> {
        let renew = |ttl| {
            self.ledger
                .apply(|state| wanted.renew(&mut state.team, ttl))
        };
        let refusal = |input: &Input| {
            if !wanted.is_crossed_by(input) {
                return None;
            }
            self.check_input(&input.actor, &[wanted.surface]).err()
        };
        let ended = || self.inputs.ended(|input| refusal(input).is_some());

        renew(wanted.ttl.max(2 * FINISHING_TIME))?;
        if timeout(FINISHING_TIME, ended()).await.is_err() {
            self.inputs.stop(refusal);
            ended().await;
        }
        renew(wanted.ttl)
    }

    fn release_on_drop(&self, actor: &Actor, surface: Surface) -> OnDrop {
        let (ledger, actor) = (self.ledger.clone(), actor.clone());
        OnDrop::new(move || {
            ledger.apply(|state| {
                if holds(&state.team, &actor, surface) {
                    drop(state.team.release(&actor, surface, Timestamp::now()));
                }
            });
        })
    }
}

fn holds(team: &Team, actor: &Actor, surface: Surface) -> bool {
    team.locks(Timestamp::now())
        .any(|lock| lock.surface == surface && lock.holder == *actor)
}

fn check_open(programs: &Programs, surface: Surface) -> Result<()> {
    let is_open = match surface {
        Surface::Tab(id) => programs
            .browser
            .tabs()
            .borrow()
            .iter()
            .any(|tab| tab.id == id),
        Surface::Window(id) => programs.desktop.window(id).is_some(),
        Surface::Workspace => true,
    };
    if is_open {
        return Ok(());
    }
    let message = format!("{surface} is not open; see browser_tabs and desktop_windows");
    Err(Error::new(Code::NotFound, message))
}
