//! The loop's standing with GitHub: whether the credential is accepted, whether it can deliver, and the rate limit.

use std::time::{Duration, Instant};

use agora_api::agents::{DeclaredAutonomy, HostConnection, HostConnectionStatus, Repository};
use jiff::Timestamp;

use super::Loop;
use crate::git::PushFailure;
use crate::github::{Client, Forge, GITHUB, Queue, Trouble, backed_off};

/// How long the host's word on a token is taken for.
const LOGIN_LIFE: Duration = Duration::from_secs(600);
/// How long a refusal is shown without asking again, as GitHub locks out a user whose logins keep failing.
const REFUSAL_LIFE: Duration = Duration::from_secs(60);

/// What the host last said of some settings. The error is why it refused them.
pub struct Known<Settings, T> {
    settings: Settings,
    answer: Result<T, String>,
    at: Instant,
}

pub type KnownLogin = Known<Forge, Queue>;
/// The answer is the repository with the credential that may push to it.
pub type KnownDelivery = Known<(Forge, Repository), Repository>;

impl<Settings: PartialEq, T: Clone> Known<Settings, T> {
    /// `None` if the host did not answer.
    fn new(settings: Settings, outcome: &Result<T, Trouble>) -> Option<Self> {
        let answer = match outcome {
            Ok(accepted) => Ok(accepted.clone()),
            Err(Trouble::Refused(why)) => Err(why.clone()),
            Err(Trouble::Limited(_) | Trouble::Unavailable(_)) => return None,
        };
        Some(Self {
            settings,
            answer,
            at: Instant::now(),
        })
    }

    pub fn is_authorized(&self) -> bool {
        self.answer.is_ok()
    }

    fn acceptance(&self, settings: &Settings) -> Option<T> {
        let holds = self.settings == *settings && self.at.elapsed() < LOGIN_LIFE;
        self.answer.clone().ok().filter(|_| holds)
    }

    fn refusal(&self, settings: &Settings) -> Option<Trouble> {
        let holds = self.settings == *settings && self.at.elapsed() < REFUSAL_LIFE;
        self.answer
            .clone()
            .err()
            .filter(|_| holds)
            .map(Trouble::Refused)
    }
}

impl Loop {
    pub async fn host_connection(&self) -> HostConnectionStatus {
        let settings = self.context.settings();
        let outcome = self.glance(&settings).await;
        let connection = settings.host_connection;
        HostConnectionStatus {
            url: connection
                .as_ref()
                .map(|it| it.url.clone().unwrap_or(GITHUB.into())),
            repository: connection.as_ref().map(|it| it.repository.clone()),
            assignee: connection.as_ref().and_then(|it| it.assignee.clone()),
            app_id: connection.and_then(|it| Some(it.app?.id)),
            authorized: outcome.is_ok(),
            problem: outcome.as_ref().err().map(ToString::to_string),
            login: outcome.ok().map(|(_, queue)| queue.login),
        }
    }

    /// Asks the host about a connection that is not in force yet.
    pub(super) async fn try_out(
        &self,
        connection: &HostConnection,
    ) -> Result<Option<KnownLogin>, Trouble> {
        let proposed = DeclaredAutonomy {
            host_connection: Some(connection.clone()),
            ..DeclaredAutonomy::default()
        };
        let forge = self.forge(&proposed)?;
        let queue = if self.has_credential_of(&forge) {
            self.ask_host(&forge, async |client| client.queue().await)
                .await?
        } else {
            self.context.github(&forge)?.queue().await?
        };
        Ok(Known::new(forge, &Ok(queue)))
    }

    /// Whether the connection that is in force has the same credential, and so the same rate limit.
    pub(super) fn has_credential_of(&self, other: &Forge) -> bool {
        self.forge(&self.context.settings())
            .is_ok_and(|own| own.has_same_credential(other))
    }

    /// Like `connect`, for those who only look, and may do so often.
    pub(super) async fn glance(
        &self,
        settings: &DeclaredAutonomy,
    ) -> Result<(Forge, Queue), Trouble> {
        let forge = self.forge(settings).ok();
        let refusal = forge.and_then(|forge| self.login.lock().as_ref()?.refusal(&forge));
        match refusal {
            Some(refusal) => Err(refusal),
            None => self.connect(settings).await,
        }
    }

    pub(super) async fn connect(
        &self,
        settings: &DeclaredAutonomy,
    ) -> Result<(Forge, Queue), Trouble> {
        let forge = self.forge(settings).inspect_err(|_| self.forget_login())?;
        let known = self
            .login
            .lock()
            .as_ref()
            .and_then(|known| known.acceptance(&forge));
        if let Some(queue) = known {
            return Ok((forge, queue));
        }
        let outcome = self
            .ask_host(&forge, async |client| client.queue().await)
            .await;
        if let Some(known) = Known::new(forge.clone(), &outcome) {
            *self.login.lock() = Some(known);
            self.show();
        }
        Ok((forge, outcome?))
    }

    /// Like `may_deliver`, for those who only look.
    pub(super) async fn glance_at_delivery(
        &self,
        settings: &DeclaredAutonomy,
    ) -> Result<(), Trouble> {
        let (forge, queue) = self.glance(settings).await?;
        let asked = (forge.clone(), self.declared_repository()?);
        let refusal = self
            .delivery
            .lock()
            .as_ref()
            .and_then(|known| known.refusal(&asked));
        match refusal {
            Some(refusal) => Err(refusal),
            None => self.may_deliver(&forge, &queue).await.map(drop),
        }
    }

    /// The repository with a credential that may push to it, provided that pull requests may be opened too.
    pub(super) async fn may_deliver(
        &self,
        forge: &Forge,
        queue: &Queue,
    ) -> Result<Repository, Trouble> {
        let asked = (forge.clone(), self.declared_repository()?);
        let known = self
            .delivery
            .lock()
            .as_ref()
            .and_then(|known| known.acceptance(&asked));
        if let Some(repository) = known {
            return Ok(repository);
        }
        let outcome = async {
            let repository = self.credential_that_pushes(forge, queue, &asked.1).await?;
            // A refusal of this says nothing against the login, so it is passed out as an answer.
            let check = self.ask_host(forge, async |client| {
                match client.check_may_open_pulls().await {
                    Err(refusal @ Trouble::Refused(_)) => Ok(Err(refusal)),
                    other => other.map(Ok),
                }
            });
            check.await??;
            Ok(repository)
        };
        let outcome = outcome.await;
        *self.delivery.lock() = Known::new(asked, &outcome);
        outcome
    }

    /// The connection's credential goes only to the address that GitHub itself gives for the repository.
    async fn credential_that_pushes(
        &self,
        forge: &Forge,
        queue: &Queue,
        own: &Repository,
    ) -> Result<Repository, Trouble> {
        let address = |url: &str| {
            url.trim_end_matches('/')
                .trim_end_matches(".git")
                .to_lowercase()
        };
        let mut candidates = vec![own.clone()];
        if address(&own.url) == address(&queue.repository.clone_url) {
            candidates.push(forge.lend_to(own));
            candidates.dedup();
        }
        let mut refusal = String::new();
        for candidate in candidates {
            match self.context.check_may_push(&candidate).await {
                Ok(()) => return Ok(candidate),
                Err(PushFailure::Unavailable(why)) => return Err(Trouble::Unavailable(why)),
                Err(PushFailure::Denied(why) | PushFailure::Rejected(why)) => refusal = why,
                Err(PushFailure::Behind) => {}
            }
        }
        Err(Trouble::Refused(format!(
            "the token may not push to {}: {refusal}. It needs write access to the repository's contents",
            own.url
        )))
    }

    /// Every request to the host goes through here, so that none breaks its rate limit.
    pub(super) async fn ask_host<T, F>(
        &self,
        forge: &Forge,
        ask: impl FnOnce(Client) -> F,
    ) -> Result<T, Trouble>
    where
        F: Future<Output = Result<T, Trouble>>,
    {
        let quiet_until = self.journal.get().quiet_until;
        if let Some(until) = quiet_until.filter(|until| *until > Timestamp::now()) {
            return Err(Trouble::Limited(until));
        }
        let answer = ask(self.context.github(forge)?).await;
        let earlier = self.journal.get().limits_in_a_row;
        match answer {
            Err(Trouble::Limited(until)) => {
                let until = backed_off(until, earlier, Timestamp::now());
                let limited = (Some(until), earlier.saturating_add(1));
                _ = self
                    .journal
                    .update(move |it| (it.quiet_until, it.limits_in_a_row) = limited)
                    .await;
                return Err(Trouble::Limited(until));
            }
            Err(Trouble::Refused(_)) => self.forget_login(),
            Ok(_) if earlier > 0 => {
                _ = self
                    .journal
                    .update(|journal| journal.limits_in_a_row = 0)
                    .await
            }
            Ok(_) | Err(Trouble::Unavailable(_)) => {}
        }
        answer
    }

    pub(super) fn forget_login(&self) {
        *self.login.lock() = None;
        *self.delivery.lock() = None;
        self.show();
    }

    /// Someone who activates the loop may just have mended what the host refused.
    pub(super) fn forget_refusals(&self) {
        self.login.lock().take_if(|known| !known.is_authorized());
        self.delivery.lock().take_if(|known| !known.is_authorized());
    }

    fn declared_repository(&self) -> Result<Repository, Trouble> {
        let missing = || Trouble::Refused(super::checks::NO_REPOSITORY.into());
        self.context
            .declared()
            .repository
            .clone()
            .ok_or_else(missing)
    }

    fn forge(&self, settings: &DeclaredAutonomy) -> Result<Forge, Trouble> {
        let forge = match (&settings.host_problem, &settings.host_connection) {
            _ if !self.context.declared().switches.forge => {
                Err("access to GitHub is switched off for all workspaces".into())
            }
            (Some(problem), _) => Err(format!("the connection to GitHub has no token: {problem}")),
            (None, Some(connection)) => Forge::new(connection).map_err(|error| error.message),
            (None, None) => Err("connect the workspace to GitHub".into()),
        };
        forge.map_err(Trouble::Refused)
    }
}
