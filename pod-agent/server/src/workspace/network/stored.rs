//! The rules that the API has set in standalone mode. They outlast a restart, unless the flags have changed too.

use std::path::Path;

use agora_agents::Stored;
use agora_api::link::DeclaredNetwork;
use agora_api::{Error, Network, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub struct StoredRules {
    file: Stored<Option<Change>>,
    flags: Mutex<DeclaredNetwork>,
    changing: tokio::sync::Mutex<()>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Change {
    /// What the flags said when the rules were set.
    flags: Network,
    rules: Network,
}

impl StoredRules {
    pub fn open(state: &Path) -> Result<Self> {
        Ok(Self {
            file: Stored::open(state.join("network.json"))?,
            flags: Mutex::default(),
            changing: Default::default(),
        })
    }

    /// Takes what the flags declare, and returns what is in force.
    pub fn declare(&self, flags: &DeclaredNetwork) -> DeclaredNetwork {
        *self.flags.lock() = flags.clone();
        match &*self.file.get() {
            Some(change) if change.flags == flags.rules() => {
                tracing::warn!(
                    "the network rules that were set through the API replace those of the flags"
                );
                with_rules(flags.clone(), change.rules.clone())
            }
            _ => flags.clone(),
        }
    }

    /// Drops rules that were set under other flags, so that going back to those flags does not revive them.
    pub async fn forget_if_outdated(&self) -> Result<()> {
        let _turn = self.turn().await;
        let flags = self.flags.lock().rules();
        let is_outdated =
            Option::as_ref(&self.file.get()).is_some_and(|change| change.flags != flags);
        if is_outdated {
            self.file.update(|stored| *stored = None).await?;
        }
        Ok(())
    }

    /// Hold this from reading the rules to applying the new ones, so that no change undoes another.
    pub async fn turn(&self) -> impl Drop {
        self.changing.lock().await
    }

    /// Stores `rules`, and returns what is then in force.
    pub async fn set(&self, rules: Network) -> Result<DeclaredNetwork> {
        rules.check(false)?;
        let flags = self.flags.lock().clone();
        if rules.direct {
            return Err(Error::invalid(
                "direct means nothing in standalone mode, where programs have the machine's network",
            ));
        }
        if rules.proxy != flags.rules().proxy {
            return Err(Error::invalid(
                "in standalone mode only --proxy sets the proxy; send the one that GET gives",
            ));
        }
        let change = Change {
            flags: flags.rules(),
            rules: rules.clone(),
        };
        self.file.update(|stored| *stored = Some(change)).await?;
        Ok(with_rules(flags, rules))
    }
}

fn with_rules(flags: DeclaredNetwork, rules: Network) -> DeclaredNetwork {
    DeclaredNetwork {
        public: rules.public,
        allow: rules.allow,
        deny: rules.deny,
        ..flags
    }
}
