//! Issues, with their comments, events and earlier texts.

use jiff::{SignedDuration, Timestamp};
use reqwest::{Method, Url};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::client::Pages;
use super::{Client, Person, Trouble};

/// The REST API has no earlier texts of an issue.
const EDITS: &str = "query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) {
    body
    userContentEdits(first: 100) { nodes { editedAt deletedAt diff editor { __typename login } } }
  } }
}";

#[derive(Debug, Clone, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: Option<String>,
    pub html_url: String,
    pub user: Option<Person>,
    pub author_association: Option<String>,
    pub updated_at: Timestamp,
    state: String,
    state_reason: Option<String>,
    pull_request: Option<IgnoredAny>,
}

/// A comment on an issue, a review, or a review's comment on a line.
#[derive(Debug, Deserialize)]
pub struct Comment {
    pub id: u64,
    pub body: Option<String>,
    pub user: Option<Person>,
    pub author_association: Option<String>,
    /// A review that has not been submitted has none.
    #[serde(alias = "submitted_at")]
    pub created_at: Option<Timestamp>,
    /// A review's verdict.
    pub state: Option<String>,
    pub pull_request_review_id: Option<u64>,
    pub path: Option<String>,
    pub line: Option<u64>,
    /// Set if a maintainer has hidden it.
    pub minimized: Option<IgnoredAny>,
}

#[derive(Debug, Deserialize)]
pub struct Event {
    pub event: String,
    pub created_at: Timestamp,
    pub assignee: Option<Person>,
    pub rename: Option<Renaming>,
    actor: Option<Person>,
    assigner: Option<Person>,
}

#[derive(Debug, Deserialize)]
pub struct Renaming {
    pub from: String,
    pub to: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Edit {
    pub edited_at: Timestamp,
    pub deleted_at: Option<Timestamp>,
    /// Despite its name, this is the whole text after the edit.
    pub diff: Option<String>,
    pub editor: Option<Person>,
}

/// An issue's text now, and its edits with the newest first. The oldest is the text that it was opened with.
pub struct Edits {
    pub body: String,
    pub edits: Vec<Edit>,
}

impl Issue {
    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn was_reopened(&self) -> bool {
        self.state_reason.as_deref() == Some("reopened")
    }

    pub fn is_pull_request(&self) -> bool {
        self.pull_request.is_some()
    }
}

impl Event {
    /// The `actor` of an assignment may be the account that was assigned.
    pub fn by(&self) -> Option<&Person> {
        self.assigner.as_ref().or(self.actor.as_ref())
    }
}

impl Client {
    /// Open issues, oldest first. Pull requests are among them.
    pub fn assigned_to(&self, login: &str) -> Result<Pages<'_, Issue>, Trouble> {
        let query = [
            ("state", "open"),
            ("sort", "created"),
            ("direction", "asc"),
            ("assignee", login),
        ];
        self.pages("/issues", &query)
    }

    /// `None` if it has been deleted, or moved to where the token does not reach.
    pub async fn issue(&self, number: u64) -> Result<Option<Issue>, Trouble> {
        let url = self.repository_url(&format!("/issues/{number}"))?;
        let reply = self.send(Method::GET, url, None).await?;
        match reply.status.as_u16() {
            404 | 410 => Ok(None),
            _ => reply.json().map(Some),
        }
    }

    pub fn comments(&self, number: u64) -> Result<Pages<'_, Comment>, Trouble> {
        self.pages(&format!("/issues/{number}/comments"), &[])
    }

    /// Oldest first.
    pub async fn events(&self, number: u64) -> Result<Vec<Event>, Trouble> {
        let pages = self.pages(&format!("/issues/{number}/events"), &[])?;
        let mut events: Vec<Event> = pages.all().await?;
        events.sort_by_key(|event| event.created_at);
        Ok(events)
    }

    /// `None` if the host does not give them.
    pub async fn edits(&self, number: u64) -> Result<Option<Edits>, Trouble> {
        let (owner, name) = self.forge.repository.split_once('/').unwrap_or_default();
        let variables = json!({ "owner": owner, "name": name, "number": number });
        let query = json!({ "query": EDITS, "variables": variables });
        let reply = self
            .send(Method::POST, self.graphql_url()?, Some(&query))
            .await?;
        let reply: Value = reply.json().unwrap_or_default();
        let error = &reply["errors"][0];
        match error["type"].as_str() {
            _ if error.is_null() => {}
            Some("FORBIDDEN" | "NOT_FOUND" | "INSUFFICIENT_SCOPES") => return Ok(None),
            Some("RATE_LIMITED" | "RATE_LIMIT") => {
                return Err(Trouble::Limited(
                    Timestamp::now() + SignedDuration::from_mins(1),
                ));
            }
            _ => {
                let why = format!(
                    "it did not give the edits of #{number}: {:.300}",
                    error["message"].to_string()
                );
                return Err(Trouble::Unavailable(why));
            }
        }
        let issue = &reply["data"]["repository"]["issue"];
        let edits = Vec::deserialize(&issue["userContentEdits"]["nodes"]).ok();
        Ok(edits
            .zip(issue["body"].as_str())
            .map(|(edits, body)| Edits {
                body: body.into(),
                edits,
            }))
    }

    /// Enterprise Server has `/api/v3` and `/api/graphql`.
    fn graphql_url(&self) -> Result<Url, Trouble> {
        let mut url = self.url("/graphql")?;
        url.set_path(&url.path().replace("/api/v3/", "/api/"));
        Ok(url)
    }
}
