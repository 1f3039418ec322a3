//! All that goes into the lifecycle, and all that comes out of it.

use std::time::Duration;

use agora_api::{Code, Error, Notice, Result};

use crate::idleness::Policy;

/// Ids must rise, since waiting requests are served in their order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub u64);

#[derive(Debug, Clone)]
pub enum Event<P> {
    Requested(RequestId, Request),
    /// Whoever made the request is done with what it got, or has stopped waiting for it.
    Ended(RequestId),
    /// A declaration has arrived, with these two of its fields.
    Declared {
        standby: bool,
        awaiting_import: bool,
    },
    /// The copy that the workspace awaited is on its volume.
    Imported,
    /// The programs should start though no call needs them yet, and be tried until they do.
    StartWanted,
    /// The pod was woken only to look for tasks, which needs no programs. Any use starts them.
    WokenForTasks,
    /// Time has passed. Every deadline is noticed at the next of these.
    Tick(Surroundings),

    // Each of the rest is the outcome of one kind of `Work`.
    Started(Result<P>),
    SeatsReleased,
    Frozen(Result<()>),
    Thawed(Result<()>),
    Stopped,
    AgentsEnded,
    SuspendCarriedOut {
        asker: Option<RequestId>,
        outcome: Result<()>,
    },
}

/// Each request gets exactly one [`Answer`], unless it ends first. What it is granted lasts until
/// it ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Request {
    /// Lets a call in. A drain waits for it.
    Admit(Caller),
    /// Counts as use, which ends idleness or a freeze and keeps the workspace from idling.
    Use,
    /// Gives the programs. Only a copy's pause freezes them while they are held.
    Programs(Need),
    /// Gives the programs ahead of everyone who waits, and interrupts a copy's pause to do so.
    Takeover,
    /// Gives the programs once nobody is using them, and keeps everyone else out.
    Restore,
    /// Holds the programs still, so that their files can be copied as they are at one moment.
    /// The workspace's status does not show it.
    Pause,
    Freeze,
    /// Has the workspace suspended, in whichever way its owner does that.
    Suspend,
    /// Stops the programs and goes on taking calls, if a suspend is still wanted.
    StopPrograms,
    /// Refuses new calls for good, gives running ones `patience` to end, and stops the programs.
    Drain {
        /// Whether to refuse, and carry on, unless the workspace still wants to be suspended.
        only_if_wanted: bool,
        patience: Duration,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// A person or the admin, for whom some places are kept that no one else can fill.
    Person,
    /// A cursor, or whoever has a share link.
    Agent,
    /// A cursor that is on its way to another workspace, or has arrived there.
    MovingCursor,
}

/// How far a request for the programs may go to get them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Start or thaw them if need be.
    Wake,
    /// End idleness, but neither start nor thaw them.
    IfAwake,
    /// Change nothing, not even idleness.
    IfRunning,
}

/// What bears on idleness, and is kept elsewhere.
#[derive(Debug, Clone, Copy)]
pub struct Surroundings {
    pub policy: Policy,
    pub freeze_on_idle: bool,
    /// Whether something needs the workspace without making calls: a viewer, a takeover, a request
    /// for a person, or an agent that Agora runs.
    pub is_attended: bool,
    /// Whether any cursor has started and not ended.
    pub has_agents_at_work: bool,
    /// Whether the unattended loop is looking for a task or doing one.
    pub is_loop_busy: bool,
}

#[derive(Debug, Clone)]
pub enum Effect<P> {
    Answer(RequestId, Answer<P>),
    /// Tells the holder of a pause that the programs are about to run again.
    Interrupt(RequestId),
    Announce(Notice),
    /// The workspace has begun to take calls.
    Opened,
    Begin(Work<P>),
}

/// Something that takes time, and whose outcome must come back as an [`Event`].
#[derive(Debug, Clone)]
pub enum Work<P> {
    Start,
    ReleaseSeats(P),
    /// Disconnects viewers, lets the browser save, and stops every program.
    Freeze(P),
    /// Stops every program at once. Its outcome is [`Event::Frozen`] too.
    Pause,
    Thaw,
    Stop(P),
    /// Ends the agents that Agora runs, for good.
    EndAgents,
    /// A pod leaves this to the controller, and a standalone workspace stops its own programs.
    Suspend {
        asker: Option<RequestId>,
    },
}

#[derive(Debug, Clone)]
pub enum Answer<P> {
    Granted,
    Programs(P),
    Refused(Error),
    /// Only a [`Request::Admit`] gets this.
    NotExecuted(NotExecuted),
}

/// Proof that a call was turned away before it did anything, so that it may be replayed.
///
/// Nothing outside the lifecycle can make one.
#[derive(Debug, Clone)]
pub struct NotExecuted(&'static str);

impl NotExecuted {
    pub(super) const STARTING: Self = Self("the workspace is starting; try again");
    pub(super) const SUSPENDING: Self = Self("the workspace is suspending; try again");
    pub(super) const MOVING: Self = Self("the cursor is moving to another workspace; try again");

    pub fn into_error(self) -> Error {
        Error::new(Code::NotExecuted, self.0)
    }
}
