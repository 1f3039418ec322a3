//! Which cursor has which seat.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use agora_api::{Code, CursorId, Error, Result};

const RECYCLE_AFTER: Duration = Duration::from_secs(120);

pub struct Roster<Seat> {
    free: VecDeque<Seat>,
    taken: HashMap<CursorId, (Seat, Instant)>,
}

impl<Seat: Copy> Roster<Seat> {
    pub fn new(seats: Vec<Seat>) -> Self {
        Self {
            free: seats.into(),
            taken: HashMap::new(),
        }
    }

    /// The cursor's seat, given to it now if it has none.
    pub fn take(&mut self, cursor: &CursorId, now: Instant) -> Result<Seat> {
        let own = self.taken.get(cursor).map(|(seat, _)| *seat);
        let seat = own
            .or_else(|| self.free.pop_front())
            .ok_or_else(|| self.busy(now))?;
        self.taken.insert(cursor.clone(), (seat, now));
        Ok(seat)
    }

    pub fn give_back(&mut self, cursor: &CursorId) {
        self.free
            .extend(self.taken.remove(cursor).map(|(seat, _)| seat));
    }

    pub fn unused(&self, now: Instant) -> Vec<CursorId> {
        self.taken
            .iter()
            .filter(|(_, (_, used))| *used + RECYCLE_AFTER <= now)
            .map(|(cursor, _)| cursor.clone())
            .collect()
    }

    fn busy(&self, now: Instant) -> Error {
        let soonest = self
            .taken
            .values()
            .map(|(_, used)| (*used + RECYCLE_AFTER).saturating_duration_since(now))
            .min();
        let (count, seconds) = (self.taken.len(), soonest.unwrap_or_default().as_secs() + 1);
        let way_out =
            format!("try again in {seconds} s or when a cursor ends; browser tools need no seat");
        Error::new(
            Code::SeatsBusy,
            format!("all {count} input seats are in use; {way_out}"),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seat_is_recycled_two_minutes_after_its_last_use() {
        let (first, second) = (
            CursorId::new("test", "first"),
            CursorId::new("test", "second"),
        );
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut roster = Roster::new(vec!['a']);
        assert_eq!(roster.take(&first, at(0)), Ok('a'));
        assert_eq!(roster.take(&first, at(60)), Ok('a'));
        assert!(
            roster
                .take(&second, at(150))
                .unwrap_err()
                .message
                .contains("try again in 31 s")
        );
        assert_eq!(roster.unused(at(179)), []);
        assert_eq!(roster.unused(at(180)), std::slice::from_ref(&first));
        roster.give_back(&first);
        assert_eq!(roster.take(&second, at(180)), Ok('a'));
    }
}
