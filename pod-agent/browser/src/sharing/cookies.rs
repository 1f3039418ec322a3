//! Shares cookies, by comparing each reading of them with the last.

use std::sync::{Arc, LazyLock};

use agora_profile::{Cookie, CookieName, Edit, Key, Logins, Member, Value, edits};

use super::Sharing;
use super::races::Races;
use crate::fault::Outcome;

pub const WITNESS_DOMAIN: &str = "agora.invalid";

/// A session cookie that no page can touch. If it has gone, Chromium has lost its cookies, as when its network process
/// crashes. That must not sign every other member out.
static WITNESS: LazyLock<Key> = LazyLock::new(|| {
    Key::Cookie(CookieName {
        domain: WITNESS_DOMAIN.into(),
        path: "/".into(),
        name: "witness".into(),
        partition: None,
    })
});

/// The cookies that the browser should have.
pub fn wanted(member: &Member) -> Logins {
    let witness = Cookie {
        value: "1".into(),
        http_only: true,
        priority: Some("High".into()),
        source_scheme: Some("NonSecure".into()),
        source_port: Some(80),
        ..Cookie::default()
    };
    let mut cookies = member.cookies();
    cookies.insert(WITNESS.clone(), Value::Cookie(Arc::new(witness)));
    cookies
}

pub struct Cookies {
    /// What the browser holds, but for what its pages have done since the last turn.
    known: Arc<Logins>,
    is_behind: bool,
    races: Races,
}

impl Cookies {
    pub fn new(known: Arc<Logins>) -> Self {
        Self {
            known,
            is_behind: true,
            races: Races::default(),
        }
    }

    pub fn note_news(&mut self) {
        self.is_behind = true;
    }

    pub fn is_behind(&self) -> bool {
        self.is_behind
    }

    pub async fn take_turn(&mut self, sharing: &Sharing) -> Outcome<()> {
        let Sharing { member, jar, .. } = sharing;
        // Until a page has loaded, only this code changes the cookies. So a browser that waits costs no reading.
        let has_loaded_a_page = sharing.sightings.lock().has_loaded_a_page();
        if has_loaded_a_page {
            let Some(held) = jar.read().await? else {
                return Ok(());
            };
            self.record(member, held);
        }
        let now = agora_profile::now();
        if !self.is_behind && !self.races.is_renewal_due(now) {
            return Ok(());
        }
        let mut writes = edits(&self.known, &wanted(member));
        self.races.choose_writes(&mut writes, now);
        if !writes.is_empty() {
            jar.write(&writes).await?;
            self.assume(&writes);
            // A cookie that Chromium has refused or adjusted must not look like a page's doing.
            if let Some(held) = jar.read().await? {
                self.accept(&writes, &held);
            }
        }
        self.is_behind = false;
        Ok(())
    }

    fn record(&mut self, member: &Member, held: Arc<Logins>) {
        if !held.contains_key(&WITNESS) {
            self.is_behind = true;
        } else if !Arc::ptr_eq(&self.known, &held) {
            let mut edits = edits(&self.known, &held);
            edits.retain(|edit| edit.key != *WITNESS);
            self.is_behind |= self.races.choose_edits(&mut edits, agora_profile::now());
            member.record(edits);
        }
        self.known = held;
    }

    fn assume(&mut self, writes: &[Edit]) {
        for write in writes {
            self.set(&write.key, write.after.as_ref());
        }
    }

    /// Takes what Chromium made of each write as known, unless a page has put a new value there since.
    fn accept(&mut self, writes: &[Edit], held: &Logins) {
        for Edit { key, before, after } in writes {
            let is_from_write = |now: &Value| {
                Some(now) == before.as_ref()
                    || after
                        .as_ref()
                        .is_some_and(|after| after.says_the_same_as(now))
            };
            if held.get(key).is_none_or(is_from_write) {
                self.set(key, held.get(key));
            }
        }
    }

    fn set(&mut self, key: &Key, value: Option<&Value>) {
        let known = Arc::make_mut(&mut self.known);
        match value {
            Some(value) => known.insert(key.clone(), value.clone()),
            None => known.remove(key),
        };
    }
}
