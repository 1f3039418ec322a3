//! Shares the local storage of the origins that this browser has been to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use agora_profile::{Edit, Key, Logins, Member, Value, edits};
use serde_json::json;

use super::Sharing;
use super::hidden_pages::HiddenPages;
use super::sightings::Names;
use super::sites::{Sites, fingerprint};
use crate::fault::{Fault, Outcome};

/// Chromium has written an origin's items to its disk by this long after their last change.
const WRITTEN_AFTER: Duration = Duration::from_secs(90);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_secs(600);
/// The status tells of an origin once it has failed this many times in a row.
const FAILURES_TOLD: u32 = 3;

pub struct Items {
    pages: HiddenPages,
    /// What the browser holds, but for what its pages have done since. An origin whose storage is in doubt is missing.
    known: BTreeMap<String, Logins>,
    /// The items that the profile would not take. They stay as their pages left them.
    unshared: BTreeSet<Key>,
    due: BTreeMap<String, Due>,
    /// When each origin's storage was last changed, until Chromium has surely written it.
    changed_at: BTreeMap<String, Instant>,
}

/// What there is to do for one origin.
#[derive(Clone)]
struct Due {
    from: Instant,
    to_read: Names,
    has_news: bool,
    /// The items that a write did not find as it expected.
    contested: BTreeSet<String>,
    failures: u32,
}

impl Default for Due {
    fn default() -> Self {
        Self {
            from: Instant::now(),
            to_read: Names::default(),
            has_news: false,
            contested: BTreeSet::new(),
            failures: 0,
        }
    }
}

impl Items {
    pub fn new(member: &Member, sites: &Sites) -> Self {
        let mut items = Self {
            pages: HiddenPages::default(),
            known: BTreeMap::new(),
            unshared: BTreeSet::new(),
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
        self.due
            .values()
            .any(|due| due.has_news && due.failures == 0)
    }

    /// Takes the origins that have waited longest first, and begins none after `patience`. One that fails does not hold
    /// up the others.
    pub async fn take_turn(&mut self, sharing: &Sharing, sites: &mut Sites, patience: Duration) {
        let began = Instant::now();
        let mut ready = Vec::from_iter(self.due.clone());
        ready.retain(|(_, due)| due.from <= began);
        ready.sort_by_key(|(_, due)| due.from);
        for (origin, due) in ready {
            let next = match self.bring_in_step(sharing, sites, &origin, &due).await {
                // An item is tried again only once, since the storage may just be full.
                Ok(contested) => Some(Due {
                    contested: &contested - &due.contested,
                    ..Due::default()
                })
                .filter(|next| !next.contested.is_empty()),
                Err(error) => Some(due.after_failure(&sharing.member, &origin, &error)),
            };
            match next {
                Some(next) => self.due.insert(origin, next),
                None => self.due.remove(&origin),
            };
            if began.elapsed() > patience {
                break;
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

    /// Gives the names of the items that it could not write.
    async fn bring_in_step(
        &mut self,
        sharing: &Sharing,
        sites: &mut Sites,
        origin: &str,
        due: &Due,
    ) -> Outcome<BTreeSet<String>> {
        if self.known.contains_key(origin) {
            // A change that no event has told of is of an unknown age, so it must not beat the profile's.
            let unexplained = Names::of(&due.contested - &due.to_read.named);
            self.look(sharing, sites, origin, &unexplained).await?;
            let changes = self.look(sharing, sites, origin, &due.to_read).await?;
            for change in &changes {
                self.unshared.remove(&change.key);
            }
            self.unshared.extend(
                sharing
                    .member
                    .record(changes)
                    .into_iter()
                    .map(|refused| refused.key),
            );
        } else {
            // What a browser holds after a kill or a restore is no news to the profile, and is about to be replaced.
            let held = self.read(sharing, origin, &Names::all()).await?;
            self.known.insert(origin.into(), held);
            self.note_change(sites, origin);
        }
        self.write(sharing, sites, origin).await
    }

    /// Reads some items, and gives what has changed.
    async fn look(
        &mut self,
        sharing: &Sharing,
        sites: &mut Sites,
        origin: &str,
        names: &Names,
    ) -> Outcome<Vec<Edit>> {
        let held = self.read(sharing, origin, names).await?;
        let changes = edits(&part_of(&self.known[origin], origin, names), &held);
        self.apply(sites, origin, &changes);
        Ok(changes)
    }

    async fn write(
        &mut self,
        sharing: &Sharing,
        sites: &mut Sites,
        origin: &str,
    ) -> Outcome<BTreeSet<String>> {
        let mut writes = edits(&self.known[origin], &sharing.member.items(origin));
        writes.retain(|Edit { key, before, .. }| {
            !self.unshared.contains(key) && key.objection(before.as_ref()).is_none()
        });
        if writes.is_empty() {
            return Ok(BTreeSet::new());
        }
        // This is noted first, since a kill may leave Chromium with either version.
        self.note_change(sites, origin);
        sites.save(&sharing.runner).await?;
        let arguments = json!([origin, writes.iter().map(as_argument).collect::<Vec<_>>()]);
        let missed: BTreeSet<String> = self.pages.call(sharing, origin, "write", arguments).await?;
        writes.retain(|write| !missed.contains(name_of(&write.key)));
        self.apply(sites, origin, &writes);
        Ok(missed)
    }

    async fn read(&mut self, sharing: &Sharing, origin: &str, names: &Names) -> Outcome<Logins> {
        if !names.has_all && names.named.is_empty() {
            return Ok(Logins::new());
        }
        let names = (!names.has_all).then_some(&names.named);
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

impl Due {
    fn after_failure(self, member: &Member, origin: &str, error: &Fault) -> Self {
        let failures = self.failures.saturating_add(1);
        if failures >= FAILURES_TOLD {
            let cause = format!("its local storage cannot be opened ({error})");
            member.note_unshared(&Key::item(origin, ""), &cause);
        }
        let pause = FIRST_RETRY.saturating_mul(2_u32.saturating_pow(self.failures));
        Self {
            from: Instant::now() + pause.min(LAST_RETRY),
            failures,
            ..self
        }
    }
}

fn part_of(items: &Logins, origin: &str, names: &Names) -> Logins {
    if names.has_all {
        return items.clone();
    }
    let found = names
        .named
        .iter()
        .filter_map(|name| items.get_key_value(&Key::item(origin, name)));
    found
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

fn name_of(item: &Key) -> &str {
    match item {
        Key::Item { name, .. } => name,
        Key::Cookie(_) | Key::Database { .. } => unreachable!("local storage has only items"),
    }
}

/// A write as `page/storage.ts` takes it.
fn as_argument(write: &Edit) -> serde_json::Value {
    let text = |value: &Option<Value>| match value {
        Some(Value::Item(text)) => json!(text),
        Some(Value::Cookie(_) | Value::Database(_)) | None => json!(null),
    };
    json!([name_of(&write.key), text(&write.before), text(&write.after)])
}
