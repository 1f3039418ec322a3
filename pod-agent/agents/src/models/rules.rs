//! What the relay passes on. Each rule lists what may pass, since a server can have endpoints that make or show keys,
//! and headers that send a request on to another host.

use agora_api::agents::ModelApi;
use axum::http::{HeaderMap, Method};

/// An entry that ends in `-` stands for every name that starts with it.
const REQUEST_HEADERS: [&str; 17] = [
    "accept",
    "anthropic-",
    "content-encoding",
    "content-length",
    "content-type",
    "openai-",
    "originator",
    "session-id",
    "thread-id",
    "user-agent",
    "version",
    "x-app",
    "x-claude-",
    "x-client-request-id",
    "x-codex-",
    "x-openai-",
    "x-stainless-",
];
const REPLY_HEADERS: [&str; 13] = [
    "anthropic-",
    "content-type",
    "openai-",
    "request-id",
    "retry-after",
    "retry-after-ms",
    "x-codex-",
    "x-models-etag",
    "x-openai-",
    "x-ratelimit-",
    "x-reasoning-included",
    "x-request-id",
    "x-should-retry",
];
const PARAMETERS: [&str; 5] = ["after_id", "before_id", "beta", "client_version", "limit"];

/// The path that programs expect a base URL of this API to have.
pub fn base_path(api: ModelApi) -> &'static str {
    match api {
        ModelApi::Anthropic => "",
        ModelApi::OpenAi => "/v1",
    }
}

/// The part of `path` that follows the base URL, if the request calls a model or lists them.
pub fn endpoint<'a>(api: ModelApi, method: &Method, path: &'a str) -> Option<&'a str> {
    let (calls, models): (&[&str], _) = match api {
        ModelApi::Anthropic => (&["/v1/messages", "/v1/messages/count_tokens"], "/v1/models"),
        ModelApi::OpenAi => (
            &[
                "/responses",
                "/responses/compact",
                "/chat/completions",
                "/embeddings",
                "/images/generations",
                "/images/edits",
                "/alpha/search",
            ],
            "/models",
        ),
    };
    let endpoint = path.strip_prefix(base_path(api))?;
    let passes = match *method {
        Method::POST => calls.contains(&endpoint),
        Method::GET => {
            let rest = endpoint.strip_prefix(models)?;
            rest.is_empty() || rest.strip_prefix('/').is_some_and(is_word)
        }
        _ => false,
    };
    passes.then_some(endpoint)
}

/// Whether one `name=value` of a query passes.
pub fn passes_parameter(parameter: &str) -> bool {
    parameter
        .split_once('=')
        .is_some_and(|(name, value)| PARAMETERS.contains(&name) && is_word(value))
}

pub fn request_headers(headers: &HeaderMap) -> HeaderMap {
    listed(headers, &REQUEST_HEADERS)
}

pub fn reply_headers(headers: &HeaderMap) -> HeaderMap {
    listed(headers, &REPLY_HEADERS)
}

/// Such a word means the same to every server, however that decodes and normalises an address.
fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|next| next.is_ascii_alphanumeric() || "-_.:".contains(next))
}

fn listed(headers: &HeaderMap, list: &[&str]) -> HeaderMap {
    let mut kept = HeaderMap::new();
    for (name, value) in headers {
        let matches = |entry: &&str| match entry.ends_with('-') {
            true => name.as_str().starts_with(entry),
            false => name == entry,
        };
        if list.iter().any(matches) {
            kept.append(name, value.clone());
        }
    }
    kept
}
