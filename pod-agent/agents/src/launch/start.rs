//! Starts an agent's process, for the first time or again, and frees what the agent held when it ends.

use std::sync::Arc;
use std::time::Instant;

use agora_api::agents::{LaunchStyle, OwnWorktree, Usage};
use agora_api::token::{Claims, CursorClaims};
use agora_api::{Code, CursorId, Error, Result};
use tokio::sync::watch;

use super::log::{self, Log};
use super::program::{self, Program};
use super::saved::{SavedLaunch, Stage};
use super::watch::{Fate, Watched};
use super::{Launcher, Running, style};
use crate::context::Awake;
use crate::text::Secrets;
use crate::{Ending, Identity};

const INTERRUPTED: &str = include_str!("interrupted.txt");

/// Must be either started or discarded.
#[must_use]
pub struct Prepared {
    pub(super) launcher: Arc<Launcher>,
    pub(super) cursor: CursorId,
    pub(super) program: Option<Program>,
    pub(super) worktree: Option<OwnWorktree>,
    pub(super) awake: Awake,
}

/// An agent that is listed as running for as long as this lives. Dropping it leaves the agent's
/// cursor, worktree and conversation to the next pod.
pub(super) struct Agent {
    pub launcher: Arc<Launcher>,
    pub cursor: CursorId,
    pub log: Log,
    pub fate: watch::Receiver<Fate>,
    _awake: Awake,
}

/// What one process of an agent is given.
pub(super) struct Run<'a> {
    pub token: String,
    pub goal: &'a str,
    pub display: Option<String>,
    /// The conversation to go on with.
    pub conversation: Option<&'a str>,
    /// What the agent used in earlier pods.
    pub earlier: Usage,
}

impl Prepared {
    pub fn worktree(&self) -> Option<&OwnWorktree> {
        self.worktree.as_ref()
    }

    pub async fn discard(self) {
        if self.worktree.is_some() {
            self.launcher.worktrees.undo(&self.cursor).await;
        }
    }

    /// A failure discards it. `display` is given to a program in the `desktop` container.
    pub async fn start(self, token: String, goal: &str, display: Option<String>) -> Result<()> {
        let Some(program) = self.program else {
            return Ok(());
        };
        let launcher = self.launcher;
        let cursor = self.cursor;
        // It is listed before it runs, since it may end its cursor before its start is even confirmed.
        let log = Log::new(&launcher.logs, &cursor);
        let agent = Agent::list(&launcher, &cursor, log, self.awake);
        let saved = match to_save(&program, &token) {
            Some(launch) => launcher.saved.insert(&cursor, launch).await,
            None => Ok(()),
        };
        let run = Run {
            token,
            goal,
            display,
            conversation: None,
            earlier: Usage::default(),
        };
        let started = match saved {
            Ok(()) => agent.start(&program, run).await,
            Err(error) => Err((agent, error)),
        };
        if let Err((_agent, error)) = started {
            launcher.saved.remove(&cursor).await;
            if self.worktree.is_some() {
                launcher.worktrees.undo(&cursor).await;
            }
            return Err(error);
        }
        Ok(())
    }
}

/// Gives `None` for a program that cannot be resumed.
fn to_save(program: &Program, token: &str) -> Option<SavedLaunch> {
    match program.style {
        LaunchStyle::Plain => None,
        LaunchStyle::Claude | LaunchStyle::Codex => Some(SavedLaunch {
            module: program.module.as_ref()?.spec.id.clone(),
            style: program.style,
            model: program.model.clone(),
            nonce: CursorClaims::peek(token)?.nonce,
            stage: Stage::Started,
            resumes: 0,
        }),
    }
}

impl Agent {
    pub fn list(launcher: &Arc<Launcher>, cursor: &CursorId, log: Log, awake: Awake) -> Self {
        let (tell, fate) = watch::channel(Fate::Working);
        let running = Running {
            fate: tell,
            log: log.reader(),
        };
        launcher.running.lock().insert(cursor.clone(), running);
        Self {
            launcher: launcher.clone(),
            cursor: cursor.clone(),
            log,
            fate,
            _awake: awake,
        }
    }

    /// Hands the agent to a task that watches its process, or gives it back with the reason why it has none.
    pub async fn start(self, program: &Program, run: Run<'_>) -> Result<(), (Self, Error)> {
        let context = self.launcher.context.clone();
        let mut secrets = Secrets::default();
        secrets.add(&run.token);
        let identity = Identity {
            cursor: self.cursor.clone(),
            token: run.token,
        };
        let worktree = self.launcher.worktree(&self.cursor);
        let command = program.command(
            &context,
            worktree.as_ref(),
            &identity,
            run.goal,
            &mut secrets,
        );
        let (mut command, relays) = match command.await {
            Ok(built) => built,
            Err(error) => return Err((self, error)),
        };
        let runner = match &program.module {
            Some(module) => &module.runner,
            None => {
                command = command.envs(run.display.map(|display| ("DISPLAY", display)));
                &context.desktop
            }
        };
        let mut prompt = run.goal;
        if let Some(conversation) = run.conversation {
            command = command.args(style::resume_arguments(program.style, conversation));
            prompt = INTERRUPTED;
        }
        let started = Instant::now();
        let (process, text, records) =
            match program::spawn(runner, command, program.style, prompt).await {
                Ok(spawned) => spawned,
                Err(error) => {
                    let message = format!("could not start {:.200}: {error}", program.words[0]);
                    return Err((self, Error::new(Code::Refused, message)));
                }
            };
        let watched = Watched {
            agent: self,
            process,
            started,
            secrets,
            earlier: run.earlier,
            is_resumed: run.conversation.is_some(),
        };
        context.tasks.spawn(watched.see_out(text, records, relays));
        Ok(())
    }

    /// Fails the cursor unless it has ended already, and frees what the agent held.
    pub async fn fail(self, reason: String) {
        self.log.save().await;
        let fate = *self.fate.borrow();
        match fate {
            Fate::Working | Fate::Suspended => {
                let host = &self.launcher.context.host;
                host.end_cursor(&self.cursor, Ending::Failed(reason));
            }
            // A new cursor may have taken its name by now.
            Fate::Finished | Fate::Cancelled => {}
        }
        self.release().await;
    }

    pub async fn release(self) {
        let launcher = self.launcher.clone();
        launcher.saved.remove(&self.cursor).await;
        launcher.worktrees.release(&self.cursor).await;
        drop(self);
        launcher.delete_conversations();
        tokio::task::spawn_blocking(move || log::prune(&launcher.logs));
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.launcher.running.lock().remove(&self.cursor);
    }
}
