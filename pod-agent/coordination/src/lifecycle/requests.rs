//! Who gets the programs next.
//!
//! Takeovers come first, and then uses, which only need the programs not to be frozen. All other
//! requests form one queue. A freeze at its head holds back the calls behind it, or else a stream
//! of calls could put the freeze off for ever.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use agora_api::{Code, Error, WorkspaceStatus};

use super::programs::Activity;
use super::{
    Answer, Caller, Effect, Lifecycle, Need, NotExecuted, Off, Programs, Request, RequestId, Stage,
    SuspendWish, Work,
};

/// How long a call waits for the workspace to open.
const OPENING_WAIT: Duration = Duration::from_secs(1);
/// How long a freeze, a restore or a standalone suspend waits for calls to let go of the programs.
const SETTLING_WAIT: Duration = Duration::from_secs(20);
/// How long any other request waits.
const LONGEST_WAIT: Duration = Duration::from_secs(45);

/// The requests that have not been answered.
#[derive(Debug, Clone, Default)]
pub(super) struct Waiting {
    pub(super) calls: BTreeMap<RequestId, Waiter<Caller>>,
    pub(super) drains: BTreeSet<RequestId>,
    takeovers: BTreeMap<RequestId, Waiter<()>>,
    uses: BTreeMap<RequestId, Waiter<()>>,
    queue: BTreeMap<RequestId, Waiter<Turn>>,
}

impl Waiting {
    pub(super) fn has_takeovers(&self) -> bool {
        !self.takeovers.is_empty()
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Waiter<T> {
    pub(super) request: T,
    since: Instant,
}

/// A request that waits its turn in the queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Turn {
    Programs(Need),
    Restore,
    Pause,
    Freeze,
    StopPrograms,
}

impl Turn {
    /// Whether it may go ahead only when nobody is using the programs.
    fn needs_them_alone(self) -> bool {
        match self {
            Self::Restore | Self::Freeze | Self::StopPrograms => true,
            Self::Programs(_) | Self::Pause => false,
        }
    }
}

/// A request that has the programs to itself, so that the queue waits for it to end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reservation {
    Pause(RequestId),
    Restore(RequestId),
}

impl Reservation {
    pub(super) fn holder(self) -> RequestId {
        match self {
            Self::Pause(id) | Self::Restore(id) => id,
        }
    }
}

/// What became of the request at the head of the queue.
enum Served<P> {
    Answered(Answer<P>),
    /// Work has begun, and its outcome will answer the request.
    Begun,
    MustWait,
}

impl<P: Clone> Lifecycle<P> {
    pub(super) fn receive(&mut self, id: RequestId, request: Request) {
        let turn = match request {
            Request::Admit(caller) => return self.admit(id, caller),
            Request::Suspend => return self.ask_for_suspend(id),
            Request::Drain {
                only_if_wanted,
                patience,
            } => return self.drain(id, only_if_wanted, patience),
            Request::Use => {
                self.begin_use(id);
                self.waiting.uses.insert(id, self.waits(()));
                return;
            }
            Request::Takeover => {
                self.waiting.takeovers.insert(id, self.waits(()));
                return;
            }
            Request::Programs(need) => Turn::Programs(need),
            Request::Restore => Turn::Restore,
            Request::Pause => Turn::Pause,
            Request::Freeze => Turn::Freeze,
            Request::StopPrograms => Turn::StopPrograms,
        };
        self.waiting.queue.insert(id, self.waits(turn));
    }

    pub(super) fn waits<T>(&self, request: T) -> Waiter<T> {
        Waiter {
            request,
            since: self.now,
        }
    }

    pub(super) fn end(&mut self, id: RequestId) {
        let waiting = &mut self.waiting;
        waiting.calls.remove(&id);
        waiting.drains.remove(&id);
        waiting.takeovers.remove(&id);
        waiting.uses.remove(&id);
        waiting.queue.remove(&id);

        let held = &mut self.held;
        held.calls.remove(&id);
        held.users.remove(&id);
        held.takeovers.remove(&id);
        if held.reservation.map(Reservation::holder) == Some(id) {
            held.reservation = None;
        }
        if held.uses.remove(&id) {
            self.last_use = self.now;
        }
    }

    /// Answers every request that can be answered now, and begins the work that the next one needs.
    pub(super) fn serve_waiting(&mut self) {
        if matches!(self.stage, Stage::Stopping | Stage::Stopped) {
            let message = "the workspace stopped before this could be done; try again";
            return self.refuse_waiting(&Error::new(Code::Unavailable, message));
        }
        self.serve_takeovers();
        self.serve_uses();
        if self.held.reservation.is_some() {
            return;
        }
        if let Programs::Paused { activity, .. } = self.programs {
            self.thaw(activity);
        }
        self.serve_queue();
        if let Programs::Off {
            off: Off::DueAt(time),
            ..
        } = self.programs
            && time <= self.now
            && self.held.reservation.is_none()
            && !matches!(self.stage, Stage::Draining { .. })
        {
            self.start();
        }
    }

    fn serve_takeovers(&mut self) {
        // A restore cannot stop halfway, and would replace the tabs and logins under the person.
        let is_restoring = matches!(self.held.reservation, Some(Reservation::Restore(_)));
        if self.waiting.takeovers.is_empty() || self.programs.is_changing() || is_restoring {
            return;
        }
        self.interrupt_pause();
        let Some(handle) = self.make_active() else {
            return;
        };
        for id in std::mem::take(&mut self.waiting.takeovers).into_keys() {
            self.held.users.insert(id);
            self.held.takeovers.insert(id);
            self.answer(id, Answer::Programs(handle.clone()));
        }
        // These were asked for before the takeover, and would pull the desktop from under it.
        let overtaken = self
            .waiting
            .queue
            .extract_if(.., |_, waiter| waiter.request.needs_them_alone());
        for (id, _) in overtaken.collect::<Vec<_>>() {
            let message = "someone asked for control meanwhile, so this was not done";
            self.refuse(id, Error::new(Code::Conflict, message));
        }
    }

    pub(super) fn interrupt_pause(&mut self) {
        if let Some(Reservation::Pause(id)) = self.held.reservation {
            self.held.reservation = None;
            self.effects.push(Effect::Interrupt(id));
        }
    }

    fn serve_uses(&mut self) {
        if self.waiting.uses.is_empty() || !self.wake_for_use() {
            return;
        }
        for id in std::mem::take(&mut self.waiting.uses).into_keys() {
            self.answer(id, Answer::Granted);
        }
    }

    /// Ends idleness or a freeze, and returns whether that is done. A use never waits for a copy,
    /// because a takeover is a use before it is anything else.
    fn wake_for_use(&mut self) -> bool {
        let is_reserved = self.held.reservation.is_some();
        match &mut self.programs {
            Programs::Off {
                off: Off::LookingForTasks,
                ..
            } if !is_reserved => {
                self.start();
                false
            }
            Programs::Starting { off, .. } => *off != Off::LookingForTasks,
            Programs::Off { .. } | Programs::Stopping { .. } => true,
            Programs::Running { activity, .. }
            | Programs::Pausing { activity, .. }
            | Programs::Paused { activity, .. } => {
                *activity = Activity::Active;
                true
            }
            Programs::Frozen { handle } if is_reserved => {
                self.programs = Programs::Paused {
                    handle: handle.clone(),
                    activity: Activity::Active,
                };
                true
            }
            Programs::Frozen { .. } | Programs::Stuck { .. } => {
                self.thaw(Activity::Active);
                false
            }
            Programs::BecomingIdle { .. }
            | Programs::Freezing { .. }
            | Programs::Thawing { .. } => false,
        }
    }

    fn serve_queue(&mut self) {
        while self.held.reservation.is_none() && !self.programs.is_changing() {
            let Some((&id, waiter)) = self.waiting.queue.first_key_value() else {
                return;
            };
            match self.serve_turn(id, waiter.request) {
                Served::MustWait => return,
                Served::Begun => {}
                Served::Answered(answer) => self.answer(id, answer),
            }
            self.waiting.queue.remove(&id);
        }
    }

    fn serve_turn(&mut self, id: RequestId, turn: Turn) -> Served<P> {
        if turn.needs_them_alone() && !self.held.users.is_empty() {
            return Served::MustWait;
        }
        match turn {
            Turn::Programs(need) => self.serve_programs(id, need),
            Turn::Restore => {
                let Some(handle) = self.make_active() else {
                    return Served::MustWait;
                };
                self.held.reservation = Some(Reservation::Restore(id));
                Served::Answered(Answer::Programs(handle))
            }
            Turn::Pause => self.serve_pause(id),
            Turn::Freeze => self.serve_freeze(id),
            Turn::StopPrograms => self.serve_stop(id),
        }
    }

    fn serve_programs(&mut self, id: RequestId, need: Need) -> Served<P> {
        let is_running = matches!(self.programs, Programs::Running { .. });
        let status = self.programs.status();
        let handle = match need {
            Need::Wake => self.make_active(),
            // If the status is `Starting`, someone else has woken the pod.
            Need::IfAwake if is_running || status == WorkspaceStatus::Starting => {
                self.make_active()
            }
            Need::IfRunning if is_running => self.programs.handle().cloned(),
            Need::IfAwake | Need::IfRunning => {
                return Served::Answered(Answer::Refused(may_not_wake(status)));
            }
        };
        let Some(handle) = handle else {
            return Served::MustWait;
        };
        self.held.users.insert(id);
        Served::Answered(Answer::Programs(handle))
    }

    /// Calls that are using the programs only stall during a pause, so it does not wait for them.
    /// A takeover must not stall, so it does wait for one of those.
    fn serve_pause(&mut self, id: RequestId) -> Served<P> {
        if !self.held.takeovers.is_empty() {
            return Served::MustWait;
        }
        let served = match self.programs.clone() {
            Programs::Off { .. } | Programs::Frozen { .. } => Served::Answered(Answer::Granted),
            Programs::Running { handle, activity } => {
                self.programs = Programs::Pausing { handle, activity };
                self.begin(Work::Pause);
                Served::Begun
            }
            _ => return Served::MustWait,
        };
        self.held.reservation = Some(Reservation::Pause(id));
        served
    }

    fn serve_freeze(&mut self, id: RequestId) -> Served<P> {
        match self.programs.clone() {
            Programs::Off { .. } => {
                let message = "the workspace is not running, so there is nothing to freeze";
                Served::Answered(Answer::Refused(Error::new(Code::Suspended, message)))
            }
            Programs::Frozen { .. } => Served::Answered(Answer::Granted),
            Programs::Running { handle, activity } => {
                self.freeze(handle, activity, Some(id));
                Served::Begun
            }
            _ => Served::MustWait,
        }
    }

    fn serve_stop(&mut self, id: RequestId) -> Served<P> {
        if self.wish == SuspendWish::None {
            return Served::Answered(Answer::Granted);
        }
        match self.programs.clone() {
            Programs::Off { .. } => {
                self.withdraw_wish();
                Served::Answered(Answer::Granted)
            }
            Programs::Running { handle, .. } => {
                self.stop(handle, Some(id));
                Served::Begun
            }
            // Programs that are frozen could not save.
            _ => {
                self.thaw(Activity::Active);
                Served::MustWait
            }
        }
    }

    /// Refuses all that wait for the programs.
    pub(super) fn refuse_waiting(&mut self, error: &Error) {
        let takeovers = std::mem::take(&mut self.waiting.takeovers).into_keys();
        let uses = std::mem::take(&mut self.waiting.uses).into_keys();
        let queue = std::mem::take(&mut self.waiting.queue).into_keys();
        for id in takeovers.chain(uses).chain(queue) {
            self.refuse(id, error.clone());
        }
    }

    pub(super) fn expire_waiting(&mut self) {
        let now = self.now;
        for id in take_overdue(&mut self.waiting.calls, now, |_| OPENING_WAIT) {
            self.answer(id, Answer::NotExecuted(NotExecuted::STARTING));
        }
        if !self.held.users.is_empty() {
            let settling = |turn: Turn| {
                if turn.needs_them_alone() {
                    SETTLING_WAIT
                } else {
                    Duration::MAX
                }
            };
            for id in take_overdue(&mut self.waiting.queue, now, settling) {
                let message =
                    "calls are still using the desktop; try again, or pause their cursors";
                self.refuse(id, Error::new(Code::Conflict, message));
            }
        }
        let mut overdue = take_overdue(&mut self.waiting.queue, now, |_| LONGEST_WAIT);
        overdue.extend(take_overdue(&mut self.waiting.uses, now, |()| LONGEST_WAIT));
        overdue.extend(take_overdue(&mut self.waiting.takeovers, now, |()| {
            LONGEST_WAIT
        }));
        for id in overdue {
            let message = "the workspace is busy starting or being copied; try again";
            self.refuse(id, Error::new(Code::Unavailable, message));
        }
    }
}

/// Removes the requests that have waited for their `limit`, and returns their ids.
fn take_overdue<T: Copy>(
    waiters: &mut BTreeMap<RequestId, Waiter<T>>,
    now: Instant,
    limit: impl Fn(T) -> Duration,
) -> Vec<RequestId> {
    waiters
        .extract_if(.., |_, waiter| now - waiter.since >= limit(waiter.request))
        .map(|(id, _)| id)
        .collect()
}

fn may_not_wake(status: WorkspaceStatus) -> Error {
    // A pod that woke only to look for tasks calls itself idle, but it has no desktop to show.
    let status = match status {
        WorkspaceStatus::Idle => WorkspaceStatus::Suspended,
        other => other,
    };
    let message = format!("the workspace is {status}, and this request may not wake it");
    Error::new(Code::Suspended, message)
}
