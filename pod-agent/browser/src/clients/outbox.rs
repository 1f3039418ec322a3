//! What a client has yet to be sent. Adding to it never waits, so no client can hold Chromium's pipe up.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

/// A client that is further behind than this is closed. Any one message of Chromium's fits.
const MAX_BYTES: usize = 64 << 20;
/// What a message costs beyond its text.
const OVERHEAD: usize = 64;

/// Why the browser has ended a client's connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    BrowserStopped,
    BrowserCrashed,
    TooSlow,
    TooManyCommands,
}

#[derive(Default)]
pub struct Outbox {
    queue: Mutex<Queue>,
    /// Signals each message that is added or taken.
    moved: Notify,
    ending: watch::Sender<Option<Ending>>,
}

#[derive(Default)]
struct Queue {
    messages: VecDeque<Vec<u8>>,
    bytes: usize,
    /// The cost of the message that was taken last. It counts until the next is asked for, as it is being written.
    taken: usize,
}

impl Outbox {
    pub fn push(&self, message: Vec<u8>) {
        if self.ending().is_some() {
            return;
        }
        let mut queue = self.queue.lock();
        queue.bytes += message.len() + OVERHEAD;
        queue.messages.push_back(message);
        let is_too_far_behind = queue.bytes > MAX_BYTES;
        drop(queue);
        if is_too_far_behind {
            self.end(Ending::TooSlow);
        }
        self.moved.notify_waiters();
    }

    pub fn take(&self) -> Option<Vec<u8>> {
        let mut queue = self.queue.lock();
        let message = queue.messages.pop_front();
        let cost = message.as_ref().map_or(0, |text| text.len() + OVERHEAD);
        let written = std::mem::replace(&mut queue.taken, cost);
        queue.bytes -= written;
        if message.is_none() {
            queue.messages.shrink_to(64);
        }
        drop(queue);
        if written > 0 {
            self.moved.notify_waiters();
        }
        message
    }

    pub fn has_messages(&self) -> bool {
        !self.queue.lock().messages.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.queue.lock().bytes
    }

    pub fn signal(&self) {
        self.moved.notify_waiters();
    }

    /// Waits until `holds`, which is asked again at each signal, and whenever a message is added or taken.
    pub async fn until(&self, holds: impl Fn() -> bool) {
        loop {
            let moved = self.moved.notified();
            if holds() {
                return;
            }
            moved.await;
        }
    }

    /// The first ending stands. Nothing is added after it.
    pub fn end(&self, ending: Ending) {
        self.ending.send_modify(|first| {
            first.get_or_insert(ending);
        });
        if ending == Ending::TooSlow {
            *self.queue.lock() = Queue::default();
        }
    }

    pub fn ending(&self) -> Option<Ending> {
        *self.ending.borrow()
    }

    pub async fn ended(&self) -> Ending {
        drop(self.ending.subscribe().wait_for(Option::is_some).await);
        self.ending().expect("the wait ends only with one")
    }
}
