//! Agents that are started for one cursor, and end with it.
//!
//! A launch has two steps. [`Launcher::prepare`] checks all that it can and makes the worktree
//! before any cursor exists; [`Prepared::start`] then takes the new cursor's token.

mod log;
mod style;
mod watch;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_api::agents::{Launch, LaunchStyle, OwnWorktree, Worktree};
use agora_api::{Code, CursorId, Error, Result, limits};
use agora_runner::{Command, Root, Runner};
use bytes::Bytes;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;

use self::log::{Log, LogReader};
use self::watch::{Fate, Watched};
use crate::Identity;
use crate::context::{Awake, Context};
use crate::git::Worktrees;
use crate::models::Relays;
use crate::modules::{Module, Purpose};
use crate::text::Secrets;
use crate::vendors::codex_provider::Provider;
use crate::vendors::{Vendor, codex};

const COMMAND: &str = "command";
const COMMAND_BYTES: usize = 120 << 10;
/// Each holds a log in memory, and a few descriptors.
const RUNNING: usize = 128;

pub struct Launcher {
    context: Arc<Context>,
    worktrees: Worktrees,
    logs: PathBuf,
    running: Mutex<HashMap<CursorId, Running>>,
}

struct Running {
    fate: tokio::sync::watch::Sender<Fate>,
    log: LogReader,
}

/// Must be either started or discarded.
#[must_use]
pub struct Prepared {
    launcher: Arc<Launcher>,
    cursor: CursorId,
    program: Option<Program>,
    worktree: Option<OwnWorktree>,
    awake: Awake,
}

struct Program {
    /// `None` runs in the `desktop` container.
    module: Option<Module>,
    words: Vec<String>,
    style: LaunchStyle,
    model: Option<String>,
}

impl Launcher {
    pub(crate) fn open(context: Arc<Context>, folder: &Path) -> Result<Arc<Self>> {
        let logs = folder.join("logs");
        std::fs::create_dir_all(&logs)
            .map_err(|error| Error::io("could not make the folder for logs", &error))?;
        let worktrees = Worktrees::open(context.clone(), folder)?;
        Ok(Arc::new(Self {
            context,
            worktrees,
            logs,
            running: Mutex::default(),
        }))
    }

    /// Waits up to `patience` for a module's container, and for the repository's first clone.
    pub async fn prepare(
        self: &Arc<Self>,
        cursor: &CursorId,
        launch: Option<&Launch>,
        worktree: Option<&Worktree>,
        patience: Duration,
    ) -> Result<Prepared> {
        self.context.check_open()?;
        let awake = self.context.stay_awake();
        let program = match launch {
            Some(launch) => Some(self.program(launch, patience).await?),
            None => None,
        };
        // A declared cursor can be deleted and made again under one name.
        let predecessor = self
            .running
            .lock()
            .get(cursor)
            .map(|running| running.fate.clone());
        if let Some(fate) = predecessor {
            fate.closed().await;
        }
        let worktree = match worktree {
            Some(wanted) => Some(self.worktrees.create(cursor, wanted, patience).await?),
            None => None,
        };
        Ok(Prepared {
            launcher: self.clone(),
            cursor: cursor.clone(),
            program,
            worktree,
            awake,
        })
    }

    /// Call when any cursor has ended. A cancelled one's processes are stopped at once.
    pub(crate) fn cursor_ended(self: &Arc<Self>, cursor: &CursorId, cancelled: bool) {
        if let Some(running) = self.running.lock().get(cursor) {
            running.fate.send_modify(|fate| {
                *fate = (*fate).max(if cancelled {
                    Fate::Cancelled
                } else {
                    Fate::Finished
                })
            });
        } else if self.worktrees.is_holder(cursor) {
            let (launcher, cursor) = (self.clone(), cursor.clone());
            self.context
                .tasks
                .spawn(async move { launcher.worktrees.release(&cursor).await });
        }
    }

    pub(crate) async fn stop_all(&self) {
        let fates: Vec<_> = self
            .running
            .lock()
            .values()
            .map(|running| running.fate.clone())
            .collect();
        fates
            .iter()
            .for_each(|fate| fate.send_modify(|fate| *fate = Fate::Suspended));
        futures::future::join_all(fates.iter().map(|fate| fate.closed())).await;
    }

    pub fn worktree(&self, cursor: &CursorId) -> Option<OwnWorktree> {
        self.worktrees.of(cursor)
    }

    pub fn worktree_holders(&self) -> Vec<CursorId> {
        self.worktrees.holders()
    }

    /// With `follow`, the stream ends when the agent does.
    pub async fn log(&self, cursor: &CursorId, follow: bool) -> Result<BoxStream<'static, Bytes>> {
        let live = self
            .running
            .lock()
            .get(cursor)
            .map(|running| running.log.clone());
        match live {
            Some(log) => Ok(log.stream(follow)),
            None => log::saved(&self.logs, cursor).await,
        }
    }

    async fn program(&self, launch: &Launch, patience: Duration) -> Result<Program> {
        check(launch)?;
        if self.running.lock().len() >= RUNNING {
            return Err(Error::new(
                Code::LimitReached,
                format!("{RUNNING} launched agents are running; wait for one to end"),
            ));
        }
        let model = launch.model.clone();
        if launch.adapter == COMMAND {
            let late = |_| Error::new(Code::Unavailable, "the desktop's container is not up");
            let _ = tokio::time::timeout(patience, self.context.desktop.connected())
                .await
                .map_err(late)?;
            return Ok(Program {
                module: None,
                words: launch.command.clone(),
                style: LaunchStyle::Plain,
                model,
            });
        }
        let module = self
            .context
            .modules
            .get(
                &self.context.declared(),
                &launch.adapter,
                Purpose::Launch,
                patience,
            )
            .await?;
        let how = module.spec.launch.clone().unwrap_or_default();
        Ok(Program {
            module: Some(module),
            words: how.command,
            style: how.style,
            model,
        })
    }
}

fn check(launch: &Launch) -> Result<()> {
    limits::check_size("launch.command", &launch.command.concat(), COMMAND_BYTES)?;
    limits::check_size(
        "launch.model",
        launch.model.as_deref().unwrap_or_default(),
        limits::NAME_BYTES,
    )?;
    match (launch.adapter.as_str(), launch.command.first()) {
        (COMMAND, program) if program.is_none_or(String::is_empty) => Err(Error::invalid(
            "the command adapter needs launch.command: a program and its arguments",
        )),
        (COMMAND, _) | (_, None) => Ok(()),
        (adapter, Some(_)) => Err(Error::invalid(format!(
            "launch.command is for the command adapter, not {adapter:.80?}"
        ))),
    }
}

/// The variables that tell a program in `worktree` which ports are its own.
fn port_variables(
    OwnWorktree {
        first_port,
        last_port,
        ..
    }: &OwnWorktree,
) -> [(&'static str, String); 3] {
    let first = first_port.to_string();
    [
        ("PORT", first.clone()),
        ("AGORA_PORT_BASE", first),
        ("AGORA_PORTS", format!("{first_port}-{last_port}")),
    ]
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
        let Some(program) = &self.program else {
            return Ok(());
        };
        let (launcher, mut secrets) = (self.launcher.clone(), Secrets::default());
        secrets.add(&token);
        let identity = Identity {
            cursor: self.cursor.clone(),
            token,
        };
        let (command, relays) = match self.command(program, &identity, goal, &mut secrets).await {
            Ok((command, relays)) if program.module.is_none() => (
                command.envs(display.map(|display| ("DISPLAY", display))),
                relays,
            ),
            Ok(prepared) => prepared,
            Err(error) => {
                self.discard().await;
                return Err(error);
            }
        };
        // Listed before it runs, since it may end its cursor before its start is even confirmed.
        let (log, (fate, told)) = (
            Log::new(&launcher.logs, &self.cursor),
            tokio::sync::watch::channel(Fate::Working),
        );
        launcher.running.lock().insert(
            self.cursor.clone(),
            Running {
                fate,
                log: log.reader(),
            },
        );
        let runner = program
            .module
            .as_ref()
            .map_or(&launcher.context.desktop, |module| &module.runner);
        let started = Instant::now();
        let (process, text, records) = match spawn(runner, command, program.style, goal).await {
            Ok(spawned) => spawned,
            Err(error) => {
                let error = Error::new(
                    Code::Refused,
                    format!("could not start {:.200}: {error}", program.words[0]),
                );
                launcher.running.lock().remove(&self.cursor);
                self.discard().await;
                return Err(error);
            }
        };
        let Self { cursor, awake, .. } = self;
        let watched = Watched {
            context: launcher.context.clone(),
            cursor,
            process,
            started,
            log,
            secrets,
            fate: told,
        };
        launcher.context.tasks.clone().spawn(async move {
            watched.see_out(text, records).await;
            drop(relays);
            launcher.worktrees.release(&watched.cursor).await;
            launcher.running.lock().remove(&watched.cursor);
            drop((watched, awake));
            tokio::task::spawn_blocking(move || log::prune(&launcher.logs));
        });
        Ok(())
    }

    /// Adds the credentials that the program will have to `secrets`.
    async fn command(
        &self,
        program: &Program,
        identity: &Identity,
        goal: &str,
        secrets: &mut Secrets,
    ) -> Result<(Command, Relays)> {
        let context = &self.launcher.context;
        let folder = self
            .worktree()
            .map_or(context.desktop.path(Root::Home), |worktree| {
                Path::new(&worktree.path)
            });
        let mut briefing = style::briefing(self.worktree());
        let (command, relays) = match &program.module {
            Some(module) => {
                match program.style {
                    LaunchStyle::Plain => {}
                    LaunchStyle::Claude => Vendor::Claude.check_folder(module, folder).await?,
                    LaunchStyle::Codex => {
                        Vendor::Codex.check_folder(module, folder).await?;
                        briefing += &codex::instructions(&module.runner, folder).await;
                    }
                }
                module
                    .signed_in(context, module.command(&program.words), secrets)
                    .await?
            }
            None => (
                Command::new(&program.words[0]).args(&program.words[1..]),
                Relays::default(),
            ),
        };
        let provider = match (&program.module, program.style) {
            (Some(module), LaunchStyle::Codex) => {
                Provider::choose(module, &relays, Purpose::Launch).await?
            }
            _ => None,
        };
        let command = command
            .args(style::arguments(
                program.style,
                &context.mcp_url(),
                &briefing,
                folder,
                program.model.as_deref(),
            ))
            .args(provider.iter().flat_map(Provider::arguments))
            .current_dir(folder)
            .envs(context.environment(identity, goal))
            .envs(program.model.as_ref().map(|model| ("AGORA_MODEL", model)))
            .envs(self.worktree().into_iter().flat_map(port_variables));
        Ok((command, relays))
    }
}

type Pipe = tokio::net::unix::pipe::Receiver;

async fn spawn(
    runner: &Runner,
    command: Command,
    style: LaunchStyle,
    goal: &str,
) -> io::Result<(agora_runner::Process, Pipe, Option<Pipe>)> {
    if style == LaunchStyle::Plain {
        let (command, text) = command.pipe_from(&[1, 2])?;
        return Ok((runner.spawn(command).await?, text, None));
    }
    let (command, mut input) = command.pipe_to(0)?;
    let (command, records) = command.pipe_from(&[1])?;
    let (command, text) = command.pipe_from(&[2])?;
    let goal = style::input(style, goal);
    tokio::spawn(async move { input.write_all(goal.as_bytes()).await });
    Ok((runner.spawn(command).await?, text, Some(records)))
}
