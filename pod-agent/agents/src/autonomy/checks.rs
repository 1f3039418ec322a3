//! What must hold before the loop is activated, and before each task. A failed check is its remedy.

use std::time::Duration;

use agora_api::agents::{Autonomy, Check, CheckId, DeclaredAutonomy, Delivery};

use super::Loop;
use crate::git::Git;
use crate::modules::{GLANCE, Purpose};

pub const NO_REPOSITORY: &str = "give the workspace a repository in its manifest";

type Remedy<T = ()> = Result<T, String>;

impl Loop {
    /// The installation's checklist, as it stands for this workspace.
    pub async fn installation(&self) -> Autonomy {
        let (declared, settings) = (self.context.declared(), self.context.settings());
        let host = self
            .glance(&settings)
            .await
            .map(drop)
            .map_err(|trouble| trouble.to_string());
        let agent = match &settings.agent {
            Some(bound) => self.agent_available(bound, GLANCE).await,
            None if self
                .context
                .modules
                .describe(&declared)
                .await
                .iter()
                .any(|agent| agent.available) =>
            {
                Ok(())
            }
            None => Err("enable an agent that can hold sessions".into()),
        };
        declared.switches.checklist(host, agent)
    }

    pub(super) async fn checklist(&self) -> Vec<Check> {
        let settings = self.context.settings();
        let git = self.repository(GLANCE).await;
        let (saved, gaps) = match &git {
            Ok(git) => (self.has_leftovers(git).await.map(drop), git.gaps().await),
            Err(_) => (Err("the repository must be checked out first".into()), None),
        };
        let mut items = self.installation().await.items;
        items.push((CheckId::AgentBound, bound_agent(&settings).map(drop)).into());
        items.push((CheckId::PolicySet, policy_set(&settings)).into());
        items.push(Check {
            note: gaps,
            ..(CheckId::BranchReady, git.map(drop)).into()
        });
        items.push((CheckId::NoUnsavedWork, saved).into());
        if settings.delivery == Delivery::PullRequest {
            let may_deliver = self.glance_at_delivery(&settings).await;
            items.push(
                (
                    CheckId::DeliveryAuthorized,
                    may_deliver.map_err(|why| why.to_string()),
                )
                    .into(),
            );
        }
        items
    }

    /// Whether the checkout has a task's uncommitted work, which can be set aside. Anyone else's is an error.
    pub(super) async fn has_leftovers(&self, git: &Git) -> Remedy<bool> {
        let Some(work) = git
            .unsaved_work(false)
            .await
            .map_err(|error| error.message)?
        else {
            return Ok(false);
        };
        let journal = self.journal.get();
        let is_tasks = journal.occupant.is_some() && journal.occupant == git.branch().await;
        if is_tasks || journal.current.is_some() {
            return Ok(true);
        }
        Err(format!("the checkout has {work}; commit or remove them"))
    }

    pub(super) async fn agent_available(&self, agent: &str, patience: Duration) -> Remedy {
        let declared = self.context.declared();
        self.context
            .modules
            .get(&declared, agent, Purpose::Session, patience)
            .await
            .map(drop)
            .map_err(|error| error.message)
    }

    pub(super) async fn repository(&self, patience: Duration) -> Remedy<Git> {
        let git = self
            .context
            .checked_out(patience)
            .await
            .map_err(|error| error.message)?;
        git.ok_or_else(|| NO_REPOSITORY.into())
    }
}

pub fn bound_agent(settings: &DeclaredAutonomy) -> Remedy<&str> {
    settings
        .agent
        .as_deref()
        .ok_or_else(|| "bind the workspace to an agent".into())
}

pub fn policy_set(settings: &DeclaredAutonomy) -> Remedy {
    let missing = "set a policy; with an empty list of rules, a person decides";
    let checked = crate::policy::check(settings.policy.as_ref().ok_or(missing)?);
    checked
        .and(super::settings::check_role(&settings.role))
        .map_err(|error| error.message)
}
