//! Who is a member of the repository: its owner, one of its organisation, or a collaborator.

use std::collections::HashMap;

use reqwest::Method;
use serde::Deserialize;

use super::forge::is_name;
use super::{Client, Trouble};

/// Strangers must not be able to use up the rate limit by commenting.
const LOOKUPS: usize = 100;

#[derive(Debug, Clone, Deserialize)]
pub struct Person {
    pub login: String,
    #[serde(default, rename = "type", alias = "__typename")]
    kind: String,
}

/// The answers for one issue or pull request. They are not kept for longer, since people leave.
pub struct Members<'a> {
    client: &'a Client,
    /// `None` where the host would not say.
    known: HashMap<String, Option<bool>>,
}

impl<'a> Members<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self {
            client,
            known: HashMap::new(),
        }
    }

    /// Whether a member wrote something that GitHub marks with this `author_association`.
    pub async fn wrote(
        &mut self,
        author: Option<&Person>,
        association: Option<&str>,
    ) -> Result<bool, Trouble> {
        let Some(author) = author.filter(|author| author.kind != "Bot") else {
            return Ok(false);
        };
        if matches!(association, Some("OWNER" | "MEMBER" | "COLLABORATOR")) {
            return Ok(true);
        }
        // The mark leaves out a membership that is private.
        Ok(self.has_role(author).await?.unwrap_or(false))
    }

    /// Whether it was a member who assigned, edited, renamed or reopened an issue by `author`.
    pub async fn acted(
        &mut self,
        actor: Option<&Person>,
        author: Option<&Person>,
    ) -> Result<bool, Trouble> {
        let Some(actor) = actor.filter(|actor| actor.kind != "Bot") else {
            return Ok(false);
        };
        // A token that cannot push may not ask about roles. But GitHub lets only members and the author do these things.
        let is_other =
            author.is_some_and(|author| !author.login.eq_ignore_ascii_case(&actor.login));
        Ok(self.has_role(actor).await?.unwrap_or(is_other))
    }

    async fn has_role(&mut self, Person { login, .. }: &Person) -> Result<Option<bool>, Trouble> {
        #[derive(Deserialize)]
        struct Role {
            permission: String,
            role_name: Option<String>,
        }
        if let Some(known) = self.known.get(login) {
            return Ok(*known);
        }
        if self.known.len() >= LOOKUPS || !is_name(login) {
            return Ok(None);
        }
        let url = self
            .client
            .repository_url(&format!("/collaborators/{login}/permission"))?;
        let reply = self.client.send(Method::GET, url, None).await?;
        // Everyone may read a public repository, so that permission says nothing.
        let has_role = reply.json::<Role>().ok().map(|role| {
            matches!(role.permission.as_str(), "admin" | "write")
                || role.role_name.as_deref() == Some("triage")
        });
        self.known.insert(login.clone(), has_role);
        Ok(has_role)
    }
}
