//! The tools that coordinate: cursors, the board, locks, people, events and workspaces.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Effect, tools};
use crate::agents::{Launch, Worktree};
use crate::{
    Config, CredentialNames, CursorBudget, CursorId, Layout, Permission, Permissions, PostKind,
    Surface, WorkspaceId,
};

tools! {
    TeamCall in Team {
        /// Create a child cursor with a goal. With launch, Agora starts its agent; without, you get
        /// its token to hand over.
        Spawn(Spawn) = "cursor_spawn", &[Permission::Spawn], Effect::Coordinate;
        /// Get your goal and state, or set your status.
        Status(Status) = "cursor_status", &[], Effect::Coordinate;
        /// Report progress.
        Report(Report) = "cursor_report", &[], Effect::Coordinate;
        /// Finish with any JSON result, giving up your tabs and locks.
        Complete(Complete) = "cursor_complete", &[], Effect::Coordinate;
        /// Give up.
        Fail(Fail) = "cursor_fail", &[], Effect::Coordinate;
        /// Read your new messages.
        Inbox(Inbox) = "cursor_inbox", &[], Effect::Coordinate;
        /// Message your parent (to: "parent") or a descendant.
        Message(Message) = "cursor_message", &[Permission::Message], Effect::Coordinate;
        /// List yourself and your descendants as a tree.
        List(Nothing) = "cursor_list", &[Permission::Spawn], Effect::Read;
        /// Get a descendant's status, progress and whole result.
        Get(Get) = "cursor_get", &[Permission::Spawn], Effect::Read;
        /// Wait until cursors end, and get their results. Call again if some still run.
        Wait(Wait) = "cursor_wait", &[Permission::Spawn], Effect::Read;
        /// Pause, resume, cancel or transfer a descendant, with its subtree.
        Control(Control) = "cursor_control", &[Permission::Spawn], Effect::Coordinate;
        /// Read the shared board's claims and posts.
        BoardRead(BoardRead) = "board_read", &[], Effect::Read;
        /// Post on the board. Claim a topic before working on it; only one claim wins.
        BoardPost(BoardPost) = "board_post", &[], Effect::Coordinate;
        /// Lock a surface (tab:3, win:5) against others' input.
        ControlSurface(ControlSurface) = "control_surface", &[], Effect::Coordinate;
        /// Ask a person to take over, as for a login or CAPTCHA.
        HumanRequest(HumanRequest) = "human_request", &[], Effect::Coordinate;
        /// Wait for events, such as control.returned or cursor.*.
        EventsWait(EventsWait) = "events_wait", &[], Effect::Read;
        /// List this workspace and those made from it.
        WorkspaceList(Nothing) = "workspace_list", &[Permission::Workspace], Effect::Read;
        /// Create a workspace, and get a token for a cursor in it.
        WorkspaceCreate(WorkspaceCreate) = "workspace_create", &[Permission::Workspace], Effect::Coordinate;
        /// Describe this workspace.
        WorkspaceInfo(Nothing) = "workspace_info", &[], Effect::Read;
        /// Act on this workspace. fork takes name and gives a token for the logged-in copy.
        WorkspaceOp(WorkspaceOp) = "workspace_op", &[Permission::Workspace], Effect::Coordinate;
        /// End your assigned task, once its work is committed.
        CompleteTask(CompleteTask) = "complete_task", &[], Effect::Coordinate;
    }
}

/// The tools that change something, but end, remove and run nothing. Clients need not ask a person before these.
pub(crate) const HARMLESS: [&str; 8] = [
    "cursor_status",
    "cursor_report",
    "cursor_inbox",
    "cursor_message",
    "board_post",
    "control_surface",
    "human_request",
    "workspace_create",
];

/// These can start an agent, load pages or report to a code host, and so reach beyond Agora.
const OUTWARD: [&str; 5] = [
    "cursor_spawn",
    "cursor_control",
    "workspace_create",
    "workspace_op",
    "complete_task",
];

/// Whether a tool deals only with Agora's own records. No tool of the browser or the desktop does.
pub(crate) fn stays_within_agora(name: &str) -> bool {
    TeamCall::TOOLS.iter().any(|tool| tool.name == name) && !OUTWARD.contains(&name)
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Spawn {
    pub name: Option<String>,
    #[serde(default)]
    pub goal: String,
    /// Default: yours, without workspace and cdp.
    pub permissions: Option<Permissions>,
    /// Names of yours, such as "shop". Default: none.
    pub credentials: Option<CredentialNames>,
    pub budget: Option<CursorBudget>,
    pub launch: Option<Launch>,
    pub worktree: Option<Worktree>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Status {
    pub status: Option<Activity>,
    /// Take back your human_request.
    #[serde(default)]
    pub withdraw_request: bool,
}

// The statuses that a cursor may give itself.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Running,
    Thinking,
    Executing,
    Waiting,
    Blocked,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Report {
    #[serde(alias = "message", alias = "progress")]
    pub text: String,
    pub percent: Option<f64>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Complete {
    /// An object may have any fields.
    #[serde(default)]
    pub result: Value,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fail {
    #[serde(alias = "error")]
    pub reason: String,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Inbox {
    pub since: Option<u64>,
    pub wait_ms: Option<u64>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    #[serde(alias = "cursor")]
    #[schemars(with = "String")]
    pub to: CursorId,
    pub text: String,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Get {
    #[serde(alias = "id")]
    #[schemars(with = "String")]
    pub cursor: CursorId,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// Default: all your children.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub cursors: Vec<CursorId>,
    /// Return when the first one ends.
    #[serde(default)]
    pub any: bool,
    /// Default 30000, at most 50000.
    pub wait_ms: Option<u64>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Control {
    #[serde(alias = "id")]
    #[schemars(with = "String")]
    pub cursor: CursorId,
    #[serde(alias = "action")]
    pub op: ControlOp,
    /// For cancel.
    pub reason: Option<String>,
    /// For transfer: the new parent.
    #[schemars(with = "Option<String>")]
    pub parent: Option<CursorId>,
    /// For transfer: the new workspace.
    #[schemars(with = "Option<String>")]
    pub workspace: Option<WorkspaceId>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ControlOp {
    Pause,
    Resume,
    Cancel,
    Transfer,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BoardRead {
    pub topic: Option<String>,
    pub since: Option<u64>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BoardPost {
    pub kind: PostKind,
    #[serde(default)]
    pub topic: String,
    #[serde(default)]
    pub text: String,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ControlSurface {
    pub op: SurfaceOp,
    #[schemars(with = "Option<String>")]
    pub surface: Option<Surface>,
    pub ttl_ms: Option<u64>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SurfaceOp {
    #[serde(alias = "renew", alias = "lock")]
    Acquire,
    #[serde(alias = "unlock")]
    Release,
    List,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HumanRequest {
    pub reason: String,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EventsWait {
    #[serde(default)]
    pub types: Vec<String>,
    pub since: Option<u64>,
    pub wait_ms: Option<u64>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkspaceCreate {
    pub name: String,
    #[serde(default)]
    pub start: bool,
    #[serde(default)]
    pub config: Config,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkspaceOp {
    pub op: Operation,
    /// For fork: the new workspace. For checkpoint: a label. For restore and delete_checkpoint: its id.
    pub name: Option<String>,
    /// For checkpoint: copy the browser profile too.
    #[serde(default)]
    pub snapshot: bool,
    pub width: Option<u32>,
    pub height: Option<u32>,
    pub layout: Option<Layout>,
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Freeze,
    Thaw,
    Suspend,
    Checkpoint,
    Checkpoints,
    DeleteCheckpoint,
    Restore,
    Fork,
    Resize,
    Layout,
    #[serde(alias = "control-take")]
    ControlTake,
    #[serde(alias = "control-return")]
    ControlReturn,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CompleteTask {
    /// What you changed and how you checked it, for the reviewer.
    #[serde(default)]
    pub summary: String,
    /// The task needs no commit, for the reason in the summary.
    #[serde(default)]
    pub no_change_needed: bool,
}
