//! A connection to one repository on GitHub, whose settings have been checked.

use agora_api::agents::{GitHubApp, HostConnection, Repository, Secret};
use agora_api::{Error, Result};
use reqwest::Url;

pub const GITHUB: &str = "https://api.github.com";

#[derive(Clone, PartialEq, Eq)]
pub struct Forge {
    pub(super) api: String,
    pub(super) repository: String,
    pub(super) credential: Credential,
    pub(super) assignee: Option<String>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Credential {
    Token(Secret),
    App(GitHubApp),
}

impl Forge {
    pub fn new(connection: &HostConnection) -> Result<Self> {
        Ok(Self {
            api: checked_api(connection.url.as_deref().unwrap_or(GITHUB))?,
            repository: checked_repository(&connection.repository)?,
            credential: checked_credential(connection)?,
            assignee: checked_assignee(connection.assignee.as_deref().unwrap_or_default())?,
        })
    }

    /// Where `app` gets its tokens for a checkout. The loop's connection knows the API's address, if it has the same App.
    pub fn for_checkout(
        repository: &Repository,
        app: &GitHubApp,
        connection: Option<HostConnection>,
    ) -> Result<Self> {
        let url = Url::parse(&repository.url).map_err(|error| Error::invalid(error.to_string()))?;
        let api = match connection {
            Some(connection) if connection.app.as_ref() == Some(app) => connection.url,
            _ if url.host_str() == Some("github.com") => None,
            _ => Some(format!("{}/api/v3", url.origin().ascii_serialization())),
        };
        Self::new(&HostConnection {
            url: api,
            repository: url.path().trim_matches('/').trim_end_matches(".git").into(),
            token: None,
            app: Some(app.clone()),
            assignee: None,
        })
    }

    /// A rate limit belongs to the credential that met it.
    pub fn has_same_credential(&self, other: &Self) -> bool {
        self.credential == other.credential
    }

    /// Whether a token that an App gets for one is good for the other.
    pub(super) fn has_same_access(&self, other: &Self) -> bool {
        self.has_same_credential(other)
            && self.api == other.api
            && self.repository == other.repository
    }

    /// `repository`, with this connection's credential in place of its own.
    pub fn lend_to(&self, repository: &Repository) -> Repository {
        let (token, app) = match self.credential.clone() {
            Credential::Token(token) => (Some(token), None),
            Credential::App(app) => (None, Some(app)),
        };
        Repository {
            token,
            app,
            username: None,
            problem: None,
            ..repository.clone()
        }
    }
}

fn checked_api(url: &str) -> Result<String> {
    let api = url.trim_end_matches('/');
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
    // People know GitHub by its site, whose API is elsewhere.
    if api == "https://github.com" {
        return Ok(GITHUB.into());
    }
    Ok(api.into())
}

fn checked_repository(repository: &str) -> Result<String> {
    match repository.split_once('/') {
        Some((owner, name)) if is_name(owner) && is_name(name) => Ok(repository.into()),
        _ => Err(Error::invalid(format!(
            "repository must be owner/name, not {repository:.80?}"
        ))),
    }
}

fn checked_credential(connection: &HostConnection) -> Result<Credential> {
    let is_word = |text: &str| {
        (1..=4096).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
    };
    match (&connection.token, &connection.app) {
        (Some(_), Some(_)) => Err(Error::invalid(
            "the host connection has both a token and an App; give one of them",
        )),
        (Some(token), None) if is_word(token.expose()) => Ok(Credential::Token(token.clone())),
        (None, Some(app)) if is_name(app.id.trim()) => Ok(Credential::App(app.clone())),
        (None, Some(_)) => Err(Error::invalid(
            "the App's id must be its App ID or its client ID",
        )),
        (_, None) => Err(Error::invalid(
            "the host connection needs a token, as one word, or an App",
        )),
    }
}

fn checked_assignee(assignee: &str) -> Result<Option<String>> {
    match assignee.trim().trim_start_matches('@') {
        "" => Ok(None),
        // GitHub takes `none` to mean the issues that are assigned to nobody.
        login
            if is_name(login.trim_end_matches("[bot]")) && !login.eq_ignore_ascii_case("none") =>
        {
            Ok(Some(login.into()))
        }
        _ => Err(Error::invalid(format!(
            "assignee must be an account's login, not {assignee:.80?}"
        ))),
    }
}

/// Whether it can be the name of an account or a repository, and so is safe in a path.
pub(super) fn is_name(name: &str) -> bool {
    (1..=100).contains(&name.len())
        && !matches!(name, "." | "..")
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}
