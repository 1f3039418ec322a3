//! Admits calls, and so knows when the workspace was last used and when it is safe to stop.
//!
//! A call is either refused with `not_executed` before it does anything, or admitted and waited
//! for. That is what lets the gateway replay across a suspend, and run each call exactly once.

use std::time::{Duration, Instant};

use agora_api::{Code, Error, Result};
use tokio::sync::watch;

/// Calls that may run or wait at once.
const CALLS: usize = 4096;
/// A call often arrives a moment before the controller does, and holding it beats replaying it.
const OPENING_WAIT: Duration = Duration::from_secs(1);

pub struct Gate {
    stage: watch::Sender<Stage>,
    traffic: watch::Sender<Traffic>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    NotYet,
    Open,
    Closed,
}

struct Traffic {
    calls: usize,
    /// Those of the calls that count as use.
    uses: usize,
    last_use: Instant,
}

/// Held for as long as an admitted call runs.
pub struct Pass {
    traffic: watch::Sender<Traffic>,
    is_use: bool,
}

impl Default for Gate {
    fn default() -> Self {
        let traffic = Traffic {
            calls: 0,
            uses: 0,
            last_use: Instant::now(),
        };
        Self {
            stage: watch::Sender::new(Stage::NotYet),
            traffic: watch::Sender::new(traffic),
        }
    }
}

impl Gate {
    /// Says whether this opened it. A closed gate never opens again.
    pub fn open(&self) -> bool {
        self.stage.send_if_modified(|stage| {
            let opens = *stage == Stage::NotYet;
            if opens {
                *stage = Stage::Open;
                self.touch();
            }
            opens
        })
    }

    pub fn close(&self) {
        self.stage.send_replace(Stage::Closed);
    }

    pub fn is_open(&self) -> bool {
        *self.stage.borrow() == Stage::Open
    }

    pub fn is_closed(&self) -> bool {
        *self.stage.borrow() == Stage::Closed
    }

    pub async fn closing(&self) {
        let _ = self
            .stage
            .subscribe()
            .wait_for(|stage| *stage == Stage::Closed)
            .await;
    }

    pub async fn admit(&self, is_use: bool) -> Result<Pass> {
        let mut stage = self.stage.subscribe();
        let _ = tokio::time::timeout(
            OPENING_WAIT,
            stage.wait_for(|stage| *stage != Stage::NotYet),
        )
        .await;
        // Counted before the stage is read, so that a drain which starts in between waits for it.
        let pass = self.pass(is_use);
        let stage = *stage.borrow();
        match stage {
            Stage::NotYet => Err(Error::new(
                Code::NotExecuted,
                "the workspace is starting; try again",
            )),
            Stage::Closed => Err(Error::new(
                Code::NotExecuted,
                "the workspace is suspending; try again",
            )),
            Stage::Open if self.traffic.borrow().calls > CALLS => Err(Error::new(
                Code::LimitReached,
                format!("the workspace is serving {CALLS} calls already"),
            )),
            Stage::Open => Ok(pass),
        }
    }

    fn pass(&self, is_use: bool) -> Pass {
        self.traffic.send_modify(|traffic| {
            traffic.calls += 1;
            traffic.uses += usize::from(is_use);
        });
        Pass {
            traffic: self.traffic.clone(),
            is_use,
        }
    }

    /// Counts as use without being a call.
    pub fn touch(&self) {
        self.traffic
            .send_modify(|traffic| traffic.last_use = Instant::now());
    }

    pub fn unused_for(&self) -> Duration {
        let traffic = self.traffic.borrow();
        if traffic.uses > 0 {
            Duration::ZERO
        } else {
            traffic.last_use.elapsed()
        }
    }

    pub async fn emptied(&self) {
        let _ = self
            .traffic
            .subscribe()
            .wait_for(|traffic| traffic.calls == 0)
            .await;
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.traffic.send_modify(|traffic| {
            traffic.calls -= 1;
            if self.is_use {
                (traffic.uses, traffic.last_use) = (traffic.uses - 1, Instant::now());
            }
        });
    }
}
