//! What the controller reports about a workspace: enough to list it and route to it without asking its pod.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CredentialStatus, HelpKind, Layout, WorkspacePhase, shared::phase};

/// What the workspace is now. Only the controller writes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkspaceStatus {
    /// Where it is in its lifecycle.
    #[serde(
        serialize_with = "phase::serialize",
        deserialize_with = "phase::deserialize"
    )]
    #[schemars(schema_with = "phase::schema")]
    pub phase: WorkspacePhase,
    /// The `metadata.generation` that this status describes.
    pub observed_generation: Option<i64>,
    /// `Ready` and `Running`, and others where they apply.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// 1 while it has a pod.
    pub replicas: u32,
    /// Set by `replicas: 0`, until the start that going back to 1 causes.
    pub held: bool,
    /// The last `agora.dev/wake` annotation that was acted on.
    pub acknowledged_wake: Option<String>,
    /// The address of its pod, unless that is stopping.
    #[serde(rename = "podIP")]
    pub pod_ip: Option<String>,
    /// The address of a pod that runs only so that its history can be read.
    #[serde(rename = "readerIP")]
    pub reader_ip: Option<String>,
    /// The screen as last reported, which the API may have changed.
    pub screen: Option<Screen>,
    /// How many cursors it has.
    pub cursors: CursorCounts,
    /// What waits for a person, longest first; 32 at most.
    pub needs_human: Vec<HumanRequest>,
    /// How many people watch it.
    pub viewers: u32,
    /// Who has taken control.
    pub controlled_by: Option<String>,
    /// The AgentModules that have a container in its pod.
    pub modules: Vec<String>,
    /// What was found in the Secret of each of `spec.credentials`, without any value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<CredentialStatus>,
    /// The unattended loop, once there is anything to say of it.
    pub autonomy: Option<AutonomyStatus>,
    /// On a fork: how far the copy of its source has come.
    pub fork: Option<CopyStatus>,
    /// The named profile that its pod was made for.
    pub profile: Option<String>,
    /// The most MiB that its desktop needed in its latest run, if that was more than it requests anyway. The next pod requests this.
    pub memory_peak_mb: Option<u32>,
    /// When it asked to be started again.
    pub wake_at: Option<Time>,
    /// When its `ttl` has passed.
    pub expires_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Screen {
    /// In pixels.
    pub width: u32,
    /// In pixels.
    pub height: u32,
    /// How windows are arranged.
    pub layout: Layout,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CursorCounts {
    /// Those that have not ended.
    pub live: u32,
    /// Ended ones too.
    pub total: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HumanRequest {
    /// What sort of help is wanted.
    pub kind: HelpKind,
    /// The name of the Cursor that asks, if one does.
    pub cursor: Option<String>,
    /// What that cursor is called in the dashboard.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What it needs, in its own words.
    pub reason: String,
    /// When it asked.
    pub since: Time,
    /// Whether the webhook has taken it.
    #[serde(default)]
    pub notified: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AutonomyStatus {
    /// Whether the spec and the cluster's switch both asked for the loop when the workspace last ran.
    pub requested: bool,
    /// Whether the loop is on.
    pub active: bool,
    /// How its last run ended.
    pub terminal: Option<String>,
    /// Why it ended so.
    pub reason: Option<String>,
    /// Tasks completed.
    pub completed: u32,
    /// Whether the host accepted the token when it was last asked.
    pub host_authorized: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CopyStatus {
    /// `Pending` until this workspace can take the copy, then `Waiting` for its pod or its source. After `Failed`, only a change to the spec starts another attempt.
    pub phase: CopyPhase,
    /// How many attempts have failed since the spec last changed.
    pub failures: u32,
    /// Why the last of them failed.
    pub cause: Option<String>,
    /// While it is `Retrying`: when the next attempt begins.
    pub retry_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CopyPhase {
    #[default]
    Pending,
    Waiting,
    Copying,
    Retrying,
    Failed,
    Copied,
    SourceEmpty,
}

impl CopyPhase {
    /// Whether the workspace has all that it is going to get.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Copied | Self::SourceEmpty)
    }
}

impl WorkspaceStatus {
    /// The condition of a type in [`crate::condition`].
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.type_ == kind)
    }
}
