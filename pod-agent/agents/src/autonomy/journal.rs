//! What the loop must remember across restarts.

use std::collections::{BTreeMap, BTreeSet};

use agora_api::agents::{Run, Task, Terminal};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::kernel::Outcome;

const RUNS_KEPT: usize = 50;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Journal {
    /// Issue numbers, by the name of their queue.
    pub done: BTreeMap<String, BTreeSet<u64>>,
    /// Tasks that ended badly. They are skipped until the loop is next activated.
    pub set_aside: BTreeMap<String, BTreeSet<u64>>,
    pub current: Option<Current>,
    /// The commit that the checkout is being switched to, until git has ended by itself.
    pub switching_to: Option<String>,
    pub runs: Vec<Run>,
    pub terminal: Option<(Terminal, String)>,
    pub next_poll_at: Option<Timestamp>,
    /// The host's rate limit forbids any request before this.
    pub quiet_until: Option<Timestamp>,
    /// How often the limit has refused since the host last answered.
    pub limits_in_a_row: u32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Current {
    pub queue: String,
    pub task: Task,
    /// Set by `complete_task`, in the same write that marks the task done.
    pub summary: Option<String>,
}

impl Journal {
    pub fn wants(&self, queue: &str, number: u64) -> bool {
        [&self.done, &self.set_aside]
            .iter()
            .all(|lists| !lists.get(queue).is_some_and(|list| list.contains(&number)))
    }

    /// Says whether there was a task to complete.
    pub fn complete(&mut self, summary: String) -> bool {
        let Some(current) = &mut self.current else {
            return false;
        };
        self.done
            .entry(current.queue.clone())
            .or_default()
            .insert(current.task.number);
        current.summary = Some(summary);
        true
    }

    /// Ends the current run, if there is one. A task that was completed is so, whatever happened next.
    pub fn end(&mut self, mut outcome: Outcome, detail: impl FnOnce(&mut Run)) -> Terminal {
        if let Some(Current {
            queue,
            task,
            summary,
        }) = self.current.take()
        {
            match summary {
                Some(summary) => outcome = Outcome::settled(Terminal::Completed, summary),
                None if outcome.retry => {}
                None => drop(self.set_aside.entry(queue).or_default().insert(task.number)),
            }
            let (terminal, reason, ended_at) =
                (outcome.terminal, outcome.reason.clone(), Timestamp::now());
            let mut run = Run {
                task,
                terminal,
                reason,
                session: None,
                turns: 0,
                decisions: Vec::new(),
                ended_at,
            };
            detail(&mut run);
            self.runs.insert(0, run);
            self.runs.truncate(RUNS_KEPT);
        }
        self.terminal = Some((outcome.terminal, outcome.reason));
        outcome.terminal
    }

    /// The latest task, unless it was completed. Its work may still be in the checkout.
    pub fn unfinished(&self) -> Option<&Task> {
        let last = self
            .runs
            .first()
            .filter(|run| run.terminal != Terminal::Completed)
            .map(|run| &run.task);
        self.current.as_ref().map(|current| &current.task).or(last)
    }
}
