//! Fits a call into what is left of its caller's patience, after it has waited for its workspace.
//!
//! Clients give up after 60 s and try again, and some front doors cut a reply sooner. A call that is still running
//! then would run twice.

use std::time::Duration;

use http::{HeaderMap, HeaderName};

use super::{BrowserCall, Call, DesktopCall, TeamCall, browser, desktop};
use crate::{Code, Error, Result, limits};

/// Tells a pod for how many milliseconds the gateway has held a call.
pub const WAITED: HeaderName = HeaderName::from_static("agora-waited-ms");
/// Tells a pod, and every caller, for how many seconds the front door lets a reply take.
pub const LONGEST_REPLY: HeaderName = HeaderName::from_static("agora-longest-reply");

const CLIENT_PATIENCE: Duration = Duration::from_secs(60);
/// What is left to the network, at the end of a caller's patience.
const TRANSIT: Duration = Duration::from_secs(2);
/// What a wait leaves of a caller's patience, so that a short wake does not shorten it.
const HEADROOM: Duration = CLIENT_PATIENCE.saturating_sub(limits::WAIT);
/// After a wait as short as this, a tool's own limit ends it within a client's minute.
const NEGLIGIBLE: Duration = Duration::from_secs(2);
/// What a tool needs around its wait, to start and to answer.
const OVERHEAD: Duration = Duration::from_secs(2);
/// A call is not begun with less time than this.
const SHORTEST_RUN: Duration = Duration::from_secs(5);

/// How long a call may take in all, and how much of that has gone.
#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    whole: Duration,
    waited: Duration,
}

impl Default for Allowance {
    fn default() -> Self {
        Self::behind(CLIENT_PATIENCE)
    }
}

impl Allowance {
    /// For a call that has just come through a front door that lets a reply take `longest_reply`.
    pub fn behind(longest_reply: Duration) -> Self {
        Self {
            whole: longest_reply.min(CLIENT_PATIENCE),
            waited: Duration::ZERO,
        }
    }

    /// What the gateway has said of the request with these headers.
    pub fn of(headers: &HeaderMap) -> Self {
        let number = |name| headers.get(name)?.to_str().ok()?.parse().ok();
        let longest_reply = number(LONGEST_REPLY).map_or(CLIENT_PATIENCE, Duration::from_secs);
        let waited = Duration::from_millis(number(WAITED).unwrap_or_default());
        Self::behind(longest_reply).after(waited)
    }

    pub fn after(self, waited: Duration) -> Self {
        Self {
            waited: self.waited.saturating_add(waited),
            ..self
        }
    }

    /// The longest that any one wait may be, however soon it begins.
    pub fn wait_limit(self) -> Duration {
        self.whole.saturating_sub(HEADROOM)
    }

    /// How long the call may still wait for what it came for.
    pub fn longest_wait(self) -> Duration {
        self.left().saturating_sub(OVERHEAD).min(self.wait_limit())
    }

    /// How much longer the call may wait for its workspace.
    pub fn patience(self) -> Duration {
        self.left().saturating_sub(SHORTEST_RUN)
    }

    /// How long one more step of a call may take, unless there is too little time to begin it.
    pub fn for_step(self) -> Option<Duration> {
        Some(self.left()).filter(|left| *left >= SHORTEST_RUN)
    }

    fn left(self) -> Duration {
        self.whole
            .saturating_sub(TRANSIT)
            .saturating_sub(self.waited)
    }

    /// The call was admitted, so the gateway does not replay it. Only its caller has the time to repeat it.
    pub fn too_late(self) -> Error {
        let message = format!(
            "the call waited {} s for its workspace, which left too little time for it; nothing was done, so call again",
            self.waited.as_secs()
        );
        Error::new(Code::NotExecuted, message)
    }

    pub fn cut_short(self) -> Error {
        let cause = if self.waited > NEGLIGIBLE {
            let seconds = self.waited.as_secs();
            format!("waited {seconds} s for its workspace and then ran out of time")
        } else {
            let seconds = self.whole.as_secs();
            format!("was stopped, since a reply may take only {seconds} s here")
        };
        let message = format!("the call {cause}; it may be partly done, so look before repeating");
        Error::new(Code::Timeout, message)
    }
}

impl Call {
    /// Shortens a wait, and refuses a program that a wake has left less time than it would otherwise have.
    ///
    /// Returns how long the call may run, if that is not left to the tool.
    pub fn fit(&mut self, time: Allowance) -> Result<Option<Duration>> {
        if time.waited <= NEGLIGIBLE && time.whole == CLIENT_PATIENCE {
            return Ok(None);
        }
        if time.left() < SHORTEST_RUN {
            return Err(time.too_late());
        }
        let longest_wait = time.longest_wait();
        if let Self::Desktop(DesktopCall::Exec(exec)) = self {
            let limit = limits::wait(exec.timeout_ms, limits::DEFAULT_WAIT).min(time.wait_limit());
            if limit > longest_wait {
                return Err(time.too_late());
            }
            exec.timeout_ms = u64::try_from(limit.as_millis()).ok();
        }
        if let Some((wait_ms, default)) = self.wait() {
            shorten(wait_ms, default, longest_wait);
        }
        Ok(Some(time.left()))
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
            Self::Desktop(DesktopCall::Wait(call)) => {
                Some((&mut call.timeout_ms, desktop::Wait::DEFAULT))
            }
            Self::Desktop(DesktopCall::Launch(call)) => {
                Some((&mut call.wait_ms, desktop::Launch::DEFAULT_WAIT))
            }
            _ => None,
        }
    }
}

impl BrowserCall {
    /// Fits a step that waits into what is left of its call.
    pub fn shorten_wait(&mut self, time: Allowance) {
        if let Self::Wait(call) = self {
            shorten(
                &mut call.timeout_ms,
                browser::Wait::DEFAULT,
                time.longest_wait(),
            );
        }
    }
}

fn shorten(wait_ms: &mut Option<u64>, default: Duration, longest: Duration) {
    if limits::wait(*wait_ms, default) > longest {
        *wait_ms = u64::try_from(longest.as_millis()).ok();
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

    fn behind(longest_reply: u64, waited: u64) -> Allowance {
        Allowance::behind(Duration::from_secs(longest_reply)).after(Duration::from_secs(waited))
    }

    #[test]
    fn no_wait_outlasts_the_client_or_the_front_door_however_long_the_wake_took() {
        let waits = [
            ("cursor_inbox", json!({"wait_ms": 50_000})),
            ("cursor_wait", json!({})),
            ("events_wait", json!({"wait_ms": 600_000})),
            ("browser_wait", json!({"text": "a", "timeout_ms": 45_000})),
            ("desktop_launch", json!({"command": "a", "wait_ms": 50_000})),
        ];
        for (tool, arguments) in waits {
            for (door, patience) in [(20, 20), (30, 30), (60, 60), (600, 60)] {
                for waited in 0..=behind(door, 0).wait_limit().as_secs() {
                    let mut call = call(tool, arguments.clone());
                    call.fit(behind(door, waited)).unwrap();
                    let (wait_ms, default) = call.wait().unwrap();
                    assert!(
                        waited + limits::wait(*wait_ms, default).as_secs() < patience - 2,
                        "{tool} after {waited} s of {door}"
                    );
                }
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
            .fit(behind(600, waited))
        };
        assert!(fit(50_000, 5).is_ok() && fit(5000, 45).is_ok());
        assert_eq!(fit(50_000, 15).unwrap_err().code, Code::NotExecuted);
    }

    #[test]
    fn a_program_gets_as_long_as_the_front_door_allows() {
        let mut exec = call("desktop_exec", json!({"command": "a"}));
        let refusal = exec.fit(behind(30, 10)).unwrap_err();
        assert_eq!(refusal.code, Code::NotExecuted);
        exec.fit(behind(30, 0)).unwrap();
        assert!(matches!(
            exec,
            Call::Desktop(DesktopCall::Exec(exec)) if exec.timeout_ms == Some(20_000)
        ));
    }

    #[test]
    fn any_other_call_gets_what_is_left() {
        let fit = |door, waited| call("browser_open", json!({})).fit(behind(door, waited));
        assert_eq!(fit(600, 1), Ok(None));
        assert_eq!(fit(600, 40), Ok(Some(Duration::from_secs(18))));
        assert_eq!(fit(600, 56).unwrap_err().code, Code::NotExecuted);
        assert_eq!(fit(30, 0), Ok(Some(Duration::from_secs(28))));
    }
}
