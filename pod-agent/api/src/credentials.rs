//! Credentials, which cursors use by name and never read.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::{Error, Result};

/// How many a workspace or a cursor may have.
pub const MAX_CREDENTIALS: usize = 64;
/// These three bound each credential.
pub const MAX_CREDENTIAL_ORIGINS: usize = 32;
pub const MAX_CREDENTIAL_KEYS: usize = 16;
pub const MAX_CREDENTIAL_VALUE_BYTES: usize = 4096;

/// The names of the credentials that a cursor may use.
pub type CredentialNames = BTreeSet<String>;

/// One of a workspace's credentials, without its values.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Credential {
    pub name: String,
    /// The only sites that get its values.
    pub origins: Vec<String>,
    /// Whether the page gets the real value, in place of a stand-in.
    pub typed: bool,
    /// What it has, such as `username`, `password` and `totp`.
    pub keys: Vec<String>,
    /// Why it, or one of its keys, cannot be used.
    pub problem: Option<String>,
}

/// An entry of a credential's `origins`: one origin, or all those below a domain.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OriginRule {
    scheme: String,
    /// In lower case, and in Punycode if it is not ASCII.
    host: String,
    /// It is absent if it is the scheme's default.
    port: Option<u16>,
    is_wildcard: bool,
}

impl FromStr for OriginRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let refuse = |why: &str| {
            let shown = crate::secrets::hide_in_address(text);
            Error::invalid(format!("the origin {shown:.200?} {why}"))
        };
        let (scheme, rest) = text
            .split_once("://")
            .ok_or_else(|| refuse("must begin with https:// or http://"))?;
        if rest.contains("://") {
            return Err(refuse("is more than one; put a comma between them"));
        }
        let domain = rest.strip_prefix("*.");
        let url = Url::parse(&format!("{scheme}://{}", domain.unwrap_or(rest)))
            .map_err(|error| refuse(&format!("cannot be read: {error}")))?;
        if !matches!(url.scheme(), "https" | "http") {
            return Err(refuse("must begin with https:// or http://"));
        }
        if url.as_str() != format!("{}/", url.origin().ascii_serialization()) {
            return Err(refuse("must have only a scheme, a host and a port"));
        }
        let host = url.host_str().unwrap_or_default();
        if host.contains('*') {
            return Err(refuse("may have a * only as in https://*.example.com"));
        }
        let is_owned_domain =
            matches!(url.host(), Some(Host::Domain(_))) && host.trim_matches('.').contains('.');
        if domain.is_some() && !is_owned_domain {
            return Err(refuse(
                "must name a domain after its *, as in *.example.com",
            ));
        }
        Ok(Self {
            scheme: url.scheme().into(),
            host: host.into(),
            port: url.port(),
            is_wildcard: domain.is_some(),
        })
    }
}

impl OriginRule {
    pub fn admits(&self, url: &Url) -> bool {
        self.admits_host(url) && url.scheme() == self.scheme && url.port() == self.port
    }

    pub fn admits_host(&self, url: &Url) -> bool {
        let front = url
            .host_str()
            .and_then(|host| host.strip_suffix(&self.host));
        match front {
            Some(front) if self.is_wildcard => front.len() > 1 && front.ends_with('.'),
            Some(front) => front.is_empty(),
            None => false,
        }
    }

    pub fn is_https(&self) -> bool {
        self.scheme == "https"
    }
}

impl fmt::Display for OriginRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wildcard = if self.is_wildcard { "*." } else { "" };
        write!(f, "{}://{wildcard}{}", self.scheme, self.host)?;
        match self.port {
            Some(port) => write!(f, ":{port}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(rule: &str, url: &str) -> bool {
        let rule: OriginRule = rule.parse().unwrap();
        rule.admits(&Url::parse(url).unwrap())
    }

    #[test]
    fn an_origin_is_read_as_people_write_it() {
        assert!(admits(
            " HTTPS://Shop.Example:443/ ",
            "https://shop.example/in"
        ));
        assert!(admits(
            "https://bücher.example",
            "https://xn--bcher-kva.example/"
        ));
        assert!(admits("http://[::1]:8080", "http://[::1]:8080/"));
        assert!(admits(
            "https://*.shop.example",
            "https://a.b.shop.example/"
        ));
    }

    #[test]
    fn nothing_that_only_looks_like_it_is_admitted() {
        for rule in ["https://shop.example", "https://*.shop.example"] {
            for url in [
                "http://shop.example/",
                "http://a.shop.example/",
                "https://shop.example:8443/",
                "https://myshop.example/",
                "https://shop.example.evil.test/",
                "https://shop.example@evil.test/",
                "https://evil.test/a.shop.example",
                "https://shоp.example/",
            ] {
                assert!(!admits(rule, url), "{rule} {url}");
            }
        }
        assert!(!admits("https://shop.example", "https://a.shop.example/"));
        assert!(!admits("https://*.shop.example", "https://shop.example/"));
    }

    #[test]
    fn an_entry_that_is_no_origin_is_refused() {
        for text in [
            "shop.example",
            "ftp://shop.example",
            "https://shop.example/login",
            "https://ann:sesame@shop.example",
            "https://*",
            "https://*.com",
            "https://shop.*.example",
            "https://*.10.0.0.1",
        ] {
            let error = text.parse::<OriginRule>().unwrap_err().message;
            assert!(error.starts_with("the origin") && !error.contains("sesame"));
        }
    }
}
