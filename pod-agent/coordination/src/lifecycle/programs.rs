//! The states of the programs, and the moves between them.
//!
//! A state whose name ends in -ing has one piece of [`Work`] under way, and is left only when the
//! outcome of that work arrives. So two pieces of work never act on the programs at once.

use std::time::{Duration, Instant};

use agora_api::{Error, Notice, Result, WorkspaceStatus};

use super::{Answer, Effect, Lifecycle, RequestId, Reservation, Work};

const START_RETRY: Duration = Duration::from_secs(2);

#[derive(Debug, Clone)]
pub(super) enum Programs<P> {
    Off {
        off: Off,
        /// Why the last start failed.
        failure: Option<Error>,
    },
    /// If the start fails, the programs are `off` as they were.
    Starting {
        off: Off,
        failure: Option<Error>,
    },
    Running {
        handle: P,
        activity: Activity,
    },
    BecomingIdle {
        handle: P,
        then_freeze: bool,
    },
    /// `activity` is what the programs go back to if the freeze fails.
    Freezing {
        handle: P,
        activity: Activity,
        asker: Option<RequestId>,
    },
    Frozen {
        handle: P,
    },
    Pausing {
        handle: P,
        activity: Activity,
    },
    /// The programs are stopped for a copy, and are thawed as soon as it lets go.
    Paused {
        handle: P,
        activity: Activity,
    },
    /// The workspace has the status `shown` until the programs run again with `activity`.
    Thawing {
        handle: P,
        activity: Activity,
        shown: WorkspaceStatus,
    },
    /// A thaw failed, so some programs may be stopped. It is tried again at every tick.
    Stuck {
        handle: P,
        activity: Activity,
        failure: Error,
    },
    Stopping {
        handle: P,
        asker: Option<RequestId>,
    },
}

/// Why no programs run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Off {
    /// A standalone workspace has never run.
    Created,
    Suspended,
    /// A pod has yet to learn whether its programs are wanted.
    Undecided,
    /// A pod was woken only to look for tasks.
    LookingForTasks,
    /// They are wanted, and the next attempt to start them is at this time.
    DueAt(Instant),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    Active,
    Idle,
}

impl Off {
    fn status(self) -> WorkspaceStatus {
        match self {
            Self::Created => WorkspaceStatus::Created,
            Self::Suspended => WorkspaceStatus::Suspended,
            Self::Undecided | Self::DueAt(_) => WorkspaceStatus::Starting,
            Self::LookingForTasks => WorkspaceStatus::Idle,
        }
    }
}

impl Activity {
    fn status(self) -> WorkspaceStatus {
        match self {
            Self::Active => WorkspaceStatus::Active,
            Self::Idle => WorkspaceStatus::Idle,
        }
    }
}

impl<P> Programs<P> {
    pub(super) fn status(&self) -> WorkspaceStatus {
        match self {
            Self::Off { off, .. } | Self::Starting { off, .. } => off.status(),
            Self::Running { activity, .. }
            | Self::Freezing { activity, .. }
            | Self::Pausing { activity, .. }
            | Self::Paused { activity, .. } => activity.status(),
            Self::BecomingIdle { .. } => WorkspaceStatus::Active,
            Self::Frozen { .. } | Self::Stuck { .. } => WorkspaceStatus::Frozen,
            Self::Thawing { shown, .. } => *shown,
            Self::Stopping { .. } => WorkspaceStatus::Suspending,
        }
    }

    /// The status, if the programs have started and are not stopping.
    pub(super) fn running_status(&self) -> Option<WorkspaceStatus> {
        let is_stopping = matches!(self, Self::Stopping { .. });
        (self.handle().is_some() && !is_stopping).then(|| self.status())
    }

    pub(super) fn handle(&self) -> Option<&P> {
        match self {
            Self::Off { .. } | Self::Starting { .. } => None,
            Self::Running { handle, .. }
            | Self::BecomingIdle { handle, .. }
            | Self::Freezing { handle, .. }
            | Self::Frozen { handle }
            | Self::Pausing { handle, .. }
            | Self::Paused { handle, .. }
            | Self::Thawing { handle, .. }
            | Self::Stuck { handle, .. }
            | Self::Stopping { handle, .. } => Some(handle),
        }
    }

    pub(super) fn problem(&self) -> Option<String> {
        if let Self::Off { failure, .. } | Self::Starting { failure, .. } = self {
            let failure = failure.as_ref()?;
            return Some(format!("the desktop cannot start: {failure}"));
        }
        if let Self::Stuck { failure, .. } = self {
            return Some(failure.to_string());
        }
        None
    }

    /// Whether work is under way, so that nothing else may begin.
    pub(super) fn is_changing(&self) -> bool {
        match self {
            Self::Starting { .. }
            | Self::BecomingIdle { .. }
            | Self::Freezing { .. }
            | Self::Pausing { .. }
            | Self::Thawing { .. }
            | Self::Stopping { .. } => true,
            Self::Off { .. }
            | Self::Running { .. }
            | Self::Frozen { .. }
            | Self::Paused { .. }
            | Self::Stuck { .. } => false,
        }
    }
}

impl<P: Clone> Lifecycle<P> {
    /// Returns the programs, now active, if they run. Otherwise it begins whatever brings that
    /// nearer, and the caller tries again at the next event.
    pub(super) fn make_active(&mut self) -> Option<P> {
        if let Programs::Running { handle, activity } = &mut self.programs {
            *activity = Activity::Active;
            return Some(handle.clone());
        }
        self.start();
        self.thaw(Activity::Active);
        None
    }

    /// Begins to start the programs, if they are off.
    pub(super) fn start(&mut self) {
        if let Programs::Off { off, failure } = self.programs.clone() {
            self.programs = Programs::Starting { off, failure };
            self.begin(Work::Start);
        }
    }

    pub(super) fn want_start(&mut self) {
        if let Programs::Off { off, .. } | Programs::Starting { off, .. } = &mut self.programs {
            *off = Off::DueAt(self.now);
        }
    }

    pub(super) fn look_for_tasks(&mut self) {
        if let Programs::Off { off, .. } | Programs::Starting { off, .. } = &mut self.programs
            && *off == Off::Undecided
        {
            *off = Off::LookingForTasks;
        }
    }

    pub(super) fn finish_start(&mut self, outcome: Result<P>) {
        let Programs::Starting { mut off, .. } = self.programs else {
            return;
        };
        match outcome {
            Ok(handle) => {
                self.programs = Programs::Running {
                    handle,
                    activity: Activity::Active,
                };
                self.last_use = self.now;
                self.effects
                    .push(Effect::Announce(Notice::WorkspaceStarted));
            }
            Err(error) => {
                if let Off::DueAt(time) = &mut off {
                    *time = self.now + START_RETRY;
                }
                self.refuse_waiting(&error);
                self.programs = Programs::Off {
                    off,
                    failure: Some(error),
                };
            }
        }
    }

    /// Begins to freeze the programs, which must be running.
    pub(super) fn freeze(&mut self, handle: P, activity: Activity, asker: Option<RequestId>) {
        self.begin(Work::Freeze(handle.clone()));
        self.programs = Programs::Freezing {
            handle,
            activity,
            asker,
        };
    }

    /// A freeze that fails may have stopped some of the programs, so they are all thawed.
    pub(super) fn finish_freeze(&mut self, outcome: Result<()>) {
        let (handle, activity, asker, stopped) = match self.programs.clone() {
            Programs::Freezing {
                handle,
                activity,
                asker,
            } => (handle.clone(), activity, asker, Programs::Frozen { handle }),
            Programs::Pausing { handle, activity } => {
                let copy = self.held.reservation.map(Reservation::holder);
                let paused = Programs::Paused {
                    handle: handle.clone(),
                    activity,
                };
                if outcome.is_err() {
                    self.held.reservation = None;
                }
                (handle, activity, copy, paused)
            }
            _ => return,
        };
        let answer = match outcome {
            Ok(()) => {
                self.programs = stopped;
                Answer::Granted
            }
            Err(error) => {
                self.begin_thaw(handle, activity);
                Answer::Refused(error)
            }
        };
        if let Some(id) = asker {
            self.answer(id, answer);
        }
    }

    /// Begins to thaw the programs, if they are stopped.
    pub(super) fn thaw(&mut self, activity: Activity) {
        if let Programs::Frozen { handle }
        | Programs::Paused { handle, .. }
        | Programs::Stuck { handle, .. } = &self.programs
        {
            self.begin_thaw(handle.clone(), activity);
        }
    }

    fn begin_thaw(&mut self, handle: P, activity: Activity) {
        self.programs = Programs::Thawing {
            handle,
            activity,
            shown: self.programs.status(),
        };
        self.begin(Work::Thaw);
    }

    pub(super) fn retry_thaw(&mut self) {
        if let Programs::Stuck { activity, .. } = self.programs {
            self.thaw(activity);
        }
    }

    pub(super) fn finish_thaw(&mut self, outcome: Result<()>) {
        let Programs::Thawing {
            handle, activity, ..
        } = self.programs.clone()
        else {
            return;
        };
        match outcome {
            Ok(()) => self.programs = Programs::Running { handle, activity },
            Err(failure) => {
                self.refuse_waiting(&failure);
                self.programs = Programs::Stuck {
                    handle,
                    activity,
                    failure,
                };
            }
        }
    }

    pub(super) fn stop(&mut self, handle: P, asker: Option<RequestId>) {
        self.begin(Work::Stop(handle.clone()));
        self.programs = Programs::Stopping { handle, asker };
    }

    /// Takes the next step towards stopping, whoever holds the programs. Returns whether they are off.
    pub(super) fn stop_for_good(&mut self) -> bool {
        if self.programs.is_changing() {
            return false;
        }
        self.interrupt_pause();
        match self.programs.clone() {
            Programs::Off { .. } => return true,
            // A thaw that has failed must not keep the pod for ever.
            Programs::Running { handle, .. } | Programs::Stuck { handle, .. } => {
                self.stop(handle, None);
            }
            // Programs that are stopped could not save.
            _ => self.thaw(Activity::Active),
        }
        false
    }

    pub(super) fn finish_stop(&mut self) {
        let Programs::Stopping { asker, .. } = self.programs else {
            return;
        };
        self.programs = Programs::Off {
            off: Off::Suspended,
            failure: None,
        };
        self.effects
            .push(Effect::Announce(Notice::WorkspaceSuspended));
        if let Some(id) = asker {
            self.withdraw_wish();
            self.answer(id, Answer::Granted);
        }
    }
}
