//! A company's proxy.

use std::fmt;

use base64::prelude::*;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::Failure;
use agora_network::Target;

const REPLY_BYTES: usize = 16 << 10;
/// The length of `HTTP/1.1 200`.
const STATUS_BYTES: usize = 12;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Upstream {
    pub target: Target,
    pub login: Login,
    /// Whether the workspace's author chose it. Its address is then judged, as if `allow` listed it.
    pub is_judged: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Login {
    None,
    Basic {
        username: String,
        password: String,
    },
    /// It needs one that cannot be had, for this reason.
    Missing(String),
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Login").finish_non_exhaustive()
    }
}

impl Upstream {
    pub(crate) fn fail(&self, what: impl fmt::Display) -> Failure {
        Failure::Upstream(format!("({}) {what}", self.target))
    }

    /// The header that signs a request in, with its line ending. It is empty if there is no login.
    pub(crate) fn authorization(&self) -> String {
        match &self.login {
            Login::Basic { username, password } => {
                format!(
                    "Proxy-Authorization: Basic {}\r\n",
                    BASE64_STANDARD.encode(format!("{username}:{password}"))
                )
            }
            Login::None | Login::Missing(_) => String::new(),
        }
    }

    /// Asks for a tunnel to `target`, and returns once `connection` is that tunnel.
    pub(crate) async fn tunnel(
        &self,
        connection: &mut TcpStream,
        target: &Target,
    ) -> Result<(), Failure> {
        let broken = |error| self.fail(format_args!("broke off: {error}"));
        let request = format!(
            "CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n",
            self.authorization()
        );
        connection
            .write_all(request.as_bytes())
            .await
            .map_err(broken)?;
        // Whatever follows the reply comes from the target, so the reply is read a byte at a time.
        let mut reply = Vec::new();
        while !reply.ends_with(b"\r\n\r\n") && reply.len() < REPLY_BYTES {
            reply.push(connection.read_u8().await.map_err(broken)?);
        }
        match status(&reply) {
            Some(200..300) => Ok(()),
            Some(407) => Err(self.wrong_login()),
            Some(status) => {
                Err(self.fail(format_args!("answered {status} when asked for {target}")))
            }
            None => Err(self.fail("does not answer as an HTTP proxy does")),
        }
    }

    /// Waits for the reply to a plain request, and leaves it unread. The client must not be passed a demand for a
    /// password, since it would take that for a demand of the workspace's proxy.
    pub(crate) async fn check_reply(&self, connection: &TcpStream) -> Result<(), Failure> {
        let mut start = [0; STATUS_BYTES];
        match connection.peek(&mut start).await {
            Ok(_) if status(&start) == Some(407) => Err(self.wrong_login()),
            _ => Ok(()),
        }
    }

    fn wrong_login(&self) -> Failure {
        match self.login {
            Login::Basic { .. } => self.fail("refused the username and password that it was given"),
            Login::None | Login::Missing(_) => {
                self.fail("asks for a username and password, and none is configured")
            }
        }
    }
}

fn status(reply: &[u8]) -> Option<u16> {
    let start = str::from_utf8(reply.get(..STATUS_BYTES)?).ok()?;
    start
        .strip_prefix("HTTP/1.")?
        .split(' ')
        .nth(1)?
        .parse()
        .ok()
}
