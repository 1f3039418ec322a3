//! The calls that MCP clients have lately cancelled by notification.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use agora_api::Actor;
use agora_api::mcp::CallId;
use tokio::sync::watch;

const REMEMBERED: usize = 1024;
/// The gateway holds a call for less than this.
const LIFE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Cancellations(watch::Sender<VecDeque<Cancellation>>);

struct Cancellation {
    actor: Actor,
    call: CallId,
    time: Instant,
}

impl Cancellations {
    pub fn add(&self, actor: Actor, call: CallId) {
        self.0.send_modify(|latest| {
            latest.push_front(Cancellation {
                actor,
                call,
                time: Instant::now(),
            });
            latest.truncate(REMEMBERED);
        });
    }

    /// Completes when `actor` cancels `call`, which uses that cancellation up.
    ///
    /// During a wake a cancellation can overtake its call, so a recent one counts too, unless the id may be reused.
    pub async fn wait(&self, actor: &Actor, call: &CallId) {
        let began = Instant::now();
        let lead = if call.is_unique() {
            LIFE
        } else {
            Duration::ZERO
        };
        let is_ours =
            |it: &Cancellation| it.time + lead >= began && it.call == *call && it.actor == *actor;
        // The sender lives as long as `self`, so this cannot fail.
        let _ = self
            .0
            .subscribe()
            .wait_for(|latest| latest.iter().any(is_ours))
            .await;
        self.0
            .send_modify(|latest| latest.retain(|it| !is_ours(it)));
    }
}
