//! A workspace's network rules as the HTTP API shows and takes them. `agora-network` says what they mean.

pub use agora_network::{ENTRY_LENGTH, entry_pattern};
use agora_network::{Entry, Refusal, Target};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AllowedArgs, Code, Config, Error, Result};

/// The most entries in one `allow` or `deny` list.
pub const NETWORK_ENTRIES: usize = 256;
/// What [`parse_proxy_url`] takes, for the API server.
pub const PROXY_URL_PATTERN: &str = r"^(?i)http://([-a-z0-9_.]+|\[[0-9a-f:]+\])(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?/?$";
pub const PROXY_URL_ADVICE: &str = "must be an http:// address with only a host and a port, such as http://proxy.corp:3128; its username and password are given apart";

/// What a workspace may reach. Its own `localhost` is always open.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// Whether it may reach the internet. If not, it reaches only what `allow` lists.
    pub public: bool,
    /// Hosts, such as `shop`, `*.corp.example`, `10.2.0.0/16` or `db.team:5432`. A private one needs an entry.
    pub allow: Vec<String>,
    /// Hosts that it may not reach, whatever else says that it may.
    pub deny: Vec<String>,
    /// A company's proxy, which is then its way to the internet.
    pub proxy: Option<Proxy>,
    /// Programs use the pod's own network, if the chart permits that.
    pub direct: bool,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            public: true,
            allow: Vec::new(),
            deny: Vec::new(),
            proxy: None,
            direct: false,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Proxy {
    /// Such as `http://proxy.corp:3128`.
    pub url: String,
    /// A Secret with the keys `username` and `password`.
    #[serde(default)]
    pub secret_name: Option<String>,
}

/// One host to add to `allow`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AllowHost {
    /// An entry, as in `allow`.
    pub host: String,
}

/// How the rules are faring. A workspace that is not running has nothing to tell.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NetworkStatus {
    /// Whether a program that ignores the proxy is stopped too. It is null while that is not known.
    pub enforced: Option<bool>,
    /// What enforces the rules, or why nothing does.
    pub enforcement: Option<String>,
    /// What was refused and still would be, latest first. There are 200 at most.
    pub refused: Vec<RefusedHost>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RefusedHost {
    pub host: String,
    pub port: u16,
    pub rule: NetworkRule,
    /// Which rule refused it, and how to allow it.
    pub message: String,
    /// The entry that would allow it, unless no entry in `allow` can.
    pub entry: Option<String>,
    /// How many connections were refused since the workspace started.
    pub count: u64,
    #[schemars(with = "String")]
    pub last_at: Timestamp,
}

/// The rule that refused a host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NetworkRule {
    /// It is a private host that `allow` does not list.
    Private,
    /// `public` is false, and `allow` does not list it.
    NotListed,
    /// The workspace's `deny` lists it.
    Denied,
    /// The chart's `deny` lists it.
    DeniedByChart,
    /// It is a private host, and the workspace is a sandbox.
    Sandbox,
    /// It is a link-local address, a metadata service, the API server or a pod-agent's port.
    #[serde(other)]
    Protected,
}

impl NetworkRule {
    pub fn of(refusal: &Refusal) -> Self {
        use agora_network::Reason;
        match refusal.reason {
            Reason::Private => Self::Private,
            Reason::NotListed => Self::NotListed,
            Reason::Denied(_) => Self::Denied,
            Reason::DeniedByChart(_) => Self::DeniedByChart,
            Reason::Sandboxed => Self::Sandbox,
            Reason::Metadata | Reason::ApiServer | Reason::PodAgent => Self::Protected,
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::new(Code::NetworkDenied, refusal.to_string())
    }
}

impl Network {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Refuses rules that are malformed, or that a sandbox may not have.
    pub fn check(&self, sandbox: bool) -> Result<()> {
        let config = Config {
            network: self.clone(),
            sandbox,
            ..Config::default()
        };
        config.check(AllowedArgs::Any)
    }

    /// The same rules with `host` in `allow`. They are unchanged if it is there already, so this may be repeated.
    pub fn allowing(&self, host: &str) -> Result<Self> {
        let new: Entry = host
            .trim()
            .parse()
            .map_err(|error| Error::invalid(format!("the host {error}")))?;
        if let Some(denial) = entries(&self.deny).find(|entry| entry.covers(&new)) {
            let message =
                format!("deny lists \"{denial}\", which wins over allow: remove that entry first");
            return Err(Error::new(Code::Conflict, message));
        }
        let mut rules = self.clone();
        if !entries(&self.allow).any(|entry| entry == new) {
            rules.allow.push(new.to_string());
        }
        Ok(rules)
    }
}

/// The well-formed entries of a list.
pub fn entries(list: &[String]) -> impl Iterator<Item = Entry> {
    list.iter().filter_map(|entry| entry.parse().ok())
}

/// The error does not repeat the address, which may hold a password.
pub fn parse_proxy_url(url: &str) -> Result<Target, &'static str> {
    let lowered = url.to_ascii_lowercase();
    let authority = lowered.strip_prefix("http://").ok_or(PROXY_URL_ADVICE)?;
    let authority = authority.strip_suffix('/').unwrap_or(authority);
    let is_plain = authority
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_.:[]".contains(c));
    Target::parse(authority, Some(80))
        .filter(|_| is_plain)
        .ok_or(PROXY_URL_ADVICE)
}
