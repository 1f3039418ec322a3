//! Joins the agents that Agora runs itself to the workspace's cursors and lifecycle.

mod host;
mod launch;
pub mod routes;
mod switches;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agora_agents::{Agents, Config, Connect, Outside};
use agora_api::token::TokenHash;
use agora_api::{Error, Result};
use agora_runner::{Root, Roots, Runner, User};

pub use self::launch::Launches;
pub use self::switches::{Switches, read_modules_file};
use crate::state::Ledger;
use crate::workspace::{Mode, Network, Setup};

const MODULE_SOCKETS: &str = "/run/agora-modules";
const MODULE_HOME: &str = "/home/module";

pub fn open(setup: &Setup, ledger: &Ledger, network: &Network) -> Result<Agents> {
    let host = host::Cursors {
        workspace: setup.id.clone(),
        key: setup.key.clone(),
        ledger: ledger.clone(),
    };
    let state = state_folder(setup);
    // A workspace that is made again on a retained volume inherits no sessions, settings or logs.
    if ledger.read().desktop.key != Some(TokenHash::of(&setup.key.encode())) && state.exists() {
        agora_agents::disinherit(&state)
            .map_err(|error| Error::io("could not forget earlier sessions", &error))?;
    }
    let outside = Outside::new(network.proxy().clone(), network.authorities())
        .map_err(|error| Error::io("could not open the proxy", &error))?;
    let connect = module_runners(setup);
    let network = Arc::new(network.clone());
    let config = Config {
        workspace: setup.id.clone(),
        url: setup.local_url.clone(),
        state,
        desktop: setup.runner.clone(),
        modules: Box::new(move |id| Ok(connect(id)?.with_network(network.clone()))),
        outside,
    };
    Agents::open(config, Arc::new(host))
}

fn state_folder(setup: &Setup) -> PathBuf {
    setup.state.join("agents")
}

fn module_runners(setup: &Setup) -> Connect {
    let home = setup.runner.path(Root::Home).to_owned();
    match setup.mode {
        Mode::Pod => Box::new(move |id| {
            let roots = Roots {
                home: home.clone(),
                profile: MODULE_HOME.into(),
            };
            Runner::listen(
                &Path::new(MODULE_SOCKETS).join(id).join("runner.sock"),
                roots,
            )
        }),
        Mode::Standalone { .. } => Box::new(move |id| {
            let homes = home.with_file_name("modules");
            DirBuilder::new()
                .recursive(true)
                .mode(0o711)
                .create(&homes)?;
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(homes.join(id))?;
            let mut runner = tokio::process::Command::new(std::env::current_exe()?);
            runner.arg(crate::AS_RUNNER);
            Runner::child(
                runner,
                Roots {
                    home: home.clone(),
                    profile: homes.join(id),
                },
                User::unprivileged(),
            )
        }),
    }
}
