//! The settings that both a manifest and the API can give. The API's value holds until the
//! manifest's changes.

use agora_api::agents::{AgentRole, DeclaredAutonomy, HostConnection, LoopBudget, PolicyRule};
use agora_api::limits::{ROLE_TOOLS, TASK_REPEATS, TASK_TURNS};
use agora_api::tools::Tool;
use agora_api::{Delay, Error, Result, limits};
use serde::{Deserialize, Serialize};

use super::github::GITHUB;
use crate::context::Context;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Override<T> {
    value: T,
    /// What the manifest said when `value` was set.
    over: T,
}

impl<T: Clone> Override<T> {
    pub fn of(over: &T, value: T) -> Option<Self> {
        Some(Self {
            value,
            over: over.clone(),
        })
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub active: Option<Override<bool>>,
    pub agent: Option<Override<Option<String>>>,
    /// Compared without the manifest's token, which is never stored.
    pub host_connection: Option<Override<Option<HostConnection>>>,
    pub policy: Option<Override<Option<Vec<PolicyRule>>>>,
    pub role: Option<Override<AgentRole>>,
    pub budget: Option<Override<LoopBudget>>,
    pub poll_every: Option<Override<Option<Delay>>>,
}

impl Settings {
    /// Drops each value whose field of the manifest has changed.
    pub fn follow(&mut self, declared: &DeclaredAutonomy) {
        fn keep<T: PartialEq>(set: &mut Option<Override<T>>, declared: &T) {
            set.take_if(|set| set.over != *declared);
        }
        keep(&mut self.active, &declared.active);
        keep(&mut self.agent, &declared.agent);
        keep(&mut self.host_connection, &without_token(declared));
        keep(&mut self.policy, &declared.policy);
        keep(&mut self.role, &declared.role);
        keep(&mut self.budget, &declared.budget);
        keep(&mut self.poll_every, &declared.poll_every);
    }

    fn over(mut self, declared: &DeclaredAutonomy) -> DeclaredAutonomy {
        fn pick<T: Clone>(set: Option<Override<T>>, declared: &T) -> T {
            set.map_or_else(|| declared.clone(), |set| set.value)
        }
        self.follow(declared);
        DeclaredAutonomy {
            active: pick(self.active, &declared.active),
            agent: pick(self.agent, &declared.agent),
            host_problem: declared
                .host_problem
                .clone()
                .filter(|_| self.host_connection.is_none()),
            host_connection: pick(self.host_connection, &declared.host_connection)
                .map(|it| with_token(it, declared)),
            policy: pick(self.policy, &declared.policy),
            role: pick(self.role, &declared.role),
            budget: pick(self.budget, &declared.budget),
            poll_every: pick(self.poll_every, &declared.poll_every),
        }
    }
}

impl Context {
    /// The values in force.
    pub fn settings(&self) -> DeclaredAutonomy {
        Settings::clone(&self.settings.get()).over(&self.declared().autonomy)
    }
}

pub fn without_token(declared: &DeclaredAutonomy) -> Option<HostConnection> {
    declared
        .host_connection
        .clone()
        .map(|connection| HostConnection {
            token: None,
            ..connection
        })
}

/// A connection without a token borrows the manifest's, which goes to no other address.
pub fn with_token(connection: HostConnection, declared: &DeclaredAutonomy) -> HostConnection {
    let lender = declared
        .host_connection
        .clone()
        .filter(|lender| address(lender) == address(&connection));
    HostConnection {
        token: connection.token.or(lender.and_then(|lender| lender.token)),
        ..connection
    }
}

fn address(connection: &HostConnection) -> &str {
    connection.url.as_deref().unwrap_or(GITHUB)
}

pub fn check_role(role: &AgentRole) -> Result<()> {
    limits::check_size("the role's prompt", &role.prompt, limits::GOAL_BYTES)?;
    let patterns = role.tools.as_deref().unwrap_or_default();
    match patterns
        .iter()
        .find(|pattern| !Tool::all().any(|tool| tool.matches(pattern)))
    {
        Some(unknown) => Err(Error::invalid(format!("no tool matches {unknown:.80?}"))),
        None if patterns.len() > ROLE_TOOLS => Err(Error::invalid(format!(
            "a role lists {ROLE_TOOLS} tools at most"
        ))),
        None => Ok(()),
    }
}

pub fn check_budget(budget: &LoopBudget) -> Result<()> {
    if !(1..=TASK_TURNS).contains(&budget.max_turns)
        || budget.max_nudges > TASK_REPEATS
        || budget.max_rate_limit_retries > TASK_REPEATS
    {
        return Err(Error::invalid(format!(
            "max_turns must be 1 to {TASK_TURNS}, and max_nudges and max_rate_limit_retries {TASK_REPEATS} at most"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use agora_api::agents::Secret;

    use super::*;

    fn connection(url: &str, token: Option<&str>) -> HostConnection {
        HostConnection {
            url: Some(url.into()),
            repository: "a/b".into(),
            token: token.map(|token| Secret(token.into())),
        }
    }

    #[test]
    fn a_value_from_the_api_holds_until_its_own_field_changes() {
        let mut declared = DeclaredAutonomy {
            agent: Some("claude".into()),
            ..DeclaredAutonomy::default()
        };
        let settings = Settings {
            agent: Override::of(&declared.agent, None),
            ..Settings::default()
        };
        declared.active = true;
        assert_eq!(settings.clone().over(&declared).agent, None);
        declared.agent = Some("codex".into());
        assert_eq!(settings.over(&declared).agent.unwrap(), "codex");
    }

    #[test]
    fn a_secrets_token_is_lent_only_to_its_own_host() {
        let declared = DeclaredAutonomy {
            host_connection: Some(connection("https://a.test", Some("t"))),
            ..Default::default()
        };
        assert!(
            with_token(connection("https://a.test", None), &declared)
                .token
                .is_some()
        );
        assert!(
            with_token(connection("https://b.test", None), &declared)
                .token
                .is_none()
        );
    }
}
