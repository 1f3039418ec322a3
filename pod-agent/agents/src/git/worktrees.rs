//! Cursors' own worktrees and port ranges. A worktree is removed only when git holds all that is in it.

use std::collections::BTreeMap;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use agora_api::agents::{OwnWorktree, Worktree};
use agora_api::{Code, CursorId, Error, Result};
use agora_runner::Root;
use serde::{Deserialize, Serialize};

use super::{Git, check_revision};
use crate::Stored;
use crate::context::Context;

pub const FOLDER: &str = "worktrees";
/// The ranges end below the ports that the kernel hands out.
const FIRST_PORT: u16 = 20_000;
const RANGES: u16 = 1000;
const PORTS_EACH: u16 = 10;

pub struct Worktrees {
    context: Arc<Context>,
    held: Stored<BTreeMap<CursorId, Held>>,
    /// Git takes no lock against two changes to one repository's worktrees.
    changing: tokio::sync::Mutex<()>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Held {
    repository: PathBuf,
    worktree: OwnWorktree,
    /// The commit that its branch was made at, unless the branch was there before.
    made_at: Option<String>,
    /// Git has not finished making it. Nobody has been told of it, so it holds no work.
    #[serde(default)]
    unfinished: bool,
}

impl Worktrees {
    pub fn open(context: Arc<Context>, folder: &Path) -> Result<Self> {
        Ok(Self {
            context,
            held: Stored::open(folder.join("worktrees.json"))?,
            changing: Default::default(),
        })
    }

    pub fn of(&self, cursor: &CursorId) -> Option<OwnWorktree> {
        self.held
            .get()
            .get(cursor)
            .filter(|held| !held.unfinished)
            .map(|held| held.worktree.clone())
    }

    /// Whether it has a worktree, finished or not.
    pub fn is_holder(&self, cursor: &CursorId) -> bool {
        self.held.get().contains_key(cursor)
    }

    pub fn holders(&self) -> Vec<CursorId> {
        self.held.get().keys().cloned().collect()
    }

    pub async fn create(
        &self,
        cursor: &CursorId,
        wanted: &Worktree,
        patience: Duration,
    ) -> Result<OwnWorktree> {
        let branch = wanted
            .branch
            .clone()
            .unwrap_or_else(|| format!("agora/{}", cursor.name()));
        check_revision("branch", &branch)?;
        wanted
            .base
            .as_deref()
            .map_or(Ok(()), |base| check_revision("base", base))?;
        let git = self.repository(wanted.repo.as_deref(), patience).await?;

        let _turn = self.changing.lock().await;
        self.context.remove_abandoned_locks(&git).await;
        let made_at = starting_point(&git, &branch, wanted.base.as_deref()).await?;
        let (path, first_port) = (self.free_path(cursor).await, self.free_ports()?);
        let worktree = OwnWorktree {
            path,
            branch,
            first_port,
            last_port: first_port + PORTS_EACH - 1,
        };
        let held = Held {
            repository: git.folder().into(),
            worktree: worktree.clone(),
            made_at,
            unfinished: true,
        };
        self.store(cursor, held.clone()).await?;

        let OwnWorktree { path, branch, .. } = &worktree;
        let add: &[&str] = match &held.made_at {
            Some(commit) => &[
                "worktree",
                "add",
                "--quiet",
                "--no-track",
                "-b",
                branch,
                "--",
                path,
                commit,
            ],
            None => &["worktree", "add", "--quiet", "--", path, branch],
        };
        let added = async {
            git.run(&format!("make a worktree on branch {branch}"), add)
                .await?;
            self.store(
                cursor,
                Held {
                    unfinished: false,
                    ..held.clone()
                },
            )
            .await
        };
        if let Err(error) = added.await {
            self.remove(cursor, true).await;
            return Err(error);
        }
        Ok(worktree)
    }

    /// Frees the cursor's ports, and removes its worktree unless that would lose anything. Its branch stays.
    pub async fn release(&self, cursor: &CursorId) {
        let _turn = self.changing.lock().await;
        if let Some(held) = self.held.get().get(cursor).filter(|held| held.unfinished) {
            // The git that was making it was killed, perhaps with its branch locked.
            self.context
                .remove_abandoned_locks(&Git::new(&self.context.desktop, &held.repository))
                .await;
        }
        self.remove(cursor, false).await;
    }

    /// For a cursor that never came to be: a branch that was made for it goes too.
    pub async fn undo(&self, cursor: &CursorId) {
        let _turn = self.changing.lock().await;
        self.remove(cursor, true).await;
    }

    async fn store(&self, cursor: &CursorId, held: Held) -> Result<()> {
        let cursor = cursor.clone();
        self.held
            .update(move |all| drop(all.insert(cursor, held)))
            .await
    }

    async fn remove(&self, cursor: &CursorId, with_branch: bool) {
        let Some(Held {
            repository,
            worktree,
            made_at,
            unfinished,
        }) = self.held.get().get(cursor).cloned()
        else {
            return;
        };
        let git = Git::new(&self.context.desktop, repository);
        if unfinished {
            // Git does not remove a folder that lacks its `.git` yet, and the second `--force` is for its mark of a
            // worktree that is being made.
            let _ = self
                .context
                .desktop
                .remove(Root::Home, &worktree.path)
                .await;
            let _ = git
                .ask(&[
                    "worktree",
                    "remove",
                    "--force",
                    "--force",
                    "--",
                    &worktree.path,
                ])
                .await;
        } else if let Ok(None) = Git::new(&self.context.desktop, &worktree.path)
            .unsaved_work(true)
            .await
        {
            // Without that check, git would delete ignored files, such as a `.env`.
            let _ = git.ask(&["worktree", "remove", "--", &worktree.path]).await;
        }
        if let Some(commit) = made_at.filter(|_| with_branch || unfinished) {
            let _ = git
                .ask(&[
                    "update-ref",
                    "-d",
                    &format!("refs/heads/{}", worktree.branch),
                    &commit,
                ])
                .await;
        }
        let cursor = cursor.clone();
        if let Err(error) = self.held.update(move |all| all.remove(&cursor)).await {
            tracing::warn!(%error, "could not forget a worktree");
        }
    }

    async fn repository(&self, repo: Option<&str>, patience: Duration) -> Result<Git> {
        let checkout = self.context.checked_out(patience).await;
        let Some(repo) = repo else {
            let none = || {
                Error::invalid(
                    "the workspace has no spec.repository, so worktree.repo must name a folder",
                )
            };
            return checkout?.ok_or_else(none);
        };
        let folder = self
            .context
            .desktop
            .resolve(Root::Home, repo.strip_prefix("~/").unwrap_or(repo))
            .await;
        let folder = folder.map_err(|error| {
            Error::invalid(format!("no repository at {repo:.200?} under home: {error}"))
        })?;
        let git = Git::new(&self.context.desktop, folder);
        // Git would otherwise settle for a repository in any folder above.
        match git.ask(&["rev-parse", "--show-prefix"]).await?.as_deref() {
            Some("") => Ok(git),
            _ => Err(Error::invalid(format!(
                "{repo:.200?} is not a git repository"
            ))),
        }
    }

    /// A cursor of the same name may have left its unsaved work there.
    async fn free_path(&self, cursor: &CursorId) -> String {
        let mut path = format!("{FOLDER}/{}", cursor.name());
        if self
            .context
            .desktop
            .describe(Root::Home, &path)
            .await
            .is_ok()
        {
            path = format!("{path}-{:08x}", rand::random::<u32>());
        }
        self.context
            .desktop
            .path(Root::Home)
            .join(path)
            .to_string_lossy()
            .into()
    }

    /// The search starts anywhere, since standalone workspaces on one machine share its ports.
    fn free_ports(&self) -> Result<u16> {
        let (held, start) = (self.held.get(), rand::random_range(0..RANGES));
        (start..start + RANGES)
            .map(|range| FIRST_PORT + range % RANGES * PORTS_EACH)
            .filter(|first| held.values().all(|held| held.worktree.first_port != *first))
            .find(|first| {
                (*first..first + PORTS_EACH)
                    .all(|port| TcpListener::bind(("127.0.0.1", port)).is_ok())
            })
            .ok_or_else(|| {
                Error::new(
                    Code::LimitReached,
                    format!("all {RANGES} port ranges are in use"),
                )
            })
    }
}

/// The commit to make `branch` at, or `None` if it exists and is free.
async fn starting_point(git: &Git, branch: &str, base: Option<&str>) -> Result<Option<String>> {
    let reference = format!("refs/heads/{branch}");
    if matches!(branch, "HEAD" | "@") || git.ask(&["check-ref-format", &reference]).await?.is_none()
    {
        return Err(Error::invalid(format!(
            "{branch:?} is not a valid branch name"
        )));
    }
    if git.commit(&reference).await?.is_some() {
        return match git
            .run(
                "list worktrees",
                &["for-each-ref", "--format=%(worktreepath)", &reference],
            )
            .await?
        {
            free if free.is_empty() => Ok(None),
            user => Err(Error::new(
                Code::Conflict,
                format!("branch {branch} is in use at {user}; choose another"),
            )),
        };
    }
    // A fresh clone has only one local branch.
    let candidates = match base {
        Some(base) => [base.into(), format!("refs/remotes/origin/{base}")],
        None => [format!("refs/remotes/origin/{branch}"), "HEAD".into()],
    };
    for candidate in candidates {
        if let Some(commit) = git.commit(&candidate).await? {
            return Ok(Some(commit));
        }
    }
    Err(Error::invalid(format!(
        "the base {} is not a commit of the repository",
        base.unwrap_or("HEAD")
    )))
}
