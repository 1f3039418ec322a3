//! What launched agents, sessions and the loop all use.

use std::sync::Arc;

use agora_api::agents::DeclaredAgents;
use agora_api::{Code, Error, Permission, Result, WorkspaceId, cdp_url};
use agora_runner::Runner;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::autonomy::Settings;
use crate::git::Checkout;
use crate::github::{AppTokens, Client, Forge, Trouble};
use crate::modules::Modules;
use crate::sign_ins::SignIns;
use crate::{Host, Identity, Outside, Presence, Stored};

pub struct Context {
    pub workspace: WorkspaceId,
    pub url: String,
    pub host: Arc<dyn Host>,
    pub desktop: Runner,
    pub modules: Modules,
    pub checkout: Checkout,
    pub app_tokens: Arc<AppTokens>,
    pub settings: Stored<Settings>,
    pub sign_ins: SignIns,
    pub declared: watch::Sender<Arc<DeclaredAgents>>,
    pub presence: watch::Sender<Presence>,
    /// Cancelled when the workspace drains. Every task in `tasks` then ends soon.
    pub closing: CancellationToken,
    pub tasks: TaskTracker,
    pub outside: Outside,
}

/// Keeps the workspace awake while it lives.
pub struct Awake(watch::Sender<Presence>);

impl Drop for Awake {
    fn drop(&mut self) {
        self.0.send_modify(|presence| presence.at_work -= 1);
    }
}

impl Context {
    pub fn declared(&self) -> Arc<DeclaredAgents> {
        self.declared.borrow().clone()
    }

    pub fn stay_awake(&self) -> Awake {
        self.presence.send_modify(|presence| presence.at_work += 1);
        Awake(self.presence.clone())
    }

    pub fn publish(&self, change: impl FnOnce(&mut Presence)) {
        self.presence.send_if_modified(|presence| {
            let before = presence.clone();
            change(presence);
            *presence != before
        });
    }

    /// Whether a policy, and not a person, answers permission requests.
    pub fn has_rules(&self) -> bool {
        self.settings()
            .policy
            .is_some_and(|rules| !rules.is_empty())
    }

    pub fn check_open(&self) -> Result<()> {
        match self.closing.is_cancelled() {
            true => Err(Error::new(
                Code::Unavailable,
                "the workspace is suspending; try again",
            )),
            false => Ok(()),
        }
    }

    pub fn github(&self, forge: &Forge) -> Result<Client, Trouble> {
        let http = self
            .outside
            .http()
            .map_err(|error| Trouble::Unavailable(error.message))?;
        Ok(Client::new(forge.clone(), http, self.app_tokens.clone()))
    }

    pub fn mcp_url(&self) -> String {
        format!("{}/mcp", self.url)
    }

    /// The variables by which any agent finds its workspace.
    pub fn environment(&self, identity: &Identity, goal: &str) -> Vec<(&'static str, String)> {
        let mut variables = vec![
            ("AGORA_URL", self.url.clone()),
            ("AGORA_TOKEN", identity.token.clone()),
            ("AGORA_CURSOR", identity.cursor.to_string()),
            ("AGORA_WORKSPACE", self.workspace.to_string()),
            // A variable ends at a NUL, which JSON allows in a goal.
            ("AGORA_GOAL", goal.replace('\0', "")),
        ];
        if self.host.has_permission(&identity.cursor, Permission::Cdp) {
            let url = cdp_url(&self.url, &self.workspace, Some(&identity.token));
            variables.push(("AGORA_CDP_URL", url));
        }
        variables
    }
}
