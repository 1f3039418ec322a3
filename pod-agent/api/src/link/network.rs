//! A workspace's network, as the link carries it.

use std::net::SocketAddr;

use base64::prelude::*;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};

use super::Settings;
use crate::agents::Secret;
use crate::{Network, Proxy};

/// The certificates go to a runner with each program, in one frame.
const AUTHORITIES_BYTES: usize = 512 << 10;

/// What a pod starts its programs with, before the link reaches it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HeadStart {
    pub settings: Settings,
    pub network: DeclaredNetwork,
    /// The names of its credentials, since a browser that will handle any is started differently.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub credentials: Vec<String>,
}

impl HeadStart {
    /// It travels in an annotation, so it leaves out the proxy's login.
    pub fn new(settings: Settings, mut network: DeclaredNetwork, credentials: Vec<String>) -> Self {
        if let Some(proxy) = &mut network.proxy {
            proxy.login_follows = proxy.login.take().is_some();
        }
        Self {
            settings,
            network,
            credentials,
        }
    }
}

/// The workspace's rules, and all that the installation adds to them. Entries are sent as they were written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeclaredNetwork {
    pub public: bool,
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub direct: bool,
    pub proxy: Option<DeclaredProxy>,
    pub sandbox: bool,
    /// Whether private addresses need no entry. Only standalone mode has this, so the link does not carry it.
    #[serde(skip)]
    pub opens_private: bool,
    pub chart_allow: Vec<String>,
    pub chart_deny: Vec<String>,
    /// The cluster's own ranges, where they look public.
    pub cluster_ranges: Vec<String>,
    pub api_server: Vec<SocketAddr>,
    pub authorities: Authorities,
    /// Whether the Workspace's stored status says that the pod cannot reach the API server. It could be stored only
    /// while that server was up, so the pod learns from this that it has met a policy and not an outage.
    pub is_policy_recorded: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeclaredProxy {
    pub url: String,
    pub secret_name: Option<String>,
    /// Whether it is the chart's, which the workspace's rules do not show.
    pub is_default: bool,
    pub login: Option<ProxyLogin>,
    /// Why there is no login, though a Secret is named.
    pub problem: Option<String>,
    /// Whether a head start has left the login out. Connections then wait for the declaration.
    pub login_follows: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProxyLogin {
    pub username: String,
    pub password: Secret,
}

impl Default for DeclaredNetwork {
    fn default() -> Self {
        Self {
            public: true,
            allow: Vec::new(),
            deny: Vec::new(),
            direct: false,
            proxy: None,
            sandbox: false,
            opens_private: false,
            chart_allow: Vec::new(),
            chart_deny: Vec::new(),
            cluster_ranges: Vec::new(),
            api_server: Vec::new(),
            authorities: Authorities::default(),
            is_policy_recorded: false,
        }
    }
}

impl DeclaredNetwork {
    /// The workspace's own part.
    pub fn rules(&self) -> Network {
        let own_proxy = self.proxy.as_ref().filter(|proxy| !proxy.is_default);
        Network {
            public: self.public,
            allow: self.allow.clone(),
            deny: self.deny.clone(),
            direct: self.direct,
            proxy: own_proxy.map(|proxy| Proxy {
                url: proxy.url.clone(),
                secret_name: proxy.secret_name.clone(),
            }),
        }
    }
}

/// Private certificate authorities to trust beside the public ones, each as Base64 of its DER form.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Authorities(pub Vec<String>);

impl Authorities {
    /// Keeps only the certificates, so a private key in the same file goes no further. The error is the rest of a
    /// sentence about the file.
    pub fn from_pem(pem: &str) -> Result<Self, String> {
        if pem.len() > AUTHORITIES_BYTES {
            return Err(format!("is larger than {} KiB", AUTHORITIES_BYTES >> 10));
        }
        let lines: Vec<_> = pem
            .trim_start_matches('\u{feff}')
            .lines()
            .map(str::trim)
            .collect();
        let mut certificates = Vec::new();
        for found in CertificateDer::pem_slice_iter(lines.join("\n").as_bytes()) {
            let certificate = found.map_err(|error| format!("is not valid PEM: {error}"))?;
            let place = certificates.len() + 1;
            let encoded = BASE64_STANDARD.encode(&certificate);
            rustls::RootCertStore::empty()
                .add(certificate)
                .map_err(|error| format!("has a damaged certificate in place {place}: {error}"))?;
            certificates.push(encoded);
        }
        if certificates.is_empty() {
            return Err(
                "holds no certificate in PEM form, which starts with -----BEGIN CERTIFICATE-----"
                    .into(),
            );
        }
        Ok(Self(certificates))
    }

    /// Empty if there are none.
    pub fn to_pem(&self) -> String {
        let mut pem = String::new();
        for certificate in &self.0 {
            pem += "-----BEGIN CERTIFICATE-----\n";
            for line in certificate.as_bytes().chunks(64) {
                pem += &String::from_utf8_lossy(line);
                pem += "\n";
            }
            pem += "-----END CERTIFICATE-----\n";
        }
        pem
    }
}

/// What stops a program that ignores the proxy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Enforcement {
    pub by: Enforcer,
    /// The same in words, with the cause if there is no namespace.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Enforcer {
    /// Programs run in a network namespace that has only loopback.
    Namespace,
    /// They use the pod's network, from which the pod has found that it cannot leave as it likes.
    NetworkPolicy,
    Nothing,
    /// The pod is still finding out.
    #[serde(other)]
    Unknown,
}

impl Enforcer {
    pub fn is_enforcing(self) -> Option<bool> {
        match self {
            Self::Namespace | Self::NetworkPolicy => Some(true),
            Self::Nothing => Some(false),
            Self::Unknown => None,
        }
    }
}
