//! Takes one task's uncommitted work out of the checkout, so that it blocks no other task, and puts it back later.
//!
//! The work becomes a commit on a branch of its own. Each such commit has the one before it as a parent, so none is lost.
//! What git cannot commit, such as another repository, is moved to a folder in home.

use std::path::Path;

use agora_api::agents::leftovers_branch;
use agora_api::{Error, Result};
use agora_runner::Root;
use jiff::Timestamp;

use super::Loop;
use crate::git::Git;

const FOLDER: &str = "set-aside";
const STEP: &str = "set uncommitted work aside";
/// What marks an operation as under way in `.git`, and its command. Git switches no branch until that has been ended.
const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("rebase-apply", "am"),
    ("sequencer", "cherry-pick"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("MERGE_HEAD", "merge"),
];

impl Loop {
    /// Commits the checkout as it is to the leftovers of `branch`. It changes no file, and not the index.
    pub(super) async fn save_leftovers(&self, git: &Git, branch: &str) -> Result<String> {
        let git = git.with(self.context.own_author_variables());
        let index = git.folder().join(".git/agora-index");
        let aside = git.with(vec![(
            "GIT_INDEX_FILE".into(),
            index.to_string_lossy().into(),
        )]);
        // An index with conflicts has no tree.
        let staged = git.ask(&["write-tree"]).await?;
        aside
            .run(STEP, &["read-tree", staged.as_deref().unwrap_or("HEAD")])
            .await?;
        // What this cannot add is not in the commit, and so is moved to the folder before the checkout is cleared.
        aside.ask(&["add", "--all", "--ignore-errors"]).await?;
        let tree = aside.run(STEP, &["write-tree"]).await?;

        let leftovers = leftovers_branch(branch);
        let mut parents = vec!["HEAD".to_owned()];
        if let Some(staged) = staged
            && staged != tree
            && !git.have_same_files(&staged, "HEAD").await?
        {
            parents.push(
                git.commit_tree(&staged, &["HEAD"], "What was staged")
                    .await?,
            );
        }
        parents.extend(git.tip(&leftovers).await?);
        let parents: Vec<_> = parents.iter().map(String::as_str).collect();
        let commit = git
            .commit_tree(&tree, &parents, &format!("Uncommitted work on {branch}"))
            .await?;
        git.run(
            STEP,
            &["update-ref", &format!("refs/heads/{leftovers}"), &commit],
        )
        .await?;
        Ok(commit)
    }

    /// Leaves the checkout clean. It gives the commit that has the work.
    pub(super) async fn set_leftovers_aside(&self, git: &Git, branch: &str) -> Result<String> {
        let commit = self.save_leftovers(git, branch).await?;
        let (key, saved) = (branch.to_owned(), commit.clone());
        // An entry that is there already is from an attempt that was cut off, and has more of the work.
        self.journal
            .update(|journal| _ = journal.leftovers.entry(key).or_insert(saved))
            .await?;
        // Once the index lists the new files, a reset removes exactly those that have been saved.
        git.run(STEP, &["read-tree", &commit]).await?;
        let unsaved = [
            "diff",
            "--name-only",
            "-z",
            "--diff-filter=d",
            "--ignore-submodules=all",
        ];
        let unsaved = git.run_exactly(STEP, &unsaved).await?;
        self.move_and_reset(git, unsaved.split_terminator('\0').collect())
            .await?;
        self.quit_operations(git).await?;
        self.move_strays(git).await?;
        Ok(commit)
    }

    /// Call on `branch`. It gives a sentence for the agent, if the task had leftovers.
    pub(super) async fn put_leftovers_back(&self, git: &Git, branch: &str) -> Result<String> {
        let Some(commit) = self.journal.get().leftovers.get(branch).cloned() else {
            return Ok(String::new());
        };
        let step = "put uncommitted work back";
        let note = if git.commit(&format!("{commit}^")).await? == git.commit("HEAD").await? {
            git.run(step, &["read-tree", "-u", "--reset", &commit])
                .await?;
            git.run(step, &["reset", "--quiet"]).await?;
            "The uncommitted changes in the checkout are from an earlier attempt at this task.\n"
                .into()
        } else {
            format!(
                "An earlier attempt left uncommitted work, which is on the branch {}.\n",
                leftovers_branch(branch)
            )
        };
        let key = branch.to_owned();
        self.journal
            .update(move |journal| journal.leftovers.remove(&key))
            .await?;
        Ok(note)
    }

    /// Ends a merge, a rebase or the like that an agent left halfway. It changes no file.
    pub(super) async fn quit_operations(&self, git: &Git) -> Result<()> {
        let entries = self
            .context
            .desktop
            .list(Root::Home, git.folder().join(".git"))
            .await;
        let entries = entries.map_err(|error| Error::io("could not look into .git", &error))?;
        for (mark, command) in OPERATIONS {
            if entries.iter().any(|entry| entry.name == mark) {
                git.ask(&[command, "--quit"]).await?;
            }
        }
        Ok(())
    }

    /// Moves away whatever keeps the checkout from being clean. After a switch, that is the files which only the earlier
    /// branch ignored, and which the next agent would otherwise commit.
    pub(super) async fn move_strays(&self, git: &Git) -> Result<()> {
        let status = [
            "status",
            "--porcelain=v1",
            "-z",
            "--no-renames",
            "--untracked-files=normal",
            "--ignore-submodules=none",
        ];
        let status = git.run(STEP, &status).await?;
        if status.is_empty() {
            return Ok(());
        }
        let paths = status
            .split_terminator('\0')
            .filter_map(|entry| entry.get(3..));
        self.move_and_reset(git, paths.collect()).await
    }

    /// Moves away the ignored files that are where `target` has files of its own. Call it in a clean checkout.
    pub(super) async fn move_obstacles(&self, git: &Git, target: &str) -> Result<()> {
        let added = [
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--diff-filter=A",
            "HEAD",
            target,
        ];
        let added = git.run_exactly(STEP, &added).await?;
        let mut obstacles = Vec::new();
        for path in added.split_terminator('\0') {
            if self
                .context
                .desktop
                .describe(Root::Home, git.folder().join(path))
                .await
                .is_ok()
            {
                obstacles.push(path);
            }
        }
        self.move_and_reset(git, obstacles).await
    }

    /// Moves `paths` to a new folder in home, and then makes the tracked files what `HEAD` has.
    async fn move_and_reset(&self, git: &Git, paths: Vec<&str>) -> Result<()> {
        let folder = Path::new(FOLDER).join(
            Timestamp::now()
                .strftime("%Y-%m-%dT%H-%M-%S%.3f")
                .to_string(),
        );
        let desktop = &self.context.desktop;
        for path in paths {
            let path = path.trim_end_matches('/');
            let failed =
                |error| Error::io(format!("could not move {path:.200} to ~/{FOLDER}"), &error);
            let target = folder.join(path);
            // Writing a file is how the runner makes folders.
            desktop
                .write(Root::Home, &target, "")
                .await
                .map_err(failed)?;
            desktop.remove(Root::Home, &target).await.map_err(failed)?;
            desktop
                .rename(Root::Home, git.folder().join(path), &target)
                .await
                .map_err(failed)?;
        }
        let reset = ["reset", "--quiet", "--hard", "--no-recurse-submodules"];
        git.run(STEP, &reset).await.map(drop)
    }
}
