//! Who may give input: locks, takeover, and stopping calls that have lost the right midway.

use std::time::{Duration, Instant};

use agora_api::tools::DesktopCall;
use agora_api::tools::desktop::{Key, KeyAction};
use agora_api::{
    Actor, Code, CursorId, Error, Lock, Rect, Result, ReturnControl, Surface, TakeControl,
};
use agora_browser::Browser;
use agora_desktop::Desktop;
use agora_stream::Streams;
use jiff::Timestamp;

use super::{Machine, OnDrop, Workspace};

const LEASE: Duration = Duration::from_secs(60);
/// A takeover lasts this long past its latest renewal or the person's latest input.
const TAKEOVER: Duration = Duration::from_secs(300);
/// Input prolongs a takeover in steps of this, to spare the disk.
const PROLONG_STEP: Duration = Duration::from_secs(10);

impl Workspace {
    /// Runs `input` if `actor` may act on `surfaces`. It is dropped the moment that someone else
    /// takes control, or the cursor is paused or ends.
    pub async fn guard_input<T>(
        &self,
        actor: &Actor,
        machine: &Machine,
        surfaces: Vec<Surface>,
        input: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let surfaces = self.with_overlapping(actor, machine, surfaces).await;
        // Listed before the check, so that a takeover either is seen by it or waits for this call.
        let (_listed, mut changes) = (self.list_input(actor), self.ledger.applied());
        self.check_input(actor, &surfaces)?;
        let forbidden = async {
            loop {
                let _ = changes.changed().await;
                if let Err(error) = self.check_input(actor, &[]) {
                    return Error {
                        message: format!("the call was stopped partway: {error}"),
                        code: not_replayable(error.code),
                        ..error
                    };
                }
            }
        };
        tokio::select! {
            biased;
            error = forbidden => Err(error),
            done = input => done,
        }
    }

    pub fn check_input(&self, actor: &Actor, surfaces: &[Surface]) -> Result<()> {
        let team = &self.ledger.read().team;
        actor
            .cursor()
            .into_iter()
            .try_for_each(|id| team.record(id)?.check_active())?;
        team.check_input(actor, surfaces, Timestamp::now())
    }

    /// Keeps a cursor from changing the whole desktop under someone who has taken control.
    pub(super) fn check_not_in_the_way(&self, actor: &Actor) -> Result<()> {
        actor
            .cursor()
            .map_or(Ok(()), |_| self.check_input(actor, &[]))
    }

    pub fn locks(&self) -> Vec<Lock> {
        self.ledger
            .read()
            .team
            .locks(Timestamp::now())
            .cloned()
            .collect()
    }

    pub async fn acquire(
        &self,
        actor: &Actor,
        surface: Surface,
        ttl_ms: Option<u64>,
    ) -> Result<Lock> {
        let machine = self.machine().await?;
        let exists = match surface {
            Surface::Tab(id) => machine
                .browser
                .tabs()
                .borrow()
                .iter()
                .any(|tab| tab.id == id),
            Surface::Window(id) => machine
                .desktop
                .windows()
                .iter()
                .any(|window| window.id == id),
            Surface::Workspace => true,
        };
        if !exists {
            return Err(Error::new(
                Code::NotFound,
                format!("{surface} is not open; see browser_tabs and desktop_windows"),
            ));
        }
        let (overlapping, ttl) = (
            machine.overlapping(&[surface]).await,
            ttl_ms.map_or(LEASE, Duration::from_millis),
        );
        self.commit(|state| {
            state
                .team
                .acquire(actor, surface, &overlapping, ttl, Timestamp::now())
        })
        .await
    }

    /// Once this returns, no agent's input lands until control is returned. The holder repeats it to renew.
    pub async fn take_control(&self, actor: &Actor, request: TakeControl) -> Result<Lock> {
        let actor = actor.clone();
        self.uninterrupted(|this| async move {
            let named = request
                .cursor
                .map(|cursor| this.cursor(&actor, &cursor))
                .transpose()?
                .map(|cursor| cursor.id);
            let (machine, ttl) = (
                this.machine().await?,
                request.ttl_ms.map_or(TAKEOVER, Duration::from_millis),
            );
            // Earlier input counts towards the earlier takeover only.
            this.prolong_takeover();
            let (renewal, lock) = this.ledger.apply(|state| {
                let renewal = state
                    .team
                    .control(Timestamp::now())
                    .is_some_and(|lock| lock.holder == actor);
                state
                    .team
                    .take_control(&actor, ttl, Timestamp::now())
                    .map(|lock| (renewal, lock))
            })?;
            this.forbidden_input_stopped().await;
            if !renewal {
                tokio::join!(machine.desktop.interrupt(), machine.browser.interrupt()).0?;
            }
            let waiting = || {
                this.needs_you()
                    .into_iter()
                    .find_map(|attention| attention.cursor)
                    .filter(|_| !renewal)
            };
            if let Some(cursor) = named.or_else(waiting)
                && let Err(error) = machine.browser.bring_to_front(&cursor).await
            {
                tracing::warn!(%error, %cursor, "could not bring the cursor's tab to the front");
            }
            this.ledger.flush().await.map(|()| lock)
        })
        .await
    }

    pub async fn return_control(&self, actor: &Actor, request: ReturnControl) -> Result<()> {
        self.commit(|state| {
            state
                .team
                .return_control(actor, request.note, Timestamp::now())
        })
        .await?;
        if let Some(machine) = self.running_machine() {
            machine.desktop.take_back_clipboard_soon();
            // The person has most likely just logged in.
            tokio::spawn(async move { machine.browser.flush().await });
        }
        Ok(())
    }

    pub(super) fn expire_locks(&self) {
        let has_takeover_ended = self.ledger.apply(|state| {
            let had_takeover = state.team.lock(Surface::Workspace).is_some();
            state.team.expire_locks(Timestamp::now());
            had_takeover && state.team.lock(Surface::Workspace).is_none()
        });
        if has_takeover_ended && let Some(machine) = self.running_machine() {
            machine.desktop.take_back_clipboard_soon();
        }
    }

    pub(super) fn prolong_takeover(&self) {
        let Some(latest) = self
            .running_machine()
            .and_then(|machine| machine.streams.take_last_input())
        else {
            return;
        };
        *self.last_input.lock() = Some(latest);
        let until = Timestamp::now() + TAKEOVER - latest.elapsed();
        self.ledger.apply(|state| {
            if state.team.control(until - PROLONG_STEP).is_none() {
                state.team.prolong_control(until);
            }
        });
    }

    /// Returns once every running input is by someone who may still give it.
    pub(super) async fn forbidden_input_stopped(&self) {
        let all_allowed = |inputs: &Vec<Actor>| {
            inputs
                .iter()
                .all(|actor| self.check_input(actor, &[]).is_ok())
        };
        let _ = self.inputs.subscribe().wait_for(all_allowed).await;
    }

    fn list_input(&self, actor: &Actor) -> OnDrop {
        self.inputs.send_modify(|inputs| inputs.push(actor.clone()));
        let (this, actor) = (self.clone(), actor.clone());
        OnDrop::new(move || {
            *this.last_input.lock() = Some(Instant::now());
            this.inputs.send_modify(|inputs| {
                inputs
                    .iter()
                    .position(|listed| *listed == actor)
                    .map(|index| inputs.swap_remove(index));
            });
        })
    }

    /// Asking Chromium where its tabs are takes time, so it is done only if a lock could depend on it.
    async fn with_overlapping(
        &self,
        actor: &Actor,
        machine: &Machine,
        mut surfaces: Vec<Surface>,
    ) -> Vec<Surface> {
        let of_other_kind = |lock: &Lock| {
            surfaces.iter().any(|surface| {
                std::mem::discriminant(surface) != std::mem::discriminant(&lock.surface)
            })
        };
        if self.locks().iter().any(|lock| {
            lock.holder != *actor && lock.surface != Surface::Workspace && of_other_kind(lock)
        }) {
            surfaces.extend(machine.overlapping(&surfaces).await);
        }
        surfaces
    }
}

/// A person may click without taking control, and gets the browser's real prompts all the same.
pub(super) fn hand_over_to_people(streams: &Streams, browser: Browser) {
    streams.before_press(move || {
        let browser = browser.clone();
        browser.keep_front_tab();
        Box::pin(async move { browser.hand_over().await })
    });
}

/// Presses Escape in the browser's window that has these bounds. Only a real key closes Chromium's own prompts.
pub(super) async fn press_escape(desktop: Desktop, bounds: Rect) -> Result<()> {
    let windows = desktop
        .windows()
        .into_iter()
        .filter(|window| window.browser);
    let nearest = windows.min_by_key(|window| {
        window.bounds.x.abs_diff(bounds.x) + window.bounds.y.abs_diff(bounds.y)
    });
    let window = nearest
        .ok_or_else(|| Error::new(Code::NotFound, "the browser has no window on the screen"))?;
    // A seat of its own leaves every cursor's focus where it was.
    let presser = CursorId::from("browser");
    let _seat = OnDrop::new({
        let (desktop, presser) = (desktop.clone(), presser.clone());
        move || drop(tokio::spawn(async move { desktop.release(&presser).await }))
    });
    let key = Key {
        keys: "Escape".into(),
        window: Some(window.id),
        action: KeyAction::Press,
    };
    desktop
        .call(&presser, DesktopCall::Key(key))
        .await
        .map(drop)
}

/// A call that has begun must never be replayed.
fn not_replayable(code: Code) -> Code {
    if code == Code::NotExecuted {
        Code::Conflict
    } else {
        code
    }
}
