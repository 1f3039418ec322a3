//! Reads and writes the cookies of a running Chromium. Those of isolated tabs are not among them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use agora_profile::folder::cookies::{self, Listed};
use agora_profile::{Edit, Key, Logins, Rank, Value, edits};
use chromiumoxide_cdp::cdp::browser_protocol::storage::{GetCookiesParams, SetCookiesParams};
use chromiumoxide_types::{Command, Method, MethodId};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::{Mutex, watch};
use tokio::time::{sleep, timeout};

use super::cdp::Session;
use super::events::{Nothing, decoded};
use super::wire::decode;
use crate::fault::Outcome;

/// Chromium forgets the session cookies within this long of the close of the last window's last tab.
const FORGETTING_TIME: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(20);

decoded! {
    Cookies { cookies: Box<RawValue> }
}

#[derive(Serialize)]
struct SetCookies<'a> {
    cookies: &'a [Listed],
}

impl Method for SetCookies<'_> {
    fn identifier(&self) -> MethodId {
        SetCookiesParams::IDENTIFIER.into()
    }
}

impl Command for SetCookies<'_> {
    type Response = Nothing;
}

pub struct Jar {
    browser: Session,
    latest: Mutex<Reading>,
    /// How many rescues are under way. Until they end, Chromium's cookies are not the true ones.
    rescues: watch::Sender<usize>,
}

#[derive(Default)]
struct Reading {
    /// Chromium's reply, which is cheaper to compare than to decode.
    text: String,
    cookies: Arc<Logins>,
}

impl Jar {
    pub fn new(browser: Session) -> Self {
        Self {
            browser,
            latest: Mutex::default(),
            rescues: watch::Sender::default(),
        }
    }

    /// The cookies as they were last read.
    pub async fn latest(&self) -> Arc<Logins> {
        self.latest.lock().await.cookies.clone()
    }

    /// Reads the cookies, unless a rescue is under way. It gives the same `Arc` for as long as they stay the same.
    pub async fn read(&self) -> Outcome<Option<Arc<Logins>>> {
        let mut latest = self.latest.lock().await;
        let list = self.list().await?;
        if *self.rescues.borrow() > 0 {
            return Ok(None);
        }
        if list.get() != latest.text {
            latest.cookies = Arc::new(ranked(parse(&list), &latest.cookies));
            list.get().clone_into(&mut latest.text);
        }
        Ok(Some(latest.cookies.clone()))
    }

    /// Gives Chromium these cookies and no others. Those that it has already cost nothing.
    pub async fn replace(&self, wanted: &Logins) -> Outcome<()> {
        let mut held = Arc::unwrap_or_clone(self.read_ranked_as(wanted).await?.unwrap_or_default());
        let differences = edits(&held, wanted);
        if differences.is_empty() {
            return Ok(());
        }
        // A cookie that is set now counts as new. So its namesakes are set afresh too, to keep their order.
        let names: BTreeSet<_> = differences.iter().map(|edit| name_of(&edit.key)).collect();
        let namesakes: Logins = held
            .extract_if(.., |key, _| names.contains(&name_of(key)))
            .collect();
        self.write(&edits(&namesakes, &Logins::new())).await?;
        self.write(&edits(&held, wanted)).await?;
        self.read_ranked_as(wanted).await.map(drop)
    }

    async fn read_ranked_as(&self, cookies: &Logins) -> Outcome<Option<Arc<Logins>>> {
        *self.latest.lock().await = Reading {
            text: String::new(),
            cookies: Arc::new(cookies.clone()),
        };
        self.read().await
    }

    pub async fn write(&self, edits: &[Edit]) -> Outcome<()> {
        let mut deleted = Vec::new();
        let mut set = Vec::new();
        for Edit { key, before, after } in edits {
            let listed = |value: &Option<Value>| Listed::of(key, value.as_ref()?);
            let (before, after) = (listed(before), listed(after));
            // Chromium lets only a secure cookie replace or shadow a secure one.
            let must_go = |old: &Listed| {
                after
                    .as_ref()
                    .is_none_or(|new| old.is_secure() && !new.is_secure())
            };
            deleted.extend(before.filter(must_go).map(Listed::expired));
            set.extend(after);
        }
        set.sort_by_key(|cookie| (cookie.is_secure(), cookie.rank));
        deleted.sort_by_key(|cookie| !cookie.is_secure());
        let cookies = [deleted, set].concat();
        if cookies.is_empty()
            || self
                .browser
                .send(SetCookies { cookies: &cookies })
                .await
                .is_ok()
        {
            return Ok(());
        }
        // One cookie that Chromium will not take must not cost the others.
        for cookies in cookies.chunks(1) {
            if let Err(error) = self.browser.send(SetCookies { cookies }).await {
                tracing::debug!(%error, "could not set a cookie");
            }
        }
        Ok(())
    }

    /// Stops reading at once. [`Self::rescue`] must follow.
    pub fn hold(&self) {
        self.rescues.send_modify(|count| *count += 1);
    }

    /// Puts back the session cookies that Chromium forgets as the profile's last window closes.
    pub async fn rescue(&self) {
        let outcome = timeout(2 * FORGETTING_TIME, self.put_back()).await;
        if !matches!(outcome, Ok(Ok(()))) && self.browser.is_connected() {
            tracing::warn!("could not keep the session cookies as the last window closed");
        }
        self.rescues.send_modify(|count| *count -= 1);
    }

    /// Waits until a page that loads would be sent with its cookies.
    pub async fn until_whole(&self) {
        let mut rescues = self.rescues.subscribe();
        drop(rescues.wait_for(|count| *count == 0).await);
    }

    async fn put_back(&self) -> Outcome<()> {
        // If Chromium still has them, they are newer than the last reading.
        let mut cookies = self.session_cookies().await?;
        if cookies.is_empty() {
            cookies = of_session(Logins::clone(&*self.latest().await));
        } else {
            let forgotten = async {
                while self
                    .session_cookies()
                    .await
                    .is_ok_and(|left| left.len() >= cookies.len())
                {
                    sleep(LOOK_EVERY).await;
                }
            };
            drop(timeout(FORGETTING_TIME, forgotten).await);
        }
        self.write(&edits(&Logins::new(), &cookies)).await
    }

    async fn session_cookies(&self) -> Outcome<Logins> {
        Ok(of_session(parse(&self.list().await?)))
    }

    async fn list(&self) -> Outcome<Box<RawValue>> {
        let Cookies { cookies } = self.browser.send_as(GetCookiesParams::default()).await?;
        Ok(cookies)
    }
}

fn parse(list: &RawValue) -> Logins {
    cookies::from_list(&decode::<Vec<_>>(list.get()).unwrap_or_default())
}

/// A cookie keeps its rank for as long as it keeps its value, as it keeps its age in Chromium. New ones come last.
fn ranked(mut cookies: Logins, earlier: &Logins) -> Logins {
    let after_all_earlier = agora_profile::now() * 1000;
    for (key, value) in &mut cookies {
        let Value::Cookie(cookie) = value else {
            continue;
        };
        Arc::make_mut(cookie).rank = match earlier.get(key) {
            Some(Value::Cookie(old)) if old.value == cookie.value => old.rank,
            _ => Rank(after_all_earlier + cookie.rank.0),
        };
    }
    cookies
}

fn name_of(key: &Key) -> Option<&str> {
    match key {
        Key::Cookie(cookie) => Some(&cookie.name),
        Key::Item { .. } | Key::Database { .. } => None,
    }
}

fn of_session(mut cookies: Logins) -> Logins {
    cookies.retain(|_, value| matches!(value, Value::Cookie(cookie) if cookie.expires.is_none()));
    cookies
}
