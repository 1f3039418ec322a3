//! Modules: agent programs, each packaged as an image.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Secret;
use crate::Delay;

/// The modules that are listed even when they are off or missing, with their names.
pub const FIRST_PARTY: [(&str, &str); 3] = [
    ("claude", "Claude"),
    ("codex", "Codex"),
    ("cursor", "Cursor"),
];
/// The module that exists only in development mode.
pub const SCRIPTED: &str = "test-agent-scripted";

/// An `AgentModule`, and how it stands in one pod.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeclaredModule {
    pub id: String,
    pub display_name: Option<String>,
    pub enabled: bool,
    pub acp: Option<AcpCommand>,
    pub launch: Option<LaunchCommand>,
    pub login: Option<LoginCommand>,
    /// Added to each program's environment. On a cluster the container has them already.
    pub env: BTreeMap<String, String>,
    /// The variables that come from its Secret. Their values are hidden in logs and transcripts.
    pub secret_variables: Vec<String>,
    /// The keys to its model, and the variables that say where those go. Its container has none of them.
    pub model_settings: BTreeMap<String, Secret>,
    /// It is enabled, but this pod has no container for it.
    pub restart_required: bool,
    /// Why it cannot run here, such as a missing Secret or image.
    pub problem: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AcpCommand {
    pub command: Vec<String>,
    /// How long it may take to open a session. Default: 90 s.
    pub start_timeout: Option<Delay>,
    /// The ACP mode to put each session in: the one in which the agent asks before it acts. Claude's and
    /// Codex's are known.
    pub mode: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LaunchCommand {
    pub command: Vec<String>,
    #[serde(default)]
    pub style: LaunchStyle,
}

/// Which flags Agora adds to a launch command, and how it reads the output. `Plain` adds none, and the program
/// reads its environment.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LaunchStyle {
    #[default]
    Plain,
    Claude,
    Codex,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LoginCommand {
    pub command: Vec<String>,
    /// For a command that takes a pasted code and prints a token instead of storing it.
    pub token: Option<PrintedToken>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PrintedToken {
    /// What the token starts with.
    pub prefix: String,
    /// The variable that the agent reads it from.
    pub variable: String,
}

/// A module, as `/v1/modules` shows it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Module {
    pub id: String,
    pub display_name: String,
    pub enabled: bool,
    pub image: Option<String>,
    /// Whether it can hold an ACP session.
    pub acp: bool,
    /// Whether a cursor can be launched with it.
    pub launch: bool,
}

/// The body of each switch.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetEnabled {
    pub enabled: bool,
}

/// One row of a workspace's agent picker.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AgentDescriptor {
    pub id: String,
    pub display_name: String,
    pub available: bool,
    pub unavailability: Option<Unavailability>,
    pub detail: Option<String>,
    pub remedy: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Unavailability {
    CapabilityNotEnabled,
    ExecutableNotFound,
    /// It was enabled after the workspace started. A suspend and a resume give it a container.
    RestartRequired,
}
