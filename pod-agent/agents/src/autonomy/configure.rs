//! Reading and setting the loop's settings through the API.

use agora_api::agents::{
    Activation, AgentRole, Binding, Check, DeclaredAutonomy, DeliverySetting, HostConnection,
    HostConnectionStatus, Policy, SetActivation,
};
use agora_api::{Code, Error, Result};

use super::settings::{self, Override, Settings};
use super::{Loop, poll_every};
use crate::github::{Forge, GITHUB};

impl Loop {
    pub fn binding(&self) -> Binding {
        Binding {
            agent: self.context.settings().agent,
        }
    }

    pub async fn bind(&self, Binding { agent }: Binding) -> Result<Binding> {
        agent
            .iter()
            .try_for_each(|agent| crate::modules::check_known(&self.context.declared(), agent))?;
        self.set(|settings, declared| settings.agent = Override::of(&declared.agent, agent))
            .await?;
        Ok(self.binding())
    }

    pub fn policy(&self) -> Policy {
        Policy {
            rules: self.context.settings().policy,
        }
    }

    pub async fn set_policy(&self, Policy { rules }: Policy) -> Result<Policy> {
        crate::policy::check(rules.as_deref().unwrap_or_default())?;
        self.set(|settings, declared| settings.policy = Override::of(&declared.policy, rules))
            .await?;
        Ok(self.policy())
    }

    pub fn role(&self) -> AgentRole {
        self.context.settings().role
    }

    pub async fn set_role(&self, role: AgentRole) -> Result<AgentRole> {
        settings::check_role(&role)?;
        self.set(|settings, declared| settings.role = Override::of(&declared.role, role))
            .await?;
        Ok(self.role())
    }

    pub fn delivery(&self) -> DeliverySetting {
        DeliverySetting {
            delivery: self.context.settings().delivery,
        }
    }

    pub async fn set_delivery(
        &self,
        DeliverySetting { delivery }: DeliverySetting,
    ) -> Result<DeliverySetting> {
        self.forget_refusals();
        self.set(move |settings, declared| {
            settings.delivery = Override::of(&declared.delivery, delivery)
        })
        .await?;
        Ok(self.delivery())
    }

    /// A connection replaces another only once the host has accepted it. Otherwise the reply has its `problem`.
    pub async fn set_host_connection(
        &self,
        connection: Option<HostConnection>,
    ) -> Result<HostConnectionStatus> {
        let whole = connection
            .clone()
            .map(|it| settings::with_credential(it, &self.context.declared().autonomy));
        let forge = whole.as_ref().map(Forge::new).transpose()?;
        let mut login = None;
        if let Some(new) = &whole
            && self.context.settings().host_connection.is_some()
        {
            match self.try_out(new).await {
                Ok(accepted) => login = accepted,
                Err(trouble) => {
                    return Ok(HostConnectionStatus {
                        url: Some(new.url.clone().unwrap_or(GITHUB.into())),
                        repository: Some(new.repository.clone()),
                        assignee: new.assignee.clone(),
                        app_id: new.app.as_ref().map(|app| app.id.clone()),
                        authorized: false,
                        login: None,
                        problem: Some(format!("{trouble}. The earlier connection is kept")),
                    });
                }
            }
        }
        *self.login.lock() = login;
        // A rate limit belongs to the token that met it.
        if forge.is_some_and(|new| !self.has_credential_of(&new)) {
            self.journal
                .update(|journal| (journal.quiet_until, journal.limits_in_a_row) = (None, 0))
                .await?;
        }
        self.set(|settings, declared| {
            settings.host_connection =
                Override::of(&settings::without_credential(declared), connection)
        })
        .await?;
        Ok(self.host_connection().await)
    }

    pub async fn activation(&self) -> Activation {
        self.activation_with(self.checklist().await)
    }

    fn activation_with(&self, items: Vec<Check>) -> Activation {
        let settings = self.context.settings();
        Activation {
            active: settings.active,
            budget: settings.budget,
            poll_every: poll_every(&settings),
            delivery: settings.delivery,
            items,
        }
    }

    /// Deactivating lets a task that is under way finish.
    pub async fn set_activation(
        &self,
        SetActivation {
            active,
            budget,
            poll_every,
        }: SetActivation,
    ) -> Result<Activation> {
        budget.iter().try_for_each(settings::check_budget)?;
        self.forget_refusals();
        let items = self.checklist().await;
        if active == Some(true) {
            if let Some(remedy) = items.iter().find_map(|item| item.remedy.as_ref()) {
                return Err(Error::new(
                    Code::Conflict,
                    format!("the loop cannot be activated yet: {remedy}"),
                ));
            }
            self.journal
                .update(|journal| {
                    journal.retry_what_was_set_aside();
                    journal.terminal = None;
                })
                .await?;
        }
        self.set(move |settings, declared| {
            if let Some(active) = active {
                settings.active = Override::of(&declared.active, active);
            }
            if let Some(budget) = budget {
                settings.budget = Override::of(&declared.budget, budget);
            }
            if let Some(every) = poll_every {
                settings.poll_every = Override::of(&declared.poll_every, Some(every));
            }
        })
        .await?;
        Ok(self.activation_with(items))
    }

    pub(super) async fn set(
        &self,
        change: impl FnOnce(&mut Settings, &DeclaredAutonomy) + Send + 'static,
    ) -> Result<()> {
        let declared = self.context.declared();
        self.context
            .settings
            .update(move |settings| change(settings, &declared.autonomy))
            .await?;
        self.reconsider();
        Ok(())
    }
}
