//! Puts the checkout on a task's branch, and recovers when that is cut off.
//!
//! Git writes a branch's files one by one, so a switch that is killed leaves some of them behind. They would look like
//! unsaved work and block every task. The journal therefore names each switch's target for as long as it is under way.

use std::collections::HashSet;

use agora_api::agents::{Delivery, Occasion, Terminal, leftovers_branch};
use agora_api::{Code, Result};

use super::Loop;
use super::kernel::Outcome;
use super::queue::Assignment;
use super::run::blocked;
use crate::PATIENCE;
use crate::git::Git;
use crate::github::Forge;

const STASH_MESSAGE: &str = "Files that Agora's interrupted switch of branch left";

impl Loop {
    /// The commit at which the task's branch is to stand. It brings the task's memo up to date with the host.
    ///
    /// A task that was begun before keeps its branch, and a new one starts at the newest commit. A branch with an open
    /// pull request follows the host's, unless it has commits that are not there yet.
    pub(super) async fn starting_point(
        &self,
        git: &Git,
        forge: &Forge,
        task: &mut Assignment,
    ) -> Result<String, Outcome> {
        let newest = self.fetch(git, None).await?;
        let mut has_open_pull = task.occasion == Occasion::Reviewed;
        if let Some(pull) = task.memo.pull.as_ref().filter(|_| !has_open_pull) {
            let pull = self.ask_host(forge, async |client| client.pull(pull.number).await);
            has_open_pull = pull.await?.is_open();
        }
        if has_open_pull {
            let theirs = self
                .fetch(git, Some(&task.memo.branch(task.number)))
                .await?;
            return follow_host(git, task, theirs).await.map_err(blocked);
        }
        if task.is_newly_reopened {
            let delivery = self.context.settings().delivery;
            begin_again(git, task, &newest, delivery)
                .await
                .map_err(blocked)?;
        }
        let tip = git
            .tip(&task.memo.branch(task.number))
            .await
            .map_err(blocked)?;
        match tip {
            Some(tip) if !task.is_newly_reopened => Ok(tip),
            Some(tip) if !git.is_ancestor(&tip, &newest).await.map_err(blocked)? => Ok(tip),
            _ => Ok(newest),
        }
    }

    pub(super) async fn fetch(&self, git: &Git, branch: Option<&str>) -> Result<String, Outcome> {
        let fetched = self.context.fetch(git, branch).await;
        fetched.map_err(|error| Outcome::passing(Terminal::BlockedHostUnavailable, error.message))
    }

    /// Puts the checkout on `branch` at `target`, with that task's own leftovers and no other's. It gives a sentence
    /// about those for the agent.
    pub(super) async fn occupy(
        &self,
        git: &Git,
        branch: &str,
        target: &str,
        has_leftovers: bool,
    ) -> Result<String> {
        let earlier = git.branch().await;
        let stays = earlier.as_deref() == Some(branch)
            && git.commit("HEAD").await?.as_deref() == Some(target);
        // Putting saved work back overwrites files, so those must be saved first too.
        let changes_files = !stays || self.journal.get().leftovers.contains_key(branch);
        if let Some(earlier) = earlier.filter(|_| has_leftovers && changes_files) {
            self.set_leftovers_aside(git, &earlier).await?;
        }
        let (occupant, switching_to) = (Some(branch.into()), (!stays).then(|| target.into()));
        self.journal
            .update(|journal| (journal.occupant, journal.switching_to) = (occupant, switching_to))
            .await?;
        if !stays {
            let step = format!("switch to branch {branch}");
            let switch = [
                "switch",
                "--quiet",
                "--no-overwrite-ignore",
                "--force-create",
                branch,
                target,
            ];
            let mut switched = git.run(&step, &switch).await;
            if switched
                .as_ref()
                .is_err_and(|error| error.message.contains("untracked"))
            {
                self.move_obstacles(git, target).await?;
                switched = git.run(&step, &switch).await;
            }
            let was_cut_off = switched
                .as_ref()
                .is_err_and(|error| error.code != Code::Refused);
            if !was_cut_off {
                self.end_switch().await?;
            }
            switched?;
            self.move_strays(git).await?;
        }
        self.put_leftovers_back(git, branch).await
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
            self.end_switch().await
        };
        if let Some(Err(error)) = self.context.closing.run_until_cancelled(undo).await {
            tracing::warn!(%error, "could not undo an interrupted switch of branch");
        }
    }

    async fn end_switch(&self) -> Result<()> {
        self.journal
            .update(|journal| journal.switching_to = None)
            .await
    }
}

/// The starting point of a branch that is at `theirs` on the host, where people may have added to it or rewritten it.
async fn follow_host(git: &Git, task: &mut Assignment, theirs: String) -> Result<String> {
    let branch = task.memo.branch(task.number);
    let pushed = task.memo.pushed.clone().unwrap_or(theirs.clone());
    if let Some(own) = git.tip(&branch).await?
        && !git.is_ancestor(&own, &theirs).await?
        && !git.is_ancestor(&own, &pushed).await?
    {
        // The delivery joins the two, provided that it can.
        if git.is_ancestor(&pushed, &theirs).await?
            && git.merged_tree(&own, &theirs).await?.is_some()
        {
            return Ok(own);
        }
        let kept = format!("{}-unpushed-{own:.7}", leftovers_branch(&branch));
        git.run(
            "keep the commits that were not pushed",
            &["branch", "--force", &kept, &own],
        )
        .await?;
        task.notes += &format!(
            "An earlier run's commits could not be pushed, as people had changed the branch. They are on the branch \
             {kept}. Redo what is still needed of them.\n"
        );
        task.memo.undelivered = None;
    }
    task.memo.commit = Some(theirs.clone());
    task.memo.pushed = Some(theirs.clone());
    Ok(theirs)
}

/// Chooses the branch of a reopened issue that has no open pull request, and which of its commits count as new.
async fn begin_again(
    git: &Git,
    task: &mut Assignment,
    newest: &str,
    delivery: Delivery,
) -> Result<()> {
    let tip = git.tip(&task.memo.branch(task.number)).await?;
    let mut own = None;
    if let Some(tip) = tip
        && !git.is_ancestor(&tip, newest).await?
    {
        own = Some(tip);
    }
    let is_squashed = match &own {
        Some(own) => has_changes_of(git, newest, own).await?,
        None => false,
    };
    if task.memo.pull.is_some() || is_squashed {
        task.memo = task.memo.clone().with_next_branch();
    } else if own.is_none() || delivery == Delivery::PullRequest {
        // Nothing of the branch is in a pull request yet, so all of it is still to be delivered.
        task.memo.commit = None;
    } else {
        task.memo.commit = task.memo.commit.take().or(own);
    }
    Ok(())
}

/// Whether merging `tip` into `newest` would change no file.
async fn has_changes_of(git: &Git, newest: &str, tip: &str) -> Result<bool> {
    match git.merged_tree(newest, tip).await? {
        Some(tree) => git.have_same_files(&tree, newest).await,
        None => Ok(false),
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
