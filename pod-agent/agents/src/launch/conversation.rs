//! Deletes the conversations that Claude Code and Codex save in their module's home, once their cursors have ended.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use agora_api::agents::LaunchStyle;
use agora_api::{Error, Result};
use agora_runner::Root;
use serde::{Deserialize, Serialize};

use super::Launcher;
use crate::PATIENCE;
use crate::context::Context;
use crate::modules::{Module, Purpose};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub module: String,
    pub style: LaunchStyle,
    pub id: String,
}

/// A program prints its conversation's id, which later becomes an argument and a file's name. So only a UUID is taken.
pub fn is_id(text: &str) -> bool {
    let lengths = text.split('-').map(str::len);
    lengths.eq([8, 4, 4, 4, 12]) && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

impl Launcher {
    /// Works in the background. What it cannot reach is tried again when the next agent ends, or in the next pod.
    pub(crate) fn delete_conversations(self: &Arc<Self>) {
        let launcher = self.clone();
        let delete = async move {
            let _turn = launcher.saved.deleting.lock().await;
            for conversation in launcher.saved.discarded() {
                match conversation.delete(&launcher.context).await {
                    Ok(()) => launcher.saved.note_deleted(conversation).await,
                    Err(error) => {
                        tracing::debug!(module = conversation.module, %error, "could not delete a conversation yet");
                    }
                }
            }
        };
        tokio::spawn(
            self.context
                .closing
                .clone()
                .run_until_cancelled_owned(delete),
        );
    }
}

impl Conversation {
    async fn delete(&self, context: &Context) -> Result<()> {
        let module = context
            .modules
            .get(&context.declared(), &self.module, Purpose::Launch, PATIENCE)
            .await?;
        let deleted = match self.style {
            LaunchStyle::Plain => Ok(()),
            LaunchStyle::Claude => {
                let environment = module.environment().await?;
                let home = environment
                    .get("CLAUDE_CONFIG_DIR")
                    .map_or(".claude", String::as_str);
                delete_claudes(&module, &Path::new(home).join("projects"), &self.id).await
            }
            LaunchStyle::Codex => delete_codexs(&module, &self.id).await,
        };
        deleted.map_err(|error| Error::io("could not delete a conversation", &error))
    }
}

/// Claude has a folder in `projects` for each working folder. A conversation is a file there, and
/// may have a folder of long tool results beside it.
async fn delete_claudes(module: &Module, projects: &Path, id: &str) -> io::Result<()> {
    let runner = &module.runner;
    let entries = match runner.list(Root::Profile, projects).await {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        listed => listed?,
    };
    for entry in entries.iter().filter(|entry| entry.folder) {
        let project = projects.join(&entry.name);
        let file = project.join(format!("{id}.jsonl"));
        if runner.describe(Root::Profile, &file).await.is_err() {
            continue;
        }
        runner.remove(Root::Profile, project.join(id)).await?;
        runner.remove(Root::Profile, file).await?;
        // Each worktree would leave an empty folder. `rmdir` spares one that another agent has just written to.
        let folder = runner.path(Root::Profile).join(project);
        let remove = module.command(&["rmdir", "--", &folder.to_string_lossy()]);
        let _ = runner.output(remove, PATIENCE).await;
    }
    Ok(())
}

/// Codex also keeps a conversation in its databases, so only it can delete one.
async fn delete_codexs(module: &Module, id: &str) -> io::Result<()> {
    let words = module.spec.launch.clone().unwrap_or_default().command;
    let command = module
        .command(&words)
        .args(["delete", "--force", "--config=features.plugins=false", id])
        // In the workspace's home it would read settings that any agent can write.
        .current_dir(module.runner.path(Root::Profile));
    let exit = module.runner.output(command, PATIENCE).await?.exit;
    if !exit.success() {
        // It also fails for a conversation that it never saved, so trying again would not end.
        tracing::warn!(module = module.spec.id, %exit, "Codex did not delete a conversation");
    }
    Ok(())
}
