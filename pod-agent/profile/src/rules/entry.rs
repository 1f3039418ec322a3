//! Which of two writes to a key wins, and how what a browser did becomes a write.

use serde::{Deserialize, Serialize};

use super::{Key, Logins, Value, limits};

/// Milliseconds since 1970, by the keeper's clock. Each member corrects its own clock to that.
pub type Millis = u64;

/// Of two entries for one key, the one with the greater stamp wins.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp {
    /// When the value was written or deleted.
    pub at: Millis,
    /// A random number for the writer, which settles a tie.
    pub by: u32,
    /// When the same value was last set again. It counts last, so renewing an old token never undoes a new one or a sign-out.
    pub renewed_at: Millis,
}

impl Stamp {
    /// The time of the logins in a member's copy from version 0.1, which fill in only what the profile lacks.
    pub const OF_EARLIER_COPY: Millis = 1;
    /// The time of those in the profile's own folder from version 0.1, which lose to any write since.
    pub const OF_EARLIER_FOLDER: Millis = 2;
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub stamp: Stamp,
    /// It is absent once the key has been deleted.
    pub value: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub key: Key,
    pub entry: Entry,
}

impl Entry {
    /// What it counts for against a limit.
    pub fn weight(&self, key: &Key) -> usize {
        limits::ENTRY_BYTES + key.bytes() + self.value.as_ref().map_or(0, Value::bytes)
    }
}

/// How one key differs between two readings of a browser.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    pub key: Key,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

/// What turns `before` into `after`.
pub fn edits(before: &Logins, after: &Logins) -> Vec<Edit> {
    let changed = after
        .iter()
        .filter(|(key, value)| before.get(key) != Some(value));
    let deleted = before.iter().filter(|(key, _)| !after.contains_key(key));
    let edit = |(key, _): (&Key, _)| Edit {
        key: key.clone(),
        before: before.get(key).cloned(),
        after: after.get(key).cloned(),
    };
    deleted.chain(changed).map(edit).collect()
}

impl Edit {
    /// The entry that should replace `current`, if the edit is news to the profile.
    pub fn entry(&self, current: Option<&Entry>, now: Millis, by: u32) -> Option<Entry> {
        let held = current.and_then(|entry| entry.value.as_ref());
        let last = current.map(|entry| entry.stamp).unwrap_or_default();
        if held == self.after.as_ref() {
            return None;
        }
        let stamp = match (&self.before, &self.after) {
            // A cookie that runs out was deleted by nobody, and may have been renewed elsewhere.
            (Some(before), None) if before.has_expired(now + EXPIRY_DOUBT) => return None,
            (Some(before), Some(after)) if before.says_the_same_as(after) => {
                held.filter(|held| held.says_the_same_as(after))?;
                Stamp {
                    renewed_at: now.max(last.renewed_at + 1),
                    ..last
                }
            }
            // A write comes after all that its writer knew of, whatever the clocks say.
            _ => Stamp {
                at: now.max(last.at + 1),
                by,
                renewed_at: 0,
            },
        };
        Some(Entry {
            stamp,
            value: self.after.clone(),
        })
    }
}

/// A browser expires cookies by its own node's clock, which may be a little ahead.
const EXPIRY_DOUBT: Millis = 2000;
