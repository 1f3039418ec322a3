//! One workspace, in parts. HTTP routes and tools are thin layers over these.
//!
//! Each part keeps its own state private, and is given the other parts that it needs when it is
//! made. [`Workspace::open`] makes them in an order in which each needs only earlier ones.

mod checkpoints;
mod cluster;
mod control;
mod copies;
mod credentials;
mod cursors;
mod declaration;
mod events;
mod front;
mod grants;
mod history;
mod inputs;
mod lifecycle;
mod memory;
mod network;
mod person;
mod pointers;
mod programs;
mod screen;
mod setup;
mod share_links;
mod status;
mod tabs;
mod takeover;
mod warmth;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use agora_agents::Agents;
use agora_api::link::Settings;
use agora_api::{Code, Error, Result};
use agora_credentials::Keyring;
use tokio::sync::watch;

use self::checkpoints::Checkpoints;
use self::cluster::Cluster;
use self::control::Control;
use self::copies::Copies;
pub use self::credentials::hide_in_reply;
pub use self::cursors::{Cursors, new_identity};
use self::declaration::Declaration;
pub use self::declaration::LatestDeclared;
use self::events::Events;
pub use self::grants::check_credential_names;
use self::history::Stores;
pub use self::history::{Entry, History};
pub use self::inputs::Listed;
use self::lifecycle::Effects;
pub use self::lifecycle::{Grant, HeldPrograms, Lifecycle, NotAdmitted};
use self::memory::Memory;
pub use self::network::{Isolation, Network, Place};
pub use self::person::{AtLiveView, Identity};
pub use self::programs::Programs;
use self::programs::Starter;
use self::screen::Screen;
pub use self::setup::{Mode, Setup};
use self::share_links::ShareLinks;
use self::status::Status;
use self::tabs::Tabs;
use self::takeover::Takeovers;
use crate::agents::{self, Launches, Switches};
use crate::state::Ledger;
use crate::tools::{Cancellations, Documents};

const UPKEEP_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Workspace(Arc<Parts>);

pub struct Parts {
    pub setup: Arc<Setup>,
    pub ledger: Ledger,
    pub network: Network,
    pub keyring: Keyring,
    pub agents: Arc<Agents>,
    pub lifecycle: Lifecycle,
    pub events: Events,
    pub history: History,
    pub control: Control,
    pub takeovers: Takeovers,
    pub cursors: Cursors,
    pub tabs: Tabs,
    pub screen: Screen,
    pub copies: Copies,
    pub checkpoints: Checkpoints,
    pub cluster: Cluster,
    pub launches: Launches,
    pub switches: Switches,
    pub declaration: Declaration,
    pub share_links: ShareLinks,
    pub status: Status,
    pub cancellations: Cancellations,
    pub documents: Documents,
}

impl Deref for Workspace {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Workspace {
    /// Opens the stored state. No call is served until something is declared.
    pub fn open(setup: Setup) -> anyhow::Result<Self> {
        let limits = declaration::limits(&Settings::default());
        let stores = Stores::open(&setup.state)?;
        let neighbour = Arc::new(stores.clone());
        let ledger = Ledger::open(&setup.state, setup.id.clone(), limits, neighbour)?;
        let network = Network::open(&setup, &ledger)?;
        let runner = setup.runner.with_network(Arc::new(network.clone()));
        let setup = Arc::new(Setup { runner, ..setup });
        let agents = Arc::new(agents::open(&setup, &ledger, &network)?);
        let keyring = Keyring::new(credentials::grants(&ledger));
        let (declare, declared) = watch::channel(Arc::default());
        let (lifecycle, owner) = Lifecycle::new(&setup, &ledger, stores.log());

        let events = Events::new(&ledger, &lifecycle);
        let history = History::new(stores, &ledger, &lifecycle, &keyring);
        let control = Control::new(&ledger, &lifecycle, &agents);
        let takeovers = Takeovers::new(&ledger, &lifecycle, &control);
        let cursors = Cursors::open(&setup, &ledger, &lifecycle, &agents, &events, &control);
        let tabs = Tabs::new(&ledger, &lifecycle);
        let screen = Screen::new(&ledger, &lifecycle, &control);
        let starter = Starter::new(&setup, &ledger, &network, &keyring, &declared, &history);
        let copies = Copies::new(&setup, &ledger, &lifecycle, &agents, &control, &tabs);
        let checkpoints = Checkpoints::new(&setup, &ledger, &lifecycle, &control, &tabs, &copies);
        let cluster = Cluster::new(&setup, &ledger, &declared, &cursors);
        let launches = Launches::open(&setup, &ledger, &lifecycle, &agents, &cursors, &keyring);
        let switches = Switches::open(&setup, &agents, &declared)?;
        let share_links = ShareLinks::open(&setup, &ledger);
        let declaration = Declaration {
            latest: declare,
            member: setup.member.clone(),
            network: network.clone(),
            keyring: keyring.clone(),
            ledger: ledger.clone(),
            lifecycle: lifecycle.clone(),
            cursors: cursors.clone(),
            history: history.clone(),
            screen: screen.clone(),
            starter: starter.clone(),
            launches: launches.clone(),
            switches: switches.clone(),
        };
        let status = Status {
            setup: setup.clone(),
            ledger: ledger.clone(),
            lifecycle: lifecycle.clone(),
            agents: agents.clone(),
            declared: declared.clone(),
            control: control.clone(),
            network: network.clone(),
            memory: Memory::start(&setup.runner, &ledger, &lifecycle, &tabs),
            requests: cluster.open_requests(),
            viewers: starter.viewers(),
            warmth: starter.warmth(),
        };
        tokio::spawn(owner.run(Effects {
            setup: setup.clone(),
            ledger: ledger.clone(),
            lifecycle: lifecycle.clone(),
            agents: agents.clone(),
            declared,
            control: control.clone(),
            checkpoints: checkpoints.clone(),
            starter,
        }));
        let callers = agents.clone();
        let settings = declaration.clone();
        tokio::spawn(network.clone().on_change(move || {
            callers.try_hosts_again();
            settings.reconfigure_programs();
        }));
        tokio::spawn(keep_up(control.clone(), takeovers.clone(), cursors.clone()));

        Ok(Self(Arc::new(Parts {
            setup,
            ledger,
            network,
            keyring,
            agents,
            lifecycle,
            events,
            history,
            control,
            takeovers,
            cursors,
            tabs,
            screen,
            copies,
            checkpoints,
            cluster,
            launches,
            switches,
            declaration,
            share_links,
            status,
            cancellations: Cancellations::default(),
            documents: Documents::default(),
        })))
    }
}

/// Does what no call asks for: it prolongs and ends locks, and frees what ended cursors held.
async fn keep_up(control: Control, takeovers: Takeovers, cursors: Cursors) {
    loop {
        tokio::time::sleep(UPKEEP_INTERVAL).await;
        control.prolong_takeover();
        takeovers.expire_locks();
        cursors.release_ended().await;
    }
}

/// Runs `work` to its end even if the caller hangs up, for steps that must not stop halfway.
pub async fn uninterrupted<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work)
        .await
        .map_err(|error| Error::new(Code::Internal, error.to_string()))?
}

/// Runs a closure when it is dropped.
struct OnDrop(Option<Box<dyn FnOnce() + Send + Sync>>);

impl OnDrop {
    fn new(action: impl FnOnce() + Send + Sync + 'static) -> Self {
        Self(Some(Box::new(action)))
    }

    fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        if let Some(action) = self.0.take() {
            action();
        }
    }
}
