//! What RBAC is asked for each route. The chart's three roles are made of these permissions.

use std::fmt;

use agora_api::routes::Route;
use agora_api::{Code, Error, Result, Role, WorkspaceId, check_name};
use http::Method;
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
            Self::Workspace(id) => id.namespace(),
        }
    }
}

impl Access {
    pub const LIST: Self = Self("list", "workspaces");
    pub const LIST_CURSORS: Self = Self("list", "cursors");
    /// Changing what holds for the whole installation.
    pub const SWITCH: Self = Self("update", "agentmodules");
    pub const CREATE: Self = Self("create", "workspaces");

    pub fn of_role(role: Role) -> Self {
        match role {
            Role::Viewer => Self("get", "workspaces/screen"),
            Role::Operator => Self("create", "workspaces/control"),
            Role::Admin => Self("update", "workspaces"),
        }
    }

    /// A route that does what `kubectl` can do needs the same permission. Any other needs that of its role.
    pub fn of_route(route: &Route, role: Role) -> Self {
        match (&route.method, route.path) {
            (&Method::GET, "/v1/workspaces") => Self::LIST,
            (&Method::POST, "/v1/workspaces") => Self::CREATE,
            (&Method::GET, "/v1/workspaces/{id}") => Self("get", "workspaces"),
            (&Method::DELETE, "/v1/workspaces/{id}") => Self("delete", "workspaces"),
            (&Method::GET, "/v1/cursors") => Self::LIST_CURSORS,
            (&Method::GET, "/v1/cursors/{id}") => Self("get", "cursors"),
            _ => Self::of_role(role),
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
