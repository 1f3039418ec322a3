//! The three things that a site keeps a login in, as keys and values.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

use super::{Millis, limits};

/// What a browser holds, or some part of that.
pub type Logins = BTreeMap<Key, Value>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Key {
    Cookie(CookieName),
    /// An item of local storage.
    Item {
        origin: String,
        name: String,
    },
    /// All the IndexedDB databases of one origin.
    Database {
        origin: String,
    },
}

/// All that tells one cookie from another.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CookieName {
    /// It starts with a dot if the cookie is for the subdomains too.
    pub domain: String,
    pub path: String,
    pub name: String,
    /// For a partitioned cookie, the top-level site and whether a frame of another site lies between.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partition: Option<(String, bool)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Value {
    Cookie(Arc<Cookie>),
    /// In an item's name and value, U+FFFD and four hex digits stand for half a surrogate pair, or for U+FFFD itself.
    Item(Arc<str>),
    Database(Arc<[File]>),
}

/// The attributes have Chromium's own words, which pass through unread.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cookie {
    pub value: String,
    /// In seconds since 1970. A session cookie has none.
    pub expires: Option<u64>,
    pub http_only: bool,
    pub secure: bool,
    pub same_site: Option<String>,
    pub priority: Option<String>,
    pub source_scheme: Option<String>,
    pub source_port: Option<i32>,
    #[serde(default)]
    pub rank: Rank,
}

/// A browser sends older cookies first, and a site that gets two of one name goes by that. So cookies are set in the
/// order of their ranks. Each browser ranks for itself, so a rank never makes two cookies differ.
#[derive(Debug, Clone, Copy, Default, Eq, Serialize, Deserialize)]
pub struct Rank(pub u64);

impl PartialEq for Rank {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// One file of an origin's databases. Its contents travel apart, so that only changed files do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    /// What follows the origin's own name in the path, such as `.indexeddb.leveldb/CURRENT`.
    pub suffix: String,
    pub contents: Fingerprint,
    pub bytes: u64,
}

/// A SHA-256 in URL-safe Base64, which is also safe as a file's name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Fingerprint(String);

impl Fingerprint {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(bytes)))
    }

    pub fn of(value: &impl Serialize) -> Self {
        Self::of_bytes(&serde_json::to_vec(value).expect("logins are plain data"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Fingerprint {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match BASE64_URL_SAFE_NO_PAD.decode(&text) {
            Ok(bytes) if bytes.len() == 32 => Ok(Self(text)),
            _ => Err("it is not a SHA-256 in URL-safe Base64"),
        }
    }
}

/// The origin of a web page's address. Other addresses have none that is shared.
pub fn origin_of(address: &str) -> Option<String> {
    let url = Url::parse(address).ok()?;
    matches!(url.scheme(), "http" | "https").then(|| url.origin().ascii_serialization())
}

impl Key {
    pub fn item(origin: &str, name: &str) -> Self {
        Self::Item {
            origin: origin.into(),
            name: name.into(),
        }
    }

    pub fn database(origin: &str) -> Self {
        Self::Database {
            origin: origin.into(),
        }
    }

    /// A cookie has none.
    pub fn origin(&self) -> Option<&str> {
        match self {
            Self::Cookie(_) => None,
            Self::Item { origin, .. } | Self::Database { origin } => Some(origin),
        }
    }

    /// The host that it belongs to.
    pub fn site(&self) -> &str {
        match self {
            Self::Cookie(cookie) => cookie.domain.trim_start_matches('.'),
            Self::Item { origin, .. } | Self::Database { origin } => {
                let (_, authority) = origin.split_once("://").unwrap_or_default();
                match authority.rsplit_once(':') {
                    Some((host, port)) if port.parse::<u16>().is_ok() => host,
                    _ => authority,
                }
            }
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Cookie(cookie) => {
                let partition = cookie.partition.as_ref().map_or(0, |(site, _)| site.len());
                cookie.domain.len() + cookie.path.len() + cookie.name.len() + partition
            }
            Self::Item { origin, name } => origin.len() + name.len(),
            Self::Database { origin } => origin.len(),
        }
    }

    /// Why a profile cannot hold `value` under this key. A member's changes are not trusted, and other members act on them.
    pub fn objection(&self, value: Option<&Value>) -> Option<&'static str> {
        let is_host = self.site().len() <= 253 && url::Host::parse(self.site()).is_ok();
        let is_origin = |origin: &str| origin_of(origin).as_deref() == Some(origin);
        if !is_host || !self.origin().is_none_or(is_origin) {
            return Some("it belongs to no web site");
        }
        let value_bytes = value.map_or(0, Value::bytes);
        match (self, value) {
            (Self::Cookie(_), None | Some(Value::Cookie(_))) => (self.bytes() + value_bytes
                > limits::COOKIE_BYTES)
                .then_some("a cookie is over 8 KiB"),
            (Self::Item { name, .. }, _) if name.len() > limits::ITEM_NAME_BYTES => {
                Some("the name of an item of local storage is over 4 KiB")
            }
            (Self::Item { .. }, None | Some(Value::Item(_))) => (value_bytes > limits::ITEM_BYTES)
                .then_some("an item of local storage is over 1 MiB"),
            (Self::Database { .. }, None) => None,
            (Self::Database { .. }, Some(Value::Database(files))) => File::objection(files),
            (_, Some(_)) => Some("its value is of another kind"),
        }
    }
}

impl File {
    /// The last is for a Chromium that keeps IndexedDB in SQLite.
    pub const FOLDER_SUFFIXES: [&str; 3] = [".indexeddb.leveldb", ".indexeddb.blob", ""];
    pub const TOO_LARGE: &str = "its IndexedDB is over 16 MiB or 256 files";

    fn objection(files: &[Self]) -> Option<&'static str> {
        let bytes = files
            .iter()
            .map(|file| file.bytes)
            .fold(0, u64::saturating_add);
        if files.len() > limits::DATABASE_FILES || bytes > limits::DATABASE_BYTES {
            return Some(Self::TOO_LARGE);
        }
        let are_inside = files.iter().all(Self::stays_in_its_folder);
        (!are_inside).then_some("a file of its IndexedDB has a path that is not allowed")
    }

    fn stays_in_its_folder(&self) -> bool {
        let Some((folder, rest)) = self.suffix.split_once('/') else {
            return false;
        };
        let is_plain = |name: &str| {
            let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
            !name.is_empty() && !name.starts_with('.') && name.chars().all(is_allowed)
        };
        Self::FOLDER_SUFFIXES.contains(&folder)
            && rest.len() <= 200
            && rest.split('/').all(is_plain)
    }
}

impl Value {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Cookie(cookie) => {
                let words = [&cookie.same_site, &cookie.priority, &cookie.source_scheme];
                cookie.value.len() + words.into_iter().flatten().map(String::len).sum::<usize>()
            }
            Self::Item(text) => text.len(),
            Self::Database(files) => files.iter().map(|file| file.suffix.len() + 100).sum(),
        }
    }

    pub fn has_expired(&self, now: Millis) -> bool {
        match self {
            Self::Cookie(cookie) => cookie.expires.is_some_and(|expires| expires <= now / 1000),
            Self::Item(_) | Self::Database(_) => false,
        }
    }

    /// Whether both hold the same secret. Many sites send a cookie again with each reply, only to put off its expiry.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Cookie(one), Self::Cookie(other)) => one.value == other.value,
            _ => self == other,
        }
    }

    pub fn files(&self) -> &[File] {
        match self {
            Self::Database(files) => files,
            Self::Cookie(_) | Self::Item(_) => &[],
        }
    }
}
