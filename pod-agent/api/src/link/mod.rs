//! The protocol between the operator and a workspace's pod.
//!
//! Upgrades leave old pods running under a new controller, so within one version every change must
//! be an added field with a default, and both sides ignore what they do not know.

mod client;
mod credentials;
mod network;
mod newer;
mod permit;
mod pool;
mod profile;
mod settings;
mod tls;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::client::PodClient;
pub use self::credentials::DeclaredCredential;
pub use self::network::{
    Authorities, DeclaredNetwork, DeclaredProxy, Enforcement, Enforcer, HeadStart, ProxyLogin,
};
pub use self::permit::Permit;
pub use self::pool::Warmth;
pub use self::profile::{DeclaredProfile, SITES, SITES_WAIT_SECONDS, Sharing, Sites};
pub use self::settings::Settings;
pub use self::tls::{crypto_provider, server_config};
use crate::agents::{DeclaredAgents, Launch, LoopStatus, Worktree};
use crate::{
    Actor, Attention, CreatedWorkspace, CredentialNames, Cursor, CursorBudget, CursorId,
    CursorStatus, Error, Layout, NewWorkspace, Permissions, Size, Workspace, WorkspaceId,
    WorkspaceStatus,
};

/// Plain HTTP on loopback, for agents inside the pod.
pub const LOCAL_PORT: u16 = 7788;
/// TLS pinned to the workspace's key, for the gateway and the controller.
pub const TLS_PORT: u16 = 7789;
/// Plain HTTP, for Prometheus and the kubelet's probes.
pub const METRICS_PORT: u16 = 9090;

/// Where a pod-agent or a keeper finds its key.
pub const KEY_PATH: &str = "/etc/agora/workspace.key";
/// Where it finds its volume.
pub const STATE_PATH: &str = "/var/lib/agora";

/// The pod-agent's exit code on a node that denies user namespaces. The last line of its log is then the cause.
pub const EXIT_NAMESPACES_DENIED: u8 = 78;

/// `PUT` a [`Declared`]. The pod serves no call until it has one.
pub const DECLARED: &str = "/link/v1/declared";
/// `GET` one [`Report`] a line, for as long as the pod lives.
pub const STATUS: &str = "/link/v1/status";
/// `POST` a [`Drain`]. The pod refuses new calls, finishes running ones, saves, and answers with
/// all its [`Report`]s as a list. It may be repeated, and is never undone.
pub const DRAIN: &str = "/link/v1/drain";
/// `GET` how many bytes are free for a fork's copy.
pub const ROOM: &str = "/link/v1/room";
/// `GET` a copy, with an [`Export`] as the query. It has its own checksums.
pub const EXPORT: &str = "/link/v1/export";
/// `PUT` an export to a pod that is [`Declared::awaiting_import`]. A damaged one leaves nothing.
pub const IMPORT: &str = "/link/v1/import";
/// `POST` an [`Adoption`]. Repeating one changes nothing.
pub const ADOPT: &str = "/link/v1/adopt";
/// `POST` a list of cursors' ids. They belong to another workspace, so the pod forgets its copies of them.
pub const DISMISS: &str = "/link/v1/dismiss";

/// Everything that Kubernetes says of a workspace.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Declared {
    pub settings: Settings,
    pub created_at: Timestamp,
    /// The Cursor objects that are now in this workspace, mirrors included, but for `newer_cursors`.
    pub cursors: Vec<DeclaredCursor>,
    /// Those with a permission that not every pod knows, and new ones with credentials. A pod creates the ones that it can read.
    #[serde(deserialize_with = "newer::readable_cursors")]
    pub newer_cursors: Vec<DeclaredCursor>,
    /// Answers to [`PodStatus::requests`], by id. Keep each until its request is gone.
    pub replies: BTreeMap<String, Result<Reply, Error>>,
    /// While set, the pod starts no program and serves no call until an import has succeeded.
    pub awaiting_import: bool,
    /// While set, the pod runs only to export or to have its history read: it starts no program and serves no other call.
    pub standby: bool,
    pub agents: DeclaredAgents,
    pub network: DeclaredNetwork,
    pub credentials: Vec<DeclaredCredential>,
    /// Where people reach the dashboard, if the chart says.
    pub public_url: Option<String>,
    /// Present if the pod is a member of a named profile.
    pub profile: Option<DeclaredProfile>,
    /// While set, the pod keeps its browser started, never idles, and reports its [`Warmth`].
    pub waits_in_pool: bool,
    /// While set, the pod records spans and reports them.
    pub traces: bool,
}

impl Declared {
    pub fn all_cursors(&self) -> impl Iterator<Item = &DeclaredCursor> {
        self.cursors.iter().chain(&self.newer_cursors)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct DeclaredCursor {
    pub id: CursorId,
    /// The object's UID, which is the nonce of a declared cursor's token.
    pub uid: String,
    /// Whether the object only shows a cursor that the pod made or adopted. The pod creates no
    /// cursor for a mirror, but obeys its `paused` and its deletion.
    pub mirror: bool,
    pub goal: String,
    pub permissions: Option<Permissions>,
    #[serde(default, skip_serializing_if = "CredentialNames::is_empty")]
    pub credentials: CredentialNames,
    pub parent: Option<CursorId>,
    pub budget: Option<CursorBudget>,
    pub paused: bool,
    pub launch: Option<Launch>,
    pub worktree: Option<Worktree>,
    /// Present once its agent has been launched. A pod that has no record of the cursor, as after a restore, creates
    /// it with this ending and launches nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launched: Option<Ending>,
}

/// How a cursor ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub status: CursorStatus,
    pub result: Option<serde_json::Value>,
    pub reason: Option<String>,
}

/// One line of the status stream. It opens with the workspace, every cursor, then `Synced`; after
/// that come changes, at most four batches a second but for changes of the workspace's status.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "report", rename_all = "snake_case")]
pub enum Report {
    Workspace(Box<PodStatus>),
    Cursor(Box<CursorReport>),
    /// The pod has forgotten an ended cursor, so its mirror should go.
    CursorGone {
        id: CursorId,
    },
    /// A span has ended. It is reported once.
    Span(Box<crate::trace::SpanRecord>),
    /// Ends each batch, and repeats every 5 s as a heartbeat.
    Synced,
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CursorReport {
    pub cursor: Cursor,
    /// The object that this is about, once the pod has seen one declared. While it is absent the
    /// controller should create a mirror; afterwards it never should.
    pub uid: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PodStatus {
    /// `Starting` until it serves calls, then `Active`, `Idle` or `Frozen`; `Suspending` once drained.
    pub status: WorkspaceStatus,
    /// What is wrong, if the desktop cannot start or a declared cursor cannot be created.
    pub problem: Option<String>,
    /// What was ended for lack of memory, while it has been neither loaded again nor closed.
    pub out_of_memory: Option<String>,
    /// The most memory that the `desktop` container has needed in this pod, in MiB, rounded up to a multiple of 128.
    pub memory_peak_mb: Option<u32>,
    pub size: Size,
    pub layout: Layout,
    /// Cursors that have not ended.
    pub cursors: u32,
    pub viewers: u32,
    pub controlled_by: Option<Actor>,
    pub needs_you: Vec<Attention>,
    /// The pod asks to be drained and deleted. Use withdraws this until the drain, unless someone asked for it.
    pub wants_suspend: bool,
    /// When to start the workspace again if it is suspended by then.
    pub wake_at: Option<Timestamp>,
    pub autonomy: LoopStatus,
    /// Whether this volume has ever completed an import.
    pub imported: bool,
    /// It is absent from a pod of version 0.1, which applies no network rules.
    pub enforcement: Option<Enforcement>,
    /// It is absent from a pod that names no profile, and from one that is older than keepers.
    pub profile: Option<Sharing>,
    /// Present while it is [`Declared::waits_in_pool`].
    pub warmth: Option<Warmth>,
    /// The names of the permissions that it knows. A pod of version 0.1 lists none.
    pub permissions: Vec<String>,
    /// It is false from a pod that is older than credentials, which ignores all that is declared of them.
    pub knows_credentials: bool,
    /// It is false from a pod that is older than the action log, which cannot read a workspace's `recording`.
    pub knows_recording: bool,
    /// By id. Each stays until it is answered or its caller gives up, and may be seen many times.
    pub requests: BTreeMap<String, Request>,
}

/// What a pod needs of the cluster. The controller authorises it: the pod is not trusted.
///
/// A `tree` names the tree of the cursor that asks. It is absent when a person asks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request {
    /// Answered with [`Reply::Created`], for a new cursor there that has `permissions`.
    Create {
        workspace: NewWorkspace,
        permissions: Permissions,
        tree: Option<String>,
    },
    /// Answered with [`Reply::Created`] once the new Workspace exists; its copy comes later.
    Fork {
        name: String,
        permissions: Permissions,
        tree: Option<String>,
    },
    /// Answered with [`Reply::Workspaces`]: this one and those that it created or forked.
    List,
    /// Wake `to`, post the adoption there, move the Cursors' `status.workspace`, then [`Reply::Done`].
    /// It takes either the `tree` that made `to`, or a person's [`Permit`].
    Transfer {
        to: WorkspaceId,
        adoption: Adoption,
        tree: Option<String>,
        permit: Option<String>,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Created(Box<CreatedWorkspace>),
    Workspaces(Vec<Workspace>),
    Done,
}

/// A subtree of cursors on its way to another workspace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Adoption {
    /// Their ids, the subtree's root first. The adopting pod refuses records of any other.
    pub cursors: Vec<CursorId>,
    /// The root's new parent.
    pub parent: Option<CursorId>,
    /// The pods' own records, which the controller passes on unread.
    pub records: serde_json::Value,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Drain {
    /// Answer 409, and carry on, unless [`PodStatus::wants_suspend`] still holds.
    pub only_if_wanted: bool,
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub struct Export {
    /// The destination's free bytes. A copy that needs more gets `disk_full` before it begins.
    pub room: Option<u64>,
}
