//! What stands in for the cluster in standalone mode: the `--modules` file, and the API's switches.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use agora_agents::Stored;
use agora_api::agents::{DeclaredAgents, Switches};
use agora_api::{Code, Error, Result, check_name};
use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::workspace::Workspace;

pub struct Switchboard {
    positions: Stored<Positions>,
    /// Keeps an earlier declaration from overtaking a later one.
    declaring: tokio::sync::Mutex<()>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Positions {
    pub autonomy: Option<bool>,
    pub modules: BTreeMap<String, bool>,
}

impl Switchboard {
    pub(super) fn open(path: PathBuf) -> Result<Self> {
        Ok(Self {
            positions: Stored::open(path)?,
            declaring: Default::default(),
        })
    }
}

impl Workspace {
    pub async fn declare_agents(&self) -> Result<()> {
        let _turn = self.switchboard.declaring.lock().await;
        let mut declared = self.declared.borrow().agents.clone();
        if self.is_standalone() {
            let positions = self.switchboard.positions.get();
            declared.switches =
                Switches::from_env(positions.autonomy.unwrap_or(declared.switches.autonomy));
            for module in &mut declared.modules {
                module.enabled = positions
                    .modules
                    .get(&module.id)
                    .copied()
                    .unwrap_or(module.enabled);
            }
        }
        self.agents.declare(declared).await
    }

    pub(super) async fn switch(
        &self,
        change: impl FnOnce(&mut Positions) + Send + 'static,
    ) -> Result<()> {
        if !self.is_standalone() {
            return Err(Error::new(
                Code::Forbidden,
                "this switch is the whole cluster's; set it through the gateway",
            ));
        }
        self.switchboard.positions.update(change).await?;
        self.declare_agents().await
    }
}

/// YAML or JSON.
pub fn read_modules_file(path: &Path) -> anyhow::Result<DeclaredAgents> {
    let read = || {
        let declared: DeclaredAgents = serde_saphyr::from_str(&std::fs::read_to_string(path)?)?;
        declared
            .modules
            .iter()
            .try_for_each(|module| check_name("the module id", &module.id))?;
        anyhow::Ok(declared)
    };
    read().with_context(|| format!("could not read the modules in {}", path.display()))
}
