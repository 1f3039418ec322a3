//! A company's proxy and certificate authorities, as the chart gives them to both servers.

use std::fs;

use agora_api::link::Authorities;
use agora_api::network::parse_proxy_url;
use reqwest::{Certificate, ClientBuilder, NoProxy, Proxy};

/// The cluster's own names and the private ranges, to which a company's proxy does not lead.
const IN_THE_CLUSTER: &str = "localhost,.svc,.cluster.local,127.0.0.0/8,10.0.0.0/8,100.64.0.0/10,172.16.0.0/12,192.168.0.0/16,::1,fc00::/7";

#[derive(Clone, clap::Args)]
pub struct Outbound {
    /// The way to the internet, for this server and for workspaces that name no proxy of their own.
    #[arg(long = "proxy-url", env = "AGORA_PROXY_URL", hide_env_values = true, value_parser = proxy_url)]
    pub proxy_url: Option<String>,
    #[arg(long, env = "AGORA_PROXY_USERNAME", requires = "proxy_password")]
    proxy_username: Option<String>,
    #[arg(long, env = "AGORA_PROXY_PASSWORD", hide_env_values = true)]
    proxy_password: Option<String>,
    /// Further hosts that this server calls without the proxy, as in NO_PROXY.
    #[arg(long, env = "AGORA_NO_PROXY", default_value = "")]
    no_proxy: String,
    /// A file of private certificate authorities, which this server and all workspaces trust.
    #[arg(long = "ca-file", env = "AGORA_CA_FILE", value_parser = authorities)]
    authorities: Option<Authorities>,
}

fn proxy_url(url: &str) -> Result<String, &'static str> {
    parse_proxy_url(url).map(|_| url.into())
}

fn authorities(path: &str) -> Result<Authorities, String> {
    let pem =
        fs::read_to_string(path).map_err(|error| format!("it cannot be read as PEM: {error}"))?;
    Authorities::from_pem(&pem).map_err(|complaint| format!("it {complaint}"))
}

impl Outbound {
    /// The username and the password, without the line break that a Secret made from a file ends in.
    pub fn login(&self) -> Option<(&str, &str)> {
        Some((
            self.proxy_username.as_ref()?.trim_ascii(),
            self.proxy_password.as_ref()?.trim_ascii(),
        ))
    }

    pub fn authorities(&self) -> Authorities {
        self.authorities.clone().unwrap_or_default()
    }

    /// Begins a client for someone else's server.
    pub fn client(&self) -> reqwest::Result<ClientBuilder> {
        let authorities = Certificate::from_pem_bundle(self.authorities().to_pem().as_bytes())?;
        let client = reqwest::Client::builder()
            .pool_idle_timeout(agora_api::limits::IDLE_CONNECTION)
            .tls_certs_merge(authorities);
        let Some(url) = self.proxy_url.clone() else {
            return Ok(client);
        };
        // A name without a dot is a Service in the server's own namespace.
        let is_service =
            |target: &reqwest::Url| target.domain().is_some_and(|name| !name.contains('.'));
        let mut proxy = Proxy::custom(move |target| (!is_service(target)).then(|| url.clone()));
        if let Some((username, password)) = self.login() {
            proxy = proxy.basic_auth(username, password);
        }
        let skipped = NoProxy::from_string(&format!("{IN_THE_CLUSTER},{}", self.no_proxy));
        Ok(client.proxy(proxy.no_proxy(skipped)))
    }
}

/// The settings that hold this are printed in tests, and it has a password.
impl std::fmt::Debug for Outbound {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Outbound")
            .field("proxy_url", &self.proxy_url)
            .finish_non_exhaustive()
    }
}
