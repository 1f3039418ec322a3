//! The unattended loop: its switches, settings and checklist.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GitHubApp, Secret};
use crate::Delay;

/// What is set for the whole installation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Switches {
    /// Whether workspaces may reach GitHub for their queues.
    pub forge: bool,
    pub autonomy: bool,
    /// Whether `AGORA_AUTONOMY` decides `autonomy`, so that the API cannot.
    pub autonomy_pinned: bool,
    /// Whether the scripted test agent is offered.
    pub development: bool,
}

impl Default for Switches {
    fn default() -> Self {
        Self {
            forge: true,
            autonomy: false,
            autonomy_pinned: false,
            development: false,
        }
    }
}

impl Switches {
    /// From `AGORA_FORGE`, `AGORA_AUTONOMY` and `AGORA_DEVELOPMENT`, and the value that the API stored.
    pub fn from_env(stored_autonomy: bool) -> Self {
        let flag = |name| match std::env::var(name).ok()?.to_ascii_lowercase().as_str() {
            "" => None,
            value => Some(matches!(value, "1" | "true" | "on" | "yes")),
        };
        let pinned = flag("AGORA_AUTONOMY");
        Self {
            forge: flag("AGORA_FORGE").unwrap_or(true),
            autonomy: pinned.unwrap_or(stored_autonomy),
            autonomy_pinned: pinned.is_some(),
            development: flag("AGORA_DEVELOPMENT").unwrap_or(false),
        }
    }

    /// The installation's checklist. `host` and `agent` are each satisfied, or carry their remedy.
    pub fn checklist(self, host: Result<(), String>, agent: Result<(), String>) -> Autonomy {
        let unless = |satisfied: bool, remedy: &str| {
            if satisfied {
                Ok(())
            } else {
                Err(remedy.to_owned())
            }
        };
        let switch_on = match self.autonomy_pinned {
            true => {
                "autonomy was switched off when Agora was installed; ask whoever runs it to change that"
            }
            false => "an administrator of the whole cluster must enable autonomy",
        };
        let items = [
            (
                CheckId::ForgeCapabilityEnabled,
                unless(
                    self.forge,
                    "access to GitHub was switched off when Agora was installed; ask whoever runs it to change that",
                ),
            ),
            (CheckId::HostConnectionAuthorized, host),
            (CheckId::AgentAvailable, agent),
            (CheckId::AutonomyEnabled, unless(self.autonomy, switch_on)),
        ];
        Autonomy {
            enabled: self.autonomy,
            pinned: self.autonomy_pinned,
            items: items.map(Check::from).into(),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Autonomy {
    pub enabled: bool,
    /// Whether an environment variable decides `enabled`.
    pub pinned: bool,
    /// In the order in which to satisfy them.
    pub items: Vec<Check>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub id: CheckId,
    pub satisfied: bool,
    /// What to do, unless it is satisfied.
    pub remedy: Option<String>,
    /// What to know of an item that is satisfied all the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl From<(CheckId, Result<(), String>)> for Check {
    fn from((id, outcome): (CheckId, Result<(), String>)) -> Self {
        Self {
            id,
            satisfied: outcome.is_ok(),
            remedy: outcome.err(),
            note: None,
        }
    }
}

/// The first four are the installation's, and the rest a workspace's. The last is listed only if it delivers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum CheckId {
    ForgeCapabilityEnabled,
    HostConnectionAuthorized,
    AgentAvailable,
    AutonomyEnabled,
    AgentBound,
    PolicySet,
    BranchReady,
    NoUnsavedWork,
    DeliveryAuthorized,
}

/// What becomes of a task's completed work. With `none` it stays on its branch in the workspace. With `pullRequest`
/// Agora pushes that branch, and opens a draft pull request.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Delivery {
    #[default]
    None,
    PullRequest,
}

/// A Workspace's `spec.autonomy`. A value set through the API holds until its field here changes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeclaredAutonomy {
    pub active: bool,
    pub agent: Option<String>,
    pub host_connection: Option<HostConnection>,
    /// In place of `host_connection`, for one that a pod of version 0.1 would refuse the whole declaration for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newer_host_connection: Option<HostConnection>,
    /// Why the host connection's Secret could not be read.
    pub host_problem: Option<String>,
    pub policy: Option<Vec<PolicyRule>>,
    pub role: AgentRole,
    pub budget: LoopBudget,
    /// Default: 5 minutes.
    pub poll_every: Option<Delay>,
    pub delivery: Delivery,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    /// A module's id, or null for the picker.
    pub agent: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HostConnection {
    /// The API of GitHub or GitHub Enterprise. Default: GitHub's.
    pub url: Option<String>,
    /// As `owner/name`.
    pub repository: String,
    /// No reply ever holds it.
    pub token: Option<Secret>,
    /// In place of `token`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app: Option<GitHubApp>,
    /// The account whose issues are the queue. Default: the token's owner. An App needs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assignee: Option<String>,
}

impl HostConnection {
    /// Whether it may go in [`DeclaredAutonomy::host_connection`].
    pub fn suits_every_pod(&self) -> bool {
        self.app.is_none() && self.assignee.is_none()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct HostConnectionStatus {
    pub url: Option<String>,
    pub repository: Option<String>,
    /// As it was set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assignee: Option<String>,
    /// Set if the connection is a GitHub App's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app_id: Option<String>,
    pub authorized: bool,
    /// Whose issues the queue holds.
    pub login: Option<String>,
    pub problem: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// The first match decides, and no match refuses. With an empty list a person decides. Null is no policy yet.
    pub rules: Option<Vec<PolicyRule>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicyRule {
    pub id: String,
    pub kind: RequestKind,
    pub decision: Decision,
    /// The paths, commands or hosts that it is limited to. Default: all.
    #[serde(default)]
    pub scopes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequestKind {
    Read,
    Write,
    Execute,
    Network,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    Allow,
    Deny,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentRole {
    /// Put before a session's first prompt.
    pub prompt: String,
    /// The only Agora tools that it may call, each a name or a prefix and `*`. Default: all, but in a task of the
    /// unattended loop none that reaches the browser, the desktop or a program.
    pub tools: Option<Vec<String>>,
}

/// Limits on one task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LoopBudget {
    /// Prompts sent.
    pub max_turns: u32,
    pub max_time: Delay,
    /// Reminders after a turn that ends without `complete_task`.
    pub max_nudges: u32,
    pub max_rate_limit_retries: u32,
}

impl Default for LoopBudget {
    fn default() -> Self {
        Self {
            max_turns: 20,
            max_time: Delay::minutes(60),
            max_nudges: 2,
            max_rate_limit_retries: 5,
        }
    }
}

/// What is left out stays as it is.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetActivation {
    pub active: Option<bool>,
    pub budget: Option<LoopBudget>,
    pub poll_every: Option<Delay>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeliverySetting {
    pub delivery: Delivery,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Activation {
    pub active: bool,
    pub budget: LoopBudget,
    pub poll_every: Delay,
    pub delivery: Delivery,
    /// The installation's checklist as it stands for this workspace, then the workspace's own.
    pub items: Vec<Check>,
}
