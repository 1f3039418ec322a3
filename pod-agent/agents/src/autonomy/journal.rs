//! What the loop must remember across restarts, and the rules by which that changes. There is no IO here.

use std::collections::{BTreeMap, BTreeSet};

use agora_api::agents::{Occasion, PullRequest, Run, Task, Terminal};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::kernel::Outcome;

const RUNS_KEPT: usize = 50;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Journal {
    /// Issue numbers, by the name of their queue.
    pub done: BTreeMap<String, BTreeSet<u64>>,
    /// Tasks that ended badly. They are skipped until the loop is next activated, or a member asks again.
    pub set_aside: BTreeMap<String, BTreeSet<u64>>,
    pub queues: BTreeMap<String, QueueMemory>,
    /// An issue that was dealt with before this has no [`Memo`].
    pub memos_since: Option<Timestamp>,
    pub current: Option<Current>,
    /// The commit that the checkout is being switched to, until git has ended by itself.
    pub switching_to: Option<String>,
    /// The branch of the task to which any uncommitted work on that branch belongs.
    pub occupant: Option<String>,
    /// By a task's branch, the commit of its uncommitted work while that is out of the checkout.
    pub leftovers: BTreeMap<String, String>,
    /// The latest run's task, until the checkout has been searched for what it left.
    pub unsurveyed: Option<Current>,
    pub runs: Vec<Run>,
    pub terminal: Option<(Terminal, String)>,
    pub next_poll_at: Option<Timestamp>,
    /// The host's rate limit forbids any request before this.
    pub quiet_until: Option<Timestamp>,
    /// How often the limit has refused since the host last answered.
    pub limits_in_a_row: u32,
    /// How many runs in a row have found the model unavailable.
    pub outages_in_a_row: u32,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueMemory {
    pub memos: BTreeMap<u64, Memo>,
    /// Open issues that gave nothing to do. Each is looked at again only once it has changed.
    pub dismissed: BTreeMap<u64, Dismissal>,
    /// No pull request that last changed before this has a review to answer.
    pub reviewed_until: Option<Timestamp>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Dismissal {
    /// `None` if the issue had only just changed, since it may change again within that second.
    pub updated_at: Option<Timestamp>,
    /// Why its text may not be used, if that is the cause.
    pub objection: Option<String>,
}

/// What is known of an issue that has had a run.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memo {
    /// How many earlier branches the issue has had.
    pub spent_branches: u32,
    /// How often members had reopened it when its last run began.
    pub reopenings: usize,
    /// Whether it has been reopened since it was last completed.
    pub is_reopened: bool,
    /// Where the branch's completed work ends. Only later commits count as a run's own.
    pub commit: Option<String>,
    pub undelivered: Option<Undelivered>,
    /// Where the host's branch was last seen.
    pub pushed: Option<String>,
    /// Set before the host is asked for a pull request, to the highest number among the branch's earlier ones. If the
    /// reply is lost, one with a higher number is the one that was asked for.
    pub opening_after: Option<u64>,
    pub pull: Option<PullRequest>,
    /// The ids of the review's remarks that a run has completed.
    pub answered: BTreeSet<String>,
    /// The ids of those that the last run was given.
    pub attempted: BTreeSet<String>,
    /// How many runs have answered a review since the loop was last activated.
    pub review_runs: u32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Undelivered {
    pub run: u64,
    pub task: Task,
    pub commit: String,
    pub summary: String,
    /// After a rejection a person may mend the branch, so the next attempt takes it as it is then.
    pub was_rejected: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Current {
    pub queue: String,
    pub task: Task,
    /// The [`Memo::commit`] with which the run began.
    #[serde(default)]
    pub start: Option<String>,
    /// Set by `complete_task`, in the same write that marks the task done.
    pub summary: Option<String>,
}

/// What `complete_task` found on the branch.
pub enum Finished {
    NoChange,
    Kept { commit: String },
    ToDeliver { commit: String },
}

impl Memo {
    pub fn branch(&self, number: u64) -> String {
        match self.spent_branches {
            0 => format!("agora/issue-{number}"),
            spent => format!("agora/issue-{number}-{}", spent + 1),
        }
    }

    /// For a reopened issue whose branch has been merged, or whose pull request has been closed.
    pub fn with_next_branch(self) -> Self {
        Self {
            spent_branches: self.spent_branches + 1,
            reopenings: self.reopenings,
            is_reopened: self.is_reopened,
            ..Self::default()
        }
    }
}

impl Journal {
    /// Fills in what the first version of this file did not have.
    pub fn migrate(&mut self, now: Timestamp) {
        if self.memos_since.is_some() {
            return;
        }
        self.memos_since = Some(now);
        for (run, id) in self.runs.iter_mut().rev().zip(1..) {
            run.id = id;
        }
        let latest = self.current.as_ref().map(|current| &current.task);
        let latest = latest.or(self.runs.first().map(|run| &run.task));
        self.occupant = latest.map(|task| task.branch.clone());
    }

    pub fn memo(&self, queue: &str, number: u64) -> Option<&Memo> {
        self.queues.get(queue)?.memos.get(&number)
    }

    pub fn memory_mut(&mut self, queue: &str) -> &mut QueueMemory {
        self.queues.entry(queue.into()).or_default()
    }

    pub fn memo_mut(&mut self, queue: &str, number: u64) -> &mut Memo {
        self.memory_mut(queue).memos.entry(number).or_default()
    }

    pub fn is_done(&self, queue: &str, number: u64) -> bool {
        self.done
            .get(queue)
            .is_some_and(|done| done.contains(&number))
    }

    pub fn is_set_aside(&self, queue: &str, number: u64) -> bool {
        self.set_aside
            .get(queue)
            .is_some_and(|aside| aside.contains(&number))
    }

    /// Whether the issue needs a run, even if nobody has reopened it since its last.
    pub fn wants(&self, queue: &str, number: u64) -> bool {
        let is_reopened = self
            .memo(queue, number)
            .is_some_and(|memo| memo.is_reopened);
        !self.is_set_aside(queue, number) && (is_reopened || !self.is_done(queue, number))
    }

    /// `reopenings` are the times at which members have reopened it.
    pub fn is_newly_reopened(&self, queue: &str, number: u64, reopenings: &[Timestamp]) -> bool {
        match self.memo(queue, number) {
            Some(memo) => reopenings.len() > memo.reopenings,
            None => reopenings.last().copied() > self.memos_since,
        }
    }

    /// The oldest issue whose completed work is still to be delivered.
    pub fn next_delivery(&self, queue: &str) -> Option<u64> {
        let mut memos = self.queues.get(queue)?.memos.iter();
        let waits = |(number, memo): &(&u64, &Memo)| {
            memo.undelivered.is_some() && !self.is_set_aside(queue, **number)
        };
        memos.find(waits).map(|(number, _)| *number)
    }

    /// A task whose pull request is still to be opened does not count yet.
    pub fn completed(&self) -> u64 {
        let done: usize = self.done.values().map(BTreeSet::len).sum();
        let memos = self.queues.values().flat_map(|queue| queue.memos.values());
        let waiting = memos.filter(|memo| memo.undelivered.is_some() && memo.pull.is_none());
        done.saturating_sub(waiting.count()) as u64
    }

    /// The latest task, unless it was completed.
    pub fn unfinished(&self) -> Option<&Task> {
        let last = self
            .runs
            .first()
            .filter(|run| run.terminal != Terminal::Completed);
        last.map(|run| &run.task)
    }

    pub fn retry_what_was_set_aside(&mut self) {
        self.set_aside.clear();
        self.outages_in_a_row = 0;
        for memory in self.queues.values_mut() {
            memory.reviewed_until = None;
            memory.dismissed.clear();
            for memo in memory.memos.values_mut() {
                memo.review_runs = 0;
            }
        }
    }

    pub fn begin(&mut self, queue: String, task: Task, memo: Memo) {
        if let Some(aside) = self.set_aside.get_mut(&queue) {
            aside.remove(&task.number);
        }
        let start = memo.commit.clone();
        *self.memo_mut(&queue, task.number) = memo;
        self.memory_mut(&queue).dismissed.remove(&task.number);
        self.next_poll_at = None;
        self.unsurveyed = None;
        self.current = Some(Current {
            queue,
            task,
            start,
            summary: None,
        });
    }

    /// Says whether there was a task to complete.
    pub fn complete(&mut self, summary: String, finished: Finished) -> bool {
        let run = self.next_run_id();
        let Some(current) = &mut self.current else {
            return false;
        };
        current.summary = Some(summary.clone());
        let Current { queue, task, .. } = current.clone();
        self.done
            .entry(queue.clone())
            .or_default()
            .insert(task.number);
        let memo = self.memo_mut(&queue, task.number);
        memo.is_reopened &= task.occasion == Occasion::Reviewed;
        memo.review_runs += u32::from(task.occasion == Occasion::Reviewed);
        memo.answered.append(&mut memo.attempted);
        match finished {
            Finished::NoChange => {}
            Finished::Kept { commit } => memo.commit = Some(commit),
            Finished::ToDeliver { commit } => {
                memo.commit = Some(commit.clone());
                memo.undelivered = Some(Undelivered {
                    run,
                    task,
                    commit,
                    summary,
                    was_rejected: false,
                });
            }
        }
        true
    }

    /// Whether the current run has completed work that is still to be delivered.
    pub fn current_has_undelivered(&self) -> bool {
        let Some(Current { queue, task, .. }) = &self.current else {
            return false;
        };
        let undelivered = self
            .memo(queue, task.number)
            .and_then(|memo| memo.undelivered.as_ref());
        undelivered.is_some_and(|undelivered| undelivered.run == self.next_run_id())
    }

    /// Records an attempt at a delivery, also on the run that did the work if that has ended.
    pub fn end_delivery(
        &mut self,
        queue: &str,
        number: u64,
        outcome: &Outcome,
        pull: Option<PullRequest>,
    ) {
        let memo = self.memo_mut(queue, number);
        let run = memo.undelivered.as_ref().map(|undelivered| undelivered.run);
        memo.pull = pull.or(memo.pull.take());
        let pull = memo.pull.clone();
        match outcome.terminal {
            _ if outcome.retry => {}
            Terminal::Completed => (memo.undelivered, memo.opening_after) = (None, None),
            // The issue was closed first. If it is reopened, its work is still to be completed and delivered.
            Terminal::Cancelled => {
                (memo.undelivered, memo.commit) = (None, None);
                self.done.entry(queue.into()).or_default().remove(&number);
            }
            terminal => {
                if let Some(undelivered) = &mut memo.undelivered {
                    undelivered.was_rejected |= terminal == Terminal::BlockedPushRejected;
                }
                self.put_aside(queue, number);
            }
        }
        if let Some(run) = self.runs.iter_mut().find(|earlier| Some(earlier.id) == run) {
            run.terminal = outcome.terminal;
            run.reason = outcome.reason.clone();
            run.pull_request = pull;
        }
    }

    /// Ends the current run, if there is one. A task that was completed is so whatever its session did next, and the
    /// run then ends as its `delivery` did.
    pub fn end(
        &mut self,
        mut outcome: Outcome,
        delivery: Option<Outcome>,
        detail: impl FnOnce(&mut Run),
    ) -> Terminal {
        let has_undelivered = self.current_has_undelivered();
        if let Some(current) = self.current.take() {
            let Current {
                queue,
                task,
                summary,
                ..
            } = current.clone();
            match (&summary, delivery) {
                (Some(_), Some(delivery)) => outcome = delivery,
                (Some(_), None) if has_undelivered => outcome = Outcome::not_delivered_yet(),
                (Some(summary), None) => outcome = Outcome::settled(Terminal::Completed, summary),
                (None, _) if outcome.retry => {}
                (None, _) => self.put_aside(&queue, task.number),
            }
            let mut run = Run {
                id: self.next_run_id(),
                pull_request: self
                    .memo(&queue, task.number)
                    .and_then(|memo| memo.pull.clone()),
                task,
                terminal: outcome.terminal,
                reason: outcome.reason.clone(),
                summary,
                work: None,
                session: None,
                turns: 0,
                decisions: Vec::new(),
                ended_at: Timestamp::now(),
            };
            detail(&mut run);
            self.unsurveyed = run.work.is_none().then_some(current);
            self.add_run(run);
        }
        self.terminal = Some((outcome.terminal, outcome.reason));
        outcome.terminal
    }

    fn add_run(&mut self, run: Run) {
        let is_outage = |run: &Run| run.terminal == Terminal::BlockedModelUnavailable;
        self.outages_in_a_row = if is_outage(&run) {
            self.outages_in_a_row.saturating_add(1)
        } else {
            0
        };
        // A long outage must not push the runs that did something out of the list.
        if is_outage(&run)
            && self
                .runs
                .first()
                .is_some_and(|last| is_outage(last) && last.task == run.task)
        {
            self.runs.remove(0);
        }
        self.runs.insert(0, run);
        self.runs.truncate(RUNS_KEPT);
    }

    fn put_aside(&mut self, queue: &str, number: u64) {
        self.set_aside
            .entry(queue.into())
            .or_default()
            .insert(number);
    }

    fn next_run_id(&self) -> u64 {
        self.runs.first().map_or(1, |run| run.id + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_issue_that_the_first_version_completed_runs_again_only_if_it_is_reopened_later() {
        let second = |second| Timestamp::from_second(second).unwrap();
        let mut journal: Journal = serde_json::from_str(r#"{"done": {"queue": [7]}}"#).unwrap();
        journal.migrate(second(100));
        journal.migrate(second(200));
        assert!(!journal.wants("queue", 7) && journal.next_delivery("queue").is_none());
        assert!(!journal.is_newly_reopened("queue", 7, &[second(99)]));
        assert!(journal.is_newly_reopened("queue", 7, &[second(99), second(101)]));
    }
}
