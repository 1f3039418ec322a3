//! What a pod says while it waits in a pool.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Warmth {
    /// Whether its browser runs, with a window and with the profile's logins.
    pub is_warm: bool,
    /// Why the last try to get there failed.
    pub problem: Option<String>,
    /// Whether it has had a cursor or been taken over, so that no claim may get it.
    pub is_used: bool,
}
