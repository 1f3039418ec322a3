//! Why a connection was not made, and how a program is told.

use std::io;

use agora_network::{Refusal, Target};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Refused(Refusal),
    #[error("The name {} has no address.", .0.host)]
    NotResolved(Target),
    #[error("Could not connect to {0}: {1}.")]
    NotConnected(Target, io::ErrorKind),
    /// The rest of a sentence about the company's proxy.
    #[error("The proxy that this workspace must use {0}.")]
    Upstream(String),
    #[error("This program has too many connections open. Close some, and try again.")]
    TooMany,
    #[error("The workspace has not been given its network rules yet. Try again shortly.")]
    NoRules,
    /// The rest of a sentence about the request.
    #[error("The request to the workspace's proxy {0}.")]
    BadRequest(&'static str),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl Failure {
    /// Its HTTP status, and the code that the API has for such an error.
    fn kind(&self) -> (&'static str, &'static str) {
        match self {
            Self::Refused(_) => ("403 Forbidden", "network_denied"),
            Self::NotResolved(_) | Self::NotConnected(..) | Self::Upstream(_) => {
                ("502 Bad Gateway", "unavailable")
            }
            Self::TooMany => ("429 Too Many Requests", "limit_reached"),
            Self::NoRules => ("503 Service Unavailable", "unavailable"),
            Self::BadRequest(_) => ("400 Bad Request", "invalid_argument"),
        }
    }

    /// Its code and its words, as a program's user reads them.
    pub fn line(&self) -> String {
        let (_, code) = self.kind();
        format!("{code}: {self}")
    }

    /// A whole HTTP reply. Its header `Agora-Error` tells it from a reply of the server that was asked for.
    pub(crate) fn reply(&self) -> String {
        let (status, code) = self.kind();
        let body = self.line() + "\n";
        format!(
            "HTTP/1.1 {status}\r\nAgora-Error: {code}\r\nContent-Type: text/plain; charset=utf-8\r\n\
             Content-Length: {}\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n{body}",
            body.len()
        )
    }
}
