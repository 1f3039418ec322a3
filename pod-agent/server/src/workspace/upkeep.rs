//! What time alone changes: leases expire, and an unused workspace idles, freezes and suspends.

use std::time::Duration;

use agora_api::{Result, WorkspaceStatus};
use agora_coordination::idleness::{Idleness, Policy};
use jiff::Timestamp;

use super::Workspace;

const TICK: Duration = Duration::from_millis(500);
/// Long enough for a call that woke the pod to reach it.
const SHORTEST_STAY: Duration = Duration::from_secs(5);

impl Workspace {
    pub(super) async fn keep_up(self) {
        while tokio::time::timeout(TICK, self.gate.closing())
            .await
            .is_err()
        {
            self.prolong_takeover();
            self.expire_locks();
            self.release_ended().await;
            if let Err(error) = self.follow_idleness().await {
                tracing::warn!(%error, "could not put the unused workspace to rest");
            }
        }
    }

    /// Judged afresh, so that a call which has just arrived counts.
    pub(super) fn idleness(&self) -> Idleness {
        if !self.gate.is_open() || self.is_attended() {
            self.gate.touch();
            return Idleness::InUse;
        }
        let policy = {
            let settings = &self.declared.borrow().settings;
            Policy {
                idle_after: settings.idle_after,
                suspend_after: settings.suspend_after,
            }
        };
        let agents_at_work = self.ledger.read().team.has_agents_at_work();
        let only_looked =
            self.status() == WorkspaceStatus::Idle && self.running_machine().is_none();
        match policy.judge(self.gate.unused_for(), agents_at_work) {
            _ if only_looked => self.after_looking(policy),
            Idleness::DueForSuspend if self.agents.autonomy.is_busy() => Idleness::Idle,
            idleness => idleness,
        }
    }

    /// A pod that woke only to look for tasks, and found none, goes straight back to sleep.
    fn after_looking(&self, policy: Policy) -> Idleness {
        let may_suspend = policy
            .idle_after
            .duration()
            .and(policy.suspend_after.duration())
            .is_some();
        let finished = !self.agents.autonomy.is_busy() && self.gate.unused_for() >= SHORTEST_STAY;
        if may_suspend && finished {
            Idleness::DueForSuspend
        } else {
            Idleness::Idle
        }
    }

    /// Whether something needs the workspace up without making calls.
    fn is_attended(&self) -> bool {
        // The reported count lags behind this one.
        let watched = self
            .running_machine()
            .is_some_and(|machine| *machine.streams.viewers().borrow() > 0);
        let worked_in = self.agents.presence().borrow().at_work > 0;
        watched
            || worked_in
            || !self.needs_you().is_empty()
            || self.ledger.read().team.control(Timestamp::now()).is_some()
    }

    async fn follow_idleness(&self) -> Result<()> {
        let Ok(power) = self.power.try_lock() else {
            return Ok(());
        };
        let idleness = self.idleness();
        let due = idleness == Idleness::DueForSuspend;
        self.live
            .send_if_modified(|live| std::mem::replace(&mut live.suspend_due, due) != due);
        match (idleness, self.status()) {
            (Idleness::InUse, WorkspaceStatus::Idle) => self.activate(&power).await.map(drop),
            (Idleness::InUse, _) => Ok(()),
            (_, WorkspaceStatus::Active) => {
                self.rest(&power).await;
                let freezes = self.declared.borrow().settings.freeze_on_idle;
                if freezes {
                    self.freeze_now(&power).await
                } else {
                    Ok(())
                }
            }
            (Idleness::DueForSuspend, _) if self.is_standalone() => self.stop(&power).await,
            _ => Ok(()),
        }
    }
}
