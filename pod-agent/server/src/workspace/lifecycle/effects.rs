//! Carries out what the lifecycle decides, and reports how it went.
//!
//! A pod and a standalone workspace follow the same rules. They differ only in how they carry out
//! two effects: [opening](Effects::open) and [suspending](Effects::suspend).

use std::io;
use std::sync::Arc;

use agora_agents::Agents;
use agora_api::{Code, Error, Notice, Result};
use agora_coordination::idleness::Policy;
use agora_coordination::lifecycle::{Event, Request, Surroundings, Work};
use agora_runner::Runner;
use futures::future::join_all;
use jiff::Timestamp;

use super::Lifecycle;
use crate::state::Ledger;
use crate::workspace::{
    Checkpoints, Control, LatestDeclared, Mode, Programs, Setup, Starter, uninterrupted,
};

pub struct Effects {
    pub(in crate::workspace) setup: Arc<Setup>,
    pub(in crate::workspace) ledger: Ledger,
    pub(in crate::workspace) lifecycle: Lifecycle,
    pub(in crate::workspace) agents: Arc<Agents>,
    pub(in crate::workspace) declared: LatestDeclared,
    pub(in crate::workspace) control: Control,
    pub(in crate::workspace) checkpoints: Checkpoints,
    pub(in crate::workspace) starter: Starter,
}

impl Effects {
    pub(super) fn surroundings(&self) -> Surroundings {
        let settings = self.declared.borrow().settings.clone();
        let waits_in_pool = self.declared.borrow().waits_in_pool;
        let is_watched = self
            .lifecycle
            .started_programs()
            .is_some_and(|programs| *programs.streams.viewers().borrow() > 0);
        let is_worked_in = self.agents.presence().borrow().at_work > 0;
        let needs_a_person = !self.control.needs_you().is_empty();
        let is_loop_busy = self.agents.autonomy.is_busy();
        let team = &self.ledger.read().team;
        let is_taken_over = team.control(Timestamp::now()).is_some();
        Surroundings {
            policy: Policy {
                idle_after: settings.idle_after,
                suspend_after: settings.suspend_after,
            },
            freeze_on_idle: settings.freeze_on_idle,
            is_attended: is_watched
                || is_worked_in
                || needs_a_person
                || is_taken_over
                || waits_in_pool,
            has_agents_at_work: team.has_agents_at_work(),
            is_loop_busy,
        }
    }

    pub(super) fn announce(&self, notice: Notice) {
        self.ledger.announce(notice);
    }

    /// A pod exists because someone wants it, so it starts at once. A standalone workspace waits for a call.
    pub(super) fn open(&self) {
        match self.setup.mode {
            Mode::Pod if self.agents.autonomy.is_due() => self.lifecycle.tell(Event::WokenForTasks),
            Mode::Pod => self.starter.start_once_possible(&self.lifecycle),
            Mode::Standalone { .. } => {}
        }
        self.agents.begin();
    }

    /// A pod's reports already say that it wants to be suspended, and the controller does the rest.
    async fn suspend(&self) -> Result<()> {
        match self.setup.mode {
            Mode::Pod => Ok(()),
            Mode::Standalone { .. } => self.lifecycle.stop_and_save(Request::StopPrograms).await,
        }
    }

    pub(super) fn begin(self: &Arc<Self>, work: Work<Arc<Programs>>) {
        let this = self.clone();
        tokio::spawn(async move {
            let lifecycle = this.lifecycle.clone();
            lifecycle.tell(this.perform(work).await);
        });
    }

    /// Each piece of work has a task of its own, so that even a panic in it is reported as its outcome.
    async fn perform(self: Arc<Self>, work: Work<Arc<Programs>>) -> Event<Arc<Programs>> {
        match work {
            Work::Start => {
                Event::Started(attempt("start", async move { self.starter.start().await }).await)
            }
            Work::ReleaseSeats(programs) => {
                let released = async move {
                    programs.desktop.release_seats().await;
                    Ok(())
                };
                let _ = attempt("release the seats", released).await;
                Event::SeatsReleased
            }
            Work::Freeze(programs) => {
                Event::Frozen(attempt("freeze", async move { self.freeze(&programs).await }).await)
            }
            Work::Pause => {
                Event::Frozen(attempt("pause", async move { self.stop_processes().await }).await)
            }
            Work::Thaw => Event::Thawed(attempt("thaw", async move { self.thaw().await }).await),
            Work::Stop(programs) => {
                let _ = attempt("stop", async move { self.stop(&programs).await }).await;
                Event::Stopped
            }
            Work::EndAgents => {
                let _ = attempt("end the agents", async move { self.agents.close().await }).await;
                Event::AgentsEnded
            }
            Work::Suspend { asker } => {
                let outcome = attempt("suspend", async move { self.suspend().await }).await;
                Event::SuspendCarriedOut { asker, outcome }
            }
        }
    }

    async fn freeze(&self, programs: &Programs) -> Result<()> {
        programs.streams.disconnect_all();
        programs.let_browser_save(self.control.last_input()).await;
        programs.browser.note_freeze();
        self.stop_processes().await
    }

    async fn stop_processes(&self) -> Result<()> {
        // A runner that comes back meanwhile would start programs that this freeze has missed.
        if !self.setup.runner.is_connected() {
            let message = "could not freeze the workspace: its desktop container is not up";
            return Err(Error::new(Code::Unavailable, message));
        }
        let runners = self.agents.connected_runners();
        // Every runner is waited for even if one fails, so that the thaw never overtakes a freeze.
        let outcomes = join_all(runners.iter().map(Runner::freeze)).await;
        first_failure("could not freeze the workspace", outcomes)
    }

    /// A runner that has gone took its programs with it, so it has none to thaw.
    async fn thaw(&self) -> Result<()> {
        let runners = self.agents.connected_runners();
        let outcomes = join_all(runners.iter().map(Runner::thaw)).await;
        first_failure("could not thaw the workspace", outcomes)
    }

    async fn stop(&self, programs: &Programs) -> Result<()> {
        self.agents.stop_all().await;
        self.checkpoints.keep_before_stopping();
        self.starter.stop(programs).await;
        Ok(())
    }
}

async fn attempt<T: Send + 'static>(
    work: &str,
    future: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let outcome = uninterrupted(future).await;
    if let Err(error) = &outcome {
        tracing::warn!(work, %error, "a step of the lifecycle failed");
    }
    outcome
}

fn first_failure(step: &str, outcomes: Vec<io::Result<()>>) -> Result<()> {
    for outcome in outcomes {
        outcome.map_err(|error| Error::io(step, &error))?;
    }
    Ok(())
}
