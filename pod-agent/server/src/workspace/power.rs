//! The lifecycle: starting, idling, freezing, thawing and stopping the machine.
//!
//! Each transition holds the power lock. A call takes its lease under that lock too, so a
//! transition that waits for the leases knows that no call is using the machine.

use std::ops::Deref;
use std::time::Duration;

use agora_api::{Actor, Code, Error, Notice, Result, WorkspaceStatus};
use tokio::sync::MutexGuard;
use tokio::time::timeout;

use super::{Machine, OnDrop, Workspace};

/// How long a freeze, a restore or a standalone suspend waits for running calls.
const SETTLE: Duration = Duration::from_secs(20);
/// How long a call waits while the workspace's files are being copied.
const POWER_WAIT: Duration = Duration::from_secs(45);

/// Proof that the power lock is held.
pub(super) type Power<'a> = MutexGuard<'a, ()>;

/// The machine, kept running and thawed for as long as this is held.
pub struct Lease {
    machine: Machine,
    _counted: OnDrop,
}

impl Deref for Lease {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.machine
    }
}

impl Workspace {
    /// The machine if it is running, frozen or not. This starts nothing.
    pub fn running_machine(&self) -> Option<Machine> {
        self.live.borrow().machine.clone()
    }

    pub fn status(&self) -> WorkspaceStatus {
        self.live.borrow().status
    }

    /// Starts or thaws the machine if need be.
    pub async fn machine(&self) -> Result<Lease> {
        loop {
            let power = self.power().await?;
            if let (WorkspaceStatus::Active, Some(machine)) =
                (self.status(), self.running_machine())
            {
                return Ok(self.lease(&power, machine));
            }
            drop(power);
            self.uninterrupted(|this| async move {
                this.activate(&this.power().await?).await.map(drop)
            })
            .await?;
        }
    }

    /// Like [`Self::machine`], for a caller who may neither start nor thaw it.
    ///
    /// The status is read under the power lock, so a suspend or freeze that is under way is not undone.
    pub async fn machine_if_awake(&self) -> Result<Lease> {
        let power = self.power().await?;
        let status = match (self.status(), self.running_machine()) {
            (WorkspaceStatus::Active | WorkspaceStatus::Idle, Some(_)) => {
                return Ok(self.lease(&power, self.activate(&power).await?));
            }
            // Someone else has woken the pod.
            (WorkspaceStatus::Starting, _) => {
                drop(power);
                return self.machine().await;
            }
            // The pod woke only to look for tasks, and has no desktop.
            (WorkspaceStatus::Idle, None) => WorkspaceStatus::Suspended,
            (status, _) => status,
        };
        Err(Error::new(
            Code::Suspended,
            format!("the workspace is {status}, and this request may not wake it"),
        ))
    }

    fn lease(&self, _: &Power<'_>, machine: Machine) -> Lease {
        self.leases.send_modify(|leases| *leases += 1);
        let leases = self.leases.clone();
        Lease {
            machine,
            _counted: OnDrop::new(move || leases.send_modify(|leases| *leases -= 1)),
        }
    }

    /// Ends idleness or a freeze, but starts nothing.
    pub async fn rouse(&self) -> Result<()> {
        match self.status() {
            WorkspaceStatus::Idle | WorkspaceStatus::Frozen => self.machine().await.map(drop),
            _ => Ok(()),
        }
    }

    pub async fn freeze(&self, actor: &Actor) -> Result<()> {
        self.check_not_in_the_way(actor)?;
        self.uninterrupted(|this| async move { this.freeze_now(&this.power_alone().await?).await })
            .await
    }

    /// In a pod this only asks: the controller drains the pod and deletes it.
    pub async fn suspend(&self, actor: &Actor) -> Result<()> {
        self.check_not_in_the_way(actor)?;
        if !self.is_standalone() {
            self.live.send_modify(|live| live.suspend_asked = true);
            return Ok(());
        }
        self.uninterrupted(|this| async move { this.stop(&this.power_alone().await?).await })
            .await
    }

    /// Refuses new calls, gives running ones `patience` to finish, saves, and stops the machine.
    pub async fn drain(&self, patience: Duration) -> Result<()> {
        self.gate.close();
        self.live.send_modify(|_| ());
        self.uninterrupted(|this| async move {
            let (_, agents_saved) =
                tokio::join!(timeout(patience, this.gate.emptied()), this.agents.close());
            this.stop(&this.power().await?).await.and(agents_saved)
        })
        .await
    }

    pub(super) async fn power(&self) -> Result<Power<'_>> {
        let busy = |_| {
            Error::new(
                Code::Unavailable,
                "the workspace is busy starting or being copied; try again",
            )
        };
        timeout(POWER_WAIT, self.power.lock()).await.map_err(busy)
    }

    /// The power lock, once no call is using the machine.
    pub(super) async fn power_alone(&self) -> Result<Power<'_>> {
        let (power, mut leases) = (self.power().await?, self.leases.subscribe());
        let busy = |_| {
            Error::new(
                Code::Conflict,
                "calls are still using the desktop; try again, or pause their cursors",
            )
        };
        timeout(SETTLE, async {
            leases.wait_for(|leases| *leases == 0).await.is_ok()
        })
        .await
        .map_err(busy)?;
        Ok(power)
    }

    pub(super) async fn activate(&self, _: &Power<'_>) -> Result<Machine> {
        let Some(machine) = self.running_machine() else {
            return self.start().await;
        };
        if self.status() == WorkspaceStatus::Frozen {
            self.stop_programs(false).await?;
        }
        self.enter(WorkspaceStatus::Active, Notice::WorkspaceActive);
        Ok(machine)
    }

    pub(super) async fn rest(&self, _: &Power<'_>) {
        if let (WorkspaceStatus::Active, Some(machine)) = (self.status(), self.running_machine()) {
            machine.desktop.release_seats().await;
            self.enter(WorkspaceStatus::Idle, Notice::WorkspaceIdle);
        }
    }

    pub(super) async fn freeze_now(&self, _: &Power<'_>) -> Result<()> {
        let stopped = || {
            Error::new(
                Code::Suspended,
                "the workspace is not running, so there is nothing to freeze",
            )
        };
        let machine = self.running_machine().ok_or_else(stopped)?;
        if self.status() != WorkspaceStatus::Frozen {
            machine.streams.disconnect_all();
            self.let_browser_save(&machine).await;
            self.stop_programs(true).await?;
            self.enter(WorkspaceStatus::Frozen, Notice::WorkspaceFrozen);
        }
        Ok(())
    }

    pub(super) async fn stop(&self, _: &Power<'_>) -> Result<()> {
        if let Some(machine) = self.running_machine() {
            // Frozen programs could not save. If the runner is gone, so are they.
            if self.status() == WorkspaceStatus::Frozen && self.setup.runner.is_connected() {
                self.stop_programs(false).await?;
            }
            self.agents.stop_all().await;
            self.checkpoint_before_stopping();
            machine.stop(self).await;
            self.live
                .send_modify(|live| (live.machine, live.viewers) = (None, 0));
            self.enter(WorkspaceStatus::Suspended, Notice::WorkspaceSuspended);
        }
        self.ledger.flush().await
    }

    pub(super) async fn stop_programs(&self, frozen: bool) -> Result<()> {
        let step = if frozen {
            "could not freeze the workspace"
        } else {
            "could not thaw the workspace"
        };
        self.agents.freeze(frozen).await;
        self.setup
            .runner
            .freeze(frozen)
            .await
            .map_err(|error| Error::io(step, &error))
    }

    async fn start(&self) -> Result<Machine> {
        if self.gate.is_closed() {
            return Err(Error::new(
                Code::NotExecuted,
                "the workspace is suspending; try again",
            ));
        }
        let started = Machine::start(self).await;
        self.live.send_modify(|live| {
            live.problem = started
                .as_ref()
                .err()
                .map(|error| format!("the desktop cannot start: {error}"));
            live.machine = started.as_ref().ok().cloned();
        });
        let machine = started?;
        self.ledger.apply(|state| state.desk.has_run = true);
        self.enter(WorkspaceStatus::Active, Notice::WorkspaceStarted);
        Ok(machine)
    }

    fn enter(&self, status: WorkspaceStatus, notice: Notice) {
        if self
            .live
            .send_if_modified(|live| std::mem::replace(&mut live.status, status) != status)
        {
            tracing::info!(%status, "the workspace changed state");
            self.ledger.announce(notice);
        }
    }
}
