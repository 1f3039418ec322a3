//! Says why a request got nowhere. Chromium knows only that the workspace's proxy gave it nothing, so the proxy is asked.

use std::io;

use agora_api::{Code, Error};
use agora_proxy::Failure;
use chromiumoxide_cdp::cdp::js_protocol::runtime::EvaluateParams;
use serde_json::json;

use super::Page;
use crate::chromium::events::{Failed, Frame};

const SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/unreached.js"));

/// What Chromium reports when the proxy has refused a tunnel, closed a connection or cut one.
const PROXY_SYMPTOMS: [&str; 4] = [
    "net::ERR_TUNNEL_CONNECTION_FAILED",
    "net::ERR_EMPTY_RESPONSE",
    "net::ERR_CONNECTION_CLOSED",
    "net::ERR_CONNECTION_RESET",
];

/// The cause as an agent is told it. Where Chromium has a name for a cause, that is the one which models know.
pub fn describe(failure: &Failure) -> String {
    let name = match failure {
        Failure::Refused(refusal) => return format!("network_denied: {refusal}"),
        Failure::NotResolved(_) => "NAME_NOT_RESOLVED",
        Failure::NotConnected(_, io::ErrorKind::ConnectionRefused) => "CONNECTION_REFUSED",
        Failure::NotConnected(_, io::ErrorKind::TimedOut) => "CONNECTION_TIMED_OUT",
        Failure::NotConnected(
            _,
            io::ErrorKind::HostUnreachable | io::ErrorKind::NetworkUnreachable,
        ) => "ADDRESS_UNREACHABLE",
        other => return other.to_string(),
    };
    format!("net::ERR_{name}")
}

/// The error for a navigation to `url` that ended in `failure`.
pub fn navigation_error(url: &str, failure: &Failure) -> Error {
    match failure {
        Failure::Refused(refusal) => Error::new(
            Code::NetworkDenied,
            format!("{url} did not load. {refusal}"),
        ),
        other => Error::new(
            Code::Refused,
            format!("{url} did not load: {}", describe(other)),
        ),
    }
}

impl Page {
    /// Why the proxy did not carry a request that has failed, if that is why it failed.
    pub fn cause_of(&self, failed: &Failed) -> Option<Failure> {
        if !PROXY_SYMPTOMS.contains(&failed.error_text.as_str()) {
            return None;
        }
        let shared = self.shared.upgrade()?;
        shared
            .proxy
            .failure(self.activity().url_of(&failed.request_id)?)
    }

    /// Rewrites the error page that has arrived in `frame`, for a person who looks at the screen.
    pub fn show_cause(&self, frame: &Frame) {
        let is_error_page = frame.parent_id.is_none() && frame.unreachable_url.is_some();
        let Some(failure) = self.activity().unreached.clone().filter(|_| is_error_page) else {
            return;
        };
        let heading = match &failure {
            Failure::Refused(refusal) => format!("{} is not allowed", refusal.target.host),
            _ => "This site cannot be reached".into(),
        };
        let (heading, cause) = (json!(heading), json!(failure.to_string()));
        self.session.post(EvaluateParams::new(format!(
            "(() => {{ {SCRIPT}; agora.show({heading}, {cause}); }})()"
        )));
    }
}
