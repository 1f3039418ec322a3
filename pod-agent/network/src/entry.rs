//! One item of an `allow` or `deny` list.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};
use std::str::FromStr;

use ipnet::IpNet;

use crate::address::{self, Kind};
use crate::{Host, Target};

/// The longest name, with a wildcard and a port.
pub const ENTRY_LENGTH: usize = 262;

/// A name, the names below one, an address or a range. With a port it stands for that port alone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Hosts {
    Name(String),
    /// Every name that ends in a dot and this.
    Below(String),
    Range(IpNet),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{written:.80?} {complaint}")]
pub struct EntryError {
    written: String,
    complaint: &'static str,
}

/// A regular expression for what [`Entry::from_str`] takes, with which the API server refuses the rest.
pub fn entry_pattern() -> String {
    let port = "(:([1-9][0-9]{0,3}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5]))?";
    let name = "([*][.])?([-a-z0-9_]+[.])*[0-9]*[-a-z_][-a-z0-9_]*[.]?";
    let byte = "(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])";
    let v4 = format!("({byte}[.]){{3}}{byte}(/(3[0-2]|[12]?[0-9]))?");
    let group = "[0-9a-f]{1,4}";
    let groups = format!("({group}(:{group}){{0,6}})?");
    let v6 =
        format!("(({group}:){{7}}{group}|{groups}::{groups})(/(12[0-8]|1[01][0-9]|[1-9]?[0-9]))?");
    format!("^(?i)(({name}|{v4}|[\\[]{v6}[\\]]){port}|{v6})$")
}

impl FromStr for Entry {
    type Err = EntryError;

    fn from_str(written: &str) -> Result<Self, EntryError> {
        parse(&written.to_ascii_lowercase()).map_err(|complaint| EntryError {
            written: written.into(),
            complaint,
        })
    }
}

fn parse(text: &str) -> Result<Entry, &'static str> {
    if text.contains("://") {
        return Err("is a URL; give its host alone, as in shop.example or shop.example:8443");
    }
    if text.contains([',', ' ']) {
        return Err("has a comma or a space; give each host as an item of its own");
    }
    if !text.is_ascii() {
        return Err("has letters outside ASCII; give the name in the form that starts with xn--");
    }
    let is_bare_v6 = text.matches(':').count() > 1 && !text.starts_with('[');
    let (hosts, port) = match text.rsplit_once(':') {
        Some((hosts, port)) if !is_bare_v6 && !port.ends_with(']') => {
            (hosts, Some(parse_port(port)?))
        }
        _ => (text, None),
    };
    let in_brackets = hosts
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'));
    let hosts = match in_brackets {
        Some(inner) => parse_v6(inner)?,
        None if is_bare_v6 => parse_v6(hosts)?,
        None if hosts
            .chars()
            .all(|c| c.is_ascii_digit() || c == '.' || c == '/') =>
        {
            parse_range(hosts).ok_or(
                "is not a host, an address such as 10.2.0.7, or a range such as 10.2.0.0/16",
            )?
        }
        None => parse_name(hosts)?,
    };
    Ok(Entry { hosts, port })
}

fn parse_port(text: &str) -> Result<u16, &'static str> {
    let port = text.parse().ok().filter(|_| !text.starts_with(['0', '+']));
    port.ok_or("must have a port from 1 to 65535 after its colon")
}

fn parse_v6(text: &str) -> Result<Hosts, &'static str> {
    let (address, _) = text.split_once('/').unwrap_or((text, ""));
    let address: Ipv6Addr = address.parse().map_err(|_| NOT_V6)?;
    if address.to_ipv4_mapped().is_some() || text.contains('.') {
        return Err("holds an IPv4 address; give that alone, as in 10.2.0.7");
    }
    parse_range(text).ok_or(NOT_V6)
}

const NOT_V6: &str = "is not an IPv6 address or range, such as fd00::7, fd00::/64 or [fd00::7]:443";

fn parse_range(text: &str) -> Option<Hosts> {
    let (address, length) = match text.split_once('/') {
        Some((address, length)) => (address, Some(length)),
        None => (text, None),
    };
    let address: IpAddr = address.parse().ok()?;
    let range = match length {
        Some(length) => {
            let bits = length
                .parse()
                .ok()
                .filter(|bits: &u8| bits.to_string() == length)?;
            IpNet::new(address, bits).ok()?.trunc()
        }
        None => address.into(),
    };
    Some(Hosts::Range(range))
}

fn parse_name(text: &str) -> Result<Hosts, &'static str> {
    let parent = text.strip_prefix("*.");
    let name = parent.unwrap_or(text);
    if name.contains('*') {
        return Err(
            "may have a * only at its start, as in *.corp.example; `public` stands for the whole internet",
        );
    }
    if name.contains('/') {
        return Err("has a path; give the host alone, since a rule cannot see paths");
    }
    // A browser would decode a percent sign, which nobody means in a rule.
    let host = Host::parse(name).filter(|_| !name.contains(['%', '\t', '\r', '\n']));
    match (host.as_ref().and_then(Host::name), parent) {
        (Some(name), Some(_)) => Ok(Hosts::Below(name.into())),
        (Some(name), None) => Ok(Hosts::Name(name.into())),
        (None, _) => {
            Err("is not a host, an address such as 10.2.0.7, or a range such as 10.2.0.0/16")
        }
    }
}

impl Entry {
    /// The entry that a person would add for `target`. A web site's is for all its ports, so that it may move to HTTPS.
    pub fn for_target(target: &Target) -> Self {
        let hosts = match &target.host {
            Host::Address(address) => Hosts::Range((*address).into()),
            name => Hosts::Name(name.name().unwrap_or_default().into()),
        };
        let port = Some(target.port).filter(|port| ![80, 443].contains(port));
        Self { hosts, port }
    }

    pub fn port(&self) -> Option<u16> {
        self.port
    }

    /// Its addresses, unless it is written as a name.
    pub fn range(&self) -> Option<IpNet> {
        match self.hosts {
            Hosts::Range(range) => Some(range),
            Hosts::Name(_) | Hosts::Below(_) => None,
        }
    }

    /// Whether it stands for one name or one address.
    pub fn is_one_host(&self) -> bool {
        match self.hosts {
            Hosts::Name(_) => true,
            Hosts::Below(_) => false,
            Hosts::Range(range) => range.prefix_len() == range.max_prefix_len(),
        }
    }

    /// Whether it is written as addresses that are not on the internet.
    pub fn is_private(&self) -> bool {
        self.range().is_some_and(|range| {
            [range.network(), range.broadcast()]
                .into_iter()
                .all(|end| address::kind(end) != Kind::Public)
        })
    }

    pub(crate) fn has_port(&self, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
    }

    /// Whether it stands for `target`, either by its name or by the `address` at which that was found.
    pub(crate) fn matches(&self, target: &Target, address: Option<IpAddr>) -> bool {
        let name = target.host.name();
        let has_host = match &self.hosts {
            Hosts::Name(own) => name == Some(own),
            Hosts::Below(parent) => name.is_some_and(|name| is_below(name, parent)),
            Hosts::Range(range) => address.is_some_and(|address| {
                range.contains(&address) || range.contains(&address::destination(address))
            }),
        };
        has_host && self.has_port(target.port)
    }

    /// Whether it stands for all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let has_hosts = match (&self.hosts, &other.hosts) {
            (Hosts::Below(parent), Hosts::Name(name) | Hosts::Below(name))
                if is_below(name, parent) =>
            {
                true
            }
            (Hosts::Range(outer), Hosts::Range(inner)) => outer.contains(inner),
            (own, other) => own == other,
        };
        has_hosts && (self.port.is_none() || self.port == other.port)
    }
}

fn is_below(name: &str, parent: &str) -> bool {
    name.strip_suffix(parent)
        .is_some_and(|start| start.ends_with('.'))
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts = match &self.hosts {
            Hosts::Name(name) => name.clone(),
            Hosts::Below(parent) => format!("*.{parent}"),
            Hosts::Range(range) if self.is_one_host() => range.addr().to_string(),
            Hosts::Range(range) => range.to_string(),
        };
        match self.port {
            Some(port) if hosts.contains(':') => write!(f, "[{hosts}]:{port}"),
            Some(port) => write!(f, "{hosts}:{port}"),
            None => f.write_str(&hosts),
        }
    }
}
