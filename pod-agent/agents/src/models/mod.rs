//! Lends a model's key to a module's program without handing it over.
//!
//! Whatever a program holds, any other in its container can read. So each run gets stand-ins for its module's keys,
//! and the address of a relay in this process, which swaps them for the keys on the way to the model.
//!
//! | Module | Job |
//! |---|---|
//! | `relay` | One run's port for one API |
//! | `upstream` | Where requests go, and with which keys. Pure |
//! | `rules` | Which requests and headers pass. Pure |
//! | `scrub` | Taking keys out of a reply. Pure |
//! | `fault` | How the last request failed |

mod fault;
mod relay;
mod rules;
mod scrub;
mod upstream;

use std::collections::BTreeMap;
use std::sync::Arc;

use agora_api::agents::{ModelApi, Secret, is_model_key};
use agora_api::{Code, Error, Result};

pub use self::fault::Fault;
pub use self::relay::Relay;
use self::upstream::Upstream;
use crate::context::Context;
use crate::modules::{Module, printed_token};

/// A module's keys, base URLs and headers, by variable. None is empty.
pub type Settings = BTreeMap<String, Secret>;

/// The relays of one run. Dropping this closes them, and its stand-ins are then good for nothing.
#[derive(Default)]
pub struct Relays(Vec<Relay>);

impl Relays {
    /// Opens one for each API that the module has a key to.
    pub async fn open(context: &Arc<Context>, module: &Module) -> Result<Self> {
        let id = &module.spec.id;
        let settings = settings(context, id);
        let refused = |why| Error::new(Code::Refused, format!("module {id} cannot run: {why}"));
        let mut relays = Vec::new();
        for api in ModelApi::ALL {
            if !api.keys().iter().any(|key| settings.contains_key(*key)) {
                continue;
            }
            let upstream = Upstream::new(api, &settings).map_err(refused)?;
            // The container has no say in where a key goes. But a key that is meant for its server must not go to
            // the vendor's instead.
            let variable = api.base_url();
            if !upstream.is_declared && module.container_sets(variable).await? {
                return Err(refused(format!(
                    "its image sets {variable}, which cannot choose where a key goes; set it in the module's env or Secret"
                )));
            }
            relays.push(Relay::open(context, id, &upstream)?);
        }
        Ok(Self(relays))
    }

    pub fn get(&self, api: ModelApi) -> Option<&Relay> {
        self.0.iter().find(|relay| relay.api == api)
    }

    /// How the last request to a model failed, unless it did well or was itself to blame.
    pub fn fault(&self) -> Option<Fault> {
        self.0.iter().find_map(|relay| relay.last_fault.get())
    }

    pub fn forget_fault(&self) {
        for relay in &self.0 {
            relay.last_fault.set(None);
        }
    }

    /// What leads a program to the relays: their addresses, and the stand-ins.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let mut variables = Vec::new();
        for relay in &self.0 {
            variables.push((relay.api.base_url(), relay.url.clone()));
            variables.extend(relay.stand_ins.iter().cloned());
        }
        variables
    }
}

/// The module's settings as they are now. The token of a sign-in counts before a declared one.
pub fn settings(context: &Context, id: &str) -> Settings {
    let declared = context.declared();
    let Some(module) = declared.modules.iter().find(|module| module.id == id) else {
        return Settings::new();
    };
    let mut settings = module.model_settings.clone();
    if let Some(printed) = printed_token(module)
        && module.is_relayed()
        && is_model_key(&printed.variable)
        && let Some(token) = context.sign_ins.token(id)
    {
        settings.insert(printed.variable.clone(), token);
    }
    settings.retain(|_, value| !value.expose().is_empty());
    settings
}
