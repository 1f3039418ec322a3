//! What a run has changed: finding it out when the run ends, and showing it later.

use std::io;

use agora_api::agents::{BundleQuery, Diff, RunDiff, Work};
use agora_api::{Code, Error, Result};
use bytes::Bytes;
use futures::stream::BoxStream;

use super::Loop;
use super::journal::Current;
use crate::PATIENCE;
use crate::git::Git;

const DIFF_BYTES: usize = 512 << 10;

impl Loop {
    pub async fn diff(&self, id: u64) -> Result<RunDiff> {
        let journal = self.journal.get();
        let Some(run) = journal.runs.iter().find(|run| run.id == id) else {
            return Err(Error::new(
                Code::NotFound,
                format!("there is no run {id} among the last 50"),
            ));
        };
        let git = self.checkout().await?;
        let work = match &run.work {
            Some(work) => work.clone(),
            None => measure(&git, &run.task.branch, None, None).await?,
        };
        let uncommitted = match &work.uncommitted {
            Some(saved) => Some(diff(&git, &format!("{saved}^"), saved).await?),
            None => None,
        };
        Ok(RunDiff {
            committed: diff(&git, &work.base, &work.commit).await?,
            uncommitted,
        })
    }

    pub async fn bundle(
        &self,
        query: &BundleQuery,
    ) -> Result<BoxStream<'static, io::Result<Bytes>>> {
        self.checkout()
            .await?
            .bundle(&query.branch, query.whole)
            .await
    }

    /// Call once the run's agent has gone. It gives `None` if the workspace is stopping, or git fails.
    pub(super) async fn survey(&self, run: &Current) -> Option<Work> {
        let survey = self
            .context
            .closing
            .run_until_cancelled(self.try_to_survey(run));
        let failed =
            |error: &Error| tracing::warn!(%error, "could not find out what a run changed");
        survey.await?.inspect_err(failed).ok()
    }

    /// Makes up for a survey that a suspend or a crash prevented.
    pub(super) async fn survey_late(&self) {
        let Some(run) = self.journal.get().unsurveyed.clone() else {
            return;
        };
        let work = self.survey(&run).await;
        if self.context.closing.is_cancelled() {
            return;
        }
        let _ = self
            .journal
            .update(|journal| {
                journal.unsurveyed = None;
                if let Some(latest) = journal.runs.first_mut() {
                    latest.work = work;
                }
            })
            .await;
        self.show();
    }

    async fn try_to_survey(&self, Current { task, start, .. }: &Current) -> Result<Work> {
        let git = self.repository(crate::START_PATIENCE).await;
        let git = git.map_err(|why| Error::new(Code::Conflict, why))?;
        self.context.remove_abandoned_locks(&git).await;
        let uncommitted = if git.unsaved_work(false).await?.is_none() {
            self.quit_operations(&git).await?;
            // From now on, uncommitted work on this branch is a person's.
            self.journal
                .update(|journal| journal.occupant = None)
                .await?;
            None
        } else if git.branch().await.as_ref() == Some(&task.branch) {
            Some(self.save_leftovers(&git, &task.branch).await?)
        } else {
            // The agent has left its branch, so later nothing would say that this work is the task's.
            Some(self.set_leftovers_aside(&git, &task.branch).await?)
        };
        measure(&git, &task.branch, start.clone(), uncommitted).await
    }

    async fn checkout(&self) -> Result<Git> {
        let git = self.context.checked_out(PATIENCE).await?;
        git.ok_or_else(|| Error::new(Code::Conflict, "the workspace has no repository"))
    }
}

async fn measure(
    git: &Git,
    branch: &str,
    start: Option<String>,
    uncommitted: Option<String>,
) -> Result<Work> {
    let missing = |what| Error::new(Code::NotFound, format!("the branch {branch} {what}"));
    let commit = git
        .tip(branch)
        .await?
        .ok_or_else(|| missing("no longer exists"))?;
    let base = match start {
        Some(start) => start,
        None => git
            .fork_point(&commit)
            .await?
            .ok_or_else(|| missing("shares no commit with the repository's own"))?,
    };
    let step = "count a run's changes";
    let commits = git
        .run(step, &["rev-list", "--count", &format!("{base}..{commit}")])
        .await?;
    // This is " 2 files changed, 5 insertions(+), 1 deletion(-)", without the parts that are zero.
    let totals = git
        .run(
            step,
            &["diff-tree", "-r", "-M", "--shortstat", &base, &commit],
        )
        .await?;
    let total = |what: &str| {
        let part = totals.split(',').find(|part| part.contains(what));
        part.and_then(|part| part.split_whitespace().next()?.parse().ok())
            .unwrap_or(0)
    };
    Ok(Work {
        commits: commits.parse().unwrap_or(0),
        files: total("file"),
        additions: total("insertion"),
        deletions: total("deletion"),
        base,
        commit,
        uncommitted,
    })
}

/// `diff-tree` runs no program that the checkout's settings name, and has the same form whatever they say.
async fn diff(git: &Git, from: &str, to: &str) -> Result<Diff> {
    let args = [
        "-c",
        "core.quotePath=false",
        "diff-tree",
        "-r",
        "-M",
        "--patch",
        from,
        to,
    ];
    let mut patch = git.run_exactly("show a run's changes", &args).await?;
    let truncated = patch.len() > DIFF_BYTES;
    if truncated {
        let kept = &patch[..patch.floor_char_boundary(DIFF_BYTES)];
        patch.truncate(kept.rfind('\n').map_or(0, |end| end + 1));
    }
    Ok(Diff { patch, truncated })
}
