//! A member's copy of a profile: what the keeper has confirmed, under the member's own unsent changes.
//!
//! A member sends only what its own browser did. What it merely holds is never sent, so it cannot come back.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Change, CookieName, Edit, Entry, Key, Logins, Millis, Position, Stamp, Value, limits};

/// One request carries this much, or else one larger change.
const BATCH_BYTES: usize = 512 << 10;
const TOO_MUCH_UNSENT: &str = "96 MiB of changes are waiting for the keeper";

/// Which profile a replica is of, and how far it has read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub profile: String,
    pub position: Position,
}

/// Where other members have changed something since the browser was last told.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct News {
    pub cookies: bool,
    pub origins: BTreeSet<String>,
}

#[derive(Default)]
pub struct Replica {
    writer: u32,
    standing: Option<Standing>,
    confirmed: BTreeMap<Key, Entry>,
    /// Each of these beats what is confirmed for its key.
    unsent: BTreeMap<Key, Entry>,
    unsent_bytes: usize,
    /// The unsent changes that the keeper has no room for, with its words for that. They stay in force here.
    refused: BTreeMap<Key, String>,
    news: News,
    unsaved: BTreeSet<Key>,
}

impl Replica {
    pub fn open(
        writer: u32,
        standing: Option<Standing>,
        confirmed: Vec<Change>,
        unsent: Vec<Change>,
    ) -> Self {
        let by_key =
            |changes: Vec<Change>| changes.into_iter().map(|change| (change.key, change.entry));
        Self {
            writer,
            standing,
            unsent_bytes: unsent
                .iter()
                .map(|change| change.entry.weight(&change.key))
                .sum(),
            confirmed: by_key(confirmed).collect(),
            unsent: by_key(unsent).collect(),
            ..Self::default()
        }
    }

    pub fn standing(&self) -> Option<&Standing> {
        self.standing.as_ref()
    }

    /// The entry that is in force here.
    pub fn get(&self, key: &Key) -> Option<&Entry> {
        self.unsent.get(key).or_else(|| self.confirmed.get(key))
    }

    pub fn cookies(&self, now: Millis) -> Logins {
        let mut cookies = self.values_from(&Key::Cookie(CookieName::default()), |key| {
            key.origin().is_none()
        });
        cookies.retain(|_, value| !value.has_expired(now));
        cookies
    }

    pub fn items(&self, origin: &str) -> Logins {
        let is_its_item = |key: &Key| matches!(key, Key::Item { origin: of, .. } if of == origin);
        self.values_from(&Key::item(origin, ""), is_its_item)
    }

    /// Every origin that has an item or a database, or had one.
    pub fn origins(&self) -> BTreeSet<&str> {
        let keys = self.confirmed.keys().chain(self.unsent.keys());
        keys.filter_map(Key::origin).collect()
    }

    /// Notes what this member's browser did. An edit that is refused stays in that browser alone.
    pub fn record(&mut self, edit: &Edit, now: Millis) -> Result<(), &'static str> {
        match edit.entry(self.get(&edit.key), now, self.writer) {
            Some(entry) => self.add_unsent(&edit.key, entry),
            None => Ok(()),
        }
    }

    /// Notes a write that was made at `at`, unless a later one is known.
    pub fn record_earlier(
        &mut self,
        key: &Key,
        value: Option<Value>,
        at: Millis,
    ) -> Result<(), &'static str> {
        let stamp = Stamp {
            at,
            by: self.writer,
            renewed_at: 0,
        };
        match self.get(key) {
            Some(current) if current.stamp >= stamp => Ok(()),
            _ => self.add_unsent(key, Entry { stamp, value }),
        }
    }

    pub fn has_something_to_send(&self) -> bool {
        self.unsent.len() > self.refused.len()
    }

    /// The next changes to send. Cookies come first.
    pub fn batch(&self) -> Vec<Change> {
        let mut batch = Vec::new();
        let mut bytes = 0;
        for (key, entry) in self
            .unsent
            .iter()
            .filter(|(key, _)| !self.refused.contains_key(key))
        {
            bytes += entry.weight(key);
            if bytes > BATCH_BYTES && !batch.is_empty() {
                break;
            }
            batch.push(Change {
                key: key.clone(),
                entry: entry.clone(),
            });
        }
        batch
    }

    /// Takes in the keeper's answer to `sent`, of which it refused those at the places in `refusals`.
    pub fn take_answer(
        &mut self,
        sent: &[Change],
        refusals: &BTreeMap<usize, String>,
        standing: Standing,
        is_whole: bool,
        changes: Vec<Change>,
    ) {
        let is_another_profile = self
            .standing
            .as_ref()
            .is_none_or(|old| old.profile != standing.profile);
        self.standing = Some(standing);
        let mut touched: Vec<Key> = sent
            .iter()
            .chain(&changes)
            .map(|change| change.key.clone())
            .collect();
        if is_whole {
            touched.extend(self.confirmed.keys().chain(self.unsent.keys()).cloned());
        }
        let with_old_value = |key: Key| {
            let value = self.value(&key).cloned();
            (key, value)
        };
        let old_values: BTreeMap<_, _> = touched.into_iter().map(with_old_value).collect();

        for (place, change) in sent.iter().enumerate() {
            // The browser may have changed the key again while this was on its way.
            if self.unsent.get(&change.key) != Some(&change.entry) {
                continue;
            }
            match refusals.get(&place) {
                Some(cause) => drop(self.refused.insert(change.key.clone(), cause.clone())),
                None => self.withdraw(&change.key),
            }
        }
        if is_whole {
            self.confirmed.clear();
        }
        self.confirmed
            .extend(changes.into_iter().map(|change| (change.key, change.entry)));

        for (key, old_value) in old_values {
            let stamp_in =
                |entries: &BTreeMap<Key, Entry>| entries.get(&key).map(|entry| entry.stamp);
            if is_another_profile || stamp_in(&self.unsent) <= stamp_in(&self.confirmed) {
                self.withdraw(&key);
            }
            if self.value(&key) != old_value.as_ref() {
                self.news.note(&key);
            }
            self.unsaved.insert(key);
        }
    }

    /// A change that the keeper has refused, and its words for that.
    pub fn refusal(&self) -> Option<(&Key, &String)> {
        self.refused.first_key_value()
    }

    pub fn refusal_of(&self, key: &Key) -> Option<&String> {
        self.refused.get(key)
    }

    /// Lets refused changes be sent again, as the keeper may have room by now.
    pub fn forget_refusals(&mut self) {
        self.refused.clear();
    }

    /// Drops the unsent change to `key`, if there is one.
    pub fn withdraw(&mut self, key: &Key) {
        if let Some(entry) = self.unsent.remove(key) {
            self.unsent_bytes -= entry.weight(key);
            self.refused.remove(key);
            self.unsaved.insert(key.clone());
        }
    }

    pub fn has_news(&self) -> bool {
        self.news != News::default()
    }

    pub fn take_news(&mut self) -> News {
        std::mem::take(&mut self.news)
    }

    /// Each key that has changed since the last save, with its confirmed entry and its unsent one.
    pub fn take_unsaved(&mut self) -> Vec<(Key, Option<Entry>, Option<Entry>)> {
        let with_entries = |key: Key| {
            let confirmed = self.confirmed.get(&key).cloned();
            let unsent = self.unsent.get(&key).cloned();
            (key, confirmed, unsent)
        };
        std::mem::take(&mut self.unsaved)
            .into_iter()
            .map(with_entries)
            .collect()
    }

    /// Undoes [`Self::take_unsaved`], after a save has failed.
    pub fn keep_unsaved(&mut self, keys: impl IntoIterator<Item = Key>) {
        self.unsaved.extend(keys);
    }

    fn add_unsent(&mut self, key: &Key, entry: Entry) -> Result<(), &'static str> {
        if let Some(objection) = key.objection(entry.value.as_ref()) {
            return Err(objection);
        }
        let freed = self.unsent.get(key).map_or(0, |old| old.weight(key));
        let bytes = self.unsent_bytes - freed + entry.weight(key);
        if bytes > limits::UNSENT_BYTES {
            return Err(TOO_MUCH_UNSENT);
        }
        self.unsent_bytes = bytes;
        self.unsent.insert(key.clone(), entry);
        self.refused.remove(key);
        self.unsaved.insert(key.clone());
        Ok(())
    }

    fn value(&self, key: &Key) -> Option<&Value> {
        self.get(key)?.value.as_ref()
    }

    /// The values from `first` on, for as long as their keys pass `test`.
    fn values_from(&self, first: &Key, test: impl Fn(&Key) -> bool) -> Logins {
        let mut values = Logins::new();
        for entries in [&self.confirmed, &self.unsent] {
            for (key, entry) in entries.range(first..).take_while(|(key, _)| test(key)) {
                match &entry.value {
                    Some(value) => values.insert(key.clone(), value.clone()),
                    None => values.remove(key),
                };
            }
        }
        values
    }
}

impl News {
    fn note(&mut self, key: &Key) {
        match key.origin() {
            Some(origin) => drop(self.origins.insert(origin.into())),
            None => self.cookies = true,
        }
    }
}
