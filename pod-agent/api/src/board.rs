//! The board, where cursors claim work and share what they find.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::CursorId;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PostKind {
    Claim,
    Finding,
    Note,
    Release,
    Done,
}

impl fmt::Display for PostKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Post {
    pub id: u64,
    pub kind: PostKind,
    pub topic: String,
    pub text: String,
    pub author: CursorId,
    #[schemars(with = "String")]
    pub time: Timestamp,
}

/// A work item that someone holds or has finished.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    pub topic: String,
    pub holder: CursorId,
    pub done: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Board {
    pub claims: Vec<Claim>,
    pub posts: Vec<Post>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct BoardQuery {
    /// Only posts with a higher id. Claims are always listed whole.
    pub since: Option<u64>,
}
