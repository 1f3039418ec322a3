//! Whether the process takes calls, from its first declaration to its drain.

use std::time::{Duration, Instant};

use agora_api::{Code, Error};

use super::{
    Admission, Answer, Caller, Effect, Lifecycle, NotExecuted, RequestId, SuspendWish, Work,
};

/// How many calls may run or wait at once before an agent's is refused.
pub const AGENT_CALLS: usize = 4096;
/// The same for a person's. It is higher, so that runaway agents cannot prevent a takeover.
pub const PEOPLE_CALLS: usize = AGENT_CALLS + 256;

#[derive(Debug, Clone)]
pub(super) enum Stage {
    Undeclared,
    /// The workspace is to begin as a copy of another, which has not arrived.
    AwaitingImport {
        standby: bool,
    },
    /// The pod runs only so that a fork can copy from it.
    Standby {
        has_imported: bool,
    },
    Open,
    /// New calls are refused, and those that were admitted have until `deadline` to end.
    Draining {
        deadline: Instant,
        have_agents_ended: bool,
    },
    /// The wait is over, and nothing is left to do but stop the programs.
    Stopping,
    Stopped,
}

impl Stage {
    pub(super) fn admission(&self) -> Admission {
        match self {
            Self::Undeclared | Self::Standby { .. } => Admission::NotYet,
            Self::AwaitingImport { .. } => Admission::AwaitingImport,
            Self::Open => Admission::Open,
            Self::Draining { .. } | Self::Stopping | Self::Stopped => Admission::Closed,
        }
    }
}

impl<P: Clone> Lifecycle<P> {
    pub(super) fn take_declaration(&mut self, standby: bool, awaiting_import: bool) {
        let has_imported = match self.stage {
            Stage::Undeclared | Stage::AwaitingImport { .. } => false,
            Stage::Standby { has_imported } => has_imported,
            Stage::Open | Stage::Draining { .. } | Stage::Stopping | Stage::Stopped => return,
        };
        if awaiting_import && !has_imported {
            self.stage = Stage::AwaitingImport { standby };
        } else if standby {
            self.stage = Stage::Standby { has_imported };
        } else {
            self.open();
        }
    }

    pub(super) fn take_import(&mut self) {
        let Stage::AwaitingImport { standby } = self.stage else {
            return;
        };
        if standby {
            self.stage = Stage::Standby { has_imported: true };
        } else {
            self.open();
        }
    }

    fn open(&mut self) {
        self.stage = Stage::Open;
        self.last_use = self.now;
        self.effects.push(Effect::Opened);
        for (id, early) in std::mem::take(&mut self.waiting.calls) {
            self.admit(id, early.request);
        }
    }

    pub(super) fn admit(&mut self, id: RequestId, caller: Caller) {
        let limit = match caller {
            Caller::Person => PEOPLE_CALLS,
            Caller::Agent => AGENT_CALLS,
            Caller::MovingCursor => {
                return self.answer(id, Answer::NotExecuted(NotExecuted::MOVING));
            }
        };
        match self.stage.admission() {
            // A call often arrives a moment before the declaration does, and holding it is quicker
            // than replaying it.
            Admission::NotYet | Admission::AwaitingImport => {
                let early = self.waits(caller);
                self.waiting.calls.insert(id, early);
            }
            Admission::Closed => self.answer(id, Answer::NotExecuted(NotExecuted::SUSPENDING)),
            Admission::Open if self.held.calls.len() >= limit => {
                let message = format!("the workspace is serving {limit} calls already");
                self.refuse(id, Error::new(Code::LimitReached, message));
            }
            Admission::Open => {
                self.held.calls.insert(id);
                self.answer(id, Answer::Granted);
            }
        }
    }

    /// A drain may be asked for many times. The shortest patience counts.
    pub(super) fn drain(&mut self, id: RequestId, only_if_wanted: bool, patience: Duration) {
        let asked_deadline = self.now + patience;
        match &mut self.stage {
            Stage::Draining { deadline, .. } => *deadline = asked_deadline.min(*deadline),
            Stage::Stopping | Stage::Stopped => {}
            Stage::Undeclared
            | Stage::AwaitingImport { .. }
            | Stage::Standby { .. }
            | Stage::Open => {
                if only_if_wanted && self.wish == SuspendWish::None {
                    let in_use = Error::new(Code::Conflict, "the workspace is in use again");
                    return self.refuse(id, in_use);
                }
                self.close(asked_deadline);
            }
        }
        self.waiting.drains.insert(id);
    }

    fn close(&mut self, deadline: Instant) {
        self.stage = Stage::Draining {
            deadline,
            have_agents_ended: false,
        };
        self.begin(Work::EndAgents);
        for id in std::mem::take(&mut self.waiting.calls).into_keys() {
            self.answer(id, Answer::NotExecuted(NotExecuted::SUSPENDING));
        }
    }

    pub(super) fn note_agents_ended(&mut self) {
        if let Stage::Draining {
            have_agents_ended, ..
        } = &mut self.stage
        {
            *have_agents_ended = true;
        }
    }

    /// Takes a drain as far as it can go now.
    pub(super) fn advance_drain(&mut self) {
        if let Stage::Draining {
            deadline,
            have_agents_ended: true,
        } = self.stage
        {
            let held = &self.held;
            let is_unused =
                held.calls.is_empty() && held.users.is_empty() && held.reservation.is_none();
            if is_unused || self.now >= deadline {
                self.stage = Stage::Stopping;
            }
        }
        if matches!(self.stage, Stage::Stopping) && self.stop_for_good() {
            self.stage = Stage::Stopped;
        }
        if matches!(self.stage, Stage::Stopped) {
            for id in std::mem::take(&mut self.waiting.drains) {
                self.answer(id, Answer::Granted);
            }
        }
    }
}
