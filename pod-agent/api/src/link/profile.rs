//! What the operator and the pods tell each other about a named profile.
//!
//! The logins themselves go between the members and the keeper, and never pass the operator.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

/// `GET` a keeper's [`Sites`]. With `?after=` and the version that the caller has, it waits for another, for
/// [`SITES_WAIT_SECONDS`] at most.
pub const SITES: &str = "/profile/v1/sites";
pub const SITES_WAIT_SECONDS: u64 = 20;

/// How a member reaches the keeper of the profile that its pod was made for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeclaredProfile {
    /// Absent while the keeper's pod has no address.
    pub keeper: Option<SocketAddr>,
    /// The profile's key, as [`crate::token::WorkspaceKey::encode`] gives it. It opens no other profile.
    pub key: String,
    /// Why the keeper cannot start, if the controller knows. A call that fails for lack of the keeper repeats it.
    pub problem: Option<String>,
}

/// Whether a member's logins are being shared.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Sharing {
    /// It has not caught up with the keeper since the pod-agent started, so it loads no page.
    Joining,
    Shared,
    /// It keeps its changes on its own volume until the keeper is back.
    KeeperAway {
        cause: String,
    },
    /// Some of its changes stay in this workspace, as when the profile is full.
    Partly {
        cause: String,
    },
    #[serde(other)]
    Unknown,
}

/// The hosts that a profile holds data for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sites {
    /// It differs whenever the rest does.
    pub version: u64,
    /// The first [`Sites::MOST_NAMED`], in order.
    pub names: Vec<String>,
    pub count: u32,
}

impl Sites {
    pub const MOST_NAMED: usize = 200;
}
