//! Goes on with the agents that were running when the last pod went.

use std::sync::Arc;

use agora_api::agents::Launch;
use agora_api::{Code, Cursor, CursorId, Error, Result};

use super::Launcher;
use super::log::Log;
use super::program::Program;
use super::saved::{SavedLaunch, Stage};
use super::start::{Agent, Run};
use super::watch::{Fate, RESTARTED, SUSPENDED};
use crate::START_PATIENCE;

/// An agent may be what brings its pod down, so it is not resumed for ever.
const RESUMES: u32 = 5;

/// An agent of an earlier pod. It counts as running, so its log can be followed and it keeps the
/// workspace awake. Dropping it leaves it to the next pod.
#[must_use]
pub struct Interrupted {
    agent: Agent,
    saved: SavedLaunch,
}

impl Launcher {
    /// Call once, before anything is launched.
    pub fn interrupted(self: &Arc<Self>) -> Vec<Interrupted> {
        let mut interrupted = Vec::new();
        for (cursor, saved) in self.saved.all() {
            let log = Log::reopen(&self.logs, &cursor);
            let agent = Agent::list(self, &cursor, log, self.context.stay_awake());
            interrupted.push(Interrupted { agent, saved });
        }
        interrupted
    }
}

impl Interrupted {
    pub fn cursor(&self) -> &CursorId {
        &self.agent.cursor
    }

    /// The nonce of the token that the agent had.
    pub fn nonce(&self) -> &str {
        &self.saved.nonce
    }

    /// Resolves once the cursor has ended, or the workspace's programs are being stopped.
    pub async fn cursor_ended(&self) {
        let mut fate = self.agent.fate.clone();
        let _ = fate.wait_for(|fate| *fate != Fate::Working).await;
    }

    /// Frees the worktree and the conversation of an agent whose cursor has ended.
    pub async fn discard(self) {
        self.agent.release().await;
    }

    /// Starts the agent once its module is up and its cursor is not paused, or fails the cursor with the cause.
    /// `programs` starts the workspace's programs, and what it gives is held until the agent runs.
    pub async fn resume<P>(
        self,
        token: String,
        cursor: &Cursor,
        programs: impl Future<Output = Result<P>>,
    ) {
        let context = self.agent.launcher.context.clone();
        // A drain waits for this, as it does for a running agent.
        let _tracked = context.tasks.token();
        let ready = async {
            let program = self.program().await?;
            self.unpaused().await;
            Ok((program, programs.await?))
        };
        let ready: Result<_> = tokio::select! {
            biased;
            () = self.cursor_ended() => return self.agent.fail(SUSPENDED.into()).await,
            () = context.closing.cancelled() => Err(Error::new(Code::Unavailable, SUSPENDED)),
            ready = ready => ready,
        };
        let Self { agent, saved } = self;
        let (program, _programs) = match ready {
            Ok(ready) => ready,
            Err(error) => return give_up(agent, error).await,
        };

        // The attempt is on disk before the program runs, so that one which kills the pod counts too.
        let (conversation, stage) = match &saved.stage {
            Stage::Conversation(id) => (Some(id.as_str()), saved.stage.clone()),
            Stage::Unstarted | Stage::Started => (None, Stage::Started),
        };
        let resumes = saved.resumes + 1;
        let attempt = SavedLaunch {
            stage,
            resumes,
            ..saved.clone()
        };
        if let Err(error) = agent.launcher.saved.insert(&agent.cursor, attempt).await {
            return give_up(agent, error).await;
        }
        agent.log.append(&format!(
            "[the workspace restarted; resuming the agent, {resumes} of at most {RESUMES} times]\n"
        ));
        let run = Run {
            token,
            goal: &cursor.goal,
            display: None,
            conversation,
            earlier: cursor.usage.clone().unwrap_or_default(),
        };
        if let Err((agent, error)) = agent.start(&program, run).await {
            give_up(agent, error).await;
        }
    }

    /// Refuses an agent that must not run again, and waits for the containers that one needs.
    async fn program(&self) -> Result<Program> {
        let refused = |why: String| Err(Error::new(Code::Conflict, why));
        let saved = &self.saved;
        if saved.resumes >= RESUMES {
            return refused(format!(
                "it has been resumed {RESUMES} times, which is the most"
            ));
        }
        if saved.stage == Stage::Started {
            return refused("it had named no conversation, and may already have acted".into());
        }
        let launcher = &self.agent.launcher;
        let launch = Launch {
            adapter: saved.module.clone(),
            command: Vec::new(),
            model: saved.model.clone(),
        };
        let program = launcher.program(&launch, START_PATIENCE).await?;
        if program.style != saved.style {
            return refused(format!(
                "the launch style of module {} has changed",
                saved.module
            ));
        }
        // If the desktop's container never comes, starting the programs says so.
        let _ = tokio::time::timeout(START_PATIENCE, launcher.context.desktop.connected()).await;
        Ok(program)
    }

    async fn unpaused(&self) {
        let host = &self.agent.launcher.context.host;
        let mut changes = host.changes();
        while host.is_paused(self.cursor()) && changes.changed().await.is_ok() {}
    }
}

/// Fails the cursor, unless this pod is going too and so leaves the agent to the next.
async fn give_up(agent: Agent, error: Error) {
    if agent.launcher.is_restarting() {
        return;
    }
    let reason = if agent.launcher.context.closing.is_cancelled() {
        SUSPENDED.into()
    } else {
        format!(
            "{RESTARTED}, and it could not be resumed: {}",
            error.message
        )
    };
    agent.fail(reason).await;
}
