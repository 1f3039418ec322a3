//! The unattended loop's runs: how they ended, and what they changed.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PermissionDecision;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LoopStatus {
    pub active: bool,
    /// The task under way.
    pub task: Option<Task>,
    /// How the last run ended.
    pub terminal: Option<Terminal>,
    pub reason: Option<String>,
    /// Tasks completed in this workspace.
    pub completed: u64,
    /// When it looks at the queue again.
    #[schemars(with = "Option<String>")]
    pub next_poll_at: Option<Timestamp>,
    /// Whether the host accepted the token when it was last asked.
    pub host_authorized: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LoopReport {
    #[serde(flatten)]
    pub status: LoopStatus,
    /// The issues that activating the loop would retry, up to 100.
    #[serde(default)]
    pub set_aside: Vec<u64>,
    /// The last 50 runs that had a task, newest first.
    pub runs: Vec<Run>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    /// The number.
    pub number: u64,
    pub title: String,
    pub url: String,
    pub branch: String,
    #[serde(default)]
    pub occasion: Occasion,
}

/// The branch that holds the uncommitted work of the task on `branch`.
pub fn leftovers_branch(branch: &str) -> String {
    branch.replacen("agora/", "agora/leftovers/", 1)
}

/// What has happened to an issue that it gets a run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Occasion {
    #[default]
    Assigned,
    Reopened,
    Reviewed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// It rises with each run of the workspace.
    #[serde(default)]
    pub id: u64,
    pub task: Task,
    pub terminal: Terminal,
    pub reason: String,
    /// What the agent said when it completed the task.
    pub summary: Option<String>,
    /// Null until the checkout has been looked at, which a suspend or a crash puts off.
    pub work: Option<Work>,
    pub pull_request: Option<PullRequest>,
    pub session: Option<String>,
    pub turns: u32,
    /// The last 100.
    pub decisions: Vec<PermissionDecision>,
    #[schemars(with = "String")]
    pub ended_at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Terminal {
    Completed,
    Idle,
    Cancelled,
    EndTurn,
    MaxIterations,
    BlockedPolicy,
    BlockedAwaitingInput,
    BlockedRateLimited,
    BlockedPrecondition,
    BlockedHostUnavailable,
    BlockedModelUnavailable,
    BlockedPushRejected,
    BlockedPullRequest,
    Failed,
}

/// What a run left on its branch. The counts are of what is committed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    /// The commit that the work builds on.
    pub base: String,
    pub commit: String,
    pub commits: u64,
    pub files: u64,
    pub additions: u64,
    pub deletions: u64,
    /// A commit on the task's branch of leftovers, with the changes that the agent did not commit.
    pub uncommitted: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunDiff {
    pub committed: Diff,
    pub uncommitted: Option<Diff>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    /// In git's unified format.
    pub patch: String,
    /// Whether it was cut off, at the end of a line, for being over 512 KiB.
    pub truncated: bool,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct BundleQuery {
    pub branch: String,
    /// Include the commits that the repository's own branch has.
    #[serde(default)]
    pub whole: bool,
}
