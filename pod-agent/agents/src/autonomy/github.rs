//! The queue: a repository's open issues that are assigned to the token's owner, oldest first.

use std::time::Duration;

use agora_api::agents::{HostConnection, Secret};
use agora_api::{Error, Result};
use jiff::{SignedDuration, Timestamp};
use reqwest::header::HeaderMap;
use reqwest::{StatusCode, Url};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::outside::Http;
use crate::text::head;

pub const GITHUB: &str = "https://api.github.com";
const PAGES: usize = 100;
const PAGE_BYTES: usize = 16 << 20;
const PATIENCE: Duration = Duration::from_secs(20);
/// What GitHub asks of a client that is limited and not told for how long.
const DEFAULT_PAUSE: SignedDuration = SignedDuration::from_secs(60);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(2);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trouble {
    /// Asking again will not help until someone changes the connection.
    Refused(String),
    Limited(Timestamp),
    Unavailable(String),
}

impl std::fmt::Display for Trouble {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Refused(why) => f.write_str(why),
            Self::Limited(until) => write!(
                f,
                "GitHub's rate limit holds until {}",
                until.strftime("%H:%M:%S UTC on %-d %B")
            ),
            Self::Unavailable(why) => write!(f, "GitHub is unavailable: {why}"),
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub html_url: String,
    pull_request: Option<IgnoredAny>,
}

/// What the host says of a connection that works.
#[derive(Clone)]
pub struct Queue {
    /// Issue numbers mean something only within it. It outlasts a renaming of the repository.
    pub name: String,
    /// The token's owner.
    pub login: String,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Forge {
    api: String,
    repository: String,
    token: Secret,
}

impl Forge {
    pub fn new(connection: &HostConnection) -> Result<Self> {
        let api = connection
            .url
            .as_deref()
            .unwrap_or(GITHUB)
            .trim_end_matches('/');
        let is_plain = |url: Url| {
            matches!(url.scheme(), "http" | "https")
                && !url.authority().contains('@')
                && url.query().is_none()
        };
        if api.len() > 2048 || !Url::parse(api).is_ok_and(is_plain) {
            return Err(Error::invalid(
                "the url must be an API's http or https address, such as https://HOST/api/v3, without credentials",
            ));
        }
        let is_name = |name: &str| {
            (1..=100).contains(&name.len())
                && !matches!(name, "." | "..")
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        };
        if !connection
            .repository
            .split_once('/')
            .is_some_and(|(owner, name)| is_name(owner) && is_name(name))
        {
            return Err(Error::invalid(format!(
                "repository must be owner/name, not {:.80?}",
                connection.repository
            )));
        }
        let is_token = |token: &Secret| {
            (1..=4096).contains(&token.expose().len())
                && token.expose().bytes().all(|byte| byte.is_ascii_graphic())
        };
        let token = connection
            .token
            .clone()
            .filter(is_token)
            .ok_or_else(|| Error::invalid("the host connection needs a token, as one word"))?;
        // People know GitHub by its site, whose API is elsewhere.
        let api = if api == "https://github.com" {
            GITHUB
        } else {
            api
        };
        Ok(Self {
            api: api.into(),
            repository: connection.repository.clone(),
            token,
        })
    }

    pub async fn queue(&self, http: &Http) -> Result<Queue, Trouble> {
        #[derive(Deserialize)]
        struct User {
            login: String,
        }
        #[derive(Deserialize)]
        struct Repository {
            id: u64,
        }
        let (user, _) = self.get::<User>(http, self.url("/user")?).await?;
        let (Repository { id }, _) = self
            .get(http, self.url(&format!("/repos/{}", self.repository))?)
            .await?;
        let name = format!("{}/repositories/{id}", self.api.to_lowercase());
        Ok(Queue {
            name,
            login: head(&user.login, 100).into(),
        })
    }

    pub async fn oldest(
        &self,
        http: &Http,
        login: &str,
        wanted: impl Fn(u64) -> bool,
    ) -> Result<Option<Issue>, Trouble> {
        let mut url = self.url(&format!(
            "/repos/{}/issues?state=open&sort=created&direction=asc&per_page=100",
            self.repository
        ))?;
        url.query_pairs_mut().append_pair("assignee", login);
        for _ in 0..PAGES {
            let (issues, next) = self.get::<Vec<Issue>>(http, url.clone()).await?;
            let found = issues
                .into_iter()
                .find(|issue| issue.pull_request.is_none() && wanted(issue.number));
            match next {
                Some(next) if found.is_none() && next.origin() == url.origin() => url = next,
                Some(_) if found.is_none() => {
                    return Err(Trouble::Refused(
                        "the host's next page is on another host".into(),
                    ));
                }
                _ => return Ok(found),
            }
        }
        Err(Trouble::Refused(format!(
            "the first {PAGES} pages of assigned issues are all dealt with; close them"
        )))
    }

    fn url(&self, path: &str) -> Result<Url, Trouble> {
        Url::parse(&format!("{}{path}", self.api))
            .map_err(|error| Trouble::Refused(error.to_string()))
    }

    async fn get<T: DeserializeOwned>(
        &self,
        http: &Http,
        url: Url,
    ) -> Result<(T, Option<Url>), Trouble> {
        let unavailable =
            |error: reqwest::Error| Trouble::Unavailable(http.explain(&error).message);
        let request = http
            .client
            .get(url.clone())
            .bearer_auth(self.token.expose())
            .timeout(PATIENCE);
        let request = request
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28");
        let (mut reply, mut body) = (request.send().await.map_err(unavailable)?, Vec::new());
        while let Some(chunk) = reply.chunk().await.map_err(unavailable)? {
            body.extend_from_slice(&chunk);
            if body.len() > PAGE_BYTES {
                return Err(Trouble::Unavailable("its reply is over 16 MiB".into()));
            }
        }
        if !reply.status().is_success() {
            return Err(trouble(
                reply.status(),
                reply.headers(),
                &String::from_utf8_lossy(&body),
                Timestamp::now(),
            ));
        }
        let foreign =
            |_| Trouble::Refused("the reply is not GitHub's; check the API's address".into());
        Ok((
            serde_json::from_slice(&body).map_err(foreign)?,
            next_page(reply.headers()),
        ))
    }
}

fn trouble(status: StatusCode, headers: &HeaderMap, body: &str, now: Timestamp) -> Trouble {
    let number = |name| headers.get(name)?.to_str().ok()?.parse::<i64>().ok();
    let spent = number("x-ratelimit-remaining") == Some(0);
    let reset = number("x-ratelimit-reset")
        .filter(|_| spent)
        .map(|reset| reset.saturating_sub(now.as_second()));
    let pause = number("retry-after")
        .or(reset)
        .map(SignedDuration::from_secs);
    let limited = pause.is_some() || spent || body.contains("rate limit");
    match status.as_u16() {
        code if code == 429 || code == 403 && limited => Trouble::Limited(
            now + pause
                .unwrap_or(DEFAULT_PAUSE)
                .clamp(SignedDuration::from_secs(1), LONGEST_PAUSE),
        ),
        401 => Trouble::Refused("GitHub refused the token; replace it".into()),
        500.. | 408 => Trouble::Unavailable(format!("it answered {status}")),
        _ => Trouble::Refused(format!(
            "GitHub answered {status}; check the repository, and that the token may read its issues"
        )),
    }
}

/// GitHub asks that a client which is limited again wait longer each time, whatever the reply says.
pub fn backed_off(until: Timestamp, earlier_limits: u32, now: Timestamp) -> Timestamp {
    match earlier_limits {
        0 => until,
        _ => until.max(
            now + DEFAULT_PAUSE
                .saturating_mul(2i32.saturating_pow(earlier_limits))
                .min(LONGEST_PAUSE),
        ),
    }
}

fn next_page(headers: &HeaderMap) -> Option<Url> {
    let mut links = headers
        .get("link")?
        .to_str()
        .ok()?
        .split('<')
        .filter_map(|link| link.split_once('>'));
    links
        .find(|(_, relation)| relation.contains("rel=\"next\""))?
        .0
        .parse()
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rate_limits_are_told_from_refusals_and_honoured() {
        let judge = |status, headers: &[(&'static str, &str)], body| {
            let headers = headers
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect();
            match trouble(
                StatusCode::from_u16(status).unwrap(),
                &headers,
                body,
                Timestamp::UNIX_EPOCH,
            ) {
                Trouble::Limited(until) => Some(until.as_second()),
                _ => None,
            }
        };
        assert_eq!(
            judge(
                403,
                &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "900")],
                ""
            ),
            Some(900)
        );
        assert_eq!(
            judge(
                429,
                &[("retry-after", "7"), ("x-ratelimit-reset", "900")],
                ""
            ),
            Some(7)
        );
        assert_eq!(
            judge(403, &[], "You have exceeded a secondary rate limit"),
            Some(60)
        );
        assert_eq!(
            judge(429, &[("retry-after", "9223372036854775807")], ""),
            Some(7200)
        );
        assert_eq!(
            judge(
                403,
                &[
                    ("x-ratelimit-remaining", "12"),
                    ("x-ratelimit-reset", "900")
                ],
                "Forbidden"
            ),
            None
        );
    }

    #[test]
    fn a_limit_that_keeps_refusing_is_left_alone_for_longer_each_time() {
        let pause = |told, earlier| {
            backed_off(
                Timestamp::from_second(told).unwrap(),
                earlier,
                Timestamp::UNIX_EPOCH,
            )
            .as_second()
        };
        assert_eq!(
            [0, 1, 2, 3, u32::MAX].map(|earlier| pause(7, earlier)),
            [7, 120, 240, 480, 7200]
        );
        assert_eq!(pause(900, 1), 900);
    }
}
