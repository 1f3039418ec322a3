//! What was done in a workspace: its action log and its recordings.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Code, CursorId, TabId};

/// One thing that a cursor or a person did, or was refused. It has no secret in it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoggedAction {
    /// Ids rise in the order in which actions ended, and may skip numbers.
    pub id: u64,
    /// When it began.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// Either this or `person` says who did it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<CursorId>,
    /// The cursor's name, which stays here when the cursor has been forgotten.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    /// A tool, a CDP method, a route's `operationId`, `control_take` or `control_return`.
    pub tool: String,
    /// A secret is replaced by `[hidden]`. What is too long ends in `[cut: …]`.
    pub arguments: Value,
    /// `ok`, an error's code, or `interrupted` if the pod was killed during the call.
    pub outcome: String,
    /// The first lines of the reply or of the error.
    pub summary: String,
    pub duration_ms: u64,
    /// What it acted on, such as `button "Save"`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tab: Option<TabId>,
    /// The address of the page that it acted on, or that it loaded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Its place, from 1, in a call of `browser_steps`. That call follows its steps in the log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<u32>,
    /// How many CDP commands it stands for, if several. The arguments are those of the last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u32>,
    /// Whether it looks like Playwright's or Puppeteer's own work, such as finding an element.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub helper: bool,
    /// The `X-Request-Id` of its reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    /// What shows its result. Present only while video is being recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scene: Option<Scene>,
}

impl LoggedAction {
    pub const OK: &str = "ok";
    pub const INTERRUPTED: &str = "interrupted";
    pub const CONTROL_TAKE: &str = "control_take";
    pub const CONTROL_RETURN: &str = "control_return";

    pub fn fail(&mut self, code: Code) {
        self.outcome = code.to_string();
    }

    pub fn is_ok(&self) -> bool {
        self.outcome == Self::OK
    }
}

/// Where to see the result of an action.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scene {
    pub shown_in: ShownIn,
    /// When the frame or the picture that shows it was taken.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The picture's id, if `shown_in` is `picture`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub picture: Option<String>,
    /// Where the cursor pointed, in pixels of the video or of the picture.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pointer: Option<Spot>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ShownIn {
    Video,
    /// Its tab was not on the screen, so it has a picture of its own.
    Picture,
    /// No picture or frame could be taken, as when its tab had closed or showed a dialog.
    Nothing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Spot {
    pub x: i32,
    pub y: i32,
}

/// A place in the log where actions are missing, or may be.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ActionGap {
    /// It lies after the actions with a lower id, and before the others.
    pub id: u64,
    pub reason: GapReason,
    /// Nothing after this time is missing for this reason.
    #[schemars(with = "String")]
    pub until: Timestamp,
    /// If present, only the actions of this cursor and its descendants are missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<CursorId>,
    /// The same in a sentence.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GapReason {
    /// They were older than `recording.keep`.
    Expired,
    /// The log was at its size limit.
    Full,
    /// The pod stopped without warning.
    Killed,
    /// The disk was full, failing or too slow.
    Unwritten,
    /// The log's file could not be read, and a new one was begun.
    Damaged,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ActionPage {
    /// Oldest first.
    pub items: Vec<LoggedAction>,
    /// The gaps in the part of the log that this page covers.
    pub gaps: Vec<ActionGap>,
    /// Give this as `since` to get what follows.
    pub next: u64,
    /// Whether the page was full, so that there are later actions, or with `last` earlier ones.
    pub more: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ActionsQuery {
    /// Only this cursor's actions, by its id or its name.
    pub cursor: Option<String>,
    /// Only the actions after this id.
    pub since: Option<u64>,
    /// Only the actions before this id.
    pub before: Option<u64>,
    /// The oldest this many. Default 500, at most 1000.
    pub limit: Option<usize>,
    /// The newest this many, in place of `limit`.
    pub last: Option<usize>,
    /// How long to wait for an action, if there is none. Default 0.
    pub wait_ms: Option<u64>,
}

/// A stretch of video. Between two parts nothing was recorded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RecordingPart {
    pub id: String,
    #[schemars(with = "String")]
    pub start: Timestamp,
    #[schemars(with = "String")]
    pub end: Timestamp,
    /// About how large its MP4 is.
    pub bytes: u64,
    /// Whether it is still being recorded, so that a later download may be longer.
    pub live: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Recordings {
    /// Oldest first.
    pub items: Vec<RecordingPart>,
    /// Why nothing is being recorded, although video is on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// What is known of the field that a tool has typed into. The action log stores text only if that is `Plain`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TypedInto {
    #[default]
    Unknown,
    Plain,
    Secret,
}
