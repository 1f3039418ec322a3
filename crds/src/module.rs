//! A coding agent packaged as an image.

use std::collections::BTreeMap;

use agora_api::agents as api;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ApiForm, Image, LaunchStyle, ObjectName, Span, shared::shared_struct};

/// The image, and how to run the agent in it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "agora.dev",
    version = "v1alpha1",
    kind = "AgentModule",
    doc = "An agent program. Each workspace that uses it runs it in a container of its own.",
    category = "agora",
    printcolumn(name = "Enabled", type_ = "boolean", json_path = ".spec.enabled"),
    printcolumn(name = "Image", type_ = "string", json_path = ".spec.image"),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct AgentModuleSpec {
    /// Whether workspaces get it at their next start.
    #[serde(default)]
    pub enabled: bool,
    /// Its name in the dashboard.
    #[schemars(length(max = 128))]
    pub display_name: Option<String>,
    /// Any Linux image: the runner is copied in. It runs as user 1000 on a read-only root.
    pub image: Image,
    /// The command that speaks ACP on its standard input and output.
    pub acp: Option<AcpCommand>,
    /// The command that works on one goal and exits.
    pub launch: Option<LaunchCommand>,
    /// The command that signs in to a subscription.
    pub login: Option<LoginCommand>,
    /// Environment variables of its programs. Model keys are kept from them, as with `secretName`.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// A Secret in the workspace's namespace, labelled `agora.dev/usable=true`. Its keys become variables of this
    /// container alone, but for Claude's and Codex's model keys, which the pod-agent adds to their requests.
    pub secret_name: Option<ObjectName>,
    /// Memory limit of its container, in MiB.
    #[serde(default = "default_memory_mb")]
    #[schemars(range(min = 32, max = 1_048_576))]
    pub memory_mb: u32,
}

impl AgentModuleSpec {
    /// Whether its model's settings go to the pod-agent, and not to its container.
    pub fn is_relayed(&self) -> bool {
        let commands = api::DeclaredModule {
            acp: self.acp.to_api(),
            launch: self.launch.to_api(),
            login: self.login.to_api(),
            ..Default::default()
        };
        commands.is_relayed()
    }
}

fn default_memory_mb() -> u32 {
    2048
}

shared_struct! {
    #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
    #[serde(rename_all = "camelCase")]
    pub struct AcpCommand like api::AcpCommand {
        /// The program and its arguments.
        #[schemars(length(min = 1, max = 64), inner(length(max = 4096)))]
        pub command: Vec<String>,
        /// How long it may take to open a session. Default: 90s.
        pub start_timeout: Option<Span>,
        /// The ACP mode to put each session in: the one in which the agent asks before it acts.
        #[schemars(length(max = 128))]
        pub mode: Option<String>,
    }
}

shared_struct! {
    #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
    pub struct LaunchCommand like api::LaunchCommand {
        /// The program and its arguments.
        #[schemars(length(min = 1, max = 64), inner(length(max = 4096)))]
        pub command: Vec<String>,
        /// Which flags Agora adds, and how it reads the output. With `plain` the program reads its environment.
        #[serde(default)]
        pub style: LaunchStyle,
    }
}

shared_struct! {
    #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
    pub struct LoginCommand like api::LoginCommand {
        /// The program and its arguments.
        #[schemars(length(min = 1, max = 64), inner(length(max = 4096)))]
        pub command: Vec<String>,
        /// For a command that takes a pasted code and prints a token instead of storing it.
        pub token: Option<PrintedToken>,
    }
}

shared_struct! {
    #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
    pub struct PrintedToken like api::PrintedToken {
        /// What the token starts with.
        #[schemars(length(min = 4, max = 64))]
        pub prefix: String,
        /// The variable that the agent reads it from.
        #[schemars(length(max = 128), regex(pattern = "^[A-Z_][A-Z0-9_]*$"))]
        pub variable: String,
    }
}
