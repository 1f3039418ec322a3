//! One session: the handle that callers hold, and the task that owns its processes.

use std::collections::VecDeque;
use std::sync::Arc;

use agent_client_protocol::v1::schema::StopReason;
use agora_api::agents::{
    AgentEventBody, AgentSession, PermissionAnswer, PermissionDecision, SavedSession, Secret,
    SessionState, SignIn,
};
use agora_api::{Actor, Attention, AttentionKind, Code, CredentialNames, Error, Result};
use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::origin::Origin;
use crate::context::Awake;
use crate::git::Git;
use crate::modules::Module;
use crate::{Ending, Identity};

const SESSIONS_KEPT: usize = 100;

#[derive(Clone)]
pub struct Session {
    orders: mpsc::Sender<(Order, Reply)>,
    pub view: watch::Receiver<View>,
    stop: CancellationToken,
}

#[derive(Clone)]
pub struct View {
    pub session: AgentSession,
    /// It is kept apart from `session`, which viewers read.
    pub sign_in: SignIn,
    /// `None` from each prompt until its turn has ended.
    pub last_turn: Option<TurnEnd>,
    pub decisions: VecDeque<PermissionDecision>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum TurnEnd {
    Stopped(StopReason),
    /// No rule of the policy matched this request.
    Unmatched(String),
    RateLimited(String),
    /// The model is down, or its account cannot be used. Any other prompt would fail too.
    ModelUnavailable(String),
    Failed(String),
}

pub enum Order {
    Prompt(String),
    Cancel,
    Answer(PermissionAnswer, Actor),
    Authenticate,
    Code(Secret),
}

pub type Reply = oneshot::Sender<Result<()>>;

/// Why a conversation with the agent is over.
pub enum Interruption {
    NeedsSignIn,
    Failed(Error),
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub struct Driver {
    pub shared: Arc<Shared>,
    pub module: Module,
    pub folder: Git,
    pub identity: Identity,
    pub orders: mpsc::Receiver<(Order, Reply)>,
    pub stop: CancellationToken,
    /// The agent's session that has a past, and so is loaded instead of made.
    pub resume: Option<String>,
    /// The role's prompt and what the checkout lacks, until a turn has carried them.
    pub preface: String,
    pub view: watch::Sender<View>,
    credentials: CredentialNames,
    awake: Option<Awake>,
}

impl Session {
    pub fn spawn(
        shared: Arc<Shared>,
        module: Module,
        folder: Git,
        identity: Identity,
        origin: &Origin,
        gaps: &str,
    ) -> Self {
        let session = AgentSession {
            id: origin.saved().map(|saved| saved.id.clone()),
            agent: module.spec.id.clone(),
            state: SessionState::Starting,
            title: origin.title(),
            branch: origin.branch().map(Into::into),
            cursor: Some(identity.cursor.clone()),
            paused: false,
            permissions: Vec::new(),
            error: None,
        };
        let (context, resume) = (shared.context.clone(), session.id.clone());
        shared.events.begin(resume.as_deref());
        shared.events.push(AgentEventBody::State {
            session: session.clone(),
        });
        let preface = if resume.is_none() {
            format!("{}\n\n{gaps}", context.settings().role.prompt)
        } else {
            String::new()
        };
        let view = watch::Sender::new(View {
            session,
            sign_in: SignIn::default(),
            last_turn: None,
            decisions: VecDeque::new(),
        });
        let ((sender, orders), stop) = (mpsc::channel(16), context.closing.child_token());
        let handle = Self {
            orders: sender,
            view: view.subscribe(),
            stop: stop.clone(),
        };
        let awake = Some(context.stay_awake());
        context.tasks.spawn(
            Driver {
                shared,
                module,
                folder,
                identity,
                orders,
                stop,
                resume,
                preface,
                view,
                credentials: origin.credentials(),
                awake,
            }
            .run(),
        );
        handle
    }

    pub fn now(&self) -> AgentSession {
        self.view.borrow().session.clone()
    }

    pub async fn order(&self, order: Order) -> Result<AgentSession> {
        let (reply, outcome) = oneshot::channel();
        let _ = self.orders.send((order, reply)).await;
        outcome
            .await
            .unwrap_or_else(|_| Err(refusal(self.now().state)))
            .map(|()| self.now())
    }

    /// The first view that `reached` accepts, or the session's last.
    pub async fn until(&self, reached: impl FnMut(&View) -> bool) -> View {
        let _ = self.view.clone().wait_for(reached).await;
        self.view.borrow().clone()
    }

    pub fn ask_to_stop(&self) {
        self.stop.cancel();
    }

    /// Returns once its processes are gone.
    pub async fn stop(&self) -> AgentSession {
        self.ask_to_stop();
        self.until(|_| false).await.session
    }
}

/// For an order that the session cannot take in `state`.
pub fn refusal(state: SessionState) -> Error {
    let why = match state {
        SessionState::Starting => "the session is still starting",
        SessionState::WaitingForSignIn => "the agent is waiting for sign-in; authenticate first",
        SessionState::SigningIn => "a sign-in is under way; finish or cancel it",
        SessionState::Ready => "the agent is signed in and waiting for a prompt",
        SessionState::Running => "a turn is running; wait for it to end, or cancel it",
        SessionState::Stopped | SessionState::Failed => {
            "the session has ended; start or resume one"
        }
    };
    Error::new(Code::Conflict, why)
}

impl Driver {
    async fn run(mut self) {
        let failure = loop {
            match self.converse().await {
                Some(Interruption::NeedsSignIn)
                    if self
                        .stop
                        .clone()
                        .run_until_cancelled(self.sign_in())
                        .await
                        .is_some() => {}
                Some(Interruption::Failed(error)) => break Some(error),
                _ => break None,
            }
        };
        let ending = self.ending(failure.as_ref());
        self.shared
            .context
            .host
            .end_cursor(&self.identity.cursor, ending);
        self.shared
            .events
            .extend(failure.clone().map(AgentEventBody::Error));
        self.enter(
            if failure.is_some() {
                SessionState::Failed
            } else {
                SessionState::Stopped
            },
            failure,
        );
    }

    /// How the session's cursor ends. It is cancelled only if something was cut short.
    fn ending(&self, failure: Option<&Error>) -> Ending {
        let session = &self.view.borrow().session;
        let subject = match &session.title {
            Some(title) => format!("the session “{title}”"),
            None => "the session".into(),
        };
        match (failure, session.state) {
            (Some(error), _) => Ending::Failed(error.to_string()),
            (None, SessionState::Ready) if session.title.is_none() => {
                Ending::Closed("Closed before its first prompt".into())
            }
            (None, SessionState::Ready) => {
                Ending::Closed(format!("Closed {subject} between turns"))
            }
            (None, SessionState::Running) => {
                Ending::Cancelled(format!("{subject} was stopped during a turn"))
            }
            (None, _) => Ending::Cancelled(format!("{subject} was stopped before it was ready")),
        }
    }

    pub fn state(&self) -> SessionState {
        self.view.borrow().session.state
    }

    pub fn enter(&mut self, state: SessionState, error: Option<Error>) {
        self.view
            .send_modify(|view| view.sign_in = SignIn::default());
        self.show(|session| {
            session.state = state;
            session.error = error;
            // Only a running agent follows its cursor's pause.
            session.paused &= matches!(state, SessionState::Ready | SessionState::Running);
        });
        if state == SessionState::WaitingForSignIn {
            self.need_person(Some((
                AttentionKind::SignIn,
                format!("Sign in to {}", self.module.spec.id),
            )));
        } else if state != SessionState::SigningIn {
            self.need_person(None);
        }
    }

    /// Changes the session, and tells readers and the workspace.
    pub fn show(&mut self, change: impl FnOnce(&mut AgentSession)) {
        let mut session = self.view.borrow().session.clone();
        change(&mut session);
        if session == self.view.borrow().session {
            return;
        }
        let busy = matches!(
            session.state,
            SessionState::Starting | SessionState::SigningIn | SessionState::Running
        );
        self.awake = busy.then(|| self.shared.context.stay_awake());
        self.shared.events.push(AgentEventBody::State {
            session: session.clone(),
        });
        self.view.send_modify(|view| view.session = session);
    }

    /// Sets the session's one entry in the *needs you* queue. It keeps its place while its reason holds.
    pub fn need_person(&self, need: Option<(AttentionKind, String)>) {
        self.shared.context.publish(|presence| {
            let earlier = presence.needs_you.pop();
            presence.needs_you.extend(need.map(|(kind, reason)| {
                let since = earlier
                    .filter(|earlier| earlier.reason == reason)
                    .map_or_else(Timestamp::now, |it| it.since);
                Attention {
                    kind,
                    cursor: Some(self.identity.cursor.clone()),
                    name: None,
                    reason,
                    since,
                }
            }));
        });
    }

    /// Puts the session first in the history, with the branch as it is now. `replaces` leaves it.
    pub async fn record(&mut self, replaces: Option<String>) {
        let branch = self.folder.branch().await;
        let branch = branch.or_else(|| self.view.borrow().session.branch.clone());
        self.show(|session| session.branch.clone_from(&branch));
        let AgentSession {
            id: Some(id),
            agent,
            title,
            ..
        } = self.view.borrow().session.clone()
        else {
            return;
        };
        let credentials = self.credentials.clone();
        let saved = self.shared.history.update(move |history| {
            history.retain(|other| other.id != id && Some(&other.id) != replaces.as_ref());
            history.insert(
                0,
                SavedSession {
                    id,
                    agent,
                    title,
                    branch,
                    credentials,
                    updated_at: Timestamp::now(),
                },
            );
            history.truncate(SESSIONS_KEPT);
        });
        let events = &self.shared.events;
        match saved.await {
            Ok(()) => events.keep_transcripts_of(&self.shared.history.get()),
            Err(error) => events.push(AgentEventBody::Error(error)),
        }
    }
}
