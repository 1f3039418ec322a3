//! The namespaces in which a caller may do something. RBAC can only be asked about one at a time.

use std::collections::BTreeSet;

use agora_api::Result;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde::Serialize;

use super::{Access, Caller, Scope};
use crate::gateway::{Gateway, ask_kubernetes};

const CHECKS_AT_ONCE: usize = 8;
/// Of a cluster's namespaces that have no workspace, only the first this many are asked about.
const MOST_EMPTY_NAMESPACES: u32 = 500;

/// Where a caller may create workspaces.
#[derive(Serialize)]
pub struct Creatable {
    /// Whether any namespace will do. `namespaces` is then empty.
    anywhere: bool,
    namespaces: BTreeSet<String>,
}

impl Caller {
    /// Those of `namespaces` in which the caller has `access`.
    pub async fn allowed_among(
        &self,
        gateway: &Gateway,
        access: Access,
        namespaces: BTreeSet<String>,
    ) -> Result<BTreeSet<String>> {
        if self.may(gateway, access, &Scope::Cluster).await? {
            return Ok(namespaces);
        }
        let check = async |namespace: String| {
            let is_allowed = self
                .may(gateway, access, &Scope::Namespace(namespace.clone()))
                .await?;
            Ok(is_allowed.then_some(namespace))
        };
        let checked: Result<Vec<_>> = stream::iter(namespaces)
            .map(check)
            .buffer_unordered(CHECKS_AT_ONCE)
            .try_collect()
            .await;
        Ok(checked?.into_iter().flatten().collect())
    }

    pub(super) async fn creatable(&self, gateway: &Gateway) -> Result<Creatable> {
        let served = &gateway.settings.watch_namespaces;
        if served.is_empty() && self.may(gateway, Access::CREATE, &Scope::Cluster).await? {
            return Ok(Creatable {
                anywhere: true,
                namespaces: BTreeSet::new(),
            });
        }
        let candidates = if served.is_empty() {
            cluster_namespaces(gateway).await?
        } else {
            served.iter().cloned().collect()
        };
        Ok(Creatable {
            anywhere: false,
            namespaces: self
                .allowed_among(gateway, Access::CREATE, candidates)
                .await?,
        })
    }
}

async fn cluster_namespaces(gateway: &Gateway) -> Result<BTreeSet<String>> {
    let all = Api::<Namespace>::all(gateway.kube.clone());
    let first = ListParams::default().limit(MOST_EMPTY_NAMESPACES);
    let listed = ask_kubernetes("list the namespaces", all.list_metadata(&first)).await?;
    let mut names = BTreeSet::new();
    for namespace in listed {
        if namespace.metadata.deletion_timestamp.is_none() {
            names.insert(namespace.name_any());
        }
    }
    for workspace in gateway.cache.workspaces() {
        names.extend(workspace.id.namespace().map(str::to_owned));
    }
    Ok(names)
}
