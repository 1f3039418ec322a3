//! The STUN and TURN servers of one WebRTC connection. No viewer learns a password that lasts.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderName;
use jiff::Timestamp;
use ring::hmac;
use serde::{Deserialize, Serialize};
use url::Url;
use url::form_urlencoded::byte_serialize;

use crate::token::Claims;
use crate::{Error, Result};

/// Carries signed [`IceServers`] from the gateway to a pod.
pub const ICE_SERVERS: HeaderName = HeaderName::from_static("agora-ice-servers");
/// Asks a pod to leave its reply to a WebRTC offer open, and to end the connection when that is closed.
pub const TETHERED: HeaderName = HeaderName::from_static("agora-tethered");

/// A password is needed only to set a connection up, which a viewer does as its stream opens.
const PASSWORD_LIFE: Duration = Duration::from_secs(600);

/// What an installation has been given.
pub struct IceConfig(Vec<Server>);

enum Server {
    Stun(String),
    /// Its URL has a fixed password, which only the workspace's end may use.
    FixedTurn(Url),
    /// It takes passwords that are made with a secret, as coturn does with `use-auth-secret`.
    Turn {
        scheme: String,
        address: String,
        secret: hmac::Key,
    },
}

/// URLs such as `stun://host:port` and `turn://user:password@host:port`, for each end.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IceServers {
    pub workspace: Vec<String>,
    pub viewer: Vec<String>,
}

impl Claims for IceServers {
    const PREFIX: &str = "agi_";

    fn expires_at(&self) -> Option<Timestamp> {
        None
    }
}

impl IceConfig {
    /// `urls` are separated by commas.
    pub fn new(urls: &str, turn_secret: Option<&str>) -> Result<Self> {
        let secret = turn_secret
            .map(str::trim)
            .filter(|secret| !secret.is_empty());
        let urls = urls.split(',').map(str::trim).filter(|url| !url.is_empty());
        urls.enumerate()
            .map(|(index, url)| Server::parse(index + 1, url, secret))
            .collect::<Result<_>>()
            .map(Self)
    }

    pub fn issue(&self, now: Timestamp) -> IceServers {
        let mut issued = IceServers::default();
        for server in &self.0 {
            match server {
                Server::Stun(url) => issued.add_for_both(url.clone()),
                Server::FixedTurn(url) => {
                    issued.workspace.push(url.to_string());
                    // The viewer reaches the workspace's relayed address once it has learnt its own public one.
                    if let ("turn", Some(host)) = (url.scheme(), url.host_str()) {
                        issued
                            .viewer
                            .push(format!("stun://{host}:{}", url.port().unwrap_or(3478)));
                    }
                }
                Server::Turn {
                    scheme,
                    address,
                    secret,
                } => {
                    let user = format!("{}:agora", (now + PASSWORD_LIFE).as_second());
                    let password = BASE64_STANDARD.encode(hmac::sign(secret, user.as_bytes()));
                    issued.add_for_both(format!(
                        "{scheme}://{}:{}@{address}",
                        escaped(&user),
                        escaped(&password)
                    ));
                }
            }
        }
        issued
    }
}

impl IceServers {
    fn add_for_both(&mut self, url: String) {
        self.workspace.push(url.clone());
        self.viewer.push(url);
    }
}

impl Server {
    /// A refusal names the server by its `position`, since its URL may hold a password.
    fn parse(position: usize, text: &str, secret: Option<&str>) -> Result<Self> {
        let refuse = |why: &str| Err(Error::invalid(format!("ICE server {position} {why}")));
        // Otherwise a part of a password could pass for the host, which viewers are told.
        let is_plain =
            |address: &str| address.matches('@').count() <= 1 && !address.contains(['/', '#']);
        let parts = text
            .split_once("://")
            .filter(|(_, address)| is_plain(address));
        let (Ok(url), Some((scheme, address))) = (Url::parse(text), parts) else {
            return refuse(
                "is not a URL like turn://host:3478; a password in it must be percent-encoded",
            );
        };
        match (scheme, url.password(), secret) {
            ("stun", None, _) => Ok(Self::Stun(text.into())),
            ("turn" | "turns", Some(_), _) => Ok(Self::FixedTurn(url)),
            ("turn" | "turns", None, Some(secret)) if url.username().is_empty() => {
                let secret = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, secret.as_bytes());
                Ok(Self::Turn {
                    scheme: scheme.into(),
                    address: address.into(),
                    secret,
                })
            }
            ("turn" | "turns", ..) => {
                refuse("needs either a user and a password in its URL, or a TURN secret")
            }
            _ => refuse("must be stun://, with no password, or turn:// or turns://"),
        }
    }
}

fn escaped(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

    #[test]
    fn a_fixed_password_stays_with_the_workspace() {
        let urls = "stun://s:1, turn://agora:hunter2@t:2?transport=tcp, turns://agora:hunter2@t:3";
        let issued = IceConfig::new(urls, None).unwrap().issue(NOW);
        assert_eq!(issued.viewer, ["stun://s:1", "stun://t:2"]);
        assert_eq!(issued.workspace.join(", "), urls);
    }

    #[test]
    fn a_secret_gives_a_password_that_names_its_own_end() {
        let issued = IceConfig::new("turn://t:2", Some("hunter2\n"))
            .unwrap()
            .issue(NOW);
        assert_eq!(
            issued.viewer,
            ["turn://1800000600%3Aagora:Xl4to1lsaO%2FsmdPcPUEcfuTqXSY%3D@t:2"]
        );
        assert_eq!(issued.workspace, issued.viewer);
    }

    #[test]
    fn a_server_that_cannot_work_is_refused_without_showing_its_password() {
        for url in [
            "turn://t:2",
            "turn://agora@t:2",
            "stun://a:hunter2@t",
            "turn://a:hunter2/x@t:2",
            "turn://a:x@hunter2?@t:2",
            "t:2",
        ] {
            let refusal = IceConfig::new(&format!("stun://s,{url}"), None)
                .err()
                .unwrap()
                .message;
            assert!(
                refusal.contains("server 2") && !refusal.contains("hunter2"),
                "{refusal}"
            );
        }
    }
}
