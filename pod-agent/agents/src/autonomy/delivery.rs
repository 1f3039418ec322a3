//! Pushes a task's completed work, and opens its one pull request.
//!
//! Each step can be repeated, so a delivery that a crash cut off just starts again. A push of the same commit changes
//! nothing, and the journal says before a pull request is asked for how to recognise it afterwards.

use agora_api::agents::{Delivery, PullRequest, Repository, Terminal};

use super::Loop;
use super::briefing;
use super::journal::{Memo, Undelivered};
use super::kernel::Outcome;
use super::run::blocked;
use crate::START_PATIENCE;
use crate::git::{Git, PushFailure};
use crate::github::{Forge, NewPull, Queue, Trouble};

/// One attempt.
struct Attempt<'a> {
    owner: &'a Loop,
    forge: Forge,
    queue: Queue,
    memo: Memo,
    work: Undelivered,
}

impl Loop {
    /// Delivers the undelivered work of an issue, and records how that went.
    pub(super) async fn deliver(&self, queue: &str, number: u64) -> Outcome {
        let _awake = self.context.stay_awake();
        let memo = self
            .journal
            .get()
            .memo(queue, number)
            .cloned()
            .unwrap_or_default();
        let Some(work) = memo.undelivered.clone() else {
            return blocked("there is nothing to deliver");
        };
        let (summary, branch) = (work.summary.clone(), work.task.branch.clone());
        let attempt = async {
            let settings = self.context.settings();
            if !self.context.declared().switches.autonomy || settings.delivery == Delivery::None {
                return Err(Outcome::passing(
                    Terminal::Cancelled,
                    "autonomy or delivery was switched off",
                ));
            }
            let (forge, connected) = self.connect(&settings).await?;
            if connected.name != queue {
                return Err(blocked(
                    "the workspace is now connected to another repository",
                ));
            }
            let attempt = Attempt {
                owner: self,
                forge,
                queue: connected,
                memo,
                work,
            };
            attempt.deliver().await
        };
        let attempt = tokio::select! {
            biased;
            _ = self.stopped() => Err(Outcome::not_delivered_yet()),
            attempt = attempt => attempt.map_err(|failure| Outcome {
                reason: format!("{}. The work is safe on the branch {branch} in the workspace", failure.reason),
                ..failure
            }),
        };
        let (outcome, pull) = match attempt {
            Ok(pull) => (Outcome::settled(Terminal::Completed, summary), Some(pull)),
            Err(failure) => (failure, None),
        };
        let (queue, recorded) = (queue.to_owned(), outcome.clone());
        let record = self
            .journal
            .update(move |journal| journal.end_delivery(&queue, number, &recorded, pull));
        record.await.map_or_else(blocked, |()| outcome)
    }
}

impl Attempt<'_> {
    async fn deliver(&self) -> Result<PullRequest, Outcome> {
        match &self.memo.pull {
            Some(pull) => self.add_to(pull).await,
            None => self.open().await,
        }
    }

    async fn add_to(&self, link: &PullRequest) -> Result<PullRequest, Outcome> {
        let pull = self
            .owner
            .ask_host(&self.forge, async |client| client.pull(link.number).await)
            .await?;
        if pull.is_open() {
            self.push().await?;
        } else if pull.head.sha != self.work.commit {
            return Err(refused(format!(
                "the pull request {} was merged or closed meanwhile",
                link.url
            )));
        }
        Ok(pull.link())
    }

    async fn open(&self) -> Result<PullRequest, Outcome> {
        let task = &self.work.task;
        let (pulls, issue) = self
            .owner
            .ask_host(&self.forge, async |client| {
                Ok((
                    client.pulls_from(&self.queue, &task.branch).await?,
                    client.issue(task.number).await?,
                ))
            })
            .await?;
        if let Some(after) = self.memo.opening_after
            && let Some(own) = pulls.iter().find(|pull| pull.number > after)
        {
            return self.add_to(&own.link()).await;
        }
        if !issue.is_some_and(|issue| issue.is_open()) {
            let why = "the issue was closed meanwhile, so no pull request was opened";
            return Err(Outcome::settled(Terminal::Cancelled, why));
        }
        if let Some(other) = pulls.iter().find(|pull| pull.is_open()) {
            return Err(refused(format!(
                "a pull request that this workspace did not open already exists for the branch: {}",
                other.link().url
            )));
        }
        let repository = self.push().await?;

        let was_asked_before = self.memo.opening_after.is_some();
        let newest = pulls.iter().map(|pull| pull.number).max().unwrap_or(0);
        self.note(move |memo| memo.opening_after = Some(newest))
            .await?;
        let new = NewPull {
            title: &task.title,
            body: &briefing::description(task, &self.work.summary),
            head: &task.branch,
            base: repository
                .branch
                .as_ref()
                .unwrap_or(&self.queue.repository.default_branch),
            draft: true,
        };
        let failure = match self
            .owner
            .ask_host(&self.forge, async |client| client.open_pull(&new).await)
            .await
        {
            Ok(Ok(pull)) => return Ok(pull.link()),
            // The pull request may have been opened all the same.
            Err(unknown @ Trouble::Unavailable(_)) => return Err(unknown.into()),
            Ok(Err(why)) if was_asked_before && why.contains("already exists") => {
                return Err(Trouble::Unavailable(
                    "it does not list the new pull request yet".into(),
                )
                .into());
            }
            Ok(Err(why)) => refused(format!("the branch was pushed, but {why}")),
            Err(trouble) => trouble.into(),
        };
        if !was_asked_before {
            self.note(|memo| memo.opening_after = None).await?;
        }
        Err(failure)
    }

    /// Gives the repository that it pushed to.
    async fn push(&self) -> Result<Repository, Outcome> {
        let (owner, branch) = (self.owner, &self.work.task.branch);
        let repository = owner.may_deliver(&self.forge, &self.queue).await?;
        let git = owner.repository(START_PATIENCE).await.map_err(blocked)?;
        let mut own = self.work.commit.clone();
        if self.work.was_rejected {
            own = git.tip(branch).await.map_err(blocked)?.unwrap_or(own);
        }
        let mut commit = own.clone();
        let mut pushed = owner.context.push(&git, &repository, &commit, branch).await;
        if pushed == Err(PushFailure::Behind)
            && let Some(joined) = self.join_remote(&git, &own).await?
        {
            commit = joined;
            pushed = owner.context.push(&git, &repository, &commit, branch).await;
        }
        let why = match pushed {
            Ok(()) => {
                return self
                    .note(|memo| (memo.commit, memo.pushed) = (Some(own), Some(commit)))
                    .await
                    .map(|()| repository);
            }
            Err(PushFailure::Behind) => {
                "the host's branch has other commits, and Agora does not overwrite them".into()
            }
            Err(PushFailure::Rejected(why)) => why,
            Err(PushFailure::Denied(why)) => {
                owner.forget_login();
                return Err(blocked(format!("could not push {branch}: {why}")));
            }
            Err(PushFailure::Unavailable(why)) => {
                let why = format!("could not push {branch}: {why}");
                return Err(Outcome::passing(Terminal::BlockedHostUnavailable, why));
            }
        };
        let why = format!("the push of {branch} was rejected: {why}");
        Err(Outcome::settled(Terminal::BlockedPushRejected, why))
    }

    /// A commit that has both the work and what people have added to the host's branch, if one can be had without a
    /// conflict. A branch that they have rewritten is not merged, since that would bring back what they removed.
    async fn join_remote(&self, git: &Git, commit: &str) -> Result<Option<String>, Outcome> {
        let task = &self.work.task;
        let theirs = self.owner.fetch(git, Some(&task.branch)).await?;
        let join = async {
            if git.is_ancestor(commit, &theirs).await? {
                return Ok(Some(theirs.clone()));
            }
            let is_extended = match &self.memo.pushed {
                Some(pushed) => git.is_ancestor(pushed, &theirs).await?,
                None => false,
            };
            let Some(tree) = git
                .merged_tree(commit, &theirs)
                .await?
                .filter(|_| is_extended)
            else {
                return Ok(None);
            };
            let git = git.with(self.owner.context.own_author_variables());
            let message = format!("Merge the commits that were added to {}", task.branch);
            git.commit_tree(&tree, &[commit, &theirs], &message)
                .await
                .map(Some)
        };
        join.await.map_err(blocked)
    }

    async fn note(&self, change: impl FnOnce(&mut Memo) + Send + 'static) -> Result<(), Outcome> {
        let (queue, number) = (self.queue.name.clone(), self.work.task.number);
        let update = self
            .owner
            .journal
            .update(move |journal| change(journal.memo_mut(&queue, number)));
        update.await.map_err(blocked)
    }
}

fn refused(why: String) -> Outcome {
    Outcome::settled(Terminal::BlockedPullRequest, why)
}
