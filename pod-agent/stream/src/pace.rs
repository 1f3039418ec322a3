//! When a feed's next frame is due. Pure: the time is passed in.
//!
//! A change after a quiet spell goes out at once. Only the changes that follow it wait their turn.

use std::time::Duration;

use serde::Deserialize;
use tokio::time::Instant;

const INTERACTING: Duration = Duration::from_nanos(1_000_000_000 / 30);
const WATCHING: Duration = Duration::from_nanos(1_000_000_000 / 15);
pub const OBSERVING: Duration = Duration::from_nanos(1_000_000_000 / 8);
/// How long after a person's last input they count as interacting.
const INTERACTION: Duration = Duration::from_secs(2);
/// Keyframes are large and go to everyone, so requests closer than this share one.
const KEYFRAME_GAP: Duration = Duration::from_millis(250);
/// How long the screen must rest before sharpening starts, so that it never delays a change.
const SETTLE: Duration = Duration::from_millis(150);

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Interactive,
    Observation,
}

/// What a feed's subscribers want of it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Demand {
    /// How many subscribers are not in observation mode.
    pub interactive: usize,
    pub last_input: Option<Instant>,
    pub keyframe: bool,
    /// A frame, even if nothing changed.
    pub repeat: bool,
    /// Someone waits for the feed to catch up with the screen, so a change goes out as soon as it would for a viewer.
    pub hurry: bool,
}

impl Demand {
    fn interval(&self, now: Instant) -> Duration {
        match self.last_input {
            Some(input) if now < input + INTERACTION => INTERACTING,
            _ if self.interactive > 0 || self.hurry => WATCHING,
            _ => OBSERVING,
        }
    }
}

/// What a feed has sent and what it owes.
pub struct Pace {
    /// When the last frame was due, which is earlier than when it was made.
    slot: Instant,
    last_keyframe: Instant,
    last_change: Instant,
    pub damaged: bool,
    pub can_refine: bool,
}

impl Pace {
    /// Starts from a keyframe made at `now`.
    pub fn new(now: Instant) -> Self {
        Self {
            slot: now,
            last_keyframe: now,
            last_change: now,
            damaged: false,
            can_refine: false,
        }
    }

    pub fn due(&self, demand: &Demand, now: Instant) -> Option<Instant> {
        let reasons = [
            (self.damaged || demand.repeat).then_some(self.slot),
            demand.keyframe.then_some(self.last_keyframe + KEYFRAME_GAP),
            self.can_refine.then_some(self.last_change + SETTLE),
        ];
        let earliest = reasons.into_iter().flatten().min()?;
        Some(earliest.max(self.slot + demand.interval(now)))
    }

    /// Starts the frame that is due, takes from `demand` what it satisfies, and says if it is a keyframe.
    pub fn begin(&mut self, demand: &mut Demand, now: Instant) -> bool {
        // Counting from when the frame was due keeps a timer's lateness from lowering the rate.
        let interval = demand.interval(now);
        let on_time = now < self.slot + interval + interval / 4;
        self.slot = if on_time {
            now.min(self.slot + interval)
        } else {
            now
        };
        if std::mem::take(&mut self.damaged) {
            self.last_change = now;
        }
        let key = demand.keyframe && now >= self.last_keyframe + KEYFRAME_GAP;
        if key {
            self.last_keyframe = now;
            demand.keyframe = false;
        }
        demand.repeat = false;
        demand.hurry = false;
        key
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// Runs `seconds` on a timer that is 1 ms coarse, and gives each frame's time and whether it is a key.
    fn frames(
        seconds: u32,
        mut each_ms: impl FnMut(&mut Pace, &mut Demand, Instant),
    ) -> Vec<(u32, bool)> {
        let start = Instant::now();
        let (mut pace, mut demand) = (Pace::new(start), Demand::default());
        let frame_at = |ms| {
            let now = start + MS * ms;
            each_ms(&mut pace, &mut demand, now);
            pace.due(&demand, now).filter(|due| *due <= now)?;
            Some((ms, pace.begin(&mut demand, now)))
        };
        (1..=seconds * 1000).filter_map(frame_at).collect()
    }

    fn rate_of_a_busy_screen(seconds: u32, mut want: impl FnMut(&mut Demand, Instant)) -> usize {
        let all = frames(seconds, |pace, demand, now| {
            pace.damaged = true;
            want(demand, now);
        });
        all.iter()
            .filter(|(ms, _)| *ms > (seconds - 1) * 1000)
            .count()
    }

    #[test]
    fn the_rate_is_30_interacting_15_watching_and_8_observing() {
        assert_eq!(
            rate_of_a_busy_screen(3, |demand, now| demand.last_input = Some(now)),
            30
        );
        assert_eq!(
            rate_of_a_busy_screen(3, |demand, _| demand.interactive = 1),
            15
        );
        assert_eq!(rate_of_a_busy_screen(3, |_, _| ()), 8);
    }

    #[test]
    fn interaction_lasts_two_seconds_past_the_last_input() {
        let one_input = |demand: &mut Demand, now| {
            demand.interactive = 1;
            demand.last_input.get_or_insert(now);
        };
        assert_eq!(rate_of_a_busy_screen(2, one_input), 30);
        assert_eq!(rate_of_a_busy_screen(3, one_input), 15);
    }

    #[test]
    fn a_still_screen_sends_nothing() {
        assert_eq!(frames(5, |_, demand, _| demand.interactive = 1), []);
    }

    #[test]
    fn a_first_change_goes_at_once_and_one_just_after_it_is_not_lost() {
        let mut ms = 0;
        let sent = frames(2, |pace, _, _| {
            ms += 1;
            pace.damaged |= ms == 500 || ms == 510;
        });
        assert_eq!(sent, [(500, false), (625, false)]);
    }

    #[test]
    fn endless_requests_get_four_keyframes_a_second() {
        let sent = frames(1, |_, demand, _| demand.keyframe = true);
        assert_eq!(sent, [(250, true), (500, true), (750, true), (1000, true)]);
    }
}
