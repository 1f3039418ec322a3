//! Cookies as Chromium's debugger lists them, which is also how `agora-cookies.json` has them.

use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Folder;
use crate::{Cookie, CookieName, Key, Logins, Rank, Value};

pub const FILE: &str = "agora-cookies.json";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Listed {
    name: String,
    value: String,
    domain: String,
    path: String,
    /// Chromium lists a session cookie with -1, and it must be set with none.
    #[serde(skip_serializing_if = "Option::is_none")]
    expires: Option<f64>,
    http_only: bool,
    secure: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    same_site: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_scheme: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_port: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    partition_key: Option<Partition>,
    #[serde(skip_serializing)]
    partition_key_opaque: Option<bool>,
    /// A list shows this by its order.
    #[serde(skip)]
    pub rank: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Partition {
    top_level_site: String,
    has_cross_site_ancestor: bool,
}

impl Listed {
    /// Gives `None` for anything but a cookie.
    pub fn of(key: &Key, value: &Value) -> Option<Self> {
        let (Key::Cookie(name), Value::Cookie(cookie)) = (key.clone(), value) else {
            return None;
        };
        let cookie = Cookie::clone(cookie);
        Some(Self {
            name: name.name,
            value: cookie.value,
            domain: name.domain,
            path: name.path,
            expires: cookie.expires.map(|seconds| seconds as f64),
            http_only: cookie.http_only,
            secure: cookie.secure,
            same_site: cookie.same_site,
            priority: cookie.priority,
            source_scheme: cookie.source_scheme,
            source_port: cookie.source_port,
            partition_key: name
                .partition
                .map(|(top_level_site, has_cross_site_ancestor)| Partition {
                    top_level_site,
                    has_cross_site_ancestor,
                }),
            partition_key_opaque: None,
            rank: cookie.rank.0,
        })
    }

    pub fn is_secure(&self) -> bool {
        self.secure
    }

    /// Setting this deletes the cookie.
    pub fn expired(self) -> Self {
        Self {
            expires: Some(1.0),
            ..self
        }
    }

    fn into_login(self) -> Option<(Key, Value)> {
        // A credentialless frame's cookie has a partition that cannot be named. Set without it, the cookie would
        // replace the site's own of the same name.
        if self.partition_key_opaque.is_some() && self.partition_key.is_none() {
            return None;
        }
        let name = CookieName {
            domain: self.domain,
            path: self.path,
            name: self.name,
            partition: self
                .partition_key
                .map(|key| (key.top_level_site, key.has_cross_site_ancestor)),
        };
        let cookie = Cookie {
            value: self.value,
            expires: self
                .expires
                .filter(|seconds| *seconds >= 0.0)
                .map(|seconds| seconds as u64),
            http_only: self.http_only,
            secure: self.secure,
            same_site: self.same_site,
            priority: self.priority,
            source_scheme: self.source_scheme,
            source_port: self.source_port,
            rank: Rank(self.rank),
        };
        Some((Key::Cookie(name), Value::Cookie(Arc::new(cookie))))
    }
}

/// One cookie that cannot be read does not cost the others.
pub fn from_list(list: &[Box<RawValue>]) -> Logins {
    let read = |(rank, cookie): (u64, &RawValue)| {
        let listed = serde_json::from_str(cookie.get()).ok()?;
        Listed { rank, ..listed }.into_login()
    };
    (0..)
        .zip(list.iter().map(Box::as_ref))
        .filter_map(read)
        .collect()
}

/// The cookies in the folder's file, if it has one.
pub async fn read(folder: &impl Folder) -> io::Result<Logins> {
    #[derive(Deserialize)]
    struct Saved {
        cookies: Vec<Box<RawValue>>,
    }
    match folder.read(FILE).await {
        Ok(bytes) => Ok(from_list(&serde_json::from_slice::<Saved>(&bytes)?.cookies)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Logins::new()),
        Err(error) => Err(error),
    }
}
