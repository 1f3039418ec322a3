//! The calls that MCP clients have lately cancelled by notification.

use std::collections::VecDeque;

use agora_api::Actor;
use agora_api::mcp::CallId;
use tokio::sync::watch;

const REMEMBERED: usize = 1024;

#[derive(Default)]
pub struct Cancellations(watch::Sender<VecDeque<Cancellation>>);

struct Cancellation {
    number: u64,
    actor: Actor,
    call: CallId,
}

impl Cancellations {
    pub fn add(&self, actor: Actor, call: CallId) {
        self.0.send_modify(|latest| {
            let number = latest.front().map_or(1, |last| last.number + 1);
            latest.push_front(Cancellation { number, actor, call });
            latest.truncate(REMEMBERED);
        });
    }

    /// Completes when `actor` cancels `call`.
    ///
    /// During a wake a cancellation can overtake its call, so an earlier one counts too, unless the id may be reused.
    pub async fn wait(&self, actor: &Actor, call: &CallId) {
        let mut changes = self.0.subscribe();
        let newest = changes.borrow().front().map_or(0, |last| last.number);
        let ignored_through = if call.is_unique() { 0 } else { newest };
        let is_ours = |it: &Cancellation| it.number > ignored_through && it.call == *call && it.actor == *actor;
        // The sender lives as long as `self`, so this cannot fail.
        let _ = changes.wait_for(|latest| latest.iter().any(is_ours)).await;
    }
}
