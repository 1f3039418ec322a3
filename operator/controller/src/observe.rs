//! Gathers what a plan depends on, from the caches and the links. It only reads.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    sync::Arc,
};

use agora_api::{CursorId, WorkspaceStatus as PodPhase, agents::Switches};
use agora_common::{autonomy, convert::unmet};
use agora_crds::{AgentModule, Workspace, condition};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::ResourceExt;

use crate::{
    Controller, objects,
    plan::{
        self,
        observed::{
            LinkState, Observed, ObservedNamespace, OtherPod, Refusals, Snapshot, Source,
            SourceState, Stray, endpoint, is_deleted,
        },
    },
    queue::Key,
    settings::Settings,
};

pub fn workspace(
    controller: &Controller,
    workspace: Arc<Workspace>,
    refusals: Refusals,
) -> Observed {
    let cluster = &controller.cluster;
    let key = Key::of(&*workspace);
    let (own_pods, other_pods): (Vec<_>, Vec<_>) = cluster
        .pods
        .of_workspace(&key)
        .into_iter()
        .partition(|pod| objects::is_owned_by(&**pod, &*workspace));
    let pod = own_pods.into_iter().next();
    let link = link_state(controller, &key, pod.as_deref());
    let profile = pod.as_deref().and_then(objects::member_of);
    let keeper = profile.map(|profile| controller.keepers.declared(&key.sibling(profile)));
    let modules = cluster.modules.all();
    let workspace_key = controller
        .keys
        .workspace(&workspace.uid().unwrap_or_default());
    let key_secret = key.sibling(&objects::key_secret_name(&workspace, &workspace_key));
    let forks = pending_forks(controller, &workspace);
    Observed {
        now: Timestamp::now(),
        settings: controller.settings.clone(),
        key: workspace_key,
        keys: controller.keys.clone(),
        has_started: cluster.secrets.get(&key_secret).is_some(),
        claim: cluster
            .claims
            .get(&key.sibling(&objects::workspace_object(&key.name))),
        policy: cluster
            .policies
            .get(&key.sibling(&objects::workspace_object(&key.name))),
        api_server: api_server(controller),
        storage_classes: cluster.storage_classes.all(),
        keeper: keeper.unwrap_or_default(),
        fork_source: plan::pending_fork_source(&workspace)
            .and_then(|name| cluster.workspaces.get(&key.sibling(name)))
            .filter(|source| plan::deletion::is_kept_for(source, &workspace))
            .map(|workspace| source(controller, &workspace)),
        pending_forks: forks.iter().map(|fork| fork.name_any()).collect(),
        is_forked_from: forks.iter().any(|fork| plan::needs_source_awake(fork)),
        cursors: cluster.cursors.of_workspace(&key),
        cursors_with_objects: cursors_with_objects(controller, &key, &link),
        secrets: usable_secrets(controller, &workspace, &modules),
        switches: Switches::from_env(is_autonomy_stored_on(controller)),
        announced: controller.webhook.accepted(&workspace),
        findings: pod
            .as_deref()
            .and_then(|pod| controller.inquiries.findings(&key, pod)),
        evicted_pod: controller.evicted_pods.lock().get(&key).cloned(),
        refusals,
        link,
        modules,
        pod,
        other_pods,
        workspace,
    }
}

pub fn namespace(controller: &Controller, asker: Arc<Workspace>) -> ObservedNamespace {
    let cluster = &controller.cluster;
    let key = Key::of(&*asker);
    ObservedNamespace {
        now: Timestamp::now(),
        settings: controller.settings.clone(),
        keys: controller.keys.clone(),
        snapshot: snapshot(controller, &key),
        workspaces: cluster.workspaces.in_namespace(&key.namespace),
        linked: controller.links.names_in(&key.namespace),
        claims: cluster.claims.in_namespace(&key.namespace),
        cursors: cluster.cursors.in_namespace(&key.namespace),
        asker,
    }
}

/// The cursors in `own`, the snapshot of the pod of `workspace`, whose objects are in other workspaces.
pub fn strays(controller: &Controller, workspace: &Key, own: &Snapshot) -> Vec<Stray> {
    let cluster = &controller.cluster;
    let mut strays = Vec::new();
    for id in own.cursors.keys() {
        let Some(object) = cluster.cursors.get(&workspace.sibling(id.name())) else {
            continue;
        };
        if object.workspace() == workspace.name {
            continue;
        }
        let other = workspace.sibling(object.workspace());
        let other_pod = match snapshot(controller, &other) {
            Some(snapshot) => OtherPod::Reported(snapshot),
            None if cluster.pods.of_workspace(&other).is_empty() => OtherPod::Absent,
            None => OtherPod::Silent,
        };
        strays.push(Stray {
            id: id.clone(),
            other_pod,
        });
    }
    strays
}

fn api_server(controller: &Controller) -> Vec<SocketAddr> {
    let mut addresses = BTreeSet::from_iter(controller.settings.api_server_service());
    for slice in controller.cluster.api_server.all() {
        let written = slice
            .endpoints
            .iter()
            .flat_map(|endpoint| &endpoint.addresses);
        for address in written.filter_map(|address| address.parse().ok()) {
            let ports = slice
                .ports
                .iter()
                .flatten()
                .filter_map(|port| port.port?.try_into().ok());
            addresses.extend(ports.map(|port| SocketAddr::new(address, port)));
        }
    }
    addresses.into_iter().collect()
}

fn snapshot(controller: &Controller, workspace: &Key) -> Option<Arc<Snapshot>> {
    controller.links.get(workspace)?.state().snapshot
}

/// A link that still leads to an earlier pod says nothing about this one. The plan will replace or close it.
fn link_state(controller: &Controller, workspace: &Key, pod: Option<&Pod>) -> LinkState {
    match (controller.links.get(workspace), pod.and_then(endpoint)) {
        (Some(link), Some(pod)) if link.leads_to(&pod) => link.state(),
        _ => LinkState::default(),
    }
}

fn cursors_with_objects(
    controller: &Controller,
    workspace: &Key,
    link: &LinkState,
) -> BTreeSet<CursorId> {
    let Some(snapshot) = &link.snapshot else {
        return BTreeSet::new();
    };
    let objects = &controller.cluster.cursors;
    snapshot
        .cursors
        .keys()
        .filter(|id| objects.get(&workspace.sibling(id.name())).is_some())
        .cloned()
        .collect()
}

fn usable_secrets(
    controller: &Controller,
    workspace: &Workspace,
    modules: &[Arc<AgentModule>],
) -> BTreeMap<String, Arc<Secret>> {
    let key = Key::of(workspace);
    let of_workspace = plan::named_secrets(&workspace.spec).map(|(_, name)| name);
    let credentials = workspace.spec.credentials.iter();
    let of_credentials = credentials.map(|credential| &*credential.secret_name);
    let of_modules = modules
        .iter()
        .filter_map(|module| module.spec.secret_name.as_deref());
    let mut usable = BTreeMap::new();
    for name in of_workspace.chain(of_credentials).chain(of_modules) {
        if let Some(secret) = controller.cluster.usable_secrets.get(&key.sibling(name)) {
            usable.insert(name.to_owned(), secret);
        }
    }
    usable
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
        _ => match unmet(workspace, condition::READY) {
            Some(problem) if !only_rests => SourceState::Broken(problem.to_owned()),
            _ => SourceState::Starting,
        },
    };
    Source {
        workspace: key,
        state,
        controlled_by: workspace
            .status
            .as_ref()
            .and_then(|status| status.controlled_by.clone()),
    }
}
