//! The keeper's copy of a profile, which is the one that counts.
//!
//! Each write that wins gets the next number, so a member asks only for those after the last that it has.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Change, Entry, Key, Millis, limits};

/// A member that has slept through more starts of the keeper than this gets the whole profile again.
const RUNS_KEPT: usize = 256;
/// Sites share this many horizons.
const HORIZONS: u32 = 1024;
/// A stamp may be this far ahead of the keeper's clock. One that is further is taken to mean now.
const CLOCK_DOUBT: Millis = 5000;

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    pub number: u64,
    pub change: Change,
}

/// How far a member has read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// One start of the keeper. After a restore from a backup the numbers are used again, and the runs are not.
    pub run: u32,
    pub number: u64,
}

/// All that is stored besides the rows.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// A profile that is erased and named again has another.
    pub id: String,
    /// Where each of the latest runs began.
    runs: VecDeque<Position>,
    /// The number of the latest deletion that was forgotten. Whoever has read less must read everything.
    forgotten: u64,
    /// The time of the latest forgotten deletion, by a hash of its site. An older write may be of what was deleted.
    horizons: BTreeMap<u32, Millis>,
}

/// What a member has not read yet.
pub struct Feed {
    pub position: Position,
    /// Whether these are all the rows, so that the member must drop any other.
    pub is_whole: bool,
    pub rows: Vec<Arc<Row>>,
}

/// What has changed since the last save.
pub struct Unsaved {
    pub head: Option<Head>,
    /// Each row that has come or gone, by its number.
    pub rows: Vec<(u64, Option<Arc<Row>>)>,
}

/// Which of the profile's limits an entry counts against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Room {
    Cookies,
    Items,
    Databases,
    Deletions,
}

impl Room {
    fn of(change: &Change) -> Self {
        match (&change.key, &change.entry.value) {
            (_, None) => Self::Deletions,
            (Key::Cookie(_), Some(_)) => Self::Cookies,
            (Key::Item { .. }, Some(_)) => Self::Items,
            (Key::Database { .. }, Some(_)) => Self::Databases,
        }
    }

    /// The refusal of a write that would fill it to `bytes`.
    fn objection(self, bytes: usize) -> Option<&'static str> {
        let (limit, refusal) = match self {
            Self::Cookies => (
                limits::COOKIES_BYTES,
                "the profile's 8 MiB for cookies are full",
            ),
            Self::Items => (
                limits::ITEMS_BYTES,
                "the profile's 64 MiB for local storage are full",
            ),
            Self::Databases => (
                limits::DATABASES_BYTES,
                "the profile has too many IndexedDB files",
            ),
            Self::Deletions => return None,
        };
        (bytes > limit).then_some(refusal)
    }
}

#[derive(Default)]
pub struct Master {
    head: Head,
    last_number: u64,
    numbers: BTreeMap<Key, u64>,
    rows: BTreeMap<u64, Arc<Row>>,
    deletions: BTreeSet<u64>,
    used: BTreeMap<Room, usize>,
    /// How many values each host has.
    sites: BTreeMap<String, usize>,
    /// The rows that have come or gone since the last save.
    unsaved: BTreeSet<u64>,
    is_head_unsaved: bool,
}

impl Head {
    pub fn new(id: String) -> Self {
        Self {
            id,
            ..Self::default()
        }
    }
}

impl Master {
    /// Begins the run `run` with what was stored.
    pub fn open(head: Head, rows: Vec<Row>, run: u32) -> Self {
        let mut master = Self {
            last_number: head.forgotten,
            head,
            is_head_unsaved: true,
            ..Self::default()
        };
        for row in rows {
            master.last_number = master.last_number.max(row.number);
            master.insert(row);
        }
        master.unsaved.clear();
        let number = master.last_number;
        master.head.runs.push_back(Position { run, number });
        if master.head.runs.len() > RUNS_KEPT {
            master.head.runs.pop_front();
        }
        master
    }

    pub fn id(&self) -> &str {
        &self.head.id
    }

    pub fn position(&self) -> Position {
        Position {
            run: self.head.runs.back().map_or(0, |start| start.run),
            number: self.last_number,
        }
    }

    pub fn get(&self, key: &Key) -> Option<&Entry> {
        Some(&self.rows[self.numbers.get(key)?].change.entry)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Change> {
        self.rows.values().map(|row| &row.change)
    }

    /// The hosts that it has a value for, in order.
    pub fn sites(&self) -> impl ExactSizeIterator<Item = &String> {
        self.sites.keys()
    }

    /// Takes `change` if it wins. Losing is no error, and so a change may be offered again.
    pub fn offer(&mut self, mut change: Change, now: Millis) -> Result<(), &'static str> {
        if let Some(objection) = change.key.objection(change.entry.value.as_ref()) {
            return Err(objection);
        }
        let current = self
            .numbers
            .get(&change.key)
            .map(|number| &self.rows[number].change);
        let last = current
            .map(|current| current.entry.stamp)
            .unwrap_or_default();
        let stamp = &mut change.entry.stamp;
        if stamp.at > (now + CLOCK_DOUBT).max(last.at + 1) {
            stamp.at = now.max(last.at + 1);
        }
        stamp.renewed_at = stamp
            .renewed_at
            .min((now + CLOCK_DOUBT).max(last.renewed_at + 1));
        let wins = match current {
            Some(_) => *stamp > last,
            None => {
                stamp.at
                    > self
                        .head
                        .horizons
                        .get(&horizon_of(&change.key))
                        .map_or(0, |at| *at)
            }
        };
        if !wins {
            return Ok(());
        }
        let room = Room::of(&change);
        let freed = current
            .filter(|current| Room::of(current) == room)
            .map_or(0, weight);
        if let Some(objection) = room.objection(self.used(room) - freed + weight(&change)) {
            return Err(objection);
        }
        self.put(change);
        Ok(())
    }

    /// Turns cookies that have run out into deletions. They keep their stamps, so that a renewal still wins.
    pub fn expire(&mut self, now: Millis) {
        let has_expired = |change: &&Change| {
            let value = change.entry.value.as_ref();
            value.is_some_and(|value| value.has_expired(now))
        };
        let expired: Vec<Change> = self.entries().filter(has_expired).cloned().collect();
        for mut change in expired {
            change.entry.value = None;
            self.put(change);
        }
    }

    pub fn feed(&self, since: Option<Position>) -> Feed {
        let known =
            since.filter(|since| since.number >= self.head.forgotten && self.has_given(*since));
        let first = known.map_or(0, |since| since.number + 1);
        Feed {
            position: self.position(),
            is_whole: known.is_none(),
            rows: self
                .rows
                .range(first..)
                .map(|(_, row)| row.clone())
                .collect(),
        }
    }

    pub fn take_unsaved(&mut self) -> Unsaved {
        let numbers = std::mem::take(&mut self.unsaved).into_iter();
        Unsaved {
            head: std::mem::take(&mut self.is_head_unsaved).then(|| self.head.clone()),
            rows: numbers
                .map(|number| (number, self.rows.get(&number).cloned()))
                .collect(),
        }
    }

    /// Whether `position` lies in this profile's own past.
    fn has_given(&self, position: Position) -> bool {
        let mut runs = self.head.runs.iter();
        let is_known = runs.any(|start| start.run == position.run);
        is_known && position.number <= runs.next().map_or(self.last_number, |next| next.number)
    }

    fn put(&mut self, change: Change) {
        if let Some(&replaced) = self.numbers.get(&change.key) {
            self.remove(replaced);
        }
        self.last_number += 1;
        let number = self.last_number;
        self.insert(Row { number, change });
        if self.used(Room::Deletions) > limits::DELETIONS_BYTES {
            // A tenth goes at once, so that the head is not written with every deletion.
            self.forget_deletions_down_to(limits::DELETIONS_BYTES / 10 * 9);
        }
    }

    pub(super) fn forget_deletions_down_to(&mut self, bytes: usize) {
        while self.used(Room::Deletions) > bytes
            && let Some(&oldest) = self.deletions.first()
        {
            let row = self.remove(oldest);
            let horizon = self
                .head
                .horizons
                .entry(horizon_of(&row.change.key))
                .or_default();
            *horizon = row.change.entry.stamp.at.max(*horizon);
            self.head.forgotten = oldest;
            self.is_head_unsaved = true;
        }
    }

    fn insert(&mut self, row: Row) {
        let Row { number, change } = &row;
        *self.used.entry(Room::of(change)).or_default() += weight(change);
        if change.entry.value.is_some() {
            *self.sites.entry(change.key.site().into()).or_default() += 1;
        } else {
            self.deletions.insert(*number);
        }
        self.numbers.insert(change.key.clone(), *number);
        self.unsaved.insert(*number);
        self.rows.insert(*number, Arc::new(row));
    }

    fn remove(&mut self, number: u64) -> Arc<Row> {
        let row = self
            .rows
            .remove(&number)
            .expect("each listed number has a row");
        let change = &row.change;
        *self.used.entry(Room::of(change)).or_default() -= weight(change);
        if !self.deletions.remove(&number)
            && let Some(count) = self.sites.get_mut(change.key.site())
        {
            *count -= 1;
            if *count == 0 {
                self.sites.remove(change.key.site());
            }
        }
        self.numbers.remove(&change.key);
        self.unsaved.insert(number);
        row
    }

    fn used(&self, room: Room) -> usize {
        self.used.get(&room).copied().unwrap_or(0)
    }
}

fn weight(change: &Change) -> usize {
    change.entry.weight(&change.key)
}

fn horizon_of(key: &Key) -> u32 {
    crc32fast::hash(key.site().as_bytes()) % HORIZONS
}
