//! Agents that Agora runs itself: launched ones, ACP sessions and the unattended loop.

mod autonomy;
mod model_settings;
mod module;
mod routes;
mod runs;
mod session;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::autonomy::*;
pub use self::model_settings::*;
pub use self::module::*;
pub use self::routes::*;
pub use self::runs::*;
pub use self::session::*;

/// How Agora starts a cursor's agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Launch {
    /// `claude`, `codex`, another module's name, or `command`.
    pub adapter: String,
    /// For `command`: the program and its arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

/// A git worktree of a cursor's own, which comes with a port range.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Worktree {
    /// A repository's path under home. Default: the workspace's checkout.
    pub repo: Option<String>,
    pub branch: Option<String>,
    /// Where a new branch starts.
    pub base: Option<String>,
}

/// The worktree and the ports that a cursor was given.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct OwnWorktree {
    pub path: String,
    pub branch: String,
    pub first_port: u16,
    pub last_port: u16,
}

/// What a launched agent has used.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub turns: u64,
    pub cost_usd: Option<f64>,
    pub duration_ms: u64,
}

/// What the cluster declares about a workspace's agents. The file of `--modules` has the same shape.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeclaredAgents {
    /// Every module that the workspace may use, switched off ones included.
    pub modules: Vec<DeclaredModule>,
    pub repository: Option<Repository>,
    pub autonomy: DeclaredAutonomy,
    pub switches: Switches,
}

/// The repository that the workspace checks out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Repository {
    pub url: String,
    pub branch: Option<String>,
    pub username: Option<String>,
    pub token: Option<Secret>,
    /// In place of `token`.
    pub app: Option<GitHubApp>,
    /// Why its Secret could not be read.
    pub problem: Option<String>,
    pub author: Option<Author>,
}

/// Whose name is on the commits that agents make.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Author {
    pub name: String,
    pub email: String,
}

impl Default for Author {
    fn default() -> Self {
        Self {
            name: "Agora".into(),
            email: "agent@agora.invalid".into(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GitHubApp {
    /// Its App ID or its client ID.
    pub id: String,
    /// The text of the `.pem` file that GitHub gave. No reply ever holds it.
    pub private_key: Secret,
}

/// A credential. It has no `Display`, and `Debug` hides it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct Secret(pub String);

impl Secret {
    /// Without the line break that a Secret made from a file ends in.
    pub fn expose(&self) -> &str {
        self.0.trim()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}
