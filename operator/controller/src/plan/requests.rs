//! What a pod may ask of the cluster. The pod is not trusted: it gets a workspace like its own, in its own namespace.

use std::{collections::BTreeSet, sync::Arc};

use agora_api::{Code, Error, NewWorkspace, Permissions, Result, WorkspaceId, check_name};
use agora_common::convert::{self, Twin};
use agora_crds::{Budget, Cursor, CursorSpec, Workspace, WorkspaceSpec, label};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{Resource, ResourceExt};

use crate::{objects, observe::is_deleted};

/// On a Workspace that a pod asked for: which request, so that a repeat of it finds its own result.
const REQUEST: &str = "agora.dev/request";
/// On the creator's Cursor in a workspace that an agent made: the tree that the agent was in.
const TREE: &str = "agora.dev/tree";

pub(super) fn forbidden(message: impl Into<String>) -> Error {
    Error::new(Code::Forbidden, message)
}

pub fn local_name<'a>(asker: &Workspace, id: &'a WorkspaceId) -> Result<&'a str> {
    if id
        .namespace()
        .is_some_and(|namespace| Some(namespace) != asker.metadata.namespace.as_deref())
    {
        return Err(forbidden(format!("{id} is in another namespace")));
    }
    check_name("workspace", id.name()).map(|()| id.name())
}

/// It has no more than its creator: the same image, placement and sandbox, no Secret, and no other's logins.
pub fn created_spec(asker: &Workspace, request: &NewWorkspace) -> Result<WorkspaceSpec> {
    request.config.check()?;
    if request.reuse_data {
        return Err(forbidden(
            "an agent cannot take a deleted workspace's data: leave out reuse_data, or ask a person",
        ));
    }
    let (own, asked) = (asker.spec.clone(), convert::spec(&request.config));
    if asked.profile.is_some() && asked.profile != own.profile {
        return Err(forbidden(
            "an agent can give a new workspace no profile but its own workspace's",
        ));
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

/// Refuses a name under which data was left, and a workspace beyond the agents' quota. The volume that a deleted one
/// left still counts, since it is still paid for.
pub fn check_room(
    new: &Workspace,
    workspaces: &[Arc<Workspace>],
    claims: &[Arc<PersistentVolumeClaim>],
    quota: usize,
) -> Result<()> {
    let (name, namespace) = (new.name_any(), &new.metadata.namespace);
    let mut taken = BTreeSet::new();
    for claim in claims
        .iter()
        .filter(|claim| claim.metadata.namespace == *namespace && !is_deleted(&***claim))
    {
        if claim.name_any() == objects::workspace_object(&name) {
            let message =
                format!("a deleted workspace named {name} has left its data: choose another name");
            return Err(Error::new(Code::Conflict, message));
        }
        if claim.labels().contains_key(label::CREATED_BY) {
            taken.insert(claim.name_any());
        }
    }
    for other in workspaces
        .iter()
        .filter(|other| other.metadata.namespace == *namespace)
    {
        if other.labels().contains_key(label::CREATED_BY) {
            taken.insert(objects::workspace_object(&other.name_any()));
        }
    }
    if taken.len() >= quota {
        let message = format!(
            "agents have made {quota} workspaces in this namespace, counting the volumes of deleted ones, which is the \
             chart's workspaces.agentQuota: ask a person to delete workspaces or volume claims labelled {}",
            label::CREATED_BY
        );
        return Err(Error::new(Code::LimitReached, message));
    }
    Ok(())
}

/// Stands for a pod's word, and is the same for no other Workspace.
fn mark(asker: &Workspace, word: &str) -> String {
    objects::fingerprint(format!("{}/{word}", asker.uid().unwrap_or_default()))
}

pub fn requested_workspace(
    asker: &Workspace,
    request: &str,
    name: &str,
    spec: WorkspaceSpec,
) -> Workspace {
    let mut workspace = Workspace::new(name, spec);
    workspace.metadata.namespace = asker.namespace();
    workspace
        .labels_mut()
        .insert(label::CREATED_BY.into(), asker.name_any());
    workspace
        .annotations_mut()
        .insert(REQUEST.into(), mark(asker, request));
    workspace
}

pub fn is_result_of(workspace: &Workspace, asker: &Workspace, request: &str) -> bool {
    workspace.annotations().get(REQUEST) == Some(&mark(asker, request))
}

/// The identity that the creator gets in its new workspace. It goes when that does.
pub fn creators_cursor(
    workspace: &Workspace,
    asker: &Workspace,
    permissions: &Permissions,
    tree: Option<&str>,
) -> Cursor {
    let spec = CursorSpec {
        workspace: workspace.name_any().as_str().into(),
        goal: format!(
            "Use the workspace that an agent in {} created",
            asker.name_any()
        ),
        permissions: Some(permissions.iter().copied().map(Twin::twin).collect()),
        ..CursorSpec::default()
    };
    let mut cursor = Cursor::new(&creators_name(workspace), spec);
    cursor
        .annotations_mut()
        .extend(tree.map(|tree| (TREE.to_owned(), mark(asker, tree))));
    cursor.metadata.namespace = workspace.namespace();
    cursor.metadata.owner_references = Some(workspace.owner_ref(&()).into_iter().collect());
    cursor
}

/// The name depends on the UID, so a workspace that is made again under its name has no creator.
pub fn creators_name(workspace: &Workspace) -> String {
    format!(
        "creator-{}",
        objects::fingerprint(workspace.uid().unwrap_or_default())
    )
}

/// Whether `creator` is the identity that a cursor of `tree` in `asker` got for making a workspace.
pub fn is_creator(creator: &Cursor, asker: &Workspace, tree: &str) -> bool {
    creator.annotations().get(TREE) == Some(&mark(asker, tree))
}
