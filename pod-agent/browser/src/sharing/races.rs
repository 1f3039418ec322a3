//! Rules for cookies that a site keeps renewing. They do no IO.
//!
//! Chromium cannot set a cookie on the condition that it has not changed. So a write from here and one from a site can
//! cross, and a renewal of an old token must not come out on top.

use std::collections::BTreeMap;

use agora_profile::{Cookie, Edit, Key, Millis, Value};

/// A later expiry is written only this long before the browser would drop the cookie.
const RENEWAL_LEAD: Millis = 60_000;
/// A cookie counts as one that its site keeps renewing for this long after a renewal.
const RENEWING: Millis = 60_000;
/// A reply that was on its way when a cookie was replaced has arrived within this long.
const IN_FLIGHT: Millis = 2000;

#[derive(Default)]
pub struct Races {
    /// When this browser's pages last renewed each cookie.
    renewed: BTreeMap<Key, Millis>,
    /// The values of such cookies that were replaced from here, and when.
    replaced: BTreeMap<Key, (Value, Millis)>,
    renewal_due_at: Option<Millis>,
}

impl Races {
    pub fn is_renewal_due(&self, now: Millis) -> bool {
        self.renewal_due_at.is_some_and(|at| at <= now)
    }

    /// Puts off the writes that only renew a cookie, since each might land on a token that a page has just been given.
    pub fn choose_writes(&mut self, writes: &mut Vec<Edit>, now: Millis) {
        let needed_at = |write: &Edit| {
            Some(expiry_before_renewal(write)?.saturating_sub(RENEWAL_LEAD)).filter(|at| *at > now)
        };
        self.renewal_due_at = writes.iter().filter_map(needed_at).min();
        writes.retain(|write| needed_at(write).is_none());
        for write in writes
            .iter()
            .filter(|write| self.renewed.contains_key(&write.key) && !is_renewal(write))
        {
            self.replaced.extend(
                write
                    .before
                    .clone()
                    .map(|old| (write.key.clone(), (old, now))),
            );
        }
    }

    /// Drops the edits that bring back a value which has just been replaced. It says whether there were any.
    pub fn choose_edits(&mut self, edits: &mut Vec<Edit>, now: Millis) -> bool {
        self.renewed.retain(|_, at| *at + RENEWING > now);
        self.replaced.retain(|_, (_, at)| *at + IN_FLIGHT > now);
        for edit in edits.iter().filter(|edit| is_renewal(edit)) {
            self.renewed.insert(edit.key.clone(), now);
        }
        let count = edits.len();
        edits.retain(|edit| match (self.replaced.get(&edit.key), &edit.after) {
            (Some((old, _)), Some(new)) => !old.says_the_same_as(new),
            (None, _) | (_, None) => true,
        });
        edits.len() < count
    }
}

fn is_renewal(edit: &Edit) -> bool {
    matches!((&edit.before, &edit.after), (Some(before), Some(after)) if before.says_the_same_as(after))
}

/// When the cookie runs out as it is, if all that `write` does is to put that off.
fn expiry_before_renewal(write: &Edit) -> Option<Millis> {
    let (Some(Value::Cookie(old)), Some(Value::Cookie(new))) = (&write.before, &write.after) else {
        return None;
    };
    let renewed = Cookie {
        expires: new.expires,
        ..Cookie::clone(old)
    };
    let expires = old.expires?;
    (renewed == **new && new.expires > old.expires).then_some(expires.saturating_mul(1000))
}

#[cfg(test)]
mod tests {
    use agora_profile::CookieName;

    use super::*;

    /// Each side is a token and the second at which it runs out.
    fn edit(before: Option<(&str, u64)>, after: Option<(&str, u64)>) -> Edit {
        let cookie = |(value, expires): (&str, u64)| {
            let cookie = Cookie {
                value: value.into(),
                expires: Some(expires),
                ..Cookie::default()
            };
            Value::Cookie(cookie.into())
        };
        Edit {
            key: Key::Cookie(CookieName::default()),
            before: before.map(cookie),
            after: after.map(cookie),
        }
    }

    #[test]
    fn a_renewal_is_written_only_when_the_cookie_is_about_to_run_out() {
        let mut races = Races::default();
        let renewal = edit(Some(("one", 1000)), Some(("one", 2000)));
        let mut writes = vec![renewal.clone()];
        races.choose_writes(&mut writes, 0);
        assert!(
            writes.is_empty() && !races.is_renewal_due(939_000) && races.is_renewal_due(940_000)
        );

        let mut writes = vec![renewal, edit(Some(("one", 9000)), Some(("one", 8000)))];
        races.choose_writes(&mut writes, 940_000);
        assert!(writes.len() == 2 && !races.is_renewal_due(u64::MAX));
    }

    #[test]
    fn a_renewal_that_was_on_its_way_does_not_undo_a_sign_out_but_a_later_sign_in_does() {
        let mut races = Races::default();
        let comes_back = || vec![edit(None, Some(("one", 1002)))];
        races.choose_writes(&mut vec![edit(Some(("one", 1000)), None)], 0);
        assert!(
            !races.choose_edits(&mut comes_back(), 100),
            "this site does not renew"
        );

        races.choose_edits(
            &mut vec![edit(Some(("one", 1000)), Some(("one", 1001)))],
            1000,
        );
        races.choose_writes(&mut vec![edit(Some(("one", 1001)), None)], 1500);
        assert!(races.choose_edits(&mut comes_back(), 1600));
        assert!(!races.choose_edits(&mut comes_back(), 3600));
    }
}
