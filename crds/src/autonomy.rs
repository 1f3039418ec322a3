//! The unattended loop, as a manifest declares it.

use agora_api::{agents as api, limits};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Decision, Delivery, HttpUrl, Name, ObjectName, RequestKind, Span, shared::shared_struct,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Autonomy {
    /// Work through the queue, if autonomy is switched on for the cluster.
    pub active: bool,
    /// The AgentModule that the workspace is bound to.
    pub agent: Option<Name>,
    /// Where its issues come from.
    pub host_connection: Option<HostConnection>,
    /// Rules for the agent's permission requests. The first match decides, and no match refuses. With an empty list a
    /// person decides. The loop does not start without a list.
    #[schemars(length(max = limits::POLICY_RULES))]
    pub policy: Option<Vec<PolicyRule>>,
    /// What the agent is told and which tools it has.
    pub role: Option<Role>,
    /// Limits on one task.
    pub budget: Option<LoopBudget>,
    /// How often an empty queue is looked at again.
    pub poll_every: Option<Span>,
    /// With `pullRequest`, Agora pushes each task's branch and opens a draft pull request. Default: `none`.
    pub delivery: Option<Delivery>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostConnection {
    /// The API of GitHub or GitHub Enterprise. Default: GitHub's.
    pub url: Option<HttpUrl>,
    /// As `owner/name`.
    #[schemars(
        length(max = 200),
        regex(pattern = "^[-._A-Za-z0-9]+/[-._A-Za-z0-9]+$")
    )]
    pub repository: String,
    /// A Secret labelled `agora.dev/usable=true`, with the key `token`, or a GitHub App's `appId` and `privateKey`.
    pub secret_name: ObjectName,
    /// The account whose issues are the queue. Default: the token's owner. An App needs it.
    #[schemars(length(min = 1, max = 100))]
    pub assignee: Option<String>,
}

shared_struct! {
    #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
    pub struct PolicyRule like api::PolicyRule {
        /// Recorded with each decision that the rule makes.
        #[schemars(length(min = 1, max = limits::RULE_ID_BYTES))]
        pub id: String,
        /// The kind of request that it matches.
        pub kind: RequestKind,
        /// What a match does.
        pub decision: Decision,
        /// Paths, commands or hosts that it is limited to. Default: all.
        #[serde(default)]
        #[schemars(length(max = limits::RULE_SCOPES), inner(length(min = 1, max = limits::SCOPE_BYTES)))]
        pub scopes: Vec<String>,
    }
}

shared_struct! {
    #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
    pub struct Role like api::AgentRole {
        /// Put before a session's first prompt.
        #[serde(default)]
        #[schemars(length(max = limits::GOAL_BYTES))]
        pub prompt: String,
        /// The only Agora tools that it may call. Default: all, but in a task none that reaches the browser, the desktop
        /// or a program.
        #[schemars(length(max = limits::ROLE_TOOLS), inner(length(max = 64)))]
        pub tools: Option<Vec<String>>,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoopBudget {
    /// Prompts sent.
    #[schemars(range(min = 1, max = limits::TASK_TURNS))]
    pub max_turns: Option<u32>,
    /// Time taken.
    pub max_time: Option<Span>,
    /// Reminders after a turn that ends without `complete_task`.
    #[schemars(range(min = 0, max = limits::TASK_REPEATS))]
    pub max_nudges: Option<u32>,
    /// Retries after a rate limit.
    #[schemars(range(min = 0, max = limits::TASK_REPEATS))]
    pub max_rate_limit_retries: Option<u32>,
}
