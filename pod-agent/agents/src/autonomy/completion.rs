//! `complete_task`, which is accepted only for work that is committed on the task's branch.

use agora_api::agents::Delivery;
use agora_api::tools::team::CompleteTask;
use agora_api::{Code, CursorId, Error, Result, limits};

use super::Loop;
use super::journal::{Current, Finished};
use crate::PATIENCE;
use crate::git::Git;

impl Loop {
    /// On disk before it returns, so the task is not run again. The reply is for the agent.
    pub async fn complete_task(&self, cursor: &CursorId, call: &CompleteTask) -> Result<String> {
        limits::check_size("the summary", &call.summary, limits::NOTE_BYTES)?;
        let current = self.task_of(cursor)?;
        let finished = self.finished_work(&current, call).await;
        let finished =
            finished.inspect_err(|refusal| *self.refusal.lock() = Some(refusal.message.clone()))?;
        let summary = match (call.summary.trim(), &finished) {
            ("", Finished::NoChange) => "the agent said that no change was needed",
            ("", _) => "the agent said that the task was done",
            (summary, _) => summary,
        };
        let summary = self.sessions.hide_secrets(summary);
        // The run may have been stopped while git was asked.
        self.task_of(cursor)?;
        if !self
            .journal
            .update(|journal| journal.complete(summary, finished))
            .await?
        {
            return Err(no_task());
        }
        self.completion.send_replace(());
        Ok("The task is recorded as complete. End your turn.".into())
    }

    fn task_of(&self, cursor: &CursorId) -> Result<Current> {
        // The agent may call before it hears that its turn is cancelled.
        if self.sessions.has_overstepped() {
            return Err(Error::new(
                Code::Conflict,
                "the policy has stopped this task",
            ));
        }
        let is_worker = self.worker.lock().as_ref() == Some(cursor);
        self.journal
            .get()
            .current
            .clone()
            .filter(|_| is_worker)
            .ok_or_else(no_task)
    }

    async fn finished_work(&self, current: &Current, call: &CompleteTask) -> Result<Finished> {
        let git = self.repository(PATIENCE).await.map_err(refusal)?;
        Ok(match self.new_work(&git, current).await? {
            Some(commit) => match self.context.settings().delivery {
                Delivery::None => Finished::Kept { commit },
                Delivery::PullRequest => Finished::ToDeliver { commit },
            },
            None if call.no_change_needed => Finished::NoChange,
            None => {
                return Err(refusal(format!(
                    "the branch {} has no new commit that changes a file. Commit your work, or if no change is \
                     needed, say why in the summary and set no_change_needed",
                    current.task.branch
                )));
            }
        })
    }

    /// The branch's commit, if it changes anything that no earlier run has completed.
    async fn new_work(&self, git: &Git, current: &Current) -> Result<Option<String>> {
        let branch = &current.task.branch;
        if git.branch().await.as_ref() != Some(branch) {
            return Err(refusal(format!(
                "the checkout is not on the branch {branch}. Switch to it, and commit your work there"
            )));
        }
        if let Some(work) = git.unsaved_work(false).await? {
            return Err(refusal(format!(
                "the checkout has {work}. Commit what belongs to the task, and remove the rest"
            )));
        }
        let tip = git.tip(branch).await?;
        let tip = tip.ok_or_else(|| refusal(format!("the branch {branch} has no commit")))?;
        let pushed = self
            .journal
            .get()
            .memo(&current.queue, current.task.number)
            .and_then(|memo| memo.pushed.clone());
        if let Some(start) = &current.start
            && pushed.is_some()
            && !git.is_ancestor(start, &tip).await?
        {
            return Err(refusal(format!(
                "commits that have been pushed were rewritten. Run `git reset --soft {start}`, and commit again"
            )));
        }
        let start = match &current.start {
            Some(start) => Some(start.clone()),
            None => git.fork_point(&tip).await?,
        };
        match start {
            Some(start) if git.have_same_files(&start, &tip).await? => Ok(None),
            _ => Ok(Some(tip)),
        }
    }
}

fn refusal(why: String) -> Error {
    Error::new(Code::Conflict, format!("the task is not complete: {why}"))
}

fn no_task() -> Error {
    Error::new(
        Code::Conflict,
        "this cursor has no task of the unattended loop at present",
    )
}
