//! How the rest of the pod-agent asks things of the lifecycle.
//!
//! The rules are in [`agora_coordination::lifecycle`]. One task [owns](owner) them, and passes what
//! they decide to [`Effects`].

mod effects;
mod owner;

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use agora_api::{Code, Error, NOT_EXECUTED, Result};
use agora_coordination::lifecycle::{
    Admission, Answer, Caller, Event, Need, NotExecuted, Off, Request, RequestId, Summary,
};
use agora_recording::log::Log;
use axum::response::{IntoResponse, Response};
use tokio::sync::{mpsc, oneshot, watch};

pub use self::effects::Effects;
use self::owner::{Asker, Message, Owner};
use super::{Mode, Programs, Setup};
use crate::state::Ledger;

/// How long a drain waits for calls and downloads. No call runs for longer than this, and it leaves
/// 15 s of a pod's grace period for the last save.
const DRAIN_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Lifecycle {
    /// Each request puts two messages here, so the limits on connections bound it.
    inbox: mpsc::UnboundedSender<Message>,
    last_id: Arc<AtomicU64>,
    summary: watch::Receiver<Summary>,
    programs: watch::Receiver<Option<Arc<Programs>>>,
    ledger: Ledger,
    actions: Log,
}

/// What the lifecycle has granted lasts until this is dropped.
pub struct Grant {
    id: RequestId,
    inbox: mpsc::UnboundedSender<Message>,
    interrupted: Arc<AtomicBool>,
}

/// The programs, which are neither frozen on request nor stopped while this is held.
pub struct HeldPrograms {
    programs: Arc<Programs>,
    _grant: Grant,
}

/// Why a request got no further than its admission.
pub enum NotAdmitted {
    NotExecuted(NotExecuted),
    Refused(Error),
}

impl Lifecycle {
    pub(super) fn new(setup: &Setup, ledger: &Ledger, actions: &Log) -> (Self, Owner) {
        let off = match setup.mode {
            Mode::Pod => Off::Undecided,
            Mode::Standalone { .. } if ledger.read().desktop.has_run => Off::Suspended,
            Mode::Standalone { .. } => Off::Created,
        };
        let (inbox, messages) = mpsc::unbounded_channel();
        let owner = Owner::new(off, messages);
        let lifecycle = Self {
            inbox,
            last_id: Arc::default(),
            summary: owner.summary(),
            programs: owner.programs(),
            ledger: ledger.clone(),
            actions: actions.clone(),
        };
        (lifecycle, owner)
    }

    pub fn summary(&self) -> Summary {
        self.summary.borrow().clone()
    }

    /// Signals each change of the summary.
    pub fn changes(&self) -> watch::Receiver<Summary> {
        self.summary.clone()
    }

    /// The programs if they have started, frozen or not. This wakes nothing and holds nothing.
    pub fn started_programs(&self) -> Option<Arc<Programs>> {
        self.programs.borrow().clone()
    }

    pub fn is_closed(&self) -> bool {
        self.summary.borrow().admission == Admission::Closed
    }

    /// Returns once a drain has begun.
    pub async fn closing(&self) {
        let is_closed = |summary: &Summary| summary.admission == Admission::Closed;
        let _ = self.changes().wait_for(is_closed).await;
    }

    /// Lets a call in. A drain waits until the grant is dropped.
    pub async fn admit(&self, caller: Caller) -> Result<Grant, NotAdmitted> {
        match self.ask(Request::Admit(caller)).await {
            (grant, Answer::Granted | Answer::Programs(_)) => Ok(grant),
            (_, Answer::Refused(error)) => Err(NotAdmitted::Refused(error)),
            (_, Answer::NotExecuted(proof)) => Err(NotAdmitted::NotExecuted(proof)),
        }
    }

    /// Ends idleness or a freeze, and keeps the workspace from idling until the grant is dropped.
    pub async fn begin_use(&self) -> Result<Grant> {
        self.ask_for_grant(Request::Use).await
    }

    /// Starts or thaws the programs if need be.
    pub async fn programs(&self) -> Result<HeldPrograms> {
        self.ask_for_programs(Request::Programs(Need::Wake)).await
    }

    /// For a caller who may end idleness, but may neither start nor thaw the programs.
    pub async fn programs_if_awake(&self) -> Result<HeldPrograms> {
        self.ask_for_programs(Request::Programs(Need::IfAwake))
            .await
    }

    /// Gives `None` if the programs are off or frozen, and leaves an idle workspace idle.
    pub async fn programs_if_running(&self) -> Result<Option<HeldPrograms>> {
        let request = Request::Programs(Need::IfRunning);
        match self.ask_for_programs(request).await {
            Err(error) if error.code == Code::Suspended => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Goes ahead of everyone else, and interrupts a copy's pause.
    pub(super) async fn programs_for_takeover(&self) -> Result<HeldPrograms> {
        self.ask_for_programs(Request::Takeover).await
    }

    /// Waits until no call is using the programs, and keeps calls out until they are dropped.
    pub(super) async fn programs_for_restore(&self) -> Result<HeldPrograms> {
        self.ask_for_programs(Request::Restore).await
    }

    /// Holds every program still until the grant is dropped or [interrupted](Grant::is_interrupted).
    pub(super) async fn pause(&self) -> Result<Grant> {
        self.ask_for_grant(Request::Pause).await
    }

    pub async fn freeze(&self) -> Result<()> {
        self.ask_for_grant(Request::Freeze).await.map(drop)
    }

    /// In a pod this only asks, and the controller drains the pod and deletes it.
    pub async fn suspend(&self) -> Result<()> {
        self.ask_for_grant(Request::Suspend).await.map(drop)
    }

    /// Refuses new calls for good, lets running ones finish, stops the programs and saves.
    pub async fn drain(&self) -> Result<()> {
        self.drain_within(DRAIN_PATIENCE).await
    }

    pub async fn drain_within(&self, patience: Duration) -> Result<()> {
        self.stop_and_save(Request::Drain {
            only_if_wanted: false,
            patience,
        })
        .await
    }

    /// Like [`Self::drain`], but gives `Conflict` and carries on if the workspace has stopped
    /// wanting to be suspended.
    pub async fn drain_if_wanted(&self) -> Result<()> {
        self.stop_and_save(Request::Drain {
            only_if_wanted: true,
            patience: DRAIN_PATIENCE,
        })
        .await
    }

    async fn stop_and_save(&self, request: Request) -> Result<()> {
        self.ask_for_grant(request).await?;
        let saved = self.ledger.flush().await;
        self.actions.settle().await;
        saved
    }

    pub(super) fn tell(&self, event: Event<Arc<Programs>>) {
        // The owner runs for as long as the process does.
        let _ = self.inbox.send(Message::Event(event));
    }

    async fn ask_for_grant(&self, request: Request) -> Result<Grant> {
        match self.ask(request).await {
            (_, Answer::Refused(error)) => Err(error),
            (grant, _) => Ok(grant),
        }
    }

    async fn ask_for_programs(&self, request: Request) -> Result<HeldPrograms> {
        match self.ask(request).await {
            (grant, Answer::Programs(programs)) => Ok(HeldPrograms {
                programs,
                _grant: grant,
            }),
            (_, Answer::Refused(error)) => Err(error),
            (_, Answer::Granted | Answer::NotExecuted(_)) => {
                unreachable!("{request:?} is answered with the programs or refused")
            }
        }
    }

    /// The grant exists from the start, so that a caller who hangs up withdraws its request.
    async fn ask(&self, request: Request) -> (Grant, Answer<Arc<Programs>>) {
        let grant = Grant {
            id: RequestId(self.last_id.fetch_add(1, Ordering::Relaxed)),
            inbox: self.inbox.clone(),
            interrupted: Arc::default(),
        };
        let (answer, answered) = oneshot::channel();
        let asker = Asker {
            answer: Some(answer),
            interrupted: grant.interrupted.clone(),
        };
        let _ = self.inbox.send(Message::Request(grant.id, request, asker));
        let gone = |_| Answer::Refused(Error::new(Code::Unavailable, "the pod-agent is exiting"));
        let answer = answered.await.unwrap_or_else(gone);
        (grant, answer)
    }
}

impl Grant {
    /// Whether a pause was cut short. If this is false, no program has run since it was granted.
    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(Ordering::SeqCst)
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        let _ = self.inbox.send(Message::Ended(self.id));
    }
}

impl HeldPrograms {
    /// The programs without the hold on them, for a stream, which must not keep them from freezing or stopping.
    pub fn unheld(&self) -> Arc<Programs> {
        self.programs.clone()
    }
}

impl Deref for HeldPrograms {
    type Target = Programs;

    fn deref(&self) -> &Programs {
        &self.programs
    }
}

impl From<Error> for NotAdmitted {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// This is the only place that marks a reply as one that the gateway may replay.
impl IntoResponse for NotAdmitted {
    fn into_response(self) -> Response {
        match self {
            Self::NotExecuted(proof) => ([(NOT_EXECUTED, "1")], proof.into_error()).into_response(),
            Self::Refused(error) => error.into_response(),
        }
    }
}
