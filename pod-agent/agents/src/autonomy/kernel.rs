//! The rules of one task's run. There is no IO and no clock here.

use std::time::Duration;

use agent_client_protocol::v1::schema::StopReason;
use agora_api::agents::{LoopBudget, Terminal};

use crate::acp::TurnEnd;

const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

/// What has just happened.
#[derive(Debug, Clone)]
pub enum Signal {
    Opened,
    TurnEnded(TurnEnd),
    /// The agent called `complete_task` with this summary.
    Completed(String),
    NeedsSignIn,
    /// Its turn ended, or its time, with this question to a person still open.
    Unanswered(String),
    TimeUp,
    Cancelled(String),
    /// The workspace is going down, or autonomy is. Neither is a fault of the task.
    Interrupted,
    SwitchedOff,
    Crashed(String),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Prompt { text: Say, after: Duration },
    End(Outcome),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Say {
    Task,
    Continue,
    Nudge,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Outcome {
    pub terminal: Terminal,
    pub reason: String,
    /// Whether the same task is worth another run without anyone changing anything.
    pub retry: bool,
}

impl Outcome {
    pub fn settled(terminal: Terminal, reason: impl Into<String>) -> Self {
        Self {
            terminal,
            reason: reason.into(),
            retry: false,
        }
    }

    pub fn passing(terminal: Terminal, reason: impl Into<String>) -> Self {
        Self {
            terminal,
            reason: reason.into(),
            retry: true,
        }
    }

    pub fn interrupted() -> Self {
        Self::passing(Terminal::Cancelled, "the workspace stopped during the task")
    }

    pub fn not_delivered_yet() -> Self {
        Self::passing(
            Terminal::Cancelled,
            "the run was stopped after its task was complete; its work is delivered when the loop goes on",
        )
    }
}

#[derive(Debug)]
pub struct Kernel {
    budget: LoopBudget,
    pub turns: u32,
    nudges: u32,
    retries: u32,
    said: Say,
}

impl Kernel {
    pub fn new(budget: LoopBudget) -> Self {
        Self {
            budget,
            turns: 0,
            nudges: 0,
            retries: 0,
            said: Say::Task,
        }
    }

    pub fn step(&mut self, signal: Signal) -> Step {
        Step::End(match signal {
            Signal::Opened => return self.prompt(Say::Task, Duration::ZERO),
            Signal::TurnEnded(end) => return self.after_turn(end),
            Signal::Completed(summary) => Outcome::settled(Terminal::Completed, summary),
            Signal::NeedsSignIn => Outcome::passing(
                Terminal::BlockedAwaitingInput,
                "the agent is waiting for sign-in",
            ),
            Signal::Unanswered(question) => Outcome::settled(
                Terminal::BlockedAwaitingInput,
                format!("nobody answered: {question}"),
            ),
            Signal::TimeUp => Outcome::settled(
                Terminal::MaxIterations,
                format!("the task used its {} of time", self.budget.max_time),
            ),
            Signal::Cancelled(why) => Outcome::settled(Terminal::Cancelled, why),
            Signal::Interrupted => Outcome::interrupted(),
            Signal::SwitchedOff => {
                Outcome::passing(Terminal::Cancelled, "autonomy was switched off")
            }
            // An agent that cannot even start must not use up the queue.
            Signal::Crashed(why) => Outcome {
                terminal: Terminal::Failed,
                reason: why,
                retry: self.turns == 0,
            },
        })
    }

    fn after_turn(&mut self, end: TurnEnd) -> Step {
        Step::End(match end {
            TurnEnd::Stopped(StopReason::EndTurn) if self.nudges < self.budget.max_nudges => {
                self.nudges += 1;
                return self.prompt(Say::Nudge, Duration::ZERO);
            }
            TurnEnd::Stopped(StopReason::EndTurn) => Outcome::settled(
                Terminal::EndTurn,
                "the agent ended its turn without completing the task",
            ),
            TurnEnd::Stopped(StopReason::Cancelled) => {
                Outcome::settled(Terminal::Cancelled, "its turn was cancelled")
            }
            TurnEnd::Stopped(StopReason::Refusal) => {
                Outcome::settled(Terminal::Failed, "the agent refused the task")
            }
            TurnEnd::Stopped(_) => return self.prompt(Say::Continue, Duration::ZERO),
            TurnEnd::RateLimited(_)
                if self.retries < self.budget.max_rate_limit_retries
                    && self.turns < self.budget.max_turns =>
            {
                let backoff =
                    Duration::from_secs(2).saturating_mul(4u32.saturating_pow(self.retries));
                self.retries += 1;
                return self.prompt(self.said, backoff.min(LONGEST_BACKOFF));
            }
            TurnEnd::RateLimited(why) => Outcome::passing(Terminal::BlockedRateLimited, why),
            TurnEnd::ModelUnavailable(why) => {
                Outcome::passing(Terminal::BlockedModelUnavailable, why)
            }
            TurnEnd::Unmatched(why) => Outcome::settled(Terminal::BlockedPolicy, why),
            TurnEnd::Failed(why) => Outcome::settled(Terminal::Failed, why),
        })
    }

    fn prompt(&mut self, text: Say, after: Duration) -> Step {
        if self.turns >= self.budget.max_turns {
            return Step::End(Outcome::settled(
                Terminal::MaxIterations,
                format!("the task used its {} turns", self.turns),
            ));
        }
        (self.turns, self.said) = (self.turns + 1, text);
        Step::Prompt { text, after }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn turn_ends() -> impl Strategy<Value = Vec<TurnEnd>> {
        let ends = [
            StopReason::EndTurn,
            StopReason::MaxTokens,
            StopReason::MaxTurnRequests,
        ]
        .map(TurnEnd::Stopped);
        prop::collection::vec(
            prop::sample::select([&ends[..], &[TurnEnd::RateLimited("slow down".into())]].concat()),
            40,
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn an_agent_that_never_completes_is_stopped_within_every_budget(
            (max_turns, max_nudges, max_rate_limit_retries) in (1..40u32, 0..20u32, 0..20u32),
            ends in turn_ends(),
        ) {
            let mut kernel = Kernel::new(LoopBudget { max_turns, max_nudges, max_rate_limit_retries, ..LoopBudget::default() });
            let mut signals = [Signal::Opened].into_iter().chain(ends.into_iter().map(Signal::TurnEnded));
            let (mut prompts, mut nudges, mut waits) = (0, 0, 0);
            let outcome = loop {
                match kernel.step(signals.next().expect("the run outlasted its turns")) {
                    Step::Prompt { text, after } => {
                        prop_assert!(after <= LONGEST_BACKOFF);
                        prompts += 1;
                        nudges += u32::from(text == Say::Nudge && after.is_zero());
                        waits += u32::from(!after.is_zero());
                    }
                    Step::End(outcome) => break outcome,
                }
            };
            prop_assert!(prompts <= max_turns && nudges <= max_nudges && waits <= max_rate_limit_retries);
            match outcome.terminal {
                Terminal::EndTurn => prop_assert_eq!(nudges, max_nudges),
                Terminal::MaxIterations => prop_assert_eq!(prompts, max_turns),
                other => prop_assert_eq!(other, Terminal::BlockedRateLimited),
            }
        }
    }
}
