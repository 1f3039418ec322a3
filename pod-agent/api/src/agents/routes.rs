//! The queries and the pages of the routes for sessions, modules and autonomy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::AgentEvent;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct AgentEventsQuery {
    /// Only events with a higher id. `Last-Event-ID` wins. Default: the whole current transcript.
    pub after: Option<u64>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct TranscriptQuery {
    /// Only events with a lower id. Default: the newest page.
    pub before: Option<u64>,
}

/// A stretch of what one session said and did.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct TranscriptPage {
    /// Oldest first, and without `reset`, `state` and `loop`. A `gap` stands wherever events were not kept.
    #[schemars(with = "Vec<AgentEvent>")]
    pub events: Vec<Value>,
    /// The `before` that gives the page ahead of this one. Null on the first page.
    pub earlier: Option<u64>,
    /// The `after` with which the event stream continues the newest page. Null unless the stream is on this session.
    pub follow_after: Option<u64>,
}
