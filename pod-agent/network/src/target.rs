//! Where a client asks to go.

use std::fmt;
use std::net::IpAddr;

use url::Url;

const NAME_BYTES: usize = 253;
/// No name on the internet ends in one of these.
const PRIVATE_ENDINGS: [&str; 8] = [
    "corp",
    "home",
    "internal",
    "intranet",
    "lan",
    "local",
    "localdomain",
    "svc",
];

/// A host in its one spelling, so that rules need not know the others.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Host {
    /// In lower case, with international letters as Punycode. It may end in a dot.
    Name(String),
    Address(IpAddr),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Target {
    pub host: Host,
    pub port: u16,
}

impl Host {
    /// Reads a host as a browser does, so `0x7f.1` and `2130706433` are both the address 127.0.0.1.
    pub fn parse(text: &str) -> Option<Self> {
        match url::Host::parse(text).ok()? {
            url::Host::Ipv4(address) => Some(Self::Address(address.into())),
            url::Host::Ipv6(address) => Some(Self::Address(address.to_canonical())),
            url::Host::Domain(name) => {
                let bare = name.strip_suffix('.').unwrap_or(&name);
                let is_label = |label: &str| {
                    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
                    !label.is_empty() && label.chars().all(is_allowed)
                };
                let is_name = bare.len() <= NAME_BYTES && bare.split('.').all(is_label);
                is_name.then_some(Self::Name(name))
            }
        }
    }

    /// The name without its final dot, which matters to a lookup but not to a rule.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Name(name) => Some(name.strip_suffix('.').unwrap_or(name)),
            Self::Address(_) => None,
        }
    }

    /// Whether it is a name that only a cluster's or a company's own name server can know.
    pub(crate) fn is_private_name(&self) -> bool {
        self.name().is_some_and(|name| {
            name.rsplit_once('.')
                .is_none_or(|(_, last)| PRIVATE_ENDINGS.contains(&last))
        })
    }

    /// These names mean loopback, whatever a name server says of them.
    pub fn is_localhost(&self) -> bool {
        self.name()
            .is_some_and(|name| name == "localhost" || name.ends_with(".localhost"))
    }
}

impl Target {
    /// Reads `host:port`, or a host alone if there is a `usual_port`.
    pub fn parse(authority: &str, usual_port: Option<u16>) -> Option<Self> {
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, port.parse().ok()?),
            _ => (authority, usual_port?),
        };
        let host = Host::parse(host)?;
        (port != 0).then_some(Self { host, port })
    }

    pub fn of_url(url: &str) -> Option<Self> {
        let url = Url::parse(url).ok()?;
        Some(Self {
            host: Host::parse(url.host_str()?)?,
            port: url.port_or_known_default()?,
        })
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Address(IpAddr::V4(address)) => address.fmt(f),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
