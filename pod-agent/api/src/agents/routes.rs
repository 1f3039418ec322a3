//! The query and the `/api/` alias of the routes for sessions, modules and autonomy.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct AgentEventsQuery {
    /// Only events with a higher id. `Last-Event-ID` wins. Default: the whole current transcript.
    pub after: Option<u64>,
}

/// These routes also answer under `/api/`. For such a path, with or without a query, its `/v1/` form.
pub fn unaliased(path: &str) -> Option<String> {
    let rest = path.strip_prefix("/api/")?;
    let segments: Vec<_> = rest.split('?').next()?.split('/').collect();
    matches!(
        segments[..],
        ["autonomy"] | ["modules", ..] | ["workspaces", _, "agent", ..]
    )
    .then(|| format!("/v1/{rest}"))
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct TranscriptQuery {}

#[derive(Debug, Clone, Default, serde::Serialize, JsonSchema)]
pub struct TranscriptPage {}
