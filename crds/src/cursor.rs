//! An agent's identity in a workspace.

use agora_api::{self as api, limits};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::{CustomResource, ResourceExt};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{CursorPhase, GitRef, Name, Permission, label, shared::shared_struct};

/// What the cursor is for and what it may do. Only `paused` and `credentials` can change.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "agora.dev",
    version = "v1alpha1",
    kind = "Cursor",
    namespaced,
    doc = "An agent's identity in a workspace. Its token is in the Secret `<name>-token`, ready for `envFrom`.",
    status = "CursorStatus",
    category = "agora",
    printcolumn(name = "Workspace", type_ = "string", json_path = ".status.workspace"),
    printcolumn(name = "Parent", type_ = "string", json_path = ".status.parent"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(
        name = "Progress",
        type_ = "string",
        json_path = ".status.progress.message"
    ),
    printcolumn(name = "Result", type_ = "string", json_path = ".status.result"),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
pub struct CursorSpec {
    /// The Workspace, in the same namespace, that it starts in. Give either this or `pool`.
    pub workspace: Option<Name>,
    /// The WorkspacePool, in the same namespace, of which it claims a member to start in.
    pub pool: Option<Name>,
    /// What it should achieve.
    #[serde(default)]
    #[schemars(length(max = limits::GOAL_BYTES))]
    pub goal: String,
    /// What it may do, narrowed to what its parent may. Default: everything except `workspace` and `cdp`.
    #[schemars(length(max = Permission::ALL.len()), extend("x-kubernetes-list-type" = "set"))]
    pub permissions: Option<Vec<Permission>>,
    /// The names of its workspace's credentials that it may use, narrowed to its parent's. It has none in a workspace that it is transferred to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = api::MAX_CREDENTIALS), extend("x-kubernetes-list-type" = "set"))]
    pub credentials: Vec<Name>,
    /// A Cursor in the same workspace.
    pub parent: Option<Name>,
    /// Limits below the workspace's own.
    pub budget: Option<CursorBudget>,
    /// Refuse its calls.
    #[serde(default)]
    pub paused: bool,
    /// Have Agora run the agent, once the workspace runs.
    pub launch: Option<Launch>,
    /// Give it a git worktree and a range of ports.
    pub worktree: Option<Worktree>,
}

shared_struct! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
    #[serde(rename_all = "camelCase")]
    pub struct CursorBudget like api::CursorBudget {
        /// Live children that it may have.
        #[schemars(range(min = 0, max = limits::CHILDREN))]
        pub max_cursors: Option<u32>,
        /// Levels of cursors that it may have below it.
        #[schemars(range(min = 0, max = limits::DEPTH))]
        pub max_depth: Option<u32>,
    }
}

shared_struct! {
    #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "self.adapter != 'command' || has(self.command) && size(self.command) > 0",
        "fieldPath": ".command",
        "message": "the command adapter needs a command",
    }]))]
    pub struct Launch like api::agents::Launch {
        /// `command`, or the name of an AgentModule such as `claude` or `codex`.
        pub adapter: Name,
        /// The program and its arguments, for `command`.
        #[serde(default)]
        #[schemars(length(max = 64), inner(length(max = 16_384)))]
        pub command: Vec<String>,
        /// The model, for an adapter that has a choice.
        #[schemars(length(max = 128))]
        pub model: Option<String>,
    }
}

shared_struct! {
    #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
    pub struct Worktree like api::agents::Worktree {
        /// A repository's folder, relative to home. Default: the workspace's checkout.
        #[schemars(length(min = 1, max = 1024))]
        pub repo: Option<String>,
        /// The branch to work on. Default: a new one named after the cursor.
        pub branch: Option<GitRef>,
        /// Where a new branch starts. Default: `HEAD`.
        pub base: Option<GitRef>,
    }
}

/// What the cursor is now. Only the controller writes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CursorStatus {
    /// What it is doing. Over HTTP this is `status`.
    pub phase: CursorPhase,
    /// The `metadata.generation` that this status describes.
    pub observed_generation: Option<i64>,
    /// `Ready`, and `CredentialsGranted` if it asks for any.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Where it is now, which a transfer changes.
    pub workspace: Option<String>,
    /// With `spec.pool`: the member that it claimed.
    pub member: Option<String>,
    /// The UID of the Workspace whose key signed its token.
    pub issuer_uid: Option<String>,
    /// Its parent now, which a transfer changes.
    pub parent: Option<String>,
    /// The name on its pointer.
    pub display_name: Option<String>,
    /// The colour of its pointer.
    pub color: Option<String>,
    /// What it may really do.
    pub permissions: Vec<Permission>,
    /// The credentials that it really has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<String>,
    /// The only tools that it may call, if a role limits them.
    pub tools: Option<Vec<String>>,
    /// Whether it works on a task of the unattended loop.
    pub task: bool,
    /// The adapter that Agora launched it with.
    pub adapter: Option<String>,
    /// Its latest report.
    pub progress: Option<Progress>,
    /// What it completed with: any JSON.
    #[schemars(schema_with = "any_json")]
    pub result: Option<serde_json::Value>,
    /// Why it needs a person, failed or was cancelled.
    pub reason: Option<String>,
    /// What a launched agent has used.
    pub usage: Option<Usage>,
    /// When it ended.
    pub ended_at: Option<Time>,
}

fn any_json(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    /// In its own words.
    pub message: String,
    /// From 0 to 100.
    pub percent: Option<u8>,
}

shared_struct! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[serde(default, rename_all = "camelCase")]
    pub struct Usage like api::agents::Usage {
        /// Tokens that the model read.
        pub input_tokens: u64,
        /// Tokens that the model wrote.
        pub output_tokens: u64,
        /// Model turns.
        pub turns: u64,
        /// In US dollars, if the agent reports it.
        pub cost_usd: Option<f64>,
        /// How long it ran.
        pub duration_ms: u64,
    }
}

impl Cursor {
    /// The name of the workspace that it began in, whose key signed its token. It has none while it waits for a
    /// pool's member.
    pub fn first_workspace(&self) -> Option<&str> {
        let member = self.status.as_ref().and_then(|it| it.member.as_deref());
        self.spec.workspace.as_deref().or(member)
    }

    /// The name of the workspace that it is in now. This is empty while it waits for a pool's member.
    pub fn workspace(&self) -> &str {
        self.status
            .as_ref()
            .and_then(|status| status.workspace.as_deref())
            .or(self.first_workspace())
            .unwrap_or_default()
    }

    pub fn phase(&self) -> CursorPhase {
        self.status
            .as_ref()
            .map(|status| status.phase)
            .unwrap_or_default()
    }

    /// Whether it was made through the API, and so has no Secret.
    pub fn is_mirror(&self) -> bool {
        self.labels()
            .get(label::MIRROR)
            .is_some_and(|value| value == "true")
    }
}
