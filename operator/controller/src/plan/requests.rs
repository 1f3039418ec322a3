//! What a pod may ask of the cluster. The pod is not trusted: it gets a workspace like its own, in its own namespace.

use std::{collections::BTreeSet, sync::Arc};

use agora_api::{
    Code, CreatedWorkspace, Error, NewWorkspace, Permissions, Result, WorkspaceId, check_name,
    link::{Reply, Request},
};
use agora_common::convert;
use agora_crds::{ApiForm, Budget, Cursor, CursorSpec, Network, Workspace, WorkspaceSpec, label};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{Resource, ResourceExt};

use super::{
    inherited_network,
    observed::{Observed, ObservedNamespace, is_deleted},
    transfers::{Move, Transfer},
};
use crate::objects;

/// This annotation names the request that a Workspace was made for, so that a repeat of it finds its own result.
const REQUEST: &str = "agora.dev/request";
/// This annotation on the creator's Cursor names the tree of cursors that the creating agent was in.
const TREE: &str = "agora.dev/tree";

/// One reconcile answers at most this many of a pod's requests. Each reply queues the workspace again for the rest.
const AT_ONCE: usize = 8;

/// The next step in answering a request. It follows from the objects alone, so a request that is repeated from any
/// point, even under a new leader, has the same result.
#[derive(Debug)]
pub enum Answer {
    Reply(Result<Reply>),
    CreateWorkspace(Box<Workspace>),
    CreateCursor(Box<Cursor>),
    /// Start the destination of a transfer, and wait for it.
    Wake(Arc<Workspace>),
    /// Transfer cursors, and reply that this is done.
    Move(Box<Move>),
    Wait,
}

pub fn unanswered(observed: &Observed) -> Vec<(String, Request)> {
    let Some(report) = observed.report() else {
        return Vec::new();
    };
    report
        .requests
        .iter()
        .filter(|(id, _)| !observed.link.replies.contains_key(*id))
        .take(AT_ONCE)
        .map(|(id, request)| (id.clone(), request.clone()))
        .collect()
}

/// Two such requests must not be planned at once, or both could take the last place in the quota.
pub fn uses_quota(request: &Request) -> bool {
    match request {
        Request::Create { .. } | Request::Fork { .. } => true,
        Request::List | Request::Transfer { .. } | Request::Unknown => false,
    }
}

pub fn answer(observed: &ObservedNamespace, id: &str, request: &Request) -> Answer {
    match next_step(observed, id, request) {
        Ok(answer) => answer,
        Err(refusal) => Answer::Reply(Err(refusal)),
    }
}

fn next_step(observed: &ObservedNamespace, id: &str, request: &Request) -> Result<Answer> {
    let asker = &*observed.asker;
    match request {
        Request::Create {
            workspace,
            permissions,
            tree,
        } => {
            workspace.config.check(observed.settings.allowed_args())?;
            let name = local_name(asker, &workspace.name)?;
            let wanted = requested_workspace(asker, id, name, created_spec(asker, workspace)?);
            create(observed, id, wanted, permissions, tree.as_deref())
        }
        Request::Fork {
            name,
            permissions,
            tree,
        } => {
            check_name("workspace", name)?;
            // Only a person may give a workspace credentials, and a pod's word that one asked is not enough.
            let spec = WorkspaceSpec {
                credentials: Vec::new(),
                ..convert::fork_spec(asker)
            };
            let wanted = requested_workspace(asker, id, name, spec);
            create(observed, id, wanted, permissions, tree.as_deref())
        }
        Request::List => {
            let mut listed = vec![convert::workspace(asker)];
            for other in &observed.workspaces {
                if convert::is_created_by(other, asker) {
                    listed.push(convert::workspace(other));
                }
            }
            Ok(Answer::Reply(Ok(Reply::Workspaces(listed))))
        }
        Request::Transfer {
            to,
            adoption,
            tree,
            permit,
        } => {
            let name = local_name(asker, to)?;
            let Some(to) = observed.workspace(name).filter(|to| !is_deleted(&***to)) else {
                return Err(Error::new(
                    Code::NotFound,
                    format!("there is no workspace {name}"),
                ));
            };
            let transfer = Transfer {
                from: asker,
                to,
                adoption,
                tree: tree.as_deref(),
                permit: permit.as_deref(),
            };
            transfer.next_step(observed)
        }
        Request::Unknown => Err(Error::invalid(
            "the controller is too old for this request: upgrade the chart",
        )),
    }
}

/// The Workspace comes first, then its creator's Cursor, and then the reply. Each needs the UID of the one before.
fn create(
    observed: &ObservedNamespace,
    id: &str,
    wanted: Workspace,
    permissions: &Permissions,
    tree: Option<&str>,
) -> Result<Answer> {
    let asker = &*observed.asker;
    let name = wanted.name_any();
    let Some(workspace) = observed.workspace(&name) else {
        check_room(
            &wanted,
            &observed.workspaces,
            &observed.claims,
            observed.settings.agent_quota,
        )?;
        return Ok(Answer::CreateWorkspace(wanted.into()));
    };
    if !is_result_of(workspace, asker, id) {
        return Err(Error::new(
            Code::Conflict,
            format!("the workspace {name} exists already"),
        ));
    }
    let Some(cursor) = observed.cursor(&creators_name(workspace)) else {
        let cursor = creators_cursor(workspace, asker, permissions, tree);
        return Ok(Answer::CreateCursor(cursor.into()));
    };
    let key = observed
        .keys
        .workspace(&workspace.uid().unwrap_or_default());
    let created = CreatedWorkspace {
        workspace: convert::workspace(workspace),
        cursor: Some(objects::cursor_id(cursor)),
        token: Some(objects::cursor_token(cursor, &key)),
    };
    Ok(Answer::Reply(Ok(Reply::Created(created.into()))))
}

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

/// The new workspace has no more than its creator: the same image, placement, sandbox, proxy and recording, no other Secret,
/// and no other workspace's logins.
pub fn created_spec(asker: &Workspace, request: &NewWorkspace) -> Result<WorkspaceSpec> {
    if request.reuse_data {
        return Err(forbidden(
            "an agent cannot take a deleted workspace's data: leave out reuse_data, or ask a person",
        ));
    }
    let own = asker.spec.clone();
    let asked = WorkspaceSpec::from_api(&request.config);
    if asked.profile.is_some() && asked.profile != own.profile {
        return Err(forbidden(
            "an agent can give a new workspace no profile but its own workspace's",
        ));
    }
    if !request.config.recording.is_default() && asked.recording != own.recording {
        return Err(forbidden(
            "a workspace that an agent makes is recorded as the agent's own is: leave out recording",
        ));
    }
    let budget = Budget {
        memory_mb: asked.budget.memory_mb.min(own.budget.memory_mb),
        cpu_percent: asked.budget.cpu_percent.min(own.budget.cpu_percent),
        max_cursors: asked.budget.max_cursors.min(own.budget.max_cursors),
        max_tabs: asked.budget.max_tabs.min(own.budget.max_tabs),
        max_depth: asked.budget.max_depth.min(own.budget.max_depth),
    };
    let sandbox = asked.sandbox || own.sandbox;
    let network =
        inherited_network::rules(&own.network.to_api(), &request.config.network, sandbox)?;
    Ok(WorkspaceSpec {
        start: request.start,
        budget,
        sandbox,
        network: Network::from_api(&network),
        recording: own.recording,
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
    let name = new.name_any();
    let namespace = &new.metadata.namespace;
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

/// Fingerprints a value that a pod chose together with its Workspace's UID, so that no other pod can claim it.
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
        workspace: Some(workspace.name_any().as_str().into()),
        goal: format!(
            "Use the workspace that an agent in {} created",
            asker.name_any()
        ),
        permissions: Some(permissions.iter().copied().collect()),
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
