//! Telling a failure of the model, which any other prompt would meet too, from one of the task.
//!
//! This goes by the adapters' typed fields and by what the relay saw. What a model writes has no say, or an issue
//! could have itself tried again for ever.

use agent_client_protocol::v1::schema as acp;
use serde_json::Value;

use super::explain;
use crate::models::Fault;
use crate::text::head;
use crate::vendors::Vendor;

pub struct Failure {
    pub why: String,
    /// `None` if the model is not to blame.
    pub fault: Option<Fault>,
}

impl Failure {
    pub fn of_task(why: String) -> Self {
        Self { why, fault: None }
    }

    /// `error` is the response to a prompt, and `relayed` is how the last request through the relay failed.
    pub fn of_error(error: &acp::Error, vendor: Option<Vendor>, relayed: Option<Fault>) -> Self {
        let why = explain(error);
        let field = |name| error.data.as_ref()?.get(name)?.as_str();
        // The first field is Claude's, and the second is Codex's.
        let fault = match field("errorKind").or_else(|| field("codexErrorInfo")) {
            Some("rate_limit" | "rateLimitExceeded") => Some(Fault::RateLimited),
            Some(
                "account_on_hold"
                | "authentication_failed"
                | "billing_error"
                | "cloud_credential_error"
                | "model_not_found"
                | "oauth_org_not_allowed"
                | "overloaded"
                | "server_error"
                | "verification_required"
                | "internalServerError"
                | "serverOverloaded"
                | "usageLimitExceeded",
            ) => Some(Fault::Unavailable),
            Some("invalid_request" | "max_output_tokens" | "contextWindowExceeded") => None,
            Some(_) => relayed,
            None if matches!(vendor, Some(Vendor::Claude | Vendor::Codex)) => relayed,
            None => relayed.or_else(|| names_rate_limit(&why).then_some(Fault::RateLimited)),
        };
        Self { why, fault }
    }
}

/// ACP has no code for a rate limit, so an agent without typed errors can only say it in its error's words.
fn names_rate_limit(why: &str) -> bool {
    let why = why.to_lowercase().replace(['_', '-', ' '], "");
    ["ratelimit", "usagelimit", "toomanyrequests", "overloaded"]
        .iter()
        .any(|sign| why.contains(sign))
}

/// Codex's adapter ends most failed turns as if they had gone well. Only its updates show what happened.
#[derive(Debug)]
pub enum CodexTurn {
    Working,
    /// A request to the model has failed, and Codex is sending it again.
    Retrying(Option<Fault>),
    /// `why` is the message that the adapter sends next.
    Failed {
        fault: Option<Fault>,
        why: String,
    },
}

impl CodexTurn {
    pub fn follow(&mut self, update: &Value) {
        let codex = &update["_meta"]["codex"];
        let kind = update["sessionUpdate"].as_str().unwrap_or_default();
        if codex["error"]["willRetry"] == true {
            *self = Self::Retrying(retried_fault(&codex["error"]["codexErrorInfo"]));
        } else if codex["threadStatus"]["type"] == "systemError" {
            let fault = match self {
                Self::Working => None,
                Self::Retrying(fault) | Self::Failed { fault, .. } => *fault,
            };
            let why = String::new();
            *self = Self::Failed { fault, why };
        } else if let Self::Failed { why, .. } = self {
            if kind == "agent_message_chunk" {
                let text = update["content"]["text"].as_str().unwrap_or_default();
                *why = head(text.trim(), 1000).into();
            }
        } else if matches!(
            kind,
            "agent_message_chunk" | "agent_thought_chunk" | "tool_call"
        ) {
            *self = Self::Working;
        }
    }

    /// `relayed` is how the last request through the relay failed.
    pub fn failure(&self, relayed: Option<Fault>) -> Option<Failure> {
        let Self::Failed { fault, why } = self else {
            return None;
        };
        Some(Failure {
            why: format!("Codex reported an error. {why}").trim_end().into(),
            fault: relayed.or(*fault),
        })
    }
}

/// `info` is a name, or an object with one entry that may hold the reply's status.
fn retried_fault(info: &Value) -> Option<Fault> {
    let details = info.as_object().and_then(|info| info.values().next());
    let status = details.and_then(|details| details["httpStatusCode"].as_u64());
    match status.and_then(|status| u16::try_from(status).ok()) {
        Some(status) => Fault::of_status(status),
        None if info == "rateLimitExceeded" => Some(Fault::RateLimited),
        None => Some(Fault::Unavailable),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Fault::{RateLimited, Unavailable};
    use super::*;

    #[test]
    fn a_typed_error_counts_before_the_relay_and_the_words() {
        let claude = Some(Vendor::Claude);
        for (vendor, kind, relayed, expected) in [
            (claude, json!("billing_error"), None, Some(Unavailable)),
            (claude, json!("rate_limit"), None, Some(RateLimited)),
            (claude, json!("invalid_request"), Some(Unavailable), None),
            (
                claude,
                json!("unknown"),
                Some(Unavailable),
                Some(Unavailable),
            ),
            (claude, json!("unknown"), None, None),
            (claude, Value::Null, None, None),
            (None, Value::Null, None, Some(RateLimited)),
        ] {
            let data = json!({ "errorKind": kind, "message": "Too many requests" });
            let error = acp::Error::internal_error().data(data);
            let failure = Failure::of_error(&error, vendor, relayed);
            assert_eq!(failure.fault, expected, "{kind}");
        }
    }

    #[test]
    fn a_retry_explains_codexs_failure_only_if_it_did_not_help() {
        let info = json!({ "responseStreamDisconnected": { "httpStatusCode": 503 } });
        let retry = json!({ "_meta": { "codex": { "error": { "willRetry": true, "codexErrorInfo": info } } } });
        let failed = json!({ "_meta": { "codex": { "threadStatus": { "type": "systemError" } } } });
        let said =
            json!({ "sessionUpdate": "agent_message_chunk", "content": { "text": "Rate limit" } });
        let fault_after = |updates: &[&Value]| {
            let mut turn = CodexTurn::Working;
            for update in updates {
                turn.follow(update);
            }
            turn.failure(None).map(|failure| failure.fault)
        };
        assert_eq!(fault_after(&[&retry, &said]), None);
        assert_eq!(
            fault_after(&[&retry, &failed, &said]),
            Some(Some(Unavailable))
        );
        assert_eq!(fault_after(&[&retry, &said, &failed, &said]), Some(None));
    }
}
