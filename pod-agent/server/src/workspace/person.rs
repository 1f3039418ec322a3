//! A person at the live view, whose input always happens within a takeover.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use agora_api::stream::{Field, Handover};
use agora_api::{Actor, Code, CursorId, Error, Result, ReturnControl, TakeControl};
use agora_stream::{Act, Person};
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;

use super::takeover::{Presented, Show};
use super::{Programs, Workspace};

/// A takeover that began with mere input ends this long after its viewer has left, which leaves
/// time to reconnect.
const TIME_TO_RECONNECT: Duration = Duration::from_secs(10);
/// Agents change the state all the time, so changes are looked at in batches.
const BATCH_GAP: Duration = Duration::from_millis(25);
/// Later requests are shown as earlier ones are answered.
const REQUESTS_SHOWN: usize = 32;

/// Who is at a live view.
#[derive(Clone, PartialEq)]
pub struct Identity {
    pub actor: Actor,
    /// The browser that they use.
    pub client: String,
    /// A guest has come by a share link, and cannot take control from another person.
    pub is_guest: bool,
}

pub struct AtLiveView {
    workspace: Workspace,
    programs: Arc<Programs>,
    identity: Identity,
    took_control_by_input: AtomicBool,
}

impl AtLiveView {
    pub fn new(workspace: Workspace, programs: Arc<Programs>, identity: Identity) -> Self {
        workspace.takeovers.present.lock().push(identity.clone());
        Self {
            workspace,
            programs,
            identity,
            took_control_by_input: AtomicBool::new(false),
        }
    }

    fn handover(&self) -> Handover {
        handover(&self.workspace, &self.identity, Timestamp::now())
    }

    /// Refuses while a person has control who is not this one.
    fn check_not_anothers(&self) -> Result<()> {
        let Handover { holder, yours, .. } = self.handover();
        match holder {
            Some(Actor::Human(_) | Actor::Admin) if !yours => Err(anothers()),
            Some(_) | None => Ok(()),
        }
    }

    fn request(&self) -> TakeControl {
        TakeControl {
            client: Some(self.identity.client.clone()),
            ..TakeControl::default()
        }
    }

    async fn act(&self, act: Act) -> Result<()> {
        let takeovers = &self.workspace.takeovers;
        if !self.has_control() {
            self.check_not_anothers()?;
            // The person aims at what they see, so nothing is brought to the front.
            takeovers
                .take_showing(&self.identity.actor, self.request(), Show::Nothing)
                .await?;
            self.took_control_by_input.store(true, Ordering::Relaxed);
        }
        takeovers.settled().await;
        if !self.has_control() {
            return Err(Error::new(Code::Locked, "control has been returned"));
        }
        if *takeovers.presented.borrow() == Presented::Missed {
            match act {
                Act::Click => drop(takeovers.presented.send_replace(Presented::Nobody)),
                Act::Type => return Err(nothing_to_show()),
                Act::Other => {}
            }
        }
        self.programs.browser.keep_front_tab();
        self.programs.browser.hand_over().await;
        Ok(())
    }

    async fn take(&self, cursor: Option<CursorId>) -> Result<()> {
        let Handover {
            holder,
            yours,
            may_take_over,
            ..
        } = self.handover();
        let is_named = cursor.is_some();
        let mut request = TakeControl {
            cursor,
            take_over: may_take_over,
            ..self.request()
        };
        let actor = match holder {
            // This renews the takeover as it is, which may be one that a script has made for a guest.
            Some(holder) if yours => {
                request.client = None;
                holder
            }
            Some(_) if !yours && !may_take_over => return Err(anothers()),
            Some(_) | None => self.identity.actor.clone(),
        };
        let takeover = self.workspace.takeovers.take(&actor, request).await?;
        self.took_control_by_input.store(false, Ordering::Relaxed);
        if is_named && takeover.shown.is_none() {
            return Err(nothing_to_show());
        }
        Ok(())
    }

    async fn give_back(&self, request: ReturnControl) -> Result<()> {
        self.check_not_anothers()?;
        self.took_control_by_input.store(false, Ordering::Relaxed);
        let takeovers = &self.workspace.takeovers;
        takeovers.give_back(&self.identity.actor, request).await
    }
}

impl Person for AtLiveView {
    fn has_control(&self) -> bool {
        let Identity { actor, client, .. } = &self.identity;
        let team = &self.workspace.ledger.read().team;
        team.takes_input_from(actor, client, Timestamp::now())
    }

    fn handovers(&self) -> BoxStream<'static, Handover> {
        let workspace = self.workspace.clone();
        let identity = self.identity.clone();
        let sources = (
            workspace.ledger.applied(),
            workspace.takeovers.presented.subscribe(),
        );
        let changes = stream::unfold(sources, async |(mut state, mut presented)| {
            tokio::time::sleep(BATCH_GAP).await;
            tokio::select! {
                changed = state.changed() => changed.ok()?,
                changed = presented.changed() => changed.ok()?,
            }
            Some(((), (state, presented)))
        });
        let moments = stream::iter([()]).chain(changes);
        let mut told = None;
        let news = move |()| {
            let now = Timestamp::now();
            let takeover = workspace.ledger.read().team.control(now).cloned();
            let handover = handover(&workspace, &identity, now);
            let facts = Some((
                takeover,
                handover.showing.clone(),
                handover.requests.clone(),
            ));
            let is_news = told != facts;
            told = facts;
            std::future::ready(is_news.then_some(handover))
        };
        moments.filter_map(news).boxed()
    }

    fn prepare_to_act(&self, act: Act) -> BoxFuture<'_, Result<()>> {
        self.act(act).boxed()
    }

    fn take_control(&self, cursor: Option<CursorId>) -> BoxFuture<'_, Result<()>> {
        self.take(cursor).boxed()
    }

    fn return_control(&self, request: ReturnControl) -> BoxFuture<'_, Result<()>> {
        self.give_back(request).boxed()
    }

    fn focused_field(&self) -> BoxFuture<'_, Option<Field>> {
        self.programs.front.focused_field().boxed()
    }
}

impl Drop for AtLiveView {
    fn drop(&mut self) {
        let has_another_socket = {
            let mut present = self.workspace.takeovers.present.lock();
            if let Some(index) = present.iter().position(|other| *other == self.identity) {
                present.swap_remove(index);
            }
            present.contains(&self.identity)
        };
        if has_another_socket || !*self.took_control_by_input.get_mut() {
            return;
        }
        // Input that has not been counted yet would undo the shortening.
        self.workspace.control.prolong_takeover();
        let Identity { actor, client, .. } = &self.identity;
        let now = Timestamp::now();
        self.workspace.ledger.apply(|state| {
            if state.team.holds_control(actor, Some(client), now) {
                state.team.shorten_control(now + TIME_TO_RECONNECT);
            }
        });
    }
}

fn handover(workspace: &Workspace, identity: &Identity, now: Timestamp) -> Handover {
    let showing = match &*workspace.takeovers.presented.borrow() {
        Presented::Cursor(cursor) => Some(cursor.clone()),
        Presented::Nobody | Presented::Missed => None,
    };
    let team = &workspace.ledger.read().team;
    let takeover = team.control(now);
    let holder = takeover.map(|lock| lock.holder.clone());
    let is_another_persons = holder
        .as_ref()
        .is_some_and(|holder| holder.cursor().is_none() && *holder != identity.actor);
    let mut requests = team.needing_humans();
    requests.truncate(REQUESTS_SHOWN);
    Handover {
        holder,
        yours: team.takes_input_from(&identity.actor, &identity.client, now),
        may_take_over: !(identity.is_guest && is_another_persons),
        expires_in_ms: takeover.map(|lock| now.duration_until(lock.expires_at).as_millis() as u64),
        showing: showing.filter(|_| takeover.is_some()),
        requests,
    }
}

fn nothing_to_show() -> Error {
    Error::new(
        Code::NotFound,
        "that agent has no tab or window to show, so click where you want to type",
    )
}

fn anothers() -> Error {
    Error::new(Code::Locked, "someone else has control")
}
