//! The permissions that RBAC is asked about. The chart's roles are made of them.

use std::fmt;

use agora_api::{Code, Error, Result, Role, WorkspaceId, check_name};
use k8s_openapi::api::authorization::v1::ResourceAttributes;

use super::Caller;
use crate::gateway::Gateway;

/// A verb and a resource in the group `agora.dev`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Access(&'static str, &'static str);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Scope {
    Cluster,
    Namespace(String),
    Workspace(WorkspaceId),
    Pool(WorkspaceId),
}

impl Scope {
    pub fn around(namespace: Option<&str>) -> Self {
        Self::Namespace(namespace.unwrap_or_default().to_owned())
    }

    pub fn namespace_named(name: String) -> Result<Self> {
        check_name("the namespace", &name).map(|()| Self::Namespace(name))
    }

    fn namespace(&self) -> Option<&str> {
        match self {
            Self::Cluster => None,
            Self::Namespace(namespace) => Some(namespace),
            Self::Workspace(id) | Self::Pool(id) => id.namespace(),
        }
    }
}

impl Access {
    pub const LIST: Self = Self("list", "workspaces");
    pub const GET: Self = Self("get", "workspaces");
    pub const DELETE: Self = Self("delete", "workspaces");
    pub const GET_CURSOR: Self = Self("get", "cursors");
    pub const LIST_CURSORS: Self = Self("list", "cursors");
    /// This allows changing a setting of the whole installation.
    pub const SWITCH: Self = Self("update", "agentmodules");
    pub const CREATE: Self = Self("create", "workspaces");
    pub const LIST_POOLS: Self = Self("list", "workspacepools");
    pub const CLAIM: Self = Self("create", "workspacepools/claim");

    pub fn of_role(role: Role) -> Self {
        match role {
            Role::Viewer => Self("get", "workspaces/screen"),
            Role::Operator => Self("create", "workspaces/control"),
            Role::Admin => Self("update", "workspaces"),
        }
    }

    pub(super) fn attributes(self, scope: &Scope) -> ResourceAttributes {
        let (resource, subresource) = self
            .1
            .split_once('/')
            .map_or((self.1, None), |(whole, part)| (whole, Some(part)));
        ResourceAttributes {
            group: Some("agora.dev".into()),
            verb: Some(self.0.into()),
            resource: Some(resource.into()),
            subresource: subresource.map(Into::into),
            namespace: scope.namespace().map(Into::into),
            name: match scope {
                Scope::Workspace(id) if resource == "workspaces" => Some(id.name().into()),
                Scope::Pool(id) => Some(id.name().into()),
                _ => None,
            },
            ..Default::default()
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.0, self.1)
    }
}

impl Caller {
    /// A cursor's or a viewer's token reaches its own workspace, where the pod decides the rest.
    pub async fn may(&self, gateway: &Gateway, access: Access, scope: &Scope) -> Result<bool> {
        match self {
            Self::Admin => Ok(true),
            Self::User(user) => gateway.reviews.allows(user, access, scope).await,
            Self::Cursor(_) | Self::Viewer { .. } => Ok(
                matches!((scope, self.home()), (Scope::Workspace(id), Some(home)) if home.id == *id),
            ),
        }
    }

    /// The refusal is the same whether or not the workspace exists.
    pub async fn require(&self, gateway: &Gateway, access: Access, scope: &Scope) -> Result<()> {
        if self.may(gateway, access, scope).await? {
            return Ok(());
        }
        let message = match (self.home(), scope.namespace()) {
            (Some(home), _) => format!("this token is for workspace {} alone", home.id),
            (None, Some(namespace)) => {
                format!("{self} may not {access} in namespace {namespace}; ask for a RoleBinding")
            }
            (None, None) => format!(
                "{self} may not {access} in the whole cluster; ask for a ClusterRoleBinding"
            ),
        };
        Err(Error::new(Code::Forbidden, message))
    }
}
