//! The limits on one WebSocket, in each direction. Pure: the time is passed in.

use std::time::Duration;

use tokio::time::Instant;

/// How many bytes may be on their way to a viewer. More would only wait in proxies, as delay.
const WINDOW: u64 = 512 * 1024;
const PING_EVERY: u64 = WINDOW / 4;

/// Bounds the pictures in flight. A ping carries the count of bytes sent before it, and every
/// WebSocket client echoes it on reading that far, so viewers need no code of their own for this.
#[derive(Default)]
pub struct Window {
    sent: u64,
    pinged: u64,
}

impl Window {
    pub fn is_open(&self, acknowledged: u64) -> bool {
        self.sent.saturating_sub(acknowledged) < WINDOW
    }

    /// Counts a picture, and says whether a ping should follow it.
    pub fn record(&mut self, bytes: usize) -> bool {
        self.sent += bytes as u64;
        self.sent - self.pinged >= PING_EVERY
    }

    pub fn ping(&mut self) -> [u8; 8] {
        self.pinged = self.sent;
        self.sent.to_be_bytes()
    }

    /// How many bytes the viewer had read when it sent `pong`.
    pub fn acknowledged(pong: &[u8]) -> Option<u64> {
        pong.try_into().ok().map(u64::from_be_bytes)
    }
}

/// What one small message costs: 500 a second can go on for ever.
const MESSAGE_COST: Duration = Duration::from_millis(2);
const BURST: Duration = Duration::from_secs(4);

/// Tells a busy person from a flood.
pub struct Allowance {
    spent_until: Instant,
}

impl Allowance {
    pub fn new(now: Instant) -> Self {
        Self { spent_until: now }
    }

    /// Pays for `messages`, and says whether the viewer could afford them.
    pub fn spend(&mut self, messages: u32, now: Instant) -> bool {
        self.spent_until = self.spent_until.max(now) + MESSAGE_COST * messages;
        self.spent_until <= now + BURST
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_window_always_has_a_ping_in_flight_that_reopens_it() {
        for bytes in [1_000, 100_000, 131_071, 3_000_000] {
            let mut window = Window::default();
            let mut last_ping = None;
            while window.is_open(0) {
                if window.record(bytes) {
                    last_ping = Some(window.ping());
                }
            }
            assert!(window.is_open(Window::acknowledged(&last_ping.unwrap()).unwrap()));
        }
    }

    #[test]
    fn a_fast_mouse_is_allowed_and_a_flood_is_not() {
        let start = Instant::now();
        let lasts = |gap: Duration| {
            let mut allowance = Allowance::new(start);
            (0..10_000).all(|count| allowance.spend(1, start + gap * count))
        };
        assert!(lasts(Duration::from_millis(4)));
        assert!(!lasts(Duration::from_millis(1)));
    }
}
