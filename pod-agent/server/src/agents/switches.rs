//! What stands in for the cluster in standalone mode: the `--modules` file, and the API's switches.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use agora_agents::{Agents, Stored};
use agora_api::agents::{self, DeclaredAgents};
use agora_api::{Code, Error, Result, check_name};
use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::workspace::{LatestDeclared, Setup};

#[derive(Clone)]
pub struct Switches {
    setup: Arc<Setup>,
    agents: Arc<Agents>,
    declared: LatestDeclared,
    positions: Arc<Stored<Positions>>,
    /// Keeps an earlier declaration from overtaking a later one.
    declaring: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Positions {
    pub autonomy: Option<bool>,
    pub modules: BTreeMap<String, bool>,
}

impl Switches {
    pub fn open(
        setup: &Arc<Setup>,
        agents: &Arc<Agents>,
        declared: &LatestDeclared,
    ) -> Result<Self> {
        let path = super::state_folder(setup).join("switches.json");
        Ok(Self {
            setup: setup.clone(),
            agents: agents.clone(),
            declared: declared.clone(),
            positions: Arc::new(Stored::open(path)?),
            declaring: Arc::default(),
        })
    }

    /// Gives the agents what is declared of them, as the switches change it.
    pub async fn declare_agents(&self) -> Result<()> {
        let _turn = self.declaring.lock().await;
        let mut declared = self.declared.borrow().agents.clone();
        if self.setup.is_standalone() {
            let positions = self.positions.get();
            let autonomy = positions.autonomy.unwrap_or(declared.switches.autonomy);
            declared.switches = agents::Switches::from_env(autonomy);
            for module in &mut declared.modules {
                if let Some(enabled) = positions.modules.get(&module.id) {
                    module.enabled = *enabled;
                }
            }
        }
        self.agents.declare(declared).await
    }

    pub(super) async fn set(
        &self,
        change: impl FnOnce(&mut Positions) + Send + 'static,
    ) -> Result<()> {
        if !self.setup.is_standalone() {
            return Err(Error::new(
                Code::Forbidden,
                "this switch is the whole cluster's; set it through the gateway",
            ));
        }
        self.positions.update(change).await?;
        self.declare_agents().await
    }
}

/// YAML or JSON.
pub fn read_modules_file(path: &Path) -> anyhow::Result<DeclaredAgents> {
    let read = || {
        let mut declared: DeclaredAgents = serde_saphyr::from_str(&std::fs::read_to_string(path)?)?;
        for module in &mut declared.modules {
            check_name("the module id", &module.id)?;
            module.withhold_model_settings();
        }
        anyhow::Ok(declared)
    };
    read().with_context(|| format!("could not read the modules in {}", path.display()))
}
