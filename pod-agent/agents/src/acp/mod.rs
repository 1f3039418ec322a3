//! The workspace's one ACP session, and the history of earlier ones.

mod adapter;
mod branch;
mod calls;
mod chunks;
mod conversation;
mod events;
mod origin;
mod permissions;
mod screen;
mod session;
mod sign_in;
mod transcripts;

use std::path::Path;
use std::sync::Arc;

use agora_api::agents::{
    AgentOverview, AgentSession, PermissionAnswer, SavedSession, Secret, SessionState, SignIn,
    TranscriptPage,
};
use agora_api::tools::Tool;
use agora_api::{Actor, Code, CredentialNames, CursorId, Error, Grant, Permission, Result, limits};
use bytes::Bytes;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use self::events::Events;
use self::origin::Origin;
pub(crate) use self::session::{Order, Session, TurnEnd, View};
use crate::context::Context;
use crate::modules::{Purpose, display_name};
use crate::text::{Secrets, head};
use crate::{PATIENCE, Stored};

const TITLE_BYTES: usize = 200;
const PROMPT_BYTES: usize = 256 << 10;
/// A session outlives any one result, so it must not end its own cursor.
const WITHHELD_TOOLS: [&str; 2] = ["cursor_complete", "cursor_fail"];
const RUNNING_TOOLS: [&str; 2] = ["desktop_exec", "desktop_launch"];

pub(crate) struct Shared {
    pub context: Arc<Context>,
    pub events: Events,
    history: Stored<Vec<SavedSession>>,
    /// What the current session's agent was given.
    secrets: Mutex<Secrets>,
}

pub struct Sessions {
    pub(crate) shared: Arc<Shared>,
    current: Mutex<Option<Session>>,
    /// Held while one session gives way to the next.
    replacing: tokio::sync::Mutex<()>,
    /// Held by the unattended loop for the length of a task.
    reservation: tokio::sync::Mutex<()>,
    closed: CancellationToken,
}

impl Sessions {
    pub(crate) fn open(context: Arc<Context>, folder: &Path) -> Result<Self> {
        let events = Events::open(folder)?;
        let history = Stored::open(folder.join("sessions.json"))?;
        Ok(Self {
            shared: Arc::new(Shared {
                context,
                events,
                history,
                secrets: Mutex::default(),
            }),
            current: Mutex::default(),
            replacing: Default::default(),
            reservation: Default::default(),
            closed: CancellationToken::new(),
        })
    }

    pub async fn overview(&self) -> AgentOverview {
        let context = &self.shared.context;
        AgentOverview {
            agents: context.modules.describe(&context.declared()).await,
            session: self.current().ok().map(|session| session.now()),
            history: self.shared.history.get().to_vec(),
            binding: context.settings().agent,
        }
    }

    pub async fn start(
        &self,
        agent: Option<String>,
        credentials: CredentialNames,
    ) -> Result<AgentSession> {
        let unnamed =
            || Error::invalid("name the agent to start, since the workspace is bound to none");
        let agent = agent
            .or(self.shared.context.settings().agent)
            .ok_or_else(unnamed)?;
        self.start_for_person(&agent, Origin::Person(credentials))
            .await
    }

    pub async fn resume(&self, id: &str) -> Result<AgentSession> {
        let saved = self.saved(id)?;
        // A resumed session gets a new cursor, which would undo the pause of the one that it has.
        if let Ok(current) = self.current().map(|session| session.now())
            && current.paused
            && current.id.as_deref() == Some(id)
        {
            return Err(conversation::paused());
        }
        self.start_for_person(&saved.agent.clone(), Origin::History(saved))
            .await
    }

    pub async fn transcript(&self, id: &str, before: Option<u64>) -> Result<TranscriptPage> {
        // A session that has just opened may not be in the history yet.
        if !self.shared.events.holds(id) {
            self.saved(id)?;
        }
        self.shared.events.page(id, before).await
    }

    fn saved(&self, id: &str) -> Result<SavedSession> {
        let history = self.shared.history.get();
        let saved = history.iter().find(|saved| saved.id == id).cloned();
        saved.ok_or_else(|| Error::new(Code::NotFound, "the history has no such session"))
    }

    pub async fn stop(&self) -> Result<AgentSession> {
        Ok(self.current()?.stop().await)
    }

    pub async fn prompt(&self, text: String) -> Result<AgentSession> {
        limits::check_size("the prompt", &text, PROMPT_BYTES)?;
        if text.trim().is_empty() {
            return Err(Error::invalid("the prompt is empty"));
        }
        self.check_unreserved()?;
        self.current()?.order(Order::Prompt(text)).await
    }

    pub async fn cancel(&self) -> Result<AgentSession> {
        self.current()?.order(Order::Cancel).await
    }

    pub async fn answer(&self, answer: PermissionAnswer, by: Actor) -> Result<AgentSession> {
        self.current()?.order(Order::Answer(answer, by)).await
    }

    pub async fn authenticate(&self) -> Result<AgentSession> {
        self.current()?.order(Order::Authenticate).await
    }

    /// Only for someone who may control the workspace.
    pub fn sign_in(&self) -> SignIn {
        self.current()
            .map(|session| session.view.borrow().sign_in.clone())
            .unwrap_or_default()
    }

    pub async fn give_code(&self, code: Secret) -> Result<AgentSession> {
        self.current()?.order(Order::Code(code)).await
    }

    /// The body of an event stream. It ends if its reader falls too far behind, or at a drain.
    pub fn events(&self, after: Option<u64>) -> BoxStream<'static, Bytes> {
        self.shared.events.follow(after, self.closed.clone())
    }

    pub(crate) fn cursor_ended(&self, cursor: &CursorId) {
        self.current()
            .iter()
            .filter(|session| session.now().cursor.as_ref() == Some(cursor))
            .for_each(Session::ask_to_stop);
    }

    pub(crate) fn awaiting_sign_in(&self) -> Option<Session> {
        let waits = |session: &Session| {
            matches!(
                session.now().state,
                SessionState::WaitingForSignIn | SessionState::SigningIn
            )
        };
        self.current().ok().filter(waits)
    }

    /// Whether the session has made a request that no rule of the policy matched.
    pub(crate) fn has_overstepped(&self) -> bool {
        let unmatched = |view: &View| {
            view.decisions
                .iter()
                .any(|decision| decision.rule_id == permissions::NO_MATCH)
        };
        self.current()
            .is_ok_and(|session| unmatched(&session.view.borrow()))
    }

    /// `text` without the credentials of the current session's agent.
    pub(crate) fn hide_secrets(&self, text: &str) -> String {
        self.shared.secrets.lock().hide(text).into()
    }

    pub(crate) fn close(&self) -> Result<()> {
        self.closed.cancel();
        self.shared.events.close()
    }

    /// Keeps people from starting sessions and turns, unless one of theirs is under way.
    pub(crate) async fn reserve(&self) -> Result<impl Sized + use<'_>, String> {
        let _turn = self.replacing.lock().await;
        let reservation = self.reservation.lock().await;
        match self.current().map(|session| session.now().state) {
            Ok(SessionState::Starting | SessionState::Running) => {
                Err("a person is using the workspace's agent session".into())
            }
            _ => Ok(reservation),
        }
    }

    /// Call with the reservation. The session's cursor has `complete_task`.
    pub(crate) async fn start_for_task(&self, agent: &str, goal: &str) -> Result<Session> {
        self.replace(agent, Origin::Task(goal.into())).await
    }

    /// Waits for the session to open, but not for longer than any call may take.
    async fn start_for_person(&self, agent: &str, origin: Origin) -> Result<AgentSession> {
        let deadline = Instant::now() + limits::WAIT;
        if let Some(bound) = self
            .shared
            .context
            .settings()
            .agent
            .filter(|bound| bound != agent)
        {
            return Err(Error::new(
                Code::Conflict,
                format!("the workspace is bound to {bound}; unbind it to use {agent:.80}"),
            ));
        }
        let session = self.replace(agent, origin).await?;
        let _ = timeout_at(
            deadline,
            session.until(|view| view.session.state != SessionState::Starting),
        )
        .await;
        match session.now() {
            AgentSession {
                state: SessionState::Failed,
                error: Some(error),
                ..
            } => Err(error),
            session => Ok(session),
        }
    }

    async fn replace(&self, agent: &str, origin: Origin) -> Result<Session> {
        let (context, _awake) = (&self.shared.context, self.shared.context.stay_awake());
        let module = context
            .modules
            .get(&context.declared(), agent, Purpose::Session, PATIENCE)
            .await?;
        let folder = context.working_folder(PATIENCE).await?;
        let _turn = self.replacing.lock().await;
        let is_task = matches!(origin, Origin::Task(_));
        if !is_task {
            self.check_unreserved()?;
        }
        // A refusal comes first, so that it leaves the current session running.
        if let Some(branch) = origin.branch() {
            branch::needs_switch(&folder, branch).await?;
        }
        if let Ok(earlier) = self.current() {
            earlier.stop().await;
        }
        context.check_open()?;
        if let Some(branch) = origin.branch() {
            branch::return_to(context, &folder, branch).await?;
        }
        let gaps = folder.gaps_for_agent().await;
        let name = origin
            .title()
            .unwrap_or_else(|| format!("{} session", display_name(&context.declared(), agent)));
        let grant = Grant {
            credentials: origin.credentials(),
            ..self.grant(is_task)
        };
        let identity =
            context
                .host
                .create_cursor(agent, &title_from(&name), origin.goal(), grant)?;
        let session = Session::spawn(
            self.shared.clone(),
            module,
            folder,
            identity,
            &origin,
            &gaps,
        );
        *self.current.lock() = Some(session.clone());
        Ok(session)
    }

    fn grant(&self, task: bool) -> Grant {
        let (role, mut permissions) = (
            self.shared.context.settings().role.tools,
            Permission::defaults(),
        );
        let in_role = |tool: &&Tool| {
            role.as_ref()
                .is_none_or(|role| role.iter().any(|pattern| tool.matches(pattern)))
        };
        let tools = || {
            Tool::all()
                .filter(in_role)
                .map(|tool| tool.name)
                .filter(|name| !WITHHELD_TOOLS.contains(name))
        };
        // With `process` it could run what the policy or the role refuses, if only by launching a child.
        let may_run = match role {
            Some(_) => tools().any(|name| RUNNING_TOOLS.contains(&name)),
            None => !task && !self.shared.context.has_rules(),
        };
        if !may_run {
            permissions.remove(&Permission::Process);
        }
        // Nobody watches a task, and its issue may mislead it. So it reaches the workspace's logins only by a role.
        if task && role.is_none() {
            permissions.remove(&Permission::Browser);
            permissions.remove(&Permission::Desktop);
        }
        Grant {
            permissions,
            tools: Some(tools().map(Into::into).collect()),
            task,
            ..Grant::default()
        }
    }

    fn check_unreserved(&self) -> Result<()> {
        let busy = |_| {
            Error::new(
                Code::Conflict,
                "the unattended loop is working on a task; cancel the loop first",
            )
        };
        self.reservation.try_lock().map(drop).map_err(busy)
    }

    fn current(&self) -> Result<Session> {
        self.current
            .lock()
            .clone()
            .ok_or_else(|| Error::new(Code::Conflict, "there is no session; start or resume one"))
    }
}

/// The first line of `text` that says anything, with an ellipsis if it is too long for a title.
fn title_from(text: &str) -> String {
    let line = text.trim().lines().next().unwrap_or_default();
    let line = line.trim().replace(char::is_control, " ");
    if line.len() <= TITLE_BYTES {
        return line;
    }
    format!("{}…", head(&line, TITLE_BYTES - '…'.len_utf8()))
}
