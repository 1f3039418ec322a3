//! Puts the checkout on a task's branch, and recovers when that is cut off.
//!
//! Git writes a branch's files one by one, so a switch that is killed leaves some of them behind. They would look like
//! unsaved work and block every task. The journal therefore names each switch's target for as long as it is under way.

use std::collections::HashSet;

use agora_api::agents::Terminal;
use agora_api::{Code, Result};

use super::Loop;
use super::kernel::Outcome;
use super::run::blocked;
use crate::PATIENCE;
use crate::git::Git;

const STASH_MESSAGE: &str = "Files that Agora's interrupted switch of branch left";

impl Loop {
    /// A task that was begun before keeps its branch as it is. A new one starts at the newest commit.
    pub(super) async fn switch(&self, git: &Git, branch: &str) -> Result<(), Outcome> {
        self.context.remove_abandoned_locks(git).await;
        let existing = git
            .commit(&format!("refs/heads/{branch}"))
            .await
            .map_err(blocked)?;
        let target = match &existing {
            Some(commit) => commit.clone(),
            None => {
                let fetched = self.context.fetch(git).await;
                fetched.map_err(|error| {
                    Outcome::passing(Terminal::BlockedHostUnavailable, error.message)
                })?
            }
        };
        let mut args = vec!["switch", "--quiet", "--no-overwrite-ignore"];
        match existing {
            Some(_) => args.push(branch),
            None => args.extend(["--create", branch, &target]),
        }

        self.note_switch(Some(target.clone()))
            .await
            .map_err(blocked)?;
        let switched = git.run(&format!("switch to branch {branch}"), &args).await;
        let was_cut_off = switched
            .as_ref()
            .is_err_and(|error| error.code != Code::Refused);
        if !was_cut_off {
            self.note_switch(None).await.map_err(blocked)?;
        }
        switched.map(drop).map_err(blocked)
    }

    /// Does nothing unless the journal names a switch. After a failure it still does, so the next call tries again.
    pub(super) async fn undo_interrupted_switch(&self) {
        let Some(target) = self.journal.get().switching_to.clone() else {
            return;
        };
        let undo = async {
            if let Some(git) = self.context.checked_out(PATIENCE).await? {
                self.context.remove_abandoned_locks(&git).await;
                stash_remains(&git, &target).await?;
            }
            self.note_switch(None).await
        };
        if let Some(Err(error)) = self.context.closing.run_until_cancelled(undo).await {
            tracing::warn!(%error, "could not undo an interrupted switch of branch");
        }
    }

    async fn note_switch(&self, target: Option<String>) -> Result<()> {
        self.journal
            .update(|journal| journal.switching_to = target)
            .await
    }
}

/// Stashes the changed files, if a switch to `target` would have changed every one of them. Any other change is
/// somebody's work, and then all stay where they are. Somebody may have edited these too, so they are not discarded.
async fn stash_remains(git: &Git, target: &str) -> Result<()> {
    let step = "look for what a switch of branch left";
    let status = git
        .run(
            step,
            &[
                "status",
                "--porcelain=v1",
                "-z",
                "--no-renames",
                "--untracked-files=all",
            ],
        )
        .await?;
    if status.is_empty() {
        return Ok(());
    }
    let differing = git
        .run(
            step,
            &["diff-tree", "-r", "-z", "--name-only", "HEAD", target],
        )
        .await?;
    let differing: HashSet<_> = differing.split_terminator('\0').collect();
    // Each entry is two letters for the kind of change, a space, and the path.
    let mut changed = status
        .split_terminator('\0')
        .map(|entry| entry.get(3..).unwrap_or_default());
    if changed.all(|path| differing.contains(path)) {
        let stash = [
            "stash",
            "push",
            "--quiet",
            "--include-untracked",
            "--message",
            STASH_MESSAGE,
        ];
        git.run("stash what a switch of branch left", &stash)
            .await?;
    }
    Ok(())
}
