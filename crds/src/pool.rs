//! Workspaces that are started ahead of need.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Span, WorkspaceSpec};

/// The most members that one pool can have.
pub const MOST_MEMBERS: u32 = 1000;

/// How many members wait, and what they are like.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "agora.dev",
    version = "v1alpha1",
    kind = "WorkspacePool",
    namespaced,
    doc = "Workspaces that wait with their browsers started. A cursor claims one, which is deleted afterwards.",
    status = "WorkspacePoolStatus",
    shortname = "wsp",
    category = "agora",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas"
    ),
    printcolumn(name = "Desired", type_ = "integer", json_path = ".spec.replicas"),
    printcolumn(
        name = "Waiting",
        type_ = "integer",
        json_path = ".status.readyReplicas"
    ),
    printcolumn(
        name = "Claimed",
        type_ = "integer",
        json_path = ".status.claimedReplicas"
    ),
    printcolumn(name = "Max", type_ = "integer", json_path = ".spec.max"),
    printcolumn(name = "Missed", type_ = "integer", json_path = ".status.missed"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].status"
    ),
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
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "self.replicas <= self.max", "fieldPath": ".replicas", "message": "must not be above spec.max"},
    {"rule": "self.keepAfter != 'never'", "fieldPath": ".keepAfter",
     "message": "must be a duration, or finished members would fill the pool for good"},
    {"rule": "!has(self.template.forkFrom)", "fieldPath": ".template.forkFrom",
     "message": "a pool's members start empty: remove forkFrom, and share logins through a profile"},
    {"rule": "!has(self.template.autonomy)", "fieldPath": ".template.autonomy",
     "message": "a pool's members do nothing until they are claimed: remove autonomy"},
    {"rule": "self.template.replicas == 1", "fieldPath": ".template.replicas",
     "message": "must be 1, since a held member could not be used: to have none wait, set spec.replicas to 0"},
]))]
pub struct WorkspacePoolSpec {
    /// How many members wait, ready. With 0, each claim waits for a member to start.
    #[schemars(range(min = 0, max = MOST_MEMBERS))]
    pub replicas: u32,
    /// The most members that it may have, waiting and claimed together.
    #[schemars(range(min = 1, max = MOST_MEMBERS))]
    pub max: u32,
    /// A Workspace's spec, without `forkFrom` or `autonomy`. Its `ttl` counts from the claim. A change replaces the waiting members gradually.
    pub template: WorkspaceSpec,
    /// How long a claimed member outlives its last cursor. It is then deleted with its volume.
    pub keep_after: Span,
}

impl Default for WorkspacePoolSpec {
    fn default() -> Self {
        Self {
            replicas: 1,
            max: 50,
            template: WorkspaceSpec::default(),
            keep_after: "10m".into(),
        }
    }
}

/// What the pool is now. Only the controller writes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkspacePoolStatus {
    /// The `metadata.generation` that this status describes.
    pub observed_generation: Option<i64>,
    /// `Ready`, which is false while it cannot start members.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Members that nobody has claimed.
    pub replicas: u32,
    /// Those of them that wait, ready for a claim.
    pub ready_replicas: u32,
    /// Those of the ready ones that have the present template and images.
    pub updated_replicas: u32,
    /// Unclaimed members that are not ready yet.
    pub starting_replicas: u32,
    /// Members that have been claimed, and still exist.
    pub claimed_replicas: u32,
    /// How many claims have got a member.
    pub claims: u64,
    /// How many of those had to wait for it.
    pub missed: u64,
    /// Present from when a member cannot start until one has.
    pub failure: Option<PoolFailure>,
    /// The serial number of the latest member.
    pub made: u64,
    /// The serial numbers of the present members whose claims are in `claims`.
    pub counted: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PoolFailure {
    /// How many tries in a row have failed.
    pub count: u32,
    /// The member's own reason.
    pub reason: String,
    /// What stopped it.
    pub message: String,
    /// When the next try begins.
    pub retry_at: Time,
    /// The serial number of the last member of the failed try.
    pub serial: u64,
    /// The fingerprint of the template that failed.
    pub template: String,
}
