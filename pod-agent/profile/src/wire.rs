//! What a member and its keeper say to each other, over TLS that is pinned to the profile's key.
//!
//! An upgrade leaves old members running, so within one version fields are only added.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::rules::{Change, Millis, Standing};

/// `POST` an [`Offer`]. The reply is an [`Answer`] on one line, and then its changes, one a line.
pub const EXCHANGE: &str = "/profile/v1/exchange";
/// `PUT` or `GET` a database's file, under this path and its fingerprint.
pub const FILES: &str = "/profile/v1/files";
/// `GET` the browser's folder from version 0.1 as a tar archive, or an empty archive.
pub const EARLIER_FOLDER: &str = "/profile/v1/earlier-folder";

/// The longest that the keeper holds an offer that asks to wait.
pub const WAIT: Duration = Duration::from_secs(20);
/// JSON can make an item six times as long.
pub const LINE_BYTES: usize = 8 << 20;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Offer {
    /// Changes that were made to another profile than the keeper's are ignored.
    pub standing: Option<Standing>,
    pub changes: Vec<Change>,
    /// Whether to hold the answer until there is something new.
    pub wait: bool,
}

/// It is sent once the offered changes are on the keeper's disk.
#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    pub standing: Standing,
    pub now: Millis,
    /// Why changes were refused, by their places in the offer.
    pub refusals: BTreeMap<usize, String>,
    /// Whether the changes that follow are all that the profile has.
    pub is_whole: bool,
    /// How many follow.
    pub count: usize,
    pub earlier: Option<Earlier>,
}

/// The profile has a browser's folder from version 0.1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Earlier {
    /// See [`crate::folder::birth`]. It is absent if no browser has opened the folder.
    pub birth: Option<u64>,
}
