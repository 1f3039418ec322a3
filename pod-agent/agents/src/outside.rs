//! How the pod-agent itself calls a repository's host: through the workspace's proxy, and so under its rules.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use agora_api::{Code, Error, Result, limits};
use agora_proxy::{Client, Failure, Port, Proxy};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::watch;

pub struct Outside {
    proxy: Proxy,
    port: Arc<Port>,
    /// Private certificate authorities, as PEM.
    authorities: watch::Receiver<String>,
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
        let port = proxy.open(Client::PodAgent)?.into();
        Ok(Self {
            proxy,
            port,
            authorities,
            client: Mutex::default(),
        })
    }

    pub(crate) fn http(&self) -> Result<Http> {
        let authorities = self.authorities.borrow().clone();
        let mut kept = self.client.lock();
        let client = match &*kept {
            Some((trusted, client)) if *trusted == authorities => client.clone(),
            _ => build(&self.port, &authorities).map_err(|error| {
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

    /// Refuses `url` if the rules do. Git would say only that its proxy answered 403.
    pub(crate) async fn check(&self, url: &str) -> Result<()> {
        match self.port.judge(url).await {
            Some(refusal) => Err(refusal.into()),
            None => Ok(()),
        }
    }

    /// Listens on a free port of the `localhost` that programs have.
    pub(crate) fn listen_for_programs(&self) -> io::Result<TcpListener> {
        self.proxy.listen_for_programs(0)
    }
}

fn build(port: &Port, authorities: &str) -> reqwest::Result<reqwest::Client> {
    let _ = agora_api::link::crypto_provider().install_default();
    let same_origin = |hop: reqwest::redirect::Attempt| match hop.previous() {
        [first, ..] if first.origin() == hop.url().origin() && hop.previous().len() < 5 => {
            hop.follow()
        }
        _ => hop.stop(),
    };
    reqwest::Client::builder()
        .user_agent(concat!("agora/", env!("CARGO_PKG_VERSION")))
        .proxy(reqwest::Proxy::all(port.url())?)
        .tls_certs_merge(reqwest::Certificate::from_pem_bundle(
            authorities.as_bytes(),
        )?)
        .redirect(reqwest::redirect::Policy::custom(same_origin))
        .connect_timeout(Duration::from_secs(25))
        .read_timeout(Duration::from_secs(120))
        .pool_idle_timeout(limits::IDLE_CONNECTION)
        .build()
}

impl Http {
    /// Why a request failed. If it never left the proxy, only the proxy knows.
    pub fn explain(&self, error: &reqwest::Error) -> Error {
        match error.url().and_then(|url| self.port.failure(url.as_str())) {
            Some(Failure::Refused(refusal)) => refusal.into(),
            Some(failure) => Error::new(Code::Unavailable, failure.to_string()),
            None => Error::new(Code::Unavailable, causes(error)),
        }
    }
}

/// An error with all its sources, since an HTTP client's own message says little.
fn causes(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}
