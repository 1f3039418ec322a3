//! Fits a call into what is left of its client's patience, after it has waited for its workspace.
//!
//! Clients give up after 60 s and try again. A call that is still running then would run twice.

use std::time::Duration;

use http::{HeaderMap, HeaderName};

use super::{BrowserCall, Call, DesktopCall, TeamCall, browser, desktop};
use crate::{Code, Error, Result, limits};

/// Tells a pod for how many milliseconds the gateway has held a call.
pub const WAITED: HeaderName = HeaderName::from_static("agora-waited-ms");

/// From a call's arrival to its reply, which leaves the network 2 s.
const REPLY_WITHIN: Duration = Duration::from_secs(58);
/// After a wait as short as this, a tool's own limit ends it in time.
const NEGLIGIBLE: Duration = Duration::from_secs(2);
/// What a tool needs around its wait, to start and to answer.
const OVERHEAD: Duration = Duration::from_secs(2);
/// A call is not begun with less time than this.
const SHORTEST_RUN: Duration = Duration::from_secs(5);

/// How long the gateway has held the request with these headers.
pub fn held(headers: &HeaderMap) -> Duration {
    let held_ms = headers
        .get(WAITED)
        .and_then(|value| value.to_str().ok()?.parse().ok());
    Duration::from_millis(held_ms.unwrap_or_default())
}

/// How long a call that has `waited` may still wait for what it came for.
pub fn longest_wait(waited: Duration) -> Duration {
    (REPLY_WITHIN - OVERHEAD).saturating_sub(waited)
}

/// How much longer a call that has `waited` may wait for its workspace.
pub fn patience(waited: Duration) -> Duration {
    (REPLY_WITHIN - SHORTEST_RUN).saturating_sub(waited)
}

/// The call was admitted, so the gateway does not replay it. Only its caller has the time to repeat it.
pub fn too_late(waited: Duration) -> Error {
    let message = format!(
        "the call waited {} s for its workspace, which left too little time for it; nothing was done, so call again",
        waited.as_secs()
    );
    Error::new(Code::NotExecuted, message)
}

pub fn cut_short(waited: Duration) -> Error {
    let message = format!(
        "the call waited {} s for its workspace and then ran out of time; it may be partly done, so look before repeating",
        waited.as_secs()
    );
    Error::new(Code::Timeout, message)
}

impl Call {
    /// Shortens a wait, and refuses a program that could not run for as long as it may.
    ///
    /// Returns how long the call may run, if that is not left to the tool.
    pub fn fit(&mut self, waited: Duration) -> Result<Option<Duration>> {
        if waited <= NEGLIGIBLE {
            return Ok(None);
        }
        let left = REPLY_WITHIN.saturating_sub(waited);
        if left < SHORTEST_RUN {
            return Err(too_late(waited));
        }
        let longest_wait = longest_wait(waited);
        if let Self::Desktop(DesktopCall::Exec(exec)) = self
            && limits::wait(exec.timeout_ms, limits::DEFAULT_WAIT) > longest_wait
        {
            return Err(too_late(waited));
        }
        if let Some((wait_ms, default)) = self.wait()
            && limits::wait(*wait_ms, default) > longest_wait
        {
            *wait_ms = u64::try_from(longest_wait.as_millis()).ok();
        }
        Ok(Some(left))
    }

    /// The argument that says how long the tool waits, and its default. Ending such a wait early loses nothing.
    fn wait(&mut self) -> Option<(&mut Option<u64>, Duration)> {
        match self {
            Self::Team(TeamCall::Inbox(call)) => Some((&mut call.wait_ms, Duration::ZERO)),
            Self::Team(TeamCall::Wait(call)) => Some((&mut call.wait_ms, limits::DEFAULT_WAIT)),
            Self::Team(TeamCall::EventsWait(call)) => {
                Some((&mut call.wait_ms, limits::DEFAULT_WAIT))
            }
            Self::Browser(BrowserCall::Wait(call)) => {
                Some((&mut call.timeout_ms, browser::Wait::DEFAULT))
            }
            Self::Desktop(DesktopCall::Launch(call)) => {
                Some((&mut call.wait_ms, desktop::Launch::DEFAULT_WAIT))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::tools::Tool;

    fn call(tool: &str, arguments: Value) -> Call {
        Tool::named(tool)
            .unwrap()
            .parse(serde_json::from_value(arguments).unwrap())
            .unwrap()
    }

    #[test]
    fn no_wait_outlasts_the_client_however_long_the_wake_took() {
        let waits = [
            ("cursor_inbox", json!({"wait_ms": 50_000})),
            ("cursor_wait", json!({})),
            ("events_wait", json!({"wait_ms": 600_000})),
            ("browser_wait", json!({"text": "a", "timeout_ms": 45_000})),
            ("desktop_launch", json!({"command": "a", "wait_ms": 50_000})),
        ];
        for (tool, arguments) in waits {
            for waited in (0..=50).map(Duration::from_secs) {
                let mut call = call(tool, arguments.clone());
                call.fit(waited).unwrap();
                let (wait_ms, default) = call.wait().unwrap();
                assert!(
                    waited + limits::wait(*wait_ms, default) < REPLY_WITHIN,
                    "{tool} after {waited:?}"
                );
            }
        }
    }

    #[test]
    fn a_program_runs_with_all_its_time_or_not_at_all() {
        let fit = |timeout_ms, waited| {
            call(
                "desktop_exec",
                json!({"command": "a", "timeout_ms": timeout_ms}),
            )
            .fit(Duration::from_secs(waited))
        };
        assert!(fit(50_000, 5).is_ok() && fit(5000, 45).is_ok());
        assert_eq!(fit(50_000, 15).unwrap_err().code, Code::NotExecuted);
    }

    #[test]
    fn any_other_call_gets_what_is_left() {
        let fit = |waited| call("browser_open", json!({})).fit(Duration::from_secs(waited));
        assert_eq!(fit(1), Ok(None));
        assert_eq!(fit(40), Ok(Some(Duration::from_secs(18))));
        assert_eq!(fit(56).unwrap_err().code, Code::NotExecuted);
    }
}
