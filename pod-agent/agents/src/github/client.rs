//! Requests to one repository's API, and the pages of its lists.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use agora_api::agents::Secret;
use jiff::Timestamp;
use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::forge::Credential;
use super::trouble::trouble;
use super::{AppTokens, Forge, Person, Trouble};
use crate::outside::Http;
use crate::text::head;

/// A list is read up to this many pages of 100.
const PAGES: usize = 100;
/// This is more than a page of 100 of the longest texts that GitHub takes, so no stranger can make a list unreadable.
const REPLY_BYTES: usize = 48 << 20;
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Client {
    pub(super) forge: Forge,
    pub(super) http: Http,
    pub(super) app_tokens: Arc<AppTokens>,
}

/// What the host says of a connection that works.
#[derive(Clone)]
pub struct Queue {
    /// Issue numbers mean something only within it. It outlasts a renaming of the repository.
    pub name: String,
    /// Whose issues it holds.
    pub login: String,
    pub repository: RepositoryFacts,
}

#[derive(Clone, Deserialize)]
pub struct RepositoryFacts {
    id: u64,
    pub full_name: String,
    #[serde(default)]
    pub default_branch: String,
    #[serde(default)]
    pub clone_url: String,
}

/// A success, or a refusal of this one request.
pub(super) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Vec<u8>,
}

pub struct Pages<'a, T> {
    client: &'a Client,
    next: Option<Url>,
    read: usize,
    /// The host's time when it gave the first page.
    began_at: Option<Timestamp>,
    items: PhantomData<fn() -> T>,
}

impl Client {
    pub fn new(forge: Forge, http: Http, app_tokens: Arc<AppTokens>) -> Self {
        Self {
            forge,
            http,
            app_tokens,
        }
    }

    pub async fn queue(&self) -> Result<Queue, Trouble> {
        let login = match &self.forge.assignee {
            Some(assignee) => assignee.clone(),
            None => self.owner_of_token().await?,
        };
        let repository: RepositoryFacts = self.get("").await?;
        let api = self.forge.api.to_lowercase();
        Ok(Queue {
            name: format!("{api}/repositories/{}", repository.id),
            login,
            repository,
        })
    }

    /// The token that requests carry now. Git takes it too.
    pub async fn token(&self) -> Result<Secret, Trouble> {
        match &self.forge.credential {
            Credential::Token(token) => Ok(token.clone()),
            Credential::App(app) => Ok(self.installation_token(app).await?.token),
        }
    }

    async fn owner_of_token(&self) -> Result<String, Trouble> {
        if matches!(self.forge.credential, Credential::Token(_)) {
            let reply = self.send(Method::GET, self.url("/user")?, None).await?;
            if reply.status != StatusCode::FORBIDDEN {
                return Ok(head(&reply.json::<Person>()?.login, 100).into());
            }
        }
        Err(Trouble::Refused(
            "no issue can be assigned to a GitHub App; name the account whose issues it works on \
             in the host connection's `assignee`"
                .into(),
        ))
    }

    pub(super) fn url(&self, path: &str) -> Result<Url, Trouble> {
        Url::parse(&format!("{}{path}", self.forge.api))
            .map_err(|error| Trouble::Refused(error.to_string()))
    }

    pub(super) fn repository_url(&self, path: &str) -> Result<Url, Trouble> {
        self.url(&format!("/repos/{}{path}", self.forge.repository))
    }

    /// `path` starts at the repository.
    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Trouble> {
        let url = self.repository_url(path)?;
        self.send(Method::GET, url, None).await?.json()
    }

    /// `path` starts at the repository.
    pub(super) fn pages<T>(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Pages<'_, T>, Trouble> {
        let mut url = self.repository_url(path)?;
        url.query_pairs_mut()
            .extend_pairs(query)
            .append_pair("per_page", "100");
        Ok(Pages {
            client: self,
            next: Some(url),
            read: 0,
            began_at: None,
            items: PhantomData,
        })
    }

    pub(super) async fn send(
        &self,
        method: Method,
        url: Url,
        body: Option<&Value>,
    ) -> Result<Reply, Trouble> {
        let token = self.token().await?;
        let reply = self
            .send_as(&token, method.clone(), url.clone(), body)
            .await?;
        // An App's token can be revoked while the App itself is still good.
        if reply.status == StatusCode::UNAUTHORIZED && self.app_tokens.forget(&token) {
            let token = self.token().await?;
            return self.send_as(&token, method, url, body).await?.untroubled();
        }
        reply.untroubled()
    }

    pub(super) async fn send_as(
        &self,
        token: &Secret,
        method: Method,
        url: Url,
        body: Option<&Value>,
    ) -> Result<Reply, Trouble> {
        let unavailable = |error| Trouble::Unavailable(self.http.explain(&error).message);
        let mut request = self
            .http
            .client
            .request(method, url)
            .bearer_auth(token.expose())
            .timeout(PATIENCE)
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", "2022-11-28");
        if let Some(body) = body {
            request = request.json(body);
        }
        let mut reply = request.send().await.map_err(unavailable)?;
        if let Some(stopped) = self.http.stopped_at_proxy(&reply) {
            return Err(Trouble::Unavailable(stopped.message));
        }
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await.map_err(unavailable)? {
            body.extend_from_slice(&chunk);
            if body.len() > REPLY_BYTES {
                return Err(Trouble::Unavailable("its reply is over 48 MiB".into()));
            }
        }
        Ok(Reply {
            status: reply.status(),
            headers: reply.headers().clone(),
            body,
        })
    }
}

impl Reply {
    pub fn untroubled(self) -> Result<Self, Trouble> {
        if self.status.is_success() {
            return Ok(self);
        }
        let body = String::from_utf8_lossy(&self.body);
        match trouble(self.status, &self.headers, &body, Timestamp::now()) {
            Some(trouble) => Err(trouble),
            None => Ok(self),
        }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Trouble> {
        if !self.status.is_success() {
            return Err(Trouble::Refused(format!(
                "{}; check the repository, and that the token may read its issues and pull requests",
                self.refusal()
            )));
        }
        serde_json::from_slice(&self.body).map_err(|_| {
            Trouble::Refused("the reply is not GitHub's; check the API's address".into())
        })
    }

    /// The status of a refusal, with GitHub's reasons.
    pub fn refusal(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let mut reasons = Vec::from_iter(body["message"].as_str().map(String::from));
        for error in body["errors"].as_array().into_iter().flatten() {
            let word = |key| error[key].as_str().unwrap_or_default();
            reasons.push(match error.as_str().or(error["message"].as_str()) {
                Some(message) => message.into(),
                None => format!("{} is {}", word("field"), word("code")),
            });
        }
        match reasons.join(": ") {
            reasons if reasons.is_empty() => format!("GitHub answered {}", self.status),
            reasons => format!(
                "GitHub answered {} ({})",
                self.status.as_u16(),
                head(&reasons, 500)
            ),
        }
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn date(&self) -> Option<Timestamp> {
        let date = jiff::fmt::rfc2822::parse(self.header("date")?).ok()?;
        Some(date.timestamp())
    }

    fn next_page(&self) -> Option<Url> {
        let mut links = self
            .header("link")?
            .split('<')
            .filter_map(|link| link.split_once('>'));
        let (address, _) = links.find(|(_, relation)| relation.contains("rel=\"next\""))?;
        address.parse().ok()
    }
}

impl<T: DeserializeOwned> Pages<'_, T> {
    /// `None` after the last page, and after [`PAGES`] of them.
    pub async fn next(&mut self) -> Result<Option<Vec<T>>, Trouble> {
        let Some(url) = self.next.clone().filter(|_| self.read < PAGES) else {
            return Ok(None);
        };
        let reply = self.client.send(Method::GET, url.clone(), None).await?;
        let items = reply.json()?;
        self.read += 1;
        self.began_at = self.began_at.or(reply.date());
        self.next = reply.next_page();
        if self
            .next
            .as_ref()
            .is_some_and(|next| next.origin() != url.origin())
        {
            return Err(Trouble::Refused(
                "the host's next page is on another host".into(),
            ));
        }
        Ok(Some(items))
    }

    pub async fn all(mut self) -> Result<Vec<T>, Trouble> {
        let mut all = Vec::new();
        while let Some(items) = self.next().await? {
            all.extend(items);
        }
        Ok(all)
    }

    /// Whether there were more pages than are read.
    pub fn is_cut_short(&self) -> bool {
        self.read == PAGES && self.next.is_some()
    }

    /// The time by the host's own clock, which is the one that stamps the items.
    pub fn began_at(&self) -> Timestamp {
        self.began_at.unwrap_or_else(Timestamp::now)
    }
}
