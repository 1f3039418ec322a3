//! The settings that both a manifest and the API can give. The API's value holds until the
//! manifest's changes.

use agora_api::agents::{
    AgentRole, DeclaredAutonomy, Delivery, HostConnection, LoopBudget, PolicyRule,
};
use agora_api::limits::{ROLE_TOOLS, TASK_REPEATS, TASK_TURNS};
use agora_api::tools::Tool;
use agora_api::{Delay, Error, Result, limits};
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::github::GITHUB;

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
    /// Compared without the manifest's credential, which is never stored.
    pub host_connection: Option<Override<Option<HostConnection>>>,
    pub policy: Option<Override<Option<Vec<PolicyRule>>>>,
    pub role: Option<Override<AgentRole>>,
    pub budget: Option<Override<LoopBudget>>,
    pub poll_every: Option<Override<Option<Delay>>>,
    pub delivery: Option<Override<Delivery>>,
}

impl Settings {
    /// Drops each value whose field of the manifest has changed.
    pub fn follow(&mut self, declared: &DeclaredAutonomy) {
        fn keep<T: PartialEq>(set: &mut Option<Override<T>>, declared: &T) {
            set.take_if(|set| set.over != *declared);
        }
        keep(&mut self.active, &declared.active);
        keep(&mut self.agent, &declared.agent);
        keep(&mut self.host_connection, &without_credential(declared));
        keep(&mut self.policy, &declared.policy);
        keep(&mut self.role, &declared.role);
        keep(&mut self.budget, &declared.budget);
        keep(&mut self.poll_every, &declared.poll_every);
        keep(&mut self.delivery, &declared.delivery);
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
                .map(|it| with_credential(it, declared)),
            policy: pick(self.policy, &declared.policy),
            role: pick(self.role, &declared.role),
            budget: pick(self.budget, &declared.budget),
            poll_every: pick(self.poll_every, &declared.poll_every),
            delivery: pick(self.delivery, &declared.delivery),
            newer_host_connection: None,
        }
    }
}

impl Context {
    /// The values in force.
    pub fn settings(&self) -> DeclaredAutonomy {
        Settings::clone(&self.settings.get()).over(&self.declared().autonomy)
    }
}

pub fn without_credential(declared: &DeclaredAutonomy) -> Option<HostConnection> {
    declared
        .host_connection
        .clone()
        .map(|connection| HostConnection {
            token: None,
            app: None,
            ..connection
        })
}

/// A connection without a credential borrows the manifest's, which goes to no other address.
pub fn with_credential(connection: HostConnection, declared: &DeclaredAutonomy) -> HostConnection {
    let has_own = connection.token.is_some() || connection.app.is_some();
    match declared.host_connection.clone() {
        Some(lender) if !has_own && address(&lender) == address(&connection) => HostConnection {
            token: lender.token,
            app: lender.app,
            ..connection
        },
        _ => connection,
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
            app: None,
            assignee: None,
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
            with_credential(connection("https://a.test", None), &declared)
                .token
                .is_some()
        );
        assert!(
            with_credential(connection("https://b.test", None), &declared)
                .token
                .is_none()
        );
    }
}
