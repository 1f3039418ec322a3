//! Callers, and the server's own description.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Cursor;

/// Every list is wrapped, so that it can gain fields.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}List")]
pub struct List<T> {
    pub items: Vec<T>,
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self {
            items: items.into_iter().collect(),
        }
    }
}

/// What RBAC lets a person or service account do. Each role includes the ones before it.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Viewer,
    Operator,
    Admin,
}

/// Who the caller is.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Me {
    Admin,
    User { name: String, groups: Vec<String> },
    Cursor(Box<Cursor>),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Health {
    pub ok: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct System {
    pub version: String,
    pub standalone: bool,
    /// Where a bare workspace name is looked up.
    pub default_namespace: Option<String>,
    pub public_url: Option<String>,
}
