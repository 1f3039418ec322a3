//! What a volume claim holds, and which workspaces still depend on it. Nothing here talks to the cluster.

use agora_api::{Profile, RetainedVolume, WorkspaceId, check_name};
use agora_crds::{Workspace, annotation, condition};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::ResourceExt;

use crate::convert::created_at;
use crate::managed::is_managed;
use crate::retained;
use crate::sites::SiteList;

pub fn profile_claim_name(profile: &str) -> String {
    format!("profile-{profile}")
}

/// `claim` as a deleted workspace's volume, if it is one. `neighbours` are the workspaces of its namespace.
pub fn retained_volume(
    claim: &PersistentVolumeClaim,
    neighbours: &[&Workspace],
) -> Option<RetainedVolume> {
    let name = name_after(claim, &retained::claim_name(""))?;
    let has_the_name = |workspace: &&Workspace| workspace.metadata.name.as_deref() == Some(name);
    if neighbours.iter().any(has_the_name) {
        return None;
    }
    let namespace = claim.namespace()?;
    Some(RetainedVolume {
        id: WorkspaceId::new(&namespace, name),
        needed_by: ids_where(neighbours, |fork| is_still_to_copy(fork, name)),
        size: size(claim),
        created_at: created_at(claim),
        name: name.to_owned(),
        namespace,
    })
}

/// `claim` as a named profile, if it is one. `neighbours` are the workspaces of its namespace.
pub fn profile(claim: &PersistentVolumeClaim, neighbours: &[&Workspace]) -> Option<Profile> {
    let name = name_after(claim, &profile_claim_name(""))?;
    let namespace = claim.namespace()?;
    let sites = SiteList::on(claim);
    Some(Profile {
        sites: sites.names,
        site_count: sites.count,
        id: format!("{namespace}.{name}"),
        members: ids_where(neighbours, |workspace| uses_profile(workspace, name)),
        size: size(claim),
        created_at: created_at(claim),
        name: name.to_owned(),
        namespace,
    })
}

/// The rest of the name of a claim that is Agora's own and is not being deleted.
fn name_after<'a>(claim: &'a PersistentVolumeClaim, prefix: &str) -> Option<&'a str> {
    if !is_managed(claim) || claim.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let name = claim.metadata.name.as_deref()?.strip_prefix(prefix)?;
    check_name("the name", name).is_ok().then_some(name)
}

fn ids_where(workspaces: &[&Workspace], holds: impl Fn(&Workspace) -> bool) -> Vec<WorkspaceId> {
    let mut ids = Vec::new();
    for workspace in workspaces {
        if holds(workspace) {
            let namespace = workspace.namespace().unwrap_or_default();
            ids.push(WorkspaceId::new(&namespace, &workspace.name_any()));
        }
    }
    ids
}

/// Such a fork gets its copy if the source is made again over the volume.
fn is_still_to_copy(fork: &Workspace, source: &str) -> bool {
    let Some(from) = &fork.spec.fork_from else {
        return false;
    };
    let status = fork.status.as_ref();
    let forked = status.and_then(|status| status.condition(condition::FORKED));
    let has_copy = fork.annotations().contains_key(annotation::FORKED)
        || forked.is_some_and(|forked| forked.status == "True");
    &*from.workspace == source && !has_copy
}

fn uses_profile(workspace: &Workspace, profile: &str) -> bool {
    let status = workspace.status.as_ref();
    workspace.spec.profile.as_deref() == Some(profile)
        || status.is_some_and(|status| status.profile.as_deref() == Some(profile))
}

fn size(claim: &PersistentVolumeClaim) -> String {
    let requested = claim
        .spec
        .as_ref()
        .and_then(|spec| spec.resources.as_ref()?.requests.as_ref()?.get("storage"));
    requested
        .map(|quantity| quantity.0.clone())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::managed::managed;

    fn claim(name: &str) -> PersistentVolumeClaim {
        let (label, value) = managed();
        let metadata = json!({"name": name, "namespace": "team", "labels": {label: value}});
        from_value(json!({"metadata": metadata})).unwrap()
    }

    fn workspace(name: &str, spec: Value) -> Workspace {
        let mut workspace = Workspace::new(name, from_value(spec).unwrap());
        workspace.metadata.namespace = Some("team".into());
        workspace
    }

    fn set_true(workspace: &mut Workspace, kind: &str) {
        let condition = json!({"type": kind, "status": "True", "reason": "X", "message": "",
            "lastTransitionTime": "2026-01-01T00:00:00Z"});
        workspace.status = from_value(json!({"conditions": [condition]})).unwrap();
    }

    #[test]
    fn only_agoras_own_claim_with_no_workspace_is_a_retained_volume() {
        let mut left = claim("workspace-left");
        assert_eq!(retained_volume(&left, &[]).unwrap().name, "left");
        let owner = workspace("left", json!({}));
        assert_eq!(retained_volume(&left, &[&owner]), None);
        assert_eq!(retained_volume(&claim("profile-left"), &[]), None);
        left.metadata.labels = None;
        assert_eq!(retained_volume(&left, &[]), None);
    }

    #[test]
    fn a_fork_needs_a_retained_volume_until_it_has_its_copy() {
        let needed_by = |fork: &Workspace| {
            let volume = retained_volume(&claim("workspace-left"), &[fork]);
            volume.unwrap().needed_by
        };
        let mut fork = workspace("copy", json!({"forkFrom": {"workspace": "left"}}));
        assert_eq!(needed_by(&fork), [WorkspaceId::new("team", "copy")]);
        set_true(&mut fork, condition::FORKED);
        assert!(needed_by(&fork).is_empty());
    }

    #[test]
    fn a_workspace_is_a_member_of_a_profile_that_it_names_or_still_has_open() {
        let naming = workspace("naming", json!({"profile": "shop"}));
        let other = workspace("other", json!({"profile": "bank"}));
        let mut moved = workspace("moved", json!({"profile": "bank"}));
        moved.status = from_value(json!({"profile": "shop"})).unwrap();
        let shop = profile(&claim("profile-shop"), &[&moved, &naming, &other]).unwrap();
        let members: Vec<_> = shop.members.iter().map(WorkspaceId::name).collect();
        assert_eq!(members, ["moved", "naming"]);
    }
}
