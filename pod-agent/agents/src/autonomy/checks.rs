//! What must hold before the loop is activated, and before each task. A failed check is its remedy.

use std::time::{Duration, Instant};

use agora_api::agents::{
    Autonomy, Check, CheckId, DeclaredAutonomy, HostConnection, HostConnectionStatus,
};
use jiff::Timestamp;

use super::Loop;
use super::github::{Forge, Queue, Trouble, backed_off};
use crate::git::Git;
use crate::modules::{GLANCE, Purpose};
use crate::outside::Http;

/// How long the host's word on a token is taken for.
const LOGIN_LIFE: Duration = Duration::from_secs(600);
/// How long a refusal is shown without asking again, as GitHub locks out a user whose logins keep failing.
const REFUSAL_LIFE: Duration = Duration::from_secs(60);

type Remedy<T = ()> = Result<T, String>;

pub struct KnownLogin {
    forge: Forge,
    /// Or why the host refused.
    queue: Remedy<Queue>,
    at: Instant,
}

impl KnownLogin {
    fn accepted(forge: Forge, queue: Queue) -> Self {
        Self {
            forge,
            queue: Ok(queue),
            at: Instant::now(),
        }
    }

    pub fn is_authorized(&self) -> bool {
        self.queue.is_ok()
    }
}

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
        let (settings, journal) = (self.context.settings(), self.journal.get());
        let git = self.repository(GLANCE).await;
        let saved = match &git {
            Ok(git) => {
                nothing_unsaved(git, journal.unfinished().map(|task| task.branch.as_str())).await
            }
            Err(_) => Err("the repository must be checked out first".into()),
        };
        let own = [
            (CheckId::AgentBound, bound_agent(&settings).map(drop)),
            (CheckId::PolicySet, policy_set(&settings)),
            (CheckId::BranchReady, git.map(drop)),
            (CheckId::NoUnsavedWork, saved),
        ];
        self.installation()
            .await
            .items
            .into_iter()
            .chain(own.map(Check::from))
            .collect()
    }

    pub async fn host_connection(&self) -> HostConnectionStatus {
        let settings = self.context.settings();
        let outcome = self.glance(&settings).await;
        let (url, repository) = settings
            .host_connection
            .map(|it| {
                (
                    it.url.unwrap_or(super::github::GITHUB.into()),
                    it.repository,
                )
            })
            .unzip();
        let problem = outcome.as_ref().err().map(ToString::to_string);
        HostConnectionStatus {
            url,
            repository,
            authorized: outcome.is_ok(),
            login: outcome.ok().map(|(_, queue)| queue.login),
            problem,
        }
    }

    /// Asks the host about a connection that is not in force yet.
    pub(super) async fn try_out(&self, connection: &HostConnection) -> Result<KnownLogin, Trouble> {
        let current = self.context.settings();
        let proposed = DeclaredAutonomy {
            host_connection: Some(connection.clone()),
            host_problem: None,
            ..DeclaredAutonomy::default()
        };
        let forge = self.forge(&proposed).map_err(Trouble::Refused)?;
        // A rate limit belongs to the token that met it.
        let queue = if connection.token == current.host_connection.and_then(|it| it.token) {
            self.ask_host(async |client| forge.queue(&client).await)
                .await?
        } else {
            let http = self.context.outside.http();
            let http = http.map_err(|error| Trouble::Unavailable(error.message))?;
            forge.queue(&http).await?
        };
        Ok(KnownLogin::accepted(forge, queue))
    }

    /// Like `connect`, for those who only look, and may do so often.
    async fn glance(&self, settings: &DeclaredAutonomy) -> Result<(Forge, Queue), Trouble> {
        match self
            .forge(settings)
            .ok()
            .and_then(|forge| self.known(&forge, REFUSAL_LIFE))
        {
            Some(Err(why)) => Err(Trouble::Refused(why)),
            _ => self.connect(settings).await,
        }
    }

    fn known(&self, forge: &Forge, life: Duration) -> Option<Remedy<Queue>> {
        let login = self.login.lock();
        login
            .as_ref()
            .filter(|known| known.forge == *forge && known.at.elapsed() < life)
            .map(|it| it.queue.clone())
    }

    pub(super) async fn connect(
        &self,
        settings: &DeclaredAutonomy,
    ) -> Result<(Forge, Queue), Trouble> {
        let forge = self
            .forge(settings)
            .map_err(Trouble::Refused)
            .inspect_err(|_| self.forget_login())?;
        if let Some(Ok(queue)) = self.known(&forge, LOGIN_LIFE) {
            return Ok((forge, queue));
        }
        let queue = match self
            .ask_host(async |client| forge.queue(&client).await)
            .await
        {
            Err(Trouble::Refused(why)) => Err(why),
            answer => Ok(answer?),
        };
        *self.login.lock() = Some(KnownLogin {
            forge: forge.clone(),
            queue: queue.clone(),
            at: Instant::now(),
        });
        self.show();
        Ok((forge, queue.map_err(Trouble::Refused)?))
    }

    /// Every request to the host goes through here, so that none breaks its rate limit.
    pub(super) async fn ask_host<T, F>(&self, ask: impl FnOnce(Http) -> F) -> Result<T, Trouble>
    where
        F: Future<Output = Result<T, Trouble>>,
    {
        if let Some(until) = self
            .journal
            .get()
            .quiet_until
            .filter(|until| *until > Timestamp::now())
        {
            return Err(Trouble::Limited(until));
        }
        let answer = ask(self
            .context
            .outside
            .http()
            .map_err(|error| Trouble::Unavailable(error.message))?)
        .await;
        match answer {
            Err(Trouble::Limited(until)) => {
                let earlier = self.journal.get().limits_in_a_row;
                let until = backed_off(until, earlier, Timestamp::now());
                let limited = (Some(until), earlier.saturating_add(1));
                _ = self
                    .journal
                    .update(move |it| (it.quiet_until, it.limits_in_a_row) = limited)
                    .await;
                return Err(Trouble::Limited(until));
            }
            Err(Trouble::Refused(_)) => self.forget_login(),
            Err(Trouble::Unavailable(_)) => {}
            Ok(_) => {
                _ = self
                    .journal
                    .update(|journal| journal.limits_in_a_row = 0)
                    .await
            }
        }
        answer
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
        git.ok_or_else(|| "give the workspace a repository in its manifest".into())
    }

    fn forget_login(&self) {
        *self.login.lock() = None;
        self.show();
    }

    fn forge(&self, settings: &DeclaredAutonomy) -> Remedy<Forge> {
        match (&settings.host_problem, &settings.host_connection) {
            _ if !self.context.declared().switches.forge => {
                Err("access to GitHub is switched off for all workspaces".into())
            }
            (Some(problem), _) => Err(format!("the connection to GitHub has no token: {problem}")),
            (None, Some(connection)) => Forge::new(connection).map_err(|error| error.message),
            (None, None) => Err("connect the workspace to GitHub".into()),
        }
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

/// Work on `staying_on` is safe, since a task on that branch leaves the checkout as it is.
pub async fn nothing_unsaved(git: &Git, staying_on: Option<&str>) -> Remedy {
    match git
        .unsaved_work(false)
        .await
        .map_err(|error| error.message)?
    {
        Some(work) if staying_on.is_none() || git.branch().await.as_deref() != staying_on => {
            Err(format!("the checkout has {work}; commit or remove them"))
        }
        _ => Ok(()),
    }
}
