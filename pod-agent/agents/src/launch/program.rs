//! Finds the program that a launch names, and builds its command.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use agora_api::agents::{Launch, LaunchStyle, OwnWorktree};
use agora_api::{Code, Error, Result, limits};
use agora_runner::{Command, Root, Runner};
use tokio::io::AsyncWriteExt;

use super::{Launcher, style};
use crate::Identity;
use crate::context::Context;
use crate::git::Git;
use crate::models::Relays;
use crate::modules::{Module, Purpose};
use crate::text::Secrets;
use crate::vendors::codex_provider::Provider;
use crate::vendors::{Vendor, codex};

const COMMAND: &str = "command";
const COMMAND_BYTES: usize = 120 << 10;

pub struct Program {
    /// `None` runs in the `desktop` container.
    pub module: Option<Module>,
    pub words: Vec<String>,
    pub style: LaunchStyle,
    pub model: Option<String>,
}

impl Launcher {
    pub(super) async fn program(&self, launch: &Launch, patience: Duration) -> Result<Program> {
        check(launch)?;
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

impl Program {
    /// Adds the credentials that the program will have to `secrets`.
    pub async fn command(
        &self,
        context: &Arc<Context>,
        worktree: Option<&OwnWorktree>,
        identity: &Identity,
        goal: &str,
        secrets: &mut Secrets,
    ) -> Result<(Command, Relays)> {
        let folder = worktree.map_or(context.desktop.path(Root::Home), |worktree| {
            Path::new(&worktree.path)
        });
        let mut briefing = style::briefing(worktree);
        if worktree.is_some() && self.style != LaunchStyle::Plain {
            briefing += &Git::new(&context.desktop, folder).gaps_for_agent().await;
        }
        let author = if worktree.is_some() || context.declared().repository.is_some() {
            context.author_variables(self.module.as_ref(), folder).await
        } else {
            Vec::new()
        };
        let (command, relays) = match &self.module {
            Some(module) => {
                match self.style {
                    LaunchStyle::Plain => {}
                    LaunchStyle::Claude => Vendor::Claude.check_folder(module, folder).await?,
                    LaunchStyle::Codex => {
                        Vendor::Codex.check_folder(module, folder).await?;
                        briefing += &codex::instructions(&module.runner, folder).await;
                    }
                }
                module
                    .signed_in(context, module.command(&self.words), secrets)
                    .await?
            }
            None => (
                Command::new(&self.words[0]).args(&self.words[1..]),
                Relays::default(),
            ),
        };
        let provider = match (&self.module, self.style) {
            (Some(module), LaunchStyle::Codex) => {
                Provider::choose(module, &relays, Purpose::Launch).await?
            }
            _ => None,
        };
        let command = command
            .args(style::arguments(
                self.style,
                &context.mcp_url(),
                &briefing,
                folder,
                self.model.as_deref(),
            ))
            .args(provider.iter().flat_map(Provider::arguments))
            .current_dir(folder)
            .envs(author)
            .envs(context.environment(identity, goal))
            .envs(self.model.as_ref().map(|model| ("AGORA_MODEL", model)))
            .envs(worktree.into_iter().flat_map(port_variables));
        Ok((command, relays))
    }
}

type Pipe = tokio::net::unix::pipe::Receiver;

/// Gives the process, its text, and its JSON lines if its style has any.
pub async fn spawn(
    runner: &Runner,
    command: Command,
    style: LaunchStyle,
    prompt: &str,
) -> io::Result<(agora_runner::Process, Pipe, Option<Pipe>)> {
    if style == LaunchStyle::Plain {
        let (command, text) = command.pipe_from(&[1, 2])?;
        return Ok((runner.spawn(command).await?, text, None));
    }
    let (command, mut input) = command.pipe_to(0)?;
    let (command, records) = command.pipe_from(&[1])?;
    let (command, text) = command.pipe_from(&[2])?;
    let prompt = style::input(style, prompt);
    tokio::spawn(async move { input.write_all(prompt.as_bytes()).await });
    Ok((runner.spawn(command).await?, text, Some(records)))
}
