//! Lock files that a killed git has left in a repository.
//!
//! Git locks a file by making `FILE.lock`, and removes that itself. After a crash, a SIGKILL or a copy of a running
//! workspace the lock stays, and git refuses to change the file until someone removes it. A lock does not name its
//! owner, so it counts as abandoned only if it outlasts a moment at which no git runs in any container.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use agora_runner::{Command, Root};
use tokio::time::{Instant, sleep};

use super::Git;
use crate::context::Context;

/// How long to wait for a moment without any git. After that the locks stay, and git's own error names the one in its way.
const PATIENCE: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(50);
/// Editors and libraries take git's locks under other process names, but only briefly.
const LONGEST_FOREIGN_HOLD: Duration = Duration::from_secs(1);
const SEARCH_LIMIT: Duration = Duration::from_secs(10);
/// The folders of `.git` in which git takes locks. Other programs keep files of the same name in folders of their own.
const LOCKING_FOLDERS: [&str; 5] = ["refs", "logs", "reftable", "worktrees", "modules"];

#[derive(PartialEq)]
struct Lock {
    path: PathBuf,
    /// This tells a lock from a later one at the same path.
    modified: SystemTime,
}

impl Context {
    /// Call this before changing a repository. It waits only if it finds a lock.
    pub async fn remove_abandoned_locks(&self, git: &Git) {
        if let Err(error) = self.try_to_remove_locks(git).await {
            tracing::warn!(%error, repository = %git.folder().display(), "could not look for abandoned git locks");
        }
    }

    async fn try_to_remove_locks(&self, git: &Git) -> io::Result<()> {
        let before = locks(git).await?;
        if before.is_empty() || !self.wait_for_no_git().await? {
            return Ok(());
        }
        sleep(LONGEST_FOREIGN_HOLD).await;
        for lock in locks(git).await? {
            if before.contains(&lock) {
                tracing::info!(path = %lock.path.display(), "removing a lock that a killed git left");
                self.desktop.remove(Root::Home, &lock.path).await?;
            }
        }
        Ok(())
    }

    /// Says whether such a moment came in time.
    async fn wait_for_no_git(&self) -> io::Result<bool> {
        let deadline = Instant::now() + PATIENCE;
        while self.is_git_running().await? {
            if Instant::now() > deadline {
                return Ok(false);
            }
            sleep(RETRY).await;
        }
        Ok(true)
    }

    async fn is_git_running(&self) -> io::Result<bool> {
        for module in self.modules.runners() {
            // A module's programs end with its runner's connection.
            if module.is_connected() && module.is_running("git").await? {
                return Ok(true);
            }
        }
        self.desktop.is_running("git").await
    }
}

/// The locks of the repository and of all its worktrees.
async fn locks(git: &Git) -> io::Result<Vec<Lock>> {
    let Some(common) = git
        .ask(&["rev-parse", "--git-common-dir"])
        .await
        .map_err(io::Error::other)?
    else {
        return Ok(Vec::new());
    };
    let common = git.folder.join(common);
    let find = Command::new("find")
        .args([".", "-path", "./objects", "-prune", "-o", "-type", "f"])
        .args([
            "(",
            "-name",
            "*.lock",
            "-o",
            "-name",
            "packed-refs.new",
            ")",
            "-print0",
        ])
        .current_dir(&common);
    let found = git.runner.output(find, SEARCH_LIMIT).await?;
    let mut locks = Vec::new();
    for path in found
        .stdout
        .split_terminator('\0')
        .filter(|path| is_gits_own(Path::new(path)))
    {
        let path = common.join(path);
        // Its owner may have removed it since the search.
        if let Ok(entry) = git.runner.describe(Root::Home, &path).await {
            locks.push(Lock {
                path,
                modified: entry.modified,
            });
        }
    }
    Ok(locks)
}

/// `path` is as `find` prints it, relative to `.git`.
fn is_gits_own(path: &Path) -> bool {
    let Ok(path) = path.strip_prefix(".") else {
        return false;
    };
    path.components().count() == 1
        || LOCKING_FOLDERS
            .iter()
            .any(|folder| path.starts_with(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_locks_of_other_programs_are_not_gits() {
        for own in [
            "./index.lock",
            "./refs/heads/a/b.lock",
            "./worktrees/one/HEAD.lock",
            "./modules/lib/index.lock",
        ] {
            assert!(is_gits_own(Path::new(own)), "{own}");
        }
        for other in ["./gitbutler/project.lock", "./refs-cache/a.lock", ""] {
            assert!(!is_gits_own(Path::new(other)), "{other}");
        }
    }
}
