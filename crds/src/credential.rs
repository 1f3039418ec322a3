//! Credentials, which a Workspace names and never holds.
//!
//! They are no part of the API's `Config`, so only those who may write a Workspace in Kubernetes can name a Secret.

use agora_api::MAX_CREDENTIAL_ORIGINS;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, ObjectName, Origin};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    /// What cursors call it: the `shop` of `shop.password`.
    pub name: Name,
    /// A Secret labelled `agora.dev/usable=true`, with the keys `username`, `password`, `totp` or any others.
    pub secret_name: ObjectName,
    /// The only sites that get its values, such as `https://shop.example` or `https://*.shop.example:8443`.
    #[schemars(length(min = 1, max = MAX_CREDENTIAL_ORIGINS))]
    pub origins: Vec<Origin>,
    /// Type the real value in place of a stand-in, for a site that hashes or encrypts it in the page.
    #[serde(default)]
    pub typed: bool,
}

/// The gateway may read no Secret, so this is all that it knows of one while the workspace has no pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CredentialStatus {
    /// As in the spec.
    pub name: String,
    /// The Secret that was read for it.
    pub secret_name: String,
    /// The names of that Secret's keys.
    pub keys: Vec<String>,
    /// Why it, or one of its keys, cannot be used.
    pub problem: Option<String>,
}
