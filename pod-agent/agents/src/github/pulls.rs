//! Pull requests and their reviews.

use agora_api::agents::PullRequest;
use jiff::Timestamp;
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::client::Pages;
use super::forge::Credential;
use super::{Client, Comment, Queue, Trouble};
use crate::text::head;

#[derive(Debug, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub updated_at: Timestamp,
    pub head: Head,
    html_url: String,
    state: String,
}

#[derive(Debug, Deserialize)]
pub struct Head {
    #[serde(rename = "ref")]
    branch: String,
    pub sha: String,
}

#[derive(Serialize)]
pub struct NewPull<'a> {
    pub title: &'a str,
    pub body: &'a str,
    pub head: &'a str,
    pub base: &'a str,
    pub draft: bool,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn link(&self) -> PullRequest {
        PullRequest {
            number: self.number,
            url: head(&self.html_url, 2048).into(),
        }
    }
}

impl Client {
    pub async fn pull(&self, number: u64) -> Result<Pull, Trouble> {
        self.get(&format!("/pulls/{number}")).await
    }

    /// The one that changed last comes first.
    pub fn open_pulls(&self) -> Result<Pages<'_, Pull>, Trouble> {
        self.pages(
            "/pulls",
            &[
                ("state", "open"),
                ("sort", "updated"),
                ("direction", "desc"),
            ],
        )
    }

    /// Those from a branch of the repository itself, closed ones included.
    pub async fn pulls_from(&self, queue: &Queue, branch: &str) -> Result<Vec<Pull>, Trouble> {
        let owner = queue
            .repository
            .full_name
            .split('/')
            .next()
            .unwrap_or_default();
        let head = format!("{owner}:{branch}");
        let pages = self.pages("/pulls", &[("state", "all"), ("head", &head)])?;
        let mut pulls: Vec<Pull> = pages.all().await?;
        // GitHub ignores a filter that it cannot read.
        pulls.retain(|pull| pull.head.branch == branch);
        Ok(pulls)
    }

    /// The inner error is GitHub's reason for refusing this pull request, when another might be accepted.
    pub async fn open_pull(&self, new: &NewPull<'_>) -> Result<Result<Pull, String>, Trouble> {
        let url = self.repository_url("/pulls")?;
        let reply = self.send(Method::POST, url, Some(&json!(new))).await?;
        match reply.status {
            StatusCode::UNPROCESSABLE_ENTITY => Ok(Err(reply.refusal())),
            status if status.is_client_error() => Err(may_not_open(&reply.refusal())),
            _ => reply.json().map(Ok),
        }
    }

    pub fn reviews(&self, number: u64) -> Result<Pages<'_, Comment>, Trouble> {
        self.pages(&format!("/pulls/{number}/reviews"), &[])
    }

    pub fn line_comments(&self, number: u64) -> Result<Pages<'_, Comment>, Trouble> {
        self.pages(&format!("/pulls/{number}/comments"), &[])
    }

    /// Refuses a credential that may not open pull requests. It opens none.
    pub async fn check_may_open_pulls(&self) -> Result<(), Trouble> {
        match &self.forge.credential {
            Credential::App(app) => {
                let token = self.installation_token(app).await?;
                if token
                    .permissions
                    .get("pull_requests")
                    .is_some_and(|level| level == "write")
                {
                    return Ok(());
                }
                // Only a new token has a permission that is granted later.
                self.app_tokens.forget(&token.token);
                Err(may_not_open("the App lacks that permission"))
            }
            // The scopes that let a classic token push also let it open pull requests.
            Credential::Token(token) if token.expose().starts_with("ghp_") => Ok(()),
            // No request lists a fine-grained token's permissions. But GitHub checks them before it finds that
            // a request is empty.
            Credential::Token(_) => {
                let url = self.repository_url("/pulls")?;
                let reply = self.send(Method::POST, url, Some(&json!({}))).await?;
                match reply.status.as_u16() {
                    403 | 404 => Err(may_not_open(&reply.refusal())),
                    _ => Ok(()),
                }
            }
        }
    }
}

fn may_not_open(why: &str) -> Trouble {
    Trouble::Refused(format!(
        "the token may not open pull requests: {why}; give it write access to pull requests"
    ))
}
