//! Taking and returning control: stopping agents' input, and showing the person where to help.

use std::sync::Arc;

use agora_api::{Actor, CursorId, Result, ReturnControl, Surface, TakeControl, Takeover};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{RwLock, watch};

use super::{Control, Identity, Lifecycle, Programs, uninterrupted};
use crate::state::Ledger;

/// What a new takeover brings to the front if it names no cursor.
#[derive(Clone, Copy)]
pub enum Show {
    LongestWaiting,
    Nothing,
}

/// Whose work the present takeover has brought to the front.
#[derive(Clone, Default, PartialEq)]
pub enum Presented {
    #[default]
    Nobody,
    Cursor(CursorId),
    /// The cursor that was asked for had nothing to show. Keys would land in someone else's work,
    /// so they are refused until the person has clicked.
    Missed,
}

#[derive(Clone)]
pub struct Takeovers {
    ledger: Ledger,
    lifecycle: Lifecycle,
    control: Control,
    /// Written while a takeover stops the agents and arranges the screen.
    under_way: Arc<RwLock<()>>,
    pub(super) presented: watch::Sender<Presented>,
    /// Who is at the live view and may give input, once for each socket.
    pub(super) present: Arc<Mutex<Vec<Identity>>>,
}

impl Takeovers {
    pub(super) fn new(ledger: &Ledger, lifecycle: &Lifecycle, control: &Control) -> Self {
        Self {
            ledger: ledger.clone(),
            lifecycle: lifecycle.clone(),
            control: control.clone(),
            under_way: Arc::default(),
            presented: watch::Sender::default(),
            present: Arc::default(),
        }
    }

    /// Once this returns, no agent's input lands until control is returned. The holder repeats it to renew.
    pub async fn take(&self, actor: &Actor, request: TakeControl) -> Result<Takeover> {
        self.take_showing(actor, request, Show::LongestWaiting)
            .await
    }

    pub(super) async fn take_showing(
        &self,
        actor: &Actor,
        request: TakeControl,
        show: Show,
    ) -> Result<Takeover> {
        let this = self.clone();
        let actor = actor.clone();
        uninterrupted(async move { this.take_or_renew(&actor, &request, show).await }).await
    }

    /// Returns once no takeover is halfway. A person's keys wait for this, or the first of them
    /// could land in the tab that was in front before.
    pub(super) async fn settled(&self) {
        drop(self.under_way.read().await);
    }

    async fn take_or_renew(
        &self,
        actor: &Actor,
        request: &TakeControl,
        show: Show,
    ) -> Result<Takeover> {
        // Earlier input counts towards the earlier takeover only.
        self.control.prolong_takeover();
        let named = self.check(actor, request)?;
        self.control.note_takeover();
        // A plain renewal needs nothing of the programs, so it does not interrupt a copy.
        let programs = if self.is_renewal(actor, request) && named.is_none() {
            None
        } else {
            Some(self.lifecycle.programs_for_takeover().await?)
        };
        let under_way = self.under_way.write().await;
        let is_renewal = self.is_renewal(actor, request);
        let lock = self
            .ledger
            .apply(|state| state.team.take_control(actor, request, Timestamp::now()))?;
        self.control.forbidden_input_stopped().await;
        let mut shown = None;
        if let Some(programs) = programs {
            let mut cursor = named.clone();
            if !is_renewal {
                self.presented.send_replace(Presented::Nobody);
                stop_agents(&programs).await?;
                cursor = cursor.or_else(|| self.shown_by_default(show));
            }
            if let Some(cursor) = cursor {
                shown = bring_to_front(&programs, &cursor).await;
                self.presented.send_replace(match shown {
                    Some(_) => Presented::Cursor(cursor),
                    None if named.is_some() => Presented::Missed,
                    None => Presented::Nobody,
                });
            }
        }
        drop(under_way);
        self.ledger.flush().await?;
        Ok(Takeover { lock, shown })
    }

    /// Refuses a request before it disturbs the programs. Returns the cursor that it names.
    fn check(&self, actor: &Actor, request: &TakeControl) -> Result<Option<CursorId>> {
        let team = &self.ledger.read().team;
        team.check_may_take_control(actor, request, Timestamp::now())?;
        match &request.cursor {
            Some(reference) => Ok(Some(team.find(actor, reference)?.id().clone())),
            None => Ok(None),
        }
    }

    fn is_renewal(&self, actor: &Actor, request: &TakeControl) -> bool {
        let team = &self.ledger.read().team;
        team.holds_control(actor, request.client.as_deref(), Timestamp::now())
    }

    fn shown_by_default(&self, show: Show) -> Option<CursorId> {
        match show {
            Show::Nothing => None,
            Show::LongestWaiting => {
                let queue = self.control.needs_you();
                queue.into_iter().find_map(|request| request.cursor)
            }
        }
    }

    pub async fn give_back(&self, actor: &Actor, request: ReturnControl) -> Result<()> {
        // A takeover that is halfway would go on to rearrange the screen under the agents.
        self.settled().await;
        self.ledger
            .commit(|state| state.team.return_control(actor, request, Timestamp::now()))
            .await?;
        self.after_takeover();
        Ok(())
    }

    /// Ends the leases whose time is up, a takeover's among them.
    pub(super) fn expire_locks(&self) {
        let has_takeover_ended = self.ledger.apply(|state| {
            let had_takeover = state.team.lock(Surface::Workspace).is_some();
            state.team.expire_locks(Timestamp::now());
            had_takeover && state.team.lock(Surface::Workspace).is_none()
        });
        if has_takeover_ended {
            self.after_takeover();
        }
    }

    fn after_takeover(&self) {
        let Some(programs) = self.lifecycle.started_programs() else {
            return;
        };
        programs.desktop.take_back_clipboard_soon();
        programs.desktop.stop_presenting();
        // The person has most likely just logged in.
        tokio::spawn(async move { programs.browser.flush().await });
    }
}

/// Waits for the input that the display and the tabs have already been sent.
async fn stop_agents(programs: &Programs) -> Result<()> {
    // What an earlier holder pasted is not for the next one.
    programs.desktop.take_back_clipboard_soon();
    let (interrupted, ()) =
        tokio::join!(programs.desktop.interrupt(), programs.browser.interrupt());
    interrupted
}

/// The person has control by now, so a failure here is no failure of the takeover.
async fn bring_to_front(programs: &Programs, cursor: &CursorId) -> Option<Surface> {
    match programs.front.present(cursor).await {
        Ok(shown) => shown,
        Err(error) => {
            tracing::warn!(%error, %cursor, "could not bring the cursor's work to the front");
            None
        }
    }
}
