//! What a user declares about a workspace.
//!
//! The fields that the HTTP API has too get their defaults and bounds from [`api::Config`].

use std::collections::BTreeMap;

use agora_api as api;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{NodeAffinity, Toleration};
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    ApiForm, Autonomy, Credential, GitRef, Image, Layout, Name, Network, ObjectName, Recording,
    Span, WorkspacePhase, WorkspaceStatus, annotation, rules::add_config_rules,
    shared::shared_struct,
};

shared_struct! {
    /// What the workspace should be. Every field is optional.
    #[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[kube(
        group = "agora.dev",
        version = "v1alpha1",
        kind = "Workspace",
        namespaced,
        doc = "A persistent Linux desktop that agents and people share. Its pod runs only while it is in use.",
        status = "WorkspaceStatus",
        shortname = "ws",
        category = "agora",
        scale(
            spec_replicas_path = ".spec.replicas",
            status_replicas_path = ".status.replicas"
        ),
        printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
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
            name = "Cursors",
            type_ = "integer",
            json_path = ".status.cursors.live"
        ),
        printcolumn(
            name = "Needs Human",
            type_ = "string",
            json_path = ".status.needsHuman[0].reason"
        ),
        printcolumn(
            name = "Age",
            type_ = "date",
            json_path = ".metadata.creationTimestamp"
        )
    )]
    #[serde(default, rename_all = "camelCase")]
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "has(self.forkFrom) == has(oldSelf.forkFrom) && (!has(self.forkFrom) || self.forkFrom == oldSelf.forkFrom)",
         "fieldPath": ".forkFrom", "message": "is fixed when the workspace is created"},
        {"rule": "!(has(self.forkFrom) && has(self.profile))", "fieldPath": ".profile",
         "message": "a fork has its own copy of the profile: remove profile or forkFrom"},
    ]))]
    #[schemars(transform = add_config_rules)]
    pub struct WorkspaceSpec like api::Config {
        /// Screen width in pixels.
        pub width: u32,
        /// Screen height in pixels.
        pub height: u32,
        /// How windows are arranged.
        pub layout: Layout,
        /// A browser profile that workspaces in this namespace share logins through. Applies at the next start.
        pub profile: Option<Name>,
        /// Time without activity or viewers after which it is idle.
        pub idle_after: Span,
        /// Time spent idle after which its pod is removed, or `never`.
        pub suspend_after: Span,
        /// Stop its programs while it is idle. Any call thaws them.
        pub freeze_on_idle: bool,
        /// Age at which the Workspace is deleted. One that a GitOps tool manages is stopped instead.
        pub ttl: Option<Span>,
        /// Limits on what it may use.
        pub budget: Budget,
        /// Extra Chromium switches, from Agora's list and the chart's `workspaces.allowedBrowserArgs`.
        pub browser_args: Vec<String>,
        /// Tabs to open when the browser starts.
        pub autostart_urls: Vec<String>,
        /// For untrusted agents: a private profile, no route to private addresses, and the chart's sandbox RuntimeClass.
        pub sandbox: bool,
        /// What it may reach. By default that is the internet and its own `localhost`. Changes apply at once.
        pub network: Network,
        /// What it keeps of what is done in it. The action log is always on. Changes apply at once.
        pub recording: Recording,
    }
    only in the resource {
        /// Start once on creation. Otherwise the first call starts it.
        pub start: bool = false,
        /// 1 runs on demand. 0 holds it suspended, and calls get 409. Going back to 1 starts it.
        #[schemars(range(min = 0, max = 1))]
        pub replicas: u32 = 1,
        /// Its volume.
        pub storage: Storage = Storage::default(),
        /// Begin with a copy of another workspace's profile and home.
        pub fork_from: Option<ForkSource> = None,
        /// The AgentModules that get a container. Default: every enabled one.
        #[schemars(length(max = 8), extend("x-kubernetes-list-type" = "set"))]
        pub modules: Option<Vec<Name>> = None,
        /// Logins that cursors use by name and cannot read. Changes, to their Secrets too, apply at once.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        #[schemars(
            length(max = api::MAX_CREDENTIALS),
            extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"])
        )]
        pub credentials: Vec<Credential> = Vec::new(),
        /// A git repository to check out in its home.
        pub repository: Option<Repository> = None,
        /// The unattended loop.
        pub autonomy: Option<Box<Autonomy>> = None,
        /// The desktop's image, if the chart's `workspaces.allowedImages` lists it. Applies at the next start.
        pub image: Option<Image> = None,
        /// The pod's RuntimeClass, if the chart's `workspaces.allowedRuntimeClasses` lists it.
        pub runtime_class_name: Option<ObjectName> = None,
        /// As in a Pod. The chart's `workspaces.nodeSelector` holds too.
        pub node_selector: BTreeMap<String, String> = BTreeMap::new(),
        /// As in a Pod's `affinity`. The chart's `workspaces.nodeAffinity` holds too.
        pub node_affinity: Option<Box<NodeAffinity>> = None,
        /// As in a Pod, for taints that the chart's `workspaces.allowedTolerations` lists.
        #[schemars(length(max = 32))]
        pub tolerations: Vec<Toleration> = Vec::new(),
    }
}

impl Default for WorkspaceSpec {
    fn default() -> Self {
        Self::from_api(&api::Config::default())
    }
}

shared_struct! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
    #[serde(default, rename_all = "camelCase")]
    pub struct Budget like api::Budget {
        /// Memory limit of the `desktop` container, in MiB. Applies at the next start.
        pub memory_mb: u32,
        /// CPU limit of the `desktop` container; 100 is one core. Applies at the next start.
        pub cpu_percent: u32,
        /// Live children that one cursor may have.
        pub max_cursors: u32,
        /// Open tabs.
        pub max_tabs: u32,
        /// Levels in the tree of cursors.
        pub max_depth: u32,
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self::from_api(&api::Budget::default())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Storage {
    /// Size of the volume. It can grow if the storage class allows that.
    #[schemars(regex(pattern = "^[1-9][0-9]{0,5}[MGT]i?$"))]
    pub size: String,
    /// The storage class of a new volume. Default: the chart's `workspaces.storageClassName`, or else the cluster's.
    pub class_name: Option<ObjectName>,
    /// What deleting the Workspace does to the volume. A Workspace made again under the name finds a retained one.
    pub on_delete: OnDelete,
}

impl Default for Storage {
    fn default() -> Self {
        Self {
            size: "5Gi".into(),
            class_name: None,
            on_delete: OnDelete::Retain,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnDelete {
    Retain,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ForkSource {
    /// A Workspace in the same namespace.
    pub workspace: Name,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Repository {
    /// An `http` or `https` address, without credentials.
    pub url: crate::HttpUrl,
    /// Default: the repository's own default branch.
    pub branch: Option<GitRef>,
    /// A Secret labelled `agora.dev/usable=true`, with the key `token` and optionally `username`, or a GitHub App's
    /// `appId` and `privateKey`.
    pub secret_name: Option<ObjectName>,
    /// Whose name is on the commits that agents make. Default: the one that their git has, or else Agora's.
    pub author: Option<Author>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Author {
    /// Such as `Shop Robot`.
    #[schemars(
        length(max = 200),
        regex(pattern = r"^[^<>\x00-\x1f]*[^<>\x00-\x20][^<>\x00-\x1f]*$")
    )]
    pub name: String,
    /// GitHub links a commit to the account that has this address.
    #[schemars(
        length(max = 200),
        regex(pattern = r"^[^<>@\x00-\x20]+@[^<>@\x00-\x20]+$")
    )]
    pub email: String,
}

impl Workspace {
    pub fn phase(&self) -> WorkspacePhase {
        self.status
            .as_ref()
            .map(|status| status.phase)
            .unwrap_or_default()
    }

    /// A restore from a backup loses the status, but not the annotation that a start leaves.
    pub fn has_run(&self) -> bool {
        self.phase() != WorkspacePhase::Created
            || self.annotations().contains_key(annotation::WOKEN)
    }

    /// How long a request for its history keeps a pod.
    pub const READ_TIME: SignedDuration = SignedDuration::from_mins(2);

    /// Until when it is to have a pod so that its history can be read. A time that is far ahead of `now` counts for nothing.
    pub fn read_until(&self, now: Timestamp) -> Option<Timestamp> {
        let asked_at: Timestamp = self.annotations().get(annotation::READ)?.parse().ok()?;
        (now.duration_since(asked_at).abs() < Self::READ_TIME).then(|| asked_at + Self::READ_TIME)
    }

    /// The wake annotation, until the controller acknowledges it.
    pub fn pending_wake(&self) -> Option<&str> {
        let acknowledged = self
            .status
            .as_ref()
            .and_then(|status| status.acknowledged_wake.as_deref());
        let woken = self
            .annotations()
            .get(annotation::WOKEN)
            .map(String::as_str);
        let wake = self.annotations().get(annotation::WAKE)?;
        Some(wake.as_str()).filter(|wake| Some(*wake) != acknowledged.or(woken))
    }
}
