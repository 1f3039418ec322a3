//! Decides when a still picture is worth encoding again.
//!
//! x264 keeps to its bit rate by blurring frames. The same picture, encoded again with bits to
//! spare, gains the missing detail. This mirrors the encoder's leaky bucket to know when that is so.

/// A frame this small was not held back by the bit rate, if the bucket was empty.
const SMALL_FRAME: usize = 4096;

pub struct Backlog {
    /// What the bit rate allows for each frame, in bytes.
    allowance: usize,
    capacity: usize,
    level: usize,
    blurred: bool,
}

impl Backlog {
    pub fn new(allowance: usize, capacity: usize) -> Self {
        Self {
            allowance,
            capacity,
            level: 0,
            blurred: false,
        }
    }

    pub fn record(&mut self, frame_bytes: usize) {
        self.blurred = self.level > 0 || frame_bytes > SMALL_FRAME;
        self.level = (self.level + frame_bytes)
            .saturating_sub(self.allowance)
            .min(self.capacity);
    }

    pub fn may_be_blurred(&self) -> bool {
        self.blurred
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refinements_after(frames: &[usize]) -> usize {
        let mut backlog = Backlog::new(30_000, 300_000);
        frames.iter().for_each(|bytes| backlog.record(*bytes));
        std::iter::from_fn(|| backlog.may_be_blurred().then(|| backlog.record(0))).count()
    }

    #[test]
    fn a_typed_letter_needs_no_refinement() {
        assert_eq!(refinements_after(&[300, 250, 400]), 0);
    }

    #[test]
    fn refinement_lasts_until_a_frame_had_the_whole_bucket() {
        assert_eq!(refinements_after(&[20_000]), 1);
        assert_eq!(refinements_after(&[90_000]), 3);
        assert_eq!(refinements_after(&[90_000; 1000]), 11);
    }
}
