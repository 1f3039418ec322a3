//! One workspace and every operation on it. HTTP routes and tools are thin layers over these.

mod checkpoints;
mod cluster;
mod control;
mod copy;
mod cursors;
mod declare;
mod events;
mod gate;
mod links;
mod machine;
mod power;
mod status;
mod upkeep;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agora_agents::Agents;
use agora_api::ice::IceConfig;
use agora_api::link::{Declared, Request, Settings};
use agora_api::token::{TokenHash, WorkspaceKey};
use agora_api::{Actor, Code, Error, Result, WorkspaceId, WorkspaceStatus};
use agora_coordination::Limits;
use agora_runner::Runner;
use parking_lot::Mutex;
use tokio::sync::watch;

pub use self::cursors::new_identity;
use self::gate::Gate;
pub use self::machine::Machine;
use crate::agents::{self, Switchboard};
use crate::state::{Ledger, State};
use crate::tools::Cancellations;

/// What is fixed for the life of the process.
pub struct Setup {
    pub id: WorkspaceId,
    pub key: WorkspaceKey,
    pub mode: Mode,
    /// The folder that only the pod-agent can open.
    pub state: PathBuf,
    /// Where programs in the workspace reach this API.
    pub local_url: String,
    pub runner: Runner,
    pub browser_sandbox: bool,
}

pub enum Mode {
    /// A controller declares it, and a gateway vouches for callers.
    Pod,
    Standalone {
        admin_token: TokenHash,
        ice: IceConfig,
    },
}

#[derive(Clone)]
pub struct Workspace(Arc<Shared>);

pub struct Shared {
    pub setup: Setup,
    pub ledger: Ledger,
    pub gate: Gate,
    pub agents: Agents,
    pub switchboard: Switchboard,
    pub cancellations: Cancellations,
    pub declared: watch::Sender<Arc<Declared>>,
    live: watch::Sender<Live>,
    /// Held while the machine starts, stops, freezes or thaws, and while its files are copied.
    power: tokio::sync::Mutex<()>,
    /// How many calls are using the machine.
    leases: watch::Sender<usize>,
    /// Who is giving input now, once for each call.
    inputs: watch::Sender<Vec<Actor>>,
    last_input: Mutex<Option<Instant>>,
    bookmarks: Mutex<events::Bookmarks>,
}

/// What is true only of this process.
#[derive(Default)]
struct Live {
    /// Present while `status` is active, idle or frozen, unless the pod woke only to look for tasks.
    machine: Option<Machine>,
    status: WorkspaceStatus,
    problem: Option<String>,
    viewers: usize,
    /// Someone asked for a suspend, which use does not withdraw.
    suspend_asked: bool,
    suspend_due: bool,
    imported: bool,
    had_head_start: bool,
    requests: BTreeMap<String, Request>,
}

impl Deref for Workspace {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Workspace {
    /// Opens the stored state. No call is served until [`Self::declare`].
    pub fn open(setup: Setup) -> anyhow::Result<Self> {
        let ledger = Ledger::open(&setup.state, setup.id.clone(), limits(&Settings::default()))?;
        let status = match setup.mode {
            Mode::Pod => WorkspaceStatus::Starting,
            Mode::Standalone { .. } if ledger.read().desk.has_run => WorkspaceStatus::Suspended,
            Mode::Standalone { .. } => WorkspaceStatus::Created,
        };
        let (agents, switchboard) = agents::open(&setup, &ledger)?;
        let workspace = Self(Arc::new(Shared {
            setup,
            ledger,
            gate: Gate::default(),
            agents,
            switchboard,
            cancellations: Cancellations::default(),
            declared: watch::Sender::default(),
            live: watch::Sender::new(Live {
                status,
                ..Live::default()
            }),
            power: tokio::sync::Mutex::default(),
            leases: watch::Sender::default(),
            inputs: watch::Sender::default(),
            last_input: Mutex::default(),
            bookmarks: Mutex::default(),
        }));
        workspace.disown_earlier_workspace();
        workspace.end_links_of_earlier_admin();
        workspace.bury_earlier_agents();
        tokio::spawn(workspace.clone().keep_up());
        Ok(workspace)
    }

    pub fn is_standalone(&self) -> bool {
        matches!(self.setup.mode, Mode::Standalone { .. })
    }

    /// Refuses a reference to any other workspace.
    pub fn check_is(&self, id: &WorkspaceId) -> Result<()> {
        let own = &self.setup.id;
        match id.within(own.namespace()) {
            id if id == *own => Ok(()),
            id if self.is_standalone() => Err(Error::new(
                Code::NotFound,
                format!("there is no workspace {id:.130}, only {own}"),
            )),
            id => Err(Error::new(
                Code::Forbidden,
                format!("this token reaches {own}, not {id:.130}"),
            )),
        }
    }

    /// Changes the state, frees what ended cursors held, and returns once the change is on disk.
    pub async fn commit<T>(&self, change: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let outcome = self.ledger.apply(change)?;
        self.release_ended().await;
        self.ledger.flush().await.map(|()| outcome)
    }

    /// Gives what `look` finds, as soon as a saved change lets it. `None` means that the time ran
    /// out or that the pod is shutting down.
    pub async fn wait_for<T>(
        &self,
        wait: Duration,
        mut look: impl FnMut() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let (mut written, deadline) = (self.ledger.written(), tokio::time::Instant::now() + wait);
        loop {
            if let Some(found) = look()? {
                return Ok(Some(found));
            }
            tokio::select! {
                _ = written.changed() => {}
                () = tokio::time::sleep_until(deadline) => return Ok(None),
                () = self.gate.closing() => return Ok(None),
            }
        }
    }

    /// Runs `work` to its end even if the caller hangs up, for steps that must not stop halfway.
    async fn uninterrupted<T, F>(&self, work: impl FnOnce(Self) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        tokio::spawn(work(self.clone()))
            .await
            .map_err(|error| Error::new(Code::Internal, error.to_string()))?
    }
}

fn limits(settings: &Settings) -> Limits {
    Limits {
        max_cursors: settings.max_cursors,
        max_depth: settings.max_depth,
    }
}

/// Runs a closure when it is dropped.
pub struct OnDrop(Option<Box<dyn FnOnce() + Send + Sync>>);

impl OnDrop {
    fn new(action: impl FnOnce() + Send + Sync + 'static) -> Self {
        Self(Some(Box::new(action)))
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        if let Some(action) = self.0.take() {
            action();
        }
    }
}
