//! Listing and deleting the data that outlives workspaces: retained volumes and named profiles.

use std::collections::HashMap;
use std::sync::Arc;

use agora_api::{Code, Error, List, NamespaceQuery, Profile, Result, RetainedVolume, WorkspaceId};
use agora_common::managed::MANAGED;
use agora_common::watch::apis;
use agora_common::{retained, stored_data};
use agora_crds::{Workspace, WorkspacePool};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::api::{DeleteParams, ListParams, Preconditions};
use kube::{Api, ResourceExt};

use super::listing::allowed_among;
use crate::auth::{Access, Scope};
use crate::call::Call;
use crate::gateway::ask_kubernetes;

/// Claims are read this many at a time, so that a listing never holds those of a whole cluster.
const PAGE: u32 = 500;
const MOST_LISTED: usize = 10_000;
const MOST_NAMED: usize = 5;

/// Says what a claim holds, given the workspaces of its namespace.
type Describe<T> = fn(&PersistentVolumeClaim, &[&Workspace]) -> Option<T>;

pub async fn volumes(call: &Call) -> Result<List<RetainedVolume>> {
    list(call, stored_data::retained_volume).await
}

pub async fn profiles(call: &Call) -> Result<List<Profile>> {
    list(call, stored_data::profile).await
}

pub async fn delete_volume(call: &Call) -> Result<RetainedVolume> {
    let id = call.full_id(&call.id_in_path().into())?;
    let missing = || {
        Error::new(
            Code::NotFound,
            format!("no deleted workspace left data under the name {id}"),
        )
    };
    let found = Found::read(call, &id, &retained::claim_name(id.name())).await?;
    let found = found.ok_or_else(missing)?;
    // This is asked first, so that another program's claim is missing whatever workspaces there are.
    if stored_data::retained_volume(&found.claim, &[]).is_none() {
        return Err(missing());
    }
    let Some(volume) = found.describe(stored_data::retained_volume) else {
        let message = format!("the workspace {id} exists, and this volume is its own");
        return Err(Error::new(Code::Conflict, message));
    };
    if !volume.needed_by.is_empty() {
        let forks = some_names(&volume.needed_by);
        let message = format!("these forks are still to copy it, so delete them first: {forks}");
        return Err(Error::new(Code::Conflict, message));
    }
    // The controller marks a workspace's claim before it starts a pod on it. So naming the version that was read
    // spares a volume that a new workspace has taken since.
    found.delete(found.claim.resource_version()).await?;
    Ok(volume)
}

pub async fn delete_profile(call: &Call) -> Result<Profile> {
    let id = call.full_id(&call.id_in_path().into())?;
    let missing = || Error::new(Code::NotFound, format!("there is no profile {id}"));
    let found = Found::read(call, &id, &stored_data::profile_claim_name(id.name())).await?;
    let found = found.ok_or_else(missing)?;
    let profile = found.describe(stored_data::profile).ok_or_else(missing)?;
    if !profile.members.is_empty() {
        let members = some_names(&profile.members);
        let message = format!("these workspaces still use the profile {id}: {members}");
        return Err(Error::new(Code::Conflict, message));
    }
    refuse_if_in_a_pool(call, &profile).await?;
    // Any version will do, since a keeper that is stopping may still have its sites noted on the claim. A workspace
    // that has named the profile meanwhile is never sent to the keeper of a deleted claim, and gets a new one.
    found.delete(None).await?;
    Ok(profile)
}

/// A pool needs its profile even while it has no member.
async fn refuse_if_in_a_pool(call: &Call, profile: &Profile) -> Result<()> {
    let api = Api::<WorkspacePool>::namespaced(call.gateway.kube.clone(), &profile.namespace);
    let all = ListParams::default();
    let pools = ask_kubernetes("see which pools use the profile", api.list(&all)).await?;
    let user = pools.iter().find(|pool| {
        pool.metadata.deletion_timestamp.is_none()
            && pool.spec.template.profile.as_deref() == Some(&profile.name)
    });
    let Some(pool) = user else {
        return Ok(());
    };
    let message = format!(
        "the template of the pool {} still names the profile {}",
        pool.name_any(),
        profile.id
    );
    Err(Error::new(Code::Conflict, message))
}

fn some_names(ids: &[WorkspaceId]) -> String {
    let names: Vec<_> = ids.iter().take(MOST_NAMED).map(WorkspaceId::name).collect();
    match ids.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// A claim and the workspaces beside it, as the API server has them. The watch may not know of a new workspace yet.
struct Found {
    claims: Api<PersistentVolumeClaim>,
    claim: PersistentVolumeClaim,
    neighbours: Vec<Workspace>,
}

impl Found {
    async fn read(call: &Call, id: &WorkspaceId, claim_name: &str) -> Result<Option<Self>> {
        let gateway = &call.gateway;
        let namespace = id.namespace().unwrap_or_default();
        if !gateway.settings.serves(namespace) {
            return Ok(None);
        }
        let claims = Api::<PersistentVolumeClaim>::namespaced(gateway.kube.clone(), namespace);
        let Some(claim) = ask_kubernetes("find the volume", claims.get_opt(claim_name)).await?
        else {
            return Ok(None);
        };
        let workspaces = Api::<Workspace>::namespaced(gateway.kube.clone(), namespace);
        let all = ListParams::default();
        let neighbours = ask_kubernetes("see who uses the volume", workspaces.list(&all)).await?;
        Ok(Some(Self {
            claims,
            claim,
            neighbours: neighbours.items,
        }))
    }

    fn describe<T>(&self, describe: Describe<T>) -> Option<T> {
        let neighbours: Vec<_> = self.neighbours.iter().collect();
        describe(&self.claim, &neighbours)
    }

    /// Deletes this very claim, and never a later one of the same name.
    async fn delete(&self, resource_version: Option<String>) -> Result<()> {
        let as_read = Preconditions {
            uid: self.claim.uid(),
            resource_version,
        };
        let params = DeleteParams::background().preconditions(as_read);
        let name = self.claim.name_any();
        match ask_kubernetes("delete the volume", self.claims.delete(&name, &params)).await {
            Ok(_) => Ok(()),
            Err(error) if error.code == Code::Conflict => Err(Error::new(
                Code::Conflict,
                "the volume has just changed, so it was not deleted: look at it again",
            )),
            Err(error) => Err(error),
        }
    }
}

async fn list<T>(call: &Call, describe: Describe<T>) -> Result<List<T>> {
    let workspaces = workspaces_by_namespace(call);
    let mut items = Vec::new();
    for claims in places_to_list(call).await? {
        let mut params = ListParams::default().labels(MANAGED).limit(PAGE);
        loop {
            let page = ask_kubernetes("list the volumes", claims.list(&params)).await?;
            let namespaces = page.items.iter().filter_map(ResourceExt::namespace);
            let namespaces = namespaces.collect();
            let allowed = allowed_among(call, Access::LIST, namespaces).await?;
            for namespace in &allowed {
                let known = workspaces.get(namespace).into_iter().flatten();
                let neighbours: Vec<&Workspace> = known.map(|workspace| &**workspace).collect();
                for claim in &page.items {
                    if claim.metadata.namespace.as_ref() == Some(namespace) {
                        items.extend(describe(claim, &neighbours));
                    }
                }
            }
            if items.len() > MOST_LISTED {
                let message = format!("there are more than {MOST_LISTED}: ask for one namespace");
                return Err(Error::new(Code::TooLarge, message));
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                break;
            }
        }
    }
    Ok(List { items })
}

async fn places_to_list(call: &Call) -> Result<Vec<Api<PersistentVolumeClaim>>> {
    let gateway = &call.gateway;
    let NamespaceQuery { namespace } = call.query()?;
    let Some(namespace) = namespace else {
        return Ok(apis(&gateway.kube, &gateway.settings.watch_namespaces));
    };
    let scope = Scope::namespace_named(namespace.clone())?;
    call.require(Access::LIST, &scope).await?;
    if !gateway.settings.serves(&namespace) {
        return Ok(Vec::new());
    }
    Ok(vec![Api::namespaced(gateway.kube.clone(), &namespace)])
}

fn workspaces_by_namespace(call: &Call) -> HashMap<String, Vec<Arc<Workspace>>> {
    let mut by_namespace: HashMap<_, Vec<_>> = HashMap::new();
    for known in call.gateway.cache.workspaces() {
        let namespace = known.id.namespace().unwrap_or_default().to_owned();
        by_namespace
            .entry(namespace)
            .or_default()
            .extend(known.object());
    }
    by_namespace
}
