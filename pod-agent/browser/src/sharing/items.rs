//! Shares the local storage of the origins that this browser has been to.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use agora_profile::{Edit, Key, Logins, Member, Value, edits};
use serde_json::json;

use super::Sharing;
use super::hidden_pages::HiddenPages;
use super::sightings::Names;
use super::sites::{Sites, fingerprint};
use crate::fault::Outcome;

/// Chromium has written an origin's items to its disk by this long after their last change.
const WRITTEN_AFTER: Duration = Duration::from_secs(90);
const MOST_ATTEMPTS: u32 = 3;

pub struct Items {
    pages: HiddenPages,
    /// What the browser holds, but for what its pages have done since. An origin whose storage is in doubt is missing.
    known: BTreeMap<String, Logins>,
    due: BTreeMap<String, Due>,
    /// When each origin's storage was last changed, until Chromium has surely written it.
    changed_at: BTreeMap<String, Instant>,
}

/// What there is to do for one origin.
#[derive(Clone, Default)]
struct Due {
    to_read: Names,
    has_news: bool,
    failures: u32,
}

impl Items {
    pub fn new(member: &Member, sites: &Sites) -> Self {
        let mut items = Self {
            pages: HiddenPages::default(),
            known: BTreeMap::new(),
            due: BTreeMap::new(),
            changed_at: BTreeMap::new(),
        };
        for origin in sites.origins() {
            let wanted = member.items(&origin);
            if sites.get(&origin).items == Some(fingerprint(&wanted)) {
                items.known.insert(origin, wanted);
            } else {
                items.note_news(origin);
            }
        }
        items
    }

    pub fn note_first_visit(&mut self, origin: &str) {
        self.known.insert(origin.into(), Logins::new());
        self.changed_at.insert(origin.into(), Instant::now());
        self.note_news(origin.into());
    }

    pub fn note_news(&mut self, origin: String) {
        self.due.entry(origin).or_default().has_news = true;
    }

    pub fn note_changed(&mut self, origin: String, names: Names) {
        self.due.entry(origin).or_default().to_read.add(names);
    }

    pub fn is_behind(&self) -> bool {
        self.due.values().any(|due| due.has_news)
    }

    /// One origin that fails does not hold up the others.
    pub async fn take_turn(&mut self, sharing: &Sharing, sites: &mut Sites) {
        for (origin, Due { to_read, .. }) in self.due.clone() {
            let Err(error) = self.bring_in_step(sharing, sites, &origin, to_read).await else {
                self.due.remove(&origin);
                continue;
            };
            let due = self.due.entry(origin.clone()).or_default();
            due.failures += 1;
            if due.failures == MOST_ATTEMPTS {
                self.due.remove(&origin);
                let cause = format!("its local storage cannot be opened ({error})");
                sharing
                    .member
                    .note_unshared(&Key::item(&origin, ""), &cause);
            }
        }
        let is_written = |_: &String, at: &mut Instant| at.elapsed() > WRITTEN_AFTER;
        for (origin, _) in self.changed_at.extract_if(.., is_written) {
            sites.edit(&origin).items = self.known.get(&origin).map(fingerprint);
        }
        self.pages.keep_few(sharing).await;
    }

    /// Call when Chromium has closed cleanly.
    pub fn note_all_written(&mut self, sites: &mut Sites) {
        for origin in std::mem::take(&mut self.changed_at).into_keys() {
            sites.edit(&origin).items = self.known.get(&origin).map(fingerprint);
        }
    }

    async fn bring_in_step(
        &mut self,
        sharing: &Sharing,
        sites: &mut Sites,
        origin: &str,
        to_read: Names,
    ) -> Outcome<()> {
        let member = &sharing.member;
        let mut unshared = Vec::new();
        match self.known.get(origin) {
            // What a browser holds after a kill or a restore is no news to the profile, and is about to be replaced.
            None => {
                let held = self.read(sharing, origin, &Names::All).await?;
                self.known.insert(origin.into(), held);
                self.note_change(sites, origin);
            }
            Some(known) => {
                let before = part_of(known, origin, &to_read);
                let changes = edits(&before, &self.read(sharing, origin, &to_read).await?);
                self.apply(sites, origin, &changes);
                unshared = member.record(changes);
            }
        }
        // An item that cannot be shared counts as unchanged. No write then finds the value that it expects there.
        let undone: Vec<_> = unshared.into_iter().map(reversed).collect();
        self.apply(sites, origin, &undone);

        let mut writes = edits(&self.known[origin], &member.items(origin));
        writes.retain(|write| write.key.objection(write.before.as_ref()).is_none());
        if writes.is_empty() {
            return Ok(());
        }
        // This is noted first, since a kill may leave Chromium with either version.
        self.note_change(sites, origin);
        sites.save(&sharing.runner).await?;
        let arguments = json!([origin, writes.iter().map(as_argument).collect::<Vec<_>>()]);
        let made: Vec<bool> = self.pages.call(sharing, origin, "write", arguments).await?;
        let made = writes
            .into_iter()
            .zip(made)
            .filter_map(|(write, is_made)| is_made.then_some(write));
        self.apply(sites, origin, &made.collect::<Vec<_>>());
        Ok(())
    }

    async fn read(&mut self, sharing: &Sharing, origin: &str, names: &Names) -> Outcome<Logins> {
        let names = match names {
            Names::Some(names) if names.is_empty() => return Ok(Logins::new()),
            Names::Some(names) => Some(names),
            Names::All => None,
        };
        let items: Vec<(String, String)> = self
            .pages
            .call(sharing, origin, "read", json!([origin, names]))
            .await?;
        let as_login =
            |(name, value): (String, String)| (Key::item(origin, &name), Value::Item(value.into()));
        Ok(items.into_iter().map(as_login).collect())
    }

    fn apply(&mut self, sites: &mut Sites, origin: &str, edits: &[Edit]) {
        if edits.is_empty() {
            return;
        }
        self.note_change(sites, origin);
        let known = self.known.entry(origin.into()).or_default();
        for edit in edits {
            match &edit.after {
                Some(value) => known.insert(edit.key.clone(), value.clone()),
                None => known.remove(&edit.key),
            };
        }
    }

    fn note_change(&mut self, sites: &mut Sites, origin: &str) {
        self.changed_at.insert(origin.into(), Instant::now());
        if sites.get(origin).items.is_some() {
            sites.edit(origin).items = None;
        }
    }
}

fn part_of(items: &Logins, origin: &str, names: &Names) -> Logins {
    let Names::Some(names) = names else {
        return items.clone();
    };
    let found = names
        .iter()
        .filter_map(|name| items.get_key_value(&Key::item(origin, name)));
    found
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

fn reversed(edit: Edit) -> Edit {
    Edit {
        key: edit.key,
        before: edit.after,
        after: edit.before,
    }
}

/// A write as `page/storage.ts` takes it.
fn as_argument(write: &Edit) -> serde_json::Value {
    let text = |value: &Option<Value>| match value {
        Some(Value::Item(text)) => json!(text),
        Some(Value::Cookie(_) | Value::Database(_)) | None => json!(null),
    };
    match &write.key {
        Key::Item { name, .. } => json!([name, text(&write.before), text(&write.after)]),
        Key::Cookie(_) | Key::Database { .. } => {
            unreachable!("only items are written to local storage")
        }
    }
}
