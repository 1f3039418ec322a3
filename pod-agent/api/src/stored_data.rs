//! Data that outlives workspaces: the volumes that deleted ones left, and named profiles.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::WorkspaceId;

/// The files and logins that a deleted workspace left.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RetainedVolume {
    /// The id that the workspace had.
    pub id: WorkspaceId,
    pub namespace: String,
    pub name: String,
    /// The forks that are still to copy it. While there is one, it cannot be deleted.
    pub needed_by: Vec<WorkspaceId>,
    /// The room that it takes, such as `5Gi`, however much of that is filled.
    pub size: String,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
}

/// The logins that the workspaces which name one profile share.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Profile {
    /// `namespace.name`.
    pub id: String,
    pub namespace: String,
    pub name: String,
    /// The workspaces that name it or still have it open. While there is one, it cannot be deleted.
    pub members: Vec<WorkspaceId>,
    /// The first 200 hosts that it holds data for, in order. A profile of version 0.1 lists none until a member has started.
    pub sites: Vec<String>,
    /// How many such hosts there are.
    pub site_count: u32,
    /// The room that it takes, such as `5Gi`, however much of that is filled.
    pub size: String,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NamespaceQuery {
    /// Default: every namespace in which the caller may list workspaces.
    pub namespace: Option<String>,
}
