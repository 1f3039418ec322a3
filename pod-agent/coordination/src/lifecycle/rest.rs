//! How an unused workspace comes to rest: it idles, may freeze, and then asks to be suspended.

use std::time::Duration;

use agora_api::Result;

use super::programs::Activity;
use super::{Answer, Lifecycle, Off, Programs, RequestId, Stage, Surroundings, Work};
use crate::idleness::Idleness;

/// A pod that woke to look for tasks stays this long, so that a call which also woke it can arrive.
const SHORTEST_STAY: Duration = Duration::from_secs(5);

/// Whether the workspace wants to be suspended. It is not withdrawn once a drain has begun, as the
/// controller reads it then to tell a suspend from the loss of a pod.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum SuspendWish {
    None,
    /// It has been idle for long enough. Any use withdraws this.
    Unused,
    /// Someone asked for it. Use does not withdraw this.
    Asked,
}

impl<P: Clone> Lifecycle<P> {
    pub(super) fn begin_use(&mut self, id: RequestId) {
        self.held.uses.insert(id);
        if self.wish == SuspendWish::Unused {
            self.withdraw_wish();
        }
    }

    pub(super) fn withdraw_wish(&mut self) {
        if matches!(self.stage, Stage::Open) {
            self.wish = SuspendWish::None;
        }
    }

    pub(super) fn ask_for_suspend(&mut self, id: RequestId) {
        self.wish = SuspendWish::Asked;
        self.begin(Work::Suspend { asker: Some(id) });
    }

    pub(super) fn finish_suspend(&mut self, asker: Option<RequestId>, outcome: Result<()>) {
        let answer = match outcome {
            Ok(()) => Answer::Granted,
            Err(error) => {
                self.withdraw_wish();
                Answer::Refused(error)
            }
        };
        if let Some(id) = asker {
            self.answer(id, answer);
        }
    }

    pub(super) fn follow_idleness(&mut self, surroundings: Surroundings) {
        if !matches!(self.stage, Stage::Open) {
            return;
        }
        if surroundings.is_attended || !self.held.uses.is_empty() {
            self.last_use = self.now;
        }
        let idleness = self.judge_idleness(surroundings);
        if idleness != Idleness::DueForSuspend && self.wish == SuspendWish::Unused {
            self.withdraw_wish();
        }
        if self.programs.is_changing() || self.held.reservation.is_some() {
            return;
        }
        match (idleness, self.programs.clone()) {
            (
                Idleness::InUse,
                Programs::Running { .. }
                | Programs::Off {
                    off: Off::LookingForTasks,
                    ..
                },
            ) => {
                self.make_active();
            }
            (Idleness::InUse, _) => {}
            (
                Idleness::Idle | Idleness::DueForSuspend,
                Programs::Running {
                    handle,
                    activity: Activity::Active,
                },
            ) => self.become_idle(handle, surroundings),
            (Idleness::DueForSuspend, _) if self.wish == SuspendWish::None => {
                self.wish = SuspendWish::Unused;
                self.begin(Work::Suspend { asker: None });
            }
            (Idleness::Idle | Idleness::DueForSuspend, _) => {}
        }
    }

    fn judge_idleness(&self, surroundings: Surroundings) -> Idleness {
        let Surroundings { policy, .. } = surroundings;
        let unused_for = self.now - self.last_use;
        if surroundings.is_attended || !self.held.uses.is_empty() {
            return Idleness::InUse;
        }
        let idleness = match self.programs {
            // There is nothing left to put to rest.
            Programs::Off {
                off: Off::Created | Off::Suspended,
                ..
            } => Idleness::Idle,
            // A pod that found no task goes straight back to sleep, if it ever sleeps.
            Programs::Off {
                off: Off::LookingForTasks,
                ..
            } => {
                let ever_suspends = policy.idle_after.duration().is_some()
                    && policy.suspend_after.duration().is_some();
                if ever_suspends && unused_for >= SHORTEST_STAY {
                    Idleness::DueForSuspend
                } else {
                    Idleness::Idle
                }
            }
            _ => policy.judge(unused_for, surroundings.has_agents_at_work),
        };
        if idleness == Idleness::DueForSuspend && surroundings.is_loop_busy {
            return Idleness::Idle;
        }
        idleness
    }

    fn become_idle(&mut self, handle: P, surroundings: Surroundings) {
        if !self.held.users.is_empty() {
            return;
        }
        self.begin(Work::ReleaseSeats(handle.clone()));
        self.programs = Programs::BecomingIdle {
            handle,
            then_freeze: surroundings.freeze_on_idle,
        };
    }

    pub(super) fn finish_idling(&mut self) {
        let Programs::BecomingIdle {
            handle,
            then_freeze,
        } = self.programs.clone()
        else {
            return;
        };
        let is_wanted_again = !self.held.uses.is_empty() || self.waiting.has_takeovers();
        if then_freeze && !is_wanted_again {
            self.freeze(handle, Activity::Idle, None);
        } else {
            self.programs = Programs::Running {
                handle,
                activity: Activity::Idle,
            };
        }
    }
}
