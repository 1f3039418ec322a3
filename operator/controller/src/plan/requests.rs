//! What a pod may ask of the cluster. The pod is not trusted: it gets a workspace like its own, in its own namespace.

use agora_api::{Code, CursorId, Error, NewWorkspace, Permissions, Result, WorkspaceId, check_name};
use agora_common::convert::{self, Twin};
use agora_crds::{Budget, Cursor, CursorSpec, Workspace, WorkspaceSpec, label};
use kube::{Resource, ResourceExt};

use crate::{objects, settings::Settings};

/// On a Workspace that a pod asked for: which request, so that a repeat of it finds its own result.
const REQUEST: &str = "agora.dev/request";

fn forbidden(message: impl Into<String>) -> Error {
    Error::new(Code::Forbidden, message)
}

pub fn local_name<'a>(asker: &Workspace, id: &'a WorkspaceId) -> Result<&'a str> {
    if id.namespace().is_some_and(|namespace| Some(namespace) != asker.metadata.namespace.as_deref()) {
        return Err(forbidden(format!("{id} is in another namespace")));
    }
    check_name("workspace", id.name()).map(|()| id.name())
}

/// It has no more than its creator: the same image, placement and sandbox, no Secret, and no other's logins.
pub fn created_spec(asker: &Workspace, request: &NewWorkspace) -> Result<WorkspaceSpec> {
    request.config.check()?;
    let (own, asked) = (asker.spec.clone(), convert::spec(&request.config));
    if asked.profile.is_some() && asked.profile != own.profile {
        return Err(forbidden("an agent can give a new workspace no profile but its own workspace's"));
    }
    let budget = Budget {
        memory_mb: asked.budget.memory_mb.min(own.budget.memory_mb),
        cpu_percent: asked.budget.cpu_percent.min(own.budget.cpu_percent),
        max_cursors: asked.budget.max_cursors.min(own.budget.max_cursors),
        max_tabs: asked.budget.max_tabs.min(own.budget.max_tabs),
        max_depth: asked.budget.max_depth.min(own.budget.max_depth),
    };
    Ok(WorkspaceSpec {
        start: request.start,
        budget,
        sandbox: asked.sandbox || own.sandbox,
        storage: own.storage,
        modules: own.modules,
        image: own.image,
        runtime_class_name: own.runtime_class_name,
        node_selector: own.node_selector,
        node_affinity: own.node_affinity,
        tolerations: own.tolerations,
        ..asked
    })
}

fn request_mark(asker: &Workspace, request: &str) -> String {
    objects::fingerprint(format!("{}/{request}", asker.uid().unwrap_or_default()))
}

pub fn requested_workspace(asker: &Workspace, request: &str, name: &str, spec: WorkspaceSpec) -> Workspace {
    let mut workspace = Workspace::new(name, spec);
    workspace.metadata.namespace = asker.namespace();
    workspace.labels_mut().insert(label::CREATED_BY.into(), asker.name_any());
    workspace.annotations_mut().insert(REQUEST.into(), request_mark(asker, request));
    workspace
}

pub fn is_result_of(workspace: &Workspace, asker: &Workspace, request: &str) -> bool {
    workspace.annotations().get(REQUEST) == Some(&request_mark(asker, request))
}

/// The identity that the creator gets in its new workspace. It goes when that does.
pub fn creators_cursor(workspace: &Workspace, asker: &Workspace, permissions: &Permissions) -> Cursor {
    let spec = CursorSpec {
        workspace: workspace.name_any().as_str().into(),
        goal: format!("Use the workspace that an agent in {} created", asker.name_any()),
        permissions: Some(permissions.iter().copied().map(Twin::twin).collect()),
        ..CursorSpec::default()
    };
    let mut cursor =
        Cursor::new(&format!("creator-{}", objects::fingerprint(workspace.uid().unwrap_or_default())), spec);
    cursor.metadata.namespace = workspace.namespace();
    cursor.metadata.owner_references = Some(workspace.owner_ref(&()).into_iter().collect());
    cursor
}

pub fn check_destination(asker: &Workspace, to: &Workspace, settings: &Settings) -> Result<()> {
    let name = to.name_any();
    if to.uid() == asker.uid() {
        return Err(Error::invalid(format!("the cursor is in {name} already")));
    }
    if settings.sandboxes(&asker.spec) && !convert::is_created_by(to, asker) {
        return Err(forbidden("a cursor can leave a sandboxed workspace only for one that it created or forked"));
    }
    if to.spec.replicas == 0 {
        return Err(Error::new(Code::Suspended, format!("the workspace {name} is held at 0 replicas")));
    }
    match convert::unmet(to, agora_crds::condition::READY) {
        Some(problem) => Err(Error::new(Code::Unavailable, format!("the workspace {name} cannot start: {problem}"))),
        None => Ok(()),
    }
}

/// A pod gives away only its own cursors. One that is at the destination already was moved by an earlier attempt.
pub fn check_movable(asker: &Workspace, to: &Workspace, id: &CursorId, object: Option<&Cursor>) -> Result<()> {
    let is_elsewhere =
        object.is_some_and(|cursor| ![asker.name_any(), to.name_any()].iter().any(|name| name == cursor.workspace()));
    if id.namespace() != asker.metadata.namespace.as_deref() || is_elsewhere {
        return Err(forbidden(format!("the cursor {id} is not in this workspace")));
    }
    Ok(())
}
