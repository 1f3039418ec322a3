//! Gathers all that one workspace's plan depends on, from the caches and the links.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use agora_api::{
    WorkspaceStatus as PodPhase, agents::Switches, link::PodStatus, token::WorkspaceKey,
};
use agora_common::{autonomy, convert::unmet};
use agora_crds::{AgentModule, Cursor, Workspace, WorkspacePhase, condition, label};
use jiff::Timestamp;
use k8s_openapi::api::{
    core::v1::{PersistentVolumeClaim, Pod, Secret},
    storage::v1::StorageClass,
};
use kube::{Resource, ResourceExt};

use crate::{
    Controller,
    link::LinkState,
    objects::{self, Profile},
    plan,
    queue::Key,
    settings::Settings,
};

#[derive(Clone)]
pub struct Observed {
    pub now: Timestamp,
    pub settings: Arc<Settings>,
    pub workspace: Arc<Workspace>,
    pub key: WorkspaceKey,
    /// The pod that this very Workspace owns.
    pub pod: Option<Arc<Pod>>,
    /// Whether this very Workspace has ever been given a pod.
    pub has_started: bool,
    /// A pod of an earlier Workspace of this name, or of none, which may still have the volume open.
    pub predecessor: Option<Arc<Pod>>,
    pub link: LinkState,
    pub claim: Option<Arc<PersistentVolumeClaim>>,
    pub profile_claim: Option<Arc<PersistentVolumeClaim>>,
    pub storage_classes: Vec<Arc<StorageClass>>,
    /// The other workspace that has the named profile open.
    pub profile_holder: Option<Source>,
    /// The workspace that this one is still to be copied from, if that exists.
    pub fork_source: Option<Source>,
    /// The names of the forks that are yet to get their copy of this one.
    pub pending_forks: Vec<String>,
    /// Whether one of those is able to take its copy now.
    pub is_forked_from: bool,
    pub cursors: Vec<Arc<Cursor>>,
    pub switches: Switches,
    pub modules: Vec<Arc<AgentModule>>,
    /// Those of the Secrets named by the workspace or a module that may be used.
    pub secrets: BTreeMap<String, Arc<Secret>>,
}

/// Another workspace, as something to copy from.
#[derive(Clone, Debug)]
pub struct Source {
    pub workspace: Key,
    pub state: SourceState,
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

impl Observed {
    pub fn gather(controller: &Controller, workspace: Arc<Workspace>) -> Self {
        let (cluster, key) = (&controller.cluster, Key::of(&*workspace));
        let pods = cluster.pods.of_workspace(&key);
        let pod = pods
            .iter()
            .find(|pod| objects::is_owned_by(&***pod, &*workspace))
            .cloned();
        let is_predecessor = |other: &Arc<Pod>| {
            let owners = other.owner_references();
            !objects::is_owned_by(&**other, &*workspace)
                && (owners.is_empty() || owners.iter().any(|owner| owner.kind == "Workspace"))
        };
        controller
            .links
            .keep_only(&key, pod.as_deref().and_then(endpoint).as_ref());
        let profile = match pod.as_deref().map(Profile::of) {
            Some(Profile::Named(profile) | Profile::CopyOf(profile)) => Some(profile),
            Some(Profile::Own) => None,
            None => workspace.spec.profile.as_deref(),
        };
        let profile = profile.map(|profile| key.sibling(&objects::profile_object(profile)));
        let modules = cluster.modules.all();
        let usable = |name: &str| {
            Some((
                name.to_owned(),
                cluster.usable_secrets.get(&key.sibling(name))?,
            ))
        };
        let module_secrets = modules
            .iter()
            .filter_map(|module| module.spec.secret_name.as_deref());
        let workspace_key = controller
            .keys
            .workspace(&workspace.uid().unwrap_or_default());
        let key_secret = key.sibling(&objects::key_secret_name(&workspace, &workspace_key));
        let forks = pending_forks(controller, &workspace);
        Self {
            now: Timestamp::now(),
            settings: controller.settings.clone(),
            key: workspace_key,
            has_started: cluster.secrets.get(&key_secret).is_some(),
            predecessor: pods.into_iter().find(is_predecessor),
            link: controller
                .links
                .get(&key)
                .map(|link| link.state())
                .unwrap_or_default(),
            claim: cluster
                .claims
                .get(&key.sibling(&objects::workspace_object(&key.name))),
            profile_claim: profile
                .as_ref()
                .and_then(|profile| cluster.claims.get(profile)),
            storage_classes: cluster.storage_classes.all(),
            profile_holder: profile
                .and_then(|profile| profile_holder(controller, &profile))
                .filter(|holder| holder.workspace != key),
            fork_source: plan::pending_fork_source(&workspace)
                .and_then(|name| cluster.workspaces.get(&key.sibling(name)))
                .filter(|source| plan::deletion::is_kept_for(source, &workspace))
                .map(|workspace| source(controller, &workspace)),
            pending_forks: forks.iter().map(|fork| fork.name_any()).collect(),
            is_forked_from: forks.iter().any(|fork| awaits_copy(fork)),
            cursors: cluster.cursors.of_workspace(&key),
            secrets: plan::named_secrets(&workspace.spec)
                .map(|(_, name)| name)
                .chain(module_secrets)
                .filter_map(usable)
                .collect(),
            switches: Switches::from_env(is_autonomy_stored_on(controller)),
            modules,
            pod,
            workspace,
        }
    }

    /// What the pod last said of the workspace.
    pub fn report(&self) -> Option<&PodStatus> {
        self.link.snapshot.as_ref().map(|snapshot| &snapshot.status)
    }
}

fn is_autonomy_stored_on(controller: &Controller) -> bool {
    let Settings {
        namespace, release, ..
    } = &*controller.settings;
    let key = Key {
        namespace: namespace.clone(),
        name: autonomy::map_name(release),
    };
    controller
        .cluster
        .config_maps
        .get(&key)
        .is_some_and(|map| autonomy::is_on(&map))
}

/// The UID and address of a pod that may be listening.
pub fn endpoint(pod: &Pod) -> Option<(String, IpAddr)> {
    let address = pod
        .status
        .as_ref()?
        .pod_ip
        .as_ref()
        .filter(|_| !has_ended(pod))?;
    Some((pod.uid()?, address.parse().ok()?))
}

/// As after an eviction. It will never run again.
pub fn has_ended(pod: &Pod) -> bool {
    matches!(
        pod.status
            .as_ref()
            .and_then(|status| status.phase.as_deref()),
        Some("Failed" | "Succeeded")
    )
}

pub fn is_deleted(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}

/// The forks that need `source`. One that is being deleted needs it only to pass a copy on, so its own forks count.
fn pending_forks(controller: &Controller, source: &Arc<Workspace>) -> Vec<Arc<Workspace>> {
    let mut pending = Vec::new();
    let mut sources = vec![source.clone()];
    while let Some(next) = sources.pop() {
        for fork in controller.cluster.workspaces.of_workspace(&Key::of(&*next)) {
            // Each fork has one source, so a circle of forks can only lead back to where the search began.
            if fork.metadata.name == source.metadata.name
                || !plan::deletion::is_kept_for(&next, &fork)
            {
                continue;
            }
            if is_deleted(&*fork) {
                sources.push(fork)
            } else {
                pending.push(fork)
            }
        }
    }
    pending
}

/// A fork that cannot start keeps no source awake, unless the source is what it is stuck on.
fn awaits_copy(fork: &Workspace) -> bool {
    let ready = fork
        .status
        .as_ref()
        .and_then(|status| status.condition(condition::READY));
    let can_take =
        ready.is_some_and(|ready| ready.status == "True" || ready.reason == plan::SOURCE_NOT_READY);
    fork.phase() == WorkspacePhase::Starting && can_take
}

fn profile_holder(controller: &Controller, profile: &Key) -> Option<Source> {
    let pod = controller.cluster.pods.get(profile)?;
    let workspace = profile.sibling(pod.labels().get(label::WORKSPACE)?);
    match controller.cluster.workspaces.get(&workspace) {
        Some(holder)
            if objects::is_owned_by(&*pod, &*holder)
                && !is_deleted(&*holder)
                && !is_deleted(&*pod) =>
        {
            Some(source(controller, &holder))
        }
        _ => Some(Source {
            workspace,
            state: SourceState::Stopping,
        }),
    }
}

fn source(controller: &Controller, workspace: &Workspace) -> Source {
    let cluster = &controller.cluster;
    let key = Key::of(workspace);
    let link = controller
        .links
        .get(&key)
        .map(|link| link.state())
        .unwrap_or_default();
    let pod = cluster
        .pods
        .of_workspace(&key)
        .into_iter()
        .find(|pod| objects::is_owned_by(&**pod, workspace));
    let ready = workspace
        .status
        .as_ref()
        .and_then(|status| status.condition(condition::READY));
    let only_rests = workspace.spec.replicas == 0
        || ready
            .is_some_and(|ready| plan::deletion::DELETION_REASONS.contains(&ready.reason.as_str()));
    let is_whole = !plan::awaits_import(workspace, pod.as_deref());
    let has_volume = cluster
        .claims
        .get(&key.sibling(&objects::workspace_object(&key.name)))
        .is_some();
    let has_profile = |name| {
        cluster
            .claims
            .get(&key.sibling(&objects::profile_object(name)))
            .is_some()
    };
    let state = match link.snapshot.map(|snapshot| snapshot.status.status) {
        Some(phase) if phase == PodPhase::Suspending || link.drain.running => SourceState::Stopping,
        Some(_) if is_whole => SourceState::Exporting,
        _ if is_whole
            && !has_volume
            && !workspace.spec.profile.as_deref().is_some_and(has_profile) =>
        {
            SourceState::Empty
        }
        _ => match unmet(workspace, condition::READY).filter(|_| !only_rests) {
            Some(problem) => SourceState::Broken(problem.to_owned()),
            None => SourceState::Starting,
        },
    };
    Source {
        workspace: key,
        state,
    }
}
