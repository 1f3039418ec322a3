//! When an unused workspace becomes idle, and when it should be suspended.

use std::time::Duration;

use agora_api::{CursorStatus, Delay};

use crate::Team;

/// An agent can think for a long time between calls.
const AGENT_GRACE: Duration = Duration::from_secs(30 * 60);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Idleness {
    InUse,
    Idle,
    DueForSuspend,
}

#[derive(Debug, Clone, Copy)]
pub struct Policy {
    pub idle_after: Delay,
    /// Counted from when the workspace became idle.
    pub suspend_after: Delay,
}

impl Policy {
    /// `unused_for` is the time since the last call, viewer, running agent or request for a person.
    pub fn judge(self, unused_for: Duration, agents_at_work: bool) -> Idleness {
        let grace = if agents_at_work {
            AGENT_GRACE
        } else {
            Duration::ZERO
        };
        match self
            .idle_after
            .duration()
            .and_then(|after| unused_for.checked_sub(after.max(grace)))
        {
            None => Idleness::InUse,
            Some(idle_for)
                if self
                    .suspend_after
                    .duration()
                    .is_some_and(|after| idle_for >= after) =>
            {
                Idleness::DueForSuspend
            }
            Some(_) => Idleness::Idle,
        }
    }
}

impl Team {
    /// Whether any cursor has called a tool or been launched, and has neither ended nor been paused.
    pub fn has_agents_at_work(&self) -> bool {
        self.live().any(|record| {
            !record.is_script
                && !matches!(
                    record.cursor.status,
                    CursorStatus::Pending | CursorStatus::Paused
                )
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agents_at_work_put_off_idleness_for_half_an_hour() {
        let policy = Policy {
            idle_after: Delay::minutes(5),
            suspend_after: Delay::minutes(10),
        };
        let at = |minutes: u64, agents| policy.judge(Duration::from_secs(minutes * 60), agents);
        let expected = [
            Idleness::InUse,
            Idleness::Idle,
            Idleness::Idle,
            Idleness::DueForSuspend,
        ];
        assert_eq!([4, 5, 14, 15].map(|minutes| at(minutes, false)), expected);
        assert_eq!([29, 30, 39, 40].map(|minutes| at(minutes, true)), expected);
    }

    #[test]
    fn never_means_never() {
        let year = Duration::from_secs(365 * 86_400);
        assert_eq!(
            Policy {
                idle_after: Delay::minutes(5),
                suspend_after: Delay::Never
            }
            .judge(year, false),
            Idleness::Idle
        );
        assert_eq!(
            Policy {
                idle_after: Delay::Never,
                suspend_after: Delay::minutes(1)
            }
            .judge(year, false),
            Idleness::InUse
        );
    }
}
