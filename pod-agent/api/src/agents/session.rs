//! A workspace's ACP session, its history and its events.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AgentDescriptor, Decision, LoopStatus, Secret};
use crate::{Actor, CredentialNames, CursorId, Error};

/// All that the Agent tab shows, but for the transcript.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AgentOverview {
    pub session: Option<AgentSession>,
    pub agents: Vec<AgentDescriptor>,
    /// Newest first.
    pub history: Vec<SavedSession>,
    /// The only agent that sessions may use. Unbound means the picker.
    pub binding: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AgentSession {
    /// The agent's own id for it, once it has opened.
    pub id: Option<String>,
    pub agent: String,
    pub state: SessionState,
    pub title: Option<String>,
    pub branch: Option<String>,
    /// The cursor that its tool calls are made as.
    pub cursor: Option<CursorId>,
    /// Whether that cursor is paused. The agent is then stopped, begins no turn and is allowed nothing.
    #[serde(default)]
    pub paused: bool,
    /// Requests that block until someone answers.
    pub permissions: Vec<PermissionRequest>,
    /// Why it failed, or why the last sign-in did not work.
    pub error: Option<Error>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SessionState {
    Starting,
    WaitingForSignIn,
    /// The module's login command is running.
    SigningIn,
    /// It takes a prompt.
    Ready,
    /// A turn is under way.
    Running,
    Stopped,
    Failed,
}

/// What the login command has printed so far. It is empty unless the state is `signing_in`.
///
/// Whoever has it can sign the agent in to their own account, so it is no part of a session or an event.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SignIn {
    pub url: Option<String>,
    /// To be typed into the page at `url`.
    pub device_code: Option<String>,
    /// The page at `url` ends with a code, to be posted to `login/code`.
    pub needs_code: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PermissionRequest {
    pub request_id: String,
    /// The parameters of ACP's `session/request_permission`: `toolCall` and `options`.
    pub payload: Value,
    /// What is asked for: `toolCall`, with what earlier updates said of it. Null if that is over 512 KiB.
    #[serde(default)]
    pub tool_call: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PermissionDecision {
    pub request_id: String,
    pub decision: Decision,
    /// Absent when the request was cancelled.
    pub option_id: Option<String>,
    /// The policy's rule, or one of `@person`, `@no-match`, `@cancelled`, `@read` and `@agora-tool`.
    pub rule_id: String,
    /// Who answered, if a person did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Actor>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SavedSession {
    pub id: String,
    pub agent: String,
    pub title: Option<String>,
    pub branch: Option<String>,
    /// The credentials that it was granted, and gets again when it is resumed.
    #[serde(default, skip_serializing_if = "CredentialNames::is_empty")]
    pub credentials: CredentialNames,
    #[schemars(with = "String")]
    pub updated_at: Timestamp,
}

/// The `data` of one server-sent event. Ids rise for as long as the workspace exists.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AgentEvent {
    pub id: u64,
    #[serde(flatten)]
    pub body: AgentEventBody,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum AgentEventBody {
    /// Another transcript begins: forget the events before this one.
    Reset,
    State {
        session: AgentSession,
    },
    UserMessage {
        text: String,
    },
    /// The parameters of ACP's `session/update`, untouched: `sessionId` and `update`.
    SessionUpdate {
        payload: Value,
    },
    PermissionRequest(PermissionRequest),
    PermissionDecision(PermissionDecision),
    /// With ACP's stop reason, or `error`.
    TurnEnded {
        stop_reason: String,
    },
    Error(Error),
    Loop {
        status: Box<LoopStatus>,
    },
    /// Events after the reader's, up to this id, are no longer kept.
    Gap,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StartSession {
    /// A module's id. Default: the bound one.
    pub agent: Option<String>,
    /// The names of the workspace's credentials that the session may use. Default: none.
    #[serde(default, skip_serializing_if = "CredentialNames::is_empty")]
    pub credentials: CredentialNames,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prompt {
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PermissionAnswer {
    pub request_id: String,
    /// The `optionId` of one of the request's options.
    pub option_id: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LoginCode {
    pub code: Secret,
}
