//! The lifecycle of one workspace, as a state machine.
//!
//! Two things change independently. The [stage](stage) says whether the process takes calls: it
//! waits for its declaration, opens, drains and stops. The [programs](programs) are the display,
//! the browser and the apps, which start, idle, freeze and stop. For example, a waking pod starts
//! its programs before it is open, and a suspended standalone workspace is open without them.
//!
//! [`Lifecycle::step`] takes one [`Event`] and returns [`Effect`]s for its owner to carry out. The
//! outcome of an effect comes back as another event. Whatever the order of events:
//!
//! - A call is either refused before it does anything, or admitted and waited for by a drain. That
//!   lets the gateway replay a refused call, and so run each call exactly once across a suspend.
//! - Programs never stay frozen unless someone asked for that. A freeze that fails is undone.
//! - A takeover waits only for work on the programs that has begun, such as a start or a restore.
//!   It never waits for a call, a copy, or anything else that is waiting.

mod messages;
mod programs;
mod requests;
mod rest;
mod stage;

use std::collections::BTreeSet;
use std::time::Instant;

use agora_api::{Error, Notice, WorkspaceStatus};

pub use self::messages::{
    Answer, Caller, Effect, Event, Need, NotExecuted, Request, RequestId, Surroundings, Work,
};
pub use self::programs::Off;
use self::programs::Programs;
use self::requests::{Reservation, Waiting};
use self::rest::SuspendWish;
use self::stage::Stage;
pub use self::stage::{AGENT_CALLS, PEOPLE_CALLS};

/// `P` is the owner's handle to running programs. It is only kept and handed out here.
#[derive(Debug, Clone)]
pub struct Lifecycle<P> {
    stage: Stage,
    programs: Programs<P>,
    wish: SuspendWish,
    waiting: Waiting,
    held: Held,
    last_use: Instant,
    /// The time of the event that is being handled.
    now: Instant,
    /// What the event that is being handled has led to so far.
    effects: Vec<Effect<P>>,
}

/// The requests that were granted and have not ended.
#[derive(Debug, Clone, Default)]
struct Held {
    calls: BTreeSet<RequestId>,
    uses: BTreeSet<RequestId>,
    /// Those that work with the programs, takeovers included.
    users: BTreeSet<RequestId>,
    takeovers: BTreeSet<RequestId>,
    reservation: Option<Reservation>,
}

/// What the rest of the pod-agent may know of the lifecycle without asking it.
#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    pub status: WorkspaceStatus,
    pub admission: Admission,
    /// Why the programs cannot start or cannot be thawed.
    pub problem: Option<String>,
    pub wants_suspend: bool,
}

/// Whether calls are taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    /// Nothing has been declared yet, or the pod runs only to be copied from.
    NotYet,
    AwaitingImport,
    Open,
    /// A drain has begun, and is never undone.
    Closed,
}

impl<P: Clone> Lifecycle<P> {
    pub fn new(off: Off, now: Instant) -> Self {
        Self {
            stage: Stage::Undeclared,
            programs: Programs::Off { off, failure: None },
            wish: SuspendWish::None,
            waiting: Waiting::default(),
            held: Held::default(),
            last_use: now,
            now,
            effects: Vec::new(),
        }
    }

    /// Handles one event. The effects must be begun in the order in which they are returned.
    pub fn step(&mut self, event: Event<P>, now: Instant) -> Vec<Effect<P>> {
        self.now = now;
        let before = self.programs.running_status();
        self.handle(event);
        self.advance_drain();
        self.serve_waiting();
        self.announce_change_since(before);
        std::mem::take(&mut self.effects)
    }

    pub fn summary(&self) -> Summary {
        let admission = self.stage.admission();
        let status = match admission {
            Admission::Closed => WorkspaceStatus::Suspending,
            Admission::NotYet | Admission::AwaitingImport | Admission::Open => {
                self.programs.status()
            }
        };
        Summary {
            status,
            admission,
            problem: self.programs.problem(),
            wants_suspend: self.wish != SuspendWish::None,
        }
    }

    /// The programs, if they have started and not stopped. They may be frozen.
    pub fn programs(&self) -> Option<&P> {
        self.programs.handle()
    }

    fn handle(&mut self, event: Event<P>) {
        match event {
            Event::Requested(id, request) => self.receive(id, request),
            Event::Ended(id) => self.end(id),
            Event::Declared {
                standby,
                awaiting_import,
            } => self.take_declaration(standby, awaiting_import),
            Event::Imported => self.take_import(),
            Event::StartWanted => self.want_start(),
            Event::WokenForTasks => self.look_for_tasks(),
            Event::Tick(surroundings) => {
                self.expire_waiting();
                self.retry_thaw();
                self.follow_idleness(surroundings);
            }
            Event::Started(outcome) => self.finish_start(outcome),
            Event::SeatsReleased => self.finish_idling(),
            Event::Frozen(outcome) => self.finish_freeze(outcome),
            Event::Thawed(outcome) => self.finish_thaw(outcome),
            Event::Stopped => self.finish_stop(),
            Event::AgentsEnded => self.note_agents_ended(),
            Event::SuspendCarriedOut { asker, outcome } => self.finish_suspend(asker, outcome),
        }
    }

    /// A change among active, idle and frozen is announced once for the whole step, so that a
    /// state which is only passed through, as on the way from frozen to stopped, is not.
    fn announce_change_since(&mut self, before: Option<WorkspaceStatus>) {
        let (Some(before), Some(after)) = (before, self.programs.running_status()) else {
            return;
        };
        if before == after {
            return;
        }
        let notice = match after {
            WorkspaceStatus::Idle => Notice::WorkspaceIdle,
            WorkspaceStatus::Frozen => Notice::WorkspaceFrozen,
            _ => Notice::WorkspaceActive,
        };
        // It goes first, so that the event is logged by the time that a caller is answered.
        self.effects.insert(0, Effect::Announce(notice));
    }

    fn begin(&mut self, work: Work<P>) {
        self.effects.push(Effect::Begin(work));
    }

    fn answer(&mut self, id: RequestId, answer: Answer<P>) {
        self.effects.push(Effect::Answer(id, answer));
    }

    fn refuse(&mut self, id: RequestId, error: Error) {
        self.answer(id, Answer::Refused(error));
    }
}
