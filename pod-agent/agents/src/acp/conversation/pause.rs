//! A session whose cursor is paused does nothing until the cursor is resumed.
//!
//! It begins no turn and allows no request. An agent can also act without asking, so its processes are stopped for as
//! long as it is in a turn. A cancelled turn is let run, since only the agent can end it.

use std::time::Duration;

use agora_api::{Code, Error, Result};
use agora_runner::Signal;

use super::Conversation;

/// A checkpoint ends by continuing every program in the workspace, so a paused agent is stopped again this often.
pub const STOP_AGAIN: Duration = Duration::from_millis(250);

impl Conversation<'_> {
    pub fn is_paused(&self) -> bool {
        let host = &self.driver.shared.context.host;
        host.is_paused(&self.driver.identity.cursor)
    }

    pub fn check_unpaused(&self) -> Result<()> {
        if self.is_paused() {
            return Err(paused());
        }
        Ok(())
    }

    /// Call whenever the cursor or the turn may have changed.
    pub(super) async fn follow_pause(&mut self) -> Result<()> {
        let is_paused = self.is_paused();
        self.set_stopped(is_paused && self.is_working());
        if is_paused != self.driver.view.borrow().session.paused {
            self.driver.show(|session| session.paused = is_paused);
        }
        if !is_paused {
            self.judge_held_requests().await?;
        }
        Ok(())
    }

    fn set_stopped(&mut self, stopped: bool) {
        match (self.is_stopped, stopped) {
            (false, true) => self.adapter.signal(Signal::SIGSTOP),
            (true, false) => self.adapter.signal(Signal::SIGCONT),
            _ => {}
        }
        self.is_stopped = stopped;
    }

    /// Lets the agent run, so that it can save its session and end.
    pub(super) fn continue_processes(&mut self) {
        self.set_stopped(false);
    }
}

pub fn paused() -> Error {
    Error::new(
        Code::Paused,
        "the session's cursor is paused; resume the cursor first",
    )
}
