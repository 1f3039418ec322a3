//! The workspace's credentials, and who may use which where.

use std::collections::VecDeque;
use std::sync::Arc;

use agora_api::link::DeclaredCredential;
use agora_api::{Code, Credential, CursorId, Error, MAX_CREDENTIALS, OriginRule, Result};
use jiff::{SignedDuration, Timestamp};
use parking_lot::RwLock;
use url::Url;

use crate::entry::{Entry, Stored, listed};
use crate::hiding::Hider;
use crate::reference::{PASSWORD, Reference, USERNAME};

/// A site may still repeat a value after its Secret has changed, so this many earlier ones stay hidden.
const MAX_RETIRED: usize = 256;
/// No site takes a code for longer. Hiding it for ever would hide other numbers too.
const CODE_LIFE: SignedDuration = SignedDuration::from_mins(5);
const MAX_CODES: usize = 256;

/// What a reference stands for at one moment, for one origin.
pub struct Value {
    pub text: String,
    pub is_typed: bool,
    pub origins: Vec<OriginRule>,
}

type Grants = dyn Fn(&CursorId, &str) -> bool + Send + Sync;

#[derive(Clone)]
pub struct Keyring {
    is_granted: Arc<Grants>,
    held: Arc<RwLock<Held>>,
}

#[derive(Default)]
struct Held {
    declared: Vec<DeclaredCredential>,
    entries: Vec<Entry>,
    retired: VecDeque<String>,
    /// The one-time codes that sites were given, oldest first.
    codes: VecDeque<(String, Timestamp)>,
    /// Hides the present and the retired values. It is dear to make, so the codes have their own.
    lasting: Hider,
    of_codes: Hider,
}

impl Keyring {
    /// `is_granted` says whether a cursor may use the credential of a name.
    pub fn new(is_granted: impl Fn(&CursorId, &str) -> bool + Send + Sync + 'static) -> Self {
        Self {
            is_granted: Arc::new(is_granted),
            held: Arc::default(),
        }
    }

    pub fn declare(&self, declared: &[DeclaredCredential]) {
        let mut held = self.held.write();
        if held.declared == declared {
            return;
        }
        let earlier: Vec<_> = held.entries.iter().flat_map(Entry::secrets).collect();
        held.declared = declared.to_vec();
        held.entries = declared
            .iter()
            .take(MAX_CREDENTIALS)
            .map(Entry::new)
            .collect();
        let present: Vec<_> = held.entries.iter().flat_map(Entry::secrets).collect();
        held.retired.extend(earlier);
        held.retired.retain(|secret| !present.contains(secret));
        let excess = held.retired.len().saturating_sub(MAX_RETIRED);
        held.retired.drain(..excess);
        held.lasting = Hider::of(present.iter().chain(&held.retired));
    }

    pub fn list(&self) -> Vec<Credential> {
        self.held
            .read()
            .entries
            .iter()
            .map(Entry::describe)
            .collect()
    }

    /// Those that `cursor` may use.
    pub fn list_for(&self, cursor: &CursorId) -> Vec<Credential> {
        let mut all = self.list();
        all.retain(|credential| (self.is_granted)(cursor, &credential.name));
        all
    }

    /// Refuses a reference that `cursor` could use nowhere.
    pub fn check(&self, cursor: &CursorId, reference: &Reference) -> Result<()> {
        self.check_grant(cursor, &reference.name)?;
        let held = self.held.read();
        held.entry(&reference.name)?
            .stored(&reference.key)
            .map(drop)
    }

    /// The value that the site at `url` may be given now. A one-time code is hidden from here on.
    pub fn value_for(
        &self,
        cursor: &CursorId,
        reference: &Reference,
        url: &Url,
        now: Timestamp,
    ) -> Result<Value> {
        self.check_grant(cursor, &reference.name)?;
        let mut held = self.held.write();
        let entry = held.entry(&reference.name)?;
        let text = match entry.stored(&reference.key)? {
            Stored::Text(text) => text.clone(),
            Stored::Seed(seed) => seed.code_at(now),
        };
        entry.check_origin(url)?;
        let value = Value {
            text,
            is_typed: entry.is_typed,
            origins: entry.origins.clone(),
        };
        if reference.is_code() {
            held.hide_code(&value.text, now);
        }
        Ok(value)
    }

    /// The name of the first credential with which `cursor` can answer a challenge from `url`.
    pub fn login_for(&self, cursor: &CursorId, url: &Url) -> Option<String> {
        let fits = |entry: &&Entry| {
            entry.origins.iter().any(|rule| rule.admits(url))
                && entry.stored(USERNAME).is_ok()
                && entry.stored(PASSWORD).is_ok()
        };
        let names: Vec<_> = {
            let held = self.held.read();
            let fitting = held.entries.iter().filter(fits);
            fitting.map(|entry| entry.name.clone()).collect()
        };
        names
            .into_iter()
            .find(|name| (self.is_granted)(cursor, name))
    }

    /// Takes every secret value out of text. It costs nothing in a workspace without credentials.
    pub fn hider(&self, now: Timestamp) -> Hider {
        let is_stale = |(_, given): &(String, Timestamp)| now.duration_since(*given) > CODE_LIFE;
        if self.held.read().codes.front().is_some_and(is_stale) {
            let mut held = self.held.write();
            held.codes.retain(|code| !is_stale(code));
            held.of_codes = Hider::of(held.codes.iter().map(|(code, _)| code));
        }
        let held = self.held.read();
        held.lasting.and(&held.of_codes)
    }

    /// Grants are asked about with no lock held, since their keeper may be waiting for this one.
    fn check_grant(&self, cursor: &CursorId, name: &str) -> Result<()> {
        if (self.is_granted)(cursor, name) {
            return Ok(());
        }
        let own: Vec<_> = self
            .list_for(cursor)
            .into_iter()
            .map(|it| it.name)
            .collect();
        Err(Error::new(
            Code::Forbidden,
            format!(
                "this cursor has not been granted the credential {name:.80?}; it may use {}",
                listed(&own)
            ),
        ))
    }
}

/// What a keyring would list for `declared`. It makes no hider, so it is cheap.
pub fn describe(declared: &DeclaredCredential) -> Credential {
    Entry::new(declared).describe()
}

impl Held {
    fn entry(&self, name: &str) -> Result<&Entry> {
        let missing = || {
            let message = format!("this workspace has no credential named {name:.80?}");
            Error::new(Code::NotFound, message)
        };
        let entry = self.entries.iter().find(|entry| entry.name == name);
        entry.ok_or_else(missing)
    }

    fn hide_code(&mut self, code: &str, now: Timestamp) {
        if self.codes.iter().any(|(known, _)| known == code) {
            return;
        }
        if self.codes.len() == MAX_CODES {
            self.codes.pop_front();
        }
        self.codes.push_back((code.into(), now));
        self.of_codes = Hider::of(self.codes.iter().map(|(code, _)| code));
    }
}

#[cfg(test)]
mod tests {
    use agora_api::agents::Secret;

    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn shop(values: &[(&str, &str)]) -> [DeclaredCredential; 1] {
        let pair = |(key, value): &(&str, &str)| (key.to_string(), Secret(value.to_string()));
        [DeclaredCredential {
            name: "shop".into(),
            origins: vec!["https://shop.example".into()],
            values: values.iter().map(pair).collect(),
            ..DeclaredCredential::default()
        }]
    }

    fn value(keyring: &Keyring, reference: &str) -> Result<String> {
        let url = Url::parse("https://shop.example/").unwrap();
        let value = keyring.value_for(&"a".into(), &Reference::parse(reference)?, &url, NOW)?;
        Ok(value.text)
    }

    #[test]
    fn a_value_loses_the_line_break_of_its_file_and_keeps_its_spaces() {
        let keyring = Keyring::new(|_, _| true);
        keyring.declare(&shop(&[("password", "\u{feff} open sesame \r\n")]));
        assert_eq!(value(&keyring, "shop.password").unwrap(), " open sesame ");
    }

    #[test]
    fn keys_count_in_capitals_too_and_a_misplaced_typed_is_pointed_out() {
        let keyring = Keyring::new(|_, _| true);
        keyring.declare(&shop(&[("TOTP", "GEZDGNBVGY3TQOJQ"), ("typed", "true")]));
        assert_eq!(value(&keyring, "shop.totp").unwrap().len(), 6);
        assert_eq!(value(&keyring, "shop.TOTP").unwrap().len(), 6);
        assert!(
            keyring.list()[0]
                .problem
                .as_ref()
                .unwrap()
                .contains("beside origins")
        );
    }

    #[test]
    fn one_bad_key_leaves_the_others_usable_and_is_not_quoted() {
        let keyring = Keyring::new(|_, _| true);
        keyring.declare(&shop(&[("password", "sesame-1"), ("totp", "sesame-1!")]));
        assert!(value(&keyring, "shop.password").is_ok());
        let refusal = value(&keyring, "shop.totp").unwrap_err().message;
        assert!(refusal.contains("its totp is neither") && !refusal.contains("sesame"));
        assert!(keyring.list()[0].problem.is_some());
    }

    #[test]
    fn an_earlier_value_stays_hidden_and_a_code_only_while_it_could_be_used() {
        let keyring = Keyring::new(|_, _| true);
        keyring.declare(&shop(&[
            ("username", "annabel"),
            ("password", "first-sesame"),
        ]));
        keyring.declare(&shop(&[("totp", "GEZDGNBVGY3TQOJQ")]));
        let code = value(&keyring, "shop.totp").unwrap();
        let text = format!("annabel first-sesame {code}");
        assert_eq!(keyring.hider(NOW).hide(&text), "annabel [hidden] [hidden]");
        let later = keyring.hider(NOW + CODE_LIFE * 2);
        assert_eq!(later.hide(&text), format!("annabel [hidden] {code}"));
    }
}
