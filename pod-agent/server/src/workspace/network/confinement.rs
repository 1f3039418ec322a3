//! Where programs run, and what each is told of its way out.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use agora_api::link::Enforcer;
use agora_proxy::{Client, Port};
use agora_runner::{Access, Namespace};
use futures::future::BoxFuture;
use tokio::time::timeout;

use super::Network;

/// Programs differ in which spelling they read. curl, for one, ignores `HTTP_PROXY` in capitals.
const PROXY_VARIABLES: [&str; 6] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
];
const LOCALHOST: &str = "localhost,.localhost,127.0.0.1,::1";
/// How long a sandbox's program waits for the pod to be sure that its NetworkPolicy is enforced.
const FINDING_TIME: Duration = Duration::from_secs(10);

/// The network that programs have. It is fixed for the life of the process.
pub enum Isolation {
    /// A namespace of their own, whose only way out is the proxy.
    Confined(Namespace, Place),
    /// The pod's, because the Workspace asks for that.
    Direct(Place),
    /// The pod's, because a namespace could not be made, for this reason.
    Unconfined(io::Error, Place),
    /// The machine's, on which the API listens at this address.
    Standalone(SocketAddr),
}

/// What a pod knows by itself of where it is.
pub struct Place {
    pub own_addresses: Vec<IpAddr>,
    /// The API server's Service, which Kubernetes tells every container.
    pub api_server: Option<SocketAddr>,
}

impl Isolation {
    /// The pod's addresses, apart from loopback.
    pub fn own_addresses(&self) -> &[IpAddr] {
        match self {
            Self::Confined(_, place) | Self::Direct(place) | Self::Unconfined(_, place) => {
                &place.own_addresses
            }
            Self::Standalone(_) => &[],
        }
    }

    pub fn namespace(&self) -> Option<&Namespace> {
        match self {
            Self::Confined(namespace, _) => Some(namespace),
            Self::Direct(_) | Self::Unconfined(..) | Self::Standalone(_) => None,
        }
    }
}

impl Network {
    /// Whether programs must not run, because the workspace is a sandbox that nothing encloses.
    fn is_open_sandbox(&self) -> bool {
        let is_sandbox = self
            .current()
            .is_some_and(|current| current.declared.sandbox);
        is_sandbox && self.enforcement().by == Enforcer::Nothing
    }

    async fn check_enclosed(&self) -> io::Result<()> {
        let mut findings = self.findings();
        let _ = timeout(FINDING_TIME, findings.wait_for(|now| !now.is_tentative)).await;
        let finding = findings.borrow();
        let why = if finding.is_tentative {
            "the pod cannot yet tell its NetworkPolicy from an outage of the API server"
        } else if finding.enforcement.by == Enforcer::Nothing {
            &finding.enforcement.message
        } else {
            return Ok(());
        };
        let message =
            format!("a sandbox runs nothing unless its network rules are enforced, and {why}");
        Err(io::Error::new(io::ErrorKind::PermissionDenied, message))
    }

    async fn admit_program(&self) -> io::Result<Arc<dyn Access>> {
        // The sender lives as long as this does.
        let _ = self.0.current.subscribe().wait_for(Option::is_some).await;
        let current = self.current().expect("it has been waited for");
        if current.declared.sandbox {
            self.check_enclosed().await?;
        }
        // A program that is to use the pod's own network needs the proxy only if that is the way to the internet.
        let goes_direct =
            matches!(*self.0.isolation, Isolation::Direct(_)) && current.declared.proxy.is_none();
        let port = (!goes_direct)
            .then(|| self.0.proxy.open(Client::Program))
            .transpose()?;
        let skips_localhost = current.policy.opens_localhost();
        Ok(Arc::new(ProgramAccess {
            network: self.clone(),
            port,
            skips_localhost,
        }))
    }
}

impl agora_runner::Network for Network {
    fn namespace(&self) -> Option<&Namespace> {
        self.0.isolation.namespace()
    }

    fn admit(&self) -> BoxFuture<'_, io::Result<Arc<dyn Access>>> {
        Box::pin(self.admit_program())
    }
}

struct ProgramAccess {
    network: Network,
    port: Option<Port>,
    /// Whether the program goes to `localhost` by itself, and so learns at first hand that a server there is not up.
    skips_localhost: bool,
}

impl Access for ProgramAccess {
    fn variables(&self) -> Vec<(String, String)> {
        let Some(port) = &self.port else {
            return Vec::new();
        };
        let skipped = if self.skips_localhost { LOCALHOST } else { "" };
        let mut variables = Vec::from(PROXY_VARIABLES.map(|name| (name.into(), port.url())));
        variables.extend(["NO_PROXY", "no_proxy"].map(|name| (name.into(), skipped.into())));
        // Without this, Node's own `fetch` ignores the others.
        variables.push(("NODE_USE_ENV_PROXY".into(), "1".into()));
        variables
    }

    fn authorities(&self) -> String {
        self.network.0.authorities.borrow().clone()
    }

    fn failures(&self) -> Vec<String> {
        self.port
            .iter()
            .flat_map(Port::failures)
            .map(|failure| failure.line())
            .collect()
    }

    fn withdrawn(&self) -> BoxFuture<'_, ()> {
        let mut rules = self.network.0.current.subscribe();
        let mut findings = self.network.findings();
        Box::pin(async move {
            while !self.network.is_open_sandbox() {
                tokio::select! {
                    _ = rules.changed() => {}
                    Ok(()) = findings.changed() => {}
                }
            }
        })
    }
}
