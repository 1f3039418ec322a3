//! The proof that a person may move a cursor into a workspace.

use std::time::Duration;

use http::HeaderName;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::CursorId;
use crate::token::Claims;

/// The gateway signs a permit with the destination's key, once RBAC has said that the caller controls that workspace.
/// The source's pod passes it on to the controller, and cannot make one itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Permit {
    /// The UID of the Workspace that the cursor may leave.
    pub from: String,
    /// The root of the subtree that may move.
    pub cursor: CursorId,
    pub expires_at: Timestamp,
}

impl Permit {
    /// The header that carries a permit from the gateway to the source's pod.
    pub const HEADER: HeaderName = HeaderName::from_static("agora-permit");
    /// A permit outlasts the wait for the source to wake and then the wait for the destination.
    pub const LIFE: Duration = Duration::from_secs(180);
}

impl Claims for Permit {
    const PREFIX: &str = "agp_";

    fn expires_at(&self) -> Option<Timestamp> {
        Some(self.expires_at)
    }
}
