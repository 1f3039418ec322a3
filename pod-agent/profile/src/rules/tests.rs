//! The merge rules, case by case and under random sequences of writes, kills and lost messages.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::master::Row;
use super::*;

fn cookie(name: &str) -> Key {
    Key::Cookie(CookieName {
        domain: "shop.example".into(),
        path: "/".into(),
        name: name.into(),
        partition: None,
    })
}

fn token(value: &str, expires: Option<u64>) -> Value {
    Value::Cookie(Arc::new(Cookie {
        value: value.into(),
        expires,
        ..Cookie::default()
    }))
}

/// A member, with its volume and its browser's cookies.
#[derive(Default)]
struct Desk {
    replica: Replica,
    stored_standing: Option<Standing>,
    stored: BTreeMap<Key, (Option<Entry>, Option<Entry>)>,
    browser: Logins,
}

/// A keeper with its volume, three members, and the time.
struct World {
    master: Master,
    stored_head: Head,
    stored_rows: BTreeMap<u64, Change>,
    desks: [Desk; 3],
    now: Millis,
}

#[derive(Clone, Copy, PartialEq)]
enum Reply {
    Arrives,
    IsLost,
}

impl World {
    fn new() -> Self {
        let mut world = Self {
            master: Master::default(),
            stored_head: Head::new("work".into()),
            stored_rows: BTreeMap::new(),
            desks: Default::default(),
            now: 1_000_000,
        };
        world.kill_keeper();
        for desk in 0..3 {
            world.kill_member(desk);
        }
        world.settle();
        world
    }

    /// A page sets or deletes a cookie, and the member notices.
    fn write(&mut self, desk: usize, key: &Key, value: Option<Value>) {
        self.now += 10;
        let desk = &mut self.desks[desk];
        let before = desk.browser.clone();
        match value {
            Some(value) => desk.browser.insert(key.clone(), value),
            None => desk.browser.remove(key),
        };
        for edit in edits(&before, &desk.browser) {
            desk.replica.record(&edit, self.now).unwrap();
        }
        desk.save();
    }

    fn exchange(&mut self, desk: usize, reply: Reply) {
        self.exchange_around(desk, reply, |_| {});
    }

    /// `meanwhile` happens while the answer is on its way.
    fn exchange_around(&mut self, desk: usize, reply: Reply, meanwhile: impl FnOnce(&mut Self)) {
        let replica = &self.desks[desk].replica;
        let sent = replica.batch();
        let own = replica
            .standing()
            .filter(|standing| standing.profile == self.master.id());
        let since = own.map(|standing| standing.position);
        let mut refusals = BTreeMap::new();
        for (place, change) in sent.iter().enumerate().filter(|_| since.is_some()) {
            if let Err(cause) = self.master.offer(change.clone(), self.now) {
                refusals.insert(place, cause.to_owned());
            }
        }
        self.save_keeper();
        let feed = self.master.feed(since);
        meanwhile(self);
        if reply == Reply::IsLost {
            return;
        }
        let standing = Standing {
            profile: self.master.id().into(),
            position: feed.position,
        };
        let changes = feed.rows.iter().map(|row| row.change.clone()).collect();
        let desk = &mut self.desks[desk];
        desk.replica
            .take_answer(&sent, &refusals, standing, feed.is_whole, changes);
        desk.save();
        if desk.replica.take_news().cookies {
            desk.browser = desk.replica.cookies(self.now);
        }
    }

    fn save_keeper(&mut self) {
        let Unsaved { head, rows } = self.master.take_unsaved();
        self.stored_head = head.unwrap_or(self.stored_head.clone());
        for (number, row) in rows {
            match row {
                Some(row) => self.stored_rows.insert(number, row.change.clone()),
                None => self.stored_rows.remove(&number),
            };
        }
    }

    fn kill_keeper(&mut self) {
        self.now += 1;
        let rows = self
            .stored_rows
            .clone()
            .into_iter()
            .map(|(number, change)| Row { number, change });
        self.master = Master::open(self.stored_head.clone(), rows.collect(), self.now as u32);
        self.save_keeper();
    }

    fn kill_member(&mut self, desk: usize) {
        let writer = desk as u32 + 1;
        let desk = &mut self.desks[desk];
        let (mut confirmed, mut unsent) = (Vec::new(), Vec::new());
        for (key, entries) in desk.stored.clone() {
            let change = |entry| Change {
                key: key.clone(),
                entry,
            };
            confirmed.extend(entries.0.map(change));
            unsent.extend(entries.1.map(change));
        }
        desk.replica = Replica::open(writer, desk.stored_standing.clone(), confirmed, unsent);
        desk.browser = desk.replica.cookies(self.now);
    }

    fn settle(&mut self) {
        for desk in [0, 1, 2, 0, 1] {
            self.exchange(desk, Reply::Arrives);
        }
    }

    /// What all three browsers hold, once they agree.
    fn agreed(&mut self, key: &Key) -> Option<Value> {
        self.settle();
        let [first, others @ ..] = &self.desks;
        for other in others {
            assert_eq!(other.browser, first.browser);
        }
        first.browser.get(key).cloned()
    }

    fn signed_in() -> (Self, Key) {
        let mut world = Self::new();
        let session = cookie("session");
        world.write(0, &session, Some(token("one", Some(2000))));
        assert_eq!(world.agreed(&session), Some(token("one", Some(2000))));
        (world, session)
    }
}

impl Desk {
    fn save(&mut self) {
        self.stored_standing = self.replica.standing().cloned();
        for (key, confirmed, unsent) in self.replica.take_unsaved() {
            self.stored.insert(key, (confirmed, unsent));
        }
    }
}

#[test]
fn the_latest_write_wins_whatever_is_killed_or_lost_and_nothing_echoes() {
    for seed in 0..300 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut world = World::new();
        let mut latest = Logins::new();
        let mut writes = 0;
        for step in 0..120 {
            let desk = random.random_range(0..3);
            let key = cookie(["a", "b", "c"][random.random_range(0..3)]);
            let value = token(&format!("token {step}"), None);
            match random.random_range(0..12) {
                0..=2 => {
                    world.write(desk, &key, Some(value.clone()));
                    latest.insert(key, value);
                    writes += 1;
                }
                3 | 4 if world.desks[desk].browser.contains_key(&key) => {
                    world.write(desk, &key, None);
                    latest.remove(&key);
                    writes += 1;
                }
                5 => {
                    world.exchange_around(desk, Reply::Arrives, |world| {
                        world.write(desk, &key, Some(value.clone()))
                    });
                    latest.insert(key, value);
                    writes += 1;
                }
                6 => world.exchange(desk, Reply::IsLost),
                7 => world.kill_keeper(),
                8 => world.kill_member(desk),
                _ => world.exchange(desk, Reply::Arrives),
            }
        }
        world.settle();
        for desk in &world.desks {
            assert_eq!(desk.browser, latest, "seed {seed}");
            assert!(!desk.replica.has_something_to_send(), "seed {seed}");
        }
        assert!(world.master.position().number <= writes, "seed {seed}");
    }
}

#[test]
fn nothing_deleted_comes_back_even_after_the_deletion_is_forgotten() {
    for seed in 0..300 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut world = World::new();
        let mut is_deleted = BTreeMap::new();
        for step in 0..120 {
            let desk = random.random_range(0..3);
            let key = cookie(["a", "b", "c"][random.random_range(0..3)]);
            let held = world.desks[desk].browser.get(&key).cloned();
            match (random.random_range(0..12), held) {
                (0 | 1, _) => {
                    world.write(desk, &key, Some(token(&format!("token {step}"), None)));
                    is_deleted.insert(key, false);
                }
                (2 | 3, Some(_)) => {
                    world.write(desk, &key, None);
                    is_deleted.insert(key, true);
                }
                (4 | 5, Some(Value::Cookie(held))) => {
                    world.write(desk, &key, Some(token(&held.value, Some(9000 + step))))
                }
                (6, _) => world.master.forget_deletions_down_to(0),
                (7, _) => world.kill_keeper(),
                (8, _) => world.kill_member(desk),
                (9, _) => world.exchange(desk, Reply::IsLost),
                _ => world.exchange(desk, Reply::Arrives),
            }
        }
        for (key, is_deleted) in is_deleted {
            let held = world.agreed(&key);
            assert!(!is_deleted || held.is_none(), "seed {seed}: {held:?}");
        }
    }
}

#[test]
fn renewing_an_old_token_undoes_neither_a_sign_out_nor_a_new_token() {
    for change in [None, Some(token("two", None))] {
        let (mut world, session) = World::signed_in();
        world.write(0, &session, change.clone());
        world.write(1, &session, Some(token("one", Some(3000))));
        world.exchange(1, Reply::Arrives);
        assert_eq!(world.agreed(&session), change);
    }
}

#[test]
fn a_renewal_travels_and_an_expiry_is_no_sign_out() {
    let (mut world, session) = World::signed_in();
    world.write(0, &session, Some(token("one", Some(3000))));
    world.now = 2_000_500;
    world.master.expire(world.now);
    world.write(1, &session, None);
    world.exchange(1, Reply::Arrives);
    assert_eq!(world.agreed(&session), Some(token("one", Some(3000))));
}

#[test]
fn a_member_brings_nothing_into_a_profile_that_was_erased() {
    let (mut world, session) = World::signed_in();
    world.write(0, &session, Some(token("unsent", None)));
    world.stored_head = Head::new("made again".into());
    world.stored_rows.clear();
    world.kill_keeper();
    assert_eq!(world.agreed(&session), None);
    assert_eq!(world.master.sites().len(), 0);
}

#[test]
fn members_follow_a_keeper_that_was_restored_from_a_backup() {
    let (mut world, session) = World::signed_in();
    let backup = (world.stored_head.clone(), world.stored_rows.clone());
    world.write(0, &session, Some(token("two", None)));
    world.exchange(0, Reply::Arrives);
    (world.stored_head, world.stored_rows) = backup;
    world.kill_keeper();
    world.write(1, &cookie("other"), Some(token("x", None)));
    world.exchange(1, Reply::Arrives);
    assert_eq!(world.agreed(&session), Some(token("one", Some(2000))));
    assert_eq!(world.agreed(&cookie("other")), Some(token("x", None)));
}

#[test]
fn a_stamp_from_the_future_does_not_outrank_later_writes() {
    let (mut world, session) = World::signed_in();
    let stamp = Stamp {
        at: u64::MAX,
        by: u32::MAX,
        renewed_at: u64::MAX,
    };
    let entry = Entry {
        stamp,
        value: Some(token("for ever", None)),
    };
    world
        .master
        .offer(
            Change {
                key: session.clone(),
                entry,
            },
            world.now,
        )
        .unwrap();
    world.write(1, &session, None);
    assert_eq!(world.agreed(&session), None);
}

#[test]
fn a_full_profile_refuses_by_name_and_keeps_room_for_cookies_and_deletions() {
    let (mut world, session) = World::signed_in();
    let large = Some(Value::Item("x".repeat(limits::ITEM_BYTES).into()));
    let item = |name: usize, before: &Option<Value>, after: &Option<Value>| Edit {
        key: Key::item("https://big.example", &format!("{name:02}")),
        before: before.clone(),
        after: after.clone(),
    };
    for name in 0..64 {
        world.desks[0]
            .replica
            .record(&item(name, &None, &large), world.now)
            .unwrap();
        world.exchange(0, Reply::Arrives);
    }
    let replica = &world.desks[0].replica;
    assert_eq!(
        replica.refusal().unwrap().1,
        "the profile's 64 MiB for local storage are full"
    );
    assert_eq!(replica.items("https://big.example").len(), 64);
    world.write(0, &session, Some(token("two", None)));
    assert_eq!(world.agreed(&session), Some(token("two", None)));

    let replica = &mut world.desks[0].replica;
    replica.record(&item(0, &large, &None), world.now).unwrap();
    replica.forget_refusals();
    world.settle();
    assert_eq!(world.desks[0].replica.refusal(), None);
    assert_eq!(
        world.desks[1].replica.items("https://big.example").len(),
        63
    );
}

#[test]
fn what_a_member_sends_cannot_name_another_file_or_a_page_of_the_browser() {
    let database = |suffix: &str| {
        let file = File {
            suffix: suffix.into(),
            contents: Fingerprint::of_bytes(b""),
            bytes: 0,
        };
        Key::database("https://shop.example").objection(Some(&Value::Database([file].into())))
    };
    assert_eq!(database(".indexeddb.blob/1/00/2"), None);
    for suffix in [
        ".indexeddb.blob/../../Preferences",
        "0.indexeddb.leveldb/CURRENT",
        "//x",
        "",
        "/..",
    ] {
        assert!(database(suffix).is_some(), "{suffix}");
    }
    for origin in [
        "chrome://settings",
        "file:///",
        "https://shop.example/path",
        "https://a@b",
        "https://",
        "",
    ] {
        assert!(Key::item(origin, "a").objection(None).is_some(), "{origin}");
    }
    assert!(
        cookie("a")
            .objection(Some(&Value::Item("".into())))
            .is_some()
    );
    assert!(
        cookie("a")
            .objection(Some(&token(&"x".repeat(9000), None)))
            .is_some()
    );
    assert!(Fingerprint::try_from("../profile.db".to_owned()).is_err());
}
