//! What a plan is made from. These are plain values, so a test can build any situation without a cluster.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use agora_api::{
    CursorId,
    agents::Switches,
    link::{CursorReport, DeclaredProfile, PodStatus, Reply},
    token::WorkspaceKey,
};
use agora_common::Keys;
use agora_crds::{AgentModule, Cursor, HumanRequest, Workspace};
use jiff::Timestamp;
use k8s_openapi::api::{
    core::v1::{Event, Node, PersistentVolumeClaim, Pod, Secret},
    networking::v1::NetworkPolicy,
    storage::v1::StorageClass,
};
use kube::{Resource, ResourceExt};

use crate::{queue::Key, settings::Settings};

/// All that the plan for one Workspace depends on.
#[derive(Clone)]
pub struct Observed {
    pub now: Timestamp,
    pub settings: Arc<Settings>,
    pub workspace: Arc<Workspace>,
    pub key: WorkspaceKey,
    /// A transferred cursor's token is signed with the key of the workspace that it began in.
    pub keys: Keys,
    /// The pod that this very Workspace owns.
    pub pod: Option<Arc<Pod>>,
    /// The pods that are labelled with its name, but belong to something else or to nothing.
    pub other_pods: Vec<Arc<Pod>>,
    /// Whether this very Workspace has ever been given a pod.
    pub has_started: bool,
    pub link: LinkState,
    /// The answer to [`Observed::question`]. It is absent until the pod has taken no calls for some seconds.
    pub findings: Option<Arc<Findings>>,
    /// An earlier pod that was evicted, if no Event has said so yet.
    pub evicted_pod: Option<Arc<Pod>>,
    pub claim: Option<Arc<PersistentVolumeClaim>>,
    pub policy: Option<Arc<NetworkPolicy>>,
    /// The addresses of the API server: its Service's, and those behind that.
    pub api_server: Vec<SocketAddr>,
    pub storage_classes: Vec<Arc<StorageClass>>,
    /// How to reach the keeper of the profile that its pod was made for.
    pub keeper: DeclaredProfile,
    /// The workspace that this one is still to be copied from, if that exists.
    pub fork_source: Option<Source>,
    /// The names of the forks that are yet to get their copy of this one.
    pub pending_forks: Vec<String>,
    /// Whether one of those is able to take its copy now.
    pub is_forked_from: bool,
    /// The Cursors that are in this workspace.
    pub cursors: Vec<Arc<Cursor>>,
    /// The cursors that the pod reports and that have a Cursor object, in this workspace or in another.
    pub cursors_with_objects: BTreeSet<CursorId>,
    pub switches: Switches,
    pub modules: Vec<Arc<AgentModule>>,
    /// Those of the Secrets named by the workspace or a module that may be used.
    pub secrets: BTreeMap<String, Arc<Secret>>,
    /// The requests for a person that the webhook has accepted.
    pub announced: Vec<HumanRequest>,
    pub refusals: Refusals,
}

impl Observed {
    /// What the pod last said of the workspace.
    pub fn report(&self) -> Option<&PodStatus> {
        self.link.snapshot.as_ref().map(|snapshot| &snapshot.status)
    }
}

/// What to read from the API server about a pod that takes no calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    /// The pod's UID.
    pub pod: String,
    /// A change to the pod is a reason to ask again at once.
    pub pod_version: Option<String>,
    /// The UIDs of the objects whose Events are wanted.
    pub events_of: Vec<String>,
    pub node: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    pub events: Vec<Event>,
    pub node: Option<Node>,
}

/// The writes that the API server has refused earlier in this reconcile. A plan reports them and does not repeat them.
pub type Refusals = BTreeMap<Write, Refusal>;

/// A write whose refusal people are told of, in a condition or an Event.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Write {
    /// The pod, or one of the objects that it needs.
    Start,
    /// The Secret with the token of the Cursor of this name.
    Token(String),
    /// A larger size for the volume claim.
    Growth,
}

#[derive(Clone, Debug)]
pub enum Refusal {
    /// An object that Agora did not make has the name.
    NameTaken(String),
    /// A quota, an admission policy or the schema forbids it.
    Denied(String),
}

/// Another workspace, as something to copy from.
#[derive(Clone, Debug)]
pub struct Source {
    pub workspace: Key,
    pub state: SourceState,
    /// Who has taken control of it.
    pub controlled_by: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourceState {
    /// It has never run, so there is nothing to copy.
    Empty,
    Starting,
    Exporting,
    Stopping,
    /// Why it cannot start.
    Broken(String),
}

/// What has come back over the link to a pod.
#[derive(Clone, Debug, Default)]
pub struct LinkState {
    /// Absent until the first report, and while the pod cannot be reached.
    pub snapshot: Option<Arc<Snapshot>>,
    pub error: Option<String>,
    pub drain: Exchange,
    pub copy: CopyState,
    pub replies: BTreeMap<String, agora_api::Result<Reply>>,
    /// Mirrors that were made and that the pod has yet to acknowledge. Without this, one that is deleted in that time
    /// would look like one that is still to be made.
    pub new_mirrors: BTreeMap<CursorId, Arc<Cursor>>,
}

/// What a pod last said.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub status: PodStatus,
    pub cursors: BTreeMap<CursorId, Arc<CursorReport>>,
    /// Cursors that it reported and has forgotten since.
    pub gone: BTreeSet<CursorId>,
}

#[derive(Clone, Debug, Default)]
pub struct Exchange {
    pub running: bool,
    pub done: bool,
}

/// How far the link has got with a copy into its pod.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum CopyState {
    #[default]
    None,
    Running,
    /// One of the pods was not ready, so nothing was begun. The link forgets this after a moment.
    Postponed(String),
    Failed(Attempt, agora_api::Error),
    Done,
}

/// Tells a plan whether a failure is one that the status has counted already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    /// The `metadata.generation` under which it began. The count starts again with each.
    pub generation: Option<i64>,
    /// The first is 1.
    pub number: u32,
}

/// All that the answer to a pod's request depends on. A pod can ask for nothing outside its own namespace.
#[derive(Clone)]
pub struct ObservedNamespace {
    pub now: Timestamp,
    pub settings: Arc<Settings>,
    pub keys: Keys,
    /// The workspace whose pod asks.
    pub asker: Arc<Workspace>,
    /// What that pod last said, if it can still be reached.
    pub snapshot: Option<Arc<Snapshot>>,
    pub workspaces: Vec<Arc<Workspace>>,
    /// The names of the workspaces to whose pods the controller has a link.
    pub linked: BTreeSet<String>,
    pub claims: Vec<Arc<PersistentVolumeClaim>>,
    pub cursors: Vec<Arc<Cursor>>,
}

impl ObservedNamespace {
    pub fn workspace(&self, name: &str) -> Option<&Arc<Workspace>> {
        named(&self.workspaces, name)
    }

    pub fn cursor(&self, name: &str) -> Option<&Cursor> {
        named(&self.cursors, name).map(Arc::as_ref)
    }
}

fn named<'a, K: Resource>(objects: &'a [Arc<K>], name: &str) -> Option<&'a Arc<K>> {
    objects
        .iter()
        .find(|object| object.meta().name.as_deref() == Some(name))
}

/// A cursor that a pod has, although its Cursor object says that it is in another workspace.
#[derive(Clone, Debug)]
pub struct Stray {
    pub id: CursorId,
    pub other_pod: OtherPod,
}

/// The pod of the workspace in which a stray's object is.
#[derive(Clone, Debug)]
pub enum OtherPod {
    Absent,
    /// It exists, but the controller has no report from it.
    Silent,
    Reported(Arc<Snapshot>),
}

/// Where a pod listens. The UID tells it from an earlier pod that had the same address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub uid: String,
    pub address: IpAddr,
}

/// Returns nothing for a pod that has no address yet, or has ended.
pub fn endpoint(pod: &Pod) -> Option<Endpoint> {
    if has_ended(pod) {
        return None;
    }
    let address = pod.status.as_ref()?.pod_ip.as_ref()?;
    Some(Endpoint {
        uid: pod.uid()?,
        address: address.parse().ok()?,
    })
}

/// Whether the pod will never run again, as after an eviction.
pub fn has_ended(pod: &Pod) -> bool {
    let phase = pod.status.as_ref().and_then(|it| it.phase.as_deref());
    matches!(phase, Some("Failed" | "Succeeded"))
}

/// Kubernetes' reason for stopping the pod, if the kubelet, the scheduler, a taint or a drain did that.
pub fn eviction(pod: &Pod) -> Option<&str> {
    let status = pod.status.as_ref()?;
    if status.reason.as_deref() == Some("Evicted") {
        return status.message.as_deref();
    }
    let mut conditions = status.conditions.iter().flatten();
    let disruption = conditions.find(|it| it.type_ == "DisruptionTarget" && it.status == "True")?;
    disruption.message.as_deref()
}

pub fn is_deleted(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}
