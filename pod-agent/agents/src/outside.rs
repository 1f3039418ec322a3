//! How the pod-agent itself calls a repository's host or a model: through the workspace's proxy, and so under its rules.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use agora_api::{Code, Error, Result, limits};
use agora_proxy::{Client, Failure, OwnPort, Port, Proxy};
use parking_lot::Mutex;
use reqwest::ClientBuilder;
use reqwest::redirect::{Attempt, Policy};
use tokio::net::TcpListener;
use tokio::sync::watch;

/// A model may think for this long before it sends anything.
const MODEL_SILENCE: Duration = Duration::from_secs(10 * 60);

pub struct Outside {
    proxy: Proxy,
    /// Private certificate authorities, as PEM.
    authorities: watch::Receiver<String>,
    repositories: Caller,
    models: Caller,
}

/// One use of the network. Each has its own share of the proxy's connections.
struct Caller {
    port: Arc<Port>,
    settings: fn(ClientBuilder) -> ClientBuilder,
    /// With the authorities that it trusts. It is made at first use, since it loads every root certificate.
    client: Mutex<Option<(String, reqwest::Client)>>,
}

/// An HTTP client that sends credentials to no other origin.
#[derive(Clone)]
pub struct Http {
    pub client: reqwest::Client,
    port: Arc<Port>,
}

impl Outside {
    pub fn new(proxy: Proxy, authorities: watch::Receiver<String>) -> io::Result<Self> {
        Ok(Self {
            repositories: Caller::new(&proxy, for_repositories)?,
            models: Caller::new(&proxy, for_models)?,
            proxy,
            authorities,
        })
    }

    pub(crate) fn http(&self) -> Result<Http> {
        let authorities = self.authorities.borrow().clone();
        self.repositories.http(authorities)
    }

    /// This client follows no redirect.
    pub(crate) fn http_for_models(&self) -> Result<Http> {
        let authorities = self.authorities.borrow().clone();
        self.models.http(authorities)
    }

    /// Refuses `url` if the rules do. Git would say only that its proxy answered 403.
    pub(crate) async fn check(&self, url: &str) -> Result<()> {
        match self.repositories.port.judge(url).await {
            Some(refusal) => Err(refusal.into()),
            None => Ok(()),
        }
    }

    /// Listens on a free port of the `localhost` that programs have.
    pub(crate) fn listen_for_programs(&self) -> io::Result<TcpListener> {
        self.proxy.listen_for_programs(0)
    }

    /// Keeps such a port open to a program that asks the proxy for `localhost`.
    pub(crate) fn keep_reachable(&self, port: u16) -> OwnPort {
        self.proxy.keep_reachable(port)
    }
}

impl Caller {
    fn new(proxy: &Proxy, settings: fn(ClientBuilder) -> ClientBuilder) -> io::Result<Self> {
        Ok(Self {
            port: proxy.open(Client::PodAgent)?.into(),
            settings,
            client: Mutex::default(),
        })
    }

    fn http(&self, authorities: String) -> Result<Http> {
        let mut kept = self.client.lock();
        let client = match &*kept {
            Some((trusted, client)) if *trusted == authorities => client.clone(),
            _ => self.build(&authorities).map_err(|error| {
                Error::new(
                    Code::Internal,
                    format!("could not set up HTTP: {}", causes(&error)),
                )
            })?,
        };
        *kept = Some((authorities, client.clone()));
        Ok(Http {
            client,
            port: self.port.clone(),
        })
    }

    fn build(&self, authorities: &str) -> reqwest::Result<reqwest::Client> {
        let _ = agora_api::link::crypto_provider().install_default();
        let client = reqwest::Client::builder()
            .user_agent(concat!("agora/", env!("CARGO_PKG_VERSION")))
            .proxy(reqwest::Proxy::all(self.port.url())?)
            .tls_certs_merge(reqwest::Certificate::from_pem_bundle(
                authorities.as_bytes(),
            )?)
            .connect_timeout(Duration::from_secs(25))
            .pool_idle_timeout(limits::IDLE_CONNECTION);
        (self.settings)(client).build()
    }
}

fn for_repositories(client: ClientBuilder) -> ClientBuilder {
    let same_origin = |hop: Attempt| match hop.previous() {
        [first, ..] if first.origin() == hop.url().origin() && hop.previous().len() < 5 => {
            hop.follow()
        }
        _ => hop.stop(),
    };
    client
        .redirect(Policy::custom(same_origin))
        .read_timeout(Duration::from_secs(120))
}

fn for_models(client: ClientBuilder) -> ClientBuilder {
    client.redirect(Policy::none()).read_timeout(MODEL_SILENCE)
}

impl Http {
    /// Why a request failed. If it never left the proxy, only the proxy knows.
    pub fn explain(&self, error: &reqwest::Error) -> Error {
        let at_proxy = error.url().and_then(|url| self.failure(url));
        at_proxy.unwrap_or_else(|| Error::new(Code::Unavailable, causes(error)))
    }

    /// Why the proxy answered in the server's place, as it does to a request without TLS that it cannot pass on.
    pub fn stopped_at_proxy(&self, reply: &reqwest::Response) -> Option<Error> {
        if reply.url().scheme() != "http" || reply.status().is_success() {
            return None;
        }
        self.failure(reply.url())
    }

    fn failure(&self, url: &reqwest::Url) -> Option<Error> {
        Some(match self.port.failure(url.as_str())? {
            Failure::Refused(refusal) => refusal.into(),
            failure => Error::new(Code::Unavailable, failure.to_string()),
        })
    }
}

/// An error with all its sources, since an HTTP client's own message says little.
fn causes(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}
