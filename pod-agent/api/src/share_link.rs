//! Share links, each of which has a viewer token.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Error, Result, WorkspaceId, limits};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewViewerToken {
    pub workspace: WorkspaceId,
    /// Whether the viewer may use the mouse and keyboard.
    #[serde(default)]
    pub control: bool,
    /// Default 3600, at most 86400.
    pub ttl_seconds: Option<u64>,
}

/// A new share link. Its token is shown only this once.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ViewerToken {
    pub token: String,
    /// A link that shows the screen.
    pub url: String,
    #[serde(flatten)]
    pub link: ShareLink,
}

/// A share link, without its token.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ShareLink {
    pub id: String,
    pub workspace: WorkspaceId,
    /// Whether the viewer may use the mouse and keyboard.
    pub control: bool,
    /// The name of the person or service account that made it, or `admin`.
    pub created_by: String,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    #[schemars(with = "String")]
    pub expires_at: Timestamp,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ShareLinksQuery {
    pub workspace: Option<WorkspaceId>,
}

impl ShareLink {
    /// What `request` asks for, if it is within the limit.
    pub fn new(
        workspace: WorkspaceId,
        request: &NewViewerToken,
        created_by: String,
        now: Timestamp,
    ) -> Result<Self> {
        let seconds = request.ttl_seconds.unwrap_or(3600);
        let longest = limits::VIEWER_TOKEN_LIFE.as_secs();
        if !(1..=longest).contains(&seconds) {
            return Err(Error::invalid(format!(
                "ttl_seconds must be 1 to {longest}, not {seconds}"
            )));
        }
        Ok(Self {
            id: Self::join_id(&workspace, &format!("{:016x}", rand::random::<u64>())),
            workspace,
            control: request.control,
            created_by,
            created_at: now,
            expires_at: now + SignedDuration::from_secs(seconds.cast_signed()),
        })
    }

    /// The inverse of [`Self::split_id`].
    pub fn join_id(workspace: &WorkspaceId, own: &str) -> String {
        format!("{workspace}.{own}")
    }

    /// The workspace that a link's id names, and the part that tells it from that workspace's other links.
    pub fn split_id(id: &str) -> Result<(WorkspaceId, &str)> {
        match id.rsplit_once('.') {
            Some((workspace, own))
                if own.len() == 16 && own.bytes().all(|byte| byte.is_ascii_hexdigit()) =>
            {
                Ok((workspace.into(), own))
            }
            _ => Err(no_share_link(id)),
        }
    }
}

pub fn no_share_link(id: &str) -> Error {
    Error::new(
        Code::NotFound,
        format!("there is no live share link {id:.200}; GET /v1/viewer-tokens lists them"),
    )
}

pub fn withdrawn_share_link() -> Error {
    Error::new(
        Code::Unauthorized,
        "this link has been withdrawn; ask for a new one",
    )
}
