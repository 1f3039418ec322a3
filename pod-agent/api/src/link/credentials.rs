//! A workspace's credentials, as the link carries them. Only the pod-agent's memory holds the values.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::agents::Secret;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeclaredCredential {
    pub name: String,
    /// As they were written.
    pub origins: Vec<String>,
    pub typed: bool,
    /// By key, exactly as they are stored.
    pub values: BTreeMap<String, Secret>,
    /// Why it has no values, as in "the Secret shop-login does not exist".
    pub problem: Option<String>,
}
