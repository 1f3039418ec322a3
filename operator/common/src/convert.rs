//! Between Kubernetes resources and what the HTTP API shows and takes.

use agora_api as api;
use agora_crds::{self as crds, ApiForm, condition};
use jiff::Timestamp;
use kube::ResourceExt;

/// What is said of a pod that an upgrade has left running, and that knows no network rules.
pub const POD_WITHOUT_RULES: &str = "the pod is from a release that applies no network rules: suspend the workspace, and it starts with them";

/// What is said of a pod that an upgrade has left running, and that is older than `permission`.
pub fn pod_without(permission: api::Permission) -> String {
    format!(
        "the workspace's pod is from a release without the permission {permission}: suspend the workspace, and it \
         starts with that"
    )
}

/// The spec with the size and layout that the API may have changed since.
fn spec_in_force(workspace: &crds::Workspace) -> crds::WorkspaceSpec {
    match workspace.status.as_ref().and_then(|status| status.screen) {
        Some(crds::Screen {
            width,
            height,
            layout,
        }) => crds::WorkspaceSpec {
            width,
            height,
            layout,
            ..workspace.spec.clone()
        },
        None => workspace.spec.clone(),
    }
}

/// A fork starts at once, has a profile of its own, and does not take tasks from its source's queue. It names the
/// same credentials.
pub fn fork_spec(source: &crds::Workspace) -> crds::WorkspaceSpec {
    let fork_from = Some(crds::ForkSource {
        workspace: source.name_any().as_str().into(),
    });
    crds::WorkspaceSpec {
        start: true,
        replicas: 1,
        profile: None,
        autonomy: None,
        fork_from,
        ..spec_in_force(source)
    }
}

/// Whether an agent in `asker` made it, and not one in an earlier workspace of that name.
pub fn is_created_by(workspace: &crds::Workspace, asker: &crds::Workspace) -> bool {
    workspace.labels().get(crds::label::CREATED_BY) == asker.metadata.name.as_ref()
        && workspace.metadata.namespace == asker.metadata.namespace
        && workspace.metadata.creation_timestamp >= asker.metadata.creation_timestamp
}

/// The message of a condition that is false for the present spec.
pub fn unmet<'a>(workspace: &'a crds::Workspace, kind: &str) -> Option<&'a str> {
    let status = workspace
        .status
        .as_ref()
        .filter(|status| status.observed_generation == workspace.metadata.generation);
    Some(
        &status?
            .condition(kind)
            .filter(|condition| condition.status == "False")?
            .message,
    )
}

pub(crate) fn created_at(object: &impl ResourceExt) -> Timestamp {
    object
        .creation_timestamp()
        .map(|time| time.0)
        .unwrap_or_default()
}

/// An actor as a status names it: `admin`, `cursor/<id>`, or a person's name.
pub fn actor_name(actor: &api::Actor) -> String {
    actor
        .cursor()
        .map_or_else(|| actor.to_string(), |id| format!("cursor/{id}"))
}

fn actor(name: String) -> api::Actor {
    match name.strip_prefix("cursor/") {
        Some(id) => api::Actor::Cursor(id.into()),
        None if name == api::Actor::Admin.to_string() => api::Actor::Admin,
        None => api::Actor::Human(name),
    }
}

pub fn workspace(object: &crds::Workspace) -> api::Workspace {
    let namespace = object.namespace().unwrap_or_default();
    let name = object.name_any();
    let status = object.status.clone().unwrap_or_default();
    let awaited = match status.phase {
        crds::WorkspacePhase::Starting => unmet(object, condition::RUNNING),
        _ => None,
    };
    let attention = |request: crds::HumanRequest| api::Attention {
        kind: request.kind,
        cursor: request
            .cursor
            .map(|cursor| api::CursorId::new(&namespace, &cursor)),
        name: request.name,
        reason: request.reason,
        since: request.since.0,
    };
    let pool = crate::pools::pool_of(object);
    api::Workspace {
        id: api::WorkspaceId::new(&namespace, &name),
        status: status.phase,
        ready: unmet(object, condition::READY).is_none(),
        problem: unmet(object, condition::READY)
            .or(awaited)
            .or(unshared_logins(object))
            .map(str::to_owned),
        held: object.spec.replicas == 0,
        deleting: object.metadata.deletion_timestamp.is_some(),
        pool: pool.map(str::to_owned),
        claimed: pool.is_some() && !crate::pools::is_unclaimed(object),
        config: spec_in_force(object).to_api(),
        cursors: status.cursors.live,
        viewers: status.viewers,
        controlled_by: status.controlled_by.map(actor),
        needs_you: status.needs_human.into_iter().map(attention).collect(),
        created_at: created_at(object),
        namespace: Some(namespace),
        name,
    }
}

/// Why a workspace's logins do not reach the other members of its profile, unless it is about to join them.
pub fn unshared_logins(object: &crds::Workspace) -> Option<&str> {
    let shared = object
        .status
        .as_ref()?
        .condition(condition::PROFILE_SHARED)?;
    (shared.status == "False" && shared.reason != condition::JOINING).then_some(&shared.message)
}

pub fn cursor(object: &crds::Cursor) -> api::Cursor {
    let namespace = object.namespace().unwrap_or_default();
    let name = object.name_any();
    let status = object.status.clone().unwrap_or_default();
    let parent = if object.status.is_some() {
        status.parent.as_deref()
    } else {
        object.spec.parent.as_deref()
    };
    // Until it has been placed in a workspace, it shows those that it asks for.
    let credentials = match status.workspace {
        Some(_) => status.credentials.iter().cloned().collect(),
        None => object
            .spec
            .credentials
            .iter()
            .map(|it| it.0.clone())
            .collect(),
    };
    api::Cursor {
        id: api::CursorId::new(&namespace, &name),
        workspace: api::WorkspaceId::new(&namespace, object.workspace()),
        goal: object.spec.goal.clone(),
        parent: parent.map(|parent| api::CursorId::new(&namespace, parent)),
        grant: api::Grant {
            permissions: permissions(&object.spec, &status),
            tools: status.tools,
            task: status.task,
            credentials,
        },
        status: status.phase,
        name: status.display_name.unwrap_or(name),
        color: status.color.unwrap_or_else(|| "#808080".into()),
        progress: status.progress.map(|progress| api::Progress {
            text: progress.message,
            percent: progress.percent,
        }),
        reason: status.reason,
        result: status.result,
        usage: status.usage.to_api(),
        adapter: status.adapter.or_else(|| {
            object
                .spec
                .launch
                .as_ref()
                .map(|launch| launch.adapter.to_string())
        }),
        created_at: created_at(object),
        paused_by_admin: false,
        ended_at: status.ended_at.map(|time| time.0),
    }
}

/// Until a pod has narrowed them, those that it asks for.
fn permissions(spec: &crds::CursorSpec, status: &crds::CursorStatus) -> api::Permissions {
    let is_known = status.phase != crds::CursorPhase::Pending || !status.permissions.is_empty();
    let listed = if is_known {
        Some(&status.permissions)
    } else {
        spec.permissions.as_ref()
    };
    listed.map_or_else(api::Permission::defaults, |listed| {
        listed.iter().copied().collect()
    })
}
