//! The workspace's network: its rules, the proxy that applies them, and what keeps programs from going round that.

mod confinement;
mod probe;
mod refusals;
mod settings;
mod stored;

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use agora_api::link::{DeclaredNetwork, Enforcement};
use agora_api::{Error, NetworkStatus, Result};
use agora_proxy::{Aliases, Client, Port, Proxy, Resolver, Surroundings, system_resolver};
use parking_lot::Mutex;
use tokio::sync::watch;

pub use self::confinement::{Isolation, Place};
pub use self::probe::Finding;
use self::refusals::Refusals;
use self::stored::StoredRules;
use super::Setup;
use crate::state::Ledger;

const ALIASES_SWITCH: &str = "--host-resolver-rules=";

#[derive(Clone)]
pub struct Network(Arc<Inner>);

struct Inner {
    isolation: Arc<Isolation>,
    proxy: Proxy,
    browser: Arc<Port>,
    /// It is absent until the first declaration, and no program starts before that.
    current: watch::Sender<Option<Arc<Current>>>,
    /// The private authorities, as PEM.
    authorities: watch::Sender<String>,
    finding: watch::Receiver<Finding>,
    /// Tells the probe when the controller has stored its finding.
    is_policy_recorded: watch::Sender<bool>,
    refusals: Arc<Mutex<Refusals>>,
    /// What the API has set. Only standalone mode has this, since a pod's rules are those of its Workspace.
    stored: Option<StoredRules>,
}

/// The rules in force.
struct Current {
    declared: DeclaredNetwork,
    policy: agora_network::Policy,
    /// What part of the declaration this pod cannot honour.
    problem: Option<String>,
}

impl Network {
    pub(super) fn open(setup: &Setup, ledger: &Ledger) -> anyhow::Result<Self> {
        let isolation = setup.isolation.clone();
        let refusals = Arc::new(Mutex::new(Refusals::default()));
        let proxy = Proxy::new(surroundings(
            isolation.clone(),
            refusals.clone(),
            ledger.clone(),
        ));
        let stored = setup
            .is_standalone()
            .then(|| StoredRules::open(&setup.state));
        let is_policy_recorded = watch::Sender::new(false);
        Ok(Self(Arc::new(Inner {
            finding: probe::follow_enforcement(&isolation, is_policy_recorded.subscribe()),
            is_policy_recorded,
            browser: proxy.open(Client::Browser)?.into(),
            current: watch::Sender::default(),
            authorities: watch::Sender::default(),
            stored: stored.transpose()?,
            isolation,
            proxy,
            refusals,
        })))
    }

    pub fn proxy(&self) -> &Proxy {
        &self.0.proxy
    }

    pub fn authorities(&self) -> watch::Receiver<String> {
        self.0.authorities.subscribe()
    }

    pub fn browser_port(&self) -> Arc<Port> {
        self.0.browser.clone()
    }

    /// Applies at once, to open connections too.
    pub(super) fn declare(&self, declared: &DeclaredNetwork, browser_args: &[String]) {
        let aliases = browser_args
            .iter()
            .rev()
            .find_map(|arg| arg.strip_prefix(ALIASES_SWITCH));
        self.0
            .browser
            .set_aliases(Aliases::parse(aliases.unwrap_or_default()));
        match &self.0.stored {
            Some(stored) => self.apply(stored.declare(declared)),
            None => self.apply(declared.clone()),
        }
    }

    pub(super) async fn forget_outdated_rules(&self) {
        if let Some(stored) = &self.0.stored
            && let Err(error) = stored.forget_if_outdated().await
        {
            tracing::warn!(%error, "could not forget the network rules that were set under other flags");
        }
    }

    fn apply(&self, declared: DeclaredNetwork) {
        if self
            .current()
            .is_some_and(|current| current.declared == declared)
        {
            return;
        }
        let (settings, problem) = settings::read(&declared, &self.0.isolation);
        let policy = settings.policy.clone();
        if !declared
            .proxy
            .as_ref()
            .is_some_and(|proxy| proxy.login_follows)
        {
            self.0.proxy.configure(settings);
        }
        if *self.0.is_policy_recorded.borrow() != declared.is_policy_recorded {
            self.0
                .is_policy_recorded
                .send_replace(declared.is_policy_recorded);
        }
        self.0
            .authorities
            .send_replace(declared.authorities.to_pem());
        self.0.current.send_replace(Some(
            Current {
                declared,
                policy,
                problem,
            }
            .into(),
        ));
    }

    fn current(&self) -> Option<Arc<Current>> {
        self.0.current.borrow().clone()
    }

    /// Calls `react` after each change of the rules.
    pub(super) async fn on_change(self, react: impl Fn()) {
        let mut changes = self.0.current.subscribe();
        while changes.changed().await.is_ok() {
            react();
        }
    }

    pub fn rules(&self) -> agora_api::Network {
        self.current()
            .map(|current| current.declared.rules())
            .unwrap_or_default()
    }

    /// Changes the rules of a standalone workspace, and returns them.
    pub async fn change(
        &self,
        change: impl FnOnce(agora_api::Network) -> Result<agora_api::Network> + Send + 'static,
    ) -> Result<agora_api::Network> {
        let this = self.clone();
        super::uninterrupted(async move {
            let Some(stored) = &this.0.stored else {
                let message =
                    "a pod's rules are those of its Workspace; change them through the gateway";
                return Err(Error::new(agora_api::Code::Forbidden, message));
            };
            let _turn = stored.turn().await;
            let rules = change(this.rules())?;
            this.apply(stored.set(rules.clone()).await?);
            Ok(rules)
        })
        .await
    }

    pub(super) fn for_browser(&self) -> agora_browser::Network {
        let authorities = self
            .current()
            .map(|current| current.declared.authorities.0.clone());
        agora_browser::Network {
            has_own_localhost: self.0.isolation.namespace().is_some(),
            may_use_udp: self.browser_may_use_udp(),
            authorities: authorities.unwrap_or_default(),
        }
    }

    /// No proxy can judge UDP, so it is allowed only where the rules would not have it judged.
    fn browser_may_use_udp(&self) -> bool {
        match *self.0.isolation {
            Isolation::Direct(_) => true,
            Isolation::Confined(..) | Isolation::Unconfined(..) => false,
            Isolation::Standalone(_) => self.current().is_some_and(|current| {
                let rules = &current.declared;
                rules.public
                    && rules.opens_private
                    && rules.deny.is_empty()
                    && rules.proxy.is_none()
            }),
        }
    }

    pub(super) fn enforcement(&self) -> Enforcement {
        self.0.finding.borrow().enforcement.clone()
    }

    pub(super) fn findings(&self) -> watch::Receiver<Finding> {
        self.0.finding.clone()
    }

    pub(super) fn problem(&self) -> Option<String> {
        self.current()?.problem.clone()
    }

    pub fn status(&self) -> NetworkStatus {
        let Enforcement { by, message } = self.enforcement();
        let refused = self
            .current()
            .map(|current| self.0.refusals.lock().still_refused(&current.policy));
        NetworkStatus {
            enforced: by.is_enforcing(),
            enforcement: Some(message),
            refused: refused.unwrap_or_default(),
        }
    }
}

fn surroundings(
    isolation: Arc<Isolation>,
    refusals: Arc<Mutex<Refusals>>,
    ledger: Ledger,
) -> Surroundings {
    let resolver = resolver(isolation.own_addresses().to_vec());
    let localhost = move |family| agora_runner::socket_in(isolation.namespace(), family);
    let on_refusal = move |refusal: &agora_network::Refusal| {
        let notice = refusals.lock().note(refusal, jiff::Timestamp::now());
        if let Some(notice) = notice {
            ledger.announce(notice);
        }
    };
    Surroundings {
        localhost: Box::new(localhost),
        resolver,
        on_refusal: Box::new(on_refusal),
    }
}

/// Many servers announce themselves by the machine's name, so a name for this pod leads to the programs' `localhost`.
fn resolver(own_addresses: Vec<IpAddr>) -> Resolver {
    let system = system_resolver();
    Arc::new(move |name| {
        let addresses = system(name);
        if addresses
            .iter()
            .any(|address| own_addresses.contains(address))
        {
            vec![Ipv4Addr::LOCALHOST.into()]
        } else {
            addresses
        }
    })
}
